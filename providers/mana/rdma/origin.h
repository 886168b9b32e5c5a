/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the completion of a UD receive says of where the datagram came from. */
#ifndef MANA_RDMA_ORIGIN_H
#define MANA_RDMA_ORIGIN_H

#include "rdma/qp.h"

/* For a CQE that names the receive at `position`, which must not be retired yet */
struct mana_origin mana_read_origin(const struct mana_rdma_qp *qp, const struct gdma_cqe *cqe,
				    uint32_t position);

static inline void mana_add_origin(struct ibv_wc *wc, struct mana_origin origin)
{
	wc->wc_flags |= IBV_WC_GRH;
	wc->src_qp = origin.qp_num;
	wc->sl = origin.network;
}

#endif
