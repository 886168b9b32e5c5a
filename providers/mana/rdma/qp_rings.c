// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/qp_rings.h"
#include "rdma/ud_abi.h"

DECLARE_DRV_CMD(mana_rc_cmd, IB_USER_VERBS_CMD_CREATE_QP, mana_ib_create_rc_qp,
		mana_ib_create_rc_qp_resp);
DECLARE_DRV_CMD(mana_uc_cmd, IB_USER_VERBS_CMD_CREATE_QP, mana_ib_create_uc_qp,
		mana_ib_create_uc_qp_resp);

/* The kernel's order */
enum {
	RC_SENDS,
	RC_RESPONSES,
	RC_READS,
	RC_RECEIVES,
	RC_RINGS
};
enum {
	UC_SENDS,
	UC_RECEIVES,
	UC_MEMORY_COMMANDS,
	UC_RINGS
};

static uint32_t send_ring_bytes(const struct mana_queue *queue)
{
	return gdma_ring_bytes(queue->depth, rdma_largest_wqe_bytes(queue->max_sges));
}

static uint32_t scatter_ring_bytes(const struct mana_queue *queue)
{
	return gdma_ring_bytes(queue->depth, gdma_scatter_wqe_bytes(min_t(uint32_t, queue->max_sges,
									  GDMA_MAX_RECV_SGES)));
}

static int allocate_rings(struct mana_rdma_qp *qp, unsigned int count, const __u32 *bytes,
			  __u64 *addresses)
{
	struct ibv_pd *pd = qp->base.qp.pd;
	struct mana_context *context = to_mana_context(pd->context);
	size_t total = 0;
	int err;

	for (unsigned int i = 0; i < count; i++) {
		addresses[i] = total;
		total += align(bytes[i], context->page_bytes);
	}
	err = mana_buf_alloc(&qp->rings, context, NULL, pd, MANA_RESOURCE_QP, total);
	for (unsigned int i = 0; i < count; i++)
		addresses[i] += (uintptr_t)qp->rings.address;
	return err;
}

static void place_ring(const struct mana_rdma_qp *qp, struct gdma_ring *ring, uint64_t address,
		       uint32_t bytes)
{
	char *rings = qp->rings.address;

	gdma_ring_init(ring, rings + (address - (uintptr_t)rings), bytes);
}

static void use_trailer(struct mana_rdma_sq *sq, struct rdma_trailer *trailer)
{
	rdma_trailer_init(trailer);
	sq->trailer_left = &trailer->left;
	sq->trailer_right = &trailer->right;
}

static int create_rc(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_queue *rq = &qp->rq.base.queue;
	struct mana_rdma_sq *sq = &qp->sq;
	uint32_t send_bytes = send_ring_bytes(&sq->queue);
	struct mana_rc_cmd_resp resp = {};
	struct mana_rc_cmd cmd = {};
	int err;

	cmd.queue_size[RC_SENDS] = send_bytes + sizeof(struct rdma_trailer);
	cmd.queue_size[RC_RESPONSES] = GDMA_PAGE_BYTES;
	/* Every request may be a READ. */
	cmd.queue_size[RC_READS] = scatter_ring_bytes(&sq->queue);
	cmd.queue_size[RC_RECEIVES] = scatter_ring_bytes(rq);
	err = allocate_rings(qp, RC_RINGS, cmd.queue_size, cmd.queue_buf);
	if (err)
		return err;
	place_ring(qp, &sq->queue.ring, cmd.queue_buf[RC_SENDS], send_bytes);
	place_ring(qp, &sq->reads, cmd.queue_buf[RC_READS], cmd.queue_size[RC_READS]);
	place_ring(qp, &rq->ring, cmd.queue_buf[RC_RECEIVES], cmd.queue_size[RC_RECEIVES]);
	use_trailer(sq, (struct rdma_trailer *)(sq->queue.ring.base + send_bytes));

	err = ibv_cmd_create_qp_ex(attr->pd->context, &qp->base.qp.verbs, attr, &cmd.ibv_cmd,
				   sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	sq->queue.id = resp.queue_id[RC_SENDS];
	qp->responder_sq_id = resp.queue_id[RC_RESPONSES];
	sq->reads_id = resp.queue_id[RC_READS];
	sq->psn_doorbell = sq->reads_id | GDMA_DOORBELL_ONE_WQE;
	rq->id = resp.queue_id[RC_RECEIVES];
	return err;
}

/* UC and UD have these two first. Any further ring's size must be there already. */
static int allocate_unreliable_rings(struct mana_rdma_qp *qp, unsigned int count, __u32 *bytes,
				     __u64 *addresses)
{
	struct mana_queue *sq = &qp->sq.queue, *rq = &qp->rq.base.queue;
	int err;

	static_assert((int)UD_SENDS == UC_SENDS && (int)UD_RECEIVES == UC_RECEIVES,
		      "one order serves both");
	bytes[UC_SENDS] = send_ring_bytes(sq);
	bytes[UC_RECEIVES] = scatter_ring_bytes(rq);
	err = allocate_rings(qp, count, bytes, addresses);
	if (err)
		return err;
	place_ring(qp, &sq->ring, addresses[UC_SENDS], bytes[UC_SENDS]);
	place_ring(qp, &rq->ring, addresses[UC_RECEIVES], bytes[UC_RECEIVES]);
	use_trailer(&qp->sq, &qp->sq.unread_trailer);
	return 0;
}

static int create_uc(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_queue *sq = &qp->sq.queue, *rq = &qp->rq.base.queue;
	struct mana_uc_cmd_resp resp = {};
	struct mana_uc_cmd cmd = {};
	int err;

	/* The kernel wants this one, though nothing is ever posted to it. */
	cmd.queue_size[UC_MEMORY_COMMANDS] = gdma_ring_bytes(sq->depth, RDMA_MEMORY_COMMAND_BYTES);
	err = allocate_unreliable_rings(qp, UC_RINGS, cmd.queue_size, cmd.queue_buf);
	if (err)
		return err;
	err = ibv_cmd_create_qp_ex(attr->pd->context, &qp->base.qp.verbs, attr, &cmd.ibv_cmd,
				   sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	sq->id = resp.queue_id[UC_SENDS];
	rq->id = resp.queue_id[UC_RECEIVES];
	return err;
}

static int create_ud(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_queue *sq = &qp->sq.queue, *rq = &qp->rq.base.queue;
	struct mana_ud_cmd_resp resp = {};
	struct mana_ud_cmd cmd = {};
	int err;

	err = allocate_unreliable_rings(qp, UD_RINGS, cmd.queue_size, cmd.queue_buf);
	if (err)
		return err;
	err = ibv_cmd_create_qp_ex(attr->pd->context, &qp->base.qp.verbs, attr, &cmd.ibv_cmd,
				   sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	sq->id = resp.queue_id[UD_SENDS];
	rq->id = resp.queue_id[UD_RECEIVES];
	return err;
}

int mana_create_in_kernel(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	const struct mana_limits *limits = &to_mana_context(attr->pd->context)->limits;
	struct ibv_qp_cap cap = qp->base.qp.cap;
	int err;

	attr->cap = cap;
	if (qp->rq.base.window)
		attr->cap.max_recv_wr = qp->rq.base.window;
	attr->cap.max_inline_data = 0; /* the adapter sees none */
	if (qp->sq.is_datagram)
		err = create_ud(qp, attr);
	else
		err = qp->sq.is_reliable ? create_rc(qp, attr) : create_uc(qp, attr);
	qp->sq.queue.qp_num = qp->rq.base.queue.qp_num = qp->base.qp.verbs.qp.qp_num;
	/* Without its rings the QP never reached the kernel, and the reason is logged. */
	if (!qp->rings.address)
		return err;
	/* The request is well formed, so this is how a kernel says that it has no such type. */
	if (err == EINVAL && attr->qp_type == IBV_QPT_UC)
		return mana_refuse(attr->pd->context, EOPNOTSUPP,
				   "this kernel has no UC QPs: use RC, or Linux 7.3");
	/* The firmware gives no reason for a refusal. */
	if (err == EPROTO && (max(cap.max_send_wr, cap.max_recv_wr) > limits->requests ||
			      max(cap.max_send_sge, cap.max_recv_sge) > limits->sges))
		return mana_refuse(
			attr->pd->context, EINVAL,
			"the adapter refused a queue of over %u requests or %u SGEs: stay within max_qp_wr and max_sge",
			limits->requests, limits->sges);
	return mana_pinning_result(attr->pd->context, MANA_CREATE_RDMA_QP, qp->rings.bytes, err);
}
