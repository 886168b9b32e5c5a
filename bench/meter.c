// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <math.h>
#include <stdatomic.h>
#include <time.h>

#include "meter.h"
#include "uverbs/standin.h"

static double clock_overhead;

__attribute__((noinline)) void measured_part(work_fn *work, struct rig *rig, int batch)
{
	work(rig, batch);
	__asm__ volatile(""); /* a tail call would leave the function that callgrind watches */
}

static int64_t now(void)
{
	struct timespec time;

	/* A store that still waits for its cache line belongs to the time before. */
	atomic_thread_fence(memory_order_seq_cst);
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

double meter_nanoseconds(work_fn *work, struct rig *rig, int batch)
{
	int64_t start;

	now(); /* brings the clock's own code and data into the cache */
	start = now();
	measured_part(work, rig, batch);
	return (double)(now() - start) - clock_overhead;
}

void calibrate_clock(void)
{
	clock_overhead = INFINITY;
	for (int i = 0; i < 1000; i++) {
		int64_t start = now();

		clock_overhead = fmin(clock_overhead, (double)(now() - start));
	}
}

double meter_doorbells(work_fn *work, struct rig *rig, int batch)
{
	static struct standin_doorbell doorbells[8 * ROUND];
	size_t count;

	if (rig->shape.bare)
		return meter_nothing(work, rig, batch);
	standin_trap_doorbells(rig->context, true);
	standin_log_doorbells(true);
	measured_part(work, rig, batch);
	count = standin_take_doorbells(doorbells, sizeof(doorbells) / sizeof(*doorbells));
	standin_trap_doorbells(rig->context, false);
	return (double)count;
}

double meter_nothing(work_fn *work, struct rig *rig, int batch)
{
	work(rig, batch);
	return 0;
}
