/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A ring of WQEs, and the stores that fill one. It checks no free space. */
#ifndef MANA_HW_RING_H
#define MANA_HW_RING_H

#include "hw/gdma.h"

struct gdma_ring {
	char *base;
	uint32_t mask;
	uint32_t position; /* of the next WQE, in bytes; it wraps at 2^32, not at the ring's end */
};

static inline void gdma_ring_init(struct gdma_ring *ring, void *base, uint32_t bytes)
{
	*ring = (struct gdma_ring){ .base = base, .mask = bytes - 1 };
}

MANA_INLINE __le64 *gdma_ring_at(const struct gdma_ring *ring, uint32_t position)
{
	return (__le64 *)(ring->base + (position & ring->mask));
}

MANA_INLINE void gdma_put_words(__le64 *words, uint64_t first, uint64_t second)
{
	words[0] = htole64(first);
	words[1] = htole64(second);
}

/* `index` counts half words. */
MANA_INLINE void gdma_put_half(__le64 *words, unsigned int index, uint32_t value)
{
	typedef __le32 __attribute__((may_alias)) half;

	((half *)words)[index] = htole32(value);
}

MANA_INLINE void gdma_put_halves(__le64 *word, uint32_t low, uint32_t high)
{
	*word = htole64((uint64_t)high << 32 | low);
}

MANA_INLINE void gdma_put_sge(__le64 *words, uint64_t address, uint32_t key, uint32_t bytes)
{
	words[0] = htole64(address);
	gdma_put_halves(words + 1, key, bytes);
}

MANA_INLINE uint64_t gdma_wqe_header(enum gdma_oob_code oob, uint32_t sges)
{
	return FIELD_PREP(GDMA_WQE_OOB_CODE, oob) | FIELD_PREP(GDMA_WQE_SGE_COUNT, sges);
}

#endif
