/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The counters of a port, which the kernel shows in sysfs. All programs and QPs add to them. */
#ifndef INSPECT_COUNTERS_H
#define INSPECT_COUNTERS_H

#include <infiniband/verbs.h>

#include "process.h"

#define MOST_PORTS 32

enum counter {
	COUNTER_TIMEOUTS,
	COUNTER_RNR_NAKS_RECEIVED,
	COUNTER_RNR_NAKS_SENT,
	COUNTER_PACKETS_RECEIVED,
	COUNTERS,
};

/* As sysfs and `rdma statistic` have them */
extern const char *const counter_names[COUNTERS];

struct port {
	char device[IBV_SYSFS_NAME_MAX];
	char directory[IBV_SYSFS_PATH_MAX]; /* the device's */
	unsigned int number;
	bool known[COUNTERS];
	uint64_t values[COUNTERS];
	uint64_t rises[COUNTERS]; /* once ports_compare() has run */
};

struct ports {
	struct port all[MOST_PORTS];
	size_t count;
	double time;	/* of the reading, by clock_now() */
	double seconds; /* since the earlier one, once ports_compare() has run */
};

/* Reads the port's counters, the first time that it is named. NULL if there are too many ports. */
const struct port *ports_add(struct ports *ports, const struct process *process,
			     const struct ibv_device *device, unsigned int number);
void ports_read_again(struct ports *ports, const struct process *process);
void ports_compare(struct ports *now, const struct ports *before);
/* Whether both samples had the counter. `port` may be NULL. */
bool counter_is_known(const struct port *port, enum counter counter);
/* 0 if it is not known */
uint64_t counter_rise(const struct port *port, enum counter counter);

#endif
