/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How a QP enters ERR without being asked to.
 *
 * Microsoft's drivers then modify it to ERR as well. That is a kernel call, which cannot be made
 * under the CQ's lock. So the QP waits in the CQ's `untold` list, and each poll tells of one.
 */
#ifndef MANA_RDMA_FAILURE_H
#define MANA_RDMA_FAILURE_H

#include "rdma/qp.h"

/* Sends both queues to the flush, and returns whether that is news. No RESET may run meanwhile. */
bool mana_fail_queues(struct mana_rdma_qp *qp);
/* The same, unless the QP is in RESET, and the kernel is told later. Needs the lock of this CQ. */
void mana_fail_qp(struct mana_rdma_qp *qp, struct mana_rdma_cq *cq);
/* Records why, for the flush of that side, and fails the QP. Needs the lock of this CQ. */
void mana_fail_side(struct mana_side *side, struct mana_rdma_cq *cq, struct mana_failure failure);

/* Has a poll of the side's CQ log the QP's fault, if one waits. Needs the lock of that CQ. */
void mana_log_fault_after_poll(struct mana_side *side);

/* Makes at most one kernel command, and logs that QP's fault. The caller holds no lock. */
void mana_tell_kernel_of_a_failure(struct mana_rdma_cq *cq);
/* Needs the lock of the side's CQ. */
void mana_forget_to_tell(struct mana_side *side);

/* Logs a refusal. Needs the control mutex. */
int mana_modify_in_kernel(struct mana_rdma_qp *qp, struct ibv_qp_attr *attr, int mask);

#endif
