// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "device/rnic/roce.h"

#include <string.h>
#include <zlib.h>

#include "device/checksum.h"

#define ETHERNET_BYTES 14
#define ETHERTYPE_IPV4 0x0800
#define ETHERTYPE_IPV6 0x86dd
#define IPV4_BYTES 20
#define IPV4_NO_OPTIONS 0x45
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_FRAGMENT_BITS 0x3fff
#define IPV6_BYTES 40
#define PROTOCOL_UDP 17
#define UDP_BYTES 8
#define ROCE_UDP_PORT 4791
#define BTH_BYTES 12
#define ICRC_BYTES 4
#define DEFAULT_PKEY 0xffff
#define PKEY_PARTITION 0x7fff
#define OPCODE_TRANSPORT 0xe0
#define OPCODE_SHAPES 32

struct shape {
	enum roce_operation operation;
	enum roce_extra extra;
	bool first;
	bool last;
	bool known;
};

/* Indexed by the low five bits of the opcode. The gaps are atomics and later extensions. */
static const struct shape shapes[OPCODE_SHAPES] = {
	[0x00] = { ROCE_SEND, ROCE_NO_EXTRA, true, false, true },
	[0x01] = { ROCE_SEND, ROCE_NO_EXTRA, false, false, true },
	[0x02] = { ROCE_SEND, ROCE_NO_EXTRA, false, true, true },
	[0x03] = { ROCE_SEND, ROCE_IMMEDIATE, false, true, true },
	[0x04] = { ROCE_SEND, ROCE_NO_EXTRA, true, true, true },
	[0x05] = { ROCE_SEND, ROCE_IMMEDIATE, true, true, true },
	[0x06] = { ROCE_WRITE, ROCE_NO_EXTRA, true, false, true },
	[0x07] = { ROCE_WRITE, ROCE_NO_EXTRA, false, false, true },
	[0x08] = { ROCE_WRITE, ROCE_NO_EXTRA, false, true, true },
	[0x09] = { ROCE_WRITE, ROCE_IMMEDIATE, false, true, true },
	[0x0a] = { ROCE_WRITE, ROCE_NO_EXTRA, true, true, true },
	[0x0b] = { ROCE_WRITE, ROCE_IMMEDIATE, true, true, true },
	[0x0c] = { ROCE_READ_REQUEST, ROCE_NO_EXTRA, true, true, true },
	[0x0d] = { ROCE_READ_RESPONSE, ROCE_NO_EXTRA, true, false, true },
	[0x0e] = { ROCE_READ_RESPONSE, ROCE_NO_EXTRA, false, false, true },
	[0x0f] = { ROCE_READ_RESPONSE, ROCE_NO_EXTRA, false, true, true },
	[0x10] = { ROCE_READ_RESPONSE, ROCE_NO_EXTRA, true, true, true },
	[0x11] = { ROCE_ACKNOWLEDGE, ROCE_NO_EXTRA, true, true, true },
	[0x16] = { ROCE_SEND, ROCE_INVALIDATE, false, true, true },
	[0x17] = { ROCE_SEND, ROCE_INVALIDATE, true, true, true },
};

uint8_t roce_opcode(const struct roce_packet *packet)
{
	uint8_t code = 0;

	for (; code < OPCODE_SHAPES - 1; code++) {
		const struct shape *shape = &shapes[code];

		if (shape->known && shape->operation == packet->operation &&
		    shape->first == packet->first && shape->last == packet->last &&
		    shape->extra == packet->extra)
			break;
	}
	return packet->transport | code;
}

static bool has_reth(const struct roce_packet *packet)
{
	return packet->operation == ROCE_READ_REQUEST ||
	       (packet->operation == ROCE_WRITE && packet->first);
}

static bool has_aeth(const struct roce_packet *packet)
{
	return packet->operation == ROCE_ACKNOWLEDGE ||
	       (packet->operation == ROCE_READ_RESPONSE && (packet->first || packet->last));
}

static size_t transport_header_bytes(const struct roce_packet *packet)
{
	return BTH_BYTES + (packet->transport == ROCE_UD ? 8 : 0) + (has_reth(packet) ? 16 : 0) +
	       (has_aeth(packet) ? 4 : 0) + (packet->extra != ROCE_NO_EXTRA ? 4 : 0);
}

static void put(uint8_t **cursor, uint64_t value, size_t bytes)
{
	while (bytes--)
		*(*cursor)++ = (uint8_t)(value >> (8 * bytes));
}

static void put_bytes(uint8_t **cursor, const uint8_t *source, size_t bytes)
{
	if (bytes)
		memcpy(*cursor, source, bytes);
	*cursor += bytes;
}

static uint64_t peek(const uint8_t *field, size_t bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | *field++;
	return value;
}

static uint64_t take(const uint8_t **cursor, size_t bytes)
{
	*cursor += bytes;
	return peek(*cursor - bytes, bytes);
}

static uint16_t ipv4_checksum(const uint8_t *header)
{
	return checksum_finish(checksum_add(0, header, IPV4_BYTES));
}

/*
 * The invariant CRC covers eight bytes of ones, which stand for InfiniBand's link header, and then
 * the IP packet with ones in every field that a router may change. It is sent low byte first.
 */
static void invariant_crc(uint8_t icrc[ICRC_BYTES], const uint8_t *ip, size_t bytes, bool ipv6)
{
	uint8_t masked[8 + IPV6_BYTES + UDP_BYTES + BTH_BYTES];
	size_t ip_bytes = ipv6 ? IPV6_BYTES : IPV4_BYTES;
	size_t headers = ip_bytes + UDP_BYTES + BTH_BYTES;
	uint8_t *copy = masked + 8;
	uLong crc;

	memset(masked, 0xff, 8);
	memcpy(copy, ip, headers);
	if (ipv6) {
		copy[0] |= 0x0f;
		copy[1] = copy[2] = copy[3] = copy[7] = 0xff;
	} else {
		copy[1] = copy[8] = copy[10] = copy[11] = 0xff;
	}
	copy[ip_bytes + 6] = copy[ip_bytes + 7] = copy[ip_bytes + UDP_BYTES + 4] = 0xff;

	crc = crc32_z(crc32_z(0, masked, 8 + headers), ip + headers, bytes - headers);
	for (size_t i = 0; i < ICRC_BYTES; i++)
		icrc[i] = (uint8_t)(crc >> (8 * i));
}

static void put_ipv4(uint8_t **cursor, const struct roce_path *path, size_t udp_bytes)
{
	uint8_t *header = *cursor;
	uint8_t *checksum = header + 10;

	put(cursor, IPV4_NO_OPTIONS, 1);
	put(cursor, (uint64_t)path->dscp << 2, 1);
	put(cursor, IPV4_BYTES + udp_bytes, 2);
	put(cursor, IPV4_DONT_FRAGMENT, 4);
	put(cursor, path->hop_limit, 1);
	put(cursor, PROTOCOL_UDP, 1);
	put(cursor, 0, 2);
	put_bytes(cursor, path->source_gid + 12, 4);
	put_bytes(cursor, path->destination_gid + 12, 4);
	put(&checksum, ipv4_checksum(header), 2);
}

static void put_ipv6(uint8_t **cursor, const struct roce_path *path, size_t udp_bytes)
{
	put(cursor, 6U << 28 | (path->dscp & 0x3fU) << 22 | (path->flow_label & 0xfffff), 4);
	put(cursor, udp_bytes, 2);
	put(cursor, PROTOCOL_UDP, 1);
	put(cursor, path->hop_limit, 1);
	put_bytes(cursor, path->source_gid, ROCE_GID_BYTES);
	put_bytes(cursor, path->destination_gid, ROCE_GID_BYTES);
}

static void put_transport_headers(uint8_t **cursor, const struct roce_packet *packet, size_t pad)
{
	put(cursor, roce_opcode(packet), 1);
	put(cursor, (size_t)packet->solicited << 7 | pad << 4, 1);
	put(cursor, DEFAULT_PKEY, 2);
	put(cursor, packet->destination_qp & PSN_MASK, 4);
	put(cursor, (uint32_t)packet->ack_request << 31 | packet->psn, 4);
	if (packet->transport == ROCE_UD) {
		put(cursor, packet->qkey, 4);
		put(cursor, packet->source_qp, 4);
	}
	if (has_reth(packet)) {
		put(cursor, packet->address, 8);
		put(cursor, packet->rkey, 4);
		put(cursor, packet->total_bytes, 4);
	}
	if (has_aeth(packet)) {
		put(cursor, packet->syndrome, 1);
		put(cursor, packet->msn, 3);
	}
	if (packet->extra != ROCE_NO_EXTRA)
		put(cursor, packet->extra_word, 4);
}

size_t roce_build(uint8_t frame[ROCE_MAX_FRAME], const struct roce_path *path,
		  const struct roce_packet *packet)
{
	size_t pad = -packet->payload_bytes & 3;
	size_t udp_bytes = UDP_BYTES + transport_header_bytes(packet) + packet->payload_bytes +
			   pad + ICRC_BYTES;
	uint8_t *ip = frame + ETHERNET_BYTES;
	uint8_t *cursor = frame;

	put_bytes(&cursor, path->destination_mac, ROCE_MAC_BYTES);
	put_bytes(&cursor, path->source_mac, ROCE_MAC_BYTES);
	put(&cursor, path->ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IPV4, 2);
	if (path->ipv6)
		put_ipv6(&cursor, path, udp_bytes);
	else
		put_ipv4(&cursor, path, udp_bytes);

	/* RoCE v2 leaves the UDP checksum zero, over IPv6 too: the ICRC does its job. */
	put(&cursor, path->source_port, 2);
	put(&cursor, ROCE_UDP_PORT, 2);
	put(&cursor, udp_bytes, 2);
	put(&cursor, 0, 2);

	put_transport_headers(&cursor, packet, pad);
	put_bytes(&cursor, packet->payload, packet->payload_bytes);
	put(&cursor, 0, pad);
	invariant_crc(cursor, ip, cursor - ip, path->ipv6);
	return cursor + ICRC_BYTES - frame;
}

void roce_gid_from_ipv4(uint8_t gid[ROCE_GID_BYTES], const uint8_t address[4])
{
	memset(gid, 0, 10);
	gid[10] = gid[11] = 0xff;
	memcpy(gid + 12, address, 4);
}

/* Returns the UDP header of a frame that is addressed to the RoCE port, or NULL. */
static const uint8_t *parse_addresses(const uint8_t *frame, size_t bytes, struct roce_path *path)
{
	const uint8_t *ip = frame + ETHERNET_BYTES;
	const uint8_t *udp;

	if (bytes < ETHERNET_BYTES + IPV4_BYTES + UDP_BYTES)
		return NULL;
	*path = (struct roce_path){ .ipv6 = peek(frame + 12, 2) == ETHERTYPE_IPV6 };
	if (path->ipv6) {
		if (bytes < ETHERNET_BYTES + IPV6_BYTES + UDP_BYTES || ip[6] != PROTOCOL_UDP)
			return NULL;
		memcpy(path->source_gid, ip + 8, ROCE_GID_BYTES);
		memcpy(path->destination_gid, ip + 24, ROCE_GID_BYTES);
		udp = ip + IPV6_BYTES;
	} else {
		if (peek(frame + 12, 2) != ETHERTYPE_IPV4 || ip[0] != IPV4_NO_OPTIONS ||
		    ip[9] != PROTOCOL_UDP || (peek(ip + 6, 2) & IPV4_FRAGMENT_BITS))
			return NULL;
		roce_gid_from_ipv4(path->source_gid, ip + 12);
		roce_gid_from_ipv4(path->destination_gid, ip + 16);
		udp = ip + IPV4_BYTES;
	}
	memcpy(path->destination_mac, frame, ROCE_MAC_BYTES);
	memcpy(path->source_mac, frame + ROCE_MAC_BYTES, ROCE_MAC_BYTES);
	return peek(udp + 2, 2) == ROCE_UDP_PORT ? udp : NULL;
}

static bool parse_transport(const uint8_t *cursor, size_t bytes, struct roce_packet *packet)
{
	uint8_t opcode = take(&cursor, 1);
	uint8_t flags = take(&cursor, 1);
	uint16_t pkey = take(&cursor, 2);
	const struct shape *shape = &shapes[opcode % OPCODE_SHAPES];
	size_t overhead;

	*packet = (struct roce_packet){
		.transport = opcode & OPCODE_TRANSPORT,
		.operation = shape->known ? shape->operation : ROCE_UNSUPPORTED,
		.extra = shape->extra,
		.first = shape->first,
		.last = shape->last,
		.solicited = flags >> 7,
	};
	packet->destination_qp = take(&cursor, 4) & PSN_MASK;
	packet->ack_request = take(&cursor, 1) >> 7;
	packet->psn = take(&cursor, 3);

	overhead = transport_header_bytes(packet) + (flags >> 4 & 3);
	if ((flags & 0x0f) || (pkey & PKEY_PARTITION) != PKEY_PARTITION || bytes < overhead ||
	    bytes - overhead > ROCE_MAX_PAYLOAD)
		return false;
	if (packet->transport == ROCE_UD) {
		packet->qkey = take(&cursor, 4);
		packet->source_qp = take(&cursor, 4) & PSN_MASK;
	}
	if (has_reth(packet)) {
		packet->address = take(&cursor, 8);
		packet->rkey = take(&cursor, 4);
		packet->total_bytes = take(&cursor, 4);
	}
	if (has_aeth(packet)) {
		packet->syndrome = take(&cursor, 1);
		packet->msn = take(&cursor, 3);
	}
	if (packet->extra != ROCE_NO_EXTRA)
		packet->extra_word = take(&cursor, 4);
	packet->payload = cursor;
	packet->payload_bytes = bytes - overhead;
	return true;
}

enum roce_verdict roce_parse(const uint8_t *frame, size_t bytes, struct roce_path *path,
			     struct roce_packet *packet)
{
	const uint8_t *udp = parse_addresses(frame, bytes, path);
	const uint8_t *ip = frame + ETHERNET_BYTES;
	const uint8_t *trailer;
	uint8_t icrc[ICRC_BYTES];
	size_t udp_bytes;

	if (!udp)
		return ROCE_FOREIGN;

	/* Ethernet pads short frames, so the end is where UDP says it is. */
	udp_bytes = peek(udp + 4, 2);
	if (udp_bytes < UDP_BYTES + BTH_BYTES + ICRC_BYTES || udp_bytes > bytes - (udp - frame))
		return ROCE_DAMAGED;
	if (path->ipv6 ? peek(ip + 4, 2) != udp_bytes
		       : peek(ip + 2, 2) != IPV4_BYTES + udp_bytes || ipv4_checksum(ip))
		return ROCE_DAMAGED;

	trailer = udp + udp_bytes - ICRC_BYTES;
	invariant_crc(icrc, ip, trailer - ip, path->ipv6);
	if (memcmp(icrc, trailer, ICRC_BYTES) != 0 ||
	    !parse_transport(udp + UDP_BYTES, udp_bytes - UDP_BYTES - ICRC_BYTES, packet))
		return ROCE_DAMAGED;
	return ROCE_INTACT;
}

void roce_copy_grh(uint8_t grh[ROCE_GRH_BYTES], const uint8_t *frame)
{
	size_t ip_bytes = peek(frame + 12, 2) == ETHERTYPE_IPV6 ? IPV6_BYTES : IPV4_BYTES;

	memset(grh, 0, ROCE_GRH_BYTES);
	memcpy(grh + ROCE_GRH_BYTES - ip_bytes, frame + ETHERNET_BYTES, ip_bytes);
}
