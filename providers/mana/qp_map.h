/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Finds a CQE's QP by its queue id, at a cost that does not grow with the number of QPs. */
#ifndef MANA_QP_MAP_H
#define MANA_QP_MAP_H

#include "fastpath.h"
#include "gdma.h"

struct mana_qp;

struct mana_qp_map_entry {
	uint32_t key;
	struct mana_qp *qp; /* NULL where the entry is free */
};

/* Open addressing with linear probing, at most half full. */
struct mana_qp_map {
	struct mana_qp_map_entry *entries;
	uint32_t mask;
	uint32_t shift;
	uint32_t used;
};

int mana_qp_map_init(struct mana_qp_map *map);
void mana_qp_map_free(struct mana_qp_map *map);
int mana_qp_map_put(struct mana_qp_map *map, uint32_t id, struct mana_qp *qp);
void mana_qp_map_remove(struct mana_qp_map *map, uint32_t id);

/* Takes a queue id or a whole CQE trailer. All SQs of a QP have one key, as have all its RQs. */
MANA_INLINE uint32_t mana_qp_map_key(uint32_t id)
{
	return id & GDMA_CQE_QUEUE_ID & ~RDMA_QUEUE_SUBTYPE;
}

/* Fibonacci hashing of key / 4, which spreads evenly spaced ids with almost no collision. */
MANA_INLINE uint32_t mana_qp_map_home(const struct mana_qp_map *map, uint32_t key)
{
	return (key * 0x278dde6eU) >> map->shift;
}

/* The key's entry, or the free one where it would go */
MANA_INLINE struct mana_qp_map_entry *mana_qp_map_probe(const struct mana_qp_map *map, uint32_t key)
{
	uint32_t index = mana_qp_map_home(map, key);

	while (unlikely(map->entries[index].key != key) && map->entries[index].qp)
		index = (index + 1) & map->mask;
	return &map->entries[index];
}

MANA_INLINE struct mana_qp *mana_qp_map_find(const struct mana_qp_map *map, uint32_t id)
{
	return mana_qp_map_probe(map, mana_qp_map_key(id))->qp;
}

#endif
