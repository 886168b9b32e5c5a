/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A CQ for RC, UC and UD.
 *
 * A poll reads CQEs from a ring straight into completions. Whatever else must know what a ring
 * holds *sorts* it (sort.h): each CQE is noted in its own queue, and that queue joins the CQ's
 * *line* (line.h). A poll serves the line before the rings, so each queue's order holds. A CQE is
 * thus read once, and nothing ever searches a ring for one QP.
 */
#ifndef MANA_RDMA_CQ_H
#define MANA_RDMA_CQ_H

#include "queue/cq.h"

/* The most CQEs that some queues can have in a ring */
struct mana_room {
	uint64_t visible; /* those that become completions, which the program's `cqe` bounds too */
	uint64_t asked;	  /* as many of these as the program asked for; it may be granted more */
	uint64_t hidden;
};

struct mana_rdma_ring {
	struct mana_cq_ring base;
	struct mana_room booked; /* under the CQ's mutex */
	atomic_bool overbooked;	 /* it is large enough only because of the program's `cqe` */
	bool linked;
	uint32_t wave_end;				     /* under the CQ's lock: see dealt.h */
	alignas(MANA_CACHE_LINE) _Atomic(uint32_t) screened; /* see watch.c */
};

enum mana_rdma_cq_attention {
	MANA_CQ_DOUBTS = MANA_CQ_TRANSPORTS_OWN << 0,
	MANA_CQ_UNTOLD = MANA_CQ_TRANSPORTS_OWN << 1,
	MANA_CQ_WATCH_DUE = MANA_CQ_TRANSPORTS_OWN << 2,
	/* This only tells a poll that finds nothing where else to look. */
	MANA_CQ_WATCHES = MANA_CQ_TRANSPORTS_OWN << 3,
	/* All the bits below that: a poll that sees one takes no short cut. */
	MANA_CQ_URGENT = MANA_CQ_WATCHES - 1,
};

struct mana_rdma_sq;

struct mana_rdma_cq {
	struct mana_cq base;

	/* Under the CQ's lock. `draining` is set if the line is one queue's acknowledged sends. */
	alignas(MANA_CACHE_LINE) struct mana_rdma_sq *draining;
	struct mana_id_map qps_by_rq;
	struct mana_id_map qps_by_sq;
	struct list_head line;
	struct list_head doubts; /* see line.h */
	struct list_head untold; /* see failure.h */

	struct mana_lock watch_lock;
	_Atomic(struct mana_rdma_ring *) sole_watch; /* these two: see watch.h */
	struct mana_cq_ring *first_watched;
	struct list_head watches;
	struct mana_id_map watches_by_ring;

	pthread_mutex_t mutex; /* held while a QP joins or leaves; it guards the rest */
	uint32_t members;
	bool has_served;
	uint32_t vector;
	struct mana_cq_ring *outgrown; /* a first ring that was replaced: see give_up_first() */
};

static inline struct mana_rdma_cq *to_rdma_cq(struct mana_cq *cq)
{
	return container_of(cq, struct mana_rdma_cq, base);
}

static inline struct mana_rdma_ring *to_rdma_ring(struct mana_cq_ring *ring)
{
	return container_of(ring, struct mana_rdma_ring, base);
}

bool mana_is_rdma_cq(struct ibv_cq *cq);
/* Makes the rest of a CQ whose first ring the kernel has taken for an RNIC's. */
void mana_rdma_cq_init(struct mana_cq *base, uint32_t vector);

#endif
