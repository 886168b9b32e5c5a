/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The context, and the domains and memory objects that hang from it. */
#ifndef MANA_H
#define MANA_H

#include <errno.h>
#include <pthread.h>
#include <ccan/container_of.h>
#include <ccan/list.h>
#include <ccan/minmax.h>
#include <infiniband/driver.h>
#include <rdma/mana-abi.h>
#include <kernel-abi/mana-abi.h>

#include "fastpath.h"
#include "manadv.h"

enum {
	MANA_MAX_INLINE_BYTES = 1024,
	MANA_MAX_TSO_HEADER_BYTES = 255,
	MANA_MAX_TSO_BYTES = 65536,
	MANA_MAX_RSS_TABLE_LOG = 6,
};

/* The values are the kernel's vendor_part_id. */
enum mana_device_kind {
	MANA_DEVICE_COMBINED = 0, /* older kernels show one device for both uses */
	MANA_DEVICE_ETHERNET = 2,
	MANA_DEVICE_RNIC = 3,
};

struct mana_limits {
	uint32_t requests;
	uint32_t sges;
	uint32_t message_bytes;
	uint32_t reads_out;
	uint32_t reads_in;
	uint32_t ports;
};

struct mana_context {
	struct verbs_context verbs;
	void *doorbells;
	size_t page_bytes;
	enum mana_device_kind kind;
	struct mana_limits limits;
	bool reports_pdn;
	atomic_bool device_gone;

	pthread_mutex_t mutex; /* guards the rest */
	struct manadv_ctx_allocators allocators;
	struct list_head qps;
	struct list_head half_freed_qps; /* see release_qp() */
	struct list_head wqs;
	struct list_head opaque_mrs;
	atomic_uint opaque_mr_count; /* lets a post skip the mutex */
};

struct mana_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A protection domain, or a parent domain over one. */
struct mana_pd {
	struct ibv_pd ibv;
	uint32_t number;
	atomic_uint users;
	/* pd is NULL unless this is a parent domain; so is each member that was not given. */
	struct ibv_parent_domain_init_attr parent;
};

static inline struct mana_context *to_mana_context(struct ibv_context *context)
{
	return container_of(context, struct mana_context, verbs.context);
}

static inline struct mana_pd *to_mana_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct mana_pd, ibv);
}

/* Says why a call is refused, and yields the errno. */
#define mana_refuse(ibv_context, err, format, ...)                                           \
	({                                                                                   \
		verbs_err(&to_mana_context(ibv_context)->verbs, format "\n", ##__VA_ARGS__); \
		(err);                                                                       \
	})

/* How a verb that returns an object fails. */
static inline void *mana_fail(int err)
{
	errno = err;
	return NULL;
}

/* Once the device is gone, so are its objects, and the kernel may answer a destroy with EIO. */
static inline int mana_destroy_result(struct ibv_context *context, int err)
{
	return err == EIO && atomic_load(&to_mana_context(context)->device_gone) ? 0 : err;
}

bool mana_owns_context(struct ibv_context *context);
void mana_finish_freeing_qps(struct ibv_context *context);
void mana_async_event(struct ibv_context *context, struct ibv_async_event *event);

int mana_read_limits(struct mana_context *context);
int mana_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_size);
int mana_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);

struct ibv_pd *mana_alloc_pd(struct ibv_context *context);
struct ibv_pd *mana_alloc_pd_with(struct ibv_context *context, uint32_t kernel_flags);
struct ibv_pd *mana_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr);
int mana_dealloc_pd(struct ibv_pd *pd);
struct ibv_td *mana_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr);
int mana_dealloc_td(struct ibv_td *td);
int mana_pd_port(struct ibv_pd *pd, uint8_t *port);

/* The kernel does not know parent domains, so it cannot keep one alive for its users. */
static inline void mana_pd_hold(struct ibv_pd *pd)
{
	atomic_fetch_add(&to_mana_pd(pd)->users, 1);
}

static inline void mana_pd_release(struct ibv_pd *pd)
{
	atomic_fetch_sub(&to_mana_pd(pd)->users, 1);
}

static inline bool mana_pd_is_single_threaded(struct ibv_pd *pd)
{
	return pd && to_mana_pd(pd)->parent.td;
}

struct ibv_mr *mana_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access);
struct ibv_mr *mana_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access);
struct ibv_mr *mana_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access);
int mana_dereg_mr(struct verbs_mr *mr);
bool mana_key_is_opaque(struct ibv_context *context, uint32_t lkey);
struct ibv_mw *mana_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int mana_dealloc_mw(struct ibv_mw *mw);
struct ibv_dm *mana_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
int mana_free_dm(struct ibv_dm *dm);

#endif
