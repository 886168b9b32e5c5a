/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What mana_ib appends to the uverbs commands, as of Linux 7.3. Older rdma-core releases lack the
 * newer payloads, so every build uses these declarations. The names are the kernel's.
 *
 * rdma-core's make_abi_structs.py reads this file line by line: a comment inside a structure must
 * fit on one line.
 */
#ifndef LIBMANA_MANA_ABI_H
#define LIBMANA_MANA_ABI_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_verbs.h>

#define MANA_IB_UVERBS_ABI_VERSION 1

#define MANA_IB_UCNTX_ALLOC_PDN_SUPPORT 0x1
#define MANA_IB_PD_SHORT_PDN 0x1
#define MANA_IB_CREATE_RNIC_CQ 0x1
#define MANA_IB_RX_HASH_FUNC_TOEPLITZ 0x1

struct mana_ib_alloc_ucontext_resp {
	__aligned_u64 comp_mask; /* MANA_IB_UCNTX_ALLOC_PDN_SUPPORT */
};

struct mana_ib_alloc_pd {
	__u32 comp_mask; /* MANA_IB_PD_SHORT_PDN */
	__u32 reserved;
};

struct mana_ib_alloc_pd_resp {
	__u32 pdn;
	__u32 reserved;
};

struct mana_ib_create_cq {
	__aligned_u64 buf_addr;
	__u16 comp_mask; /* MANA_IB_CREATE_RNIC_CQ, which is how Linux 6.12 learns a CQ's kind */
	__u16 reserved0;
	__u32 reserved1;
};

struct mana_ib_create_cq_resp {
	__u32 cqid;
	__u32 reserved;
};

/* RDMA: a ring for each hardware queue of the QP. Sizes are in bytes. */

struct mana_ib_create_rc_qp {
	__aligned_u64 queue_buf[4];
	__u32 queue_size[4];
};

struct mana_ib_create_rc_qp_resp {
	__u32 queue_id[4];
};

struct mana_ib_create_uc_qp {
	__aligned_u64 queue_buf[3];
	__u32 queue_size[3];
	__u32 comp_mask;
};

struct mana_ib_create_uc_qp_resp {
	__u32 queue_id[3];
	__u32 reserved;
};

/* Ethernet: a raw QP sends, and an RSS QP spreads what arrives over WQs. */

struct mana_ib_create_qp {
	__aligned_u64 sq_buf_addr;
	__u32 sq_buf_size;
	__u32 port;
};

struct mana_ib_create_qp_resp {
	__u32 sqid;
	__u32 cqid;
	__u32 tx_vp_offset;
	__u32 reserved;
};

struct mana_ib_create_wq {
	__aligned_u64 wq_buf_addr;
	__u32 wq_buf_size;
	__u32 reserved;
};

struct mana_ib_create_qp_rss {
	__aligned_u64 rx_hash_fields_mask;
	__u8 rx_hash_function; /* MANA_IB_RX_HASH_FUNC_TOEPLITZ */
	__u8 reserved[7];
	__u32 rx_hash_key_len;
	__u8 rx_hash_key[40];
	__u32 port;
};

struct rss_resp_entry {
	__u32 cqid;
	__u32 wqid;
};

struct mana_ib_create_qp_rss_resp {
	__aligned_u64 num_entries;
	struct rss_resp_entry entries[64];
};

#endif
