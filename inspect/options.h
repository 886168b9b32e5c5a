/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef INSPECT_OPTIONS_H
#define INSPECT_OPTIONS_H

#include "snapshot.h"

struct options {
	pid_t pid;
	struct snapshot_options snapshot;
	double interval; /* in seconds */
	bool all;
	bool json;
	bool watch;
};

/* It exits after --help, --version or a mistake. */
struct options parse_options(int argc, char **argv);

#endif
