/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Stands in for ARP and neighbour discovery: the adapters are each other's only neighbours. */
#ifndef STANDIN_NEIGHBOUR_H
#define STANDIN_NEIGHBOUR_H

#include <infiniband/verbs.h>

/* NULL if no adapter has that address. */
const uint8_t *neighbour_mac(const union ibv_gid *gid);
/*
 * Ends the program if libibverbs was loaded first. Its own lookup would then be the one that runs,
 * and would take the adapters' addresses for hosts of the real network.
 */
void neighbour_insist_on_own_lookup(void);

#endif
