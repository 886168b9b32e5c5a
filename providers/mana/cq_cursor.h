/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Steps through a CQ's ring, with one load fence for as many CQEs as are there. Needs its lock. */
#ifndef MANA_CQ_CURSOR_H
#define MANA_CQ_CURSOR_H

#include "cq.h"
#include "doorbell.h"

/* Counts the new CQEs from `index`, up to `most` and not past the ring's end. */
MANA_INLINE uint32_t mana_cq_count_new(const struct mana_cq *cq, uint32_t index, uint32_t most)
{
	const struct gdma_cqe *first = mana_cqe_at(cq, index), *cqe = first;
	const struct gdma_cqe *end = first + min(most, cq->mask + 1 - (index & cq->mask));
	uint32_t owner = index * cq->lap_factor;

	while (cqe != end && (mana_cqe_trailer(cqe) ^ owner) < GDMA_CQE_OWNER_ONE)
		cqe++;
	return cqe - first;
}

/*
 * Whether there is a CQE at `index`. If so, it and those up to `fenced` may be read. An overrun
 * strikes the oldest CQE first, so checking that one again vouches for those seen before.
 */
MANA_INLINE bool mana_cq_peek(struct mana_cq *cq, uint32_t index)
{
	uint32_t age = mana_cq_age_at(cq, index);

	if (age != MANA_CQE_NEW) {
		if (unlikely(age != MANA_CQE_AWAITED))
			mana_cq_declare_overrun(cq);
		return false;
	}
	if (index == cq->fenced) {
		if (unlikely(mana_cq_needs_keepalive(cq, index)))
			mana_cq_keep_alive(cq, index);
		cq->rearmed = index;
		cq->fenced = index + 1 + mana_cq_count_new(cq, index + 1, MANA_CQ_FENCE_SPAN - 1);
		/* The adapter wrote each payload before its owner bits: read them in that order. */
		udma_from_device_barrier();
	}
	return true;
}

#endif
