// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Raw Ethernet QPs. The kernel knows only their send queue, which is live from creation; the states
 * are kept here. What only verbs posting needs is set up on the way to RTS, so that a program that
 * drives the ring itself, and never modifies the QP, pays for none of it.
 */
#include "cq.h"
#include "qp.h"
#include "wq.h"

DECLARE_DRV_CMD(mana_raw_cmd, IB_USER_VERBS_CMD_CREATE_QP, mana_ib_create_qp,
		mana_ib_create_qp_resp);

static int create_in_kernel(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_context *context = to_mana_context(qp->pd->context);
	struct manadv_ctx_allocators direct = mana_direct_allocators(context);
	struct mana_queue *queue = &qp->sq.queue;
	/* manadv fixes the first size. The other fits the long form, and patched headers. */
	uint32_t wqe_bytes = direct.alloc
				     ? gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, queue->max_sges)
				     : gdma_wqe_bytes(GDMA_LARGE_SGE_OFFSET, queue->max_sges + 1);
	uint32_t bytes = gdma_ring_bytes(queue->depth, wqe_bytes);
	struct mana_raw_cmd_resp resp = {};
	struct mana_raw_cmd cmd = {};
	int err;

	err = mana_buf_alloc(&qp->buf, context, &direct, qp->pd, MANA_RESOURCE_QP, bytes);
	if (err)
		return err;
	mana_ring_init(&queue->ring, qp->buf.address, bytes);

	cmd.sq_buf_addr = (uintptr_t)qp->buf.address;
	cmd.sq_buf_size = bytes;
	cmd.port = qp->port;
	err = ibv_cmd_create_qp_ex(qp->pd->context, &qp->verbs, attr, &cmd.ibv_cmd, sizeof(cmd),
				   &resp.ibv_resp, sizeof(resp));
	if (err)
		return mana_refuse(
			qp->pd->context, err,
			"the kernel refused the raw QP: it needs CAP_NET_RAW, and port %u down and free",
			qp->port);

	queue->id = resp.sqid;
	qp->vport_offset = resp.tx_vp_offset;
	qp->ethernet_oob = FIELD_PREP(ETH_WQE_CQ_ID, resp.cqid) |
			   FIELD_PREP(ETH_WQE_SQ_FRAME, resp.sqid >> ETH_WQE_SQ_FRAME_SHIFT);
	if (qp->vport_offset > UINT8_MAX)
		qp->ethernet_oob |= ETH_WQE_LONG_FORM;
	else
		qp->ethernet_oob |= FIELD_PREP(ETH_WQE_SHORT_VPORT, qp->vport_offset);
	mana_cq_bind(queue->cq, resp.cqid);
	return 0;
}

int mana_raw_qp_create(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	int err = mana_check_ethernet_cq(attr->send_cq);

	if (!err)
		err = mana_pd_port(qp->pd, &qp->port);
	if (!err)
		err = mana_qp_init_sq(qp, attr);
	if (!err)
		err = mana_cq_claim(&qp->sq.queue);
	if (err)
		return err;
	err = create_in_kernel(qp, attr);
	if (err)
		mana_cq_unclaim(&qp->sq.queue);
	return err;
}

int mana_raw_qp_destroy(struct mana_qp *qp)
{
	int err;

	mana_cq_begin_unbind(qp->sq.queue.cq, false);
	err = mana_qp_destroy_in_kernel(qp);
	mana_cq_end_unbind(qp->sq.queue.cq, !err);
	return err;
}

static int stop_receiving(struct mana_hidden_receiver *receiver)
{
	int err = receiver->rss_qp ? mana_destroy_qp(receiver->rss_qp) : 0;

	if (!err)
		receiver->rss_qp = NULL;
	return err;
}

/* Can be called again after a failure. */
int mana_raw_qp_free_receiver(struct mana_qp *qp)
{
	struct mana_hidden_receiver *receiver = &qp->receiver;
	int err = stop_receiving(receiver);

	if (!err && receiver->table)
		err = mana_destroy_rwq_ind_table(receiver->table);
	if (err)
		return err;
	receiver->table = NULL;
	if (receiver->wq)
		err = mana_destroy_wq(receiver->wq);
	if (!err)
		receiver->wq = NULL;
	return err;
}

static int prepare_receiver(struct mana_qp *qp)
{
	struct mana_hidden_receiver *receiver = &qp->receiver;
	struct ibv_qp *ibv_qp = &qp->verbs.qp;
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = qp->cap.max_recv_wr,
		.max_sge = qp->cap.max_recv_sge,
		.pd = qp->pd,
		.cq = ibv_qp->recv_cq,
	};

	if (!attr.max_wr || attr.cq == ibv_qp->send_cq)
		return 0;
	if (receiver->wq && to_mana_wq(receiver->wq)->binding == MANA_WQ_SPENT)
		return mana_refuse(ibv_qp->context, EOPNOTSUPP,
				   "a raw QP cannot receive again: its CQ serves once");
	if (!receiver->wq)
		receiver->wq = ibv_create_wq(ibv_qp->context, &attr);
	if (receiver->wq && !receiver->table)
		receiver->table = mana_create_rwq_ind_table(
			ibv_qp->context,
			&(struct ibv_rwq_ind_table_init_attr){ .ind_tbl = &receiver->wq });
	return receiver->table ? 0 : errno;
}

static int enter_init(struct mana_qp *qp, uint8_t port)
{
	struct mana_sq *sq = &qp->sq;
	int err = 0;

	if (port != qp->port)
		return mana_refuse(qp->pd->context, EINVAL,
				   "the QP is on port %u; a parent domain's pd_context chooses it",
				   qp->port);
	if (!sq->bounce.buf.address)
		err = mana_bounce_init(&sq->bounce, qp->pd, sq->queue.slot_mask + 1,
				       MANA_RAW_HEADER_ROOM + sq->max_inline);
	return err ? err : prepare_receiver(qp);
}

static int start_receiving(struct mana_qp *qp)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = qp->pd,
		.rwq_ind_tbl = qp->receiver.table,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
	};

	if (!attr.rwq_ind_tbl)
		return 0;
	qp->receiver.rss_qp = mana_create_qp_ex(qp->pd->context, &attr);
	return qp->receiver.rss_qp ? 0 : errno;
}

/* No kernel call is made here, so none would refuse a queue that can never send again. */
static int start_sending(struct mana_qp *qp)
{
	struct ibv_context *context = qp->pd->context;
	struct mana_queue *queue = &qp->sq.queue;

	if (load_relaxed(&qp->sq_disabled) || atomic_load(&to_mana_context(context)->device_gone))
		return mana_refuse(context, EIO, "the adapter is gone, or has disabled the queue");
	/* Through the lock, posters see the bounce buffer that INIT made. */
	mana_lock(&queue->lock);
	mana_queue_open(queue, MANA_QUEUE_LIVE);
	mana_unlock(&queue->lock);
	return 0;
}

static int move_receiver(struct mana_qp *qp, enum ibv_wq_state state)
{
	struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = state };
	int err = stop_receiving(&qp->receiver);

	return err || !qp->receiver.wq ? err : mana_modify_wq(qp->receiver.wq, &attr);
}

/* The adapter cannot be stopped, so what it has is left to complete unseen. */
static void reset_sends(struct mana_sq *sq)
{
	struct mana_queue *queue = &sq->queue;
	uint32_t retired;

	mana_lock(&queue->cq->lock);
	mana_lock(&queue->lock);
	mana_queue_fail_after_posted(queue);
	retired = load_relaxed(&queue->retired);
	sq->forgotten = 0;
	if (queue->adapter_finishes && is_before(retired, queue->finishes_at))
		sq->forgotten = queue->finishes_at - retired;
	queue->head = retired + sq->forgotten;
	store_relaxed(&queue->posted, queue->head);
	mana_queue_close(queue);
	mana_cq_take_raw(queue->cq, NULL, NULL);
	mana_unlock(&queue->lock);
	mana_unlock(&queue->cq->lock);
}

int mana_raw_qp_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask,
		       enum ibv_qp_state from, enum ibv_qp_state to)
{
	struct mana_queue *sends = &qp->sq.queue;
	int err;

	switch (to) {
	case IBV_QPS_INIT:
		return mask & IBV_QP_PORT ? enter_init(qp, attr->port_num) : 0;
	case IBV_QPS_RTR:
		return start_receiving(qp);
	case IBV_QPS_RTS:
		return start_sending(qp);
	case IBV_QPS_ERR:
		err = move_receiver(qp, IBV_WQS_ERR);
		if (err)
			return err;
		mana_lock(&sends->lock);
		mana_queue_fail_after_posted(sends);
		mana_unlock(&sends->lock);
		return 0;
	default:
		err = move_receiver(qp, IBV_WQS_RESET);
		if (!err)
			reset_sends(&qp->sq);
		return err;
	}
}
