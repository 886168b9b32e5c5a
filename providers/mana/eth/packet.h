/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Reads a frame's headers, and patches them as the adapter's offloads require. */
#ifndef MANA_ETH_PACKET_H
#define MANA_ETH_PACKET_H

#include <stdbool.h>
#include <stdint.h>

struct mana_packet {
	uint8_t ip_version; /* 0 if the frame is not IP */
	uint8_t protocol;   /* TCP or UDP; 0 for anything else, and for a fragment */
	uint32_t ip_offset;
	uint32_t transport_offset;
	uint32_t transport_bytes; /* as the IP header states it */
	uint32_t header_bytes;	  /* to the end of the last header that was understood */
};

/* `bytes` is how much of the frame is at hand. Fails if the headers are malformed or go past it. */
bool mana_packet_parse(struct mana_packet *packet, const uint8_t *frame, uint32_t bytes);
void mana_packet_prepare_checksums(const struct mana_packet *packet, uint8_t *frame);
void mana_packet_prepare_tso(const struct mana_packet *packet, uint8_t *frame);

#endif
