// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "clock.h"

#include <signal.h>
#include <time.h>

#include "device/bytes.h"
#include "lock.h"
#include "machine.h"
#include "sysfs.h"

#define NS_PER_SECOND 1000000000ull
#define MAX_TIMERS_TO_SETTLE 10000
/* So that a short retry timer cannot keep the lock from the threads that would end the retries. */
#define LEAST_NS_BETWEEN_ALARMS 200000

static struct {
	bool held;
	uint64_t real_minus_simulated;
	bool has_thread;
	uint64_t alarm; /* what the thread sleeps until */
	pthread_cond_t alarm_moved;
} timers;

static uint64_t real_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static uint64_t next_deadline(void)
{
	uint64_t next = wire_next_due(machine.wire);

	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++) {
		uint64_t deadline = model_deadline(machine.adapters[i].model);

		next = MIN(next, deadline);
	}
	return next;
}

/* The clock stands still meanwhile, so a slow host never makes an ACK late. */
static void run_until_idle(void)
{
	while (next_deadline() <= machine.now) {
		wire_run(machine.wire);
		for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
			model_run(machine.adapters[i].model);
	}
	sysfs_update();
}

static void run_until(uint64_t end)
{
	run_until_idle();
	while (machine.now < end) {
		uint64_t next = next_deadline();

		machine.now = MIN(next, end);
		run_until_idle();
	}
}

static void catch_up(void)
{
	machine.now = real_now() - timers.real_minus_simulated;
	run_until_idle();
}

static void *serve_timers(void *unused)
{
	lock_take();
	for (;;) {
		if (!timers.held)
			catch_up();
		timers.alarm = timers.held ? MODEL_NEVER : next_deadline();
		if (timers.alarm == MODEL_NEVER) {
			lock_wait(&timers.alarm_moved, NULL);
		} else {
			uint64_t soonest = real_now() + LEAST_NS_BETWEEN_ALARMS;
			uint64_t real = MAX(timers.alarm + timers.real_minus_simulated, soonest);
			struct timespec until = { real / NS_PER_SECOND, real % NS_PER_SECOND };

			lock_wait(&timers.alarm_moved, &until);
		}
	}
	return unused;
}

static void start_timer_thread(void)
{
	pthread_condattr_t monotonic;
	sigset_t all, before;
	pthread_t thread;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&timers.alarm_moved, &monotonic);

	/* The program's signals are for the program's threads. */
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, serve_timers, NULL))
		machine_die("cannot start the timer thread");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_detach(thread);
	timers.has_thread = true;
}

static void set_alarm(void)
{
	uint64_t deadline = next_deadline();

	if (deadline == MODEL_NEVER)
		return;
	if (!timers.has_thread)
		start_timer_thread();
	else if (deadline < timers.alarm)
		pthread_cond_signal(&timers.alarm_moved);
}

void clock_restart(void)
{
	timers.held = false;
	timers.real_minus_simulated = real_now();
	timers.alarm = MODEL_NEVER;
}

void clock_tick(void)
{
	if (timers.held)
		return;
	catch_up();
	set_alarm();
}

void clock_forget_thread(void)
{
	timers.has_thread = false;
}

void standin_hold(bool held)
{
	machine_enter();
	if (timers.held)
		timers.real_minus_simulated = real_now() - machine.now;
	timers.held = held;
	machine_leave();
}

void standin_step(void)
{
	standin_advance(0);
}

void standin_advance(uint64_t nanoseconds)
{
	machine_enter();
	run_until(machine.now + nanoseconds);
	timers.real_minus_simulated = real_now() - machine.now;
	machine_leave();
}

bool standin_settle(void)
{
	bool settled;

	machine_enter();
	for (int i = 0; i < MAX_TIMERS_TO_SETTLE && next_deadline() != MODEL_NEVER; i++)
		run_until(next_deadline());
	settled = next_deadline() == MODEL_NEVER;
	timers.real_minus_simulated = real_now() - machine.now;
	machine_leave();
	return settled;
}
