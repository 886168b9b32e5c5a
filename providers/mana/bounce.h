/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Registered memory with a slot for each request of a send queue. No format is known for data
 * inside a WQE, so inline data and patched packet headers are sent from here.
 */
#ifndef MANA_BOUNCE_H
#define MANA_BOUNCE_H

#include "buf.h"

struct mana_bounce {
	struct mana_buf buf;
	struct verbs_mr mr;
	uint32_t slot_bytes;
};

int mana_bounce_init(struct mana_bounce *bounce, struct ibv_pd *pd, uint32_t slots,
		     uint32_t slot_bytes);
int mana_bounce_free(struct mana_bounce *bounce);

static inline uint8_t *mana_bounce_slot(const struct mana_bounce *bounce, uint32_t slot)
{
	return (uint8_t *)bounce->buf.address + (size_t)slot * bounce->slot_bytes;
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

#endif
