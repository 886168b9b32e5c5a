/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs' lists of SGEs, and how they go into a ring. */
#ifndef MANA_QUEUE_SGE_H
#define MANA_QUEUE_SGE_H

#include <ccan/minmax.h>
#include <infiniband/verbs.h>

#include "hw/ring.h"

/* `first` is the place of `position`, which the caller has at hand. */
MANA_INLINE void mana_put_sges(const struct gdma_ring *ring, __le64 *first, uint32_t position,
			       const struct ibv_sge *sges, uint32_t count)
{
	if (count)
		gdma_put_sge(first, sges->addr, sges->lkey, sges->length);
	else
		gdma_put_sge(first, GDMA_EMPTY_SGE_ADDRESS, 0, 0);
	for (uint32_t i = 1; i < count; i++)
		gdma_put_sge(gdma_ring_at(ring, position + i * GDMA_SGE_BYTES), sges[i].addr,
			     sges[i].lkey, sges[i].length);
}

/* Appends a WQE that takes data in: a receive, or the destination of a READ. */
MANA_INLINE void mana_push_scatter_wqe(struct gdma_ring *ring, uint64_t header_flags, uint64_t oob,
				       const struct ibv_sge *sges, uint32_t count)
{
	uint32_t start = ring->position;
	__le64 *wqe = gdma_ring_at(ring, start);

	mana_put_sges(ring, wqe + 2, start + GDMA_SMALL_SGE_OFFSET, sges, count);
	gdma_put_words(wqe, header_flags | gdma_wqe_header(GDMA_OOB_SMALL, count ? count : 1), oob);
	ring->position = start + gdma_scatter_wqe_bytes(count);
}

/* Reads the SGEs of such a WQE back, and returns their number. */
static inline uint32_t mana_read_scatter_wqe(const struct gdma_ring *ring, uint32_t position,
					     struct ibv_sge sges[GDMA_MAX_RECV_SGES])
{
	uint32_t count = FIELD_GET(GDMA_WQE_SGE_COUNT, le64toh(*gdma_ring_at(ring, position)));

	count = min_t(uint32_t, count, GDMA_MAX_RECV_SGES);
	for (uint32_t i = 0; i < count; i++) {
		const __le64 *words =
			gdma_ring_at(ring, position + GDMA_SMALL_SGE_OFFSET + i * GDMA_SGE_BYTES);

		sges[i] = (struct ibv_sge){ .addr = le64toh(words[0]),
					    .length = le64toh(words[1]) >> 32,
					    .lkey = le64toh(words[1]) };
	}
	return count;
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

/* ibv_post_send() gives inline data as SGEs, and ibv_wr_*() as pieces. */
static inline void mana_sges_to_pieces(struct ibv_data_buf *pieces, const struct ibv_sge *sges,
				       uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		pieces[i] = (struct ibv_data_buf){ mana_sge_data(&sges[i]), sges[i].length };
}

#endif
