/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MANA_WQ_H
#define MANA_WQ_H

#include "queue.h"

/* The adapter has a WQ only while an RSS QP uses it, and only once: that consumes its ring. */
enum mana_wq_binding {
	MANA_WQ_FRESH,
	MANA_WQ_BOUND,
	MANA_WQ_SPENT,
};

struct mana_wq {
	struct ibv_wq ibv;
	struct mana_rq rq;
	enum mana_wq_binding binding; /* under the queue's lock */
	struct mana_buf buf;
	struct list_node context_link;
};

static inline struct mana_wq *to_mana_wq(struct ibv_wq *wq)
{
	return container_of(wq, struct mana_wq, ibv);
}

struct ibv_wq *mana_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr);
int mana_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr);
int mana_destroy_wq(struct ibv_wq *wq);
int mana_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int mana_check_ethernet_cq(struct ibv_cq *cq);
void mana_wq_bind(struct mana_wq *wq, uint32_t id, uint32_t cq_id);
void mana_wq_begin_unbind(struct mana_wq *wq);
void mana_wq_end_unbind(struct mana_wq *wq, bool unbound);

struct ibv_rwq_ind_table *mana_create_rwq_ind_table(struct ibv_context *context,
						    struct ibv_rwq_ind_table_init_attr *attr);
int mana_destroy_rwq_ind_table(struct ibv_rwq_ind_table *table);

#endif
