// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/flush.h"

bool mana_queue_may_owe(const struct mana_queue *queue)
{
	return atomic_load(&queue->lock.held) || !mana_queue_is_empty(queue);
}

bool mana_cq_may_owe_flushes(struct mana_cq *cq)
{
	struct mana_queue *queue;

	list_for_each(&cq->alerts, queue, alert_link)
		if (mana_queue_may_owe(queue))
			return true;
	return false;
}

static void alert(struct mana_queue *queue)
{
	struct mana_cq *cq = queue->cq_ring->cq;

	mana_lock(&cq->event_lock);
	if (!queue->alerted) {
		queue->alerted = true;
		list_add_tail(&cq->alerts, &queue->alert_link);
		atomic_fetch_or(&cq->attention, MANA_CQ_ALERTED);
	}
	mana_cq_wake(queue->cq_ring);
	mana_unlock(&cq->event_lock);
}

void mana_queue_fail(struct mana_queue *queue)
{
	atomic_store(&queue->mode, MANA_QUEUE_FLUSHING);
	/* Without a lock to look at, a post may be under way at any time. */
	if (queue->single_threaded || mana_queue_may_owe(queue))
		alert(queue);
}

MANA_COLD void mana_queue_withhold(struct mana_queue *queue, uint32_t requests)
{
	queue->withheld += requests;
	if (mana_queue_mode(queue) == MANA_QUEUE_FLUSHING)
		alert(queue);
}

void mana_queue_clear_alert(struct mana_queue *queue)
{
	struct mana_cq *cq = queue->cq_ring->cq;

	mana_lock(&cq->event_lock);
	if (queue->alerted) {
		queue->alerted = false;
		list_del(&queue->alert_link);
		if (list_empty(&cq->alerts))
			atomic_fetch_and(&cq->attention, ~MANA_CQ_ALERTED);
	}
	mana_unlock(&cq->event_lock);
}
