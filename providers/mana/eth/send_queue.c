// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/send_queue.h"
#include "queue/flush.h"

void mana_eth_sq_stop(struct mana_eth_sq *sq)
{
	sq->finishing = false;
	atomic_store(&sq->stopped, true);
	mana_queue_fail(&sq->queue);
}

bool mana_eth_sq_is_finishing(const struct mana_eth_sq *sq)
{
	return sq->finishing && is_before(load_relaxed(&sq->queue.retired), sq->finishes_at);
}

void mana_eth_sq_enter_error(struct mana_eth_sq *sq)
{
	if (atomic_exchange(&sq->queue.mode, MANA_QUEUE_FLUSHING) == MANA_QUEUE_FLUSHING)
		return;
	sq->finishing = true;
	sq->finishes_at = sq->head;
}

/* The adapter goes on from the ring's position, so the queue is not rewound. */
void mana_eth_sq_reset(struct mana_eth_sq *sq)
{
	struct mana_queue *queue = &sq->queue;
	uint32_t retired = load_relaxed(&queue->retired);

	mana_eth_sq_enter_error(sq);
	sq->forgotten = mana_eth_sq_is_finishing(sq) ? sq->finishes_at - retired : 0;
	sq->finishing = false;
	sq->head = retired + sq->forgotten;
	store_relaxed(&queue->posted, sq->head);
	atomic_store(&queue->mode, MANA_QUEUE_CLOSED);
	mana_queue_clear_alert(queue);
}
