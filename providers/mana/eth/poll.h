/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Both polling APIs. A dropped or truncated packet fails its own request and no other. */
#ifndef MANA_ETH_POLL_H
#define MANA_ETH_POLL_H

#include "eth/cq.h"

int mana_eth_poll(struct ibv_cq *cq, int max, struct ibv_wc *wc);
void mana_eth_offer_poll_batches(struct ibv_cq_ex *cq);
/* Passes the CQEs that give no completion, up to the first that does. Needs the CQ's lock. */
void mana_eth_skip_silent_cqes(struct mana_eth_cq *cq);

#endif
