// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The adapter does not complete the requests of a failed queue, so the poller does. Each CQ lists
 * the queues that may owe it such completions.
 */
#include "rdma_sends.h"

static bool adapter_is_finishing(const struct mana_queue *queue)
{
	return queue->adapter_finishes &&
	       is_before(load_relaxed(&queue->retired), queue->finishes_at);
}

/*
 * Needs the notify lock. A poster that saw the queue live still holds its lock, or has published:
 * one that takes the lock after this looked sees it flushing, and requests a flush itself.
 */
bool mana_queue_may_owe(const struct mana_queue *queue)
{
	return !adapter_is_finishing(queue) &&
	       (atomic_load(&queue->lock.held) || !mana_queue_is_empty(queue));
}

static void enlist(struct mana_queue *queue)
{
	struct mana_cq *cq = queue->cq;

	if (!queue->flush_listed) {
		queue->flush_listed = true;
		list_add_tail(&cq->flushing, &queue->flush_link);
		atomic_fetch_or(&cq->attention, MANA_CQ_FLUSHING);
	}
	if (mana_queue_may_owe(queue))
		mana_cq_wake(cq);
}

static void delist(struct mana_queue *queue)
{
	struct mana_cq *cq = queue->cq;

	if (!queue->flush_listed)
		return;
	queue->flush_listed = false;
	list_del(&queue->flush_link);
	if (list_empty(&cq->flushing))
		atomic_fetch_and(&cq->attention, ~MANA_CQ_FLUSHING);
}

MANA_COLD void mana_queue_request_flush(struct mana_queue *queue)
{
	mana_lock(&queue->cq->notify_lock);
	enlist(queue);
	mana_unlock(&queue->cq->notify_lock);
}

void mana_queue_cancel_flush(struct mana_queue *queue)
{
	mana_lock(&queue->cq->notify_lock);
	queue->adapter_finishes = false;
	delist(queue);
	mana_unlock(&queue->cq->notify_lock);
}

void mana_queue_silence(struct mana_queue *queue)
{
	uint32_t posted = load_acquire(&queue->posted);

	if (atomic_load(&queue->mode) == MANA_QUEUE_FLUSHING)
		return;
	atomic_store(&queue->silenced_at, posted);
	atomic_store(&queue->mode, MANA_QUEUE_FLUSHING);
}

void mana_queue_fail(struct mana_queue *queue)
{
	mana_queue_silence(queue);
	mana_lock(&queue->cq->notify_lock);
	queue->adapter_finishes = false;
	enlist(queue);
	mana_unlock(&queue->cq->notify_lock);
}

void mana_queue_fail_after_posted(struct mana_queue *queue)
{
	mana_lock(&queue->cq->notify_lock);
	if (atomic_exchange(&queue->mode, MANA_QUEUE_FLUSHING) != MANA_QUEUE_FLUSHING) {
		queue->adapter_finishes = true;
		queue->finishes_at = queue->head;
	}
	mana_unlock(&queue->cq->notify_lock);
}

/* The CQEs that the adapter wrote before it stopped come first. Returns whether they have. */
static bool cqes_are_taken(struct mana_cq *cq, struct mana_queue *queue)
{
	if (queue->flush_step == MANA_FLUSH_NEW) {
		queue->flush_after = mana_cq_producer(cq, cq->mask + 1);
		queue->flush_step = MANA_FLUSH_AWAITS_CQES;
	}
	if (queue->flush_step == MANA_FLUSH_AWAITS_CQES) {
		if (is_before(load_relaxed(&cq->head), queue->flush_after))
			return false;
		store_relaxed(&queue->accepts_from, NULL);
		queue->flush_step = MANA_FLUSH_FINDS_CULPRIT;
	}
	return true;
}

/* For when CQEs have moved to other indices */
void mana_cq_restart_flushes(struct mana_cq *cq)
{
	struct mana_queue *queue;

	mana_lock(&cq->notify_lock);
	list_for_each(&cq->flushing, queue, flush_link)
		if (queue->flush_step == MANA_FLUSH_AWAITS_CQES)
			queue->flush_step = MANA_FLUSH_NEW;
	mana_unlock(&cq->notify_lock);
}

/* Returns false if the oldest request was one that gives no completion. */
static bool fail_oldest(struct mana_queue *queue, uint32_t vendor_error, struct ibv_wc *wc)
{
	uint32_t index = load_relaxed(&queue->retired);
	bool visible = true;

	if (queue->is_send) {
		struct mana_sq *sq = to_mana_sq(queue);
		const struct mana_send_slot *slot = mana_sq_slot(sq, index);

		mana_complete_send(wc, sq->queue.qp_num, slot);
		wc->byte_len = 0;
		visible = !mana_sq_forgets_oldest(sq);
		sq->acked = index + 1;
		store_relaxed(&queue->retired_psn, mana_slot_end_psn(slot));
	} else {
		struct mana_rq *rq = to_mana_rq(queue);

		mana_complete_recv(wc, rq->queue.qp_num, mana_rq_slot(rq, index), 0);
	}
	wc->status = mana_status_of(vendor_error);
	wc->vendor_err = vendor_error;
	store_release(&queue->retired, index + 1);
	return visible;
}

/* Requests that end before the failed PSN succeeded, and the next one takes the error. */
static void find_culprit(struct mana_queue *queue, struct ibv_wc **wc, const struct ibv_wc *end)
{
	struct mana_failure failure = atomic_load(&queue->failure);

	if (failure.names_psn) {
		struct mana_sq *sq = to_mana_sq(queue);

		mana_sq_acknowledge(sq, failure.psn);
		if (mana_sq_has_acked(sq))
			*wc = mana_sq_take_acked(sq, *wc, end);
	}
	if (failure.reported &&
	    is_before(load_relaxed(&queue->retired), atomic_load(&queue->silenced_at))) {
		if (*wc == end)
			return;
		*wc += fail_oldest(queue, failure.vendor_error, *wc);
	}
	queue->flush_step = MANA_FLUSH_THE_REST;
}

struct ibv_wc *mana_cq_take_flushed(struct mana_cq *cq, struct ibv_wc *wc, const struct ibv_wc *end)
{
	struct mana_queue *queue, *next;

	if (wc == end || load_relaxed(&cq->attention) != MANA_CQ_FLUSHING)
		return wc;
	/* Finding the producer moves `fenced`, and so skips the check that a poll makes there. */
	if (mana_cq_needs_keepalive(cq, load_relaxed(&cq->head)))
		mana_cq_keep_alive(cq, load_relaxed(&cq->head));

	mana_lock(&cq->notify_lock);
	list_for_each_safe(&cq->flushing, queue, next, flush_link) {
		if (wc == end || adapter_is_finishing(queue) || !cqes_are_taken(cq, queue))
			break;
		if (queue->flush_step == MANA_FLUSH_FINDS_CULPRIT)
			find_culprit(queue, &wc, end);
		while (wc != end && !mana_queue_is_empty(queue))
			wc += fail_oldest(queue, MANA_VENDOR_FLUSHED, wc);
		/* With no lock to watch, nothing shows that a poster has seen the failure. */
		if (!queue->lock.elided && !mana_queue_may_owe(queue))
			delist(queue);
	}
	mana_unlock(&cq->notify_lock);
	return wc;
}
