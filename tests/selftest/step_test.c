// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* However a step ends, its parent goes on and can say how. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness/step.h"

/* cmocka has macros of these names. */
static void fail_step(const char *text)
{
	fail("%s", text);
}

static void skip_step(const char *text)
{
	skip("%s", text);
}

#include <cmocka.h>

#define AMPLE_S 120

static void expect_outcome(void (*body)(const void *), unsigned timeout_s, enum verdict verdict,
			   const char *text)
{
	struct outcome outcome = run_isolated(body, NULL, timeout_s);

	assert_int_equal(outcome.verdict, verdict);
	if (!strstr(outcome.text, text))
		fail_msg("'%s' lacks '%s'", outcome.text, text);
}

static void hang(const void *unused)
{
	for (;;)
		pause();
}

static void a_step_that_hangs_fails_at_its_deadline(void **state)
{
	expect_outcome(hang, 1, VERDICT_FAIL, "hung");
}

static void crash(const void *unused)
{
	HERE();
	raise(SIGKILL);
}

static void a_step_that_crashes_fails_with_its_last_place(void **state)
{
	expect_outcome(crash, AMPLE_S, VERDICT_FAIL, "crashed: Killed (step_test.c:");
}

static void leave_early(const void *unused)
{
	_exit(0);
}

static void a_step_that_exits_without_a_verdict_fails(void **state)
{
	expect_outcome(leave_early, AMPLE_S, VERDICT_FAIL, "exited with status 0");
}

static void weaken_then_fail(const void *unused)
{
	accept_weaker("a reason");
	fail_step("broken");
}

static void a_weaker_promise_hides_no_failure(void **state)
{
	expect_outcome(weaken_then_fail, AMPLE_S, VERDICT_FAIL, "broken");
}

static int refuse_release(void *unused)
{
	return 1;
}

static void skip_with_a_stuck_object(const void *unused)
{
	defer(refuse_release, NULL);
	skip_step("a reason");
}

static void a_failed_release_fails_even_a_skipped_step(void **state)
{
	expect_outcome(skip_with_a_stuck_object, AMPLE_S, VERDICT_FAIL, "refuse_release");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_step_that_hangs_fails_at_its_deadline),
		cmocka_unit_test(a_step_that_crashes_fails_with_its_last_place),
		cmocka_unit_test(a_step_that_exits_without_a_verdict_fails),
		cmocka_unit_test(a_weaker_promise_hides_no_failure),
		cmocka_unit_test(a_failed_release_fails_even_a_skipped_step),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
