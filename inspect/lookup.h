/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Finds objects by a number, once all have been added and it is sorted. */
#ifndef INSPECT_LOOKUP_H
#define INSPECT_LOOKUP_H

#include <stddef.h>
#include <stdint.h>

/* Empty if zeroed, and again once freed */
struct lookup {
	struct lookup_entry *entries;
	size_t count;
};

void lookup_add(struct lookup *lookup, uint64_t key, void *object);
void lookup_sort(struct lookup *lookup);
/* NULL if there is none */
void *lookup_find(const struct lookup *lookup, uint64_t key);
void lookup_free(struct lookup *lookup);

#endif
