/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The ibv_wr_*() API on a UD QP, where each request also needs ibv_wr_set_ud_addr(). */
#ifndef MANA_RDMA_POST_WR_DATAGRAM_H
#define MANA_RDMA_POST_WR_DATAGRAM_H

#include "rdma/qp.h"

void mana_rdma_offer_datagram_batches(struct mana_qp *base);

#endif
