/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What looks wrong, judged by two snapshots. */
#ifndef INSPECT_DIAGNOSE_H
#define INSPECT_DIAGNOSE_H

#include "snapshot.h"

/* Causes come before their effects. */
enum finding_kind {
	FINDING_DEVICE_GONE,
	FINDING_CQ_OVERRUN,
	FINDING_FAILED,
	FINDING_NO_RECEIVE,
	FINDING_PEER_NOT_READY,
	FINDING_NO_ANSWER,
	FINDING_STALLED,
	FINDING_UNSIGNALED,
	FINDING_NOT_POLLED,
	FINDING_KINDS,
};

/* For scripts */
extern const char *const finding_names[FINDING_KINDS];

struct finding {
	enum finding_kind kind;
	const struct context *context;
	const struct qp *qp; /* these three may be NULL */
	const struct cq *cq;
	const struct qp *example; /* one of the CQ's, which the text names */
	bool is_hint;  /* it rests on a counter of the port, which other QPs add to as well */
	bool is_doubt; /* a healthy program may look the same */
	char text[256];
	const char *advice;
};

struct diagnosis {
	struct finding *findings; /* by kind, and the likelier first */
	size_t count;
	struct finding *doubts; /* the same; they follow the findings in one array */
	size_t doubt_count;
};

/* It also notes in `now` how far the ports' counters rose. The findings point into `now`. */
struct diagnosis diagnose(const struct snapshot *before, struct snapshot *now);
void diagnosis_free(struct diagnosis *diagnosis);

#endif
