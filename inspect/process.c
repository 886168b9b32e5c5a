// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basics.h"

void process_refused(const struct process *process, int err)
{
	if (err == EPERM || err == EACCES)
		give_up("may not read process %d. That needs the rights that gdb needs to attach: try sudo",
			process->pid);
	if (err == ESRCH || err == ENOENT)
		give_up("process %d has ended", process->pid);
	give_up("cannot read process %d: %s", process->pid, strerror(err));
}

/* Part of the path may be the process's choice, and opening a device or a FIFO has effects. */
FILE *open_regular(int directory, const char *path)
{
	struct stat status;
	FILE *file;
	int fd;

	if (fstatat(directory, path, &status, 0))
		return NULL;
	if (!S_ISREG(status.st_mode)) {
		errno = EINVAL;
		return NULL;
	}
	fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	file = fdopen(fd, "r");
	if (!file)
		give_up("out of memory");
	return file;
}

FILE *process_file(const struct process *process, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	int prefix = snprintf(path, sizeof(path), "task/%d/", process->thread);

	va_start(arguments, format);
	vsnprintf(path + prefix, sizeof(path) - prefix, format, arguments);
	va_end(arguments);
	return open_regular(process->directory, path);
}

bool process_lost_device(const struct process *process, int fd)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "task/%d/fd/%d", process->thread, fd);
	return !fstatat(process->directory, path, &status, 0) && S_ISCHR(status.st_mode) &&
	       !status.st_nlink;
}

/* Returns whether `thread` is alive. */
static bool read_status(struct process *process)
{
	FILE *status = process_file(process, "status");
	char *line = NULL, state = 'X';
	size_t room = 0;

	if (!status && errno != ENOENT && errno != ESRCH)
		process_refused(process, errno);
	if (!status)
		return false;
	while (getline(&line, &room, status) > 0) {
		const char *last = strrchr(line, '\t');

		line[strcspn(line, "\n")] = '\0';
		if (!last)
			continue;
		if (!strncmp(line, "Name:\t", strlen("Name:\t")))
			copy_printable(process->name, sizeof(process->name),
				       line + strlen("Name:\t"), SIZE_MAX);
		else if (!strncmp(line, "State:", strlen("State:")))
			state = last[1];
		/* The second has a number for each namespace, the innermost last. */
		else if (!strncmp(line, "Tgid:", strlen("Tgid:")) ||
			 !strncmp(line, "NStgid:", strlen("NStgid:")))
			process->own_pid = strtol(last, NULL, 10);
	}
	free(line);
	fclose(status);
	process->stopped = state == 'T' || state == 't';
	return state != 'X' && state != 'Z';
}

void process_refresh(struct process *process)
{
	int fd = openat(process->directory, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *threads = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	bool alive = false;

	if (!threads)
		process_refused(process, errno);
	while (!alive && (entry = readdir(threads))) {
		process->thread = strtol(entry->d_name, NULL, 10);
		alive = process->thread && read_status(process);
	}
	closedir(threads);
	if (!alive)
		process_refused(process, ESRCH);
}

void process_open(struct process *process, pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	*process = (struct process){
		.pid = pid,
		.directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
	};
	if (process->directory < 0 && errno == ENOENT)
		give_up("there is no process %d", pid);
	if (process->directory < 0)
		process_refused(process, errno);
	process_refresh(process);
}

void process_close(struct process *process)
{
	close(process->directory);
}
