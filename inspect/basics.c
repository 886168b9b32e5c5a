// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "basics.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "hw/fastpath.h"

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

void finish_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		give_up("cannot write the report: %s", strerror(errno));
}

void *allocate_array(size_t count, size_t bytes)
{
	size_t total = (count ? count : 1) * bytes;
	void *array;

	if (posix_memalign(&array, MANA_CACHE_LINE, total))
		give_up("out of memory");
	return memset(array, 0, total);
}

void *grow_array(void *array, size_t count, size_t bytes)
{
	/* It is full at each power of two. */
	if (!(count & (count - 1)))
		array = reallocarray(array, count ? 2 * count : 1, bytes);
	if (!array)
		give_up("out of memory");
	return array;
}

double clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void sleep_until(double time)
{
	struct timespec end = { .tv_sec = (time_t)time };

	end.tv_nsec = (long)((time - (double)end.tv_sec) * 1e9);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
		;
}

void copy_printable(char *to, size_t room, const char *from, size_t most)
{
	size_t length = strnlen(from, most < room ? most : room - 1);

	for (size_t i = 0; i < length; i++)
		to[i] = from[i] >= ' ' && from[i] <= '~' ? from[i] : '?';
	to[length] = '\0';
}
