/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Protection domains and parent domains, as the objects in them need them. */
#ifndef MANA_QUEUE_DOMAIN_H
#define MANA_QUEUE_DOMAIN_H

#include "queue/context.h"

struct mana_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A protection domain, or a parent domain over one */
struct mana_pd {
	struct ibv_pd ibv;
	uint32_t number;
	atomic_uint users; /* the program until it frees the domain, and each object in it */
	atomic_bool freed; /* by the program, whose allocator may be gone with it */
	/* pd is NULL unless this is a parent domain; so is each member that was not given. */
	struct ibv_parent_domain_init_attr parent;
};

static inline struct mana_pd *to_mana_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct mana_pd, ibv);
}

static inline struct mana_td *to_mana_td(struct ibv_td *td)
{
	return container_of(td, struct mana_td, ibv);
}

static inline bool mana_pd_is_single_threaded(struct ibv_pd *pd)
{
	return pd && to_mana_pd(pd)->parent.td;
}

void mana_pd_hold(struct ibv_pd *pd);
/* The last release frees the domain's memory. */
void mana_pd_release(struct ibv_pd *pd);

#endif
