// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creates and destroys RC and UC QPs. All the rings of one lie in one buffer. */
#include "cq.h"
#include "qp.h"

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

#define MEMORY_COMMAND_BYTES 64

static uint32_t send_ring_bytes(const struct mana_queue *queue)
{
	return gdma_ring_bytes(queue->depth, gdma_wqe_bytes(GDMA_HUGE_SGE_OFFSET, queue->max_sges));
}

static uint32_t scatter_ring_bytes(const struct mana_queue *queue)
{
	return gdma_ring_bytes(queue->depth,
			       gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, queue->max_sges));
}

static int allocate_rings(struct mana_qp *qp, unsigned int count, const __u32 *bytes,
			  __u64 *addresses)
{
	struct mana_context *context = to_mana_context(qp->pd->context);
	size_t total = 0;
	int err;

	for (unsigned int i = 0; i < count; i++) {
		addresses[i] = total;
		total += align(bytes[i], context->page_bytes);
	}
	err = mana_buf_alloc(&qp->buf, context, NULL, qp->pd, MANA_RESOURCE_QP, total);
	for (unsigned int i = 0; i < count; i++)
		addresses[i] += (uintptr_t)qp->buf.address;
	return err;
}

static void *ring_address(const struct mana_qp *qp, uint64_t address)
{
	return (char *)qp->buf.address + (address - (uintptr_t)qp->buf.address);
}

static int create_rc(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t send_bytes = send_ring_bytes(&sq->queue);
	struct mana_rc_cmd_resp resp = {};
	struct mana_rc_cmd cmd = {};
	int err;

	cmd.queue_size[RC_SENDS] = send_bytes + sizeof(*sq->trailer);
	cmd.queue_size[RC_RESPONSES] = GDMA_PAGE_BYTES;
	/* Every request may be a READ. */
	cmd.queue_size[RC_READS] = scatter_ring_bytes(&sq->queue);
	cmd.queue_size[RC_RECEIVES] = scatter_ring_bytes(&qp->rq.queue);
	err = allocate_rings(qp, RC_RINGS, cmd.queue_size, cmd.queue_buf);
	if (err)
		return err;

	mana_ring_init(&sq->queue.ring, ring_address(qp, cmd.queue_buf[RC_SENDS]), send_bytes);
	mana_ring_init(&sq->reads, ring_address(qp, cmd.queue_buf[RC_READS]),
		       cmd.queue_size[RC_READS]);
	mana_ring_init(&qp->rq.queue.ring, ring_address(qp, cmd.queue_buf[RC_RECEIVES]),
		       cmd.queue_size[RC_RECEIVES]);
	sq->trailer = (struct rdma_trailer *)(sq->queue.ring.base + send_bytes);
	sq->trailer->signature = htole32(RDMA_TRAILER_SIGNATURE);
	sq->trailer->bytes = htole32(sizeof(*sq->trailer));

	err = ibv_cmd_create_qp_ex(qp->pd->context, &qp->verbs, attr, &cmd.ibv_cmd, sizeof(cmd),
				   &resp.ibv_resp, sizeof(resp));
	sq->queue.id = resp.queue_id[RC_SENDS];
	qp->responder_sq_id = resp.queue_id[RC_RESPONSES];
	sq->reads_id = resp.queue_id[RC_READS];
	qp->rq.queue.id = resp.queue_id[RC_RECEIVES];
	sq->arms_psn = true;
	return err;
}

static int create_uc(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_uc_cmd_resp resp = {};
	struct mana_uc_cmd cmd = {};
	int err;

	cmd.queue_size[UC_SENDS] = send_ring_bytes(&qp->sq.queue);
	cmd.queue_size[UC_RECEIVES] = scatter_ring_bytes(&qp->rq.queue);
	/* The kernel wants this one, though nothing is ever posted to it. */
	cmd.queue_size[UC_MEMORY_COMMANDS] =
		gdma_ring_bytes(qp->sq.queue.depth, MEMORY_COMMAND_BYTES);
	err = allocate_rings(qp, UC_RINGS, cmd.queue_size, cmd.queue_buf);
	if (err)
		return err;

	mana_ring_init(&qp->sq.queue.ring, ring_address(qp, cmd.queue_buf[UC_SENDS]),
		       cmd.queue_size[UC_SENDS]);
	mana_ring_init(&qp->rq.queue.ring, ring_address(qp, cmd.queue_buf[UC_RECEIVES]),
		       cmd.queue_size[UC_RECEIVES]);

	err = ibv_cmd_create_qp_ex(qp->pd->context, &qp->verbs, attr, &cmd.ibv_cmd, sizeof(cmd),
				   &resp.ibv_resp, sizeof(resp));
	qp->sq.queue.id = resp.queue_id[UC_SENDS];
	qp->rq.queue.id = resp.queue_id[UC_RECEIVES];
	return err;
}

static int init_queues(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	struct mana_sq *sq = &qp->sq;

	if (mana_qp_init_sq(qp, attr) ||
	    mana_rq_init(&qp->rq, qp->pd, attr->recv_cq, attr->cap.max_recv_wr,
			 attr->cap.max_recv_sge))
		return ENOMEM;
	qp->rq.count_unit = GDMA_DOORBELL_ONE_WQE;
	qp->cap.max_recv_sge = qp->rq.queue.max_sges;
	if (!sq->max_inline)
		return 0;
	return mana_bounce_init(&sq->bounce, qp->pd, sq->queue.slot_mask + 1, sq->max_inline);
}

static int join_cqs(struct mana_qp *qp)
{
	int err;

	mana_qp_lock_cqs(qp);
	err = mana_cq_add_qp(qp->sq.queue.cq, qp);
	if (!err && qp->rq.queue.cq != qp->sq.queue.cq)
		err = mana_cq_add_qp(qp->rq.queue.cq, qp);
	mana_qp_unlock_cqs(qp);
	return err;
}

void mana_rdma_qp_leave_cqs(struct mana_qp *qp)
{
	mana_qp_lock_cqs(qp);
	mana_cq_remove_qp(qp->sq.queue.cq, qp);
	if (qp->rq.queue.cq != qp->sq.queue.cq)
		mana_cq_remove_qp(qp->rq.queue.cq, qp);
	mana_queue_cancel_flush(&qp->sq.queue);
	mana_queue_cancel_flush(&qp->rq.queue);
	mana_qp_unlock_cqs(qp);
}

int mana_rdma_qp_create(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	int err;

	if (to_mana_cq(attr->send_cq)->ethernet || to_mana_cq(attr->recv_cq)->ethernet)
		return mana_refuse(
			qp->pd->context, EINVAL,
			"a CQ made while manadv allocators were set serves raw queues only");
	err = init_queues(qp, attr);
	if (err)
		return err;

	attr->cap = qp->cap;
	attr->cap.max_inline_data = 0; /* the adapter sees none */
	err = attr->qp_type == IBV_QPT_RC ? create_rc(qp, attr) : create_uc(qp, attr);
	if (err)
		return err;

	qp->sq.queue.qp_num = qp->rq.queue.qp_num = qp->verbs.qp.qp_num;
	err = join_cqs(qp);
	if (err) {
		mana_rdma_qp_leave_cqs(qp);
		/* If even this fails, the pages stay pinned until the context closes. */
		ibv_cmd_destroy_qp(&qp->verbs.qp);
	}
	return err;
}

int mana_rdma_qp_destroy(struct mana_qp *qp)
{
	bool was_stopped;
	int err;

	/*
	 * From the kernel's answer on, the handle and ids may be another QP's. The control mutex
	 * cannot cover that call, which waits for the thread that reads asynchronous events.
	 */
	pthread_mutex_lock(&qp->control);
	was_stopped = qp->adapter_stopped;
	qp->adapter_stopped = true;
	mana_qp_stop_arming(qp);
	pthread_mutex_unlock(&qp->control);

	err = mana_qp_destroy_in_kernel(qp);
	if (err) {
		pthread_mutex_lock(&qp->control);
		qp->adapter_stopped = was_stopped;
		mana_qp_resume_arming(qp);
		pthread_mutex_unlock(&qp->control);
	}
	return err;
}
