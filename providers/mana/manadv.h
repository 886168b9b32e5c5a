/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Direct access to MANA queues, for programs that drive the rings themselves. See manadv(7). */
#ifndef _MANA_DV_H_
#define _MANA_DV_H_

#include <endian.h>
#include <stdint.h>
#include <stdio.h>
#include <linux/types.h>
#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

enum manadv_set_ctx_attr_type {
	/* attr points to a struct manadv_ctx_allocators */
	MANADV_CTX_ATTR_BUF_ALLOCATORS = 0,
	/* libmana only. attr points to a uint32_t: 1 offers emulated SRQs, and 0 does not. */
	MANADV_CTX_ATTR_SRQ = 0x100,
};

/* In force while both callbacks are set. alloc returns page-aligned memory, or NULL. */
struct manadv_ctx_allocators {
	void *(*alloc)(size_t size, void *priv_data);
	void (*free)(void *ptr, void *priv_data);
	void *data;
};

int manadv_set_context_attr(struct ibv_context *context, enum manadv_set_ctx_attr_type type,
			    void *attr);

enum manadv_pd_flags {
	MANADV_PD_FLAGS_SHORT_PDN = 1 << 0,
};

struct ibv_pd *manadv_alloc_pd(struct ibv_context *context, uint32_t flags);

struct manadv_qp {
	void *sq_buf;
	uint32_t sq_count;
	uint32_t sq_size;
	uint32_t sq_id;
	uint32_t tx_vp_offset;
	void *db_page;
};

struct manadv_cq {
	void *buf;
	uint32_t count;
	uint32_t cq_id;
};

struct manadv_rwq {
	void *buf;
	uint32_t count;
	uint32_t size;
	uint32_t wq_id;
	void *db_page;
};

struct manadv_pd {
	uint32_t pdn;
};

struct manadv_obj {
	struct {
		struct ibv_qp *in;
		struct manadv_qp *out;
	} qp;
	struct {
		struct ibv_cq *in;
		struct manadv_cq *out;
	} cq;
	struct {
		struct ibv_wq *in;
		struct manadv_rwq *out;
	} rwq;
	struct {
		struct ibv_pd *in;
		struct manadv_pd *out;
	} pd;
};

enum manadv_obj_type {
	MANADV_OBJ_QP = 1 << 0,
	MANADV_OBJ_CQ = 1 << 1,
	MANADV_OBJ_RWQ = 1 << 2,
	MANADV_OBJ_PD = 1 << 3,
};

int manadv_init_obj(struct manadv_obj *obj, uint64_t obj_type);

#ifdef __cplusplus
}
#endif

#endif
