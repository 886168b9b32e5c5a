// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "step.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S (1000 * NS_PER_MS)
#define FIRST_PAUSE_NS 10000
#define LONGEST_PAUSE_NS (2 * NS_PER_MS)
/* A process that is stuck inside the kernel outlives SIGKILL, and is then left behind. */
#define KILL_GRACE_S 5

struct progress {
	struct outcome outcome;
	bool concluded;
	const char *file; /* a literal, so valid in the parent too */
	int line;
};

struct deferred {
	int (*release)(void *);
	void *object;
	const char *what;
	struct deferred *older;
};

static struct progress *progress;
static struct deferred *newest_deferred;
static int64_t patience_ns;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static struct timespec to_timespec(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}

/* Between two guard pages, so that a runaway copy in a step cannot reach its parent. */
void *map_shared(size_t bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *memory = mmap(NULL, 3 * page, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert(bytes <= page);
	if (memory == MAP_FAILED || mprotect(memory + page, page, PROT_READ | PROT_WRITE)) {
		perror("mana-selftest: mmap");
		exit(EXIT_CANNOT_RUN);
	}
	return memory + page;
}

static void record(enum verdict verdict, const char *format, va_list arguments)
{
	progress->outcome.verdict = verdict;
	vsnprintf(progress->outcome.text, sizeof(progress->outcome.text), format, arguments);
}

static PRINTF_LIKE void record_failure(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(VERDICT_FAIL, format, arguments);
	va_end(arguments);
}

static _Noreturn void conclude(void)
{
	progress->file = NULL;
	while (newest_deferred) {
		struct deferred deferred = *newest_deferred;

		free(newest_deferred);
		newest_deferred = deferred.older;
		check_errno(deferred.release(deferred.object), 0, deferred.what);
	}
	progress->concluded = true;
	exit(0);
}

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(VERDICT_FAIL, format, arguments);
	va_end(arguments);
	/* The provider may hold a lock by now, so the kernel is left to release everything. */
	progress->concluded = true;
	_exit(0);
}

void skip(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(VERDICT_SKIP, format, arguments);
	va_end(arguments);
	conclude();
}

void observe(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	record(VERDICT_PASS, format, arguments);
	va_end(arguments);
}

void accept_weaker(const char *reason)
{
	observe("%s", reason);
	progress->outcome.verdict = VERDICT_WEAKER;
}

void defer_call(int (*release)(void *), void *object, const char *what)
{
	struct deferred *deferred = created(malloc(sizeof(*deferred)));

	*deferred = (struct deferred){ release, object, what, newest_deferred };
	newest_deferred = deferred;
}

static int free_scratch(void *memory)
{
	free(memory);
	return 0;
}

void *scratch(size_t bytes)
{
	void *memory = NULL;

	check_errno(posix_memalign(&memory, (size_t)sysconf(_SC_PAGESIZE), bytes), 0,
		    "posix_memalign");
	defer(free_scratch, memory);
	return memset(memory, 0, bytes);
}

void mark_place(const char *file, int line)
{
	/* The case's own line says more than that of a helper which it called. */
	if (strstr(file, "harness/"))
		return;
	__atomic_store_n(&progress->file, file, __ATOMIC_RELAXED);
	__atomic_store_n(&progress->line, line, __ATOMIC_RELAXED);
}

void check_that(bool holds, const char *claim)
{
	if (!holds)
		fail("not true: %s", claim);
}

void check_value(int64_t actual, int64_t wanted, const char *what)
{
	if (actual != wanted)
		fail("%s is %lld, not %lld", what, (long long)actual, (long long)wanted);
}

void check_errno(int actual, int wanted, const char *call)
{
	if (actual != wanted)
		fail("%.*s gave %d (%s), not %d", (int)strcspn(call, "("), call, actual,
		     strerror(actual), wanted);
}

void *check_created(void *object, const char *call)
{
	if (!object)
		fail("%.*s failed: %s", (int)strcspn(call, "("), call, strerror(errno));
	return object;
}

void *check_offered(void *object, const char *verb)
{
	if (!object && errno == EOPNOTSUPP)
		skip("%s is not supported", verb);
	return check_created(object, verb);
}

struct wait start_wait(void)
{
	return (struct wait){ now_ns() + patience_ns, FIRST_PAUSE_NS };
}

struct wait start_wait_ms(unsigned milliseconds)
{
	return (struct wait){ now_ns() + milliseconds * NS_PER_MS, FIRST_PAUSE_NS };
}

bool keep_waiting(struct wait *wait)
{
	struct timespec pause = to_timespec(wait->pause_ns);

	if (now_ns() >= wait->give_up_ns)
		return false;
	nanosleep(&pause, NULL);
	if (wait->pause_ns < LONGEST_PAUSE_NS)
		wait->pause_ns += wait->pause_ns / 2;
	return true;
}

static bool reap_within(pid_t child, const sigset_t *sigchld, unsigned seconds, int *status)
{
	int64_t deadline = now_ns() + seconds * NS_PER_S;

	while (waitpid(child, status, WNOHANG) != child) {
		int64_t left_ns = deadline - now_ns();
		struct timespec left = to_timespec(left_ns);

		if (left_ns <= 0)
			return false;
		sigtimedwait(sigchld, NULL, &left);
	}
	return true;
}

static void supervise(pid_t child, const sigset_t *sigchld, unsigned timeout_s)
{
	int status;

	if (!reap_within(child, sigchld, timeout_s, &status)) {
		kill(child, SIGKILL);
		reap_within(child, sigchld, KILL_GRACE_S, &status);
		if (progress->outcome.verdict != VERDICT_FAIL)
			record_failure("hung: no end within %u s", timeout_s);
	} else if (WIFSIGNALED(status)) {
		record_failure("crashed: %s", strsignal(WTERMSIG(status)));
	} else if (WEXITSTATUS(status) || !progress->concluded) {
		record_failure("its process exited with status %d", WEXITSTATUS(status));
	}
}

static struct outcome outcome_with_place(void)
{
	struct outcome outcome = progress->outcome;
	size_t used = strlen(outcome.text);

	if (outcome.verdict == VERDICT_FAIL && progress->file)
		snprintf(outcome.text + used, sizeof(outcome.text) - used, " (%s:%d)",
			 basename(progress->file), progress->line);
	return outcome;
}

struct outcome run_isolated(void (*body)(const void *), const void *argument, unsigned timeout_s)
{
	sigset_t sigchld;
	pid_t child;

	if (!progress)
		progress = map_shared(sizeof(*progress));
	*progress = (struct progress){};
	patience_ns = timeout_s * NS_PER_S / 2;
	/* An inherited SIG_IGN would make the kernel discard the child's status. */
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&sigchld);
	sigaddset(&sigchld, SIGCHLD);
	sigprocmask(SIG_BLOCK, &sigchld, NULL);
	fflush(NULL);

	child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		body(argument);
		conclude();
	}
	if (child < 0)
		record_failure("fork failed: %s", strerror(errno));
	else
		supervise(child, &sigchld, timeout_s);
	return outcome_with_place();
}
