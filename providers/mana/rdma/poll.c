// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/poll.h"
#include "queue/poll_ex.h"
#include "rdma/acks.h"
#include "rdma/dealt.h"
#include "rdma/failure.h"
#include "rdma/line.h"
#include "rdma/receives.h"
#include "rdma/sort.h"
#include "rdma/watch.h"

/* NULL for a CQE from an SQ too, since no key of this map has that bit. */
MANA_INLINE struct mana_rdma_qp *qp_by_rq(const struct mana_rdma_cq *cq, const struct gdma_cqe *cqe)
{
	return mana_id_map_find(&cq->qps_by_rq, rdma_qp_key(gdma_cqe_trailer(cqe)));
}

MANA_INLINE bool take_plain_receive(struct mana_rdma_qp *qp, const struct mana_cq_ring *ring,
				    const struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	return likely(qp && rdma_cqe_type(cqe) == RDMA_CQE_RECV) &&
	       mana_take_receive(&qp->rq.base.queue, ring, cqe, RDMA_CQE_RECV, 0, wc);
}

MANA_INLINE bool is_psn_cqe_of(const struct mana_rdma_qp *qp, const struct mana_cq_ring *ring,
			       const struct gdma_cqe *cqe)
{
	return likely(qp && rdma_cqe_type(cqe) == RDMA_CQE_PSN_REACHED &&
		      mana_takes_psn_cqes(&qp->sq, ring));
}

/* What there is no room for waits in the line. The caller arms the next PSN. */
MANA_INLINE struct ibv_wc *take_psn_cqe(struct mana_rdma_cq *cq, struct mana_rdma_sq *sq,
					const struct gdma_cqe *cqe, struct ibv_wc *wc,
					const struct ibv_wc *end)
{
	mana_read_psn_cqe(sq, cqe);
	if (unlikely(!mana_has_acked(sq)))
		return wc;
	wc = mana_take_acked(sq, wc, end);
	if (mana_has_acked(sq))
		mana_line_join(cq, &sq->side);
	return wc;
}

static MANA_OUTLINE struct ibv_wc *take_other_cqe(struct mana_cq_ring *ring,
						  struct mana_rdma_qp *qp,
						  const struct gdma_cqe *cqe, struct ibv_wc *wc,
						  const struct ibv_wc *end)
{
	uint32_t type = rdma_cqe_type(cqe);

	if (qp && rdma_cqe_has_immediate(type) &&
	    mana_take_receive(&qp->rq.base.queue, ring, cqe, type, 0, wc))
		return wc + 1;
	mana_sort_cqe(ring, cqe);
	return mana_line_serve(to_rdma_cq(ring->cq), wc, end);
}

static MANA_OUTLINE uint32_t take_dealt_run(struct mana_cq_ring *ring, struct mana_rdma_qp *qp,
					    const struct gdma_cqe *cqe, struct ibv_wc *wc,
					    const struct ibv_wc *end)
{
	return mana_take_dealt(&qp->rq, ring, cqe, wc, min(ring->hw.fenced - cqe, end - wc));
}

/* Takes the CQEs that one load fence has covered. A run of them from one QP arms its PSN once. */
MANA_INLINE struct ibv_wc *take_fenced(struct mana_rdma_cq *cq, struct mana_cq_ring *ring,
				       struct ibv_wc *wc, const struct ibv_wc *end)
{
	const struct gdma_cqe *cqe = ring->hw.next;
	struct mana_rdma_sq *unarmed = NULL;

	do {
		struct mana_rdma_qp *qp = qp_by_rq(cq, cqe);

		if (take_plain_receive(qp, ring, cqe, wc)) {
			wc++;
		} else if (is_psn_cqe_of(qp, ring, cqe)) {
			if (unarmed != &qp->sq && unarmed)
				mana_arm_psn(unarmed);
			unarmed = &qp->sq;
			wc = take_psn_cqe(cq, &qp->sq, cqe, wc, end);
		} else {
			uint32_t dealt =
				qp && qp->rq.share.srq ? take_dealt_run(ring, qp, cqe, wc, end) : 0;

			if (dealt) {
				wc += dealt;
				cqe += dealt - 1;
			} else {
				wc = take_other_cqe(ring, qp, cqe, wc, end);
			}
		}
	} while (++cqe != ring->hw.fenced && wc != end);

	mana_rdma_consume(ring, cqe);
	if (unarmed)
		mana_arm_psn(unarmed);
	return wc;
}

/*
 * For when the line is empty and there is room. It looks at the ring again after each arm, which
 * the adapter may have answered at once. A lap is enough, even if every answer is useless.
 */
static struct ibv_wc *take_from_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring,
				     struct ibv_wc *wc, const struct ibv_wc *end)
{
	for (int left = ring->hw.entries; left > 0 && mana_cq_peek(ring);) {
		left -= ring->hw.fenced - ring->hw.next;
		wc = take_fenced(cq, ring, wc, end);
		if (wc == end)
			break;
	}
	return wc;
}

/* The next poll begins with the next ring that has a CQE, so that a busy one starves none. */
static struct ibv_wc *take_from_rings(struct mana_rdma_cq *cq, struct ibv_wc *wc,
				      const struct ibv_wc *end)
{
	struct mana_cq_ring *first = load_relaxed(&cq->base.polled_ring), *ring = first,
			    *served = first;

	do {
		if (!gdma_cq_is_empty(&ring->hw)) {
			served = ring;
			if (wc == end)
				break;
			wc = take_from_ring(cq, ring, wc, end);
			if (wc == end)
				first = ring;
		}
		ring = load_relaxed(&ring->next);
	} while (ring != first);
	store_release(&cq->base.polled_ring, served);
	return wc;
}

/*
 * Puts the failed queues in line. Their last CQEs are sorted first, and with them all others that
 * wait, so that flushes and a busy neighbour's completions take turns.
 */
static void answer_alerts(struct mana_rdma_cq *cq)
{
	struct mana_cq *base = &cq->base;
	struct mana_queue *queue;
	LIST_HEAD(alerted);

	/* An alert that comes later may be for CQEs that are not written yet. */
	mana_lock(&base->event_lock);
	list_append_list(&alerted, &base->alerts);
	mana_unlock(&base->event_lock);

	mana_sort_rings(cq);

	mana_lock(&base->event_lock);
	while ((queue = list_pop(&alerted, struct mana_queue, alert_link))) {
		queue->alerted = false;
		mana_line_join_to_flush(cq, mana_queue_side(queue));
	}
	if (list_empty(&base->alerts))
		atomic_fetch_and(&base->attention, ~MANA_CQ_ALERTED);
	mana_unlock(&base->event_lock);
}

MANA_INLINE uint32_t attention(const struct mana_rdma_cq *cq, uint32_t reasons)
{
	return load_relaxed(&cq->base.attention) & reasons;
}

/* Releases the lock, and does what must wait for that. */
static int end_poll_with_chores(struct mana_rdma_cq *cq, const struct ibv_wc *first,
				const struct ibv_wc *wc)
{
	mana_unlock(&cq->base.lock);
	if (attention(cq, MANA_CQ_WATCH_DUE)) {
		atomic_fetch_and(&cq->base.attention, ~MANA_CQ_WATCH_DUE);
		mana_screen_watched_rings(cq);
	}
	/* A step of the extended API holds the batch lock, and leaves this to the batch's end. */
	if (attention(cq, MANA_CQ_UNTOLD) && first != &cq->base.shown)
		mana_tell_kernel_of_a_failure(cq);
	return wc == first ? mana_cq_poll_nothing(&cq->base) : wc - first;
}

/* Does all that a poll may have to, from `wc` on, and releases the lock. */
static MANA_OUTLINE int poll_thoroughly(struct mana_rdma_cq *cq, const struct ibv_wc *first,
					struct ibv_wc *wc, const struct ibv_wc *end)
{
	if (attention(cq, MANA_CQ_DOUBTS))
		mana_line_review_doubts(cq, 1);
	do {
		if (attention(cq, MANA_CQ_ALERTED))
			answer_alerts(cq);
		if (attention(cq, MANA_CQ_OVERRUN))
			break;
		if (load_relaxed(&cq->base.has_backlog))
			wc = mana_line_serve(cq, wc, end);
		if (wc != end)
			wc = take_from_rings(cq, wc, end);
	} while (wc != end && attention(cq, MANA_CQ_ALERTED));
	return end_poll_with_chores(cq, first, wc);
}

MANA_INLINE bool needs_thorough_poll(const struct mana_rdma_cq *cq)
{
	return unlikely(attention(cq, MANA_CQ_URGENT) | load_relaxed(&cq->base.has_backlog));
}

/* The rest are short cuts for a CQ that has nothing urgent. Each releases the lock. */

static MANA_OUTLINE int poll_rings(struct mana_rdma_cq *cq, int max, struct ibv_wc *first)
{
	struct ibv_wc *end = first + max, *wc;

	if (attention(cq, MANA_CQ_SEVERAL_RINGS))
		wc = take_from_rings(cq, first, end);
	else
		wc = take_from_ring(cq, load_relaxed(&cq->base.polled_ring), first, end);
	if (unlikely(attention(cq, MANA_CQ_URGENT)))
		return attention(cq, MANA_CQ_ALERTED) ? poll_thoroughly(cq, first, wc, end)
						      : end_poll_with_chores(cq, first, wc);
	mana_unlock(&cq->base.lock);
	return wc - first;
}

static MANA_OUTLINE int poll_after_draining(struct mana_rdma_cq *cq, const struct ibv_wc *first,
					    struct ibv_wc *wc, const struct ibv_wc *end)
{
	mana_line_leave(cq, &cq->draining->side);
	return poll_thoroughly(cq, first, wc, end);
}

/* One CQE can stand for many sends, and most polls of those need not look at a ring. */
static MANA_OUTLINE int poll_draining(struct mana_rdma_cq *cq, int max, struct ibv_wc *first)
{
	struct mana_rdma_sq *sq = cq->draining;
	struct ibv_wc *wc = mana_take_acked(sq, first, first + max);

	if (unlikely(!mana_has_acked(sq)))
		return poll_after_draining(cq, first, wc, first + max);
	mana_unlock(&cq->base.lock);
	return max;
}

static MANA_OUTLINE int poll_locked(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	if (cq->draining)
		return poll_draining(cq, max, wc);
	return needs_thorough_poll(cq) ? poll_thoroughly(cq, wc, wc, wc + max)
				       : poll_rings(cq, max, wc);
}

/*
 * A poll for one completion needs none of the loops. It is the extended API's step, and common in
 * the classic one.
 */

/* Returns whether it filled `wc`. */
MANA_INLINE bool take_lone_acked(struct mana_rdma_sq *sq, struct ibv_wc *wc)
{
	uint32_t index = load_relaxed(&sq->queue.retired);
	const struct mana_send_slot *slot = mana_send_slot(&sq->queue, index);

	/* The last one takes its queue out of the line. */
	if (unlikely(index + 1 == sq->acked || !rdma_request_is_signaled(slot->note)))
		return false;
	mana_complete_send(wc, sq->queue.qp_num, slot);
	mana_retire_sends(sq, slot, index + 1);
	return true;
}

/*
 * Whether the ring's next CQE can be taken with no upkeep. The last before a milestone cannot, nor
 * the last of a fence if another ring is then due for its turn.
 */
MANA_INLINE bool peek_lone(const struct mana_rdma_cq *cq, struct gdma_cq *ring)
{
	if (needs_thorough_poll(cq) || gdma_cqe_owner(ring->next) != ring->new_owner)
		return false;
	if (likely(ring->next + 1 < ring->fenced))
		return true;
	gdma_cq_fence(ring);
	return ring->next + 1 != ring->fenced ||
	       (ring->fenced != ring->milestone && !attention(cq, MANA_CQ_SEVERAL_RINGS));
}

static MANA_OUTLINE int poll_lone_dealt(struct mana_rdma_cq *cq, struct ibv_wc *wc,
					struct mana_rdma_qp *qp)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);

	if (!mana_take_dealt(&qp->rq, ring, ring->hw.next, wc, 1))
		return poll_rings(cq, 1, wc);
	gdma_cq_move_to(&ring->hw, ring->hw.next + 1);
	mana_unlock(&cq->base.lock);
	return 1;
}

/* For a CQE that was peeked at, and is no plain receive. It releases the lock. */
static MANA_OUTLINE int poll_lone_other(struct mana_rdma_cq *cq, struct ibv_wc *wc,
					struct mana_rdma_qp *qp)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);
	const struct gdma_cqe *cqe = ring->hw.next;
	bool filled;

	if (!is_psn_cqe_of(qp, ring, cqe))
		return qp && qp->rq.share.srq ? poll_lone_dealt(cq, wc, qp) : poll_rings(cq, 1, wc);
	filled = take_psn_cqe(cq, &qp->sq, cqe, wc, wc + 1) != wc;
	gdma_cq_move_to(&ring->hw, cqe + 1);
	mana_arm_psn(&qp->sq);
	if (unlikely(!filled))
		return poll_locked(cq, 1, wc);
	mana_unlock(&cq->base.lock);
	return 1;
}

static MANA_OUTLINE int screen_and_poll(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	mana_screen_watched_rings(cq);
	if (!needs_thorough_poll(cq) || max <= 0)
		return 0;
	mana_lock(&cq->base.lock);
	return poll_locked(cq, max, wc);
}

/* An extended step that no short cut took. `peeked` is the next CQE's QP, if known. */
static MANA_OUTLINE int finish_step(struct mana_rdma_cq *cq, struct mana_rdma_qp *peeked)
{
	struct ibv_wc *wc = &cq->base.shown;
	int polled = peeked ? poll_lone_other(cq, wc, peeked) : poll_locked(cq, 1, wc);

	if (!polled && attention(cq, MANA_CQ_WATCHES))
		polled = screen_and_poll(cq, 1, wc);
	return mana_cq_show(&cq->base, polled);
}

/* These release the lock, and return what their API does. */

MANA_INLINE int end_lone_poll(struct mana_rdma_cq *cq, bool extended)
{
	mana_unlock(&cq->base.lock);
	return extended ? mana_cq_show(&cq->base, 1) : 1;
}

MANA_INLINE int poll_lone_acked(struct mana_rdma_cq *cq, struct ibv_wc *wc, bool extended)
{
	if (take_lone_acked(cq->draining, wc))
		return end_lone_poll(cq, extended);
	return extended ? finish_step(cq, NULL) : poll_draining(cq, 1, wc);
}

MANA_INLINE int poll_lone_cqe(struct mana_rdma_cq *cq, struct ibv_wc *wc, bool extended)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->base.polled_ring);
	const struct gdma_cqe *cqe = ring->hw.next;
	struct mana_rdma_qp *qp;

	if (!peek_lone(cq, &ring->hw))
		return extended ? finish_step(cq, NULL) : poll_locked(cq, 1, wc);
	qp = qp_by_rq(cq, cqe);
	if (take_plain_receive(qp, ring, cqe, wc)) {
		gdma_cq_move_to(&ring->hw, cqe + 1);
		return end_lone_poll(cq, extended);
	}
	if (!extended && qp && rdma_cqe_type(cqe) == RDMA_CQE_RECV && qp->rq.share.srq)
		return poll_lone_dealt(cq, wc, qp);
	return extended ? finish_step(cq, qp) : poll_lone_other(cq, wc, qp);
}

static MANA_OUTLINE int poll_one_cqe(struct mana_rdma_cq *cq, struct ibv_wc *wc)
{
	return poll_lone_cqe(cq, wc, false);
}

static MANA_OUTLINE int step_to_cqe(struct mana_rdma_cq *cq)
{
	return poll_lone_cqe(cq, &cq->base.shown, true);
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
		return cq->draining ? poll_draining(cq, max, wc) : poll_locked(cq, max, wc);
	return cq->draining ? poll_lone_acked(cq, wc, false) : poll_one_cqe(cq, wc);
}

static MANA_OUTLINE int poll_other_rings(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	const struct mana_cq_ring *first = load_acquire(&cq->base.polled_ring), *ring = first;

	/* Another poller may have turned to `first` since the caller looked, so that comes too. */
	do {
		if (unlikely(!gdma_cq_is_empty(&ring->hw)))
			return mana_rdma_poll(&cq->base.verbs.cq, max, wc);
		ring = load_acquire(&ring->next);
	} while (ring != first);
	if (attention(cq, MANA_CQ_WATCHES))
		return screen_and_poll(cq, max, wc);
	return needs_thorough_poll(cq) ? mana_rdma_poll(&cq->base.verbs.cq, max, wc) : 0;
}

/* It takes no lock of this CQ unless there is something to take. */
int mana_rdma_poll_elsewhere(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	struct mana_rdma_cq *cq = to_rdma_cq(to_mana_cq(ibv_cq));

	if (load_relaxed(&cq->base.attention) == MANA_CQ_WATCHES && mana_sole_watch_is_quiet(cq))
		return 0;
	return poll_other_rings(cq, max, wc);
}

static MANA_COLD int wait_and_step(struct mana_rdma_cq *cq)
{
	mana_lock_wait(&cq->base.lock);
	return finish_step(cq, NULL);
}

static int next_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));

	if (!mana_trylock(&cq->base.lock))
		return wait_and_step(cq);
	return cq->draining ? poll_lone_acked(cq, &cq->base.shown, true) : step_to_cqe(cq);
}

static void end_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));

	mana_cq_end_batch(&cq->base);
	if (unlikely(attention(cq, MANA_CQ_UNTOLD)))
		mana_tell_kernel_of_a_failure(cq);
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
