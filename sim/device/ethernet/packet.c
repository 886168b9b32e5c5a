/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/ethernet/packet.h"

#include "device/bytes.h"

#define ETHERTYPE_SERVICE_VLAN 0x88a8
#define IPV4_HEADER_BYTES 20
#define IPV4_FRAGMENT_BITS 0x3fff
#define IPV6_EXTENSION_UNIT 8
#define TCP_HEADER_BYTES 20
#define UDP_HEADER_BYTES 8

/* Each returns the protocol that follows the IP headers, or 0. */
static uint8_t parse_ipv4(struct packet *packet, const uint8_t *frame, size_t bytes)
{
	const uint8_t *ip = frame + packet->ip;
	size_t room = bytes - packet->ip;

	if (room < IPV4_HEADER_BYTES || ip[0] >> 4 != 4)
		return 0;

	size_t header_bytes = (size_t)(ip[0] & 0xf) * 4;
	size_t length = get_be16(ip + 2) ? get_be16(ip + 2) : room;

	if (header_bytes < IPV4_HEADER_BYTES || header_bytes > room)
		return 0;
	packet->ip_version = 4;
	packet->addresses = packet->ip + 12;
	packet->address_bytes = 8;
	packet->transport = packet->ip + header_bytes;
	if (length < header_bytes || length > room || get_be16(ip + 6) & IPV4_FRAGMENT_BITS)
		return 0;
	packet->end = packet->ip + length;
	return ip[9];
}

static uint8_t parse_ipv6(struct packet *packet, const uint8_t *frame, size_t bytes)
{
	const uint8_t *ip = frame + packet->ip;

	if (bytes - packet->ip < IPV6_HEADER_BYTES || ip[0] >> 4 != 6)
		return 0;

	size_t payload_bytes = get_be16(ip + 4);
	uint8_t next = ip[6];

	packet->ip_version = 6;
	packet->addresses = packet->ip + 8;
	packet->address_bytes = 32;
	packet->transport = packet->ip + IPV6_HEADER_BYTES;
	if (payload_bytes > bytes - packet->transport)
		return 0;
	if (payload_bytes)
		packet->end = packet->transport + payload_bytes;
	while (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS) {
		const uint8_t *extension = frame + packet->transport;
		size_t room = packet->end - packet->transport;

		packet->has_extensions = true;
		if (room < IPV6_EXTENSION_UNIT || extension[1] >= room / IPV6_EXTENSION_UNIT)
			return 0;
		next = extension[0];
		packet->transport += ((size_t)extension[1] + 1) * IPV6_EXTENSION_UNIT;
	}
	return next;
}

struct packet packet_parse(const uint8_t *frame, size_t bytes)
{
	struct packet packet = { .ip = ETH_HLEN, .end = bytes };
	uint16_t type = get_be16(frame + ETHERTYPE_OFFSET);
	uint8_t protocol = 0;

	while ((type == ETHERTYPE_VLAN || type == ETHERTYPE_SERVICE_VLAN) &&
	       packet.ip + VLAN_TAG_BYTES <= bytes) {
		type = get_be16(frame + packet.ip + 2);
		packet.ip += VLAN_TAG_BYTES;
	}
	if (type == ETHERTYPE_IP)
		protocol = parse_ipv4(&packet, frame, bytes);
	else if (type == ETHERTYPE_IPV6)
		protocol = parse_ipv6(&packet, frame, bytes);

	size_t room = packet.end - packet.transport;

	if ((protocol == IPPROTO_TCP && room >= TCP_HEADER_BYTES) ||
	    (protocol == IPPROTO_UDP && room >= UDP_HEADER_BYTES))
		packet.protocol = protocol;
	return packet;
}
