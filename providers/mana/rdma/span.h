/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A *span* is the CQEs that a poll may take next: a load fence has covered them, and there is room
 * for a completion of each. Those that follow each other from one queue are a *run*.
 */
#ifndef MANA_RDMA_SPAN_H
#define MANA_RDMA_SPAN_H

#include <ccan/minmax.h>
#include <infiniband/verbs.h>

#include "hw/cq_ring.h"

struct mana_span {
	const struct gdma_cqe *cqe;
	const struct gdma_cqe *end;
	struct ibv_wc *wc; /* for the completion of `cqe` */
};

MANA_INLINE struct mana_span mana_fenced_span(const struct gdma_cq *ring,
					      const struct gdma_cqe *cqe, struct ibv_wc *wc,
					      size_t room)
{
	return (struct mana_span){ cqe, cqe + min_t(size_t, ring->fenced - cqe, room), wc };
}

/* With this, the compiler drops the loops of whatever takes a run. */
MANA_INLINE struct mana_span mana_lone_span(const struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	return (struct mana_span){ cqe, cqe + 1, wc };
}

/* Moves past a CQE and its completion. Returns whether the run of `trailer` goes on. */
MANA_INLINE bool mana_run_goes_on(struct mana_span *span, uint32_t trailer)
{
	span->wc++;
	return ++span->cqe != span->end && gdma_cqe_trailer(span->cqe) == trailer;
}

#endif
