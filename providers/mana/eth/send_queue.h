/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A raw QP's send queue. The adapter has it from creation to destruction, and cannot be told to
 * stop. So what it has when the QP goes to ERR or RESET is left to complete.
 */
#ifndef MANA_ETH_SEND_QUEUE_H
#define MANA_ETH_SEND_QUEUE_H

#include "queue/bounce.h"
#include "queue/keys.h"
#include "queue/slots.h"

/* Room at the start of a bounce slot for a packet's headers; inline data follows. */
#define MANA_ETH_HEADER_ROOM 256

/* A slot's note is its request's send flags. */
struct mana_eth_sq {
	struct mana_queue queue;

	/* The posters' */
	uint32_t head; /* ahead of `posted` while requests are staged */
	uint32_t unstaged_position;
	uint32_t forced_flags;
	uint32_t vport_offset;
	uint64_t oob;	     /* what every WQE has */
	uint32_t max_unread; /* every send takes a CQE, so the CQ's ring bounds them too */
	struct mana_key_memo keys;
	struct mana_bounce bounce;

	/* Under the CQ's lock */
	alignas(MANA_CACHE_LINE) _Atomic(uint32_t) retired_position;
	uint32_t forgotten; /* how many of the oldest were posted before a RESET */
	bool finishing;	    /* in ERR, the adapter still completes those before `finishes_at` */
	uint32_t finishes_at;
	atomic_bool stopped; /* by the adapter, for good */
};

static inline struct mana_eth_sq *to_eth_sq(struct mana_queue *queue)
{
	return container_of(queue, struct mana_eth_sq, queue);
}

/* These need the CQ's lock. */

/* The adapter will complete no more of its requests. */
void mana_eth_sq_stop(struct mana_eth_sq *sq);
bool mana_eth_sq_is_finishing(const struct mana_eth_sq *sq);

/* These need the queue's lock too. */

void mana_eth_sq_enter_error(struct mana_eth_sq *sq);
void mana_eth_sq_reset(struct mana_eth_sq *sq);

#endif
