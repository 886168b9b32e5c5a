// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posts receives, for QPs and WQs alike. */
#include "doorbell.h"
#include "qp.h"
#include "wq.h"

MANA_INLINE void announce(struct mana_rq *rq, uint32_t head)
{
	struct mana_queue *queue = &rq->queue;
	uint32_t count = head - load_relaxed(&queue->posted);
	enum mana_queue_mode mode;

	if (unlikely(!count))
		return;
	store_release(&queue->posted, head);
	mode = load_relaxed(&queue->mode);
	if (likely(mode == MANA_QUEUE_LIVE))
		mana_doorbell_ring(queue->doorbells, GDMA_DOORBELL_RQ,
				   queue->id + count * rq->count_unit, queue->ring.position);
	else if (mode == MANA_QUEUE_FLUSHING)
		mana_queue_request_flush(queue);
}

MANA_INLINE void stage(struct mana_rq *rq, struct mana_ring *ring, uint32_t head,
		       const struct ibv_recv_wr *wr, uint32_t sges)
{
	*mana_rq_slot(rq, head) = (struct mana_recv_slot){
		.wr_id = wr->wr_id,
		.position = ring->position,
		.capacity = min_t(uint64_t, mana_sges_bytes(wr->sg_list, sges), UINT32_MAX),
	};
	mana_ring_push_scatter(ring, 0, 0, wr->sg_list, sges);
}

/* Posts any chain, or says why not. It releases the lock. */
static MANA_OUTLINE int post_rest(struct mana_rq *rq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr, uint32_t head)
{
	struct mana_queue *queue = &rq->queue;
	int err = 0;

	for (; wr; wr = wr->next) {
		if (load_relaxed(&queue->mode) == MANA_QUEUE_CLOSED)
			err = mana_queue_refuse(queue, EINVAL, "receives need at least INIT");
		else if ((uint32_t)wr->num_sge > queue->max_sges)
			err = mana_queue_refuse(queue, EINVAL, "too many SGEs in a receive");
		else if (mana_queue_is_full(queue, head))
			err = ENOMEM;
		if (err) {
			*bad_wr = wr;
			break;
		}
		if (head - load_relaxed(&queue->posted) == GDMA_DOORBELL_MAX_COUNT &&
		    rq->count_unit)
			announce(rq, head);
		stage(rq, &queue->ring, head++, wr, wr->num_sge);
	}
	announce(rq, head);
	mana_unlock(&queue->lock);
	return err;
}

/* The usual case, requests of one SGE that fit one doorbell, runs with all in registers. */
MANA_INLINE int post(struct mana_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_queue *queue = &rq->queue;
	struct mana_ring ring;
	uint32_t head, stop;

	mana_lock(&queue->lock);
	head = load_relaxed(&queue->posted);
	if (unlikely(!wr || load_relaxed(&queue->mode) == MANA_QUEUE_CLOSED))
		return post_rest(rq, wr, bad_wr, head);

	ring = queue->ring;
	stop = head + min_t(uint32_t, load_acquire(&queue->retired) + queue->depth - head,
			    GDMA_DOORBELL_MAX_COUNT);
	do {
		if (unlikely(head == stop || wr->num_sge != 1)) {
			queue->ring.position = ring.position;
			return post_rest(rq, wr, bad_wr, head);
		}
		stage(rq, &ring, head++, wr, 1);
		wr = wr->next;
	} while (wr);
	queue->ring.position = ring.position;
	announce(rq, head);
	mana_unlock(&queue->lock);
	return 0;
}

int mana_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post(&to_mana_wq(wq)->rq, wr, bad_wr);
}

static MANA_OUTLINE int post_on_raw_qp(struct mana_qp *qp, struct ibv_recv_wr *wr,
				       struct ibv_recv_wr **bad_wr)
{
	struct ibv_context *context = qp->pd->context;
	/* Read once, as another thread may be changing it. */
	bool in_reset = mana_qp_state(qp) == IBV_QPS_RESET;

	if (!in_reset && qp->receiver.wq)
		return mana_post_wq_recv(qp->receiver.wq, wr, bad_wr);
	*bad_wr = wr;
	if (qp->kind == MANA_QP_RSS)
		return mana_refuse(context, EINVAL, "an RSS QP receives through its WQs");
	if (in_reset)
		return mana_refuse(context, EINVAL, "receives need at least INIT");
	if (!qp->cap.max_recv_wr)
		return ENOMEM;
	return mana_refuse(context, EOPNOTSUPP, "a raw QP needs a separate CQ to receive");
}

int mana_post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);

	if (unlikely(qp->kind != MANA_QP_RDMA))
		return post_on_raw_qp(qp, wr, bad_wr);
	return post(&qp->rq, wr, bad_wr);
}
