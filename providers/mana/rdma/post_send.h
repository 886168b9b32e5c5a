/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* ibv_post_send() */
#ifndef MANA_RDMA_POST_SEND_H
#define MANA_RDMA_POST_SEND_H

#include "rdma/qp.h"

int mana_rdma_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mana_rdma_post_datagrams(struct ibv_qp *qp, struct ibv_send_wr *wr,
			     struct ibv_send_wr **bad_wr);

#endif
