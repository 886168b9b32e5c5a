// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdlib.h>

#include "qp_map.h"

#define FIRST_SIZE_LOG 2

static int allocate(struct mana_qp_map *map, uint32_t size_log)
{
	map->entries = calloc((size_t)1 << size_log, sizeof(*map->entries));
	map->mask = (1U << size_log) - 1;
	map->shift = 32 - size_log;
	return map->entries ? 0 : ENOMEM;
}

int mana_qp_map_init(struct mana_qp_map *map)
{
	map->used = 0;
	return allocate(map, FIRST_SIZE_LOG);
}

void mana_qp_map_free(struct mana_qp_map *map)
{
	free(map->entries);
}

static int grow(struct mana_qp_map *map)
{
	struct mana_qp_map larger = { .used = map->used };

	if (allocate(&larger, 32 - map->shift + 1))
		return ENOMEM;
	for (uint32_t i = 0; i <= map->mask; i++)
		if (map->entries[i].qp)
			*mana_qp_map_probe(&larger, map->entries[i].key) = map->entries[i];
	mana_qp_map_free(map);
	*map = larger;
	return 0;
}

/* Replaces the QP that the id had. */
int mana_qp_map_put(struct mana_qp_map *map, uint32_t id, struct mana_qp *qp)
{
	uint32_t key = mana_qp_map_key(id);

	if (!mana_qp_map_find(map, key)) {
		if (map->used > map->mask / 2 && grow(map))
			return ENOMEM;
		map->used++;
	}
	*mana_qp_map_probe(map, key) = (struct mana_qp_map_entry){ .key = key, .qp = qp };
	return 0;
}

/* The id must be there. */
void mana_qp_map_remove(struct mana_qp_map *map, uint32_t id)
{
	uint32_t hole = mana_qp_map_probe(map, mana_qp_map_key(id)) - map->entries;

	/* Pull in each later entry whose search would otherwise stop at the hole. */
	for (uint32_t i = (hole + 1) & map->mask; map->entries[i].qp; i = (i + 1) & map->mask) {
		uint32_t home = mana_qp_map_home(map, map->entries[i].key);

		if (((i - home) & map->mask) >= ((i - hole) & map->mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole] = (struct mana_qp_map_entry){};
	map->used--;
}
