// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The parser is called directly, so that ASan sees the exact end of the frame. */
#include <netinet/in.h>

#include "eth/packet.h"
#include "script.h"

/* The IP length, the IPv4 checksum and the transport's checksum */
#define MOST_BYTES_PATCHED 6

static void check_patch(void (*patch)(const struct mana_packet *, uint8_t *),
			const struct mana_packet *packet, const uint8_t *frame)
{
	uint8_t *headers = malloc(packet->header_bytes);
	unsigned int patched = 0;

	patch(packet, memcpy(headers, frame, packet->header_bytes));
	for (uint32_t i = 0; i < packet->header_bytes; i++)
		patched += headers[i] != frame[i];
	assert_memory_equal(headers, frame, packet->ip_offset);
	free(headers);
	assert_in_range(patched, 0, MOST_BYTES_PATCHED);
}

bool check_packet_parser(const uint8_t *frame, size_t bytes)
{
	struct mana_packet packet;

	if (!mana_packet_parse(&packet, frame, bytes))
		return false;
	assert_in_range(packet.header_bytes, packet.ip_offset, bytes);
	if (!packet.ip_version)
		return true;
	assert_in_range(packet.transport_offset, packet.ip_offset + 20, packet.header_bytes);
	check_patch(mana_packet_prepare_checksums, &packet, frame);
	if (packet.protocol == IPPROTO_TCP)
		check_patch(mana_packet_prepare_tso, &packet, frame);
	return true;
}
