/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The rings that each type of QP has, and the command that hands them to the kernel. */
#ifndef MANA_RDMA_QP_RINGS_H
#define MANA_RDMA_QP_RINGS_H

#include "rdma/qp.h"

/* All the rings lie in one buffer, which the caller frees even if this fails. */
int mana_create_in_kernel(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr);

#endif
