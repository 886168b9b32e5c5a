// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "referee.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "machine.h"

#define MAX_PRINTED 20
#define MAX_HANDED 1000

static char tolerated[512];
static unsigned int violations;
static char first_violation[512];

static bool is_listed(const char *rule)
{
	for (const char *item = tolerated; *item;) {
		size_t length = strcspn(item, ",");

		if (length == strlen(rule) && !strncmp(item, rule, length))
			return true;
		item += length + (item[length] == ',');
	}
	return false;
}

static void tolerate(const char *rules)
{
	if (snprintf(tolerated, sizeof(tolerated), "%s", rules ? rules : "") >=
	    (int)sizeof(tolerated))
		machine_die("the list of tolerated rules is too long");
}

static void fail_the_program(void)
{
	unsigned int count = standin_take_violations(NULL, 0);

	if (!count)
		return;
	fprintf(stderr, "manasim-uverbs: violations: %u\n", count);
	fflush(NULL);
	_exit(STANDIN_EXIT_VIOLATION);
}

void referee_start(void)
{
	static bool watches_exit;

	if (!watches_exit)
		watches_exit = !atexit(fail_the_program);
	violations = 0;
	tolerate(getenv("MANASIM_TOLERATE"));
}

/* False if there is no such file, or it cannot be written. The report is then made as usual. */
static bool hand_to_supervisor(const char *rule, const char *text)
{
	static unsigned int handed;
	const char *path = getenv("MANASIM_REPORTS");
	FILE *file;

	if (handed == MAX_HANDED)
		return true;
	file = path ? fopen(path, "ae") : NULL;
	if (!file)
		return false;
	fprintf(file, "violation: %s: %s\n", rule, text);
	if (fclose(file))
		return false;
	handed++;
	return true;
}

void referee_report(const char *rule, const char *text)
{
	if (is_listed(rule) || is_listed("all") || hand_to_supervisor(rule, text))
		return;
	if (!violations)
		snprintf(first_violation, sizeof(first_violation), "%s: %s", rule, text);
	if (violations++ < MAX_PRINTED)
		fprintf(stderr, "manasim-uverbs: violation: %s: %s\n", rule, text);
}

unsigned int standin_take_violations(char *first, size_t size)
{
	unsigned int count;

	machine_enter();
	count = violations;
	if (size)
		snprintf(first, size, "%s", count ? first_violation : "");
	violations = 0;
	machine_leave();
	return count;
}

void standin_tolerate(const char *rules)
{
	machine_enter();
	tolerate(rules);
	machine_leave();
}
