// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/line.h"
#include "queue/flush.h"
#include "rdma/acks.h"
#include "rdma/failure.h"
#include "rdma/origin.h"
#include "rdma/receives.h"

/* Keeps what a poll reads in place of the line up to date. */
static void summarise(struct mana_rdma_cq *cq)
{
	struct mana_side *front = list_top(&cq->line, struct mana_side, link);
	bool drains = front && front == list_tail(&cq->line, struct mana_side, link) &&
		      front->sends && !front->flushing;

	cq->draining = drains ? &mana_side_qp(front)->sq : NULL;
	store_relaxed(&cq->base.has_backlog, front != NULL);
}

void mana_line_leave(struct mana_rdma_cq *cq, struct mana_side *side)
{
	if (side->place == MANA_SIDE_IDLE)
		return;
	list_del(&side->link);
	if (side->place == MANA_SIDE_IN_LINE)
		summarise(cq);
	else if (list_empty(&cq->doubts))
		atomic_fetch_and(&cq->base.attention, ~MANA_CQ_DOUBTS);
	side->place = MANA_SIDE_IDLE;
}

/* Sends go in front, so that the reply to a request does not overtake it here. */
void mana_line_join(struct mana_rdma_cq *cq, struct mana_side *side)
{
	if (side->place == MANA_SIDE_IN_LINE)
		return;
	/* First, so that an empty poll sees either this or that a side is in doubt */
	store_relaxed(&cq->base.has_backlog, true);
	mana_line_leave(cq, side);
	side->place = MANA_SIDE_IN_LINE;
	if (side->sends && !side->flushing)
		list_add(&cq->line, &side->link);
	else
		list_add_tail(&cq->line, &side->link);
	summarise(cq);
}

/* Requests that end before the failed PSN succeeded, and the next one takes the error. */
static void begin_flush(struct mana_side *side)
{
	struct mana_failure failure = atomic_load(&side->failure);
	struct mana_rdma_qp *qp = mana_side_qp(side);
	uint32_t succeeded;

	store_relaxed(&mana_side_queue(side)->accepts_from, NULL);
	if (failure.names_psn)
		mana_acknowledge(&qp->sq, failure.psn);
	succeeded = side->sends ? qp->sq.acked
				: load_relaxed(&qp->rq.base.queue.retired) + qp->rq.sorted;
	side->has_culprit = failure.status && is_before(succeeded, atomic_load(&side->failed_at));
	side->flushing = true;
	/* The other side may have found the fault, and its CQ may never be polled. */
	mana_log_fault_after_poll(side);
	/* An SRQ's requests are not flushed, but go to its other QPs. */
	if (!side->sends && qp->rq.share.srq) {
		side->has_culprit &= failure.status != IBV_WC_WR_FLUSH_ERR;
		mana_share_give_back(&qp->rq.share, qp->rq.sorted + side->has_culprit);
	}
}

void mana_line_join_to_flush(struct mana_rdma_cq *cq, struct mana_side *side)
{
	if (!side->flushing)
		begin_flush(side);
	mana_line_join(cq, side);
	summarise(cq);
}

/* A queue with no lock gives no sign of its poster, and so stays in doubt until it is reset. */
static bool is_settled(const struct mana_queue *queue)
{
	return !queue->single_threaded && !mana_queue_may_owe(queue);
}

static void place_after_flush(struct mana_rdma_cq *cq, struct mana_side *side)
{
	const struct mana_queue *queue = mana_side_queue(side);

	if (is_settled(queue)) {
		mana_line_leave(cq, side);
	} else if (!mana_queue_is_empty(queue)) {
		mana_line_join(cq, side);
	} else {
		mana_line_leave(cq, side);
		side->place = MANA_SIDE_IN_DOUBT;
		list_add_tail(&cq->doubts, &side->link);
		atomic_fetch_or(&cq->base.attention, MANA_CQ_DOUBTS);
	}
}

void mana_line_review_doubts(struct mana_rdma_cq *cq, uint32_t most)
{
	struct mana_side *last = list_tail(&cq->doubts, struct mana_side, link);

	for (struct mana_side *side = NULL; side != last && most; most--) {
		side = list_top(&cq->doubts, struct mana_side, link);
		place_after_flush(cq, side);
	}
}

bool mana_line_has_busy_doubt(struct mana_rdma_cq *cq)
{
	struct mana_side *side;

	list_for_each(&cq->doubts, side, link)
		if (mana_queue_may_owe(mana_side_queue(side)))
			return true;
	return false;
}

static void fail_oldest_send(struct mana_rdma_sq *sq, struct ibv_wc *wc, enum ibv_wc_status status,
			     uint32_t vendor_error)
{
	uint32_t index = sq->acked++;

	mana_complete_send(wc, sq->queue.qp_num, mana_send_slot(&sq->queue, index));
	mana_wc_fail(wc, status, vendor_error);
	store_relaxed(&sq->retired_psn, mana_end_psn(sq, index));
	store_release(&sq->queue.retired, index + 1);
}

static void fail_oldest(struct mana_side *side, struct ibv_wc *wc)
{
	struct mana_failure failure = { .status = IBV_WC_WR_FLUSH_ERR,
					.vendor_error = MANA_VENDOR_FLUSHED };
	struct mana_rdma_qp *qp = mana_side_qp(side);

	if (side->has_culprit)
		failure = atomic_load(&side->failure);
	side->has_culprit = false;
	if (side->sends) {
		fail_oldest_send(&qp->sq, wc, failure.status, failure.vendor_error);
		return;
	}
	mana_rq_fail_oldest(&qp->rq.base, wc, failure.status, failure.vendor_error);
	if (qp->rq.share.srq)
		mana_share_complete(&qp->rq.share, 1, 0);
}

static struct ibv_wc *take_sorted(struct mana_rdma_rq *rq, struct ibv_wc *wc,
				  const struct ibv_wc *end)
{
	struct mana_queue *queue = &rq->base.queue;
	uint32_t index = load_relaxed(&queue->retired), burst = rq->sorted;

	for (; rq->sorted && wc != end; rq->sorted--, index++, wc++) {
		const struct mana_recv_slot *slot = mana_recv_slot(queue, index);

		mana_complete_recv(wc, queue->qp_num, slot, slot->capacity);
		mana_add_immediate(wc, rq->sorted_types[index & queue->slot_mask], slot->position);
		if (rq->sorted_origins)
			mana_add_origin(wc, mana_side_qp(&rq->side),
					rq->sorted_origins[index & queue->slot_mask]);
	}
	store_release(&queue->retired, index);
	if (rq->base.window)
		mana_rq_move_window(&rq->base);
	if (rq->share.srq && burst)
		mana_share_complete(&rq->share, burst - rq->sorted, burst);
	return wc;
}

/* A side that has more to give than there is room for goes to the back, so that none starves. */
static struct ibv_wc *serve(struct mana_rdma_cq *cq, struct mana_side *side, struct ibv_wc *wc,
			    const struct ibv_wc *end)
{
	struct mana_rdma_qp *qp = mana_side_qp(side);

	if (!side->sends)
		wc = take_sorted(&qp->rq, wc, end);
	else if (mana_has_acked(&qp->sq))
		wc = mana_take_acked(&qp->sq, wc, end);

	if (side->flushing) {
		while (wc != end && !mana_queue_is_empty(mana_side_queue(side)))
			fail_oldest(side, wc++);
		place_after_flush(cq, side);
	} else if (side->sends ? !mana_has_acked(&qp->sq) : !qp->rq.sorted) {
		mana_line_leave(cq, side);
	}
	if (side->place == MANA_SIDE_IN_LINE) {
		list_del(&side->link);
		list_add_tail(&cq->line, &side->link);
	}
	return wc;
}

struct ibv_wc *mana_line_serve(struct mana_rdma_cq *cq, struct ibv_wc *wc, const struct ibv_wc *end)
{
	while (wc != end && !list_empty(&cq->line))
		wc = serve(cq, list_top(&cq->line, struct mana_side, link), wc, end);
	return wc;
}
