/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a change of state, asked for or not, does to an RDMA QP: see struct mana_qp_ops. */
#ifndef MANA_RDMA_STATES_H
#define MANA_RDMA_STATES_H

#include "rdma/qp.h"

int mana_rdma_modify(struct mana_qp *base, struct ibv_qp_attr *attr, int mask,
		     enum ibv_qp_state from, enum ibv_qp_state to);
void mana_rdma_fail_if_device_gone(struct mana_qp *base);
int mana_rdma_destroy(struct mana_qp *base);
void mana_rdma_look_for_failure(struct mana_qp *base);
void mana_rdma_take_fatal_event(struct mana_qp *base);
void mana_rdma_fail(struct mana_qp *base);

#endif
