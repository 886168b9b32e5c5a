/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* All that a poll may have to do: answer alerts, serve the line, and take CQEs from the rings. */
#ifndef MANA_RDMA_DRAIN_H
#define MANA_RDMA_DRAIN_H

#include "rdma/cq.h"

MANA_INLINE uint32_t mana_attention(const struct mana_rdma_cq *cq, uint32_t reasons)
{
	return load_relaxed(&cq->base.attention) & reasons;
}

MANA_INLINE bool mana_needs_thorough_poll(const struct mana_rdma_cq *cq)
{
	return unlikely(mana_attention(cq, MANA_CQ_URGENT) | load_relaxed(&cq->base.has_backlog));
}

/* The next poll begins with the next ring that has a CQE, so that a busy one starves none. */
MANA_INLINE void mana_pass_turn(struct mana_rdma_cq *cq, struct mana_cq_ring *served)
{
	struct mana_cq_ring *ring = load_relaxed(&served->next);

	while (ring != served && gdma_cq_is_empty(&ring->hw))
		ring = load_relaxed(&ring->next);
	store_release(&cq->base.polled_ring, ring);
}

/* Each goes on with a poll that has filled from `first` up to `wc`, and releases the CQ's lock. */

int mana_poll_thoroughly(struct mana_rdma_cq *cq, const struct ibv_wc *first, struct ibv_wc *wc,
			 const struct ibv_wc *end);
/* For a CQ that needs no thorough poll */
int mana_poll_rings(struct mana_rdma_cq *cq, const struct ibv_wc *first, struct ibv_wc *wc,
		    const struct ibv_wc *end);

#endif
