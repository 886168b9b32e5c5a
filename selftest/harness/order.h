/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * All that a case may do to the far end of a connection. An order is carried out here, or sent to
 * the peer that owns the end, so one case serves both loopback and two machines.
 */
#ifndef SELFTEST_ORDER_H
#define SELFTEST_ORDER_H

#include "completion.h"
#include "post.h"

enum order_kind {
	ORDER_CREATE,
	ORDER_AIM,
	ORDER_MODIFY,
	ORDER_POST_SENDS,
	ORDER_POST_RECEIVES,
	ORDER_EXPECT,
	ORDER_FILL,
	ORDER_COMPARE,
	ORDER_END_STEP,
	ORDER_END_RUN,
};

/* Bytes of an end's buffer, and the pattern in them. Pattern 0 is all zeros. */
struct span {
	uint32_t offset;
	uint32_t length;
	uint32_t pattern;
	uint32_t skipped; /* the span starts this far into the pattern */
};

struct order {
	uint32_t magic;
	uint32_t kind;
	uint32_t end;
	union {
		struct spec spec;
		struct address address;
		uint32_t state;
		struct posting posting;
		struct expectation expectation;
		struct span span;
	};
};

/* For the orders from ORDER_AIM to ORDER_COMPARE, on an end of this process. */
void carry_out(struct pair_end *end, const struct order *order);

void write_pattern(uint8_t *bytes, struct span span);

#endif
