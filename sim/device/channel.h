/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The hardware channel: the queues that carry commands and their responses. */
#ifndef DEVICE_CHANNEL_H
#define DEVICE_CHANNEL_H

#include "device/model.h"

enum channel_ring {
	CHANNEL_EQ,
	CHANNEL_CQ,
	CHANNEL_RQ,
	CHANNEL_SQ,
	CHANNEL_RINGS,
};

struct channel_ids {
	uint32_t cq, eq;
};

/* Each ring is one page. The adapter has just been reset. */
bool channel_open(struct model *model, const uint64_t pages[CHANNEL_RINGS], unsigned int vector);
/* Both are 0 without a channel. */
struct channel_ids channel_ids(const struct model *model);
/* These two do nothing without a channel. Its EQ is left for eqs_close_all(). */
void channel_close(struct model *model);
void channel_announce_link(struct model *model);

#endif
