/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The QP state machine and its attributes. The kernel neither checks nor remembers them. */
#ifndef MANA_QP_STATE_H
#define MANA_QP_STATE_H

#include "queue/context.h"

int mana_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int mana_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr);

#endif
