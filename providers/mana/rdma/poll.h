/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Both polling APIs. */
#ifndef MANA_RDMA_POLL_H
#define MANA_RDMA_POLL_H

#include "rdma/cq.h"

int mana_rdma_poll(struct ibv_cq *cq, int max, struct ibv_wc *wc);
int mana_rdma_poll_elsewhere(struct ibv_cq *cq, int max, struct ibv_wc *wc);
void mana_rdma_offer_poll_batches(struct ibv_cq_ex *cq);

#endif
