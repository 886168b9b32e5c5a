/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What every file of mana-inspect needs: how it gives up, memory, time and safe text. */
#ifndef INSPECT_BASICS_H
#define INSPECT_BASICS_H

#include <stddef.h>
#include <stdint.h>

enum {
	EXIT_LOOKS_WRONG = 1,
	EXIT_CANNOT_INSPECT = 2,
};

_Noreturn void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Gives up if anything that was printed is lost. */
void finish_output(void);

/* Zeroed, and aligned for any structure of the provider. They give up if there is no memory. */
void *allocate_array(size_t count, size_t bytes);
#define NEW_ARRAY(pointer, count) ((pointer) = allocate_array(count, sizeof(*(pointer))))
/* For an array that was only ever grown by this. It makes room for an item after `count`. */
void *grow_array(void *array, size_t count, size_t bytes);
#define APPEND(array, count, item) \
	((array) = grow_array(array, count, sizeof(*(array))), (array)[(count)++] = (item))

/* In seconds, on the monotonic clock */
double clock_now(void);
void sleep_until(double time);

/* Copies text that another process chose, with '?' for all but printable ASCII. It ends in NUL. */
void copy_printable(char *to, size_t room, const char *from, size_t most);
#define COPY_PRINTABLE(to, from) copy_printable(to, sizeof(to), from, sizeof(from))

#endif
