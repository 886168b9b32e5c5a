/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Stages raw sends: checks one, then writes its WQE and slot where neither the adapter nor a poller
 * looks. Offloads need patched headers, which go out from a copy. Needs the send queue's lock.
 */
#ifndef MANA_ETH_SEND_H
#define MANA_ETH_SEND_H

#include "eth/qp.h"

/* Each takes its data from its own arguments, not from wr->sg_list, and returns 0 or an errno. */
int mana_eth_stage_send(struct mana_sender *sender, const struct ibv_send_wr *wr,
			const struct ibv_sge *sges, size_t count);
int mana_eth_stage_copy(struct mana_sender *sender, const struct ibv_send_wr *wr,
			const struct ibv_data_buf *pieces, size_t count);

#endif
