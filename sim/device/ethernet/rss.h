/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Receive-side scaling: the Toeplitz hash of Microsoft's RSS specification. */
#ifndef DEVICE_ETHERNET_RSS_H
#define DEVICE_ETHERNET_RSS_H

#include "device/ethernet/packet.h"

#define RSS_KEY_BYTES 40
/* A bit each for IP, TCP and UDP: over IPv4, over IPv6, and over IPv6 with extension headers. */
#define RSS_ALL_TYPES 0x1ff

struct rss_hash {
	uint16_t type; /* one bit, or 0 if the packet is not hashed */
	uint32_t value;
};

/* Hashes by the most exact of the `allowed` types that fits the packet. */
struct rss_hash rss_hash(const uint8_t key[RSS_KEY_BYTES], uint16_t allowed, const uint8_t *frame,
			 const struct packet *packet);

#endif
