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

/* Adds `count` CQEs from `cqe` on to the share's burst, and returns that. */
MANA_INLINE uint32_t mana_count_burst(struct mana_share *share, struct mana_cq_ring *base,
				      const struct gdma_cqe *cqe, uint32_t count)
{
	struct mana_rdma_ring *ring = to_rdma_ring(base);
	const struct gdma_cq *hw = &base->hw;
	uint32_t head = gdma_cq_head(hw), index = head + (cqe - hw->next);

	if (ring->wave_end - index - 1 >= hw->entries) {
		uint32_t end = head + (hw->fenced - hw->next);

		while (end - head < hw->entries && gdma_cq_age_at(hw, end) == GDMA_CQE_NEW)
			end++;
		ring->wave_end = end;
	}
	if (share->wave_end != ring->wave_end) {
		share->wave_end = ring->wave_end;
		share->burst = 0;
	}
	return share->burst += count;
}

/* Takes up to `most` fenced CQEs, for as long as they are the QP's receives. Returns how many. */
MANA_INLINE uint32_t mana_take_dealt(struct mana_rdma_rq *rq, struct mana_cq_ring *ring,
				     const struct gdma_cqe *cqe, struct ibv_wc *wc, uint32_t most)
{
	uint32_t key = rdma_qp_key(gdma_cqe_trailer(cqe)), count = 0;

	do {
		const struct gdma_cqe *next = &cqe[count];
		uint32_t type = rdma_cqe_type(next);
		bool taken;

		if (likely(type == RDMA_CQE_RECV))
			taken = mana_take_receive(&rq->base.queue, ring, next, RDMA_CQE_RECV,
						  MANA_SLOT_DEALT, &wc[count]);
		else
			taken = rdma_cqe_has_immediate(type) &&
				mana_take_receive(&rq->base.queue, ring, next, type,
						  MANA_SLOT_DEALT, &wc[count]);
		if (!taken)
			break;
	} while (++count != most && rdma_qp_key(gdma_cqe_trailer(&cqe[count])) == key);

	if (count)
		mana_share_complete(&rq->share, count,
				    mana_count_burst(&rq->share, ring, cqe, count));
	return count;
}

#endif
