/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Steps through a CQ's ring, with one load fence for as many CQEs as are there. Needs its lock. */
#ifndef MANA_CQ_CURSOR_H
#define MANA_CQ_CURSOR_H

#include "cq.h"
#include "doorbell.h"

#define MANA_CQ_FENCE_SPAN 32

/* Moves `fenced` past the new CQEs before `limit`. The payloads were written before the owners. */
MANA_INLINE void mana_cq_fence_up_to(struct mana_cq *cq, uint32_t index, uint32_t limit)
{
	while (index != limit && mana_cq_age_at(cq, index) == MANA_CQE_NEW)
		index++;
	udma_from_device_barrier();
	cq->fenced = index;
}

/* Whether the CQE at `index` is there to be read; if so, gives its trailer. */
MANA_INLINE bool mana_cq_peek(struct mana_cq *cq, uint32_t index, uint32_t *trailer)
{
	uint32_t age;

	/* Even a CQE that was seen before is judged anew: an overrun may have replaced it. */
	*trailer = mana_cqe_trailer(mana_cqe_at(cq, index));
	age = mana_cqe_age(cq, index, *trailer);
	if (age != MANA_CQE_NEW) {
		if (unlikely(age != MANA_CQE_AWAITED))
			mana_cq_declare_overrun(cq);
		return false;
	}
	if (index == cq->fenced) {
		int32_t span = mana_cq_keepalive_due(cq) - index;

		if (unlikely(span <= 0))
			mana_cq_keep_alive(cq, index);
		if (likely(span <= 0 || span > MANA_CQ_FENCE_SPAN))
			span = MANA_CQ_FENCE_SPAN;
		mana_cq_fence_up_to(cq, index + 1, index + span);
	}
	return true;
}

#endif
