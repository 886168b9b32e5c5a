/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Takes the *usual* CQEs, which give exactly one completion each: a plain receive's, and the answer
 * to a PSN arm. Needs the CQ's lock, and an empty line.
 */
#ifndef MANA_RDMA_USUAL_H
#define MANA_RDMA_USUAL_H

#include "rdma/cqe.h"
#include "rdma/qp.h"

/* NULL for a CQE from an SQ too, since no key of this map has that bit. */
MANA_INLINE struct mana_rdma_qp *mana_qp_by_rq(const struct mana_rdma_cq *cq, uint32_t trailer)
{
	return mana_id_map_find(&cq->qps_by_rq, rdma_qp_key(trailer));
}

/*
 * Takes CQEs from `cqe` on, before `end`, and returns the first that it left. They must be fenced,
 * and each must have room in `wc`.
 */
const struct gdma_cqe *mana_take_receives(const struct mana_rdma_cq *cq,
					  const struct mana_cq_ring *ring,
					  const struct gdma_cqe *cqe, const struct gdma_cqe *end,
					  struct ibv_wc *wc);
const struct gdma_cqe *mana_take_answers(const struct mana_rdma_cq *cq,
					 const struct mana_cq_ring *ring,
					 const struct gdma_cqe *cqe, const struct gdma_cqe *end,
					 struct ibv_wc *wc);

/* Takes both kinds, of the CQEs that a peek has fenced. Returns how many, and consumes none. */
MANA_INLINE size_t mana_take_usual(const struct mana_rdma_cq *cq, const struct mana_cq_ring *ring,
				   struct ibv_wc *wc, size_t room)
{
	const struct gdma_cqe *first = ring->hw.next, *cqe = first, *before;
	const struct gdma_cqe *end = first + min_t(size_t, ring->hw.fenced - first, room);

	do {
		before = cqe;
		cqe = (rdma_cqe_type(cqe) == RDMA_CQE_PSN_REACHED
			       ? mana_take_answers
			       : mana_take_receives)(cq, ring, cqe, end, wc + (cqe - first));
	} while (cqe != end && cqe != before);
	return cqe - first;
}

#endif
