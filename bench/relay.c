// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A poster and a poller that take turns, a burst at a time. Each meters only its own calls. The
 * CQEs are written on the poller's core, so the lines that travel are those that the two share.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "play.h"

enum turn {
	POSTERS_TURN,
	POLLERS_TURN,
	FINISHED
};

static struct {
	_Atomic enum turn turn;
	struct rig *rig;
	meter_fn *meter;
	double figure;
} baton __attribute__((aligned(2 * LINE_BYTES)));

static pthread_t poller;
static bool poller_runs;
static cpu_set_t allowed_cores;

static double complete_and_poll(struct rig *rig, meter_fn *meter)
{
	double figure;

	rig_acknowledge(rig, BURST, 1);
	rig_spoil_completions(rig, BURST);
	figure = meter(poll_burst, rig, BURST);
	rig_check_completions(rig, BURST, 1);
	return figure;
}

/* Both threads spin, since a core that sleeps loses what its caches hold. */
static void *poll_in_turn(void *unused)
{
	for (enum turn turn; (turn = baton.turn) != FINISHED;) {
		if (turn == POLLERS_TURN) {
			baton.figure = complete_and_poll(baton.rig, baton.meter);
			baton.turn = POSTERS_TURN;
		}
	}
	return NULL;
}

static double hand_to_poller(struct rig *rig, meter_fn *meter)
{
	baton.rig = rig;
	baton.meter = meter;
	baton.turn = POLLERS_TURN;
	while (baton.turn != POSTERS_TURN)
		;
	return baton.figure;
}

double play_relay(const struct row *row, struct rig *rig, meter_fn *meter)
{
	double figure = 0;

	for (int i = 0; i < ROUND; i += BURST) {
		figure += meter(row->work, rig, row->batch);
		figure += (poller_runs ? hand_to_poller : complete_and_poll)(rig, meter);
	}
	return figure / ROUND;
}

static void bind_to(pthread_t thread, int core)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(core, &only);
	stop_unless(!pthread_setaffinity_np(thread, sizeof(only), &only), "binding a thread");
}

static int next_allowed_core(int core)
{
	while (!CPU_ISSET(core, &allowed_cores))
		core++;
	return core;
}

bool start_poller(void)
{
	int first;

	stop_unless(!sched_getaffinity(0, sizeof(allowed_cores), &allowed_cores), "listing cores");
	if (CPU_COUNT(&allowed_cores) < 2)
		return false;
	baton.turn = POSTERS_TURN;
	stop_unless(!pthread_create(&poller, NULL, poll_in_turn, NULL), "starting the poller");
	first = next_allowed_core(0);
	bind_to(poller, next_allowed_core(first + 1));
	bind_to(pthread_self(), first);
	poller_runs = true;
	return true;
}

void stop_poller(void)
{
	if (!poller_runs)
		return;
	baton.turn = FINISHED;
	pthread_join(poller, NULL);
	poller_runs = false;
	stop_unless(!sched_setaffinity(0, sizeof(allowed_cores), &allowed_cores), "unbinding");
}
