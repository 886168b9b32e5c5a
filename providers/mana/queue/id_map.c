// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdlib.h>

#include "queue/id_map.h"

/* Shared by all maps that never had an object, and never written */
static struct mana_id_map_entry no_entries[2];

void mana_id_map_init(struct mana_id_map *map)
{
	*map = (struct mana_id_map){ .entries = no_entries, .mask = 1, .shift = 31 };
}

void mana_id_map_free(struct mana_id_map *map)
{
	if (map->entries != no_entries)
		free(map->entries);
}

int mana_id_map_reserve(struct mana_id_map *map, struct mana_lock *readers)
{
	struct mana_id_map old = *map;
	struct mana_id_map larger = { NULL, 2 * old.mask + 1, old.shift - 1, old.used };

	if (old.entries != no_entries && old.used <= old.mask / 2)
		return 0;
	larger.entries = calloc((size_t)larger.mask + 1, sizeof(*larger.entries));
	if (!larger.entries)
		return ENOMEM;
	for (uint32_t i = 0; i <= old.mask; i++)
		if (old.entries[i].object)
			*mana_id_map_probe(&larger, old.entries[i].key) = old.entries[i];

	mana_lock(readers);
	*map = larger;
	mana_unlock(readers);
	mana_id_map_free(&old);
	return 0;
}

void mana_id_map_put(struct mana_id_map *map, uint32_t key, void *object)
{
	struct mana_id_map_entry *entry = mana_id_map_probe(map, key);

	map->used += !entry->object;
	*entry = (struct mana_id_map_entry){ key, object };
}

void mana_id_map_remove(struct mana_id_map *map, uint32_t key, const void *object)
{
	uint32_t hole = mana_id_map_probe(map, key) - map->entries;

	if (map->entries[hole].object != object)
		return;
	/* Pull in each later entry whose search would otherwise stop at the hole. */
	for (uint32_t i = (hole + 1) & map->mask; map->entries[i].object; i = (i + 1) & map->mask) {
		uint32_t home = mana_id_map_home(map, map->entries[i].key);

		if (((i - home) & map->mask) >= ((i - hole) & map->mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole] = (struct mana_id_map_entry){};
	map->used--;
}
