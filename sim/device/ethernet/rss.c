/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/ethernet/rss.h"

#include "device/bytes.h"

#define PORTS_BYTES 4
#define TYPE_IPV4 (1u << 0)
#define TYPE_IPV6 (1u << 3)
#define TYPE_IPV6_EXTENDED (1u << 6)

static uint32_t toeplitz(const uint8_t *key, const uint8_t *input, size_t bytes)
{
	uint32_t hash = 0;

	for (size_t i = 0; i < bytes; i++) {
		uint64_t window = (uint64_t)get_be32(key + i) << 8 | key[i + 4];

		for (unsigned int position = 0; position < 8; position++)
			if (bit(input[i], position))
				hash ^= (uint32_t)(window >> (position + 1));
	}
	return hash;
}

struct rss_hash rss_hash(const uint8_t key[RSS_KEY_BYTES], uint16_t allowed, const uint8_t *frame,
			 const struct packet *packet)
{
	uint16_t type = packet->ip_version == 4 ? TYPE_IPV4 : TYPE_IPV6;
	size_t bytes = packet->address_bytes;
	uint8_t input[32 + PORTS_BYTES];

	if (!packet->ip_version)
		return (struct rss_hash){ 0 };
	if (packet->has_extensions && (allowed & TYPE_IPV6_EXTENDED))
		type = TYPE_IPV6_EXTENDED;

	uint16_t with_ports = type << (packet->protocol == IPPROTO_TCP ? 1 : 2);

	memcpy(input, frame + packet->addresses, bytes);
	if (packet->protocol && (allowed & with_ports)) {
		type = with_ports;
		memcpy(input + bytes, frame + packet->transport, PORTS_BYTES);
		bytes += PORTS_BYTES;
	}
	if (!(allowed & type))
		return (struct rss_hash){ 0 };
	return (struct rss_hash){ type, toeplitz(key, input, bytes) };
}
