// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/post.h"
#include "eth/send.h"
#include "queue/flush.h"
#include "queue/sge.h"

/* Shows pollers and the adapter what was staged, if anything. */
MANA_INLINE void commit(struct mana_eth_sq *sq)
{
	struct mana_queue *queue = &sq->queue;
	uint32_t staged = sq->head - load_relaxed(&queue->posted);

	if (unlikely(!staged))
		return;
	store_release(&queue->posted, sq->head);
	if (likely(mana_queue_mode(queue) == MANA_QUEUE_LIVE))
		gdma_doorbell_ring(queue->doorbells, GDMA_DOORBELL_SQ, queue->id,
				   queue->ring.position);
	else
		mana_queue_withhold(queue, staged);
}

static MANA_OUTLINE int stage_inline(struct mana_eth_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[GDMA_MAX_SEND_SGES];

	mana_sges_to_pieces(pieces, wr->sg_list, wr->num_sge);
	return mana_eth_stage_copy(&qp->base, wr, pieces, wr->num_sge);
}

MANA_INLINE int stage(struct mana_eth_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_queue *queue = &qp->sq.queue;

	if (unlikely(mana_queue_mode(queue) == MANA_QUEUE_CLOSED))
		return mana_queue_refuse(queue, EINVAL, "sends need RTS");
	if ((wr->send_flags & IBV_SEND_INLINE) && (uint32_t)wr->num_sge <= queue->max_sges)
		return stage_inline(qp, wr);
	return mana_eth_stage_send(&qp->base, wr, wr->sg_list, wr->num_sge);
}

int mana_eth_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_eth_qp *qp = to_eth_qp(to_mana_qp(ibv_qp));
	int err = 0;

	mana_queue_lock(&qp->sq.queue);
	while (wr && !(err = stage(qp, wr)))
		wr = wr->next;
	commit(&qp->sq);
	if (likely(!err)) {
		mana_queue_unlock(&qp->sq.queue);
		return 0;
	}
	if (bad_wr)
		*bad_wr = wr;
	return mana_queue_unlock_refusing(&qp->sq.queue, err);
}

static void start_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_eth_qp *qp = to_eth_qp(ex_to_mana_qp(qp_ex));

	mana_queue_lock(&qp->sq.queue);
	qp->sq.unstaged_position = qp->sq.queue.ring.position;
	mana_batch_check_open(&qp->base, &qp->sq.queue);
}

static void unstage(struct mana_eth_sq *sq)
{
	sq->head = load_relaxed(&sq->queue.posted);
	sq->queue.ring.position = sq->unstaged_position;
}

static void abort_batch(struct ibv_qp_ex *qp)
{
	unstage(&to_eth_qp(ex_to_mana_qp(qp))->sq);
	mana_batch_end(ex_to_mana_sender(qp));
}

static int complete_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_eth_qp *qp = to_eth_qp(ex_to_mana_qp(qp_ex));

	if (mana_batch_close_request(&qp->base))
		unstage(&qp->sq);
	commit(&qp->sq);
	return mana_batch_end(&qp->base);
}

void mana_eth_offer_send_batches(struct mana_qp *base)
{
	static const struct mana_stagers stagers = { mana_eth_stage_send, mana_eth_stage_copy };
	struct ibv_qp_ex *qp_ex = &base->verbs.qp_ex;
	struct mana_eth_qp *qp = to_eth_qp(base);

	mana_batch_offer(&qp->base, &qp->sq.queue, &stagers);
	qp_ex->wr_start = start_batch;
	qp_ex->wr_complete = complete_batch;
	qp_ex->wr_abort = abort_batch;
}
