/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The ways to play a row. Each takes requests through their whole life, meters the row's own step,
 * checks every completion, and returns the figure for one request.
 */
#ifndef BENCH_PLAY_H
#define BENCH_PLAY_H

#include "meter.h"
#include "rows.h"

typedef double play_fn(const struct row *row, struct rig *rig, meter_fn *meter);

/* One round, with everything in the cache. */
play_fn play_warm;
/* A request on each QP, in a new order, after other work has pushed them out of the core's caches.
 */
play_fn play_cold;
/* One round, whose bursts are polled by the thread below if it runs, and else by the caller. */
play_fn play_relay;

/* Binds the caller to one core and a poller to another. False if the process may use only one. */
bool start_poller(void);
void stop_poller(void);

#endif
