// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a change of state, asked for or not, does to the queues of an RC or UC QP. */
#include "qp.h"
#include "rdma_sends.h"

void mana_qp_lock_cqs(struct mana_qp *qp)
{
	struct mana_cq *send = qp->sq.queue.cq, *recv = qp->rq.queue.cq;
	bool send_first = (uintptr_t)send < (uintptr_t)recv;

	mana_lock(send_first ? &send->lock : &recv->lock);
	if (send != recv)
		mana_lock(send_first ? &recv->lock : &send->lock);
}

void mana_qp_unlock_cqs(struct mana_qp *qp)
{
	if (qp->sq.queue.cq != qp->rq.queue.cq)
		mana_unlock(&qp->rq.queue.cq->lock);
	mana_unlock(&qp->sq.queue.cq->lock);
}

static void lock_queues(struct mana_qp *qp)
{
	mana_lock(&qp->sq.queue.lock);
	mana_lock(&qp->rq.queue.lock);
}

static void unlock_queues(struct mana_qp *qp)
{
	mana_unlock(&qp->rq.queue.lock);
	mana_unlock(&qp->sq.queue.lock);
}

void mana_qp_stop_arming(struct mana_qp *qp)
{
	mana_lock(&qp->sq.queue.cq->lock);
	qp->sq.arms_psn = false;
	mana_unlock(&qp->sq.queue.cq->lock);
}

/* Arms at once, in case a poller had to leave it out. */
void mana_qp_resume_arming(struct mana_qp *qp)
{
	mana_lock(&qp->sq.queue.cq->lock);
	qp->sq.arms_psn = qp->verbs.qp.qp_type == IBV_QPT_RC;
	mana_sq_arm_psn(&qp->sq);
	mana_unlock(&qp->sq.queue.cq->lock);
}

static int modify_in_kernel(struct mana_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};

	return ibv_cmd_modify_qp(&qp->verbs.qp, attr, mask, &cmd, sizeof(cmd));
}

/* The error has stopped the QP already, so the flush need not depend on the kernel's answer. */
static void tell_kernel_of_error(struct mana_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	if (!qp->adapter_stopped)
		qp->adapter_stopped = !modify_in_kernel(qp, &attr, IBV_QP_STATE);
}

static void silence_posters(struct mana_qp *qp)
{
	mana_queue_silence(&qp->sq.queue);
	mana_queue_silence(&qp->rq.queue);
}

static void flush_queues(struct mana_qp *qp)
{
	mana_queue_fail(&qp->sq.queue);
	mana_queue_fail(&qp->rq.queue);
}

void mana_rdma_qp_fail(struct mana_qp *qp)
{
	lock_queues(qp);
	silence_posters(qp);
	unlock_queues(qp);
	tell_kernel_of_error(qp);
	flush_queues(qp);
}

/*
 * The poller holds a CQ's lock, so it must not wait for a modify or a poster. If there is one, the
 * kernel is left to learn of the error from the next modify.
 */
void mana_qp_fail_from_poll(struct mana_qp *qp)
{
	silence_posters(qp);
	if (!atomic_load(&qp->sq.queue.lock.held) && !atomic_load(&qp->rq.queue.lock.held) &&
	    !pthread_mutex_trylock(&qp->control)) {
		tell_kernel_of_error(qp);
		pthread_mutex_unlock(&qp->control);
	}
	flush_queues(qp);
}

static int enter_error(struct mana_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err = 0;

	/* Posters wait, so that no doorbell follows the kernel's call. */
	lock_queues(qp);
	if (!qp->adapter_stopped)
		err = mana_destroy_result(qp->pd->context, modify_in_kernel(qp, attr, mask));
	if (!err)
		silence_posters(qp);
	unlock_queues(qp);
	if (err)
		return err;
	qp->adapter_stopped = true;
	flush_queues(qp);
	return 0;
}

static void rewind_sends(struct mana_sq *sq)
{
	mana_queue_rewind(&sq->queue);
	sq->reads.position = sq->reads_rung = sq->retired_position = 0;
	sq->psn = sq->acked_psn = sq->acked = 0;
	store_relaxed(&sq->queue.retired_psn, 0);
	store_relaxed(&sq->trailer->left, 0);
	store_relaxed(&sq->trailer->right, 0);
}

static bool has_reported_error(struct mana_queue *queue)
{
	struct mana_failure failure = atomic_load(&queue->failure);

	return failure.reported && failure.vendor_error != RDMA_VENDOR_STOPPED;
}

/* Returns whether the adapter had reported a failure in a CQE. A modify to ERR is none. */
static bool forget_requests(struct mana_qp *qp)
{
	bool had_error;

	mana_qp_lock_cqs(qp);
	lock_queues(qp);
	had_error = has_reported_error(&qp->sq.queue) || has_reported_error(&qp->rq.queue);
	had_error |= mana_cq_purge(qp->sq.queue.cq, qp);
	if (qp->rq.queue.cq != qp->sq.queue.cq)
		had_error |= mana_cq_purge(qp->rq.queue.cq, qp);
	rewind_sends(&qp->sq);
	mana_queue_rewind(&qp->rq.queue);
	atomic_store(&qp->state, IBV_QPS_RESET);
	unlock_queues(qp);
	mana_qp_unlock_cqs(qp);
	return had_error;
}

static int reset(struct mana_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	int err;

	mana_qp_stop_arming(qp);
	lock_queues(qp);
	err = modify_in_kernel(qp, attr, mask);
	if (!err) {
		mana_sq_stop_credits(&qp->sq);
		atomic_store(&qp->sq.queue.mode, MANA_QUEUE_CLOSED);
		atomic_store(&qp->rq.queue.mode, MANA_QUEUE_CLOSED);
	}
	unlock_queues(qp);

	if (!err) {
		/*
		 * A QP_FATAL that is still on its way, perhaps in another thread's hands, must not
		 * fail the next connection. Ignoring one is safe only on an adapter that has shown
		 * that it reports errors in CQEs as well.
		 */
		if (forget_requests(qp) && !qp->fatal_event_read)
			qp->stale_fatal_events++;
		qp->fatal_event_read = false;
		qp->adapter_stopped = false;
	}
	mana_qp_resume_arming(qp);
	return err;
}

static void start_sending(struct mana_qp *qp, uint32_t psn)
{
	struct mana_sq *sq = &qp->sq;

	mana_lock(&sq->queue.lock);
	if (load_relaxed(&sq->queue.mode) == MANA_QUEUE_CLOSED) {
		mana_sq_set_mtu(sq, qp->attributes.path_mtu);
		mana_sq_start_credits(sq);
		sq->psn = sq->acked_psn = psn;
		store_relaxed(&sq->queue.retired_psn, psn);
		mana_queue_open(&sq->queue, MANA_QUEUE_LIVE);
		if (sq->arms_psn)
			mana_sq_ring_psn(sq, psn);
	}
	mana_unlock(&sq->queue.lock);
}

int mana_rdma_qp_modify(struct mana_qp *qp, struct ibv_qp_attr *attr, int mask,
			enum ibv_qp_state from, enum ibv_qp_state to)
{
	int err;

	if (to == IBV_QPS_RESET)
		return reset(qp, attr, mask);
	if (to == IBV_QPS_ERR)
		return enter_error(qp, attr, mask);

	err = modify_in_kernel(qp, attr, mask);
	if (err)
		return err;
	if (from == IBV_QPS_RESET)
		mana_queue_open(&qp->rq.queue, MANA_QUEUE_LIVE);
	if (from == IBV_QPS_RTR)
		start_sending(qp, mana_psn(attr->sq_psn));
	return 0;
}
