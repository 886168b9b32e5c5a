/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The guest's memory, as the client maps it to us. Failures are positive errnos. */
#ifndef MANASIM_DMA_H
#define MANASIM_DMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DMA_MAX_RANGES 256

struct dma_range {
	uint64_t address;
	uint64_t bytes;
	int protection;	 /* PROT_READ and PROT_WRITE */
	uint8_t *memory; /* NULL if it came with no descriptor, as ROM does */
};

/* All zeros is an empty table. */
struct dma {
	size_t count;
	bool explained_unshared;
	struct dma_range ranges[DMA_MAX_RANGES];
};

/* The descriptor, which may be -1, stays the caller's. */
int dma_map(struct dma *dma, struct dma_range range, int fd, uint64_t file_offset);
/* Removes the ranges inside these bounds, and refuses to split one. */
int dma_unmap(struct dma *dma, uint64_t address, uint64_t bytes);
void dma_unmap_all(struct dma *dma);

bool dma_load(struct dma *dma, uint64_t address, void *to, size_t bytes);
bool dma_store(struct dma *dma, uint64_t address, const void *from, size_t bytes);

#endif
