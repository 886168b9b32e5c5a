/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The simulated machine: its adapters and their switch, and the way in and out of it. */
#ifndef STANDIN_MACHINE_H
#define STANDIN_MACHINE_H

#include "adapter.h"
#include "kernel.h"
#include "standin.h"
#include "wire.h"

struct machine {
	struct kernel kernel;
	struct model_settings settings[STANDIN_ADAPTERS];
	struct adapter adapters[STANDIN_ADAPTERS];
	unsigned int boots;
	struct wire *wire;
	int spare_port; /* of the switch, for standin_send_frame() */
	uint64_t now;
	wire_frame_fn *capture;
	void *capture_opaque;
	uint64_t commands;
	uint64_t failing_command;
	int failing_error;
	uint64_t pinned_bytes, pinning_limit;
	unsigned int objects;
	unsigned int abandoned_objects;
};

extern struct machine machine;

/* Everything else in the stand-in runs between these two, which leave errno alone. */
void machine_enter(void);
void machine_leave(void);

/* Counts a kernel command, and returns the errno that it must fail with, or 0. */
int machine_admit_command(void);

/* For a mistake in the use of the stand-in, or a host that cannot run it. */
__attribute__((noreturn, format(printf, 1, 2))) void machine_die(const char *format, ...);

#endif
