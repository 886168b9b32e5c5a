// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "machine.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "device/bytes.h"
#include "doorbell.h"
#include "referee.h"

#define NS_PER_SECOND 1000000000ull
#define MAX_TIMERS_TO_SETTLE 10000
/* So that a short retry timer cannot keep the lock from the threads that would end the retries. */
#define LEAST_NS_BETWEEN_ALARMS 200000

struct machine machine;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	bool held;
	uint64_t real_minus_simulated;
	bool has_thread;
	uint64_t alarm; /* what the thread sleeps until */
	pthread_cond_t alarm_moved;
} timers;

/* Present only under ThreadSanitizer. */
#define TSAN_HOOK(name) \
	__attribute__((weak, visibility("default"))) void name(const char *file, int line)
TSAN_HOOK(AnnotateIgnoreSyncBegin);
TSAN_HOOK(AnnotateIgnoreSyncEnd);
TSAN_HOOK(AnnotateIgnoreWritesBegin);
TSAN_HOOK(AnnotateIgnoreWritesEnd);

/*
 * ThreadSanitizer sees neither a real kernel nor a real device. If it saw this lock, each doorbell
 * would order its thread after every other, and hide the provider's races.
 */
static void take_lock(void)
{
	if (AnnotateIgnoreSyncBegin) {
		AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
		AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
	}
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
	if (AnnotateIgnoreSyncBegin) {
		AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
		AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
	}
}

void machine_die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("manasim-uverbs: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	abort();
}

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
	take_lock();
	for (;;) {
		if (!timers.held)
			catch_up();
		timers.alarm = timers.held ? MODEL_NEVER : next_deadline();
		if (timers.alarm == MODEL_NEVER) {
			pthread_cond_wait(&timers.alarm_moved, &lock);
		} else {
			uint64_t soonest = real_now() + LEAST_NS_BETWEEN_ALARMS;
			uint64_t real = MAX(timers.alarm + timers.real_minus_simulated, soonest);
			struct timespec until = { real / NS_PER_SECOND, real % NS_PER_SECOND };

			pthread_cond_timedwait(&timers.alarm_moved, &lock, &until);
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

static void resume_in_child(void)
{
	timers.has_thread = false;
	drop_lock();
}

static uint64_t wire_now(void *unused)
{
	return machine.now;
}

static void wire_capture(void *unused, const uint8_t *frame, size_t length)
{
	if (machine.capture)
		machine.capture(machine.capture_opaque, frame, length);
}

static void discard_frame(void *unused, const uint8_t *frame, size_t length)
{
}

static void stop_adapters(void)
{
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		adapter_stop(&machine.adapters[i]);
}

static void start_adapters(void)
{
	machine.boots++;
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		adapter_start(&machine.adapters[i], i);
}

static bool is_wire_setting(const char *name)
{
	for (const struct wire_setting *setting = wire_settings; setting->name; setting++)
		if (!strcmp(setting->name, name))
			return true;
	return false;
}

static const char *apply_setting(const char *name, const char *value)
{
	static char error[256];
	char assignment[256];

	if (is_wire_setting(name))
		return wire_set(machine.wire, name, value);

	if (!strcmp(name, "kernel")) {
		if (strcmp(value, "7.3") != 0 && strcmp(value, "6.12") != 0)
			return "the kernel is 7.3 or 6.12";
		machine.is_6_12 = !strcmp(value, "6.12");
		return NULL;
	}

	snprintf(assignment, sizeof(assignment), "%s=%s", name, value);
	return model_settings_parse(&machine.settings, assignment, error, sizeof(error)) ? NULL
											 : error;
}

static void apply_or_die(const char *name, const char *value)
{
	const char *problem = apply_setting(name, value);

	if (problem)
		machine_die("cannot set %s to '%s': %s", name, value, problem);
}

static void read_environment(void)
{
	const char *kernel = getenv("MANASIM_KERNEL");
	const char *settings = getenv("MANASIM_SETTINGS");
	char *words = strdup(settings ? settings : "");
	char *rest = words;

	if (kernel)
		apply_or_die("kernel", kernel);
	while (rest) {
		char *value = strsep(&rest, " ");
		const char *name = strsep(&value, "=");

		if (value)
			apply_or_die(name, value);
		else if (*name)
			machine_die("'%s' in MANASIM_SETTINGS is not name=value", name);
	}
	free(words);
}

static void boot(void)
{
	static const struct wire_hooks hooks = { .now = wire_now, .capture = wire_capture };

	machine = (struct machine){ .boots = machine.boots, .wire = wire_create(&hooks) };
	if (!machine.wire)
		machine_die("out of memory");
	timers.held = false;
	timers.real_minus_simulated = real_now();
	timers.alarm = MODEL_NEVER;
	referee_start();
	model_settings_init(&machine.settings);
	read_environment();
	start_adapters();
	machine.spare_port = wire_attach(machine.wire, discard_frame, NULL);
}

void machine_enter(void)
{
	int error = errno;

	take_lock();
	if (!machine.boots) {
		pthread_atfork(take_lock, drop_lock, resume_in_child);
		boot();
	}
	errno = error;
}

void machine_leave(void)
{
	int error = errno;

	if (!timers.held) {
		catch_up();
		set_alarm();
	}
	drop_lock();
	errno = error;
}

int machine_admit_command(void)
{
	return ++machine.commands == machine.failing_command ? machine.failing_error : 0;
}

const char *standin_set(const char *name, const char *value)
{
	bool restarts = !is_wire_setting(name);
	const char *problem;

	machine_enter();
	problem = restarts && machine.objects ? "a device is open" : apply_setting(name, value);
	if (restarts && !problem) {
		stop_adapters();
		start_adapters();
	}
	machine_leave();
	return problem;
}

void standin_reset(void)
{
	machine_enter();
	if (machine.objects)
		machine_die("standin_reset() was called while a device was open");
	stop_adapters();
	wire_destroy(machine.wire);
	doorbell_restart_log(false);
	boot();
	machine_leave();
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
