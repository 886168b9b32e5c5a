/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Where the process's program and libraries have their variables. */
#ifndef INSPECT_MAPPINGS_H
#define INSPECT_MAPPINGS_H

#include "process.h"

struct mapping {
	uintptr_t start, end;
	const char *path; /* printable, and valid during the call */
};

/* It visits none, or only some, if process->thread ends. */
void for_each_data_mapping(const struct process *process,
			   void (*visit)(const struct mapping *mapping, void *opaque),
			   void *opaque);

#endif
