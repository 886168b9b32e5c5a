/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "sparse_memory.h"

#include <string.h>

/* Comparing page numbers would only distract libFuzzer, and is most of a replay's work. */
#ifdef __clang__
__attribute__((no_sanitize("coverage")))
#endif
static uint8_t *
find_page(struct sparse_memory *memory, uint64_t address)
{
	for (size_t i = 0; i < memory->used; i++)
		if (memory->numbers[i] == address / SPARSE_PAGE_BYTES)
			return memory->pages[i];
	return NULL;
}

void sparse_read(struct sparse_memory *memory, uint64_t address, void *to, size_t bytes)
{
	const uint8_t *page = find_page(memory, address);

	if (page)
		memcpy(to, page + address % SPARSE_PAGE_BYTES, bytes);
	else
		memset(to, 0, bytes);
}

void sparse_write(struct sparse_memory *memory, uint64_t address, const void *from, size_t bytes)
{
	uint8_t *page = find_page(memory, address);

	if (!page && memory->used < SPARSE_PAGES) {
		memory->numbers[memory->used] = address / SPARSE_PAGE_BYTES;
		page = memset(memory->pages[memory->used++], 0, SPARSE_PAGE_BYTES);
	}
	if (page)
		memcpy(page + address % SPARSE_PAGE_BYTES, from, bytes);
}
