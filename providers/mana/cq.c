// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "cq.h"
#include "eth/cq.h"
#include "queue/poll_ex.h"
#include "rdma/cq.h"

/* Events name the CQ by its address, so it is allocated before its transport is known. */
union any_cq {
	struct mana_rdma_cq rdma;
	struct mana_eth_cq eth;
};

union any_ring {
	struct mana_rdma_ring rdma;
	struct mana_cq_ring eth;
};

static int check_attributes(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
			    bool for_rdma)
{
	struct mana_context *mana = to_mana_context(context);
	uint32_t most = mana->has_rdma ? MANA_MAX_COMPLETIONS : mana->limits.requests;

	if (attr->cqe > most)
		return mana_refuse(context, EINVAL, "a CQ holds 0 to %u completions, not %d", most,
				   (int)attr->cqe);
	if (attr->comp_vector >= (uint32_t)context->num_comp_vectors)
		return mana_refuse(context, EINVAL, "comp_vector must be 0 to %d, not %d",
				   context->num_comp_vectors - 1, (int)attr->comp_vector);
	if (!check_comp_mask(attr->comp_mask,
			     IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return mana_refuse(context, EINVAL,
				   "a CQ's comp_mask takes only FLAGS and PD, not %#x",
				   attr->comp_mask);
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (!attr->parent_domain || attr->parent_domain->context != context ||
	     !to_mana_pd(attr->parent_domain)->parent.pd))
		return mana_refuse(context, EINVAL,
				   "a CQ's parent_domain must be a parent domain of its context");
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
	    !check_comp_mask(attr->flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return mana_refuse(context, EOPNOTSUPP,
				   "a CQ's flags take only SINGLE_THREADED, not %#x", attr->flags);
	if (!check_comp_mask(attr->wc_flags,
			     IBV_WC_STANDARD_FLAGS | (for_rdma ? 0 : IBV_WC_EX_WITH_CVLAN)))
		return mana_refuse(
			context, EOPNOTSUPP,
			"wc_flags %#llx asks for what the adapter does not report, such as timestamps: keep to IBV_WC_STANDARD_FLAGS",
			(unsigned long long)attr->wc_flags);
	return 0;
}

static struct mana_cq *alloc_cq(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr)
{
	struct mana_cq *cq = mana_alloc_object(sizeof(union any_cq));

	if (!cq)
		return NULL;
	cq->verbs.cq.context = context;
	mana_context_hold(context);
	list_head_init(&cq->alerts);
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		cq->domain = attr->parent_domain;
		mana_pd_hold(cq->domain);
	}
	cq->single_threaded = mana_pd_is_single_threaded(cq->domain) ||
			      ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
			       (attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED));
	return cq;
}

static void free_cq(struct mana_cq *cq, struct mana_cq_ring *first)
{
	mana_cq_ring_release(first);
	mana_pd_release(cq->domain);
	mana_context_release(cq->verbs.cq.context);
	free(cq);
}

static struct mana_cq *create_cq(struct ibv_context *context,
				 const struct ibv_cq_init_attr_ex *attr,
				 struct mana_ring_order order)
{
	struct mana_context *mana = to_mana_context(context);
	struct mana_cq *cq = alloc_cq(context, attr);
	struct mana_cq_ring *first;
	int err;

	if (!cq)
		return mana_fail(ENOMEM);
	first = mana_alloc_object(sizeof(union any_ring));
	err = first ? mana_cq_ring_create(cq, first, &order) : ENOMEM;
	if (err) {
		free_cq(cq, first);
		return mana_fail(err);
	}
	cq->rings = cq->polled_ring = first;
	/* The kernel answers with a size of 0. */
	cq->verbs.cq.cqe = max(attr->cqe, 1U);
	cq->is_ethernet = !mana_cq_ring_is_rdma(first);
	if (cq->is_ethernet)
		mana_eth_cq_init(cq);
	else
		mana_rdma_cq_init(cq, attr->comp_vector);
	mana_context_list(mana, &mana->cqs, &cq->context_link);
	return cq;
}

static struct mana_cq *check_and_create(struct ibv_context *ibv_context,
					const struct ibv_cq_init_attr_ex *attr)
{
	struct mana_context *context = to_mana_context(ibv_context);
	struct mana_ring_order order = {
		.direct = mana_direct_allocators(context),
		.channel = attr->channel,
		.vector = attr->comp_vector,
	};
	uint32_t cqes = attr->cqe;
	int err;

	/* Where one device serves both uses, setting allocators asks for Ethernet CQs. */
	order.for_rdma = context->has_rdma && !order.direct.alloc;
	err = check_attributes(ibv_context, attr, order.for_rdma);
	if (err)
		return mana_fail(err);
	/* Unsignaled raw sends take a CQE too, so be ready for the deepest queue. */
	if (!context->has_rdma && !order.direct.alloc)
		cqes = max(cqes, context->limits.requests / 2 + 1);
	order.entries = order.needed = mana_cq_entries_for(cqes);
	return create_cq(ibv_context, attr, order);
}

struct ibv_cq *mana_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = comp_vector,
	};
	struct mana_cq *cq = check_and_create(context, &attr);

	return cq ? &cq->verbs.cq : NULL;
}

struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct mana_cq *cq = check_and_create(context, attr);

	if (!cq)
		return NULL;
	mana_cq_set_readers(&cq->verbs.cq_ex);
	cq->ops->offer_batches(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}

int mana_resize_cq(struct ibv_cq *cq, int cqe)
{
	if (cqe < 1 || (uint32_t)cqe > MANA_MAX_COMPLETIONS)
		return mana_refuse(cq->context, EINVAL,
				   "a CQ can be resized to 1 to %u completions, not %d",
				   MANA_MAX_COMPLETIONS, cqe);
	return to_mana_cq(cq)->ops->resize(to_mana_cq(cq), cqe);
}

int mana_destroy_cq(struct ibv_cq *ibv_cq)
{
	struct mana_cq *cq = to_mana_cq(ibv_cq);
	int err = cq->ops->prepare_destroy(cq);

	if (!err)
		err = mana_destroy_result(ibv_cq->context, MANA_DESTROY_CQ,
					  ibv_cmd_destroy_cq(ibv_cq));
	if (err)
		return mana_result(err);
	mana_context_unlist(to_mana_context(ibv_cq->context), &cq->context_link);
	if (cq->ops->uninit)
		cq->ops->uninit(cq);
	free_cq(cq, cq->rings);
	return 0;
}

int mana_poll_cq(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	const struct mana_cq *cq = to_mana_cq(ibv_cq);

	if (unlikely(!mana_cq_rings_are_empty(cq) || load_relaxed(&cq->has_backlog)))
		return cq->ops->poll(ibv_cq, max, wc);
	return unlikely(load_relaxed(&cq->attention)) ? cq->ops->poll_elsewhere(ibv_cq, max, wc)
						      : 0;
}

/* The adapter has no solicited-only arm. Arming for everything loses no event. */
int mana_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	to_mana_cq(cq)->ops->arm(to_mana_cq(cq));
	return 0;
}

/* Nothing that the kernel reports tells this, so it is asked for such a CQ. */
static bool makes_ethernet_cqs(struct ibv_context *context)
{
	struct mana_ring_order order = { .entries = GDMA_CQ_MIN_ENTRIES };
	struct mana_cq *cq = create_cq(context, &(struct ibv_cq_init_attr_ex){}, order);
	bool made = cq && mana_is_eth_cq(&cq->verbs.cq);

	if (cq)
		mana_destroy_cq(&cq->verbs.cq);
	return made;
}

int mana_check_ethernet_cq(struct ibv_cq *cq)
{
	if (mana_is_eth_cq(cq))
		return 0;
	if (!makes_ethernet_cqs(cq->context))
		return mana_refuse(cq->context, EOPNOTSUPP,
				   "raw queues need the Ethernet device: open manae_N");
	return mana_refuse(cq->context, EINVAL,
			   "on this device a raw queue needs a CQ made with manadv allocators set");
}
