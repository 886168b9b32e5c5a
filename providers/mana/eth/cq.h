/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * An Ethernet CQ. It has one ring and serves one queue, once: the adapter makes the ring together
 * with that queue, and destroys both together.
 */
#ifndef MANA_ETH_CQ_H
#define MANA_ETH_CQ_H

#include "queue/queue.h"

/* The kernel is destroying a queue whose receives must then be flushed. */
#define MANA_CQ_UNBINDING MANA_CQ_TRANSPORTS_OWN
/* A send has failed, and the poll is to log that: see queue/fault.h. */
#define MANA_CQ_FAULT_NOTED (MANA_CQ_TRANSPORTS_OWN << 1)

struct mana_eth_cq {
	struct mana_cq base;

	/* Under the CQ's lock */
	struct mana_queue *queue;
	uint32_t packets_taken; /* of the next CQE, which can stand for several */

	uint16_t shown_vlan; /* for the extended API, under the batch lock */
};

static inline struct mana_eth_cq *to_eth_cq(struct mana_cq *cq)
{
	return container_of(cq, struct mana_eth_cq, base);
}

static inline struct mana_cq_ring *mana_eth_ring(const struct mana_eth_cq *cq)
{
	return load_relaxed(&cq->base.rings);
}

bool mana_is_eth_cq(struct ibv_cq *cq);
/* Makes the rest of a CQ whose ring the kernel has taken for Ethernet. */
void mana_eth_cq_init(struct mana_cq *cq);

int mana_eth_cq_claim(struct ibv_cq *cq, struct mana_queue *queue);
/* It does nothing for a queue that has claimed none. */
void mana_eth_cq_unclaim(struct mana_queue *queue);
/* The kernel has made the queue, and given the ring this id. */
void mana_eth_cq_bind(struct mana_queue *queue, uint32_t ring_id);
/*
 * These two go around the kernel call that destroys the queue. No event can be raised after it. So
 * if a flush will follow, a sleeper is woken before, and its poll waits for the outcome.
 */
void mana_eth_cq_begin_unbind(struct mana_queue *queue, bool owes_flush);
void mana_eth_cq_end_unbind(struct mana_queue *queue, bool unbound);

#endif
