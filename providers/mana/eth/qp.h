/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Raw Ethernet QPs. The kernel knows only their send queue, and no states. What only the verbs'
 * posting needs is set up on the way to RTS. So a program that drives the ring itself, and never
 * modifies the QP, pays for none of it.
 */
#ifndef MANA_ETH_QP_H
#define MANA_ETH_QP_H

#include "eth/receiver.h"
#include "eth/send_queue.h"
#include "queue/batch.h"

#define MANA_ETH_OPERATIONS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_TSO)

struct mana_eth_qp {
	struct mana_sender base;
	struct mana_eth_sq sq;
	struct mana_receiver receiver;
	uint8_t port;
	struct mana_buf ring;
};

static inline struct mana_eth_qp *to_eth_qp(struct mana_qp *qp)
{
	return container_of(qp, struct mana_eth_qp, base.qp);
}

bool mana_is_eth_qp(struct ibv_qp *qp);
int mana_eth_qp_create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created);

#endif
