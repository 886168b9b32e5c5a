// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Asynchronous events, which on some kernels are the only sign of an error. */
#include "qp.h"
#include "wq.h"

static void fail_qp(struct mana_qp *qp)
{
	if (mana_qp_state(qp) == IBV_QPS_RESET)
		return;
	if (qp->kind == MANA_QP_RDMA)
		mana_rdma_qp_fail(qp);
	else if (qp->kind == MANA_QP_RAW)
		mana_queue_fail(&qp->sq.queue);
}

static void qp_died(struct mana_qp *qp)
{
	pthread_mutex_lock(&qp->control);
	if (qp->stale_fatal_events) {
		qp->stale_fatal_events--;
	} else {
		qp->fatal_event_read = mana_qp_state(qp) != IBV_QPS_RESET;
		fail_qp(qp);
	}
	pthread_mutex_unlock(&qp->control);
}

static void device_died(struct mana_context *context)
{
	struct mana_qp *qp;
	struct mana_wq *wq;

	atomic_store(&context->device_gone, true);
	pthread_mutex_lock(&context->mutex);
	list_for_each(&context->qps, qp, context_link) {
		/* A raw QP's modify takes the context's mutex, and its flush needs no other. */
		if (qp->kind == MANA_QP_RDMA)
			pthread_mutex_lock(&qp->control);
		fail_qp(qp);
		if (qp->kind == MANA_QP_RDMA)
			pthread_mutex_unlock(&qp->control);
	}
	list_for_each(&context->wqs, wq, context_link)
		mana_queue_fail(&wq->rq.queue);
	pthread_mutex_unlock(&context->mutex);
}

void mana_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	if (event->event_type == IBV_EVENT_QP_FATAL)
		qp_died(to_mana_qp(event->element.qp));
	else if (event->event_type == IBV_EVENT_DEVICE_FATAL)
		device_died(to_mana_context(context));
}
