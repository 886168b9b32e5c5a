// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "qp.h"
#include "cq.h"
#include "eth/qp.h"
#include "rdma/qp.h"

#define KNOWN_ATTRIBUTES                                                                         \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_MAX_TSO_HEADER | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | MANA_RSS_ATTRIBUTES)

/* Zero for a type that the device cannot have. Whether it has the others, the kernel will say. */
static uint64_t operations_of(struct ibv_context *context, enum ibv_qp_type type)
{
	if (type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD)
		return to_mana_context(context)->has_rdma ? mana_rdma_operations(type) : 0;
	return type == IBV_QPT_RAW_PACKET ? MANA_ETH_OPERATIONS : 0;
}

static int check_features(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	uint64_t operations = operations_of(context, attr->qp_type);
	uint32_t mask = attr->comp_mask;

	if (!operations)
		return mana_refuse(
			context, EOPNOTSUPP,
			"this device has no QPs of type %s: mana_N has RC, UC and UD, and manae_N RAW_PACKET",
			mana_qp_type_name(attr->qp_type));
	if (attr->qp_type == IBV_QPT_UD && !to_mana_context(context)->has_datagrams)
		return mana_refuse(
			context, EOPNOTSUPP,
			"UD needs a mana_ib module with libmana's patch, and this kernel's lacks it");
	if (!check_comp_mask(mask, KNOWN_ATTRIBUTES))
		return mana_refuse(context, EOPNOTSUPP,
				   "a QP's comp_mask has the unsupported bits %#x: leave them out",
				   mask & ~KNOWN_ATTRIBUTES);
	if (attr->srq && attr->qp_type == IBV_QPT_RAW_PACKET)
		return mana_refuse(context, EOPNOTSUPP, "a raw QP cannot have an SRQ");
	/* A datagram is lost if its QP holds no request just then, however many the pool has. */
	if (attr->srq && attr->qp_type == IBV_QPT_UD)
		return mana_refuse(context, EOPNOTSUPP, "a UD QP cannot have an SRQ");
	/* The kernel would ignore them. */
	if ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr->create_flags)
		return mana_refuse(context, EOPNOTSUPP, "a QP's create_flags must be 0, not %#x",
				   attr->create_flags);
	if ((mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
	    !check_comp_mask(attr->send_ops_flags, operations))
		return mana_refuse(context, EOPNOTSUPP,
				   "send_ops_flags has %#llx, which %s QPs lack: leave that out",
				   (unsigned long long)(attr->send_ops_flags & ~operations),
				   mana_qp_type_name(attr->qp_type));
	if (attr->qp_type != IBV_QPT_RAW_PACKET &&
	    ((mask & MANA_RSS_ATTRIBUTES) ||
	     ((mask & IBV_QP_INIT_ATTR_MAX_TSO_HEADER) && attr->max_tso_header)))
		return mana_refuse(context, EOPNOTSUPP, "RSS and TSO are for raw QPs");
	if (!(mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || attr->pd->context != context)
		return mana_refuse(context, EINVAL, "a QP needs a PD of its context");
	return 0;
}

static int create_by_type(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **qp)
{
	struct ibv_context *context = attr->pd->context;
	int err;

	if (attr->comp_mask & MANA_RSS_ATTRIBUTES)
		return mana_rss_qp_create(attr, qp);
	if (!attr->send_cq || attr->send_cq->context != context || !attr->recv_cq ||
	    attr->recv_cq->context != context)
		return mana_refuse(context, EINVAL, "a QP needs CQs of its context");
	if (attr->cap.max_inline_data > MANA_MAX_INLINE_BYTES)
		return mana_refuse(context, EINVAL, "max_inline_data must be at most %d, not %u",
				   MANA_MAX_INLINE_BYTES, attr->cap.max_inline_data);
	if (attr->qp_type != IBV_QPT_RAW_PACKET)
		return mana_rdma_qp_create(attr, qp);
	err = mana_check_ethernet_cq(attr->send_cq);
	return err ? err : mana_eth_qp_create(attr, qp);
}

struct ibv_qp *mana_create_qp_ex(struct ibv_context *ibv_context, struct ibv_qp_init_attr_ex *attr)
{
	struct mana_context *context = to_mana_context(ibv_context);
	int err = check_features(ibv_context, attr);
	struct mana_qp *qp;

	if (!err)
		err = create_by_type(attr, &qp);
	if (err)
		return mana_fail(err);
	if ((attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && qp->ops->offer_batches)
		qp->ops->offer_batches(qp);
	attr->cap = qp->cap;

	mana_context_list(context, &context->qps, &qp->context_link);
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
	int err = qp->ops->destroy(qp);

	if (err)
		return mana_result(err);
	/* First, so that the loss of the device can no longer put it on a CQ's list. */
	mana_context_unlist(context, &qp->context_link);
	qp->ops->free(qp);
	return 0;
}

int mana_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	return to_mana_qp(qp)->ops->post_send(qp, wr, bad_wr);
}

int mana_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return to_mana_qp(qp)->ops->post_recv(qp, wr, bad_wr);
}
