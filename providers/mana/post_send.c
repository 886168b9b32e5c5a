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

static MANA_OUTLINE int stage(struct mana_qp *qp, const struct ibv_send_wr *wr)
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

MANA_INLINE bool is_plain(const struct ibv_send_wr *wr)
{
	return likely(wr->num_sge == 1 && !(wr->send_flags & IBV_SEND_INLINE));
}

/* Returns the first request that is not one of the commonest. */
static MANA_OUTLINE struct ibv_send_wr *stage_run(struct mana_sq *sq, struct ibv_send_wr *wr)
{
	struct mana_cursor at = mana_sq_cursor(sq);

	while (wr && is_plain(wr) && mana_try_stage_rdma(sq, &at, wr, *wr->sg_list))
		wr = wr->next;
	mana_sq_save_cursor(sq, &at);
	return wr;
}

/* Posts any chain, or says why not. It releases the lock. */
static MANA_OUTLINE int post_chain(struct mana_qp *qp, struct ibv_send_wr *wr,
				   struct ibv_send_wr **bad_wr)
{
	int err = 0;

	for (; wr; wr = wr->next) {
		if (wr->next && qp->sq.credits)
			wr = stage_run(&qp->sq, wr);
		if (!wr)
			break;
		err = stage(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (mana_sq_has_staged(&qp->sq))
		mana_sq_commit(&qp->sq);
	else
		mana_unlock(&qp->sq.queue.lock);
	return err;
}

static MANA_COLD int wait_and_post(struct mana_qp *qp, struct ibv_send_wr *wr,
				   struct ibv_send_wr **bad_wr)
{
	mana_lock_wait(&qp->sq.queue.lock);
	return post_chain(qp, wr, bad_wr);
}

/* Every call here is a tail call, which spares a lone request the saving of registers. */
int mana_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);

	if (!mana_trylock(&qp->sq.queue.lock))
		return wait_and_post(qp, wr, bad_wr);
	if (wr && !wr->next && is_plain(wr) && mana_try_stage_one(&qp->sq, wr, *wr->sg_list))
		return mana_sq_commit(&qp->sq);
	return post_chain(qp, wr, bad_wr);
}
