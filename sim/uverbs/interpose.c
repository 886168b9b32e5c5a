// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The functions of libc by which libibverbs and a provider reach the kernel. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "doorbell.h"
#include "machine.h"

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define EXPORTED __attribute__((visibility("default")))
#define SAME_AS(function) EXPORTED __attribute__((alias(#function)))

#define NEXT(function)                                      \
	({                                                  \
		static _Atomic(void *) next;                \
                                                            \
		if (!next)                                  \
			next = dlsym(RTLD_NEXT, #function); \
		(typeof(&(function)))atomic_load(&next);    \
	})

static int fail_if(int error, int result)
{
	if (!error)
		return result;
	errno = error;
	return -1;
}

/* -1 for any other path. */
static int uverbs_minor(const char *path)
{
	static const char prefix[] = "/dev/infiniband/uverbs";
	const char *digit = path + strlen(prefix);

	if (strncmp(path, prefix, strlen(prefix)) != 0 || *digit < '0' || *digit > '9' || digit[1])
		return -1;
	return *digit - '0';
}

static mode_t mode_argument(int flags, va_list arguments)
{
	return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

EXPORTED int open(const char *path, int flags, ...)
{
	int minor = uverbs_minor(path);
	va_list arguments;
	mode_t mode;
	int error, fd = -1;

	va_start(arguments, flags);
	mode = mode_argument(flags, arguments);
	va_end(arguments);
	if (minor < 0)
		return NEXT(open)(path, flags, mode);

	machine_enter();
	error = context_open(minor, flags, &fd);
	machine_leave();
	return fail_if(error, fd);
}
SAME_AS(open) int open64(const char *path, int flags, ...);

/* The P_Key table is all that libibverbs still needs from sysfs. */
EXPORTED int openat(int directory, const char *path, int flags, ...)
{
	static const char default_pkey[] = "0xffff\n";
	va_list arguments;
	mode_t mode;
	int fd;

	va_start(arguments, flags);
	mode = mode_argument(flags, arguments);
	va_end(arguments);
	if (fnmatch("*/class/infiniband/mana*/ports/[12]/pkeys/0", path, 0))
		return NEXT(openat)(directory, path, flags, mode);

	fd = memfd_create("pkey", MFD_CLOEXEC);
	if (fd >= 0 && pwrite(fd, default_pkey, strlen(default_pkey), 0) < 0)
		machine_die("cannot write to a memfd");
	return fd;
}
SAME_AS(openat) int openat64(int directory, const char *path, int flags, ...);

EXPORTED int stat(const char *path, struct stat *status)
{
	return NEXT(stat)(uverbs_minor(path) < 0 ? path : "/dev/null", status);
}

EXPORTED int stat64(const char *path, struct stat64 *status)
{
	return NEXT(stat64)(uverbs_minor(path) < 0 ? path : "/dev/null", status);
}

EXPORTED int close(int fd)
{
	if (file_is_ours(fd)) {
		machine_enter();
		file_close(fd);
		machine_leave();
	}
	return NEXT(close)(fd);
}

EXPORTED int ioctl(int fd, unsigned long request, ...)
{
	struct context *context;
	va_list arguments;
	void *argument;
	int error;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	if (request != RDMA_VERBS_IOCTL || !file_is_ours(fd))
		return NEXT(ioctl)(fd, request, argument);

	machine_enter();
	context = file_context(fd);
	error = context ? command_execute(context, argument) : ENOTTY;
	machine_leave();
	return fail_if(error, 0);
}

static bool is_trapping;

EXPORTED void *mmap(void *hint, size_t length, int protection, int flags, int fd, off_t offset)
{
	struct context *context;
	void *page = MAP_FAILED;
	int error;

	if (flags & MAP_FIXED && is_trapping && is_doorbell_page(hint)) {
		machine_enter();
		doorbell_unmap(hint, true);
		machine_leave();
	}
	if (flags & MAP_ANONYMOUS || !file_is_ours(fd))
		return NEXT(mmap)(hint, length, protection, flags, fd, offset);

	machine_enter();
	context = file_context(fd);
	error = context ? doorbell_map(context, length, flags, offset, &page) : ENODEV;
	machine_leave();
	return fail_if(error, 0) ? MAP_FAILED : page;
}
SAME_AS(mmap) void *mmap64(void *hint, size_t length, int protection, int flags, int fd, off_t at);

bool map_page_at(void *page, int protection, int flags, int fd)
{
	return NEXT(mmap)(page, getpagesize(), protection, flags | MAP_FIXED, fd, 0) == page;
}

/* What the program believes to be the handler of SIGBUS. */
static struct sigaction programs_handler;

EXPORTED int munmap(void *address, size_t length)
{
	if (!is_trapping || !is_doorbell_page(address))
		return NEXT(munmap)(address, length);

	machine_enter();
	doorbell_unmap(address, false);
	machine_leave();
	return 0;
}

static void on_fault(int number, siginfo_t *fault, void *thread)
{
	if (fault->si_code > 0 && doorbell_handle_fault(fault->si_addr, thread))
		return;

	if (programs_handler.sa_handler == SIG_DFL || programs_handler.sa_handler == SIG_IGN) {
		NEXT(signal)(number, SIG_DFL);
		raise(number);
	} else {
		/* Like the kernel, pass three arguments to either kind of handler. */
		programs_handler.sa_sigaction(number, fault, thread);
	}
}

void trap_faults(void)
{
	/* The model runs in the handler, so it needs the whole stack, and may itself fault. */
	struct sigaction trap = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER };

	NEXT(sigaction)(SIGBUS, &trap, &programs_handler);
	is_trapping = true;
}

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
	struct sigaction old = programs_handler;

	if (number != SIGBUS || !is_trapping)
		return NEXT(sigaction)(number, action, before);
	if (action)
		programs_handler = *action;
	if (before)
		*before = old;
	return 0;
}

/* cmocka sets a handler of its own around every test. */
EXPORTED sighandler_t signal(int number, sighandler_t handler)
{
	sighandler_t old = programs_handler.sa_handler;

	if (number != SIGBUS || !is_trapping)
		return NEXT(signal)(number, handler);
	programs_handler = (struct sigaction){ .sa_handler = handler };
	return old;
}

/* Many programs block every signal in their workers, and Linux kills a thread that then faults. */
static const sigset_t *sparing_the_trap(int how, const sigset_t *signals, sigset_t *copy)
{
	if (!signals || how == SIG_UNBLOCK)
		return signals;
	*copy = *signals;
	sigdelset(copy, SIGBUS);
	return copy;
}

EXPORTED int pthread_sigmask(int how, const sigset_t *signals, sigset_t *before)
{
	sigset_t copy;

	return NEXT(pthread_sigmask)(how, sparing_the_trap(how, signals, &copy), before);
}

EXPORTED int sigprocmask(int how, const sigset_t *signals, sigset_t *before)
{
	sigset_t copy;

	return NEXT(sigprocmask)(how, sparing_the_trap(how, signals, &copy), before);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
