/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The loops that are measured. Each does a round of requests, `batch` to a call. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include "rig.h"

typedef void work_fn(struct rig *rig, int batch);

work_fn post_sends, post_sends_ex, post_receives;
work_fn poll_sends, poll_receives, poll_all_ex;
work_fn poll_nothing, poll_nothing_ex;
work_fn floor_lock_free, floor_locked, floor_of_post_calls, floor_of_poll_calls;

/* Needs rig_withhold_replies(). It shows the poller each request's two CQEs after its posts. */
work_fn request_and_reply;

/* These do a burst. */
work_fn post_burst, poll_burst;

/* This one does a burst, and needs a full queue. */
work_fn poll_and_repost;
void fill_receive_queue(struct rig *rig, int batch);

#endif
