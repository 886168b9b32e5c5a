/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Both APIs for posting raw sends. */
#ifndef MANA_ETH_POST_H
#define MANA_ETH_POST_H

#include "eth/qp.h"

int mana_eth_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
void mana_eth_offer_send_batches(struct mana_qp *base);

#endif
