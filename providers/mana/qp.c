// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What creating and destroying has in common for every kind of QP. */
#include <stdlib.h>

#include "cq.h"
#include "qp.h"

#define UC_OPERATIONS                                                                     \
	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_WRITE | \
	 IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)

#define KNOWN_ATTRIBUTES                                                                         \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_MAX_TSO_HEADER | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | RSS_ATTRIBUTES)
#define RSS_ATTRIBUTES (IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)

/* Zero for a type that the device does not have */
static uint64_t operations_of(enum mana_device_kind device, enum ibv_qp_type type)
{
	if (type == IBV_QPT_RC && device != MANA_DEVICE_ETHERNET)
		return UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ;
	if (type == IBV_QPT_UC && device == MANA_DEVICE_RNIC)
		return UC_OPERATIONS;
	if (type == IBV_QPT_RAW_PACKET && device != MANA_DEVICE_RNIC)
		return IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_TSO;
	return 0;
}

static int check_features(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	uint64_t operations = operations_of(to_mana_context(context)->kind, attr->qp_type);
	uint32_t mask = attr->comp_mask;

	if (!operations)
		return mana_refuse(context, EOPNOTSUPP, "this device has no QPs of type %d",
				   attr->qp_type);
	if (!check_comp_mask(mask, KNOWN_ATTRIBUTES) || attr->srq)
		return mana_refuse(context, EOPNOTSUPP, "unsupported comp_mask %#x, or an SRQ",
				   mask);
	/* The kernel would ignore them. */
	if ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr->create_flags)
		return mana_refuse(context, EOPNOTSUPP, "no creation flag is supported");
	if ((mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    !check_comp_mask(attr->send_ops_flags, operations))
		return mana_refuse(context, EOPNOTSUPP, "this type of QP lacks such operations");
	if (attr->qp_type != IBV_QPT_RAW_PACKET &&
	    ((mask & RSS_ATTRIBUTES) ||
	     ((mask & IBV_QP_INIT_ATTR_MAX_TSO_HEADER) && attr->max_tso_header)))
		return mana_refuse(context, EOPNOTSUPP, "RSS and TSO are for raw QPs");
	if ((mask & IBV_QP_INIT_ATTR_MAX_TSO_HEADER) &&
	    attr->max_tso_header > MANA_MAX_TSO_HEADER_BYTES)
		return mana_refuse(context, EINVAL, "a TSO header has at most %d bytes",
				   MANA_MAX_TSO_HEADER_BYTES);
	if (!(mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || attr->pd->context != context)
		return mana_refuse(context, EINVAL, "a QP needs a PD of its context");
	return 0;
}

static int check_queues(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	const struct mana_limits *limits = &to_mana_context(context)->limits;
	const struct ibv_qp_cap *cap = &attr->cap;
	uint32_t send_sges =
		attr->qp_type == IBV_QPT_RAW_PACKET ? GDMA_MAX_RAW_SEND_SGES : limits->sges;

	if (!attr->send_cq || attr->send_cq->context != context || !attr->recv_cq ||
	    attr->recv_cq->context != context)
		return mana_refuse(context, EINVAL, "a QP needs CQs of its context");
	if (cap->max_send_wr > limits->requests || cap->max_recv_wr > limits->requests)
		return mana_refuse(context, EINVAL, "a queue holds at most %u requests",
				   limits->requests);
	if (cap->max_send_sge > send_sges || cap->max_recv_sge > limits->sges)
		return mana_refuse(context, EINVAL, "a send has at most %u SGEs, and a receive %u",
				   send_sges, limits->sges);
	if (cap->max_inline_data > MANA_MAX_INLINE_BYTES)
		return mana_refuse(context, EINVAL, "at most %d bytes can be sent inline",
				   MANA_MAX_INLINE_BYTES);
	return 0;
}

int mana_qp_init_sq(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	qp->sq.max_inline = align(attr->cap.max_inline_data, MANA_CACHE_LINE);
	qp->sq.forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;
	qp->cap.max_inline_data = qp->sq.max_inline;
	qp->cap.max_send_sge = max(attr->cap.max_send_sge, 1U);
	return mana_sq_init(&qp->sq, attr->pd, attr->send_cq, attr->cap.max_send_wr,
			    attr->cap.max_send_sge);
}

static int free_qp(struct mana_qp *qp)
{
	int err = mana_raw_qp_free_receiver(qp);

	if (!err)
		err = mana_bounce_free(&qp->sq.bounce);
	if (err)
		return err;
	mana_buf_free(&qp->buf);
	free(qp->sq.queue.slots);
	free(qp->rq.queue.slots);
	pthread_mutex_destroy(&qp->control);
	mana_pd_release(qp->pd);
	free(qp);
	return 0;
}

static void list_in(struct mana_context *context, struct list_head *list, struct mana_qp *qp)
{
	pthread_mutex_lock(&context->mutex);
	list_add_tail(list, &qp->context_link);
	pthread_mutex_unlock(&context->mutex);
}

/*
 * Frees what is left once the kernel's QP is gone. If the kernel will not let go of one of its
 * helpers, the caller has no object to try again with, so the context does that later.
 */
static void release_qp(struct mana_qp *qp)
{
	struct mana_context *context = to_mana_context(qp->pd->context);

	if (free_qp(qp))
		list_in(context, &context->half_freed_qps, qp);
}

void mana_finish_freeing_qps(struct ibv_context *ibv_context)
{
	struct mana_context *context = to_mana_context(ibv_context);
	struct mana_qp *qp, *next;
	LIST_HEAD(waiting);

	pthread_mutex_lock(&context->mutex);
	list_append_list(&waiting, &context->half_freed_qps);
	pthread_mutex_unlock(&context->mutex);
	list_for_each_safe(&waiting, qp, next, context_link) {
		list_del(&qp->context_link);
		release_qp(qp);
	}
}

static int create_by_kind(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	int err;

	if (attr->comp_mask & RSS_ATTRIBUTES) {
		qp->kind = MANA_QP_RSS;
		return mana_rss_qp_create(qp, attr);
	}
	err = check_queues(attr->pd->context, attr);
	if (err)
		return err;
	if (attr->qp_type == IBV_QPT_RAW_PACKET) {
		qp->kind = MANA_QP_RAW;
		return mana_raw_qp_create(qp, attr);
	}
	return mana_rdma_qp_create(qp, attr);
}

struct ibv_qp *mana_create_qp_ex(struct ibv_context *ibv_context, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_context *context = to_mana_context(ibv_context);
	int err = check_features(ibv_context, attr);
	struct ibv_qp_init_attr_ex for_kernel;
	struct mana_qp *qp;

	if (err)
		return mana_fail(err);
	qp = mana_alloc_object(sizeof(*qp));
	if (!qp)
		return mana_fail(ENOMEM);
	pthread_mutex_init(&qp->control, NULL);
	qp->cap = attr->cap;
	qp->pd = attr->pd;
	mana_pd_hold(qp->pd);

	/* A copy, so that a failure leaves the caller's as it was */
	for_kernel = *attr;
	for_kernel.comp_mask &= IBV_QP_INIT_ATTR_PD | RSS_ATTRIBUTES;
	err = create_by_kind(qp, &for_kernel);
	if (err) {
		release_qp(qp);
		return mana_fail(err);
	}

	if ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && qp->kind != MANA_QP_RSS) {
		mana_qp_set_wr_ops(&qp->verbs.qp_ex);
		qp->verbs.comp_mask |= VERBS_QP_EX;
	}
	attr->cap = qp->cap;
	list_in(context, &context->qps, qp);
	return &qp->verbs.qp;
}

struct ibv_qp *mana_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex attr_ex = { .comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd };
	struct ibv_qp *qp;

	/* The extended structure begins with the fields of the plain one. */
	memcpy(&attr_ex, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = mana_create_qp_ex(pd->context, &attr_ex);
	attr->cap = attr_ex.cap;
	return qp;
}

int mana_destroy_qp(struct ibv_qp *ibv_qp)
{
	struct mana_context *context = to_mana_context(ibv_qp->context);
	struct mana_qp *qp = to_mana_qp(ibv_qp);
	int err;

	if (qp->kind == MANA_QP_RDMA)
		err = mana_rdma_qp_destroy(qp);
	else
		err = qp->kind == MANA_QP_RAW ? mana_raw_qp_destroy(qp) : mana_rss_qp_destroy(qp);
	if (err)
		return err;

	/* First, so that the loss of the device can no longer put it on a CQ's list. */
	pthread_mutex_lock(&context->mutex);
	list_del(&qp->context_link);
	pthread_mutex_unlock(&context->mutex);

	if (qp->kind == MANA_QP_RDMA)
		mana_rdma_qp_leave_cqs(qp);
	else if (qp->kind == MANA_QP_RAW)
		mana_cq_unclaim(&qp->sq.queue);
	release_qp(qp);
	return 0;
}
