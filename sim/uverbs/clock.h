/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The machine's time, which follows the host's unless a test holds it, and its timer thread. */
#ifndef STANDIN_CLOCK_H
#define STANDIN_CLOCK_H

void clock_restart(void);

/* Unless the clock is held, runs all that is due by now, and sets the alarm for the rest. */
void clock_tick(void);

/* For the child of a fork, which has no timer thread. */
void clock_forget_thread(void);

#endif
