/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Another thread, which calls verbs at a chosen moment of this thread's verb. This thread waits
 * meanwhile, so the intruder may use the fixture. Run such tests with RUN_WITH_INTRUDERS().
 */
#ifndef INTRUDER_H
#define INTRUDER_H

#include "support/fixture.h"

typedef void intrusion_fn(void *argument);

/* A failed check, or an intruder that stays stuck, ends the program. */
#define RUN_WITH_INTRUDERS(tests, argv) (setenv("CMOCKA_TEST_ABORT", "1", true), RUN(tests, argv))

/* The work must finish, whatever this thread holds. */
void intrude(intrusion_fn *work, void *argument);
/* Returns once the work has finished, or has to wait for this thread. */
void start_intruder(intrusion_fn *work, void *argument);
void join_intruder(void);

/* From now on the work intrudes before and after each kernel command or sleep of this thread. */
void intrude_in_system_calls(intrusion_fn *work, void *argument);
/* As start_intruder(), once, before the next kernel command */
void start_intruder_in_next_command(intrusion_fn *work, void *argument);
/* Returns how many intrusions there were. */
unsigned int stop_intruding(void);

/* How many kernel commands, sleeps and yields this thread has made */
uint64_t system_calls(void);

#endif
