/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef SELFTEST_OPTIONS_H
#define SELFTEST_OPTIONS_H

#include "harness/peer.h"
#include "probes/probes.h"

struct options {
	struct adapter_choice adapter;
	struct peer_choice peer;
	struct ethernet_choice ethernet;
	bool listen;
	bool list;
	bool verbose;
	unsigned timeout_s;
	char **patterns; /* ended by NULL; none selects everything */
};

/* Exits after --help, and after a message if the command line is wrong. */
struct options parse_options(int argc, char **argv);
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE;

#endif
