/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the completion of a UD receive says of where the datagram came from. */
#ifndef MANA_RDMA_ORIGIN_H
#define MANA_RDMA_ORIGIN_H

#include "rdma/qp.h"

#define MANA_GRH_BYTES sizeof(struct ibv_grh)

/*
 * For a receive that is not retired yet. It reads the program's buffer, so only a poll may call it:
 * a program that is closing down may have freed that.
 */
void mana_add_origin(struct ibv_wc *wc, const struct mana_rdma_qp *qp, struct mana_origin origin);

#endif
