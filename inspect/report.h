/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The two forms of a report. mana-inspect(1) describes both. */
#ifndef INSPECT_REPORT_H
#define INSPECT_REPORT_H

#include "diagnose.h"

/* Unless `all` is set, a large process is summarised. */
void report_text(FILE *out, const struct snapshot *snapshot, const struct diagnosis *diagnosis,
		 bool all);
/* One object, on one line */
void report_json(FILE *out, const struct snapshot *snapshot, const struct diagnosis *diagnosis);

#endif
