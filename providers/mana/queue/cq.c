// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Makes and destroys the rings of a CQ. The kernel takes each for a CQ of its own. */
#include <stdlib.h>
#include <infiniband/cmd_ioctl.h>
#include <infiniband/cmd_write.h>
#include <rdma/ib_user_ioctl_cmds.h>

#include "queue/cq.h"

DECLARE_DRV_CMD(mana_cq_cmd, IB_USER_VERBS_CMD_CREATE_CQ, mana_ib_create_cq,
		mana_ib_create_cq_resp);

static int create_first(struct mana_cq_ring *ring, const struct mana_ring_order *order,
			struct mana_cq_cmd *cmd, struct mana_cq_cmd_resp *resp)
{
	struct ibv_cq *cq = &ring->cq->verbs.cq;
	int err =
		ibv_cmd_create_cq(cq->context, ring->hw.entries, order->channel, order->vector, cq,
				  &cmd->ibv_cmd, sizeof(*cmd), &resp->ibv_resp, sizeof(*resp));

	ring->handle = cq->handle;
	return err;
}

/*
 * Events must name the program's ibv_cq. ibv_cmd_create_cq() can do that only by writing to it,
 * while other threads may be reading it.
 */
static int create_further(struct mana_cq_ring *ring, const struct mana_ring_order *order,
			  struct mana_cq_cmd *cmd, struct mana_cq_cmd_resp *resp)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, 8);
	struct ib_uverbs_attr *handle = fill_attr_out_obj(command, UVERBS_ATTR_CREATE_CQ_HANDLE);
	struct ibv_cq *cq = &ring->cq->verbs.cq;
	int err;

	fill_attr_in_uint32(command, UVERBS_ATTR_CREATE_CQ_CQE, ring->hw.entries);
	fill_attr_in_uint64(command, UVERBS_ATTR_CREATE_CQ_USER_HANDLE, (uintptr_t)cq);
	fill_attr_in_uint32(command, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, order->vector);
	if (order->channel)
		fill_attr_in_fd(command, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, order->channel->fd);
	fill_attr_in_ptr(command, UVERBS_ATTR_UHW_IN, &cmd->drv_payload);
	fill_attr_out_ptr(command, UVERBS_ATTR_UHW_OUT, &resp->drv_payload);
	fill_attr_out_ptr(command, UVERBS_ATTR_CREATE_CQ_RESP_CQE, &resp->ibv_resp.cqe);
	err = execute_ioctl(cq->context, command);
	ring->handle = read_attr_obj(UVERBS_ATTR_CREATE_CQ_HANDLE, handle);
	return err;
}

/* `asked_kernel` tells whose the error is. */
static int try_create(struct mana_cq *cq, struct mana_cq_ring *ring,
		      const struct mana_ring_order *order, uint32_t entries, bool *asked_kernel)
{
	struct mana_context *context = to_mana_context(cq->verbs.cq.context);
	struct mana_cq_cmd_resp resp = {};
	struct mana_cq_cmd cmd = {};
	int err;

	err = mana_buf_alloc(&ring->buf, context, &order->direct, cq->domain, MANA_RESOURCE_CQ,
			     entries * sizeof(struct gdma_cqe));
	*asked_kernel = !err;
	if (err)
		return err;
	gdma_cq_init(&ring->hw, ring->buf.address, entries);
	ring->cq = cq;
	store_relaxed(&ring->next, ring);

	cmd.buf_addr = (uintptr_t)ring->buf.address;
	cmd.comp_mask = order->for_rdma ? MANA_IB_CREATE_RNIC_CQ : 0;
	/* The oldest kernels, which have only Ethernet, give no answer. */
	resp.cqid = GDMA_NO_QUEUE_ID;
	err = (load_relaxed(&cq->rings) ? create_further : create_first)(ring, order, &cmd, &resp);
	if (err) {
		mana_buf_free(&ring->buf);
		return err;
	}
	ring->hw.id = resp.cqid;
	if (mana_cq_ring_is_rdma(ring))
		ring->hw.doorbells = context->doorbells;
	return 0;
}

/* A QP may do without a further ring that the firmware refused, so rings.c logs that case. */
static int explain_refusal(const struct mana_cq_ring *ring, int err)
{
	bool is_further = load_relaxed(&ring->cq->rings);

	if (is_further && err == EPROTO)
		return err;
	return mana_pinning_result(ring->cq->verbs.cq.context,
				   is_further ? MANA_CREATE_FURTHER_RING : MANA_CREATE_CQ,
				   ring->buf.bytes, err);
}

/*
 * Only the firmware knows its largest ring, and EPROTO is all that it says. A ring that is no
 * larger than max_cqe was refused for some other reason.
 */
int mana_cq_ring_create(struct mana_cq *cq, struct mana_cq_ring *ring,
			const struct mana_ring_order *order)
{
	struct mana_context *context = to_mana_context(cq->verbs.cq.context);
	uint32_t largest = load_relaxed(&context->largest_cq_ring);
	uint32_t most = largest ? max(largest, order->needed) : UINT32_MAX;
	uint32_t entries = min(order->entries, most);
	bool met_limit = false, asked_kernel;
	int err;

	while ((err = try_create(cq, ring, order, entries, &asked_kernel))) {
		bool may_be_limit = err == EPROTO && entries > context->limits.completions;

		if (entries == GDMA_CQ_MIN_ENTRIES ||
		    !(may_be_limit ||
		      ((err == ENOMEM || err == EPROTO) && entries > order->needed)))
			return asked_kernel ? explain_refusal(ring, err) : err;
		met_limit |= err == EPROTO;
		entries /= 2;
	}
	if (met_limit)
		store_relaxed(&context->largest_cq_ring, entries);
	return 0;
}

/*
 * ibv_cmd_destroy_cq() waits until the program has acknowledged as many events as one ring gave. It
 * acknowledges those of all rings together, so those of this ring are taken off its count.
 */
int mana_cq_ring_destroy(struct mana_cq_ring *ring)
{
	DECLARE_COMMAND_BUFFER(command, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, 2);
	struct ibv_cq *cq = &ring->cq->verbs.cq;
	struct ib_uverbs_destroy_cq_resp resp = {};
	int err;

	fill_attr_in_obj(command, UVERBS_ATTR_DESTROY_CQ_HANDLE, ring->handle);
	fill_attr_out_ptr(command, UVERBS_ATTR_DESTROY_CQ_RESP, &resp);
	err = execute_ioctl(cq->context, command);
	if (verbs_is_destroy_err(&err) && mana_destroy_result(cq->context, MANA_DESTROY_CQ, err))
		return err;

	pthread_mutex_lock(&cq->mutex);
	cq->comp_events_completed -= resp.comp_events_reported;
	cq->async_events_completed -= resp.async_events_reported;
	pthread_mutex_unlock(&cq->mutex);
	return 0;
}

void mana_cq_ring_hold(struct mana_cq_ring *ring)
{
	atomic_fetch_add(&ring->other_holders, 1);
}

void mana_cq_ring_release(struct mana_cq_ring *ring)
{
	if (ring && !atomic_fetch_sub(&ring->other_holders, 1)) {
		mana_buf_free(&ring->buf);
		free(ring);
	}
}

MANA_COLD void mana_cq_pass_milestone(struct mana_cq_ring *ring)
{
	gdma_cq_pass_milestone(&ring->hw);
	mana_lock(&ring->cq->event_lock);
	/* With CQEs since the last doorbell, any arm has had its event. */
	if (gdma_cq_keep_alive(&ring->hw))
		ring->cq->wants_event = ring->cq->may_be_armed = false;
	mana_unlock(&ring->cq->event_lock);
}

MANA_COLD void mana_cq_declare_overrun(struct mana_cq *cq)
{
	atomic_fetch_or(&cq->attention, MANA_CQ_OVERRUN);
}

MANA_COLD void mana_cq_log_overrun(struct mana_cq *cq)
{
	if (mana_cq_has_overrun(cq) && !atomic_load(&cq->batch_lock.held) &&
	    !atomic_exchange(&cq->overrun_logged, true))
		mana_log(
			cq->verbs.cq.context,
			"a CQ of %d completions has overrun: some are lost, so replace it with a larger one",
			cq->verbs.cq.cqe);
}

int mana_cq_poll_nothing(struct mana_cq *cq)
{
	if (likely(!mana_cq_has_overrun(cq)))
		return 0;
	mana_cq_log_overrun(cq);
	return -EOVERFLOW;
}
