/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The adapter does not complete the requests of a failed queue, so the poller does. Any thread may
 * find a failure, and none but the poller has the CQ's lock. So a queue that has requests to flush
 * "alerts" its CQ: it joins a list there, and wakes whoever sleeps on the CQ.
 */
#ifndef MANA_QUEUE_FLUSH_H
#define MANA_QUEUE_FLUSH_H

#include "queue/queue.h"

/* Stops the doorbells, and sends the queue's requests to the flush until it is rewound. */
void mana_queue_fail(struct mana_queue *queue);
/* For a poster that has published requests, and found the queue in another mode than LIVE */
void mana_queue_withhold(struct mana_queue *queue, uint32_t requests);
/* Takes the queue off the list, if it is there. Needs the CQ's lock. */
void mana_queue_clear_alert(struct mana_queue *queue);

/*
 * For a queue that has failed. A poster that saw it live either still holds the lock or has
 * published its requests. One that takes the lock after this call sees the failure, and alerts.
 */
bool mana_queue_may_owe(const struct mana_queue *queue);
/* Needs the event lock. */
bool mana_cq_may_owe_flushes(struct mana_cq *cq);

#endif
