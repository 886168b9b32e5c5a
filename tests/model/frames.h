/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Builds the frames that the Ethernet tests send and expect, with its own checksums. */
#ifndef TESTS_MODEL_FRAMES_H
#define TESTS_MODEL_FRAMES_H

#include <netinet/in.h>

#include "driver.h"

enum checksums {
	COMPLETE,
	FOR_OFFLOAD, /* IPv4's is 0, and the transport's is the pseudo-header's sum */
	FOR_LSO,     /* the same, for an IP length of 0 */
};

struct flow {
	const uint8_t *mac;		  /* of both ends */
	const char *source, *destination; /* IPv4 or IPv6 */
	uint16_t source_port, destination_port;
	uint8_t protocol;
	bool has_extension; /* an IPv6 destination-options header */
	uint16_t ip_id;
	uint32_t sequence; /* also picks the payload's bytes */
	uint8_t tcp_flags;
	size_t payload_bytes;
	enum checksums checksums;
};

struct flow ipv4_flow(const struct host *host, uint8_t protocol, size_t payload_bytes);
struct flow ipv6_flow(const struct host *host, uint8_t protocol, size_t payload_bytes);

bool is_ipv6(const struct flow *flow);
size_t transport_offset(const struct flow *flow);
size_t header_bytes(const struct flow *flow);
/* Each returns the frame's length. */
size_t build_frame(const struct flow *flow, uint8_t *frame);
size_t insert_tag(uint8_t *frame, size_t bytes, uint16_t tag);

#endif
