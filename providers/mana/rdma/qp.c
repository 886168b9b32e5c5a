// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creates and frees RC, UC and UD QPs. */
#include <stdlib.h>

#include "rdma/address.h"
#include "rdma/members.h"
#include "rdma/post_send.h"
#include "rdma/post_wr.h"
#include "rdma/post_wr_datagram.h"
#include "rdma/qp_rings.h"
#include "rdma/send.h"
#include "rdma/states.h"

/*
 * max_qp_wr is for the largest WQEs, and the firmware may take more small ones. This limit only
 * keeps an absurd request from pinning gigabytes before the firmware can refuse it.
 */
#define MAX_DEPTH 65536U
/* What is copied for a program that asked for no inline data, and sends some all the same */
#define UNASKED_INLINE_BYTES 256

static bool has_operation(enum ibv_qp_type type, const struct rdma_operation *operation)
{
	if (type == IBV_QPT_UD)
		return !operation->is_remote;
	return type == IBV_QPT_RC || !operation->is_read;
}

uint64_t mana_rdma_operations(enum ibv_qp_type type)
{
	uint64_t flags = 0;

	for (size_t i = 0; i < ARRAY_SIZE(rdma_operations); i++)
		if (has_operation(type, &rdma_operations[i]))
			flags |= rdma_operations[i].flag;
	return flags;
}

static int check_attributes(const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_context *context = attr->pd->context;
	uint32_t depth = max(MAX_DEPTH, to_mana_context(context)->limits.requests);
	const struct ibv_qp_cap *cap = &attr->cap;

	if (cap->max_send_wr > depth || cap->max_recv_wr > depth)
		return mana_refuse(context, EINVAL,
				   "max_send_wr and max_recv_wr must be at most %u", depth);
	if (cap->max_send_sge > RDMA_MAX_SEND_SGES || cap->max_recv_sge > GDMA_MAX_RECV_SGES)
		return mana_refuse(context, EINVAL,
				   "max_send_sge must be at most %d, and max_recv_sge %d",
				   RDMA_MAX_SEND_SGES, GDMA_MAX_RECV_SGES);
	if (!mana_is_rdma_cq(attr->send_cq) || !mana_is_rdma_cq(attr->recv_cq))
		return mana_refuse(
			context, EINVAL,
			"a CQ made while manadv allocators were set serves raw queues only: unset them first");
	return 0;
}

/*
 * Stock takes requests up to the next power of two. That many are granted if no ring grows by it,
 * and if a program that asks for the grant again would get it.
 */
static uint32_t grant_depth(uint32_t asked, uint32_t wqe_bytes, const struct mana_limits *limits)
{
	uint32_t most = gdma_ring_bytes(asked, wqe_bytes) / wqe_bytes;

	if (asked <= limits->requests)
		most = min(most, limits->requests);
	return asked ? min_t(uint32_t, roundup_pow_of_two(asked), most) : 0;
}

/* WQEs are whole units, so one that holds an even number of SGEs holds one more. */
static uint32_t grant_sges(uint32_t asked, const struct mana_limits *limits)
{
	return asked < limits->sges ? asked | 1 : asked;
}

static int init_queues(struct mana_rdma_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	const struct mana_limits *limits = &to_mana_context(attr->pd->context)->limits;
	struct ibv_qp_cap *cap = &qp->base.qp.cap;
	struct mana_rdma_sq *sq = &qp->sq;
	struct mana_rdma_rq *rq = &qp->rq;

	sq->is_reliable = attr->qp_type == IBV_QPT_RC;
	sq->is_datagram = attr->qp_type == IBV_QPT_UD;
	cap->max_send_sge = grant_sges(cap->max_send_sge, limits);
	cap->max_recv_sge = grant_sges(cap->max_recv_sge, limits);
	cap->max_send_wr =
		grant_depth(cap->max_send_wr, rdma_largest_wqe_bytes(cap->max_send_sge), limits);
	cap->max_recv_wr =
		grant_depth(cap->max_recv_wr, gdma_scatter_wqe_bytes(cap->max_recv_sge), limits);
	if (mana_queue_init(&sq->queue, attr->pd, cap->max_send_wr, cap->max_send_sge,
			    sizeof(struct mana_send_slot)) ||
	    mana_queue_init(&rq->base.queue, attr->pd, cap->max_recv_wr, cap->max_recv_sge,
			    sizeof(struct mana_recv_slot) + sizeof(*rq->sorted_types)))
		return ENOMEM;

	rq->sorted_types = (uint8_t *)(mana_recv_slot(&rq->base.queue, UINT32_MAX) + 1);
	rq->base.queue.count_unit = GDMA_DOORBELL_ONE_WQE;
	sq->queue.sends = sq->side.sends = true;
	sq->queue.signaled_bit = IBV_SEND_SIGNALED << RDMA_FLAGS_SHIFT;
	sq->forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;
	sq->max_bytes = limits->message_bytes;
	sq->copy_limit = cap->max_inline_data ? cap->max_inline_data : UNASKED_INLINE_BYTES;
	/* A QP that fails before it has a path still takes requests, to flush them. */
	mana_set_path_mtu(sq, IBV_MTU_4096);
	/* Until it leaves RESET, error CQEs with its ids are an earlier QP's. */
	qp->failure_counted = true;
	return 0;
}

static int init_datagrams(struct mana_rdma_qp *qp)
{
	struct mana_rdma_rq *rq = &qp->rq;
	uint32_t deepest = to_mana_context(qp->base.qp.pd->context)->limits.requests;

	rq->base.queue.count_unit = 0;
	/* UCX asks for 4096 receives without looking at max_qp_wr, and posts them all. */
	if (rq->base.queue.depth > deepest) {
		rq->base.window = deepest;
		rq->base.queue.single_threaded = false; /* its poller takes the lock too */
	}
	rq->sorted_origins = calloc(rq->base.queue.slot_mask + 1, sizeof(*rq->sorted_origins));
	if (!rq->sorted_origins)
		return ENOMEM;
	return mana_bounce_init(&qp->addresses, qp->base.qp.pd, qp->sq.queue.slot_mask + 1,
				RDMA_ADDRESS_SLOT_BYTES);
}

static void free_unjoined(struct mana_rdma_qp *qp)
{
	mana_share_uninit(&qp->rq.share);
	mana_buf_free(&qp->rings);
	free(qp->rq.sorted_origins);
	mana_queue_uninit(&qp->sq.queue);
	mana_queue_uninit(&qp->rq.base.queue);
	mana_qp_free(&qp->base.qp);
}

static void free_qp(struct mana_qp *qp)
{
	mana_leave_cqs(to_rdma_qp(qp));
	free_unjoined(to_rdma_qp(qp));
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return mana_rq_post(&to_rdma_qp(to_mana_qp(qp))->rq.base, wr, bad_wr);
}

static int post_datagram_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr)
{
	struct mana_rq *rq = &to_rdma_qp(to_mana_qp(qp))->rq.base;

	return (rq->window ? mana_rq_post_metered : mana_rq_post)(rq, wr, bad_wr);
}

static int refuse_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (bad_wr)
		*bad_wr = wr;
	return mana_refuse(qp->context, EINVAL,
			   "QP %#x receives through its SRQ: use ibv_post_srq_recv", qp->qp_num);
}

#define COMMON_OPS                                                                 \
	.modify = mana_rdma_modify, .after_modify = mana_rdma_fail_if_device_gone, \
	.destroy = mana_rdma_destroy, .free = free_qp,                             \
	.look_for_failure = mana_rdma_look_for_failure,                            \
	.take_fatal_event = mana_rdma_take_fatal_event, .fail = mana_rdma_fail
#define CONNECTED_OPS \
	COMMON_OPS, .post_send = mana_rdma_post_send, .offer_batches = mana_rdma_offer_send_batches

static const struct mana_qp_ops *ops_for(const struct ibv_qp_init_attr_ex *attr)
{
	static const struct mana_qp_ops connected = { CONNECTED_OPS, .post_recv = post_recv };
	static const struct mana_qp_ops with_srq = { CONNECTED_OPS, .post_recv = refuse_recv };
	static const struct mana_qp_ops datagram = {
		COMMON_OPS,
		.post_send = mana_rdma_post_datagrams,
		.post_recv = post_datagram_recv,
		.offer_batches = mana_rdma_offer_datagram_batches,
	};

	if (attr->qp_type == IBV_QPT_UD)
		return &datagram;
	return attr->srq ? &with_srq : &connected;
}

static int create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created)
{
	int err = check_attributes(attr);
	struct mana_rdma_qp *qp;

	if (err)
		return err;
	qp = mana_qp_alloc(sizeof(*qp), ops_for(attr), attr);
	if (!qp)
		return ENOMEM;
	err = init_queues(qp, attr);
	if (!err && qp->sq.is_datagram)
		err = init_datagrams(qp);
	if (!err && attr->srq)
		err = mana_share_init(&qp->rq.share, to_mana_srq(attr->srq), &qp->rq.base);
	if (!err && attr->cap.max_inline_data &&
	    (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		err = mana_pin_bounce(qp);
	if (!err)
		err = mana_join_cqs(qp, attr, mana_create_in_kernel);
	if (err) {
		/* If even this fails, the pages stay pinned until the context closes. */
		mana_free_bounces(qp);
		free_unjoined(qp);
		return err;
	}
	*created = &qp->base.qp;
	return 0;
}

/* A QP with an SRQ has a receive queue that the program does not see, whatever its caps say. */
static int create_with_srq(const struct ibv_qp_init_attr_ex *asked, struct mana_qp **created)
{
	uint32_t deepest = to_mana_context(asked->pd->context)->limits.requests;
	const struct mana_srq *srq = to_mana_srq(asked->srq);
	struct ibv_qp_init_attr_ex attr = {};
	int err;

	/* The adapter checks a receive's keys against the PD of the QP that it was dealt to. */
	if (asked->srq->context != asked->pd->context ||
	    asked->srq->pd->handle != asked->pd->handle)
		return mana_refuse(
			asked->pd->context, EINVAL,
			"a QP and its SRQ must have the same PD: create an SRQ for each PD");
	/* An older program's structure may end here, and nothing later matters to RC or UC. */
	memcpy(&attr, asked, offsetof(struct ibv_qp_init_attr_ex, xrcd));
	attr.cap.max_recv_wr = min(mana_srq_share_depth(srq), deepest);
	attr.cap.max_recv_sge = srq->max_sges;
	err = create(&attr, created);
	if (!err)
		(*created)->cap.max_recv_wr = (*created)->cap.max_recv_sge = 0;
	return err;
}

int mana_rdma_qp_create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created)
{
	return (attr->srq ? create_with_srq : create)(attr, created);
}
