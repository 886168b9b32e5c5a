// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "srq.h"
#include "rdma/srq.h"

static int check_attributes(struct ibv_context *ibv_context, const struct ibv_srq_attr *attr)
{
	struct mana_context *context = to_mana_context(ibv_context);

	if (!context->has_rdma)
		return mana_refuse(ibv_context, EOPNOTSUPP,
				   "the Ethernet device has no SRQs: open mana_N");
	if (!atomic_load(&context->offers_srqs))
		return mana_refuse(ibv_context, EOPNOTSUPP,
				   "SRQs are emulated, and so are off: MANA_SRQ=1 turns them on");
	if (!attr->max_wr || attr->max_wr > MANA_MAX_SRQ_REQUESTS ||
	    attr->max_sge > context->limits.sges)
		return mana_refuse(ibv_context, EINVAL,
				   "an SRQ holds 1 to %u requests of at most %u SGEs",
				   MANA_MAX_SRQ_REQUESTS, context->limits.sges);
	/* No kernel call is made here, so none would refuse. */
	if (atomic_load(&context->device_gone))
		return mana_refuse(ibv_context, EIO,
				   "the adapter is gone: close the device, and open it again");
	return 0;
}

struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr)
{
	struct ibv_srq_attr *attr = &init_attr->attr;
	int err = check_attributes(pd->context, attr);
	struct mana_srq *srq;

	if (!err)
		err = mana_srq_create(pd, attr->max_wr, max(attr->max_sge, 1U), &srq);
	if (err)
		return mana_fail(err);
	attr->max_sge = srq->max_sges;
	return &srq->ibv;
}

/* libibverbs reads asynchronous events from the kernel alone, so none can be made up here. */
int mana_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	if (!check_comp_mask(mask, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return mana_refuse(srq->context, EINVAL, "unknown SRQ attributes %#x", mask);
	if (mask & IBV_SRQ_MAX_WR)
		return mana_refuse(srq->context, EOPNOTSUPP,
				   "an SRQ cannot be resized: create it at its final size");
	if ((mask & IBV_SRQ_LIMIT) && attr->srq_limit)
		return mana_refuse(srq->context, EOPNOTSUPP,
				   "an SRQ raises no limit event: refill it as receives complete");
	return 0;
}

int mana_query_srq(struct ibv_srq *ibv_srq, struct ibv_srq_attr *attr)
{
	const struct mana_srq *srq = to_mana_srq(ibv_srq);

	*attr = (struct ibv_srq_attr){ .max_wr = srq->max_requests, .max_sge = srq->max_sges };
	return 0;
}

int mana_destroy_srq(struct ibv_srq *srq)
{
	return mana_srq_destroy(to_mana_srq(srq));
}

int mana_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return mana_srq_post(to_mana_srq(srq), wr, bad_wr);
}
