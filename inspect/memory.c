// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#define _GNU_SOURCE
#include "memory.h"

#include <errno.h>
#include <sys/uio.h>

#include "basics.h"

#define ALLOWANCE_BYTES (8ULL << 30)
/* A system call costs about as much as copying this. */
#define BYTES_PER_CALL 2048
#define WALKS 4

void memory_renew_allowance(struct process *process)
{
	process->allowance = ALLOWANCE_BYTES;
}

/* Unlike /proc/PID/mem, this call never follows a stray pointer into a device's registers. */
bool memory_read(struct process *process, uintptr_t address, void *copy, size_t bytes)
{
	const struct iovec to = { copy, bytes }, from = { (void *)address, bytes };
	ssize_t copied;

	if (process->allowance < bytes + BYTES_PER_CALL)
		give_up("process %d has more than %llu GiB to read, so its memory may be damaged",
			process->pid, ALLOWANCE_BYTES >> 30);
	process->allowance -= bytes + BYTES_PER_CALL;

	while ((copied = process_vm_readv(process->thread, &to, 1, &from, 1, 0)) < 0 &&
	       errno == ESRCH) {
		pid_t ended = process->thread;

		process_refresh(process);
		if (process->thread == ended)
			process_refused(process, ESRCH);
	}
	if (copied < 0 && errno != EFAULT)
		process_refused(process, errno);
	return copied == (ssize_t)bytes;
}

/* Each node must point back to the one before it, which also rules out a loop. */
static bool walk(struct process *process, uintptr_t head, size_t link_offset,
		 struct addresses *found)
{
	uintptr_t previous = head;
	struct list_node node;

	found->count = 0;
	if (!READ(process, head, &node))
		return false;
	for (uintptr_t at; (at = (uintptr_t)node.next) != head; previous = at) {
		if (found->count == MOST_OBJECTS || !READ(process, at, &node) ||
		    (uintptr_t)node.prev != previous)
			return false;
		APPEND(found->of, found->count, at - link_offset);
	}
	return true;
}

struct addresses memory_walk_list(struct process *process, uintptr_t head, size_t link_offset)
{
	struct addresses found = {};

	for (int i = 0; i < WALKS && !found.complete && found.count < MOST_OBJECTS; i++)
		found.complete = walk(process, head, link_offset, &found);
	return found;
}
