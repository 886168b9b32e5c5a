// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "threads.h"

#include "fixture.h"

static pthread_t threads[16];
static size_t thread_count;

void start_threads(void *(*work)(void *), void *argument, size_t count)
{
	require(thread_count + count <= COUNT_OF(threads));
	standin_hold(false);
	while (count--)
		require(!pthread_create(&threads[thread_count++], NULL, work, argument));
}

void join_threads(void)
{
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
}
