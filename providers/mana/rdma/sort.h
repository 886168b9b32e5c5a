/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Sorting takes CQEs out of a ring and notes each in its queue, for a later poll to report. Nothing
 * in a CQE is trusted: one that names no outstanding request is dropped. Needs the CQ's lock.
 */
#ifndef MANA_RDMA_SORT_H
#define MANA_RDMA_SORT_H

#include "rdma/cq.h"

/*
 * Each answer to a PSN arm leads to another arm, and an adapter that reports NAKs can answer those
 * as fast as they are made. So a reader that meets CQEs of no use takes only this many more: all
 * that are written now, and a few answers.
 */
static inline int mana_patience(const struct mana_cq_ring *ring)
{
	return gdma_cq_unread(&ring->hw) + GDMA_CQ_FENCE_SPAN;
}

/* Returns false for an answer to a PSN arm that tells of no progress. */
bool mana_sort_cqe(struct mana_cq_ring *ring, const struct gdma_cqe *cqe);
void mana_sort_ring(struct mana_cq_ring *ring);
void mana_sort_rings(struct mana_rdma_cq *cq);
/* This one takes the lock itself, unless the ring is empty. */
void mana_lock_and_sort_ring(struct mana_cq_ring *ring);

void mana_rdma_pass_milestone(struct mana_cq_ring *ring);

MANA_INLINE void mana_rdma_consume(struct mana_cq_ring *ring, const struct gdma_cqe *cqe)
{
	if (gdma_cq_consume(&ring->hw, cqe))
		mana_rdma_pass_milestone(ring);
}

#endif
