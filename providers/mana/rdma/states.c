// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/states.h"
#include "rdma/acks.h"
#include "rdma/failure.h"
#include "rdma/last_acks.h"
#include "rdma/line.h"
#include "rdma/members.h"
#include "rdma/send.h"
#include "rdma/sort.h"
#include "rdma/watch.h"

static struct mana_lock *cq_lock(struct mana_side *side)
{
	return &mana_side_cq(side)->base.lock;
}

/*
 * No doorbell may follow the kernel's call that stops a QP, and no lock is held across that call.
 * Returns the index past the last send that the adapter has.
 */
static uint32_t pause_doorbells(struct mana_rdma_qp *qp)
{
	uint32_t announced = mana_queue_pause(&qp->sq.queue);

	mana_queue_pause(&qp->rq.base.queue);
	mana_share_await_dealer(&qp->rq.share);
	/* A poller may be arming a PSN. */
	mana_await_holder(cq_lock(&qp->sq.side));
	return announced;
}

/* For when the kernel has refused. It arms, in case a poller had to leave that out. */
static void resume_doorbells(struct mana_rdma_qp *qp)
{
	struct mana_rdma_sq *sq = &qp->sq;

	mana_rq_resume(&qp->rq.base);
	if (atomic_load(&qp->base.qp.state) != IBV_QPS_INIT)
		mana_share_fill(&qp->rq.share);
	mana_queue_lock(&sq->queue);
	if (mana_queue_mode(&sq->queue) == MANA_QUEUE_PAUSED && sq->queue.withheld) {
		sq->queue.withheld = 0;
		mana_announce_sends(sq, true);
	}
	mana_queue_change_mode(&sq->queue, MANA_QUEUE_PAUSED, MANA_QUEUE_LIVE);
	mana_queue_unlock(&sq->queue);

	/* Sorting first, or the answers to repeated arms would pile up in the ring. */
	mana_lock(cq_lock(&sq->side));
	mana_sort_ring(sq->queue.cq_ring);
	if (sq->is_reliable)
		mana_arm_psn(sq);
	mana_unlock(cq_lock(&sq->side));
}

static void sort_rings(struct mana_rdma_qp *qp)
{
	mana_lock_and_sort_ring(qp->sq.queue.cq_ring);
	mana_lock_and_sort_ring(qp->rq.base.queue.cq_ring);
}

static int stop_adapter(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	uint32_t announced = pause_doorbells(qp);
	int err;

	/* This also makes room for what the adapter may write when it stops. */
	sort_rings(qp);
	if (qp->sq.is_reliable)
		mana_collect_last_acks(qp, announced);
	err = mana_modify_in_kernel(qp, attr, mask);
	if (err)
		resume_doorbells(qp);
	else
		qp->adapter_stopped = true;
	return err;
}

/* For a QP that has failed. The SRQ's other QPs must not have to wait for a poll of its CQ. */
static void give_back_at_once(struct mana_rdma_qp *qp)
{
	struct mana_side *side = &qp->rq.side;

	if (!qp->rq.share.srq)
		return;
	mana_lock(cq_lock(side));
	if (mana_queue_mode(&qp->rq.base.queue) == MANA_QUEUE_FLUSHING) {
		mana_sort_ring(qp->rq.base.queue.cq_ring);
		mana_line_join_to_flush(mana_side_cq(side), side);
	}
	mana_unlock(cq_lock(side));
}

static int enter_error(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err = qp->adapter_stopped ? 0 : stop_adapter(qp, attr, mask);

	if (err)
		return err;
	mana_fail_queues(qp);
	give_back_at_once(qp);
	return 0;
}

static void rewind_side(struct mana_side *side)
{
	struct mana_queue *queue = mana_side_queue(side);

	mana_queue_lock(queue);
	mana_lock(cq_lock(side));
	mana_withdraw_side(side);
	mana_queue_rewind(queue);
	if (side->sends)
		mana_rewind_sends(&mana_side_qp(side)->sq);
	else
		mana_side_qp(side)->rq.sorted = 0;
	mana_unlock(cq_lock(side));
	mana_queue_unlock(queue);
}

static int reset(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err;

	pause_doorbells(qp);
	err = mana_modify_in_kernel(qp, attr, mask);
	if (err) {
		resume_doorbells(qp);
		return err;
	}
	/* From here on no poller fails the QP, once those at work have finished. */
	atomic_store(&qp->base.qp.state, IBV_QPS_RESET);
	mana_await_holder(cq_lock(&qp->rq.side));
	rewind_side(&qp->sq.side);
	rewind_side(&qp->rq.side);
	atomic_store(&qp->base.qp.failed, false);
	qp->adapter_stopped = false;
	return 0;
}

/*
 * The rings may still hold CQEs from before a RESET, or of a destroyed QP that had the same ids.
 * While the QP is in RESET they are dropped, so they must be read now.
 */
static void start_receiving(struct mana_rdma_qp *qp)
{
	sort_rings(qp);
	atomic_store(&qp->failure_counted, false);
	mana_queue_open(&qp->rq.base.queue, MANA_QUEUE_LIVE);
}

static void start_sending(struct mana_rdma_qp *qp, uint32_t psn, enum ibv_mtu mtu)
{
	struct mana_rdma_sq *sq = &qp->sq;

	mana_queue_lock(&sq->queue);
	if (mana_queue_mode(&sq->queue) == MANA_QUEUE_CLOSED) {
		mana_set_path_mtu(sq, mtu);
		sq->psn = sq->acked_psn = psn;
		store_relaxed(&sq->retired_psn, psn);
		mana_queue_open(&sq->queue, MANA_QUEUE_LIVE);
		if (sq->is_reliable)
			mana_arm_psn_before(sq, psn + rdma_psn(1));
	}
	mana_queue_unlock(&sq->queue);
}

/* A UD QP has no path, and is bound by its port. */
static int query_port_mtu(const struct mana_qp *qp, enum ibv_mtu *mtu)
{
	struct ibv_query_port cmd = {};
	struct ibv_port_attr port;
	int err = ibv_cmd_query_port(qp->pd->context, qp->attributes.port_num, &port, &cmd,
				     sizeof(cmd));

	if (!err)
		*mtu = port.active_mtu;
	return mana_kernel_result(qp->pd->context, MANA_QUERY_PORT, err);
}

int mana_rdma_modify(struct mana_qp *base, struct ibv_qp_attr *attr, int mask,
		     enum ibv_qp_state from, enum ibv_qp_state to)
{
	struct mana_rdma_qp *qp = to_rdma_qp(base);
	enum ibv_mtu mtu = base->attributes.path_mtu;
	int err;

	if (to == IBV_QPS_RESET)
		return reset(qp, attr, mask);
	if (to == IBV_QPS_ERR)
		return enter_error(qp, attr, mask);

	/* The first message may come before the kernel has answered. */
	if (to == IBV_QPS_RTR)
		mana_share_fill(&qp->rq.share);
	err = qp->sq.is_datagram && from == IBV_QPS_RTR ? query_port_mtu(base, &mtu) : 0;
	if (!err)
		err = mana_modify_in_kernel(qp, attr, mask);
	if (err)
		return err;

	if (mask & IBV_QP_QKEY)
		store_relaxed(&qp->qkey, attr->qkey);
	if (from == IBV_QPS_RESET)
		start_receiving(qp);
	if (from == IBV_QPS_RTR)
		start_sending(qp, rdma_psn(attr->sq_psn), mtu);
	return 0;
}

/*
 * From the kernel's answer on, the handle and ids may be another QP's. The control mutex cannot
 * cover that call, which waits for the thread that reads asynchronous events. Nor does this wait
 * for posters: the program may have left a batch open for good.
 */
static int destroy_in_kernel(struct mana_rdma_qp *qp)
{
	struct mana_qp *base = &qp->base.qp;
	bool was_stopped;
	int err;

	pthread_mutex_lock(&base->control);
	was_stopped = qp->adapter_stopped;
	qp->adapter_stopped = true;
	mana_queue_change_mode(&qp->sq.queue, MANA_QUEUE_LIVE, MANA_QUEUE_PAUSED);
	mana_queue_change_mode(&qp->rq.base.queue, MANA_QUEUE_LIVE, MANA_QUEUE_PAUSED);
	mana_share_await_dealer(&qp->rq.share);
	mana_await_holder(cq_lock(&qp->sq.side));
	/* The poller of a metered queue rings its doorbell. */
	if (qp->rq.base.window)
		mana_await_holder(cq_lock(&qp->rq.side));
	pthread_mutex_unlock(&base->control);

	err = mana_qp_destroy_in_kernel(base);
	if (err) {
		pthread_mutex_lock(&base->control);
		qp->adapter_stopped = was_stopped;
		resume_doorbells(qp);
		pthread_mutex_unlock(&base->control);
	}
	return err;
}

/* The adapter may read the bounce buffers until the QP is gone, so those come second. */
int mana_rdma_destroy(struct mana_qp *base)
{
	struct mana_rdma_qp *qp = to_rdma_qp(base);
	int err = destroy_in_kernel(qp);

	if (err)
		return err;
	err = mana_free_bounces(qp);
	if (err)
		mana_rdma_fail(base);
	return err;
}

void mana_rdma_look_for_failure(struct mana_qp *base)
{
	struct mana_rdma_qp *qp = to_rdma_qp(base);

	mana_screen_ring(qp->sq.queue.cq_ring);
	mana_screen_ring(qp->rq.base.queue.cq_ring);
}

void mana_rdma_fail(struct mana_qp *base)
{
	struct mana_rdma_qp *qp = to_rdma_qp(base);

	mana_lock(cq_lock(&qp->sq.side));
	mana_fail_qp(qp, mana_side_cq(&qp->sq.side));
	mana_unlock(cq_lock(&qp->sq.side));
}

/* If the device went during a modify, its loss passed over a QP that was still in RESET. */
void mana_rdma_fail_if_device_gone(struct mana_qp *base)
{
	if (atomic_load(&to_mana_context(base->pd->context)->device_gone))
		mana_rdma_fail(base);
}

/*
 * A QP_FATAL does not say which connection it is about, and may be read after a RESET. One whose
 * failure was also reported in a CQE has been dealt with, and must not fail the next connection.
 */
void mana_rdma_take_fatal_event(struct mana_qp *base)
{
	struct mana_rdma_qp *qp = to_rdma_qp(base);
	unsigned int awaited;

	mana_rdma_look_for_failure(base);
	awaited = atomic_load(&qp->awaited_fatal_events);
	while (awaited &&
	       !atomic_compare_exchange_weak(&qp->awaited_fatal_events, &awaited, awaited - 1))
		;
	if (!awaited)
		mana_rdma_fail(base);
	mana_tell_kernel_of_a_failure(mana_side_cq(&qp->sq.side));
	mana_tell_kernel_of_a_failure(mana_side_cq(&qp->rq.side));
	give_back_at_once(qp);
}
