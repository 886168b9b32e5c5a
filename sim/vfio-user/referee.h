/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Prints what the adapters' referees report, and keeps it for the exit status. */
#ifndef MANASIM_REFEREE_H
#define MANASIM_REFEREE_H

#include <stddef.h>
#include <stdint.h>

#define REFEREE_MAX_KEPT 1000
#define REFEREE_MAX_ALLOWED 32
#define REFEREE_LINE_BYTES 320

struct referee {
	/* Rules whose breach is printed, but fails nothing. */
	const char *const *allowed;
	size_t allowed_count;
	uint64_t excused;
	uint64_t count; /* may exceed what is kept */
	char kept[REFEREE_MAX_KEPT][REFEREE_LINE_BYTES];
};

void referee_report(struct referee *referee, unsigned int adapter, const char *rule,
		    const char *text);
void referee_forget(struct referee *referee);

#endif
