/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Posting receives, which is the same for every transport. */
#ifndef MANA_QUEUE_RECEIVE_H
#define MANA_QUEUE_RECEIVE_H

#include "queue/sge.h"
#include "queue/slots.h"

struct mana_rq {
	struct mana_queue queue;
	uint32_t window; /* see below; 0 for a queue that is not metered */
};

MANA_INLINE uint32_t mana_receive_capacity(const struct ibv_sge *sges, uint32_t count)
{
	return min_t(uint64_t, mana_sges_bytes(sges, count), UINT32_MAX);
}

/* Tells the adapter of `count` more receives, which end at `position`. */
MANA_INLINE void mana_rq_ring(const struct mana_rq *rq, uint32_t count, uint32_t position)
{
	gdma_doorbell_ring(rq->queue.doorbells, GDMA_DOORBELL_RQ,
			   rq->queue.id + count * rq->queue.count_unit, position);
}

int mana_rq_post(struct mana_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/*
 * A *metered* queue is deeper than the adapter allows, so the adapter is told only of the oldest
 * `window` receives. Its WQEs must be of the kind that doorbells do not count.
 */
int mana_rq_post_metered(struct mana_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
/* For when receives have been retired. It waits for no lock. */
void mana_rq_move_window(struct mana_rq *rq);

/* Makes a paused queue live, and rings for the receives that were posted meanwhile. */
void mana_rq_resume(struct mana_rq *rq);
/* Completes the oldest receive with an error. Needs the CQ's lock. */
void mana_rq_fail_oldest(struct mana_rq *rq, struct ibv_wc *wc, enum ibv_wc_status status,
			 uint32_t vendor_error);

#endif
