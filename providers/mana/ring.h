/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A ring of WQEs. It knows nothing of verbs but the shape of an SGE, and checks no free space. */
#ifndef MANA_RING_H
#define MANA_RING_H

#include <endian.h>
#include <string.h>
#include <infiniband/verbs.h>

#include "fastpath.h"
#include "gdma.h"

struct mana_ring {
	char *base;
	uint32_t mask;
	uint32_t position; /* of the next WQE, in bytes; runs freely */
};

static inline void mana_ring_init(struct mana_ring *ring, void *base, uint32_t bytes)
{
	*ring = (struct mana_ring){ .base = base, .mask = bytes - 1 };
}

MANA_INLINE __le64 *mana_ring_at(const struct mana_ring *ring, uint32_t position)
{
	return (__le64 *)(ring->base + (position & ring->mask));
}

MANA_INLINE void mana_put_words(__le64 *words, uint64_t first, uint64_t second)
{
	words[0] = htole64(first);
	words[1] = htole64(second);
}

MANA_INLINE uint64_t mana_join(uint32_t low, uint32_t high)
{
	return (uint64_t)high << 32 | low;
}

MANA_INLINE void mana_put_halves(__le64 *word, uint32_t low, uint32_t high)
{
	typedef __le32 __attribute__((may_alias)) half;

	((half *)word)[0] = htole32(low);
	((half *)word)[1] = htole32(high);
}

MANA_INLINE uint64_t mana_swap_halves(uint64_t word)
{
	return word << 32 | word >> 32;
}

MANA_INLINE void mana_put_sge(__le64 *words, const struct ibv_sge *sge)
{
	words[0] = htole64(sge->addr);
	words[1] = htole64(mana_join(sge->lkey, sge->length));
}

/* `first` is the place of `position`, which the caller has at hand. */
MANA_INLINE void mana_ring_put_sges(const struct mana_ring *ring, __le64 *first, uint32_t position,
				    const struct ibv_sge *sges, uint32_t count)
{
	if (count)
		mana_put_sge(first, sges);
	else
		mana_put_words(first, GDMA_EMPTY_SGE_ADDRESS, 0);
	for (uint32_t i = 1; i < count; i++)
		mana_put_sge(mana_ring_at(ring, position + i * GDMA_SGE_BYTES), &sges[i]);
}

/* Appends a WQE that takes data in: a receive, or the destination of a READ. */
MANA_INLINE void mana_ring_push_scatter(struct mana_ring *ring, uint64_t header_flags, uint64_t oob,
					const struct ibv_sge *sges, uint32_t count)
{
	uint32_t start = ring->position;
	__le64 *wqe = mana_ring_at(ring, start);

	mana_ring_put_sges(ring, wqe + 2, start + GDMA_SMALL_SGE_OFFSET, sges, count);
	mana_put_words(wqe,
		       header_flags | FIELD_PREP(GDMA_WQE_OOB_CODE, GDMA_OOB_SMALL) |
			       FIELD_PREP(GDMA_WQE_SGE_COUNT, count ? count : 1),
		       oob);
	ring->position = start + gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, count);
}

/* For an SGE that is known to hold an address of this process */
MANA_INLINE void *mana_sge_data(const struct ibv_sge *sge)
{
	return (void *)(uintptr_t)sge->addr;
}

MANA_INLINE uint64_t mana_sges_bytes(const struct ibv_sge *sges, uint32_t count)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < count; i++)
		bytes += sges[i].length;
	return bytes;
}

#endif
