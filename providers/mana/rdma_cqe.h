/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The one decoder of an RNIC's CQEs, inlined into both polling APIs. Needs the CQ's lock. */
#ifndef MANA_RDMA_CQE_H
#define MANA_RDMA_CQE_H

#include "cq_cursor.h"
#include "qp.h"
#include "rdma_sends.h"

struct ibv_wc *mana_take_other_cqe(struct mana_cq *cq, const struct gdma_cqe *cqe,
				   struct ibv_wc *wc, const struct ibv_wc *end);
void mana_take_error_cqe(struct mana_cq *cq, struct mana_qp *qp, const struct gdma_cqe *cqe);
void mana_take_overlong_recv(struct mana_cq *cq, struct mana_qp *qp);
void mana_take_uc_error(struct mana_cq *cq, struct mana_qp *qp, uint32_t vendor_error,
			uint32_t psn);

MANA_INLINE void mana_cq_pay_psn_arm(struct mana_cq *cq)
{
	struct mana_sq *sq = cq->owes_psn_arm;

	if (sq) {
		cq->owes_psn_arm = NULL;
		mana_sq_arm_psn(sq);
	}
}

/* The oldest receive, if the CQE names it. One that does not is dropped. */
MANA_INLINE const struct mana_recv_slot *mana_named_recv(const struct mana_cq *cq,
							 const struct mana_rq *rq,
							 const struct gdma_cqe *cqe,
							 uint32_t *index)
{
	const struct mana_recv_slot *slot;

	if (unlikely(load_acquire(&rq->queue.accepts_from) != cq))
		return NULL;
	*index = load_relaxed(&rq->queue.retired);
	if (unlikely(*index == load_acquire(&rq->queue.posted)))
		return NULL;
	slot = mana_rq_slot(rq, *index);
	return likely(slot->position == mana_cqe_word(cqe, RDMA_CQE_RECV_POSITION)) ? slot : NULL;
}

/* Returns whether it filled `wc`. */
MANA_INLINE bool mana_take_recv(struct mana_cq *cq, struct mana_rq *rq, const struct gdma_cqe *cqe,
				uint32_t type, struct ibv_wc *wc)
{
	uint32_t bytes = mana_cqe_word(cqe, RDMA_CQE_RECV_BYTES);
	uint32_t index;
	const struct mana_recv_slot *slot = mana_named_recv(cq, rq, cqe, &index);

	/* A WRITE's data went elsewhere, so the receive's buffers do not bound it. */
	if (unlikely(!slot ||
		     bytes > (type == RDMA_CQE_WRITE_IMM ? INT32_MAX + 1U : slot->capacity)))
		return false;
	mana_complete_recv(wc, rq->queue.qp_num, slot, bytes);
	store_release(&rq->queue.retired, index + 1);
	return true;
}

/* NULL for a CQE from an SQ too, since no key of this map has that bit. */
MANA_INLINE struct mana_qp *mana_find_qp_by_rq(const struct mana_cq *cq, const struct gdma_cqe *cqe)
{
	uint32_t trailer = mana_cqe_trailer(cqe);

	return mana_qp_map_probe(&cq->by_rq,
				 mana_qp_map_key(trailer) | (trailer & GDMA_CQE_FROM_SQ))
		->qp;
}

MANA_INLINE bool mana_take_plain_recv(struct mana_cq *cq, struct mana_qp *qp,
				      const struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	return likely(qp && mana_cqe_type(cqe) == RDMA_CQE_RECV) &&
	       mana_take_recv(cq, &qp->rq, cqe, RDMA_CQE_RECV, wc);
}

/* Reports what a CQE has acknowledged, and leaves `draining` set if there was no room for all. */
MANA_INLINE struct ibv_wc *mana_report_acked(struct mana_cq *cq, struct mana_sq *sq,
					     struct ibv_wc *wc, const struct ibv_wc *end)
{
	if (unlikely(!mana_sq_has_acked(sq)))
		return wc;
	wc = mana_sq_take_acked(sq, wc, end);
	if (wc == end && mana_sq_has_acked(sq))
		cq->draining = sq;
	return wc;
}

/* Goes on with the CQE that `draining` stands for. */
MANA_INLINE struct ibv_wc *mana_cq_drain(struct mana_cq *cq, struct ibv_wc *wc,
					 const struct ibv_wc *end)
{
	struct mana_sq *sq = cq->draining;

	wc = mana_sq_take_acked(sq, wc, end);
	if (!mana_sq_has_acked(sq)) {
		cq->draining = NULL;
		store_release(&cq->head, load_relaxed(&cq->head) + 1);
	}
	return wc;
}

/* Handles the two commonest kinds itself. There must be room for one completion. */
MANA_INLINE struct ibv_wc *mana_take_rdma_cqe(struct mana_cq *cq, uint32_t index,
					      struct mana_qp *qp, struct ibv_wc *wc,
					      const struct ibv_wc *end)
{
	const struct gdma_cqe *cqe = mana_cqe_at(cq, index);

	if (mana_take_plain_recv(cq, qp, cqe, wc))
		return wc + 1;
	if (unlikely(!qp || mana_cqe_type(cqe) != RDMA_CQE_PSN_REACHED ||
		     !mana_takes_psn_cqes(cq, &qp->sq)))
		return mana_take_other_cqe(cq, cqe, wc, end);

	mana_sq_read_psn_cqe(&qp->sq, cqe);
	if (cq->owes_psn_arm != &qp->sq && !is_before(index, cq->rearmed)) {
		mana_cq_pay_psn_arm(cq);
		cq->owes_psn_arm = &qp->sq;
	}
	return mana_report_acked(cq, &qp->sq, wc, end);
}

/* There must be room for one completion. The caller pays the PSN arm that may be left owing. */
MANA_INLINE struct ibv_wc *mana_cq_take_rdma(struct mana_cq *cq, struct ibv_wc *wc,
					     const struct ibv_wc *end)
{
	uint32_t index = load_relaxed(&cq->head);

	while (mana_cq_peek(cq, index)) {
		struct mana_qp *next = mana_find_qp_by_rq(cq, mana_cqe_at(cq, index));
		uint32_t fenced = cq->fenced;

		do {
			struct mana_qp *qp = next;

			/* Before the stores that it might wait for. Unused past the fence. */
			next = mana_find_qp_by_rq(cq, mana_cqe_at(cq, index + 1));
			wc = mana_take_rdma_cqe(cq, index++, qp, wc, end);
			if (wc == end) {
				store_release(&cq->head, index - (cq->draining != NULL));
				return wc;
			}
		} while (index != fenced);
		/* A lap is enough, even if the adapter answers every arm with a useless CQE. */
		if (unlikely(index - load_relaxed(&cq->head) > cq->mask))
			break;
	}
	store_release(&cq->head, index);
	return wc;
}

/*
 * Takes completions from `wc` up to `end`, which is further on, when the CQ is not `draining`.
 * Returns where it stopped.
 */
MANA_INLINE struct ibv_wc *mana_cq_take(struct mana_cq *cq, struct ibv_wc *wc,
					const struct ibv_wc *end)
{
	if (likely(!cq->ethernet && !load_relaxed(&cq->attention))) {
		wc = mana_cq_take_rdma(cq, wc, end);
		if (likely(wc == end || !load_relaxed(&cq->attention)))
			return wc;
	}
	return mana_cq_take_slowly(cq, wc, end);
}

#endif
