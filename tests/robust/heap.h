/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Stands between libc and the allocations of the provider and of libibverbs, to count them or to
 * refuse one. Everybody else's pass untouched. For programs of one thread.
 */
#ifndef HEAP_H
#define HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct heap_books {
	uint64_t calls;
	uint64_t failing_call; /* the value of `calls` that is refused */
	uint64_t bytes;	       /* ever granted */
	uint64_t most_bytes;   /* if not 0, what would take `bytes` past it is refused */
	int64_t mapped_bytes;  /* now; LeakSanitizer watches the rest */
};

extern struct heap_books heap;

/* Call it before the first verb. */
void watch_heap(void);
bool is_provider_code(uintptr_t address);

#endif
