/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How far the requests of a queue have come, by its slots, as a poll would find. */
#ifndef INSPECT_SLOTS_H
#define INSPECT_SLOTS_H

#include "readings.h"

/* For after all CQEs are read. It lists up to `latest` requests. */
void read_requests(struct process *process, struct queue_reading *queue, uint32_t latest);
/* For after read_requests() */
bool newest_send_is_one_sided(struct process *process, struct queue_reading *queue);

#endif
