// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "hw/gdma.h"
#include "queue/buf.h"

struct manadv_ctx_allocators mana_direct_allocators(struct mana_context *context)
{
	struct manadv_ctx_allocators allocators = {};

	pthread_mutex_lock(&context->mutex);
	if (context->allocators.alloc && context->allocators.free)
		allocators = context->allocators;
	pthread_mutex_unlock(&context->mutex);
	return allocators;
}

static uint64_t resource_type(const struct mana_buf *buf)
{
	return (uint64_t)RDMA_DRIVER_MANA << 32 | buf->resource;
}

static void *obtain(struct mana_buf *buf, size_t page_bytes,
		    const struct manadv_ctx_allocators *direct, struct mana_pd *pd)
{
	void *address;

	if (direct && direct->alloc) {
		buf->direct = *direct;
		return direct->alloc(buf->bytes, direct->data);
	}

	/* Whole pages, because protection against fork hides whole pages from the child. */
	buf->bytes = align(buf->bytes, page_bytes);
	if (pd && pd->parent.alloc && !atomic_load(&pd->freed)) {
		address = pd->parent.alloc(&pd->ibv, pd->parent.pd_context, buf->bytes, page_bytes,
					   resource_type(buf));
		if (address != IBV_ALLOCATOR_USE_DEFAULT) {
			buf->domain = pd;
			return address;
		}
	}
	address =
		mmap(NULL, buf->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return address == MAP_FAILED ? NULL : address;
}

static void give_back(struct mana_buf *buf)
{
	struct mana_pd *pd = buf->domain;

	if (buf->direct.alloc)
		buf->direct.free(buf->address, buf->direct.data);
	else if (!pd)
		munmap(buf->address, buf->bytes);
	else if (!atomic_load(&pd->freed))
		pd->parent.free(&pd->ibv, pd->parent.pd_context, buf->address, resource_type(buf));
	buf->address = NULL;
}

int mana_buf_alloc(struct mana_buf *buf, struct mana_context *context,
		   const struct manadv_ctx_allocators *direct, struct ibv_pd *pd,
		   enum mana_resource resource, size_t bytes)
{
	struct ibv_context *ibv_context = &context->verbs.context;

	*buf = (struct mana_buf){ .bytes = bytes, .resource = resource };
	buf->address = obtain(buf, context->page_bytes, direct, pd ? to_mana_pd(pd) : NULL);
	if (!buf->address && mana_buf_is_system(buf)) {
		mana_pinning_result(ibv_context, MANA_MAP_QUEUE, buf->bytes, errno);
		return mana_result(ENOMEM);
	}
	if (!buf->address)
		return mana_refuse(
			ibv_context, ENOMEM,
			"the program's allocator gave no memory for a queue of %zu bytes", bytes);
	if ((uintptr_t)buf->address % GDMA_PAGE_BYTES) {
		give_back(buf);
		return mana_refuse(
			ibv_context, EINVAL,
			"the allocator's memory is not page aligned: align it to 4096 bytes");
	}
	/* manadv memory is meant to be shared with other processes, so a fork may keep it. */
	if (!buf->direct.alloc && ibv_dontfork_range(buf->address, buf->bytes)) {
		give_back(buf);
		return mana_refuse(
			ibv_context, ENOMEM,
			"cannot protect a queue against fork: raise vm.max_map_count, or set RDMAV_HUGEPAGES_SAFE=1 for huge pages");
	}
	if (!mana_buf_is_system(buf))
		memset(buf->address, 0, buf->bytes);
	buf->counted_by = context;
	atomic_fetch_add(&context->pinned_for_queues, align(buf->bytes, context->page_bytes));
	return 0;
}

static void stop_counting(struct mana_buf *buf)
{
	struct mana_context *context = buf->counted_by;

	if (context)
		atomic_fetch_sub(&context->pinned_for_queues,
				 align(buf->bytes, context->page_bytes));
	buf->counted_by = NULL;
}

void mana_buf_free(struct mana_buf *buf)
{
	if (!buf->address)
		return;
	stop_counting(buf);
	if (!buf->direct.alloc)
		ibv_dofork_range(buf->address, buf->bytes);
	give_back(buf);
}

void mana_buf_discard(struct mana_buf *buf)
{
	stop_counting(buf);
	if (mana_buf_is_system(buf))
		madvise(buf->address, buf->bytes, MADV_DONTNEED);
}

void *mana_alloc_object(size_t bytes)
{
	void *object;

	if (posix_memalign(&object, MANA_CACHE_LINE, align(bytes, MANA_CACHE_LINE)))
		return NULL;
	return memset(object, 0, bytes);
}
