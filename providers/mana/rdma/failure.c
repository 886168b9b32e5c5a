// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/failure.h"
#include "queue/flush.h"
#include "queue/path.h"
#include "rdma/acks.h"

bool mana_fail_queues(struct mana_rdma_qp *qp)
{
	if (atomic_exchange(&qp->base.qp.failed, true))
		return false;
	/* An SRQ deals under no lock of the queue's, which mana_queue_fail() would see. */
	if (qp->rq.share.srq) {
		atomic_store(&qp->rq.base.queue.mode, MANA_QUEUE_FLUSHING);
		mana_share_await_dealer(&qp->rq.share);
	}
	atomic_store(&qp->sq.side.failed_at, load_acquire(&qp->sq.queue.posted));
	atomic_store(&qp->rq.side.failed_at, load_acquire(&qp->rq.base.queue.posted));
	mana_queue_fail(&qp->sq.queue);
	mana_queue_fail(&qp->rq.base.queue);
	return true;
}

static bool is_in_reset(const struct mana_rdma_qp *qp)
{
	return atomic_load(&qp->base.qp.state) == IBV_QPS_RESET;
}

static struct mana_side *side_on(struct mana_rdma_qp *qp, struct mana_rdma_cq *cq)
{
	return mana_side_cq(&qp->sq.side) == cq ? &qp->sq.side : &qp->rq.side;
}

static void remember_to_tell(struct mana_side *side)
{
	struct mana_rdma_cq *cq = mana_side_cq(side);

	if (side->untold)
		return;
	side->untold = true;
	list_add(&cq->untold, &side->untold_link);
	atomic_fetch_or(&cq->base.attention, MANA_CQ_UNTOLD);
}

void mana_log_fault_after_poll(struct mana_side *side)
{
	if (mana_fault_awaits_log(&mana_side_qp(side)->base.qp.fault))
		remember_to_tell(side);
}

void mana_fail_qp(struct mana_rdma_qp *qp, struct mana_rdma_cq *cq)
{
	if (!is_in_reset(qp) && mana_fail_queues(qp))
		remember_to_tell(side_on(qp, cq));
}

/* Finds the request that the flush will blame, if any. Needs the lock of the side's CQ. */
static bool find_culprit(struct mana_side *side, struct mana_failure failure, uint32_t *index)
{
	const struct mana_queue *queue = mana_side_queue(side);
	const struct mana_rdma_qp *qp = mana_side_qp(side);
	uint32_t posted = load_acquire(&queue->posted);
	const struct mana_rdma_sq *sq = &qp->sq;

	*index = side->sends ? sq->acked : load_relaxed(&queue->retired) + qp->rq.sorted;
	if (side->flushing || failure.status == IBV_WC_WR_FLUSH_ERR || *index == posted)
		return false;
	if (failure.names_psn &&
	    failure.psn - sq->acked_psn <= mana_end_psn(sq, posted - 1) - sq->acked_psn)
		while (*index != posted && !is_before(failure.psn, mana_end_psn(sq, *index)))
			++*index;
	return *index != posted;
}

static void note_fault(struct mana_side *side, struct mana_rdma_cq *cq, struct mana_failure failure)
{
	struct mana_rdma_qp *qp = mana_side_qp(side);
	uint32_t index = 0;
	bool has_culprit = mana_side_cq(side) == cq && find_culprit(side, failure, &index);

	mana_fault_note(&qp->base.qp, failure.vendor_error, mana_vendor_error(failure.vendor_error),
			has_culprit ? mana_side_queue(side) : NULL, index);
	mana_log_fault_after_poll(side_on(qp, cq));
}

void mana_fail_side(struct mana_side *side, struct mana_rdma_cq *cq, struct mana_failure failure)
{
	struct mana_failure none = {};

	if (is_in_reset(mana_side_qp(side)))
		return;
	/* A stopped queue only follows from a fault, or from the program's own move to ERR. */
	if (mana_log_is_on() && failure.vendor_error != RDMA_VENDOR_STOPPED)
		note_fault(side, cq, failure);
	atomic_compare_exchange_strong(&side->failure, &none, failure);
	if (mana_side_cq(side) == cq)
		store_relaxed(&mana_side_queue(side)->accepts_from, NULL);
	mana_fail_qp(mana_side_qp(side), cq);
}

void mana_forget_to_tell(struct mana_side *side)
{
	struct mana_rdma_cq *cq = mana_side_cq(side);

	if (!side->untold)
		return;
	side->untold = false;
	list_del(&side->untold_link);
	if (list_empty(&cq->untold))
		atomic_fetch_and(&cq->base.attention, ~MANA_CQ_UNTOLD);
}

/*
 * Returns with the QP's control mutex held, which also keeps the QP from being destroyed. A poller
 * must not wait for that, nor for a poster whose doorbell could follow the kernel's call.
 */
static struct mana_rdma_qp *claim_untold(struct mana_rdma_cq *cq)
{
	struct mana_side *side;

	while ((side = list_top(&cq->untold, struct mana_side, untold_link))) {
		struct mana_rdma_qp *qp = mana_side_qp(side);

		if (atomic_load(&qp->sq.queue.lock.held) ||
		    atomic_load(&qp->rq.base.queue.lock.held) ||
		    pthread_mutex_trylock(&qp->base.qp.control)) {
			list_del(&side->untold_link);
			list_add_tail(&cq->untold, &side->untold_link);
			break;
		}
		mana_forget_to_tell(side);
		if (!qp->adapter_stopped || mana_fault_awaits_log(&qp->base.qp.fault))
			return qp;
		pthread_mutex_unlock(&qp->base.qp.control);
	}
	return NULL;
}

static int modify(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};

	return ibv_cmd_modify_qp(&qp->base.qp.verbs.qp, attr, mask, &cmd, sizeof(cmd));
}

/* The error has stopped the QP already, so the flush does not depend on the kernel's answer. */
void mana_tell_kernel_of_a_failure(struct mana_rdma_cq *cq)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };
	struct mana_rdma_qp *qp;

	if (!(load_relaxed(&cq->base.attention) & MANA_CQ_UNTOLD))
		return;
	mana_lock(&cq->base.lock);
	qp = claim_untold(cq);
	mana_unlock(&cq->base.lock);
	if (!qp)
		return;
	/* This CQ may have heard only that the QP stopped, and the other one why. */
	if (mana_log_is_on() && !qp->adapter_stopped)
		qp->base.qp.ops->look_for_failure(&qp->base.qp);
	mana_fault_log(&qp->base.qp);
	if (!qp->adapter_stopped)
		qp->adapter_stopped = !modify(qp, &attr, IBV_QP_STATE);
	pthread_mutex_unlock(&qp->base.qp.control);
}

int mana_modify_in_kernel(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_context *context = qp->base.qp.pd->context;
	int err = modify(qp, attr, mask);

	/* A QP that is gone has stopped. */
	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_ERR &&
	    mana_object_is_gone(context, err))
		return 0;
	if (err && (mask & IBV_QP_AV) &&
	    mana_blame_path(context, "ibv_modify_qp", &attr->ah_attr, err))
		return err;
	return mana_kernel_result(context, MANA_MODIFY_QP, err);
}
