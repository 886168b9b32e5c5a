/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Fuzzes received frames: RoCE v2, with checksums that let them reach the transport, and others. */
#include <zlib.h>

#include "device/checksum.h"
#include "mutate.h"

#define IP_OFFSET (1 + 14) /* past the record's port and the Ethernet header */
#define ROCE_PORT 4791
#define UDP_AND_BTH_BYTES 20
#define ICRC_BYTES 4

/* The ICRC covers eight bytes of ones, then the packet with ones in what a router may change. */
static uint32_t icrc_of(const uint8_t *ip, size_t ip_bytes, size_t bytes)
{
	static const uint8_t ipv4_ones[20] = { [1] = 0xff, [8] = 0xff, [10] = 0xff, [11] = 0xff };
	static const uint8_t ipv6_ones[40] = { 0x0f, 0xff, 0xff, 0xff, [7] = 0xff };
	uint8_t covered[8 + MAX_RECORD_BYTES];
	uint8_t *udp = covered + 8 + ip_bytes;

	memset(covered, 0xff, 8);
	memcpy(covered + 8, ip, bytes);
	for (size_t i = 0; i < ip_bytes; i++)
		covered[8 + i] |= (ip_bytes == sizeof(ipv4_ones) ? ipv4_ones : ipv6_ones)[i];
	udp[6] = udp[7] = udp[12] = 0xff;
	return crc32_z(0, covered, 8 + bytes);
}

static void seal_roce(uint8_t *body, size_t body_bytes)
{
	if (body_bytes <= IP_OFFSET)
		return;

	uint8_t *ip = body + IP_OFFSET;
	size_t bytes = body_bytes - IP_OFFSET;
	bool is_ipv6 = ip[0] >> 4 == 6;
	size_t ip_bytes = is_ipv6 ? 40 : 20;

	if (bytes < ip_bytes + UDP_AND_BTH_BYTES + ICRC_BYTES ||
	    get_be16(ip + ip_bytes + 2) != ROCE_PORT)
		return;
	put_be16(ip + ip_bytes + 4, bytes - ip_bytes);
	if (is_ipv6) {
		put_be16(ip + 4, bytes - ip_bytes);
	} else {
		put_be16(ip + 2, bytes);
		put_be16(ip + 10, 0);
		put_be16(ip + 10, checksum_finish(checksum_add(0, ip, ip_bytes)));
	}
	put_le32(ip + bytes - ICRC_BYTES, icrc_of(ip, ip_bytes, bytes - ICRC_BYTES));
}

const struct focus focus = { .kinds = 1u << RECORD_FRAME, .repair = seal_roce };
