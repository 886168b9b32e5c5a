// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/qp.h"
#include "eth/formats.h"
#include "eth/poll.h"
#include "eth/port.h"
#include "eth/post.h"

DECLARE_DRV_CMD(mana_raw_cmd, IB_USER_VERBS_CMD_CREATE_QP, mana_ib_create_qp,
		mana_ib_create_qp_resp);

static void note_ids(struct mana_eth_sq *sq, const struct mana_raw_cmd_resp *resp)
{
	sq->queue.id = resp->sqid;
	sq->vport_offset = resp->tx_vp_offset;
	sq->oob = FIELD_PREP(ETH_WQE_CQ_ID, resp->cqid) |
		  FIELD_PREP(ETH_WQE_SQ_FRAME, resp->sqid >> ETH_WQE_SQ_FRAME_SHIFT);
	if (sq->vport_offset > UINT8_MAX)
		sq->oob |= ETH_WQE_LONG_FORM;
	else
		sq->oob |= FIELD_PREP(ETH_WQE_SHORT_VPORT, sq->vport_offset);
}

static int create_in_kernel(struct mana_eth_qp *qp, struct ibv_qp_init_attr_ex attr)
{
	struct ibv_context *context = attr.pd->context;
	struct manadv_ctx_allocators direct = mana_direct_allocators(to_mana_context(context));
	struct mana_queue *queue = &qp->sq.queue;
	/* manadv fixes the first size. The other fits the long form, and patched headers. */
	uint32_t wqe_bytes = direct.alloc
				     ? gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, queue->max_sges)
				     : gdma_wqe_bytes(GDMA_LARGE_SGE_OFFSET, queue->max_sges + 1);
	uint32_t bytes = gdma_ring_bytes(queue->depth, wqe_bytes);
	struct mana_raw_cmd_resp resp = {};
	struct mana_raw_cmd cmd = {};
	int err;

	err = mana_buf_alloc(&qp->ring, to_mana_context(context), &direct, attr.pd,
			     MANA_RESOURCE_QP, bytes);
	if (err)
		return err;
	gdma_ring_init(&queue->ring, qp->ring.address, bytes);

	cmd.sq_buf_addr = (uintptr_t)qp->ring.address;
	cmd.sq_buf_size = bytes;
	cmd.port = qp->port;
	err = ibv_cmd_create_qp_ex(context, &qp->base.qp.verbs, &attr, &cmd.ibv_cmd, sizeof(cmd),
				   &resp.ibv_resp, sizeof(resp));
	if (err)
		return mana_pinning_result(context, MANA_CREATE_RAW_QP, bytes, err);
	note_ids(&qp->sq, &resp);
	mana_eth_cq_bind(queue, resp.cqid);
	return 0;
}

static void stop_sending(struct mana_qp *qp)
{
	struct mana_eth_sq *sq = &to_eth_qp(qp)->sq;
	struct mana_cq *cq = sq->queue.cq_ring->cq;

	mana_lock(&cq->lock);
	if (atomic_load(&qp->state) != IBV_QPS_RESET)
		mana_eth_sq_stop(sq);
	mana_unlock(&cq->lock);
}

/* The adapter may read the bounce buffer until the queue is gone, so that comes last. */
static int destroy(struct mana_qp *base)
{
	struct mana_eth_qp *qp = to_eth_qp(base);
	int err = mana_receiver_free(&qp->receiver);

	if (err)
		return err;
	mana_eth_cq_begin_unbind(&qp->sq.queue, false);
	err = mana_qp_destroy_in_kernel(base);
	mana_eth_cq_end_unbind(&qp->sq.queue, !err);
	if (err)
		return err;
	err = mana_bounce_free(&qp->sq.bounce);
	if (err)
		stop_sending(base);
	return err;
}

static void free_qp(struct mana_qp *base)
{
	struct mana_eth_qp *qp = to_eth_qp(base);

	mana_eth_cq_unclaim(&qp->sq.queue);
	mana_buf_free(&qp->ring);
	mana_queue_uninit(&qp->sq.queue);
	mana_qp_free(base);
}

static int enter_init(struct mana_eth_qp *qp, uint8_t port)
{
	struct mana_qp *base = &qp->base.qp;
	struct mana_eth_sq *sq = &qp->sq;
	int err = 0;

	if (port != qp->port)
		return mana_refuse(base->pd->context, EINVAL,
				   "the QP is on port %u; a parent domain's pd_context chooses it",
				   qp->port);
	if (!sq->bounce.slot_bytes)
		err = mana_bounce_init(&sq->bounce, base->pd, sq->queue.slot_mask + 1,
				       MANA_ETH_HEADER_ROOM + base->cap.max_inline_data);
	return err ? err : mana_receiver_prepare(&qp->receiver, base);
}

/* No kernel call is made here, so none would refuse a queue that can never send again. */
static int start_sending(struct mana_eth_qp *qp)
{
	struct ibv_context *context = qp->base.qp.pd->context;
	struct mana_queue *queue = &qp->sq.queue;

	if (atomic_load(&qp->sq.stopped) || atomic_load(&to_mana_context(context)->device_gone))
		return mana_refuse(
			context, EIO,
			"the adapter is gone, or has disabled the queue: open the device again, or create a new QP and CQ");
	/* Through the lock, posters see the bounce buffer that INIT made. */
	mana_queue_lock(queue);
	mana_queue_open(queue, MANA_QUEUE_LIVE);
	mana_queue_unlock(queue);
	return 0;
}

static int stop(struct mana_eth_qp *qp, enum ibv_qp_state to)
{
	struct mana_eth_sq *sq = &qp->sq;
	struct mana_cq *cq = sq->queue.cq_ring->cq;
	int err =
		mana_receiver_stop(&qp->receiver, to == IBV_QPS_ERR ? IBV_WQS_ERR : IBV_WQS_RESET);

	if (err)
		return err;
	mana_queue_lock(&sq->queue);
	mana_lock(&cq->lock);
	if (to == IBV_QPS_ERR) {
		mana_eth_sq_enter_error(sq);
	} else {
		mana_eth_sq_reset(sq);
		mana_eth_skip_silent_cqes(to_eth_cq(cq));
		atomic_store(&qp->base.qp.state, IBV_QPS_RESET);
		atomic_store(&qp->base.qp.failed, false);
	}
	mana_unlock(&cq->lock);
	mana_queue_unlock(&sq->queue);
	return 0;
}

static int modify(struct mana_qp *base, struct ibv_qp_attr *attr, int mask, enum ibv_qp_state from,
		  enum ibv_qp_state to)
{
	struct mana_eth_qp *qp = to_eth_qp(base);

	switch (to) {
	case IBV_QPS_INIT:
		return mask & IBV_QP_PORT ? enter_init(qp, attr->port_num) : 0;
	case IBV_QPS_RTR:
		return mana_receiver_start(&qp->receiver, base->pd);
	case IBV_QPS_RTS:
		return start_sending(qp);
	default:
		return stop(qp, to);
	}
}

static void look_for_failure(struct mana_qp *qp)
{
	if (mana_queue_mode(&to_eth_qp(qp)->sq.queue) == MANA_QUEUE_FLUSHING)
		atomic_store(&qp->failed, true);
}

static int post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);
	struct ibv_context *context = qp->pd->context;
	/* Read once, as another thread may be changing it. */
	bool in_reset = atomic_load(&qp->state) == IBV_QPS_RESET;

	if (!in_reset && to_eth_qp(qp)->receiver.wq)
		return mana_rq_post(&to_eth_qp(qp)->receiver.wq->rq, wr, bad_wr);
	if (bad_wr)
		*bad_wr = wr;
	if (in_reset)
		return mana_refuse(context, EINVAL, "receives need at least INIT");
	if (!qp->cap.max_recv_wr)
		return mana_refuse(context, ENOMEM,
				   "the raw QP has no receive queue: create it with a max_recv_wr");
	return mana_refuse(
		context, EOPNOTSUPP,
		"a raw QP needs a separate CQ to receive: make send_cq and recv_cq differ");
}

static const struct mana_qp_ops eth_qp_ops = {
	.post_send = mana_eth_post_send,
	.post_recv = post_recv,
	.modify = modify,
	.destroy = destroy,
	.free = free_qp,
	.offer_batches = mana_eth_offer_send_batches,
	.look_for_failure = look_for_failure,
	.take_fatal_event = stop_sending,
	.fail = stop_sending,
};

bool mana_is_eth_qp(struct ibv_qp *qp)
{
	return to_mana_qp(qp)->ops == &eth_qp_ops;
}

static int check_attributes(const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_context *context = attr->pd->context;
	const struct mana_limits *limits = &to_mana_context(context)->limits;
	const struct ibv_qp_cap *cap = &attr->cap;

	if ((attr->comp_mask & IBV_QP_INIT_ATTR_MAX_TSO_HEADER) &&
	    attr->max_tso_header > MANA_MAX_TSO_HEADER_BYTES)
		return mana_refuse(context, EINVAL, "a TSO header has at most %d bytes",
				   MANA_MAX_TSO_HEADER_BYTES);
	if (cap->max_send_wr > limits->requests || cap->max_recv_wr > limits->requests)
		return mana_refuse(context, EINVAL,
				   "max_send_wr and max_recv_wr must be at most %u",
				   limits->requests);
	if (cap->max_send_sge > GDMA_MAX_SEND_SGES || cap->max_recv_sge > limits->sges)
		return mana_refuse(context, EINVAL,
				   "max_send_sge must be at most %d, and max_recv_sge %u",
				   GDMA_MAX_SEND_SGES, limits->sges);
	return 0;
}

int mana_eth_qp_create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created)
{
	int err = check_attributes(attr);
	struct mana_eth_qp *qp;
	struct mana_queue *queue;

	if (err)
		return err;
	qp = mana_qp_alloc(sizeof(*qp), &eth_qp_ops, attr);
	if (!qp)
		return ENOMEM;
	queue = &qp->sq.queue;
	queue->sends = true;
	queue->signaled_bit = IBV_SEND_SIGNALED;
	qp->sq.forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;

	err = mana_pd_port(attr->pd, &qp->port);
	if (!err)
		err = mana_queue_init(queue, attr->pd, attr->cap.max_send_wr,
				      attr->cap.max_send_sge, sizeof(struct mana_send_slot));
	if (!err)
		err = mana_eth_cq_claim(attr->send_cq, queue);
	if (!err)
		err = create_in_kernel(qp, mana_qp_attr_for_kernel(attr));
	if (err) {
		free_qp(&qp->base.qp);
		return err;
	}
	qp->sq.max_unread = min(queue->depth, queue->cq_ring->hw.entries);
	qp->base.qp.cap.max_send_sge = queue->max_sges;
	*created = &qp->base.qp;
	return 0;
}
