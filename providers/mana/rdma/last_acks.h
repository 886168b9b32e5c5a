/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * One PSN is armed at a time, so an unpolled CQ knows only of the first send that has finished. A
 * QP that goes to ERR would flush the others, though they arrived. This asks the adapter first.
 */
#ifndef MANA_RDMA_LAST_ACKS_H
#define MANA_RDMA_LAST_ACKS_H

#include "rdma/qp.h"

/*
 * For a paused RC queue, of whose requests the adapter has those before `announced`. The answer to
 * the last arm may come later, but before the kernel has stopped the QP.
 */
void mana_collect_last_acks(struct mana_rdma_qp *qp, uint32_t announced);

#endif
