/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What looks wrong, judged by two snapshots. In doubt it says nothing. */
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
	const struct qp *qp; /* these two may be NULL */
	const struct cq *cq;
	bool is_hint; /* it rests on a counter of the port, which other QPs add to as well */
	char text[400];
	const char *advice;
};

struct diagnosis {
	double seconds;		  /* between the snapshots */
	struct finding *findings; /* by kind, and then in the snapshot's order */
	size_t count;
	/* Queues with no receive, where no counter tells whether anything is sent to them */
	size_t unjudged_empty_queues;
};

/* It also notes in `now` how far the ports' counters rose. The findings point into `now`. */
struct diagnosis diagnose(const struct snapshot *before, struct snapshot *now);
void diagnosis_free(struct diagnosis *diagnosis);

#endif
