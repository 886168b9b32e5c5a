/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Completions and completion events on an end of this process. */
#ifndef SELFTEST_COMPLETION_H
#define SELFTEST_COMPLETION_H

#include "pair_end.h"

/* What the device was seen to lack, before the first case ran. Each weakens one promise. */
struct traits {
	bool no_error_cqes;
	bool no_late_arm;
	bool no_second_psn_arm;
};

#define NO_ERROR_CQES_PROMISE \
	"the device writes no error CQEs: requests are flushed once QP_FATAL is read"
#define NO_LATE_ARM_PROMISE "the device ignores a late arm: a flush wakes no sleeper"
#define NO_SECOND_PSN_ARM_PROMISE \
	"the device ignores a second PSN arm: unsignaled sends that arrived may be flushed"

extern struct traits traits;

enum expectation_option {
	ANY_ERROR = 1 << 0, /* of its own, so not a flush */
	NO_SUCCESS = 1 << 1,
	/* A later request fails. Without error CQEs this one may be flushed along with it. */
	BEFORE_FAILURE = 1 << 2,
};

/* Fixed-width members only, as this travels to the peer. */
struct expectation {
	uint64_t wr_id;
	uint32_t status;
	uint32_t options;
	/* These three count only on success; the length only for a receive or a READ. */
	uint32_t opcode;
	uint32_t length;
	uint32_t immediate;
	uint32_t count; /* this many, with wr_id counting up; 0 means 1 */
};

/* One poll, through the API that the end's CQs were made for. */
bool poll_once(struct pair_end *end, enum side side, struct ibv_wc *wc);
/* Reads the current completion of an extended CQ. */
struct ibv_wc read_current(struct ibv_cq_ex *cq);
/* Only a device with no error CQEs gets this help, so that elsewhere polling alone must do. */
void read_fatal_events_if_needed(void);
struct ibv_wc next_completion(struct pair_end *end, enum side side);
void check_completion(const struct pair_end *end, const struct ibv_wc *wc,
		      struct expectation wanted);
void await_completions(struct pair_end *end, struct expectation wanted);

void arm(struct pair_end *end, enum side side);
/* Whether this side's CQ has raised an event since the last call. */
bool take_events(struct pair_end *end, enum side side);
void await_event(struct pair_end *end, enum side side);
/* As an event-driven program does it: polls again only after an event. The CQ ends up armed. */
struct ibv_wc sleep_until_completion(struct pair_end *end, enum side side);

#endif
