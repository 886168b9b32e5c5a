/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Words that the tables and the findings share. */
#ifndef INSPECT_PHRASES_H
#define INSPECT_PHRASES_H

#include "snapshot.h"

struct phrase {
	char text[256];
};

struct phrase phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *plural(size_t count);
/* "QP" or "WQ" */
const char *qp_noun(const struct qp *qp);
struct phrase request_phrase(const struct request_row *request);
const char *stage_name(enum request_stage stage);
const char *failure_cause(const struct failure *failure);
struct phrase failure_phrase(const struct failure *failure);

#endif
