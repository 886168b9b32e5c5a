// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sets queues up, and opens, closes and rewinds them. */
#include <stdlib.h>
#include <ccan/ilog.h>

#include "cq.h"

static int init_queue(struct mana_queue *queue, struct ibv_pd *pd, struct ibv_cq *cq,
		      uint32_t depth, uint32_t sges, size_t slot_bytes)
{
	uint32_t slots = roundup_pow_of_two(max(depth, 1U));

	queue->lock.elided = mana_pd_is_single_threaded(pd);
	queue->depth = depth;
	queue->slot_mask = slots - 1;
	queue->max_sges = max(sges, 1U);
	queue->doorbells = to_mana_context(pd->context)->doorbells;
	queue->cq = to_mana_cq(cq);
	queue->slots = mana_alloc_object(slots * slot_bytes);
	return queue->slots ? 0 : ENOMEM;
}

int mana_sq_init(struct mana_sq *sq, struct ibv_pd *pd, struct ibv_cq *cq, uint32_t depth,
		 uint32_t sges)
{
	sq->queue.is_send = true;
	sq->trailer = &sq->no_trailer;
	sq->max_bytes = to_mana_context(pd->context)->limits.message_bytes;
	/* A QP that fails before it has a path still takes requests, to flush them. */
	mana_sq_set_mtu(sq, IBV_MTU_4096);
	mana_sq_stop_credits(sq);
	return init_queue(&sq->queue, pd, cq, depth, sges, sizeof(struct mana_send_slot));
}

int mana_rq_init(struct mana_rq *rq, struct ibv_pd *pd, struct ibv_cq *cq, uint32_t depth,
		 uint32_t sges)
{
	return init_queue(&rq->queue, pd, cq, depth, sges, sizeof(struct mana_recv_slot));
}

void mana_sq_set_mtu(struct mana_sq *sq, enum ibv_mtu mtu)
{
	sq->mtu_shift = 7 + mtu;
	sq->mtu = 1U << sq->mtu_shift;
	sq->mtu_header = FIELD_PREP(GDMA_WQE_SEGMENT_BYTES, sq->mtu);
}

void mana_sq_start_credits(struct mana_sq *sq)
{
	sq->credit_shift = ilog32((sq->max_bytes - 1) >> sq->mtu_shift);
}

void mana_sq_stop_credits(struct mana_sq *sq)
{
	sq->credits = 0;
	sq->credit_shift = ilog32(RDMA_MAX_OUTSTANDING_PSNS);
}

/* A queue that has failed meanwhile stays failed. */
void mana_queue_open(struct mana_queue *queue, enum mana_queue_mode mode)
{
	enum mana_queue_mode closed = MANA_QUEUE_CLOSED;

	if (atomic_compare_exchange_strong(&queue->mode, &closed, mode))
		store_release(&queue->accepts_from, queue->cq);
}

/* Ends a flush too. Needs the locks of the CQ and of the queue. */
void mana_queue_close(struct mana_queue *queue)
{
	atomic_store(&queue->mode, MANA_QUEUE_CLOSED);
	mana_queue_cancel_flush(queue);
	atomic_store(&queue->failure, (struct mana_failure){});
	queue->flush_step = MANA_FLUSH_NEW;
}

/* Closes the queue and drops its requests, when the adapter starts from position 0 again. */
void mana_queue_rewind(struct mana_queue *queue)
{
	mana_queue_close(queue);
	store_relaxed(&queue->accepts_from, NULL);
	queue->ring.position = 0;
	queue->head = 0;
	store_relaxed(&queue->posted, 0);
	store_relaxed(&queue->retired, 0);
}

MANA_COLD int mana_queue_refuse(const struct mana_queue *queue, int err, const char *reason)
{
	return mana_refuse(queue->cq->verbs.cq.context, err, "QP %#x: %s", queue->qp_num, reason);
}
