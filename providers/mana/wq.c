// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Ethernet receive queues. */
#include <stdlib.h>

#include "cq.h"
#include "doorbell.h"
#include "wq.h"

DECLARE_DRV_CMD(mana_wq_cmd, IB_USER_VERBS_EX_CMD_CREATE_WQ, mana_ib_create_wq, empty);

int mana_check_ethernet_cq(struct ibv_cq *cq)
{
	if (to_mana_cq(cq)->ethernet)
		return 0;
	if (to_mana_context(cq->context)->kind == MANA_DEVICE_RNIC)
		return mana_refuse(cq->context, EOPNOTSUPP, "raw queues need the Ethernet device");
	return mana_refuse(cq->context, EINVAL,
			   "on this kernel a raw queue needs a CQ made with manadv allocators set");
}

static int check_attributes(struct ibv_context *context, const struct ibv_wq_init_attr *attr)
{
	uint32_t most = to_mana_context(context)->limits.requests;

	if (attr->wq_type != IBV_WQT_RQ ||
	    !check_comp_mask(attr->comp_mask, IBV_WQ_INIT_ATTR_FLAGS))
		return mana_refuse(context, EINVAL, "unknown WQ type or comp_mask");
	/* The adapter strips VLAN tags whether asked or not. */
	if (attr->comp_mask && !check_comp_mask(attr->create_flags, IBV_WQ_FLAGS_CVLAN_STRIPPING))
		return mana_refuse(context, EOPNOTSUPP, "unsupported WQ flags");
	if (!attr->pd || attr->pd->context != context || !attr->cq || attr->cq->context != context)
		return mana_refuse(context, EINVAL, "a WQ needs a PD and a CQ of its context");
	if (attr->max_wr > most || attr->max_sge > GDMA_MAX_RECV_SGES)
		return mana_refuse(context, EINVAL, "a WQ holds at most %u requests of %d SGEs",
				   most, GDMA_MAX_RECV_SGES);
	return mana_check_ethernet_cq(attr->cq);
}

static int create_in_kernel(struct mana_wq *wq, struct ibv_wq_init_attr attr)
{
	struct mana_context *context = to_mana_context(attr.pd->context);
	struct manadv_ctx_allocators direct = mana_direct_allocators(context);
	uint32_t bytes =
		gdma_ring_bytes(attr.max_wr, gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, attr.max_sge));
	struct mana_wq_cmd_resp resp = {};
	struct mana_wq_cmd cmd = {};
	int err;

	err = mana_buf_alloc(&wq->buf, context, &direct, attr.pd, MANA_RESOURCE_WQ, bytes);
	if (err)
		return err;
	mana_ring_init(&wq->rq.queue.ring, wq->buf.address, bytes);

	cmd.wq_buf_addr = (uintptr_t)wq->buf.address;
	cmd.wq_buf_size = bytes;
	attr.comp_mask = attr.create_flags = 0;
	return ibv_cmd_create_wq(attr.pd->context, &attr, &wq->ibv, &cmd.ibv_cmd, sizeof(cmd),
				 &resp.ibv_resp, sizeof(resp));
}

static void free_wq(struct mana_wq *wq)
{
	mana_cq_unclaim(&wq->rq.queue);
	mana_buf_free(&wq->buf);
	free(wq->rq.queue.slots);
	free(wq);
}

struct ibv_wq *mana_create_wq(struct ibv_context *ibv_context, struct ibv_wq_init_attr *attr)
{
	struct mana_context *context = to_mana_context(ibv_context);
	int err = check_attributes(ibv_context, attr);
	struct mana_wq *wq;

	if (err)
		return mana_fail(err);
	wq = mana_alloc_object(sizeof(*wq));
	if (!wq)
		return mana_fail(ENOMEM);

	err = mana_rq_init(&wq->rq, attr->pd, attr->cq, attr->max_wr, attr->max_sge);
	if (!err)
		err = mana_cq_claim(&wq->rq.queue);
	if (!err)
		err = create_in_kernel(wq, *attr);
	if (err) {
		free_wq(wq);
		return mana_fail(err);
	}

	wq->ibv.post_recv = mana_post_wq_recv;
	mana_queue_open(&wq->rq.queue, MANA_QUEUE_UNBOUND);
	attr->max_sge = wq->rq.queue.max_sges;
	mana_pd_hold(attr->pd);
	pthread_mutex_lock(&context->mutex);
	list_add_tail(&context->wqs, &wq->context_link);
	pthread_mutex_unlock(&context->mutex);
	return &wq->ibv;
}

int mana_destroy_wq(struct ibv_wq *ibv_wq)
{
	struct mana_context *context = to_mana_context(ibv_wq->context);
	struct mana_wq *wq = to_mana_wq(ibv_wq);
	struct ibv_pd *pd = ibv_wq->pd;
	int err = mana_destroy_result(ibv_wq->context, ibv_cmd_destroy_wq(ibv_wq));

	if (err)
		return err;
	pthread_mutex_lock(&context->mutex);
	list_del(&wq->context_link);
	pthread_mutex_unlock(&context->mutex);
	free_wq(wq);
	mana_pd_release(pd);
	return 0;
}

/* Rings only for receives posted through verbs: a program such as DPDK owns the doorbell. */
void mana_wq_bind(struct mana_wq *wq, uint32_t id, uint32_t cq_id)
{
	enum mana_queue_mode unbound = MANA_QUEUE_UNBOUND;
	struct mana_queue *queue = &wq->rq.queue;

	/* Pollers learn the id through the CQ's lock, and posters through the queue's. */
	queue->id = id;
	mana_cq_bind(queue->cq, cq_id);
	mana_lock(&queue->lock);
	wq->binding = MANA_WQ_BOUND;
	if (atomic_compare_exchange_strong(&queue->mode, &unbound, MANA_QUEUE_LIVE) &&
	    queue->ring.position)
		mana_doorbell_ring(queue->doorbells, GDMA_DOORBELL_RQ, id, queue->ring.position);
	mana_unlock(&queue->lock);
}

/* These two go around the kernel call that destroys the RSS QP. Posters and pollers wait. */
void mana_wq_begin_unbind(struct mana_wq *wq)
{
	struct mana_queue *queue = &wq->rq.queue;

	mana_cq_begin_unbind(queue->cq, !mana_queue_is_empty(queue));
	mana_lock(&queue->lock);
}

void mana_wq_end_unbind(struct mana_wq *wq, bool unbound)
{
	struct mana_queue *queue = &wq->rq.queue;

	/* Its receives can never be filled now, so they are flushed. */
	if (unbound) {
		wq->binding = MANA_WQ_SPENT;
		mana_queue_fail(queue);
	}
	mana_unlock(&queue->lock);
	mana_cq_end_unbind(queue->cq, unbound);
}

static int change_state(struct mana_wq *wq, enum ibv_wq_state state)
{
	struct mana_queue *queue = &wq->rq.queue;
	struct ibv_context *context = wq->ibv.context;

	if (state == IBV_WQS_RDY) {
		if (wq->binding == MANA_WQ_SPENT ||
		    load_relaxed(&queue->mode) == MANA_QUEUE_FLUSHING)
			return mana_refuse(context, EINVAL,
					   "the WQ is in error, or was used before");
	} else if (wq->binding == MANA_WQ_BOUND) {
		return mana_refuse(context, EOPNOTSUPP, "only destroying its RSS QP stops a WQ");
	} else if (state == IBV_WQS_ERR) {
		mana_queue_silence(queue);
	} else {
		mana_queue_rewind(queue);
		if (wq->binding == MANA_WQ_FRESH)
			mana_queue_open(queue, MANA_QUEUE_UNBOUND);
	}
	wq->ibv.state = state;
	return 0;
}

/* The kernel has no such command: a WQ is ready from the moment that an RSS QP uses it. */
int mana_modify_wq(struct ibv_wq *ibv_wq, struct ibv_wq_attr *attr)
{
	struct mana_wq *wq = to_mana_wq(ibv_wq);
	struct mana_queue *queue = &wq->rq.queue;
	uint32_t mask = attr->attr_mask;
	int err;

	if (!check_comp_mask(mask, IBV_WQ_ATTR_RESERVED - 1) ||
	    ((mask & IBV_WQ_ATTR_CURR_STATE) && attr->curr_wq_state != ibv_wq->state) ||
	    ((mask & IBV_WQ_ATTR_STATE) && (unsigned int)attr->wq_state > IBV_WQS_ERR))
		return mana_refuse(ibv_wq->context, EINVAL, "bad WQ state or attribute mask");
	if ((mask & IBV_WQ_ATTR_FLAGS) &&
	    ((attr->flags ^ IBV_WQ_FLAGS_CVLAN_STRIPPING) & attr->flags_mask))
		return mana_refuse(ibv_wq->context, EOPNOTSUPP, "a WQ's flags cannot change");
	if (!(mask & IBV_WQ_ATTR_STATE))
		return 0;

	mana_lock(&queue->cq->lock);
	mana_lock(&queue->lock);
	err = change_state(wq, attr->wq_state);
	mana_unlock(&queue->lock);
	mana_unlock(&queue->cq->lock);
	if (!err && attr->wq_state == IBV_WQS_ERR)
		mana_queue_fail(queue);
	return err;
}
