/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* manasim's command line. */
#ifndef MANASIM_OPTIONS_H
#define MANASIM_OPTIONS_H

#include "device/model.h"
#include "referee.h"
#include "wire.h"

#define MAX_ADAPTERS 16
#define MAX_NICS 16

struct options {
	unsigned int adapter_count;
	const char *adapter_paths[MAX_ADAPTERS];
	struct model_settings settings[MAX_ADAPTERS];
	unsigned int ports; /* of each adapter */
	unsigned int nic_count;
	const char *nic_paths[MAX_NICS];
	const char *control_path;
	const char *pcap_path;
	unsigned int allowed_count;
	const char *allowed_rules[REFEREE_MAX_ALLOWED];
};

enum parse_result {
	PARSE_RUN,
	PARSE_ANSWERED, /* as --help is */
	PARSE_REFUSED,	/* and the reason was printed */
};

/* Impairments go straight to the switch. */
enum parse_result options_parse(struct options *options, struct wire *wire, int argc, char **argv);

/* A decimal number below `limit`, followed by `terminator`. */
bool parse_below(const char *text, char terminator, unsigned int limit, unsigned int *number);

#endif
