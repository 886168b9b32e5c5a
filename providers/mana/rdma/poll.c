// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The entries of both polling APIs, and their short cuts for a CQ that has nothing urgent. Whatever
 * a short cut cannot do, it leaves to drain.h. Each releases the CQ's lock.
 *
 * They look up the first CQE's QP before the load fence, since no later load can start until that
 * is done. The look-up needs only the CQE's trailer, whose owner bits show that it is written.
 */
#include "rdma/poll.h"
#include "queue/poll_ex.h"
#include "rdma/acks.h"
#include "rdma/dealt.h"
#include "rdma/drain.h"
#include "rdma/failure.h"
#include "rdma/line.h"
#include "rdma/sort.h"
#include "rdma/unusual.h"
#include "rdma/usual.h"
#include "rdma/watch.h"

/* One CQE can stand for many sends, and most polls of those need not look at a ring. */
static MANA_OUTLINE int poll_draining(struct mana_rdma_cq *cq, int max, struct ibv_wc *first)
{
	struct mana_rdma_sq *sq = cq->draining;
	struct ibv_wc *wc = mana_take_acked(sq, first, first + max);

	if (unlikely(!mana_has_acked(sq))) {
		mana_line_end_draining(cq);
		if (wc != first + max || mana_attention(cq, MANA_CQ_URGENT))
			return mana_poll_thoroughly(cq, first, wc, first + max);
	}
	mana_unlock(&cq->base.lock);
	return max;
}

static MANA_OUTLINE int poll_locked(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	if (cq->draining)
		return poll_draining(cq, max, wc);
	return (mana_needs_thorough_poll(cq) ? mana_poll_thoroughly : mana_poll_rings)(cq, wc, wc,
										       wc + max);
}

static MANA_OUTLINE int screen_and_poll(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	mana_screen_watched_rings(cq);
	if (!mana_needs_thorough_poll(cq) || max <= 0)
		return 0;
	mana_lock(&cq->base.lock);
	return poll_locked(cq, max, wc);
}

/*
 * A poll for one completion needs none of the loops. It is the extended API's step, and common in
 * the classic one. These return what their API does.
 */

MANA_INLINE int end_lone_poll(struct mana_rdma_cq *cq, bool extended)
{
	mana_unlock(&cq->base.lock);
	return extended ? mana_cq_show(&cq->base, 1) : 1;
}

static MANA_OUTLINE int finish_step(struct mana_rdma_cq *cq)
{
	int polled = poll_locked(cq, 1, &cq->base.shown);

	if (!polled && mana_attention(cq, MANA_CQ_WATCHES))
		polled = screen_and_poll(cq, 1, &cq->base.shown);
	return mana_cq_show(&cq->base, polled);
}

MANA_INLINE int leave_short_cut(struct mana_rdma_cq *cq, struct ibv_wc *wc, bool extended)
{
	return extended ? finish_step(cq) : poll_locked(cq, 1, wc);
}

MANA_INLINE int poll_lone_acked(struct mana_rdma_cq *cq, struct ibv_wc *wc, bool extended)
{
	struct mana_rdma_sq *sq = cq->draining;
	uint32_t index = load_relaxed(&sq->queue.retired);
	const struct mana_send_slot *slot = mana_send_slot(&sq->queue, index);

	/* The last one takes its queue out of the line. */
	if (unlikely(index + 1 == sq->acked || !rdma_request_is_signaled(slot->note)))
		return leave_short_cut(cq, wc, extended);
	mana_complete_send(wc, sq->queue.qp_num, slot);
	mana_retire_sends(sq, slot, index + 1, rdma_request_psn(slot->note));
	return end_lone_poll(cq, extended);
}

/* For a fenced CQE of any kind, whose taking needs no upkeep */
MANA_INLINE int poll_lone_unusual(struct mana_rdma_cq *cq, struct ibv_wc *wc,
				  struct mana_rdma_qp *qp, bool extended)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);
	const struct gdma_cqe *cqe = gdma_cq_next(&ring->hw);
	bool filled = mana_take_cqe(ring, qp, cqe, wc, wc + 1) != wc;

	gdma_cq_move_to(&ring->hw, cqe + 1);
	return filled ? end_lone_poll(cq, extended) : leave_short_cut(cq, wc, extended);
}

static MANA_OUTLINE int poll_one_unusual(struct mana_rdma_cq *cq, struct ibv_wc *wc,
					 struct mana_rdma_qp *qp)
{
	return poll_lone_unusual(cq, wc, qp, false);
}

static MANA_OUTLINE int step_to_unusual(struct mana_rdma_cq *cq, struct mana_rdma_qp *qp)
{
	return poll_lone_unusual(cq, &cq->base.shown, qp, true);
}

/* For a CQE that is no plain receive's */
MANA_INLINE int poll_lone_answer(struct mana_rdma_cq *cq, struct ibv_wc *wc,
				 struct mana_rdma_qp *qp, struct mana_cq_ring *ring, bool extended)
{
	const struct gdma_cqe *cqe = gdma_cq_next(&ring->hw);
	struct mana_span span = mana_lone_span(cqe, wc);

	if (!mana_take_answers(&qp->sq, ring, &span))
		return extended ? step_to_unusual(cq, qp) : poll_one_unusual(cq, wc, qp);
	gdma_cq_move_to(&ring->hw, cqe + 1);
	return end_lone_poll(cq, extended);
}

static MANA_OUTLINE int poll_one_answer(struct mana_rdma_cq *cq, struct ibv_wc *wc,
					struct mana_rdma_qp *qp, struct mana_cq_ring *ring)
{
	return poll_lone_answer(cq, wc, qp, ring, false);
}

static MANA_OUTLINE int step_to_answer(struct mana_rdma_cq *cq, struct mana_rdma_qp *qp,
				       struct mana_cq_ring *ring)
{
	return poll_lone_answer(cq, &cq->base.shown, qp, ring, true);
}

static MANA_OUTLINE int poll_one_dealt(struct mana_rdma_cq *cq, struct ibv_wc *wc,
				       struct mana_rdma_qp *qp, struct mana_cq_ring *ring)
{
	const struct gdma_cqe *cqe = gdma_cq_next(&ring->hw);

	if (!qp->rq.share.srq || !mana_take_dealt(&qp->rq, ring, mana_lone_span(cqe, wc)))
		return poll_locked(cq, 1, wc);
	gdma_cq_move_to(&ring->hw, cqe + 1);
	return end_lone_poll(cq, false);
}

/* Taking the last CQE of a fence may mean a milestone, or another ring's turn. */
MANA_INLINE bool needs_upkeep(const struct mana_cq_ring *ring, const struct gdma_cqe *next)
{
	return next == ring->hw.fenced && (next == ring->hw.milestone || !mana_is_sole_ring(ring));
}

MANA_INLINE int poll_lone_cqe(struct mana_rdma_cq *cq, struct ibv_wc *wc, bool extended)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);
	const struct gdma_cqe *cqe = gdma_cq_next(&ring->hw);
	uint32_t trailer = gdma_cqe_trailer(cqe);
	struct mana_rdma_qp *qp;

	if (mana_needs_thorough_poll(cq) || unlikely(!gdma_cq_is_new(&ring->hw, trailer)))
		return leave_short_cut(cq, wc, extended);
	qp = mana_qp_by_rq(cq, trailer);
	if (unlikely(cqe + 1 >= ring->hw.fenced)) {
		gdma_cq_fence(&ring->hw, cqe);
		if (needs_upkeep(ring, cqe + 1))
			return leave_short_cut(cq, wc, extended);
	}
	if (unlikely(!qp))
		return extended ? step_to_unusual(cq, qp) : poll_one_unusual(cq, wc, qp);
	if (unlikely(rdma_cqe_type(cqe) != RDMA_CQE_RECV))
		return extended ? step_to_answer(cq, qp, ring) : poll_one_answer(cq, wc, qp, ring);
	if (!mana_take_receive(&qp->rq.base.queue, ring, cqe, RDMA_CQE_RECV, 0, wc))
		return extended ? step_to_unusual(cq, qp) : poll_one_dealt(cq, wc, qp, ring);
	gdma_cq_move_to(&ring->hw, cqe + 1);
	return end_lone_poll(cq, extended);
}

static MANA_OUTLINE int poll_one_cqe(struct mana_rdma_cq *cq, struct ibv_wc *wc)
{
	return poll_lone_cqe(cq, wc, false);
}

static MANA_OUTLINE int step_to_cqe(struct mana_rdma_cq *cq)
{
	return poll_lone_cqe(cq, &cq->base.shown, true);
}

/* A ring keeps its turn until the CQEs of its fence are taken. */
MANA_INLINE void pass_turn_after_fence(struct mana_rdma_cq *cq, struct mana_cq_ring *ring)
{
	if (!mana_is_sole_ring(ring) && gdma_cq_next(&ring->hw) == ring->hw.fenced)
		mana_pass_turn(cq, ring);
}

MANA_INLINE bool is_finished(const struct mana_rdma_cq *cq, bool is_full)
{
	return likely(!mana_attention(cq, MANA_CQ_URGENT) &&
		      (is_full || mana_cq_rings_are_empty(&cq->base)));
}

/* The rest of a fence begins with a CQE that is not usual, unless the turn has just passed. */
static MANA_OUTLINE int poll_past_usual(struct mana_rdma_cq *cq, const struct ibv_wc *first,
					struct ibv_wc *wc, const struct ibv_wc *end)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);
	const struct gdma_cqe *cqe = gdma_cq_next(&ring->hw);

	if (wc == end || cqe == ring->hw.fenced || !gdma_cq_peek(&ring->hw))
		return mana_poll_rings(cq, first, wc, end);
	wc = mana_take_fenced(ring, cqe, wc, end);
	pass_turn_after_fence(cq, ring);
	if (!is_finished(cq, wc == end))
		return mana_poll_rings(cq, first, wc, end);
	mana_unlock(&cq->base.lock);
	return wc - first;
}

/* The short cut for when the usual CQEs of one fence fill the poll, or are all that there is */
static MANA_OUTLINE int poll_several(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);
	const struct gdma_cqe *cqe = gdma_cq_next(&ring->hw);
	uint32_t trailer = gdma_cqe_trailer(cqe);
	struct mana_rdma_qp *qp;
	size_t taken;

	if (mana_needs_thorough_poll(cq) || unlikely(!gdma_cq_is_new(&ring->hw, trailer)))
		return poll_locked(cq, max, wc);
	qp = mana_qp_by_rq(cq, trailer);
	gdma_cq_fence(&ring->hw, cqe);
	taken = mana_take_usual(cq, ring, cqe, qp, wc, max);
	mana_rdma_consume(ring, cqe + taken);
	pass_turn_after_fence(cq, ring);
	if (!is_finished(cq, taken == max))
		return poll_past_usual(cq, wc, wc + taken, wc + max);
	mana_unlock(&cq->base.lock);
	return taken;
}

static MANA_COLD int wait_and_poll(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	mana_lock_wait(&cq->base.lock);
	return poll_locked(cq, max, wc);
}

int mana_rdma_poll(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	struct mana_rdma_cq *cq = to_rdma_cq(to_mana_cq(ibv_cq));

	if (unlikely(max <= 0))
		return max ? -EINVAL : 0;
	if (!mana_trylock(&cq->base.lock))
		return wait_and_poll(cq, max, wc);
	if (max != 1)
		return cq->draining ? poll_draining(cq, max, wc) : poll_several(cq, max, wc);
	return cq->draining ? poll_lone_acked(cq, wc, false) : poll_one_cqe(cq, wc);
}

/* It takes no lock of this CQ unless there is something to take. */
int mana_rdma_poll_elsewhere(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	struct mana_rdma_cq *cq = to_rdma_cq(to_mana_cq(ibv_cq));

	if (load_relaxed(&cq->base.attention) == MANA_CQ_WATCHES && mana_sole_watch_is_quiet(cq))
		return 0;
	if (mana_attention(cq, MANA_CQ_WATCHES))
		return screen_and_poll(cq, max, wc);
	return mana_rdma_poll(ibv_cq, max, wc);
}

static MANA_COLD int wait_and_step(struct mana_rdma_cq *cq)
{
	mana_lock_wait(&cq->base.lock);
	return finish_step(cq);
}

static int next_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));

	if (!mana_trylock(&cq->base.lock))
		return wait_and_step(cq);
	return cq->draining ? poll_lone_acked(cq, &cq->base.shown, true) : step_to_cqe(cq);
}

static MANA_COLD void do_chores_of_batch(struct mana_rdma_cq *cq)
{
	mana_tell_kernel_of_a_failure(cq);
	mana_cq_log_overrun(&cq->base);
}

static void end_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));

	mana_cq_end_batch(&cq->base);
	if (unlikely(mana_attention(cq, MANA_CQ_UNTOLD | MANA_CQ_OVERRUN)))
		do_chores_of_batch(cq);
}

/* A program does not call ibv_end_poll() after a start that finds nothing. */
static MANA_OUTLINE int begin_batch(struct ibv_cq_ex *cq_ex)
{
	int err;

	mana_cq_begin_batch(ex_to_mana_cq(cq_ex));
	err = next_poll(cq_ex);
	if (unlikely(err))
		end_poll(cq_ex);
	return err;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	if (unlikely(attr && attr->comp_mask))
		return EINVAL;
	return mana_cq_is_idle(ex_to_mana_cq(cq)) ? ENOENT : begin_batch(cq);
}

void mana_rdma_offer_poll_batches(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
}
