// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "log.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static int log_file;

/* The environment is read once, at the first verb. */
static __attribute__((constructor)) void log_to_memory(void)
{
	char path[32];

	log_file = memfd_create("log", MFD_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", log_file);
	setenv("VERBS_LOG_FILE", path, true);
	setenv("VERBS_LOG_LEVEL", "1", true);
}

const char *take_log(void)
{
	static char text[16384];
	ssize_t length = read(log_file, text, sizeof(text) - 1);

	assert_true(length >= 0);
	text[length] = '\0';
	return text;
}

void expect_line_with(const char *const *phrases)
{
	const char *line = take_log(), *rest = line;

	if (!*line || strchr(line, '\n') != line + strlen(line) - 1)
		fail_msg("expected one line, with \"%s\", but the log has:\n%s", *phrases, line);
	for (; *phrases && rest; phrases++) {
		rest = strstr(rest, *phrases);
		if (rest)
			rest += strlen(*phrases);
		else
			fail_msg("\"%s\" is missing from: %s", *phrases, line);
	}
}

int set_up_machine_and_log(void **state)
{
	lseek(log_file, 0, SEEK_END);
	return set_up_machine(state);
}
