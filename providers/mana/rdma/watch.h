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

/*
 * Most CQs watch one ring for life, and an empty poll looks at that one with no lock. So a CQ holds
 * the memory of the first ring that it watches until it is destroyed itself.
 */
void mana_confirm_watch(struct mana_rdma_cq *cq, struct mana_cq_ring *ring);

/* Where the last look at the ring ended. Needs no lock. */
MANA_INLINE uint32_t mana_first_unscreened(const struct mana_rdma_ring *ring, uint32_t passed)
{
	uint32_t index = load_relaxed(&ring->screened);

	/* The poller is less than a lap past its milestone, and the adapter at most one more. */
	return index - passed > 2 * ring->base.hw.entries ? passed : index;
}

MANA_INLINE bool mana_sole_watch_is_quiet(const struct mana_rdma_cq *cq)
{
	const struct mana_rdma_ring *ring = load_acquire(&cq->sole_watch);

	return ring &&
	       gdma_cq_age_at(&ring->base.hw,
			      mana_first_unscreened(ring, load_relaxed(&ring->base.hw.passed))) ==
		       GDMA_CQE_AWAITED;
}

/* Sorts the ring if it holds an error, which fails that QP. The caller holds no CQ's lock. */
void mana_screen_ring(struct mana_cq_ring *ring);
/* The same for the next few rings that the CQ watches */
void mana_screen_watched_rings(struct mana_rdma_cq *cq);

#endif
