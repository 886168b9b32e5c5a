/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Registered memory with a slot for each request of a send queue. No format is known for data
 * inside a WQE, so inline data and patched packet headers are sent from here.
 */
#ifndef MANA_QUEUE_BOUNCE_H
#define MANA_QUEUE_BOUNCE_H

#include <string.h>

#include "queue/buf.h"

/* Programs such as libfabric look for this limit by trying, so there has to be one. */
#define MANA_MAX_INLINE_BYTES 4096

struct mana_bounce {
	struct mana_buf buf;
	struct verbs_mr mr;
	uint32_t slot_bytes;
};

int mana_bounce_init(struct mana_bounce *bounce, struct ibv_pd *pd, uint32_t slots,
		     uint32_t slot_bytes);
/* After a failure it can be called again. */
int mana_bounce_free(struct mana_bounce *bounce);

/* It may be asked before there is a buffer, if the answer is not used. */
static inline uint8_t *mana_bounce_slot(const struct mana_bounce *bounce, uint32_t slot)
{
	return (uint8_t *)((uintptr_t)bounce->buf.address + (size_t)slot * bounce->slot_bytes);
}

static inline struct ibv_sge mana_bounce_sge(const struct mana_bounce *bounce, const void *data,
					     uint32_t bytes)
{
	return (struct ibv_sge){
		.addr = (uintptr_t)data,
		.length = bytes,
		.lkey = bounce->mr.ibv_mr.lkey,
	};
}

/* The sum of the pieces' lengths, or more than MANA_MAX_INLINE_BYTES */
static inline uint32_t mana_pieces_bytes(const struct ibv_data_buf *pieces, size_t count)
{
	uint32_t bytes = 0;

	for (size_t i = 0; i < count && bytes <= MANA_MAX_INLINE_BYTES; i++)
		bytes += min_t(size_t, pieces[i].length, MANA_MAX_INLINE_BYTES + 1);
	return bytes;
}

/* Copies the pieces end to end to `to`, which lies in a slot. Returns the SGE of the copy. */
static inline struct ibv_sge mana_bounce_gather(const struct mana_bounce *bounce, uint8_t *to,
						const struct ibv_data_buf *pieces, size_t count)
{
	uint32_t bytes = 0;

	for (size_t i = 0; i < count; bytes += pieces[i++].length)
		if (pieces[i].length)
			memcpy(to + bytes, pieces[i].addr, pieces[i].length);
	return mana_bounce_sge(bounce, to, bytes);
}

#endif
