// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "log.h"

#include <stdarg.h>
#include <stdio.h>

void log_line(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* One write, as QEMU may share the stream. */
	fprintf(stderr, "manasim: %s\n", text);
}
