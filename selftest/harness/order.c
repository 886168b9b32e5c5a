// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "order.h"

#define GOLDEN_RATIO 0x9e3779b1U

/* Does not repeat at any power of two, so a misplaced packet or piece shows. */
static uint8_t pattern_byte(const struct span *span, uint32_t index)
{
	uint32_t mixed = (span->skipped + index + (span->pattern << 21)) * GOLDEN_RATIO;

	return span->pattern ? ((mixed ^ (mixed >> 15)) * GOLDEN_RATIO) >> 24 : 0;
}

void write_pattern(uint8_t *bytes, struct span span)
{
	for (uint32_t i = 0; i < span.length; i++)
		bytes[span.offset + i] = pattern_byte(&span, i);
}

static void compare_pattern(const uint8_t *bytes, struct span span)
{
	for (uint32_t i = 0; i < span.length; i++)
		if (bytes[span.offset + i] != pattern_byte(&span, i))
			fail("byte %u of the %u at offset %u is %#x, not %#x", i, span.length,
			     span.offset, bytes[span.offset + i], pattern_byte(&span, i));
}

static struct span within_buffer(const struct pair_end *end, struct span span)
{
	check((uint64_t)span.offset + span.length <= end->spec.bytes);
	return span;
}

void carry_out(struct pair_end *end, const struct order *order)
{
	switch (order->kind) {
	case ORDER_AIM:
		end->other = order->address;
		break;
	case ORDER_MODIFY:
		/* A QP_FATAL that is read after a RESET would be taken for a new failure. */
		if (order->state == IBV_QPS_RESET)
			read_async_events(IBV_EVENT_QP_FATAL);
		modify_to(end, order->state);
		break;
	case ORDER_POST_SENDS:
		submit_sends(end, build_sends(end, order->posting));
		break;
	case ORDER_POST_RECEIVES:
		submit_receives(end, build_receives(end, order->posting));
		break;
	case ORDER_EXPECT:
		await_completions(end, order->expectation);
		break;
	case ORDER_FILL:
		write_pattern(end->buffer, within_buffer(end, order->span));
		break;
	case ORDER_COMPARE:
		compare_pattern(end->buffer, within_buffer(end, order->span));
		break;
	default:
		fail("unknown order %u", order->kind);
	}
}
