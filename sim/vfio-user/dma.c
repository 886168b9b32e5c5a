// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "dma.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "log.h"

static bool is_span(uint64_t address, uint64_t bytes)
{
	return bytes && bytes - 1 <= UINT64_MAX - address;
}

static bool overlaps(const struct dma_range *range, uint64_t address, uint64_t bytes)
{
	return address - range->address < range->bytes || range->address - address < bytes;
}

static bool encloses(uint64_t address, uint64_t bytes, uint64_t inner, uint64_t inner_bytes)
{
	return inner - address < bytes && inner_bytes <= bytes - (inner - address);
}

static int map_file(struct dma_range *range, int fd, uint64_t offset)
{
	struct stat file;

	/* Touching a mapping beyond its file's end would raise SIGBUS. */
	if (fstat(fd, &file) || !encloses(0, file.st_size, offset, range->bytes))
		return EINVAL;

	void *memory = mmap(NULL, range->bytes, range->protection, MAP_SHARED, fd, (off_t)offset);

	if (memory == MAP_FAILED)
		return errno;
	range->memory = memory;
	return 0;
}

int dma_map(struct dma *dma, struct dma_range range, int fd, uint64_t file_offset)
{
	if (!is_span(range.address, range.bytes))
		return EINVAL;
	for (size_t i = 0; i < dma->count; i++)
		if (overlaps(&dma->ranges[i], range.address, range.bytes))
			return EEXIST;
	if (dma->count == DMA_MAX_RANGES)
		return ENOSPC;

	int err = fd < 0 ? 0 : map_file(&range, fd, file_offset);

	if (!err)
		dma->ranges[dma->count++] = range;
	return err;
}

static void remove_range(struct dma *dma, struct dma_range *range)
{
	if (range->memory)
		munmap(range->memory, range->bytes);
	*range = dma->ranges[--dma->count];
}

int dma_unmap(struct dma *dma, uint64_t address, uint64_t bytes)
{
	if (!is_span(address, bytes))
		return EINVAL;
	for (size_t i = 0; i < dma->count; i++) {
		const struct dma_range *range = &dma->ranges[i];

		if (overlaps(range, address, bytes) &&
		    !encloses(address, bytes, range->address, range->bytes))
			return EINVAL;
	}
	for (size_t i = dma->count; i--;)
		if (overlaps(&dma->ranges[i], address, bytes))
			remove_range(dma, &dma->ranges[i]);
	return 0;
}

void dma_unmap_all(struct dma *dma)
{
	while (dma->count)
		remove_range(dma, &dma->ranges[0]);
}

static void *translate(struct dma *dma, uint64_t address, size_t bytes, int protection)
{
	for (size_t i = 0; i < dma->count; i++) {
		const struct dma_range *range = &dma->ranges[i];

		if (!encloses(range->address, range->bytes, address, bytes))
			continue;
		if (!(range->protection & protection))
			return NULL;
		if (range->memory)
			return range->memory + (address - range->address);
		if (!dma->explained_unshared)
			log_line(
				"the guest's memory is not shared: give QEMU a memory-backend-memfd with share=on");
		dma->explained_unshared = true;
		return NULL;
	}
	return NULL;
}

/* The guest runs meanwhile, so it must never see half of a word that holds owner bits. */
static bool is_word(const void *memory, size_t bytes)
{
	return bytes == sizeof(uint32_t) && (uintptr_t)memory % sizeof(uint32_t) == 0;
}

bool dma_load(struct dma *dma, uint64_t address, void *to, size_t bytes)
{
	const void *memory = translate(dma, address, bytes, PROT_READ);

	if (!memory)
		return false;
	if (is_word(memory, bytes)) {
		uint32_t word = __atomic_load_n((const uint32_t *)memory, __ATOMIC_ACQUIRE);

		memcpy(to, &word, sizeof(word));
	} else {
		memcpy(to, memory, bytes);
	}
	return true;
}

bool dma_store(struct dma *dma, uint64_t address, const void *from, size_t bytes)
{
	void *memory = translate(dma, address, bytes, PROT_WRITE);

	if (!memory)
		return false;
	if (is_word(memory, bytes)) {
		uint32_t word;

		memcpy(&word, from, sizeof(word));
		__atomic_store_n((uint32_t *)memory, word, __ATOMIC_RELEASE);
	} else {
		memcpy(memory, from, bytes);
	}
	return true;
}
