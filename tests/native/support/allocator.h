/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An application's ring allocator that keeps books, and hands out dirty memory. */
#ifndef ALLOCATOR_H
#define ALLOCATOR_H

#include "fixture.h"

struct allocator {
	unsigned int calls;
	unsigned int failing_call; /* counted from 1 */
	size_t misalignment;
	unsigned int live;
	struct block {
		uint8_t *start;
		size_t size;
	} blocks[256];
};

/* The test owns it, so create it before what it serves. */
struct allocator *create_allocator(void);
void *allocator_take(size_t size, void *opaque);
/* Fails the test if the block is not that allocator's. */
void allocator_give_back(void *start, void *opaque);
/* Whether the range is within one live block. */
bool allocator_made(const struct allocator *allocator, const void *start, size_t size);
/* Through manadv, from a temporary. NULL unsets. */
void use_allocator(struct ibv_context *context, struct allocator *allocator);

#endif
