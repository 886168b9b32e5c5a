/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Takes the *usual* CQEs, which give exactly one completion each: a plain receive's, and the answer
 * to a PSN arm. Needs the CQ's lock, and an empty line.
 */
#ifndef MANA_RDMA_USUAL_H
#define MANA_RDMA_USUAL_H

#include "rdma/acks.h"
#include "rdma/receives.h"
#include "rdma/span.h"

/* From this many QPs on, a CQ is a *crowd*. */
#define MANA_CROWD_QPS 32

/* NULL for a CQE from an SQ too, since no key of this map has that bit, and for a UD QP. */
MANA_INLINE struct mana_rdma_qp *mana_qp_by_rq(const struct mana_rdma_cq *cq, uint32_t trailer)
{
	return mana_id_map_find(&cq->qps_by_rq, rdma_qp_key(trailer));
}

/* Takes a CQE that names the end of the next signaled request. Returns that one's slot, or NULL. */
MANA_INLINE const struct mana_send_slot *
mana_take_answer(struct mana_open_sends *open, mana_wc_third qp_lane, const struct mana_span *span)
{
	struct mana_open_sends rest = *open;
	const struct mana_send_slot *slot;

	/* First, so that a receive's CQE does not pay for a search of the unsignaled sends. */
	if (unlikely(!rdma_cqe_is_ack(span->cqe)))
		return NULL;
	slot = mana_next_signaled(&rest);
	if (unlikely(!slot || rdma_request_psn(slot->note) != mana_acked_end(span->cqe)))
		return NULL;
	mana_copy_send(span->wc, qp_lane, slot);
	open->index = rest.index + 1;
	return slot;
}

/* Takes a run of those, retires their requests and arms once. Returns whether there was any. */
MANA_INLINE bool mana_take_answers(struct mana_rdma_sq *sq, const struct mana_cq_ring *ring,
				   struct mana_span *span)
{
	uint32_t trailer = gdma_cqe_trailer(span->cqe);
	mana_wc_third qp_lane = mana_qp_lane(sq->queue.qp_num);
	const struct mana_send_slot *last, *slot;
	struct mana_open_sends open;

	if (unlikely(!mana_takes_psn_cqes(sq, ring)))
		return false;
	open = mana_open_sends(sq);
	last = mana_take_answer(&open, qp_lane, span);
	if (!last)
		return false;
	while (mana_run_goes_on(span, trailer) && (slot = mana_take_answer(&open, qp_lane, span)))
		last = slot;

	mana_acknowledge_and_retire(sq, last, open.index);
	mana_arm_next(sq, open);
	return true;
}

/* Asks for the two lines of the queue that lies `offset` bytes into each QP of the span. */
MANA_INLINE void mana_prefetch_queues(const struct mana_rdma_cq *cq, struct mana_span span,
				      size_t offset)
{
	const struct mana_id_map map = cq->qps_by_rq;

#pragma GCC unroll 4
	for (const struct gdma_cqe *cqe = span.cqe; cqe != span.end; cqe++) {
		uintptr_t qp =
			(uintptr_t)mana_id_map_guess(&map, rdma_qp_key(gdma_cqe_trailer(cqe)));

		mana_prefetch(qp + offset + offsetof(struct mana_queue, posted));
		mana_prefetch(qp + offset + offsetof(struct mana_queue, retired));
	}
}

/*
 * Takes usual CQEs from `next` on, which is fenced and is of `qp`. Returns how many, and consumes
 * none.
 */
MANA_INLINE size_t mana_take_usual(const struct mana_rdma_cq *cq, const struct mana_cq_ring *ring,
				   const struct gdma_cqe *next, struct mana_rdma_qp *qp,
				   struct ibv_wc *wc, size_t room)
{
	struct mana_span span = mana_fenced_span(&ring->hw, next, wc, room);

	/*
	 * The QPs of a crowd are seldom in the cache, and this makes their misses overlap. Most
	 * spans have one kind of CQE, so the first tells which side to ask for.
	 */
	if (cq->qps_by_rq.used >= MANA_CROWD_QPS) {
		if (rdma_cqe_type(next) != RDMA_CQE_PSN_REACHED)
			mana_prefetch_queues(cq, span,
					     offsetof(struct mana_rdma_qp, rq.base.queue));
		else
			mana_prefetch_queues(cq, span, offsetof(struct mana_rdma_qp, sq.queue));
	}

	while (likely(qp)) {
		if (likely(rdma_cqe_type(span.cqe) == RDMA_CQE_RECV)) {
			if (!mana_take_receive(&qp->rq.base.queue, ring, span.cqe, RDMA_CQE_RECV, 0,
					       span.wc))
				break;
			span.cqe++;
			span.wc++;
		} else if (!mana_take_answers(&qp->sq, ring, &span)) {
			break;
		}
		if (span.cqe == span.end)
			break;
		qp = mana_qp_by_rq(cq, gdma_cqe_trailer(span.cqe));
	}
	return span.cqe - next;
}

#endif
