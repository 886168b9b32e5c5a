// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_poll_cq(), and the longer way round that both polling APIs share. */
#include "rdma_cqe.h"

static int take_flushed_if_any(struct mana_cq *cq, int max, struct ibv_wc *wc)
{
	return max && load_relaxed(&cq->attention) == MANA_CQ_FLUSHING
		       ? mana_cq_take_flushed(cq, max, wc)
		       : 0;
}

/* Flushes come first as well as last, so that busy neighbours cannot starve a failed queue. */
MANA_OUTLINE int mana_cq_take_slowly(struct mana_cq *cq, int max, struct ibv_wc *wc, int taken)
{
	taken += take_flushed_if_any(cq, max - taken, wc + taken);
	if (taken < max && !(load_relaxed(&cq->attention) & MANA_CQ_OVERRUN))
		taken += cq->ethernet ? mana_cq_take_raw(cq, max - taken, wc + taken)
				      : mana_cq_take_rdma(cq, max - taken, wc + taken);
	taken += take_flushed_if_any(cq, max - taken, wc + taken);

	return !taken && (load_relaxed(&cq->attention) & MANA_CQ_OVERRUN) ? -EOVERFLOW : taken;
}

static MANA_OUTLINE int poll_under_lock(struct mana_cq *cq, int max, struct ibv_wc *wc)
{
	int taken;

	if (unlikely(max <= 0))
		return max ? -EINVAL : 0;
	mana_lock(&cq->lock);
	taken = mana_cq_take(cq, max, wc);
	mana_cq_pay_psn_arm(cq);
	mana_unlock(&cq->lock);
	return taken;
}

int mana_poll_cq(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	struct mana_cq *cq = to_mana_cq(ibv_cq);

	if (mana_cq_is_idle(cq))
		return 0;
	return poll_under_lock(cq, max, wc);
}
