// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_post_send() */
#include "send.h"

static int stage_inline(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[GDMA_MAX_RAW_SEND_SGES];

	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){
			.addr = mana_sge_data(&wr->sg_list[i]),
			.length = wr->sg_list[i].length,
		};
	return mana_stage_inline(qp, wr, pieces, wr->num_sge);
}

static int stage(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_queue *queue = &qp->sq.queue;

	if (qp->kind == MANA_QP_RSS)
		return mana_refuse(qp->pd->context, EINVAL, "an RSS QP cannot send");
	if (load_relaxed(&queue->mode) == MANA_QUEUE_CLOSED)
		return mana_queue_refuse(queue, EINVAL, "sends need RTS");
	if ((wr->send_flags & IBV_SEND_INLINE) && (uint32_t)wr->num_sge <= queue->max_sges)
		return stage_inline(qp, wr);
	return mana_stage_send(qp, wr, wr->sg_list, wr->num_sge);
}

/* Posts any chain, or says why not. It releases the lock. */
static MANA_OUTLINE int post_rest(struct mana_qp *qp, struct ibv_send_wr *wr,
				  struct ibv_send_wr **bad_wr)
{
	int err = 0;

	for (; wr; wr = wr->next) {
		err = stage(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	mana_sq_commit(&qp->sq);
	mana_unlock(&qp->sq.queue.lock);
	return err;
}

int mana_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);
	struct mana_sq *sq = &qp->sq;

	mana_lock(&sq->queue.lock);
	if (unlikely(!wr || qp->kind != MANA_QP_RDMA ||
		     load_relaxed(&sq->queue.mode) == MANA_QUEUE_CLOSED))
		return post_rest(qp, wr, bad_wr);
	do {
		if (unlikely(wr->num_sge != 1 || (wr->send_flags & IBV_SEND_INLINE) ||
			     !mana_try_stage_rdma(sq, wr, wr->sg_list)))
			return post_rest(qp, wr, bad_wr);
		wr = wr->next;
	} while (wr);
	mana_sq_commit(sq);
	mana_unlock(&sq->queue.lock);
	return 0;
}
