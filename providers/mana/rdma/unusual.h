/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Takes any CQE, and so those that usual.h leaves. What is no plain success is sorted. Each needs
 * the CQ's lock, an empty line and room for a completion, and returns the end of what it filled.
 */
#ifndef MANA_RDMA_UNUSUAL_H
#define MANA_RDMA_UNUSUAL_H

#include "rdma/qp.h"

/* For a fenced CQE, which it does not consume. `qp` is what mana_qp_by_rq() gave for it. */
struct ibv_wc *mana_take_cqe(struct mana_cq_ring *ring, struct mana_rdma_qp *qp,
			     const struct gdma_cqe *cqe, struct ibv_wc *wc,
			     const struct ibv_wc *end);
/* Takes the fenced CQEs from `cqe` on, and consumes all up to where it stops. */
struct ibv_wc *mana_take_fenced(struct mana_cq_ring *ring, const struct gdma_cqe *cqe,
				struct ibv_wc *wc, const struct ibv_wc *end);

#endif
