/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Probes of what no public source says about a MANA. Each learns only from the device, and reports
 * one word through observe(). Where the model has a switch, the name and the words are the
 * switch's.
 */
#ifndef SELFTEST_PROBES_H
#define SELFTEST_PROBES_H

#include <stdbool.h>

enum probe_kind {
	PROBE_RDMA,
	PROBE_ETHERNET,
	PROBE_UNOBSERVABLE,
};

struct probe {
	const char *name;
	enum probe_kind kind;
	void (*run)(void);
	const char *why_unobservable;
};

/* Ended by one with no name. */
extern const struct probe probes[];

struct ethernet_choice {
	const char *device;
	const char *sender; /* may be NULL */
};

/* What open_adapter() is to the RDMA probes. It fails if a port is in use. */
void open_ethernet(const struct ethernet_choice *choice);

/* cq_arming.c */
bool honours_backward_arm(void);
void probe_new_cq(void);
void probe_arm_behind_producer(void);
void probe_repeated_cq_index(void);
void probe_backward_cq_arm(void);
void probe_unrung_cq(void);

/* ethernet.c */
void probe_small_vport_field(void);
void probe_receive_coalescing(void);

#endif
