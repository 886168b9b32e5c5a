/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The life of a crowd of QPs on one CQ. Each of the three steps deals with all of them. */
#ifndef BENCH_LIVES_H
#define BENCH_LIVES_H

#include "work.h"

work_fn create_crowd, fail_crowd, destroy_crowd;

/* Connects the QPs, and leaves each with a send and a receive unpolled, and a receive waiting. */
void burden_crowd(struct rig *rig, int qps);

#endif
