/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What every file of mana-inspect needs: how it gives up, and memory. */
#ifndef INSPECT_BASICS_H
#define INSPECT_BASICS_H

#include <stddef.h>
#include <stdint.h>

enum {
	EXIT_LOOKS_WRONG = 1,
	EXIT_CANNOT_INSPECT = 2,
};

_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed, and aligned for any structure of the provider. They give up if there is no memory. */
void *allocate_array(size_t count, size_t bytes);
#define NEW_ARRAY(pointer, count) ((pointer) = allocate_array(count, sizeof(*(pointer))))

/* Copies text that another process chose, with '?' for all but printable ASCII. It ends in NUL. */
void copy_printable(char *to, size_t room, const char *from, size_t most);
#define COPY_PRINTABLE(to, from) copy_printable(to, sizeof(to), from, sizeof(from))

/* Finds objects by a number, once all have been added and it is sorted. */
struct lookup {
	struct lookup_entry *entries;
	size_t count;
};

void lookup_init(struct lookup *lookup, size_t room);
void lookup_add(struct lookup *lookup, uint64_t key, void *object);
void lookup_sort(struct lookup *lookup);
/* NULL if there is none */
void *lookup_find(const struct lookup *lookup, uint64_t key);
void lookup_free(struct lookup *lookup);

#endif
