// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * libibverbs keeps its own lines in a buffer until the program exits, and a program that is stuck
 * gets killed. So the provider opens the same file for itself, and writes each line at once.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "queue/log.h"

static FILE *file;

static void open_file(void)
{
	const char *level = getenv("VERBS_LOG_LEVEL"), *path = getenv("VERBS_LOG_FILE");
	int saved_errno = errno;

	/* With "c", a thread is not cancelled in a write, where it may hold a QP's mutex. */
	if (level && path && strtol(level, NULL, 0))
		file = fopen(path, "aec");
	if (file)
		setlinebuf(file);
	errno = saved_errno;
}

void mana_log_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_file);
}

bool mana_log_is_on(void)
{
	return file;
}

void mana_log_write(struct ibv_context *context, const char *format, ...)
{
	char line[2 * sizeof(struct mana_text)];
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	/* One write, so that the lines of several threads and processes stay whole. */
	fprintf(file, "%s[%d]: %s\n", context->device->name, getpid(), line);
	errno = saved_errno;
}

void mana_text_add(struct mana_text *text, const char *format, ...)
{
	size_t length = strlen(text->chars);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text->chars + length, sizeof(text->chars) - length, format, arguments);
	va_end(arguments);
}

void mana_text_add_gid(struct mana_text *text, const union ibv_gid *gid)
{
	char address[INET6_ADDRSTRLEN];

	mana_text_add(text, "%s", inet_ntop(AF_INET6, gid, address, sizeof(address)));
}
