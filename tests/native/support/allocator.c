// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "allocator.h"

#include <unistd.h>

#include <infiniband/manadv.h>

struct allocator *create_allocator(void)
{
	return allocate(sizeof(struct allocator));
}

void *allocator_take(size_t size, void *opaque)
{
	struct allocator *allocator = opaque;
	void *memory;

	assert_true(allocator->live < COUNT_OF(allocator->blocks));
	if (++allocator->calls == allocator->failing_call ||
	    posix_memalign(&memory, getpagesize(), size + allocator->misalignment))
		return NULL;
	memory = memset((uint8_t *)memory + allocator->misalignment, 0xa5, size);
	allocator->blocks[allocator->live++] = (struct block){ memory, size };
	return memory;
}

void allocator_give_back(void *start, void *opaque)
{
	struct allocator *allocator = opaque;

	for (unsigned int i = 0; i < allocator->live; i++) {
		if (allocator->blocks[i].start == start) {
			free((uint8_t *)start - allocator->misalignment);
			allocator->blocks[i] = allocator->blocks[--allocator->live];
			return;
		}
	}
	fail_msg("%p was given to an allocator that did not make it", start);
}

bool allocator_made(const struct allocator *allocator, const void *start, size_t size)
{
	for (unsigned int i = 0; i < allocator->live; i++) {
		const struct block *block = &allocator->blocks[i];
		size_t offset = (uintptr_t)start - (uintptr_t)block->start;

		if (offset < block->size && size <= block->size - offset)
			return true;
	}
	return false;
}

void use_allocator(struct ibv_context *context, struct allocator *allocator)
{
	struct manadv_ctx_allocators callbacks = { 0 };

	if (allocator)
		callbacks = (struct manadv_ctx_allocators){ allocator_take, allocator_give_back,
							    allocator };
	assert_int_equal(
		manadv_set_context_attr(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &callbacks), 0);
}
