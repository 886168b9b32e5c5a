/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/ethernet/offload.h"

#include "device/bytes.h"
#include "device/checksum.h"

#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_CWR 0x80

static const char *find_mismatch(const struct offloads *offloads, const struct packet *packet)
{
	if (offloads->is_ipv4 != (packet->ip_version == 4) ||
	    offloads->is_ipv6 != (packet->ip_version == 6))
		return "names another IP version than its packet has";
	if (offloads->tcp_checksum && packet->protocol != IPPROTO_TCP)
		return "asks for a TCP checksum on what is not TCP";
	if (offloads->udp_checksum && packet->protocol != IPPROTO_UDP)
		return "asks for a UDP checksum on what is not UDP";
	if (offloads->tcp_checksum && offloads->transport != packet->transport)
		return "has the wrong transport offset";
	return NULL;
}

static void fill_ip_checksum(uint8_t *frame, const struct packet *packet)
{
	uint8_t *ip = frame + packet->ip;

	put_be16(ip + IPV4_CHECKSUM_OFFSET, 0);
	put_be16(ip + IPV4_CHECKSUM_OFFSET,
		 checksum_finish(checksum_add(0, ip, packet->transport - packet->ip)));
}

/* The field holds the driver's sum of the pseudo-header, so a wrong one reaches the wire. */
static void fill_transport_checksum(uint8_t *frame, const struct packet *packet, uint32_t extra)
{
	uint8_t *transport = frame + packet->transport;
	uint16_t checksum =
		checksum_finish(checksum_add(extra, transport, packet->end - packet->transport));

	if (packet->protocol == IPPROTO_TCP)
		put_be16(transport + TCP_CHECKSUM_OFFSET, checksum);
	else
		put_be16(transport + UDP_CHECKSUM_OFFSET, checksum ? checksum : 0xffff);
}

const char *offload_checksums(const struct offloads *offloads, uint8_t *frame, size_t bytes)
{
	bool transport_checksum = offloads->tcp_checksum || offloads->udp_checksum;

	if (!offloads->ip_checksum && !transport_checksum)
		return NULL;

	const struct packet packet = packet_parse(frame, bytes);
	const char *mismatch = find_mismatch(offloads, &packet);

	if (mismatch)
		return mismatch;
	if (offloads->ip_checksum && packet.ip_version == 4)
		fill_ip_checksum(frame, &packet);
	if (transport_checksum)
		fill_transport_checksum(frame, &packet, 0);
	return NULL;
}

const char *offload_segment(const struct offloads *offloads, struct segment segment, uint8_t *frame,
			    size_t header_bytes, size_t bytes)
{
	const struct packet packet = packet_parse(frame, bytes);
	const char *mismatch = find_mismatch(offloads, &packet);
	uint8_t *ip = frame + packet.ip;
	uint8_t *tcp = frame + packet.transport;

	if (!offloads->tcp_checksum || (offloads->is_ipv4 && !offloads->ip_checksum))
		return "asks for LSO without the IP and TCP checksums";
	if (mismatch)
		return mismatch;
	if (packet.transport + (size_t)(tcp[12] >> 4) * 4 != header_bytes)
		return "does not have exactly the headers in its first SGE";
	if (packet.ip_version == 4) {
		if (get_be16(ip + 2) || get_be16(ip + IPV4_CHECKSUM_OFFSET))
			return "asks for LSO with an IP length or checksum that is not 0";
		put_be16(ip + 2, bytes - packet.ip);
		put_be16(ip + 4, get_be16(ip + 4) + segment.number);
		fill_ip_checksum(frame, &packet);
	} else {
		if (get_be16(ip + 4))
			return "asks for LSO with an IP length that is not 0";
		put_be16(ip + 4, bytes - packet.ip - IPV6_HEADER_BYTES);
	}
	put_be32(tcp + 4, get_be32(tcp + 4) + segment.payload_offset);
	if (segment.number)
		tcp[13] &= ~TCP_CWR;
	if (!segment.is_last)
		tcp[13] &= ~(TCP_FIN | TCP_PSH);
	/* The driver summed the pseudo-header for a length of 0. */
	fill_transport_checksum(frame, &packet, bytes - packet.transport);
	return NULL;
}
