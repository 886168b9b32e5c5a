// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A context's lifetime. A garbage collector may close a context before it destroys the objects, and
 * libibverbs finds the provider through an object's context, so that memory has to stay.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "queue/context.h"
#include "queue/registry.h"

bool mana_object_is_gone(struct ibv_context *ibv_context, int err)
{
	struct mana_context *context = to_mana_context(ibv_context);

	return atomic_load(&context->closed) || (err == EIO && atomic_load(&context->device_gone));
}

int mana_destroy_result(struct ibv_context *context, enum mana_command command, int err)
{
	return mana_object_is_gone(context, err) ? 0 : mana_kernel_result(context, command, err);
}

void mana_context_init(struct mana_context *context)
{
	mana_log_open();
	context->users = 1;
	context->page_bytes = sysconf(_SC_PAGESIZE);
	pthread_mutex_init(&context->mutex, NULL);
	list_head_init(&context->qps);
	list_head_init(&context->wqs);
	list_head_init(&context->cqs);
	list_head_init(&context->srqs);
	mana_id_map_init(&context->keys);
	mana_registry_add(context);
}

void mana_context_list(struct mana_context *context, struct list_head *list, struct list_node *link)
{
	pthread_mutex_lock(&context->mutex);
	list_add_tail(list, link);
	context->owner = getpid();
	pthread_mutex_unlock(&context->mutex);
}

void mana_context_unlist(struct mana_context *context, struct list_node *link)
{
	pthread_mutex_lock(&context->mutex);
	list_del(link);
	pthread_mutex_unlock(&context->mutex);
}

void mana_context_hold(struct ibv_context *context)
{
	atomic_fetch_add(&to_mana_context(context)->users, 1);
}

void mana_context_release(struct ibv_context *ibv_context)
{
	struct mana_context *context = to_mana_context(ibv_context);

	if (atomic_fetch_sub(&context->users, 1) != 1)
		return;
	mana_id_map_free(&context->keys);
	if (context->doorbells)
		munmap(context->doorbells, context->page_bytes);
	/* A create on a closed context brings us here again. */
	mana_id_map_init(&context->keys);
	context->doorbells = NULL;
}

/* The kernel destroys the context's objects once its files are closed and its page is unmapped. */
static void leave_the_kernel(struct mana_context *context)
{
	struct ibv_context *ibv_context = &context->verbs.context;

	atomic_store(&context->closed, true);
	/* Plain memory in the page's place, so that a late post or arm rings into nothing */
	if (mmap(context->doorbells, context->page_bytes, PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
		mana_log(ibv_context, "the device stays open until its last object is destroyed");
	close(ibv_context->cmd_fd);
	close(ibv_context->async_fd);
	ibv_context->cmd_fd = ibv_context->async_fd = -1;
}

/*
 * A context that is closed before its objects stays in the registry for good: libibverbs reads it
 * again after the provider has destroyed its last CQ, and for a completion channel does not ask us.
 */
void mana_context_close(struct mana_context *context)
{
	bool has_objects = atomic_load(&context->users) > 1;

	if (has_objects)
		leave_the_kernel(context);
	mana_context_release(&context->verbs.context);
	if (!has_objects) {
		mana_registry_remove(context);
		pthread_mutex_destroy(&context->mutex);
		verbs_uninit_context(&context->verbs);
		free(context);
	}
}
