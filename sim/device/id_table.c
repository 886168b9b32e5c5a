/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/id_table.h"

#include <stdlib.h>

#include "device/bytes.h"

struct id_slot {
	void *item;
	uint32_t next_free;
};

void id_table_init(struct id_table *table, uint32_t first, uint32_t limit)
{
	*table = (struct id_table){ .first = first, .limit = limit };
}

void id_table_free(struct id_table *table)
{
	free(table->slots);
	id_table_init(table, table->first, table->limit);
}

static bool grow(struct id_table *table)
{
	uint32_t capacity = MIN(table->capacity * 2ull + 16, table->limit);

	if (capacity == table->capacity)
		return false;

	struct id_slot *slots = reallocarray(table->slots, capacity, sizeof(*slots));

	if (!slots)
		return false;
	table->slots = slots;
	table->capacity = capacity;
	return true;
}

bool id_alloc(struct id_table *table, void *item, uint32_t *id)
{
	uint32_t index;

	if (table->free_list) {
		index = table->free_list - 1;
		table->free_list = table->slots[index].next_free;
	} else if (table->touched < table->capacity || grow(table)) {
		index = table->touched++;
	} else {
		return false;
	}
	table->slots[index].item = item;
	*id = table->first + index;
	return true;
}

void id_release(struct id_table *table, uint32_t id)
{
	uint32_t index = id - table->first;

	table->slots[index] = (struct id_slot){ .next_free = table->free_list };
	table->free_list = index + 1;
}

void *id_find(const struct id_table *table, uint32_t id)
{
	uint32_t index = id - table->first;

	return index < table->touched ? table->slots[index].item : NULL;
}
