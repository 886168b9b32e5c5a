/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "frames.h"

#include <arpa/inet.h>

struct flow ipv4_flow(const struct host *host, uint8_t protocol, size_t payload_bytes)
{
	return (struct flow){
		.mac = host->mac[0],
		.source = "192.0.2.1",
		.destination = "192.0.2.2",
		.source_port = 1000,
		.destination_port = 2000,
		.protocol = protocol,
		.payload_bytes = payload_bytes,
	};
}

struct flow ipv6_flow(const struct host *host, uint8_t protocol, size_t payload_bytes)
{
	struct flow flow = ipv4_flow(host, protocol, payload_bytes);

	flow.source = "2001:db8::1";
	flow.destination = "2001:db8::2";
	return flow;
}

bool is_ipv6(const struct flow *flow)
{
	return strchr(flow->source, ':');
}

size_t transport_offset(const struct flow *flow)
{
	return 14 + (is_ipv6(flow) ? 40 : 20) + (flow->has_extension ? 8 : 0);
}

size_t header_bytes(const struct flow *flow)
{
	return transport_offset(flow) + (flow->protocol == IPPROTO_TCP ? 20 : 8);
}

static uint16_t ones_sum(uint32_t sum, const uint8_t *data, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		sum += i % 2 ? data[i] : data[i] * 256u;
	return (sum - 1) % 0xffff + 1;
}

/* Returns the sum of the two addresses. */
static uint16_t build_ip(const struct flow *flow, uint8_t *frame, size_t bytes)
{
	uint8_t *ip = frame + 14;
	bool has_length = flow->checksums != FOR_LSO;

	if (is_ipv6(flow)) {
		put_be16(frame + 12, 0x86dd);
		ip[0] = 0x60;
		put_be16(ip + 4, has_length ? bytes - 54 : 0);
		ip[6] = IPPROTO_DSTOPTS;
		ip[flow->has_extension ? 40 : 6] = flow->protocol;
		ip[7] = 64;
		assert_true(inet_pton(AF_INET6, flow->source, ip + 8));
		assert_true(inet_pton(AF_INET6, flow->destination, ip + 24));
		return ones_sum(0, ip + 8, 32);
	}
	put_be16(frame + 12, 0x0800);
	ip[0] = 0x45;
	put_be16(ip + 2, has_length ? bytes - 14 : 0);
	put_be16(ip + 4, flow->ip_id);
	ip[8] = 64;
	ip[9] = flow->protocol;
	assert_true(inet_pton(AF_INET, flow->source, ip + 12));
	assert_true(inet_pton(AF_INET, flow->destination, ip + 16));
	if (flow->checksums == COMPLETE)
		put_be16(ip + 10, ~ones_sum(0, ip, 20));
	return ones_sum(0, ip + 12, 8);
}

size_t build_frame(const struct flow *flow, uint8_t *frame)
{
	size_t bytes = header_bytes(flow) + flow->payload_bytes;
	size_t transport_bytes = bytes - transport_offset(flow);
	uint8_t *transport = frame + transport_offset(flow);
	bool is_tcp = flow->protocol == IPPROTO_TCP;

	memset(frame, 0, header_bytes(flow));
	memcpy(frame, flow->mac, 6);
	memcpy(frame + 6, flow->mac, 6);
	put_be16(transport, flow->source_port);
	put_be16(transport + 2, flow->destination_port);
	if (is_tcp) {
		put_be32(transport + 4, flow->sequence);
		transport[12] = 5 << 4;
		transport[13] = flow->tcp_flags;
	} else {
		put_be16(transport + 4, transport_bytes);
	}
	for (uint32_t i = 0; i < flow->payload_bytes; i++)
		frame[header_bytes(flow) + i] = (flow->sequence + i) % 251;

	uint32_t pseudo = build_ip(flow, frame, bytes) + flow->protocol +
			  (flow->checksums == FOR_LSO ? 0 : transport_bytes);

	put_be16(transport + (is_tcp ? 16 : 6),
		 flow->checksums == COMPLETE ? ~ones_sum(pseudo, transport, transport_bytes)
					     : ones_sum(pseudo, NULL, 0));
	return bytes;
}

size_t insert_tag(uint8_t *frame, size_t bytes, uint16_t tag)
{
	memmove(frame + 16, frame + 12, bytes - 12);
	put_be16(frame + 12, 0x8100);
	put_be16(frame + 14, tag);
	return bytes + 4;
}
