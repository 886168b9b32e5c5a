/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Copies from the process's memory while it runs. Nothing that comes from there is trusted: it may
 * have been changed or freed halfway through the copy.
 */
#ifndef INSPECT_MEMORY_H
#define INSPECT_MEMORY_H

#include <ccan/list.h>

#include "process.h"

#define MOST_OBJECTS (1U << 18) /* of one kind, in a context */

/* Grants enough for one look at any real program. Past it, a read gives up: so all loops end. */
void memory_renew_allowance(struct process *process);
/* Returns whether all of it was mapped. It gives up if the process has ended, or refuses. */
bool memory_read(struct process *process, uintptr_t address, void *copy, size_t bytes);
#define READ(process, address, copy) \
	memory_read(process, (uintptr_t)(address), copy, sizeof(*(copy)))

struct addresses {
	uintptr_t *of;
	size_t count;
	bool complete; /* if not, the list kept changing, or is damaged or too long */
};

/* The objects on the list whose head is at `head`. The caller frees `of`. */
struct addresses memory_walk_list(struct process *process, uintptr_t head, size_t link_offset);

#endif
