/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Completion events. An arm of a CQ is an arm of each of its rings. All need the CQ's lock. */
#ifndef MANA_QUEUE_EVENTS_H
#define MANA_QUEUE_EVENTS_H

#include "queue/cq.h"

/* `due` asks for an event at once, for completions of which the adapter will raise none. */
void mana_cq_arm(struct mana_cq *cq, bool due);
/* Puts a ring where `link` points, among the CQ's rings. It takes part in an arm that stands. */
void mana_cq_link_ring(struct mana_cq_ring *ring, _Atomic(struct mana_cq_ring *) *link);
/* For a ring that the adapter has only for a time. `wake` raises an event before it goes. */
void mana_cq_attach_ring(struct mana_cq_ring *ring, uint32_t id);
void mana_cq_detach_ring(struct mana_cq_ring *ring, bool wake);

#endif
