/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Hands out numbers and maps them to pointers, each in constant time. */
#ifndef DEVICE_ID_TABLE_H
#define DEVICE_ID_TABLE_H

#include <stdbool.h>
#include <stdint.h>

struct id_table {
	struct id_slot *slots;
	uint32_t first; /* the lowest id */
	uint32_t limit; /* the most ids in use at once */
	uint32_t capacity;
	uint32_t touched;   /* slots that were ever used */
	uint32_t free_list; /* a slot's index plus 1, or 0 */
};

void id_table_init(struct id_table *table, uint32_t first, uint32_t limit);
void id_table_free(struct id_table *table);
/* False when full. The id freed last is reused first, which is the hardest case for a driver. */
bool id_alloc(struct id_table *table, void *item, uint32_t *id);
void id_release(struct id_table *table, uint32_t id);
/* NULL for any id that is not in use. */
void *id_find(const struct id_table *table, uint32_t id);

#endif
