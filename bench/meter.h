/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A meter does some work once, and returns what that cost. */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include "work.h"

typedef double meter_fn(work_fn *work, struct rig *rig, int batch);

meter_fn meter_nanoseconds, meter_doorbells;
/* For work that neither a meter nor callgrind is to see. */
meter_fn meter_nothing;

/* Learns what the clock itself takes, which meter_nanoseconds() then leaves out. */
void calibrate_clock(void);

/* The function in which callgrind collects. */
void measured_part(work_fn *work, struct rig *rig, int batch);

#endif
