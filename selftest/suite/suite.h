/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The conformance suite: public verbs only, a file a topic. A case's name is its claim. */
#ifndef SELFTEST_SUITE_H
#define SELFTEST_SUITE_H

#include "harness/pair.h"

struct test_case {
	const char *name;
	void (*run)(void);
	uint32_t features;
};

struct topic {
	const char *name;
	const struct test_case *cases; /* ended by one with no name */
};

#define VARIANT(function, suffix, features)          \
	{                                            \
#function suffix, function, features \
	}
#define CASE(function) VARIANT(function, "", 0)
#define CASE_UC(function) VARIANT(function, ".uc", USE_UC)
#define CASE_WR(function) VARIANT(function, ".wr", USE_WR_API)
#define CASE_CQ_EX(function) VARIANT(function, ".cq_ex", USE_CQ_EX)
#define CASE_ALL_EXTENDED(function) \
	VARIANT(function, ".td", USE_WR_API | USE_CQ_EX | USE_THREAD_DOMAIN)

/* Ended by one with no name. */
extern const struct topic topics[];

extern const struct test_case data_cases[], ordering_cases[], caps_cases[], refusal_cases[],
	error_cases[], status_cases[], discovery_cases[], flush_cases[], disconnect_cases[],
	state_cases[], inline_cases[], cq_cases[], crowd_cases[], handler_cases[], event_cases[],
	batch_cases[], srq_cases[], ud_cases[], domain_cases[], concurrency_cases[],
	unsupported_cases[];

/* Provokes an error, so it needs a step of its own. */
bool lacks_error_cqes(void);

#endif
