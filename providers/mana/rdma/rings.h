/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Room in a CQ. The adapter never waits for the poller, writes CQEs that give no completion, and
 * ties a queue to one ring, which cannot grow. So each side of a new QP *books* the most CQEs that
 * it can have unread, in a ring that has the room, and the CQ gets another ring when none has.
 */
#ifndef MANA_RDMA_RINGS_H
#define MANA_RDMA_RINGS_H

#include "rdma/cq.h"

struct mana_room mana_room_sum(struct mana_room a, struct mana_room b);

/* These need the CQ's mutex. */

/* For a CQ's first QP: whether a large first ring holds what it asked for, but not its grant */
bool mana_rings_hold_only_asked(struct mana_rdma_cq *cq, struct mana_room room);
/* Whether a `thrifty` booking, with no room for a resize or for later QPs, would pin less */
bool mana_rings_could_pin_less(struct mana_rdma_cq *cq, struct mana_room room);
/* The ring may be new. It then serves the CQ only once the booking is confirmed. */
int mana_rings_book(struct mana_rdma_cq *cq, struct mana_room room, bool thrifty,
		    struct mana_cq_ring **booked);
/* Both in one ring, unless the firmware makes none so large */
int mana_rings_book_pair(struct mana_rdma_cq *cq, bool thrifty, struct mana_room first,
			 struct mana_cq_ring **first_ring, struct mana_room second,
			 struct mana_cq_ring **second_ring);
/* Refuses a side whose completions alone are more than the largest ring holds. */
int mana_rings_check(const struct mana_cq_ring *ring, struct mana_room room);
void mana_rings_confirm(struct mana_cq_ring *ring);
void mana_rings_unbook(struct mana_cq_ring *base, struct mana_room room);

/* These are the CQ's own operations. */

int mana_rings_resize(struct mana_cq *cq, uint32_t completions);
int mana_rings_destroy_further(struct mana_cq *base);

#endif
