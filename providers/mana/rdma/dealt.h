/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How a poll takes the receives that an SRQ has dealt. Needs the CQ's lock.
 *
 * A share must hold all of its QP's messages that come between two polls. Those are counted by
 * *waves*: a wave is the CQEs that were in the ring when the first of them was taken.
 */
#ifndef MANA_RDMA_DEALT_H
#define MANA_RDMA_DEALT_H

#include "rdma/receives.h"
#include "rdma/span.h"

/* Adds `count` fenced CQEs from `cqe` on to the share's burst, and returns that. */
MANA_INLINE uint32_t mana_count_burst(struct mana_share *share, struct mana_cq_ring *base,
				      const struct gdma_cqe *cqe, uint32_t count)
{
	struct mana_rdma_ring *ring = to_rdma_ring(base);
	const struct gdma_cq *hw = &base->hw;
	uint32_t index = hw->lap_start + (cqe - hw->cqes);

	if (ring->wave_end - index - 1 >= hw->entries) {
		uint32_t end = index + (hw->fenced - cqe);

		while (end - index < hw->entries && gdma_cq_age_at(hw, end) == GDMA_CQE_NEW)
			end++;
		ring->wave_end = end;
	}
	if (share->wave_end != ring->wave_end) {
		share->wave_end = ring->wave_end;
		share->burst = 0;
	}
	return share->burst += count;
}

/* Takes a run of receives that are all of this type. Returns how many. */
MANA_INLINE uint32_t mana_take_dealt_of_type(struct mana_queue *queue,
					     const struct mana_cq_ring *ring, struct mana_span span,
					     uint32_t type)
{
	uint32_t trailer = gdma_cqe_trailer(span.cqe), first, index, posted;

	if (unlikely(load_acquire(&queue->accepts_from) != ring))
		return 0;
	index = first = load_relaxed(&queue->retired);
	posted = load_acquire(&queue->posted);
	do {
		if (unlikely(index == posted || rdma_cqe_type(span.cqe) != type) ||
		    !mana_fill_receive(queue, index, span.cqe, type, MANA_SLOT_DEALT, span.wc))
			break;
		index++;
	} while (mana_run_goes_on(&span, trailer));
	store_release(&queue->retired, index);
	return index - first;
}

/* Takes a run of the QP's receives, plain or with an immediate. Returns how many. */
MANA_INLINE uint32_t mana_take_dealt(struct mana_rdma_rq *rq, struct mana_cq_ring *ring,
				     struct mana_span span)
{
	uint32_t type = rdma_cqe_type(span.cqe), count;

	if (likely(!rdma_cqe_has_immediate(type)))
		count = mana_take_dealt_of_type(&rq->base.queue, ring, span, RDMA_CQE_RECV);
	else
		count = mana_take_dealt_of_type(&rq->base.queue, ring, span, type);
	if (likely(count))
		mana_share_complete(&rq->share, count,
				    mana_count_burst(&rq->share, ring, span.cqe, count));
	return count;
}

#endif
