/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs of WQs and indirection tables. */
#ifndef MANA_WQ_H
#define MANA_WQ_H

#include "queue/context.h"

struct ibv_wq *mana_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr);
int mana_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr);
int mana_destroy_wq(struct ibv_wq *wq);
struct ibv_rwq_ind_table *mana_create_rwq_ind_table(struct ibv_context *context,
						    struct ibv_rwq_ind_table_init_attr *attr);
int mana_destroy_rwq_ind_table(struct ibv_rwq_ind_table *table);

#endif
