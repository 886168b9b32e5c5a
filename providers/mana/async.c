// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "async.h"
#include "eth/wq.h"
#include "queue/qp.h"

static void lose_device(struct mana_context *context)
{
	struct mana_qp *qp;

	if (!atomic_exchange(&context->device_gone, true))
		mana_log(
			&context->verbs.context,
			"the adapter was reset or removed, and every QP has failed: close the device, and open it again");
	pthread_mutex_lock(&context->mutex);
	list_for_each(&context->qps, qp, context_link)
		if (qp->ops->fail)
			qp->ops->fail(qp);
	mana_fail_wqs(context);
	pthread_mutex_unlock(&context->mutex);
}

/* The event gives no reason. A CQE may have, unless the kernel or the firmware lacks those. */
static void log_fatal_event(struct mana_qp *qp, bool had_failed)
{
	if (qp->ops->look_for_failure)
		qp->ops->look_for_failure(qp);
	if (atomic_load(&qp->fault.stage) != MANA_FAULT_NONE)
		mana_fault_try_to_log(qp);
	else if (!had_failed && mana_qp_state(qp) == IBV_QPS_ERR)
		mana_log(
			qp->pd->context,
			"QP %#x failed, and the adapter gave no reason: check its keys, the sizes of receives, and that the peer answers",
			qp->verbs.qp.qp_num);
}

static void take_fatal_event(struct mana_qp *qp)
{
	bool had_failed = mana_qp_state(qp) == IBV_QPS_ERR;

	if (qp->ops->take_fatal_event)
		qp->ops->take_fatal_event(qp);
	if (mana_log_is_on())
		log_fatal_event(qp, had_failed);
}

void mana_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	if (event->event_type == IBV_EVENT_QP_FATAL) {
		take_fatal_event(to_mana_qp(event->element.qp));
	} else if (event->event_type == IBV_EVENT_DEVICE_FATAL) {
		lose_device(to_mana_context(context));
	}
}
