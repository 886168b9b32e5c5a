/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The ibv_wr_*() API: what queue/batch.h leaves to the transport, and its plain requests. */
#ifndef MANA_RDMA_POST_WR_H
#define MANA_RDMA_POST_WR_H

#include "rdma/qp.h"

MANA_INLINE struct mana_rdma_qp *ex_to_rdma_qp(struct ibv_qp_ex *qp)
{
	return to_rdma_qp(ex_to_mana_qp(qp));
}

void mana_rdma_offer_send_batches(struct mana_qp *base);

/* For UD to build on: all but the short cuts for plain requests, and ibv_wr_complete() */
void mana_rdma_offer_general_batches(struct mana_qp *base);
int mana_rdma_complete_batch(struct ibv_qp_ex *qp_ex);

#endif
