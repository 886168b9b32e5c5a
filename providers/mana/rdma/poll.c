// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/poll.h"
#include "queue/poll_ex.h"
#include "rdma/acks.h"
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
	       mana_take_receive(&qp->rq.base.queue, ring, cqe, RDMA_CQE_RECV, wc);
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

	if (qp && (type == RDMA_CQE_RECV_IMM || type == RDMA_CQE_WRITE_IMM) &&
	    mana_take_receive(&qp->rq.base.queue, ring, cqe, type, wc))
		return wc + 1;
	mana_sort_cqe(ring, cqe);
	return mana_line_serve(to_rdma_cq(ring->cq), wc, end);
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
			wc = take_other_cqe(ring, qp, cqe, wc, end);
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

static struct mana_cq_ring *ring_after(struct mana_rdma_cq *cq, struct mana_cq_ring *ring)
{
	struct mana_cq_ring *next = load_acquire(&ring->next);

	return next ? next : load_acquire(&cq->base.rings);
}

/* A ring that fills the batch keeps its turn until the CQEs of its last fence are taken. */
static struct ibv_wc *take_from_rings(struct mana_rdma_cq *cq, struct ibv_wc *wc,
				      const struct ibv_wc *end)
{
	struct mana_cq_ring *first = load_relaxed(&cq->polled_ring), *ring = first;

	do {
		wc = take_from_ring(cq, ring, wc, end);
		if (wc != end || ring->hw.next == ring->hw.fenced)
			ring = ring_after(cq, ring);
	} while (wc != end && ring != first);
	store_release(&cq->polled_ring, ring);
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
		if (load_relaxed(&cq->has_line))
			wc = mana_line_serve(cq, wc, end);
		if (wc != end)
			wc = take_from_rings(cq, wc, end);
	} while (wc != end && attention(cq, MANA_CQ_ALERTED));
	return end_poll_with_chores(cq, first, wc);
}

/* The next three are short cuts for a CQ that has nothing urgent. Each releases the lock. */

static MANA_OUTLINE int poll_ring(struct mana_rdma_cq *cq, int max, struct ibv_wc *first)
{
	struct ibv_wc *end = first + max;
	struct ibv_wc *wc =
		attention(cq, MANA_CQ_SEVERAL_RINGS)
			? take_from_rings(cq, first, end)
			: take_from_ring(cq, load_relaxed(&cq->polled_ring), first, end);

	if (unlikely(attention(cq, MANA_CQ_URGENT)))
		return attention(cq, MANA_CQ_ALERTED) ? poll_thoroughly(cq, first, wc, end)
						      : end_poll_with_chores(cq, first, wc);
	mana_unlock(&cq->base.lock);
	return wc - first;
}

/* One CQE can stand for many sends, and most polls of those need not look at a ring. */
MANA_INLINE int poll_line(struct mana_rdma_cq *cq, int max, struct ibv_wc *first)
{
	struct list_node *front = cq->line.n.next;
	struct mana_rdma_sq *sq = container_of(front, struct mana_rdma_sq, side.link);
	struct mana_side *side = container_of(front, struct mana_side, link);
	struct ibv_wc *wc = first, *end = first + max;

	if (likely(side->sends && front->next == &cq->line.n && mana_has_acked(sq))) {
		wc = mana_take_acked(sq, wc, end);
		if (likely(mana_has_acked(sq))) {
			mana_unlock(&cq->base.lock);
			return max;
		}
	}
	return poll_thoroughly(cq, first, wc, end);
}

/* For a poll of one completion, which needs none of the loops */
MANA_INLINE int poll_lone(struct mana_rdma_cq *cq, struct ibv_wc *wc)
{
	struct mana_cq_ring *ring = load_relaxed(&cq->polled_ring);
	const struct gdma_cqe *cqe = ring->hw.next;

	/* Of several rings, the next has its turn before this one is fenced again. */
	if (!gdma_cq_peek(&ring->hw) || cqe + 1 == ring->hw.milestone ||
	    (cqe + 1 == ring->hw.fenced && attention(cq, MANA_CQ_SEVERAL_RINGS)) ||
	    !take_plain_receive(qp_by_rq(cq, cqe), ring, cqe, wc))
		return poll_ring(cq, 1, wc);
	gdma_cq_consume(&ring->hw, cqe + 1);
	mana_unlock(&cq->base.lock);
	return 1;
}

static MANA_OUTLINE int poll_line_outlined(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	return poll_line(cq, max, wc);
}

static MANA_OUTLINE int poll_lone_outlined(struct mana_rdma_cq *cq, struct ibv_wc *wc)
{
	return poll_lone(cq, wc);
}

static MANA_COLD int wait_and_poll(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	mana_lock_wait(&cq->base.lock);
	return poll_thoroughly(cq, wc, wc, wc + max);
}

MANA_INLINE int lock_and_poll(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	if (unlikely(max <= 0))
		return max ? -EINVAL : 0;
	if (!mana_trylock(&cq->base.lock))
		return wait_and_poll(cq, max, wc);
	if (unlikely(attention(cq, MANA_CQ_URGENT)))
		return poll_thoroughly(cq, wc, wc, wc + max);
	if (load_relaxed(&cq->has_line))
		return poll_line_outlined(cq, max, wc);
	return max == 1 ? poll_lone_outlined(cq, wc) : poll_ring(cq, max, wc);
}

/* Takes no lock of this CQ unless there is something to take. */
static MANA_OUTLINE int poll_elsewhere(struct mana_rdma_cq *cq, int max, struct ibv_wc *wc)
{
	struct mana_cq_ring *ring;

	if (attention(cq, MANA_CQ_SEVERAL_RINGS))
		mana_for_each_ring(
			&cq->base,
			ring) if (!gdma_cq_is_empty(&ring->hw)) return lock_and_poll(cq, max, wc);
	if (attention(cq, MANA_CQ_WATCHES))
		mana_screen_watched_rings(cq);
	if (attention(cq, MANA_CQ_URGENT) || load_relaxed(&cq->has_line))
		return lock_and_poll(cq, max, wc);
	return 0;
}

MANA_INLINE bool polled_ring_is_empty(const struct mana_rdma_cq *cq)
{
	return gdma_cq_is_empty(&load_acquire(&cq->polled_ring)->hw);
}

/* An empty poll needs no lock: whoever takes a CQE out of a ring has first noted what it left. */
int mana_rdma_poll(struct mana_cq *base, int max, struct ibv_wc *wc)
{
	struct mana_rdma_cq *cq = to_rdma_cq(base);

	if (likely(polled_ring_is_empty(cq)) && likely(!load_relaxed(&cq->has_line)))
		return likely(!load_relaxed(&base->attention)) ? 0 : poll_elsewhere(cq, max, wc);
	return lock_and_poll(cq, max, wc);
}

static void end_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));

	mana_cq_end_batch(&cq->base);
	if (unlikely(attention(cq, MANA_CQ_UNTOLD)))
		mana_tell_kernel_of_a_failure(cq);
}

static MANA_OUTLINE int begin_batch(struct ibv_cq_ex *cq_ex)
{
	struct mana_cq *cq = ex_to_mana_cq(cq_ex);
	int err;

	mana_cq_begin_batch(cq);
	err = mana_cq_show(cq, mana_rdma_poll(cq, 1, &cq->shown));
	/* No end follows a start that finds nothing. */
	if (unlikely(err))
		end_poll(cq_ex);
	return err;
}

static int start_poll(struct ibv_cq_ex *cq_ex, struct ibv_poll_cq_attr *attr)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));

	if (unlikely(attr && attr->comp_mask))
		return EINVAL;
	if (likely(polled_ring_is_empty(cq) && !load_relaxed(&cq->has_line) &&
		   !load_relaxed(&cq->base.attention)))
		return ENOENT;
	return begin_batch(cq_ex);
}

static int next_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ex_to_mana_cq(cq_ex));
	struct ibv_wc *wc = &cq->base.shown;
	int polled;

	mana_lock(&cq->base.lock);
	if (unlikely(attention(cq, MANA_CQ_URGENT)))
		polled = poll_thoroughly(cq, wc, wc, wc + 1);
	else
		polled = load_relaxed(&cq->has_line) ? poll_line(cq, 1, wc) : poll_lone(cq, wc);
	if (unlikely(!polled))
		polled = poll_elsewhere(cq, 1, wc);
	return mana_cq_show(&cq->base, polled);
}

void mana_rdma_offer_poll_batches(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
}
