/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How a QP joins its two CQs, and leaves them. */
#ifndef MANA_RDMA_MEMBERS_H
#define MANA_RDMA_MEMBERS_H

#include "rdma/qp.h"

/*
 * Chooses the QP's rings and has `create` make it in the kernel, with their handles in the CQs that
 * it is given. After a failure the CQs are as they were.
 */
int mana_join_cqs(struct mana_rdma_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		  int (*create)(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr));
/* For a QP that the adapter no longer has */
void mana_leave_cqs(struct mana_rdma_qp *qp);
/* Makes the CQ forget the side's requests, and drop its CQEs from now on. Needs the CQ's lock. */
void mana_withdraw_side(struct mana_side *side);

#endif
