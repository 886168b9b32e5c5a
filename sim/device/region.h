/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The host's memory: by bus address, and through DMA regions, which are lists of pages. */
#ifndef DEVICE_REGION_H
#define DEVICE_REGION_H

#include "device/command.h"
#include "device/object.h"

#define PAGE_BYTES 4096u

struct region {
	struct object object;
	uint64_t bytes;
	uint32_t first_offset;
	unsigned int page_shift;
	uint32_t page_count;
	uint32_t pages_known;
	uint64_t *pages;
};

extern const struct command_handler region_commands[];

/* Keeps the accesses before it ahead of those after it. */
static inline void dma_fence(void)
{
	/* GCC refuses a fence under TSan, which orders by the host's atomic words instead. */
#ifndef __SANITIZE_THREAD__
	__atomic_thread_fence(__ATOMIC_ACQ_REL);
#endif
}

/* Every access that fails is reported, as rule "dma-fault". */
bool dma_read(struct model *model, uint64_t address, void *to, size_t bytes);
bool dma_write(struct model *model, uint64_t address, const void *from, size_t bytes);
bool region_read(struct model *model, const struct region *region, uint64_t offset, void *to,
		 size_t bytes);
bool region_write(struct model *model, const struct region *region, uint64_t offset,
		  const void *from, size_t bytes);

/* Reports a violation and returns NULL unless the handle is that of a complete region. */
struct region *region_find(struct model *model, uint64_t handle);
/*
 * A command that succeeds consumes its regions, and one that fails leaves them to the driver. So
 * call this last. The handle dies, and the caller owns the region. The caller has made sure that
 * its command names no region twice.
 */
void region_consume(struct model *model, struct region *region);
/* Stores one word after all that was written before it, for an entry's owner bits. */
void region_publish(struct model *model, const struct region *region, uint64_t offset,
		    uint32_t word);
/* A consumed region of one page; NULL if out of memory. */
struct region *region_of_page(struct model *model, uint64_t address);
/* Frees a consumed region, or nothing for NULL. */
void region_free(struct model *model, struct region *region);

#endif
