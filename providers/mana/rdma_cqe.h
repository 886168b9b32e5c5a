/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The one decoder of an RNIC's CQEs, inlined into both polling APIs. Needs the CQ's lock. */
#ifndef MANA_RDMA_CQE_H
#define MANA_RDMA_CQE_H

#include "cq_cursor.h"
#include "qp.h"
#include "rdma_sends.h"

void mana_take_error_cqe(struct mana_cq *cq, struct mana_qp *qp, const struct gdma_cqe *cqe);
void mana_take_overlong_recv(struct mana_cq *cq, struct mana_qp *qp);
void mana_take_uc_error(struct mana_cq *cq, struct mana_qp *qp, uint32_t vendor_error,
			uint32_t psn);

MANA_INLINE void mana_cq_pay_psn_arm(struct mana_cq *cq)
{
	struct mana_sq *sq = cq->owes_psn_arm;

	if (sq) {
		cq->owes_psn_arm = NULL;
		mana_sq_arm_psn(sq, sq->acked_psn);
	}
}

MANA_INLINE void mana_add_immediate(struct ibv_wc *wc, const struct gdma_cqe *cqe, uint32_t type)
{
	uint32_t value = mana_cqe_word(cqe, RDMA_CQE_IMMEDIATE);

	if (type == RDMA_CQE_RECV_INVALIDATE) {
		wc->wc_flags = IBV_WC_WITH_INV;
		wc->invalidated_rkey = value;
		return;
	}
	wc->wc_flags = IBV_WC_WITH_IMM;
	wc->imm_data = htobe32(value);
	if (type == RDMA_CQE_WRITE_IMM)
		wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
}

/* Returns whether it filled `wc`. A CQE that does not name the oldest receive is dropped. */
MANA_INLINE bool mana_take_recv(struct mana_cq *cq, struct mana_qp *qp, const struct gdma_cqe *cqe,
				uint32_t type, struct ibv_wc *wc)
{
	struct mana_rq *rq = &qp->rq;
	uint32_t bytes = mana_cqe_word(cqe, RDMA_CQE_RECV_BYTES);
	const struct mana_recv_slot *slot;
	uint32_t index;

	if (unlikely(load_acquire(&rq->queue.accepts_from) != cq))
		return false;
	index = load_relaxed(&rq->queue.retired);
	if (unlikely(index == load_acquire(&rq->queue.posted)))
		return false;
	slot = mana_rq_slot(rq, index);
	if (unlikely(slot->position != mana_cqe_word(cqe, RDMA_CQE_RECV_POSITION)))
		return false;
	/* A WRITE's data went elsewhere, so the receive's buffers do not bound it. */
	if (unlikely(bytes > (type == RDMA_CQE_WRITE_IMM ? INT32_MAX + 1U : slot->capacity))) {
		mana_take_overlong_recv(cq, qp);
		return false;
	}

	mana_complete_recv(wc, rq, slot, bytes);
	if (type != RDMA_CQE_RECV)
		mana_add_immediate(wc, cqe, type);
	store_release(&rq->queue.retired, index + 1);
	return true;
}

MANA_INLINE void mana_note_psn(struct mana_cq *cq, struct mana_sq *sq, const struct gdma_cqe *cqe,
			       uint32_t index)
{
	sq->acked_psn = mana_sq_acked_by(sq, cqe);
	if (cq->owes_psn_arm != sq && !is_before(index, cq->rearmed)) {
		mana_cq_pay_psn_arm(cq);
		cq->owes_psn_arm = sq;
	}
}

/* A UC CQE names one WQE, and so acknowledges the unsignaled ones before it too. */
MANA_INLINE void mana_note_uc_send(struct mana_cq *cq, struct mana_qp *qp,
				   const struct gdma_cqe *cqe)
{
	uint32_t error = FIELD_GET(RDMA_CQE_UC_VENDOR_ERROR, mana_cqe_word(cqe, RDMA_CQE_HEADER));
	uint32_t named = mana_cqe_word(cqe, RDMA_CQE_UC_WQE) & RDMA_CQE_UC_POSITION;
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t position = sq->retired_position;

	for (uint32_t index = load_relaxed(&sq->queue.retired); index != posted; index++) {
		const struct mana_send_slot *slot = mana_sq_slot(sq, index);

		if (position == named) {
			if (unlikely(error))
				mana_take_uc_error(cq, qp, error, slot->end_psn - 1);
			else
				sq->acked_psn = slot->end_psn;
			return;
		}
		position = slot->end_position;
	}
}

/* *wc must have room for one. Returns false if the CQE has more completions to give. */
MANA_INLINE bool mana_take_rdma_cqe(struct mana_cq *cq, uint32_t index, uint32_t trailer,
				    struct ibv_wc **wc, const struct ibv_wc *end)
{
	const struct gdma_cqe *cqe = mana_cqe_at(cq, index);
	uint32_t type = mana_cqe_type(cqe);
	struct mana_qp *qp;

	if (likely(!(trailer & GDMA_CQE_FROM_SQ))) {
		qp = mana_qp_map_find(&cq->by_rq, trailer);
		if (unlikely(!qp))
			return true;
		if (type == RDMA_CQE_RECV) {
			*wc += mana_take_recv(cq, qp, cqe, RDMA_CQE_RECV, *wc);
			return true;
		}
		if (type == RDMA_CQE_PSN_REACHED) {
			if (unlikely(load_acquire(&qp->sq.queue.accepts_from) != cq ||
				     qp->verbs.qp.qp_type != IBV_QPT_RC))
				return true;
			mana_note_psn(cq, &qp->sq, cqe, index);
			return mana_sq_take_acked(&qp->sq, wc, end);
		}
		if (type >= RDMA_CQE_RECV_IMM && type <= RDMA_CQE_WRITE_IMM) {
			*wc += mana_take_recv(cq, qp, cqe, type, *wc);
			return true;
		}
	} else {
		qp = mana_qp_map_find(&cq->by_sq, trailer);
		if (unlikely(!qp))
			return true;
		if (type == RDMA_CQE_UC_SENT && qp->verbs.qp.qp_type == IBV_QPT_UC &&
		    load_acquire(&qp->sq.queue.accepts_from) == cq) {
			mana_note_uc_send(cq, qp, cqe);
			return mana_sq_take_acked(&qp->sq, wc, end);
		}
	}
	if (type == RDMA_CQE_ERROR)
		mana_take_error_cqe(cq, qp, cqe);
	return true;
}

/* `max` is at least 1. The caller pays the PSN arm that this may leave owing. */
MANA_INLINE int mana_cq_take_rdma(struct mana_cq *cq, int max, struct ibv_wc *first)
{
	const struct ibv_wc *end = first + max;
	uint32_t index = load_relaxed(&cq->head);
	/* One lap at most, even if the adapter answers every arm with a useless CQE. */
	uint32_t stop = index + cq->mask + 1;
	struct ibv_wc *wc = first;
	uint32_t trailer;

	while (mana_cq_peek(cq, index, &trailer)) {
		if (!mana_take_rdma_cqe(cq, index, trailer, &wc, end)) {
			cq->parked = index;
			break;
		}
		if (++index == stop || wc == end)
			break;
	}
	if (!is_before(index, cq->rearmed))
		cq->rearmed = index + (cq->parked == index);
	store_release(&cq->head, index);
	return wc - first;
}

/* Returns how many completions it took, or a negative errno. */
MANA_INLINE int mana_cq_take(struct mana_cq *cq, int max, struct ibv_wc *wc)
{
	int taken = 0;

	if (likely(!cq->ethernet && !load_relaxed(&cq->attention))) {
		taken = mana_cq_take_rdma(cq, max, wc);
		if (likely(!load_relaxed(&cq->attention)) || taken == max)
			return taken;
	}
	return mana_cq_take_slowly(cq, max, wc, taken);
}

#endif
