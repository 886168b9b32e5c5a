/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A step is one case or probe. It runs in a process of its own, so any verdict may end it. */
#ifndef SELFTEST_STEP_H
#define SELFTEST_STEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXIT_CANNOT_RUN 2
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum verdict {
	VERDICT_PASS,
	VERDICT_WEAKER,
	VERDICT_SKIP,
	VERDICT_FAIL,
	VERDICT_COUNT,
};

struct outcome {
	uint32_t verdict;
	char text[252];
};

/*
 * Runs body(argument) in a child, which is killed after timeout_s. A hang, a crash and an exit
 * status other than 0 are failures.
 */
struct outcome run_isolated(void (*body)(const void *), const void *argument, unsigned timeout_s);

/* Up to a page of zeroed memory, in which a step can leave something for its parent. */
void *map_shared(size_t bytes);

_Noreturn void fail(const char *format, ...) PRINTF_LIKE;
_Noreturn void skip(const char *format, ...) PRINTF_LIKE;
/* The step goes on, and passes only by a weaker promise that this device needs. */
void accept_weaker(const char *reason);
/* What a probe saw. */
void observe(const char *format, ...) PRINTF_LIKE;

/* Runs release(object) when the step passes or is skipped, newest first. It must return 0. */
void defer_call(int (*release)(void *), void *object, const char *what);
#define defer(release, object) defer_call(release, object, #release)
/* Zeroed, page-aligned memory that lasts until the step ends. */
void *scratch(size_t bytes);

/* The place in a case that a failure, a hang or a crash is blamed on. */
void mark_place(const char *file, int line);
#define HERE() mark_place(__FILE__, __LINE__)

void check_that(bool holds, const char *claim);
void check_value(int64_t actual, int64_t wanted, const char *what);
void check_errno(int actual, int wanted, const char *call);
void *check_created(void *object, const char *call);
void *check_offered(void *object, const char *verb);

#define check(claim) (HERE(), check_that(claim, #claim))
#define check_equal(actual, wanted) (HERE(), check_value(actual, wanted, #actual))
#define check_refused(call, wanted) (HERE(), check_errno(call, wanted, #call))
#define check_ok(call) (HERE(), check_errno(call, 0, #call))
/* Each gives back the new object. offered() skips the step where the verb is EOPNOTSUPP. */
#define created(call) ((__typeof__(call))check_created(call, #call))
#define offered(verb, ...) ((__typeof__(verb(__VA_ARGS__)))check_offered(verb(__VA_ARGS__), #verb))

/* A wait inside a step. It gives up before the step's deadline, so as to say what was missing. */
struct wait {
	int64_t give_up_ns;
	int64_t pause_ns;
};

struct wait start_wait(void);
struct wait start_wait_ms(unsigned milliseconds);
/* Pauses, a little longer each time. False once the time is up. */
bool keep_waiting(struct wait *wait);

#endif
