// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "referee.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "log.h"

static bool is_allowed(const struct referee *referee, const char *rule)
{
	for (size_t i = 0; i < referee->allowed_count; i++)
		if (!strcmp(referee->allowed[i], rule))
			return true;
	return false;
}

void referee_report(struct referee *referee, unsigned int adapter, const char *rule,
		    const char *text)
{
	if (is_allowed(referee, rule)) {
		if (referee->excused++ < REFEREE_MAX_KEPT)
			log_line("adapter %u: allowed: %s: %s", adapter, rule, text);
		return;
	}
	if (referee->count < REFEREE_MAX_KEPT) {
		char *line = referee->kept[referee->count];

		snprintf(line, REFEREE_LINE_BYTES, "adapter %u: %s%s: %s", adapter,
			 strcmp(rule, "leak") != 0 ? "violation: " : "", rule, text);
		log_line("%s", line);
	} else if (referee->count == REFEREE_MAX_KEPT) {
		log_line("further reports are only counted");
	}
	referee->count++;
}

void referee_forget(struct referee *referee)
{
	if (referee->count)
		log_line("the reports above were taken, and fail nothing");
	referee->count = 0;
}
