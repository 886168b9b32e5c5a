// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "async.h"
#include "eth/wq.h"
#include "queue/qp.h"

static void lose_device(struct mana_context *context)
{
	struct mana_qp *qp;

	atomic_store(&context->device_gone, true);
	pthread_mutex_lock(&context->mutex);
	list_for_each(&context->qps, qp, context_link)
		if (qp->ops->fail)
			qp->ops->fail(qp);
	mana_fail_wqs(context);
	pthread_mutex_unlock(&context->mutex);
}

void mana_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	if (event->event_type == IBV_EVENT_QP_FATAL) {
		struct mana_qp *qp = to_mana_qp(event->element.qp);

		if (qp->ops->take_fatal_event)
			qp->ops->take_fatal_event(qp);
	} else if (event->event_type == IBV_EVENT_DEVICE_FATAL) {
		lose_device(to_mana_context(context));
	}
}
