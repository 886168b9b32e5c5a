/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory at any address. It reads as zeros until written, and forgets writes once it is full. */
#ifndef TESTS_FUZZ_SPARSE_MEMORY_H
#define TESTS_FUZZ_SPARSE_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#define SPARSE_PAGE_BYTES 4096
#define SPARSE_PAGES 64

/* It is empty when `used` is 0. */
struct sparse_memory {
	size_t used;
	uint64_t numbers[SPARSE_PAGES];
	uint8_t pages[SPARSE_PAGES][SPARSE_PAGE_BYTES];
};

/* An access lies within one page. */
void sparse_read(struct sparse_memory *memory, uint64_t address, void *to, size_t bytes);
void sparse_write(struct sparse_memory *memory, uint64_t address, const void *from, size_t bytes);

#endif
