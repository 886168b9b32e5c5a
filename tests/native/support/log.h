/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The provider's log, which is on in any program that uses this. */
#ifndef LOG_H
#define LOG_H

#include "fixture.h"

/* What was written since the last call. Nothing is flushed, as for a program that is killed. */
const char *take_log(void);

#define expect_silence() assert_string_equal(take_log(), "")

/* There is exactly one new line, and it has each of these phrases, in their order. */
#define expect_line(...) expect_line_with((const char *[]){ __VA_ARGS__, NULL })
void expect_line_with(const char *const *phrases);

/* Each test begins with an empty log. */
int set_up_machine_and_log(void **state);
#define LOG_TEST(function) \
	cmocka_unit_test_setup_teardown(function, set_up_machine_and_log, check_machine)

#endif
