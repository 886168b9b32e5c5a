/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The report on standard output. It holds no address, GUID or host name. */
#ifndef SELFTEST_REPORT_H
#define SELFTEST_REPORT_H

#include "harness/adapter.h"

/* What a step found out about its device, for a parent that never opens one. */
struct identity {
	char name[IBV_SYSFS_NAME_MAX];
	struct adapter adapter; /* its pointers mean nothing here */
};

void report_start(const struct identity *identity, const char *far_end, bool every_step);
void report_case(const char *name, const struct outcome *outcome);
void report_probe(const char *name, const struct outcome *outcome);
/* True if nothing failed. */
bool report_end(void);

#endif
