/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The adapter reports a QP's failure in the CQ of one side, and the program may poll only that of
 * the other. So each CQ *watches* the rings in which the other sides of its QPs are.
 */
#ifndef MANA_RDMA_WATCH_H
#define MANA_RDMA_WATCH_H

#include "rdma/cq.h"

/* Once for each QP. Both need the mutex of `cq`, and do nothing for a ring of its own. */
int mana_watch_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring);
void mana_unwatch_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring);

/* Sorts the ring if it holds an error, which fails that QP. The caller holds no CQ's lock. */
void mana_screen_ring(struct mana_cq_ring *ring);
/* The same for the next few rings that the CQ watches */
void mana_screen_watched_rings(struct mana_rdma_cq *cq);

#endif
