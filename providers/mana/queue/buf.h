/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Zeroed, page-aligned memory for the adapter, which remembers where it came from. */
#ifndef MANA_QUEUE_BUF_H
#define MANA_QUEUE_BUF_H

#include "queue/domain.h"

/* The low half of the resource_type that a parent domain's allocator sees */
enum mana_resource {
	MANA_RESOURCE_CQ = 1,
	MANA_RESOURCE_QP = 2,
	MANA_RESOURCE_WQ = 3,
	MANA_RESOURCE_BOUNCE = 4,
};

struct mana_buf {
	void *address;
	size_t bytes;
	enum mana_resource resource;
	struct mana_context *counted_by;     /* as pinned memory, until it is discarded */
	struct manadv_ctx_allocators direct; /* set if it came from these */
	struct mana_pd *domain;		     /* set if it came from this one's allocator */
};

/* The context's manadv allocators as they are now; alloc is NULL unless they are in force. */
struct manadv_ctx_allocators mana_direct_allocators(struct mana_context *context);

/* Takes the first source that is set: direct, pd's allocator, the system. Both may be NULL. */
int mana_buf_alloc(struct mana_buf *buf, struct mana_context *context,
		   const struct manadv_ctx_allocators *direct, struct ibv_pd *pd,
		   enum mana_resource resource, size_t bytes);
void mana_buf_free(struct mana_buf *buf);

static inline bool mana_buf_is_system(const struct mana_buf *buf)
{
	return !buf->direct.alloc && !buf->domain;
}

/* Gives the pages back where it can, but leaves their addresses readable until the free. */
void mana_buf_discard(struct mana_buf *buf);

/* Zeroed, and in cache lines of its own, for what the data path writes to. */
void *mana_alloc_object(size_t bytes);

#endif
