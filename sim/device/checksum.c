/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/checksum.h"

#include "device/bytes.h"

static uint16_t fold(uint64_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return sum;
}

uint32_t checksum_add(uint32_t sum, const uint8_t *data, size_t bytes)
{
	uint64_t total = sum;

	for (size_t i = 0; i + 1 < bytes; i += 2)
		total += get_be16(data + i);
	if (bytes % 2)
		total += data[bytes - 1] << 8;
	return fold(total);
}

uint16_t checksum_finish(uint32_t sum)
{
	return ~fold(sum);
}
