/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs of protection domains, parent domains and thread domains. */
#ifndef MANA_PD_H
#define MANA_PD_H

#include "queue/context.h"

struct ibv_pd *mana_alloc_pd(struct ibv_context *context);
struct ibv_pd *mana_alloc_pd_with(struct ibv_context *context, uint32_t kernel_flags);
struct ibv_pd *mana_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr);
int mana_dealloc_pd(struct ibv_pd *pd);
struct ibv_td *mana_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr);
int mana_dealloc_td(struct ibv_td *td);

#endif
