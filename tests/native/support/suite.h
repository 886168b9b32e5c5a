/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A test program's main(): runs its tests, and again under each switch that can affect them. */
#ifndef SUITE_H
#define SUITE_H

#include <stddef.h>

/* The model's switches, by what a test must do to meet them. */
enum switch_kind {
	CQ_SWITCHES = 1 << 0,	    /* create, poll or arm a CQ */
	ETHERNET_SWITCHES = 1 << 1, /* send or receive raw frames */
	RDMA_SWITCHES = 1 << 2,	    /* post to an RC, UC or UD QP */
	STATE_SWITCHES = 1 << 3,    /* move such a QP to ERR, or make an illegal move */
	FAILURE_SWITCHES = 1 << 4,  /* make the device fail such a QP */
	UD_SWITCHES = 1 << 5,	    /* make the device fail a UD QP */
	/* Under these an adapter lacks a part of UD, or all of it, so a test sets each by name. */
	UD_ABILITY_SWITCHES = 1 << 6,
};

struct CMUnitTest;

/*
 * The program's one argument, if any, is a pattern for the names of the tests to run. After a run
 * with the defaults comes one for each other choice of each switch of these kinds, unless
 * MANASIM_SETTINGS is set.
 */
int run_suite(unsigned int kinds, const struct CMUnitTest *tests, size_t count, char **argv);
#define RUN_UNDER(kinds, tests, argv) run_suite(kinds, tests, COUNT_OF(tests), argv)
#define RUN(tests, argv) RUN_UNDER(0, tests, argv)

/* The kinds of a switch, by its name. */
unsigned int kinds_of_switch(const char *name);

/* Gives a new machine the choice of the run in progress. */
void apply_switch(void);

#endif
