/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs of memory regions, memory windows and device memory. */
#ifndef MANA_MR_H
#define MANA_MR_H

#include "queue/context.h"

struct ibv_mr *mana_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access);
struct ibv_mr *mana_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access);
struct ibv_mr *mana_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access);
int mana_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *address, size_t length,
		  int access);
int mana_dereg_mr(struct verbs_mr *mr);
struct ibv_mw *mana_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int mana_dealloc_mw(struct ibv_mw *mw);
struct ibv_dm *mana_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
int mana_free_dm(struct ibv_dm *dm);

#endif
