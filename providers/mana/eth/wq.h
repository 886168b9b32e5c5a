/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ethernet receive queues. */
#ifndef MANA_ETH_WQ_H
#define MANA_ETH_WQ_H

#include "queue/receive.h"

/* The adapter has a WQ only while an RSS QP uses it, and only once: that consumes its ring. */
enum mana_wq_binding {
	MANA_WQ_FRESH,
	MANA_WQ_BOUND,
	MANA_WQ_SPENT,
};

struct mana_wq {
	struct ibv_wq ibv;
	struct mana_rq rq;
	_Atomic(enum mana_wq_binding) binding;
	atomic_uint table_entries; /* that name it */
	struct mana_buf ring;
	struct list_node context_link;
};

static inline struct mana_wq *to_mana_wq(struct ibv_wq *wq)
{
	return container_of(wq, struct mana_wq, ibv);
}

int mana_wq_create(const struct ibv_wq_init_attr *attr, struct mana_wq **created);
int mana_wq_destroy(struct mana_wq *wq);
/* The kernel has no such command: a WQ is ready from the moment that an RSS QP uses it. */
int mana_wq_change_state(struct mana_wq *wq, enum ibv_wq_state state);
/* For when the device is gone. Needs the context's mutex. */
void mana_fail_wqs(struct mana_context *context);

void mana_wq_bind(struct mana_wq *wq, uint32_t id, uint32_t cq_id);
/* These two go around the kernel call that destroys the RSS QP. */
void mana_wq_begin_unbind(struct mana_wq *wq);
void mana_wq_end_unbind(struct mana_wq *wq, bool unbound);

#endif
