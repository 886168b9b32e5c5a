// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "lookup.h"

#include <stdlib.h>

#include "basics.h"

struct lookup_entry {
	uint64_t key;
	void *object;
};

void lookup_add(struct lookup *lookup, uint64_t key, void *object)
{
	APPEND(lookup->entries, lookup->count, ((struct lookup_entry){ key, object }));
}

static int compare_keys(const void *left, const void *right)
{
	const struct lookup_entry *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

void lookup_sort(struct lookup *lookup)
{
	if (lookup->count)
		qsort(lookup->entries, lookup->count, sizeof(*lookup->entries), compare_keys);
}

void *lookup_find(const struct lookup *lookup, uint64_t key)
{
	const struct lookup_entry wanted = { .key = key };
	const struct lookup_entry *entry =
		lookup->count ? bsearch(&wanted, lookup->entries, lookup->count, sizeof(wanted),
					compare_keys)
			      : NULL;

	return entry ? entry->object : NULL;
}

void lookup_free(struct lookup *lookup)
{
	free(lookup->entries);
	*lookup = (struct lookup){};
}
