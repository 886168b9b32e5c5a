/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The formats that all of the adapter's queues share. GDMA is the adapter's own name for this
 * layer. Documentation/hardware.md gives the evidence for each.
 */
#ifndef MANA_HW_GDMA_H
#define MANA_HW_GDMA_H

#include <assert.h>
#include <endian.h>
#include <linux/types.h>
#include <util/util.h>

#include "hw/fastpath.h"

enum {
	GDMA_PAGE_BYTES = 4096, /* the smallest ring, whatever the system's page size */
	GDMA_UNIT_BYTES = 32,	/* WQEs are whole units; a ring wraps only between two */
	GDMA_SGE_BYTES = 16,
	GDMA_MAX_RECV_SGES = 15,
	GDMA_MAX_SEND_SGES = 30,
	GDMA_EMPTY_SGE_ADDRESS = 1, /* stands in where a request has no SGE */
};

#define GDMA_QUEUE_ID 0xffffffU
#define GDMA_NO_QUEUE_ID 0xffffffffU

/* A WQE is a header, metadata (the "OOB") of one of three sizes, then SGEs. */
enum gdma_oob_code {
	GDMA_OOB_SMALL = 2,
	GDMA_OOB_LARGE = 6,
	GDMA_OOB_HUGE = 7,
};

/* Where the first SGE lies behind each size of metadata */
enum {
	GDMA_SMALL_SGE_OFFSET = 16,
	GDMA_LARGE_SGE_OFFSET = 32,
	GDMA_HUGE_SGE_OFFSET = 48,
};

#define GDMA_WQE_PADDING_SGES GENMASK_ULL(4, 0)
#define GDMA_WQE_HEADER_BYTES GENMASK_ULL(31, 24)
#define GDMA_WQE_SGE_COUNT GENMASK_ULL(39, 32)
#define GDMA_WQE_OOB_CODE GENMASK_ULL(42, 40)
#define GDMA_WQE_HEADER_IN_SGE BIT_ULL(43)
#define GDMA_WQE_SEGMENT_BYTES GENMASK_ULL(61, 48)
#define GDMA_WQE_CHECK_SEQUENCE BIT_ULL(62)

/* A WQE carries one SGE even for a request that has none. */
static inline uint32_t gdma_wqe_bytes(uint32_t sge_offset, uint32_t sges)
{
	uint32_t bytes = sge_offset + GDMA_SGE_BYTES * (sges ? sges : 1);

	return (bytes + GDMA_UNIT_BYTES - 1) & ~(uint32_t)(GDMA_UNIT_BYTES - 1);
}

/* Of a WQE that takes data in: a receive, or the destination of a READ */
static inline uint32_t gdma_scatter_wqe_bytes(uint32_t sges)
{
	return gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, sges);
}

static inline uint32_t gdma_ring_bytes(uint32_t wqes, uint32_t wqe_bytes)
{
	uint32_t bytes = wqes * wqe_bytes;

	return bytes <= GDMA_PAGE_BYTES ? GDMA_PAGE_BYTES : roundup_pow_of_two(bytes);
}

#define GDMA_CQE_WORDS 15

struct gdma_cqe {
	__le32 word[GDMA_CQE_WORDS];
	_Atomic(uint32_t) trailer; /* little-endian; the adapter writes it last */
};
static_assert(sizeof(struct gdma_cqe) == 64, "the adapter steps through a CQ 64 bytes at a time");

/* The trailer has the queue's id, this flag, and in its top three bits the lap of the ring. */
#define GDMA_CQE_FROM_SQ (1U << 24)
#define GDMA_CQE_OWNER_SHIFT 29

MANA_INLINE uint32_t gdma_cqe_trailer(const struct gdma_cqe *cqe)
{
	return le32toh(load_relaxed(&cqe->trailer));
}

MANA_INLINE uint32_t gdma_cqe_word(const struct gdma_cqe *cqe, unsigned int word)
{
	return le32toh(cqe->word[word]);
}

#endif
