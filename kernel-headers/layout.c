// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Stops the build if a payload's layout is not the kernel's. It is the same on every CPU. */
#include <assert.h>
#include <stddef.h>

#include <rdma/mana-abi.h>

#define SIZE(type, bytes) static_assert(sizeof(struct type) == (bytes), "size of " #type)
#define AT(type, member, offset) \
	static_assert(offsetof(struct type, member) == (offset), "offset of " #type "." #member)

SIZE(mana_ib_alloc_ucontext_resp, 8);

SIZE(mana_ib_alloc_pd, 8);
AT(mana_ib_alloc_pd, comp_mask, 0);
SIZE(mana_ib_alloc_pd_resp, 8);
AT(mana_ib_alloc_pd_resp, pdn, 0);

SIZE(mana_ib_create_cq, 16);
AT(mana_ib_create_cq, buf_addr, 0);
AT(mana_ib_create_cq, comp_mask, 8);
SIZE(mana_ib_create_cq_resp, 8);
AT(mana_ib_create_cq_resp, cqid, 0);

SIZE(mana_ib_create_rc_qp, 48);
AT(mana_ib_create_rc_qp, queue_size, 32);
SIZE(mana_ib_create_rc_qp_resp, 16);

SIZE(mana_ib_create_uc_qp, 40);
AT(mana_ib_create_uc_qp, queue_size, 24);
AT(mana_ib_create_uc_qp, comp_mask, 36);
SIZE(mana_ib_create_uc_qp_resp, 16);
AT(mana_ib_create_uc_qp_resp, queue_id, 0);

SIZE(mana_ib_create_qp, 16);
AT(mana_ib_create_qp, sq_buf_size, 8);
AT(mana_ib_create_qp, port, 12);
SIZE(mana_ib_create_qp_resp, 16);
AT(mana_ib_create_qp_resp, sqid, 0);
AT(mana_ib_create_qp_resp, cqid, 4);
AT(mana_ib_create_qp_resp, tx_vp_offset, 8);

SIZE(mana_ib_create_wq, 16);
AT(mana_ib_create_wq, wq_buf_size, 8);

SIZE(mana_ib_create_qp_rss, 64);
AT(mana_ib_create_qp_rss, rx_hash_function, 8);
AT(mana_ib_create_qp_rss, rx_hash_key_len, 16);
AT(mana_ib_create_qp_rss, rx_hash_key, 20);
AT(mana_ib_create_qp_rss, port, 60);
SIZE(mana_ib_create_qp_rss_resp, 520);
AT(mana_ib_create_qp_rss_resp, entries[0].cqid, 8);
AT(mana_ib_create_qp_rss_resp, entries[0].wqid, 12);
