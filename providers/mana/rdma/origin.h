/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the completion of a UD receive says of where the datagram came from. */
#ifndef MANA_RDMA_ORIGIN_H
#define MANA_RDMA_ORIGIN_H

#include "rdma/cqe.h"
#include "rdma/qp.h"

#define MANA_GRH_BYTES sizeof(struct ibv_grh)

/*
 * A UD QP has this bit in its key in `qps_by_rq`. So the short cuts for RC and UC do not find it,
 * and no CQE can complete one of its receives without an origin.
 */
#define MANA_DATAGRAM_KEY 1U

MANA_INLINE struct mana_rdma_qp *mana_datagram_qp_by_rq(const struct mana_rdma_cq *cq,
							uint32_t trailer)
{
	return mana_id_map_find(&cq->qps_by_rq, rdma_qp_key(trailer) | MANA_DATAGRAM_KEY);
}

MANA_INLINE struct mana_origin mana_read_origin(const struct gdma_cqe *cqe,
						const struct mana_recv_slot *slot)
{
	return (struct mana_origin){ gdma_cqe_word(cqe, RDMA_CQE_SOURCE_QP) & GDMA_QUEUE_ID,
				     slot->position };
}

/*
 * For a receive that is not retired yet. It reads the program's buffer, so only a poll may call it:
 * a program that is closing down may have freed that.
 */
void mana_add_origin(struct ibv_wc *wc, const struct mana_rdma_qp *qp, struct mana_origin origin);

#endif
