/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The process that is inspected, as /proc shows it. It is never stopped or written to. */
#ifndef INSPECT_PROCESS_H
#define INSPECT_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct process {
	pid_t pid;
	int directory; /* in /proc. It stays this process's, even if another gets the number. */

	/* As of the last process_refresh() */
	pid_t thread;  /* one that is alive; the first thread may have ended */
	pid_t own_pid; /* as its getpid() gives it, in whatever container */
	char name[16];
	bool stopped;
	uint64_t allowance; /* of bytes to read: see memory.h */
};

/* Both give up if there is no such process, or it has ended. */
void process_open(struct process *process, pid_t pid);
void process_refresh(struct process *process);
void process_close(struct process *process);

/* Both open only a regular file, and give NULL with errno on failure. */
FILE *open_regular(int directory, const char *path);
/* By its path under /proc/PID */
FILE *process_file(const struct process *process, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Whether that descriptor of the process is of a device whose node the kernel has removed */
bool process_lost_device(const struct process *process, int fd);
/* For a file of the process, or its memory, that gave this errno */
_Noreturn void process_refused(const struct process *process, int err);

#endif
