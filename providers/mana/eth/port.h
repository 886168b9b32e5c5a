/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MANA_ETH_PORT_H
#define MANA_ETH_PORT_H

#include "queue/domain.h"

/*
 * The kernel wants a raw queue's port at creation, where verbs has no field for it. By the
 * convention that DPDK follows, a parent domain's pd_context is the port, read as an integer.
 */
int mana_pd_port(struct ibv_pd *pd, uint8_t *port);

#endif
