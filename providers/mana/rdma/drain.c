// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/drain.h"
#include "rdma/failure.h"
#include "rdma/line.h"
#include "rdma/sort.h"
#include "rdma/unusual.h"
#include "rdma/usual.h"
#include "rdma/watch.h"

/*
 * For when the line is empty and there is room. It looks at the ring again after each arm, which
 * the adapter may have answered at once. A lap covers all that was there at the start.
 */
static struct ibv_wc *take_from_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring,
				     struct ibv_wc *wc, const struct ibv_wc *end)
{
	const struct gdma_cqe *cqe;

	for (int left = ring->hw.entries; left > 0 && wc != end && (cqe = mana_cq_peek(ring));) {
		const struct ibv_wc *before = wc;
		size_t usual;

		left -= ring->hw.fenced - cqe;
		usual = mana_take_usual(cq, ring, cqe, mana_qp_by_rq(cq, gdma_cqe_trailer(cqe)), wc,
					end - wc);
		wc += usual;
		if (wc == end || cqe + usual == ring->hw.fenced)
			mana_rdma_consume(ring, cqe + usual);
		else
			wc = mana_take_fenced(ring, cqe + usual, wc, end);
		if (unlikely(wc == before))
			left = min(left, mana_patience(ring));
	}
	return wc;
}

static struct ibv_wc *take_from_rings(struct mana_rdma_cq *cq, struct ibv_wc *wc,
				      const struct ibv_wc *end)
{
	struct mana_cq_ring *first = load_relaxed(&cq->base.polled_ring), *ring = first,
			    *served = first;

	do {
		if (!gdma_cq_is_empty(&ring->hw)) {
			served = ring;
			wc = take_from_ring(cq, ring, wc, end);
		}
		ring = load_relaxed(&ring->next);
	} while (wc != end && ring != first);
	mana_pass_turn(cq, served);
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

/* Releases the lock, and does what must wait for that. */
static int end_poll_with_chores(struct mana_rdma_cq *cq, const struct ibv_wc *first,
				const struct ibv_wc *wc)
{
	mana_unlock(&cq->base.lock);
	if (mana_attention(cq, MANA_CQ_WATCH_DUE)) {
		atomic_fetch_and(&cq->base.attention, ~MANA_CQ_WATCH_DUE);
		mana_screen_watched_rings(cq);
	}
	/* A step of the extended API holds the batch lock, and leaves this to the batch's end. */
	if (mana_attention(cq, MANA_CQ_UNTOLD) && first != &cq->base.shown)
		mana_tell_kernel_of_a_failure(cq);
	return wc == first ? mana_cq_poll_nothing(&cq->base) : wc - first;
}

int mana_poll_thoroughly(struct mana_rdma_cq *cq, const struct ibv_wc *first, struct ibv_wc *wc,
			 const struct ibv_wc *end)
{
	if (mana_attention(cq, MANA_CQ_DOUBTS))
		mana_line_review_doubts(cq, 1);
	do {
		if (mana_attention(cq, MANA_CQ_ALERTED))
			answer_alerts(cq);
		if (mana_attention(cq, MANA_CQ_OVERRUN))
			break;
		if (load_relaxed(&cq->base.has_backlog))
			wc = mana_line_serve(cq, wc, end);
		if (wc != end)
			wc = take_from_rings(cq, wc, end);
	} while (wc != end && mana_attention(cq, MANA_CQ_ALERTED));
	return end_poll_with_chores(cq, first, wc);
}

int mana_poll_rings(struct mana_rdma_cq *cq, const struct ibv_wc *first, struct ibv_wc *wc,
		    const struct ibv_wc *end)
{
	if (wc != end)
		wc = take_from_rings(cq, wc, end);
	if (unlikely(mana_attention(cq, MANA_CQ_URGENT)))
		return mana_attention(cq, MANA_CQ_ALERTED)
			       ? mana_poll_thoroughly(cq, first, wc, end)
			       : end_poll_with_chores(cq, first, wc);
	mana_unlock(&cq->base.lock);
	return wc - first;
}
