/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Mutates one record of a trace, so that the rest still sets up the state that it needs. */
#ifndef TESTS_FUZZ_MUTATE_H
#define TESTS_FUZZ_MUTATE_H

#include "trace.h"

/* What sets one fuzzer apart from the others. Each defines `focus`. */
struct focus {
	uint32_t kinds; /* a bit for each kind of record whose body changes */
	/* Mends a changed body's checksums. May be NULL. */
	void (*repair)(uint8_t *body, size_t bytes);
};

extern const struct focus focus;

#endif
