/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "work.h"

/* Which step of a request's life a row measures; the benchmark does the others around it. */
enum step {
	POST_SENDS,
	POLL_SENDS,
	POST_RECEIVES,
	POLL_RECEIVES,
	POLL_AND_REPOST,   /* both, on a receive queue that is kept full */
	POST_AND_POLL,	   /* both, of sends, in bursts */
	REQUEST_AND_REPLY, /* all four */
	NO_REQUESTS,
};

static inline bool is_of_sends(enum step step)
{
	return step == POST_SENDS || step == POLL_SENDS;
}

static inline bool is_a_post(enum step step)
{
	return step == POST_SENDS || step == POST_RECEIVES;
}

struct row {
	const char *name;
	enum step step;
	work_fn *work; /* a cold row has none: its step says all */
	int batch;
	enum ibv_wr_opcode opcode;
	int sends_per_cqe; /* 0 means a whole round */
	bool two_cores;
	struct shape shape;
};

/* Ends with a row that has no name. */
extern const struct row rows[];

#endif
