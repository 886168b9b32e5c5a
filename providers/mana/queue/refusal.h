/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the kernel's errno means for the command that it refused. */
#ifndef MANA_QUEUE_REFUSAL_H
#define MANA_QUEUE_REFUSAL_H

#include <infiniband/verbs.h>

enum mana_command {
	MANA_OPEN_DEVICE,
	MANA_MAP_DOORBELLS,
	MANA_QUERY_DEVICE,
	MANA_QUERY_PORT,
	MANA_QUERY_GID,
	MANA_ALLOC_PD,
	MANA_REG_MR,
	MANA_REG_DMABUF_MR,
	MANA_REG_DM_MR,
	MANA_REG_BOUNCE,
	MANA_ALLOC_MW,
	MANA_ALLOC_DM,
	MANA_CREATE_CQ,
	MANA_CREATE_FURTHER_RING,
	MANA_CREATE_RDMA_QP,
	MANA_CREATE_RAW_QP,
	MANA_CREATE_RSS_QP,
	MANA_CREATE_WQ,
	MANA_CREATE_TABLE,
	MANA_MODIFY_QP,
	MANA_MAP_QUEUE,
	MANA_DEALLOC_PD,
	MANA_DEREG_MR,
	MANA_DEREG_BOUNCE,
	MANA_DEALLOC_MW,
	MANA_FREE_DM,
	MANA_DESTROY_CQ,
	MANA_DESTROY_QP,
	MANA_DESTROY_WQ,
	MANA_DESTROY_TABLE,
};

/* Returns `err`. Unless that is 0, it also logs it and sets errno. `bytes` were to be pinned. */
int mana_pinning_result(struct ibv_context *context, enum mana_command command, size_t bytes,
			int err);

/* The same, for a command that pins nothing */
static inline int mana_kernel_result(struct ibv_context *context, enum mana_command command,
				     int err)
{
	return mana_pinning_result(context, command, 0, err);
}

#endif
