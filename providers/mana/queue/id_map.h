/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Finds an object by a 32-bit key, at a cost that does not grow with the number of objects.
 *
 * Readers hold a spin lock of the owner's choice. Writers hold a mutex, and take that spin lock too
 * for a put or a removal. So the table can grow, which allocates, while readers go on.
 */
#ifndef MANA_QUEUE_ID_MAP_H
#define MANA_QUEUE_ID_MAP_H

#include "queue/lock.h"

struct mana_id_map_entry {
	uint32_t key;
	void *object; /* NULL where the entry is free */
};

/* Open addressing with linear probing, at most half full. */
struct mana_id_map {
	struct mana_id_map_entry *entries;
	uint32_t mask;
	uint32_t shift;
	uint32_t used;
};

/* It allocates nothing yet. */
void mana_id_map_init(struct mana_id_map *map);
void mana_id_map_free(struct mana_id_map *map);
/* Makes room for one put. The caller must not hold `readers`. */
int mana_id_map_reserve(struct mana_id_map *map, struct mana_lock *readers);
/*
 * The kernel can give a key to a new object while another thread is still destroying the old one.
 * So a put replaces what the key had, and a removal takes out only the object that it names.
 */
void mana_id_map_put(struct mana_id_map *map, uint32_t key, void *object);
void mana_id_map_remove(struct mana_id_map *map, uint32_t key, const void *object);

/* Fibonacci hashing of key / 4, as a QP's ids step by 4. It spreads other even steps well too. */
MANA_INLINE uint32_t mana_id_map_home(const struct mana_id_map *map, uint32_t key)
{
	return (key * 0x278dde6fU) >> map->shift;
}

/* The key's entry, or the free one where it would go */
MANA_INLINE struct mana_id_map_entry *mana_id_map_probe(const struct mana_id_map *map, uint32_t key)
{
	uint32_t index = mana_id_map_home(map, key);

	while (unlikely(map->entries[index].key != key) && map->entries[index].object)
		index = (index + 1) & map->mask;
	return &map->entries[index];
}

/* A guess that is good enough for a prefetch: it may be another key's object, or NULL. */
MANA_INLINE const void *mana_id_map_guess(const struct mana_id_map *map, uint32_t key)
{
	return map->entries[mana_id_map_home(map, key)].object;
}

MANA_INLINE void *mana_id_map_find(const struct mana_id_map *map, uint32_t key)
{
	return mana_id_map_probe(map, key)->object;
}

#endif
