/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the transports share of the extended polling API. Each step polls one completion into the
 * CQ's `shown`, and takes the CQ's lock only for that. So the program may call any verb in a
 * batch. Only other batches wait for it, on the batch lock.
 */
#ifndef MANA_QUEUE_POLL_EX_H
#define MANA_QUEUE_POLL_EX_H

#include "queue/cq.h"

void mana_cq_set_readers(struct ibv_cq_ex *cq);

MANA_INLINE void mana_cq_begin_batch(struct mana_cq *cq)
{
	if (!cq->single_threaded)
		mana_lock(&cq->batch_lock);
}

MANA_INLINE void mana_cq_end_batch(struct mana_cq *cq)
{
	mana_unlock(&cq->batch_lock);
}

/* Turns the result of a poll into `shown` into that of a step. */
MANA_INLINE int mana_cq_show(struct mana_cq *cq, int polled)
{
	if (unlikely(polled <= 0))
		return polled ? -polled : ENOENT;
	cq->verbs.cq_ex.wr_id = cq->shown.wr_id;
	cq->verbs.cq_ex.status = cq->shown.status;
	return 0;
}

#endif
