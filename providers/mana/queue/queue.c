// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "queue/slots.h"

int mana_queue_init(struct mana_queue *queue, struct ibv_pd *pd, uint32_t depth, uint32_t sges,
		    size_t slot_bytes)
{
	uint32_t slots = roundup_pow_of_two(max(depth, 1U));

	queue->single_threaded = mana_pd_is_single_threaded(pd);
	queue->depth = depth;
	queue->slot_mask = slots - 1;
	queue->max_sges = max(sges, 1U);
	queue->doorbells = to_mana_context(pd->context)->doorbells;
	queue->slots = mana_alloc_object(slots * slot_bytes);
	return queue->slots ? 0 : ENOMEM;
}

void mana_queue_uninit(struct mana_queue *queue)
{
	free(queue->slots);
}

bool mana_queue_change_mode(struct mana_queue *queue, enum mana_queue_mode from,
			    enum mana_queue_mode to)
{
	return atomic_compare_exchange_strong(&queue->mode, &from, to);
}

void mana_queue_open(struct mana_queue *queue, enum mana_queue_mode mode)
{
	if (mana_queue_change_mode(queue, MANA_QUEUE_CLOSED, mode))
		store_release(&queue->accepts_from, queue->cq_ring);
}

uint32_t mana_queue_pause(struct mana_queue *queue)
{
	uint32_t announced;

	mana_queue_lock(queue);
	mana_queue_change_mode(queue, MANA_QUEUE_LIVE, MANA_QUEUE_PAUSED);
	announced = load_relaxed(&queue->posted) - queue->withheld;
	mana_queue_unlock(queue);
	return announced;
}

void mana_queue_rewind(struct mana_queue *queue)
{
	atomic_store(&queue->mode, MANA_QUEUE_CLOSED);
	store_relaxed(&queue->accepts_from, NULL);
	queue->ring.position = 0;
	queue->withheld = 0;
	store_relaxed(&queue->posted, 0);
	store_relaxed(&queue->retired, 0);
}

/*
 * It looks at a whole depth of the latest requests, retired or not. Another thread may just have
 * polled the signaled ones of a program that does nothing wrong.
 */
static bool newly_lacks_signals(struct mana_queue *queue)
{
	bool lacks;

	mana_queue_lock(queue);
	lacks = !queue->unsignaled_logged && mana_queue_mode(queue) == MANA_QUEUE_LIVE;
	for (uint32_t age = 1; lacks && age <= queue->depth; age++)
		lacks = !(mana_send_slot(queue, load_relaxed(&queue->posted) - age)->note &
			  queue->signaled_bit);
	queue->unsignaled_logged |= lacks;
	mana_queue_unlock(queue);
	return lacks;
}

static void log_refusal(struct mana_queue *queue, int err, const char *reason)
{
	struct ibv_context *context = queue->cq_ring->cq->verbs.cq.context;

	if (reason && *reason)
		mana_log(context, "QP %#x: %s", queue->qp_num, reason);
	else if (!reason && err == ENOMEM && queue->sends && queue->depth &&
		 newly_lacks_signals(queue))
		mana_log(
			context,
			"QP %#x: the send queue is full of unsignaled requests: set IBV_SEND_SIGNALED on at least one in %u, and poll its CQ",
			queue->qp_num, queue->depth);
}

int mana_queue_log_refusal(struct mana_queue *queue, int err, const char *reason)
{
	if (err && mana_log_is_on())
		log_refusal(queue, err, reason);
	return mana_result(err);
}

int mana_queue_unlock_refusing(struct mana_queue *queue, int err)
{
	const char *reason = mana_queue_take_refusal(queue);

	mana_queue_unlock(queue);
	return mana_queue_log_refusal(queue, err, reason);
}
