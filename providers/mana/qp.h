/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs that create, destroy and post to QPs. A QP's transport is chosen here, by its type. */
#ifndef MANA_QP_H
#define MANA_QP_H

#include "queue/context.h"

struct ibv_qp *mana_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
struct ibv_qp *mana_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int mana_destroy_qp(struct ibv_qp *qp);
int mana_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mana_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif
