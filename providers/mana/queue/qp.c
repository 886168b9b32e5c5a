// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>
#include <util/util.h>

#include "queue/buf.h"
#include "queue/qp.h"

void *mana_qp_alloc(size_t bytes, const struct mana_qp_ops *ops,
		    const struct ibv_qp_init_attr_ex *attr)
{
	struct mana_qp *qp = mana_alloc_object(bytes);

	if (!qp)
		return NULL;
	qp->ops = ops;
	pthread_mutex_init(&qp->control, NULL);
	qp->signals_all = attr->sq_sig_all;
	qp->cap = attr->cap;
	qp->cap.max_inline_data = align(attr->cap.max_inline_data, MANA_CACHE_LINE);
	qp->pd = attr->pd;
	mana_pd_hold(qp->pd);
	return qp;
}

void mana_qp_free(struct mana_qp *qp)
{
	/* This also waits for a poller that is logging the fault. */
	if (atomic_load(&qp->fault.stage) != MANA_FAULT_NONE) {
		pthread_mutex_lock(&qp->control);
		mana_fault_log(qp);
		pthread_mutex_unlock(&qp->control);
	}
	pthread_mutex_destroy(&qp->control);
	mana_pd_release(qp->pd);
	free(qp);
}

struct ibv_qp_init_attr_ex mana_qp_attr_for_kernel(const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp_init_attr_ex copy = {};

	/* An older program's structure may end before the members that its mask does not name. */
	memcpy(&copy, attr, offsetof(struct ibv_qp_init_attr_ex, xrcd));
	copy.comp_mask = IBV_QP_INIT_ATTR_PD;
	copy.srq = NULL;
	copy.cap.max_inline_data = 0;
	return copy;
}

int mana_qp_destroy_in_kernel(struct mana_qp *qp)
{
	int err;

	if (qp->destroyed_in_kernel)
		return 0;
	err = mana_destroy_result(qp->pd->context, MANA_DESTROY_QP,
				  ibv_cmd_destroy_qp(&qp->verbs.qp));
	qp->destroyed_in_kernel = !err;
	return err;
}
