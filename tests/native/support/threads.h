/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Threads of a test, and what they may use in place of cmocka. */
#ifndef THREADS_H
#define THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* cmocka's assertions jump, which only the main thread may do. */
#define require(condition)                                                              \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "line %d: failed: %s\n", __LINE__, #condition); \
			abort();                                                        \
		}                                                                       \
	} while (0)

/* Every access is relaxed: the test's own ordering must not hide a race in the provider. */
#define add(counter, amount) atomic_fetch_add_explicit(counter, amount, memory_order_relaxed)
#define load(counter) atomic_load_explicit(counter, memory_order_relaxed)

/* Also lets the device run by itself. */
void start_threads(void *(*work)(void *), void *argument, size_t count);
void join_threads(void);

#endif
