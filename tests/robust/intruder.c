// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "intruder.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <time.h>

#include <rdma/rdma_user_ioctl_cmds.h>

#define DEADLINE_MS 30000
/* A wait for a mutex gives no sign. If the intruder was only slow, the two threads just race. */
#define MUTEX_PATIENCE_MS 20

struct intrusion {
	intrusion_fn *work;
	void *argument;
};

static struct intrusion current;
static pthread_t intruder;
static sem_t finished_or_waiting;

static _Thread_local struct {
	struct intrusion each_call, next_command;
	unsigned int intrusions;
	uint64_t system_calls;
	bool is_intruder;
} self;

static struct timespec in_milliseconds(long milliseconds)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	time.tv_nsec += milliseconds % 1000 * 1000000;
	time.tv_sec += milliseconds / 1000 + time.tv_nsec / 1000000000;
	time.tv_nsec %= 1000000000;
	return time;
}

static void *run_intruder(void *unused)
{
	self.is_intruder = true;
	current.work(current.argument);
	sem_post(&finished_or_waiting);
	return NULL;
}

static void launch(intrusion_fn *work, void *argument)
{
	current = (struct intrusion){ work, argument };
	assert_int_equal(sem_init(&finished_or_waiting, false, 0), 0);
	assert_int_equal(pthread_create(&intruder, NULL, run_intruder, NULL), 0);
}

void start_intruder(intrusion_fn *work, void *argument)
{
	struct timespec limit = in_milliseconds(MUTEX_PATIENCE_MS);

	launch(work, argument);
	sem_timedwait(&finished_or_waiting, &limit);
}

void join_intruder(void)
{
	struct timespec deadline = in_milliseconds(DEADLINE_MS);

	if (pthread_timedjoin_np(intruder, NULL, &deadline))
		fail_msg("the other thread is stuck");
}

void intrude(intrusion_fn *work, void *argument)
{
	launch(work, argument);
	join_intruder();
}

void intrude_in_system_calls(intrusion_fn *work, void *argument)
{
	self.each_call = (struct intrusion){ work, argument };
}

void start_intruder_in_next_command(intrusion_fn *work, void *argument)
{
	self.next_command = (struct intrusion){ work, argument };
}

unsigned int stop_intruding(void)
{
	unsigned int count = self.intrusions;

	self.each_call.work = self.next_command.work = NULL;
	self.intrusions = 0;
	return count;
}

uint64_t system_calls(void)
{
	return self.system_calls;
}

static void let_intruder_in(void)
{
	int error = errno;

	if (self.each_call.work) {
		self.intrusions++;
		intrude(self.each_call.work, self.each_call.argument);
	}
	errno = error;
}

static void note_a_wait(void)
{
	self.system_calls++;
	if (self.is_intruder)
		sem_post(&finished_or_waiting);
	let_intruder_in();
}

#define NEXT(function) ((typeof(&(function)))dlsym(RTLD_NEXT, #function))

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;
	void *argument;
	int result;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	/* The stand-in makes others for its own use. */
	if (request != RDMA_VERBS_IOCTL)
		return NEXT(ioctl)(fd, request, argument);
	self.system_calls++;
	if (self.next_command.work) {
		self.intrusions++;
		start_intruder(self.next_command.work, self.next_command.argument);
		self.next_command.work = NULL;
	}
	let_intruder_in();
	result = NEXT(ioctl)(fd, request, argument);
	let_intruder_in();
	return result;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
	note_a_wait();
	return NEXT(clock_nanosleep)(clock, flags, time, left);
}

int sched_yield(void)
{
	note_a_wait();
	return NEXT(sched_yield)();
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
