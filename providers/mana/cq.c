// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creates, resizes and destroys CQs. */
#include <stdlib.h>

#include "cq.h"

DECLARE_DRV_CMD(mana_cq_cmd, IB_USER_VERBS_CMD_CREATE_CQ, mana_ib_create_cq,
		mana_ib_create_cq_resp);

#define MAX_COMPLETIONS (1U << 22)
#define MIN_ENTRIES (GDMA_PAGE_BYTES / sizeof(struct gdma_cqe))

/*
 * The adapter never waits for the poller, so an RNIC's ring needs room for the CQEs that give no
 * completion: for each QP one that reports a PSN, and at worst an error on each of five queues.
 */
#define HIDDEN_CQES_PER_QP 6
#define MIN_HIDDEN_ROOM 64U

#define READABLE_FIELDS (IBV_WC_STANDARD_FLAGS)
#define READABLE_ETHERNET_FIELDS (READABLE_FIELDS | IBV_WC_EX_WITH_CVLAN)

static uint32_t entries_for(bool ethernet, uint32_t completions)
{
	if (!ethernet)
		completions += max(completions / 4, MIN_HIDDEN_ROOM);
	return roundup_pow_of_two(max_t(uint32_t, completions, MIN_ENTRIES));
}

void mana_cq_check_room(struct mana_cq *cq)
{
	uint32_t room = cq->mask + 1 - cq->verbs.cq.cqe - MANA_CQ_LOOKAHEAD;
	uint32_t covered = room / HIDDEN_CQES_PER_QP;

	if (cq->by_rq.used > covered)
		verbs_err(
			&to_mana_context(cq->verbs.cq.context)->verbs,
			"CQ %#x has %u QPs but room for the hidden entries of %u: if full, it may overrun\n",
			cq->id, cq->by_rq.used, covered);
}

static int check_attributes(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
			    bool ethernet)
{
	uint32_t most = ethernet ? to_mana_context(context)->limits.requests : MAX_COMPLETIONS;

	if (attr->cqe > most)
		return mana_refuse(context, EINVAL, "a CQ holds 0 to %u completions", most);
	if (attr->comp_vector >= (uint32_t)context->num_comp_vectors)
		return mana_refuse(context, EINVAL, "no completion vector %u", attr->comp_vector);
	if (!check_comp_mask(attr->comp_mask,
			     IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return mana_refuse(context, EINVAL, "unknown comp_mask %#x", attr->comp_mask);
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (!attr->parent_domain || attr->parent_domain->context != context ||
	     !to_mana_pd(attr->parent_domain)->parent.pd))
		return mana_refuse(context, EINVAL, "not a parent domain of this context");
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
	    !check_comp_mask(attr->flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return mana_refuse(context, EOPNOTSUPP, "unsupported CQ flags %#x", attr->flags);
	if (!check_comp_mask(attr->wc_flags, ethernet ? READABLE_ETHERNET_FIELDS : READABLE_FIELDS))
		return mana_refuse(context, EOPNOTSUPP, "the adapter does not report such fields");
	return 0;
}

static void free_cq(struct mana_cq *cq)
{
	mana_buf_free(&cq->buf);
	mana_qp_map_free(&cq->by_sq);
	mana_qp_map_free(&cq->by_rq);
	if (cq->domain)
		mana_pd_release(cq->domain);
	free(cq);
}

static int init_ring(struct mana_cq *cq, struct mana_context *context,
		     const struct manadv_ctx_allocators *direct, uint32_t entries)
{
	int err = mana_buf_alloc(&cq->buf, context, direct, cq->domain, MANA_RESOURCE_CQ,
				 entries * sizeof(struct gdma_cqe));

	cq->cqes = cq->buf.address;
	cq->mask = entries - 1;
	cq->lap_factor = GDMA_CQE_OWNER_ONE / entries;
	cq->head = cq->fenced = cq->rearmed = entries;
	cq->rung = entries - 1;
	return err;
}

static int create_in_kernel(struct mana_cq *cq, struct ibv_context *context,
			    const struct ibv_cq_init_attr_ex *attr)
{
	struct mana_cq_cmd_resp resp = {};
	struct mana_cq_cmd cmd = {};
	int err;

	cmd.buf_addr = (uintptr_t)cq->cqes;
	cmd.comp_mask = cq->ethernet ? 0 : MANA_IB_CREATE_RNIC_CQ;
	resp.cqid = GDMA_NO_QUEUE_ID;
	/* The kernel takes its argument for the ring's exact size, and answers with 0. */
	err = ibv_cmd_create_cq(context, cq->mask + 1, attr->channel, attr->comp_vector,
				&cq->verbs.cq, &cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp,
				sizeof(resp));
	cq->verbs.cq.cqe = max(attr->cqe, 1U);
	cq->id = cq->ethernet ? GDMA_NO_QUEUE_ID : resp.cqid;
	return err;
}

static struct mana_cq *create_cq(struct ibv_context *ibv_context,
				 const struct ibv_cq_init_attr_ex *attr)
{
	struct mana_context *context = to_mana_context(ibv_context);
	struct manadv_ctx_allocators direct = mana_direct_allocators(context);
	/* Where one device serves both uses, setting allocators asks for Ethernet CQs. */
	bool ethernet = context->kind == MANA_DEVICE_ETHERNET ||
			(context->kind == MANA_DEVICE_COMBINED && direct.alloc);
	int err = check_attributes(ibv_context, attr, ethernet);
	uint32_t entries;
	struct mana_cq *cq;

	if (err)
		return mana_fail(err);
	cq = mana_alloc_object(sizeof(*cq));
	if (!cq)
		return mana_fail(ENOMEM);

	cq->ethernet = ethernet;
	cq->doorbells = context->doorbells;
	list_head_init(&cq->flushing);
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		cq->domain = attr->parent_domain;
		mana_pd_hold(cq->domain);
	}
	cq->lock.elided = mana_pd_is_single_threaded(cq->domain) ||
			  ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
			   (attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED));

	entries = entries_for(ethernet, attr->cqe);
	/* Unsignaled raw sends take a CQE too, so be ready for the deepest queue. */
	if (ethernet && !direct.alloc)
		entries = max(entries, entries_for(true, context->limits.requests / 2 + 1));

	if (mana_qp_map_init(&cq->by_rq) || mana_qp_map_init(&cq->by_sq))
		err = ENOMEM;
	if (!err)
		err = init_ring(cq, context, &direct, entries);
	if (!err)
		err = create_in_kernel(cq, ibv_context, attr);
	if (err) {
		free_cq(cq);
		return mana_fail(err);
	}
	return cq;
}

struct ibv_cq *mana_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = comp_vector,
	};
	struct mana_cq *cq = create_cq(context, &attr);

	return cq ? &cq->verbs.cq : NULL;
}

struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct mana_cq *cq = create_cq(context, attr);

	if (!cq)
		return NULL;
	mana_cq_set_ex_ops(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}

/* The kernel cannot change a ring, so only the promise about the present one can grow. */
int mana_resize_cq(struct ibv_cq *ibv_cq, int cqe)
{
	struct mana_cq *cq = to_mana_cq(ibv_cq);

	if (cqe < 1 || (uint32_t)cqe > MAX_COMPLETIONS)
		return mana_refuse(ibv_cq->context, EINVAL, "no CQ holds %d completions", cqe);
	if (entries_for(cq->ethernet, cqe) > cq->mask + 1)
		return mana_refuse(ibv_cq->context, EOPNOTSUPP,
				   "the kernel cannot enlarge a ring of %u entries", cq->mask + 1);

	mana_lock(&cq->lock);
	ibv_cq->cqe = max(ibv_cq->cqe, cqe);
	mana_cq_check_room(cq);
	mana_unlock(&cq->lock);
	return 0;
}

int mana_destroy_cq(struct ibv_cq *ibv_cq)
{
	struct mana_cq *cq = to_mana_cq(ibv_cq);
	bool in_use;
	int err;

	mana_finish_freeing_qps(ibv_cq->context);
	/* The kernel checks this too, but not once the device is gone. */
	mana_lock(&cq->lock);
	in_use = cq->by_rq.used || cq->raw_queue;
	mana_unlock(&cq->lock);
	if (in_use)
		return mana_refuse(ibv_cq->context, EBUSY, "a queue still uses the CQ");

	err = mana_destroy_result(ibv_cq->context, ibv_cmd_destroy_cq(ibv_cq));
	if (!err)
		free_cq(cq);
	return err;
}
