// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Each loop is a function of its own and calls nothing, so that it runs in registers. CQEs that
 * follow each other from one queue are a *run*, which looks up its QP once.
 */
#include "rdma/usual.h"
#include "rdma/acks.h"
#include "rdma/receives.h"

const struct gdma_cqe *mana_take_receives(const struct mana_rdma_cq *cq,
					  const struct mana_cq_ring *ring,
					  const struct gdma_cqe *cqe, const struct gdma_cqe *end,
					  struct ibv_wc *wc)
{
	for (;;) {
		uint32_t trailer = gdma_cqe_trailer(cqe);
		struct mana_rdma_qp *qp = mana_qp_by_rq(cq, trailer);

		if (unlikely(!qp))
			return cqe;
		do {
			if (!mana_take_plain_receive(qp, ring, cqe, wc++) || ++cqe == end)
				return cqe;
		} while (gdma_cqe_trailer(cqe) == trailer);
	}
}

/* A run arms its next PSN once. */
const struct gdma_cqe *mana_take_answers(const struct mana_rdma_cq *cq,
					 const struct mana_cq_ring *ring,
					 const struct gdma_cqe *cqe, const struct gdma_cqe *end,
					 struct ibv_wc *wc)
{
	do {
		uint32_t trailer = gdma_cqe_trailer(cqe);
		struct mana_rdma_qp *qp = mana_qp_by_rq(cq, trailer);

		if (unlikely(!qp || !mana_takes_psn_cqes(&qp->sq, ring)) ||
		    !mana_take_answer(&qp->sq, cqe, wc))
			break;
		do
			wc++;
		while (++cqe != end && gdma_cqe_trailer(cqe) == trailer &&
		       mana_take_answer(&qp->sq, cqe, wc));
		mana_arm_psn(&qp->sq);
	} while (cqe != end);
	return cqe;
}
