// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "basics.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hw/fastpath.h"

struct lookup_entry {
	uint64_t key;
	void *object;
};

void give_up(const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	fputs("mana-inspect: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	_Exit(EXIT_CANNOT_INSPECT);
}

void *allocate_array(size_t count, size_t bytes)
{
	size_t total = (count ? count : 1) * bytes;
	void *array;

	if (posix_memalign(&array, MANA_CACHE_LINE, total))
		give_up("out of memory");
	return memset(array, 0, total);
}

void copy_printable(char *to, size_t room, const char *from, size_t most)
{
	size_t length = strnlen(from, most < room ? most : room - 1);

	for (size_t i = 0; i < length; i++)
		to[i] = from[i] >= ' ' && from[i] <= '~' ? from[i] : '?';
	to[length] = '\0';
}

void lookup_init(struct lookup *lookup, size_t room)
{
	NEW_ARRAY(lookup->entries, room);
	lookup->count = 0;
}

void lookup_add(struct lookup *lookup, uint64_t key, void *object)
{
	lookup->entries[lookup->count++] = (struct lookup_entry){ key, object };
}

static int compare_keys(const void *left, const void *right)
{
	const struct lookup_entry *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

void lookup_sort(struct lookup *lookup)
{
	qsort(lookup->entries, lookup->count, sizeof(*lookup->entries), compare_keys);
}

void *lookup_find(const struct lookup *lookup, uint64_t key)
{
	const struct lookup_entry wanted = { .key = key };
	const struct lookup_entry *entry =
		bsearch(&wanted, lookup->entries, lookup->count, sizeof(wanted), compare_keys);

	return entry ? entry->object : NULL;
}

void lookup_free(struct lookup *lookup)
{
	free(lookup->entries);
}
