// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "eth/cq.h"
#include "eth/wq.h"
#include "queue/flush.h"

DECLARE_DRV_CMD(mana_wq_cmd, IB_USER_VERBS_EX_CMD_CREATE_WQ, mana_ib_create_wq, empty);

static int create_in_kernel(struct mana_wq *wq, const struct ibv_wq_init_attr *asked)
{
	/* Without the flags, which the kernel would refuse */
	struct ibv_wq_init_attr attr = { .wq_type = asked->wq_type,
					 .max_wr = asked->max_wr,
					 .max_sge = asked->max_sge,
					 .pd = asked->pd,
					 .cq = asked->cq };
	struct mana_context *context = to_mana_context(attr.pd->context);
	struct manadv_ctx_allocators direct = mana_direct_allocators(context);
	uint32_t bytes = gdma_ring_bytes(attr.max_wr, gdma_scatter_wqe_bytes(attr.max_sge));
	struct mana_wq_cmd_resp resp = {};
	struct mana_wq_cmd cmd = {};
	int err;

	err = mana_buf_alloc(&wq->ring, context, &direct, attr.pd, MANA_RESOURCE_WQ, bytes);
	if (err)
		return err;
	gdma_ring_init(&wq->rq.queue.ring, wq->ring.address, bytes);

	cmd.wq_buf_addr = (uintptr_t)wq->ring.address;
	cmd.wq_buf_size = bytes;
	err = ibv_cmd_create_wq(attr.pd->context, &attr, &wq->ibv, &cmd.ibv_cmd, sizeof(cmd),
				&resp.ibv_resp, sizeof(resp));
	return mana_pinning_result(attr.pd->context, MANA_CREATE_WQ, bytes, err);
}

static void free_wq(struct mana_wq *wq)
{
	mana_eth_cq_unclaim(&wq->rq.queue);
	mana_buf_free(&wq->ring);
	mana_queue_uninit(&wq->rq.queue);
	free(wq);
}

static int post_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return mana_rq_post(&to_mana_wq(wq)->rq, wr, bad_wr);
}

int mana_wq_create(const struct ibv_wq_init_attr *attr, struct mana_wq **created)
{
	struct mana_context *context = to_mana_context(attr->pd->context);
	struct mana_wq *wq;
	int err;

	if (!mana_is_eth_cq(attr->cq))
		return mana_refuse(
			attr->pd->context, EINVAL,
			"a WQ needs an Ethernet CQ: on this device, one made with manadv allocators set");
	wq = mana_alloc_object(sizeof(*wq));
	if (!wq)
		return ENOMEM;
	err = mana_queue_init(&wq->rq.queue, attr->pd, attr->max_wr, attr->max_sge,
			      sizeof(struct mana_recv_slot));
	if (!err)
		err = mana_eth_cq_claim(attr->cq, &wq->rq.queue);
	if (!err)
		err = create_in_kernel(wq, attr);
	if (err) {
		free_wq(wq);
		return err;
	}

	/* A destroy needs these, and libibverbs sets them up only for the program's own WQs. */
	pthread_mutex_init(&wq->ibv.mutex, NULL);
	pthread_cond_init(&wq->ibv.cond, NULL);
	wq->ibv.post_recv = post_recv;
	mana_queue_open(&wq->rq.queue, MANA_QUEUE_PAUSED);
	mana_pd_hold(attr->pd);
	mana_context_list(context, &context->wqs, &wq->context_link);
	*created = wq;
	return 0;
}

int mana_wq_destroy(struct mana_wq *wq)
{
	struct ibv_pd *pd = wq->ibv.pd;
	struct mana_context *context = to_mana_context(pd->context);
	int err;

	/* The kernel checks this too, but not once the device is gone. */
	if (atomic_load(&wq->table_entries))
		return mana_refuse(pd->context, EBUSY,
				   "an indirection table still names the WQ: destroy that first");
	err = mana_destroy_result(pd->context, MANA_DESTROY_WQ, ibv_cmd_destroy_wq(&wq->ibv));
	if (err)
		return err;
	mana_context_unlist(context, &wq->context_link);
	free_wq(wq);
	mana_pd_release(pd);
	return 0;
}

static void rewind_wq(struct mana_wq *wq)
{
	struct mana_queue *queue = &wq->rq.queue;
	struct mana_cq *cq = queue->cq_ring->cq;

	mana_lock(&cq->lock);
	mana_queue_rewind(queue);
	mana_queue_clear_alert(queue);
	if (wq->binding == MANA_WQ_FRESH)
		mana_queue_open(queue, MANA_QUEUE_PAUSED);
	mana_unlock(&cq->lock);
}

int mana_wq_change_state(struct mana_wq *wq, enum ibv_wq_state state)
{
	struct mana_queue *queue = &wq->rq.queue;
	int err = 0;

	mana_queue_lock(queue);
	if (state == IBV_WQS_RDY) {
		if (wq->binding == MANA_WQ_SPENT || mana_queue_mode(queue) == MANA_QUEUE_FLUSHING)
			err = mana_queue_refuse(
				queue, EINVAL,
				"the WQ is in error, or was used before: create a new WQ and CQ");
	} else if (wq->binding == MANA_WQ_BOUND) {
		err = mana_queue_refuse(queue, EOPNOTSUPP, "only destroying its RSS QP stops a WQ");
	} else if (state == IBV_WQS_RESET) {
		rewind_wq(wq);
	}
	if (!err)
		wq->ibv.state = state;
	err = mana_queue_unlock_refusing(queue, err);
	if (!err && state == IBV_WQS_ERR)
		mana_queue_fail(queue);
	return err;
}

void mana_fail_wqs(struct mana_context *context)
{
	struct mana_wq *wq;

	list_for_each(&context->wqs, wq, context_link)
		mana_queue_fail(&wq->rq.queue);
}

/* It rings only for receives posted through verbs: a program such as DPDK owns the doorbell. */
void mana_wq_bind(struct mana_wq *wq, uint32_t id, uint32_t cq_id)
{
	/* Pollers learn the id through the CQ's lock, and posters through the queue's. */
	wq->rq.queue.id = id;
	wq->binding = MANA_WQ_BOUND;
	mana_eth_cq_bind(&wq->rq.queue, cq_id);
	mana_rq_resume(&wq->rq);
}

void mana_wq_begin_unbind(struct mana_wq *wq)
{
	struct mana_queue *queue = &wq->rq.queue;

	mana_queue_pause(queue);
	mana_eth_cq_begin_unbind(queue, !mana_queue_is_empty(queue));
}

void mana_wq_end_unbind(struct mana_wq *wq, bool unbound)
{
	/* Its receives can never be filled now, so they are flushed. */
	if (unbound) {
		wq->binding = MANA_WQ_SPENT;
		mana_queue_fail(&wq->rq.queue);
	} else {
		mana_rq_resume(&wq->rq);
	}
	mana_eth_cq_end_unbind(&wq->rq.queue, unbound);
}
