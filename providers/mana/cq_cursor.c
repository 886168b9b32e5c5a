// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cq_cursor.h"

/* The index past the last CQE, looking at least `most` entries beyond `head`. */
uint32_t mana_cq_producer(struct mana_cq *cq, uint32_t most)
{
	uint32_t limit = load_relaxed(&cq->head) + most;
	uint32_t found = 1;

	for (; found && is_before(cq->fenced, limit); cq->fenced += found)
		found = mana_cq_count_new(cq, cq->fenced, limit - cq->fenced);
	udma_from_device_barrier();
	return cq->fenced;
}

MANA_COLD void mana_cq_declare_overrun(struct mana_cq *cq)
{
	atomic_fetch_or(&cq->attention, MANA_CQ_OVERRUN);
	verbs_err(&to_mana_context(cq->verbs.cq.context)->verbs,
		  "CQ %#x has overrun: completions are lost\n", cq->id);
}
