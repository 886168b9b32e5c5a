/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ethernet frames for tests to send, and a record of those that were sent. */
#ifndef FRAMES_H
#define FRAMES_H

#include <netinet/in.h>

#include "fixture.h"

#define MAX_FRAME_BYTES 9018

struct frame_options {
	unsigned int to_adapter, to_port;
	bool ipv6;
	uint8_t protocol; /* IPPROTO_UDP or IPPROTO_TCP */
	uint16_t vlan;	  /* 0 for no tag */
	uint16_t source_port;
	size_t payload_bytes;
};

struct frame {
	struct frame_options options;
	size_t length, ip_offset, transport_offset, payload_offset;
	uint8_t bytes[MAX_FRAME_BYTES];
};

/* With right checksums, and a payload that depends on the source port. */
#define make_frame(...)                                                  \
	make_frame_with((struct frame_options){ .to_port = 1,            \
						.protocol = IPPROTO_UDP, \
						.source_port = 1000,     \
						.payload_bytes = 100,    \
						__VA_ARGS__ })
struct frame make_frame_with(struct frame_options options);
void spoil_checksums(struct frame *frame);
/* Whether a frame with the same headers as `like` has right lengths and checksums. */
bool is_well_formed(const struct frame *like, const uint8_t *bytes, size_t length);
/* Toeplitz, over the addresses and ports. */
uint32_t frame_hash(const struct frame *frame, const uint8_t *key);

/* Forgets the frames so far, and records those that enter the switch from now on. */
void capture_frames(void);
size_t captured_count(void);
/* Only the bytes and the length are filled in. */
const struct frame *captured(size_t index);
void expect_captured(size_t index, const struct frame *frame);

#endif
