// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_poll_cq(), and the longer way round that both polling APIs share. */
#include "rdma_cqe.h"

/* Flushes come first as well as last, so that busy neighbours cannot starve a failed queue. */
MANA_OUTLINE struct ibv_wc *mana_cq_take_slowly(struct mana_cq *cq, struct ibv_wc *wc,
						const struct ibv_wc *end)
{
	if (load_relaxed(&cq->attention))
		wc = mana_cq_take_flushed(cq, wc, end);
	if (wc != end && !mana_cq_has_overrun(cq))
		wc = cq->ethernet ? mana_cq_take_raw(cq, wc, end) : mana_cq_take_rdma(cq, wc, end);
	return load_relaxed(&cq->attention) ? mana_cq_take_flushed(cq, wc, end) : wc;
}

/* Takes the rest from the ring, and releases the lock. */
static MANA_OUTLINE int poll_ring(struct mana_cq *cq, const struct ibv_wc *first, struct ibv_wc *wc,
				  const struct ibv_wc *end)
{
	wc = mana_cq_take(cq, wc, end);
	mana_cq_pay_psn_arm(cq);
	mana_unlock(&cq->lock);
	return wc == first && mana_cq_has_overrun(cq) ? -EOVERFLOW : wc - first;
}

/* One CQE can stand for many sends, and most polls of those need not look at the ring. */
static MANA_OUTLINE int poll_draining(struct mana_cq *cq, int max, struct ibv_wc *first)
{
	const struct ibv_wc *end = first + max;
	struct ibv_wc *wc = mana_cq_drain(cq, first, end);

	if (wc != end)
		return poll_ring(cq, first, wc, end);
	mana_unlock(&cq->lock);
	return max;
}

MANA_INLINE int poll_locked(struct mana_cq *cq, int max, struct ibv_wc *wc)
{
	return cq->draining ? poll_draining(cq, max, wc) : poll_ring(cq, wc, wc, wc + max);
}

static MANA_COLD int wait_and_poll(struct mana_cq *cq, int max, struct ibv_wc *wc)
{
	mana_lock_wait(&cq->lock);
	return poll_locked(cq, max, wc);
}

static MANA_OUTLINE int lock_and_poll(struct mana_cq *cq, int max, struct ibv_wc *wc)
{
	if (unlikely(max <= 0))
		return max ? -EINVAL : 0;
	return mana_trylock(&cq->lock) ? poll_locked(cq, max, wc) : wait_and_poll(cq, max, wc);
}

int mana_poll_cq(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	struct mana_cq *cq = to_mana_cq(ibv_cq);

	return mana_cq_is_idle(cq) ? 0 : lock_and_poll(cq, max, wc);
}
