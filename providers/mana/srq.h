/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs of shared receive queues, which a context has only if it was asked to. */
#ifndef MANA_SRQ_H
#define MANA_SRQ_H

#include "queue/context.h"

struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr);
int mana_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int mana_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int mana_destroy_srq(struct ibv_srq *srq);
int mana_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif
