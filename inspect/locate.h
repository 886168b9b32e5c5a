/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Finds libmana in a process, by the label of its registry, and checks that it is this build. */
#ifndef INSPECT_LOCATE_H
#define INSPECT_LOCATE_H

#include "process.h"

/* A program may have one copy linked in, and load another. */
#define MOST_PROVIDERS 8

struct providers {
	uintptr_t registries[MOST_PROVIDERS];
	size_t count;
};

/* It gives up, and says why, unless there is at least one. */
struct providers locate_providers(struct process *process);
/* Gives up if one has gone since, as after an exec. */
void check_providers_remain(struct process *process, const struct providers *providers);

#endif
