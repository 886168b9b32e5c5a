/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Lets a test hand what it feeds to a parser to that parser's fuzzer. */
#ifndef TESTS_FUZZ_SEED_H
#define TESTS_FUZZ_SEED_H

#include <stddef.h>

/* Writes a file, named by its content, to the folder $MANA_SEEDS. Does nothing if that is unset. */
void save_seed(const void *data, size_t bytes);

#endif
