/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the experimental patch for UD adds to mana_ib's ABI. It is here, under names of its own,
 * because no rdma-core has it in mana-abi.h.
 */
#ifndef MANA_RDMA_UD_ABI_H
#define MANA_RDMA_UD_ABI_H

#include <infiniband/driver.h>

/* In the mask that opening a device returns */
#define MANA_CONTEXT_HAS_UD (1U << 30)

enum {
	UD_SENDS,
	UD_RECEIVES,
	UD_RINGS
};

struct mana_ud_cmd {
	struct ibv_create_qp ibv_cmd;
	__aligned_u64 queue_buf[UD_RINGS];
	__u32 queue_size[UD_RINGS];
	__u32 comp_mask;
	__u32 reserved;
};

struct mana_ud_cmd_resp {
	struct ib_uverbs_create_qp_resp ibv_resp;
	__u32 queue_id[UD_RINGS];
};

static_assert(sizeof(struct mana_ud_cmd) == sizeof(struct ibv_create_qp) + 32 &&
		      sizeof(struct mana_ud_cmd_resp) ==
			      sizeof(struct ib_uverbs_create_qp_resp) + 8,
	      "each payload follows libibverbs' part with no gap");

#endif
