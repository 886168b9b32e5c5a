// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <netinet/in.h>
#include <linux/if_ether.h>

#include "eth/packet.h"

enum {
	VLAN_TAG_BYTES = 4,

	IPV4_LENGTH = 2,
	IPV4_FRAGMENT = 6,
	IPV4_PROTOCOL = 9,
	IPV4_CHECKSUM = 10,
	IPV4_ADDRESSES = 12,
	IPV4_HEADER_BYTES = 20,
	IPV4_IS_FRAGMENT = 0x3fff,

	IPV6_LENGTH = 4,
	IPV6_NEXT_HEADER = 6,
	IPV6_ADDRESSES = 8,
	IPV6_HEADER_BYTES = 40,
	IPV6_EXTENSION_UNIT = 8,

	TCP_DATA_OFFSET = 12,
	TCP_CHECKSUM = 16,
	TCP_HEADER_BYTES = 20,
	UDP_CHECKSUM = 6,
	UDP_HEADER_BYTES = 8,
};

static uint16_t get16(const uint8_t *field)
{
	return field[0] << 8 | field[1];
}

static void put16(uint8_t *field, uint16_t value)
{
	field[0] = value >> 8;
	field[1] = value;
}

static bool parse_ipv4(struct mana_packet *packet, const uint8_t *ip, uint32_t bytes)
{
	uint32_t header_bytes;

	if (bytes < IPV4_HEADER_BYTES || ip[0] >> 4 != 4)
		return false;
	header_bytes = (ip[0] & 0xf) * 4;
	packet->ip_version = 4;
	packet->protocol = get16(ip + IPV4_FRAGMENT) & IPV4_IS_FRAGMENT ? 0 : ip[IPV4_PROTOCOL];
	packet->transport_offset = packet->ip_offset + header_bytes;
	packet->transport_bytes = (uint16_t)(get16(ip + IPV4_LENGTH) - header_bytes);
	return header_bytes >= IPV4_HEADER_BYTES && header_bytes <= bytes;
}

static bool parse_ipv6(struct mana_packet *packet, const uint8_t *ip, uint32_t bytes)
{
	uint32_t header_bytes = IPV6_HEADER_BYTES;
	uint8_t next;

	if (bytes < IPV6_HEADER_BYTES || ip[0] >> 4 != 6)
		return false;
	next = ip[IPV6_NEXT_HEADER];
	while (next == IPPROTO_HOPOPTS || next == IPPROTO_DSTOPTS) {
		if (header_bytes + IPV6_EXTENSION_UNIT > bytes)
			return false;
		next = ip[header_bytes];
		header_bytes += (ip[header_bytes + 1] + 1) * IPV6_EXTENSION_UNIT;
	}
	packet->ip_version = 6;
	packet->protocol = next;
	packet->transport_offset = packet->ip_offset + header_bytes;
	packet->transport_bytes =
		(uint16_t)(get16(ip + IPV6_LENGTH) + IPV6_HEADER_BYTES - header_bytes);
	/* A routing header hides the destination that the checksum must cover. */
	return header_bytes <= bytes && next != IPPROTO_ROUTING;
}

static bool parse_transport(struct mana_packet *packet, const uint8_t *header, uint32_t bytes)
{
	uint32_t header_bytes = 0;

	if (packet->protocol == IPPROTO_TCP) {
		if (bytes < TCP_HEADER_BYTES)
			return false;
		header_bytes = (header[TCP_DATA_OFFSET] >> 4) * 4;
		if (header_bytes < TCP_HEADER_BYTES)
			return false;
	} else if (packet->protocol == IPPROTO_UDP) {
		header_bytes = UDP_HEADER_BYTES;
	} else {
		packet->protocol = 0;
	}
	packet->header_bytes = packet->transport_offset + header_bytes;
	return header_bytes <= bytes;
}

bool mana_packet_parse(struct mana_packet *packet, const uint8_t *frame, uint32_t bytes)
{
	uint32_t offset = ETH_HLEN;
	uint16_t type;

	for (;; offset += VLAN_TAG_BYTES) {
		if (offset > bytes)
			return false;
		type = get16(frame + offset - sizeof(type));
		if (type != ETH_P_8021Q && type != ETH_P_8021AD)
			break;
	}
	*packet = (struct mana_packet){ .ip_offset = offset, .header_bytes = offset };
	if (type != ETH_P_IP && type != ETH_P_IPV6)
		return true;
	if (!(type == ETH_P_IP ? parse_ipv4 : parse_ipv6)(packet, frame + offset, bytes - offset))
		return false;
	return parse_transport(packet, frame + packet->transport_offset,
			       bytes - packet->transport_offset);
}

/* The adapter sums the segment itself, and expects the pseudo-header's share in the field. */
static void seed_checksums(const struct mana_packet *packet, uint8_t *frame, uint32_t length)
{
	bool ipv4 = packet->ip_version == 4;
	uint8_t *ip = frame + packet->ip_offset;
	uint32_t sum = packet->protocol + length;

	if (ipv4)
		put16(ip + IPV4_CHECKSUM, 0);
	if (!packet->protocol)
		return;
	for (uint32_t i = ipv4 ? IPV4_ADDRESSES : IPV6_ADDRESSES;
	     i < (ipv4 ? IPV4_HEADER_BYTES : IPV6_HEADER_BYTES); i += 2)
		sum += get16(ip + i);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	put16(frame + packet->transport_offset +
		      (packet->protocol == IPPROTO_TCP ? TCP_CHECKSUM : UDP_CHECKSUM),
	      sum);
}

void mana_packet_prepare_checksums(const struct mana_packet *packet, uint8_t *frame)
{
	seed_checksums(packet, frame, packet->transport_bytes);
}

/* The adapter adds each segment's length. */
void mana_packet_prepare_tso(const struct mana_packet *packet, uint8_t *frame)
{
	put16(frame + packet->ip_offset + (packet->ip_version == 4 ? IPV4_LENGTH : IPV6_LENGTH), 0);
	seed_checksums(packet, frame, 0);
}
