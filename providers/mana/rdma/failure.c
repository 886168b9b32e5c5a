// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/failure.h"
#include "queue/flush.h"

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

void mana_fail_qp(struct mana_rdma_qp *qp, struct mana_rdma_cq *cq)
{
	struct mana_side *side = mana_side_cq(&qp->sq.side) == cq ? &qp->sq.side : &qp->rq.side;

	if (is_in_reset(qp) || !mana_fail_queues(qp))
		return;
	side->untold = true;
	list_add(&cq->untold, &side->untold_link);
	atomic_fetch_or(&cq->base.attention, MANA_CQ_UNTOLD);
}

void mana_fail_side(struct mana_side *side, struct mana_rdma_cq *cq, struct mana_failure failure)
{
	struct mana_failure none = {};

	if (is_in_reset(mana_side_qp(side)))
		return;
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
		if (!qp->adapter_stopped)
			return qp;
		pthread_mutex_unlock(&qp->base.qp.control);
	}
	return NULL;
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
	qp->adapter_stopped = !mana_modify_in_kernel(qp, &attr, IBV_QP_STATE);
	pthread_mutex_unlock(&qp->base.qp.control);
}

int mana_modify_in_kernel(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};

	return ibv_cmd_modify_qp(&qp->base.qp.verbs.qp, attr, mask, &cmd, sizeof(cmd));
}
