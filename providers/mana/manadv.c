// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The direct-verbs entry points. Each refuses objects of another vendor before it looks inside. */
#include "eth/qp.h"
#include "mana.h"
#include "pd.h"

#define ALL_OBJECTS (MANADV_OBJ_QP | MANADV_OBJ_CQ | MANADV_OBJ_RWQ | MANADV_OBJ_PD)

static int check_context(struct ibv_context *context)
{
	if (!context)
		return EINVAL;
	return mana_owns_context(context) ? 0 : EOPNOTSUPP;
}

static int set_allocators(struct mana_context *context, const struct manadv_ctx_allocators *attr)
{
	pthread_mutex_lock(&context->mutex);
	context->allocators = *attr;
	pthread_mutex_unlock(&context->mutex);
	return 0;
}

static int offer_srqs(struct mana_context *context, const uint32_t *offered)
{
	if (*offered > 1)
		return mana_refuse(&context->verbs.context, EINVAL, "the SRQ attribute is 0 or 1");
	if (*offered && !context->has_rdma)
		return mana_refuse(&context->verbs.context, EOPNOTSUPP,
				   "the Ethernet device has no SRQs: open mana_N");
	atomic_store(&context->offers_srqs, *offered);
	return 0;
}

int manadv_set_context_attr(struct ibv_context *context, enum manadv_set_ctx_attr_type type,
			    void *attr)
{
	int err = check_context(context);

	if (err)
		return mana_result(err);
	if (type != MANADV_CTX_ATTR_BUF_ALLOCATORS && type != MANADV_CTX_ATTR_SRQ)
		return mana_refuse(context, EOPNOTSUPP,
				   "manadv_set_context_attr has no attribute %d", type);
	if (!attr)
		return mana_refuse(context, EINVAL,
				   "manadv_set_context_attr needs a value, not NULL");
	if (type == MANADV_CTX_ATTR_SRQ)
		return offer_srqs(to_mana_context(context), attr);
	return set_allocators(to_mana_context(context), attr);
}

struct ibv_pd *manadv_alloc_pd(struct ibv_context *context, uint32_t flags)
{
	int err = check_context(context);

	if (err)
		return mana_fail(err);
	if (!check_comp_mask(flags, MANADV_PD_FLAGS_SHORT_PDN))
		return mana_fail(mana_refuse(
			context, EINVAL, "manadv_alloc_pd takes only the flag SHORT_PDN, not %#x",
			flags));
	return mana_alloc_pd_with(context, flags ? MANA_IB_PD_SHORT_PDN : 0);
}

#define check_pair(pair) check_context((pair).in && (pair).out ? (pair).in->context : NULL)

/* Reads a member only if its bit is set: older programs have a structure without `pd`. */
static int check_objects(const struct manadv_obj *obj, uint64_t types)
{
	int err = 0;

	if (!obj || !check_comp_mask(types, ALL_OBJECTS))
		return EINVAL;
	if (types & MANADV_OBJ_QP) {
		err = check_pair(obj->qp);
		if (!err && !mana_is_eth_qp(obj->qp.in))
			err = mana_refuse(obj->qp.in->context, EINVAL,
					  "manadv_init_obj describes only raw send QPs");
	}
	if (!err && (types & MANADV_OBJ_CQ))
		err = check_pair(obj->cq);
	if (!err && (types & MANADV_OBJ_RWQ))
		err = check_pair(obj->rwq);
	if (!err && (types & MANADV_OBJ_PD))
		err = check_pair(obj->pd);
	return err;
}

static struct manadv_qp describe_qp(const struct mana_eth_qp *qp)
{
	const struct mana_queue *queue = &qp->sq.queue;

	return (struct manadv_qp){
		.sq_buf = queue->ring.base,
		.sq_count = queue->depth,
		.sq_size = queue->ring.mask + 1,
		.sq_id = queue->id,
		.tx_vp_offset = qp->sq.vport_offset,
		.db_page = queue->doorbells,
	};
}

static struct manadv_cq describe_cq(struct mana_cq *cq)
{
	const struct gdma_cq *ring;

	atomic_store(&cq->shown_to_program, true);
	ring = &load_acquire(&cq->rings)->hw;
	return (struct manadv_cq){ .buf = ring->cqes, .count = ring->entries, .cq_id = ring->id };
}

static struct manadv_rwq describe_wq(const struct mana_queue *queue)
{
	return (struct manadv_rwq){
		.buf = queue->ring.base,
		.count = queue->depth,
		.size = queue->ring.mask + 1,
		.wq_id = queue->id,
		.db_page = queue->doorbells,
	};
}

int manadv_init_obj(struct manadv_obj *obj, uint64_t obj_type)
{
	int err = check_objects(obj, obj_type);

	if (err)
		return mana_result(err);
	if (obj_type & MANADV_OBJ_QP)
		*obj->qp.out = describe_qp(to_eth_qp(to_mana_qp(obj->qp.in)));
	if (obj_type & MANADV_OBJ_CQ)
		*obj->cq.out = describe_cq(to_mana_cq(obj->cq.in));
	if (obj_type & MANADV_OBJ_RWQ)
		*obj->rwq.out = describe_wq(&to_mana_wq(obj->rwq.in)->rq.queue);
	if (obj_type & MANADV_OBJ_PD)
		obj->pd.out->pdn = to_mana_pd(obj->pd.in)->number;
	return 0;
}
