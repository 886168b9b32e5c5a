/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The ibv_wr_*() API: what queue/batch.h leaves to the transport, and its plain requests. */
#ifndef MANA_RDMA_POST_WR_H
#define MANA_RDMA_POST_WR_H

#include "rdma/qp.h"

void mana_rdma_offer_send_batches(struct mana_qp *base);

#endif
