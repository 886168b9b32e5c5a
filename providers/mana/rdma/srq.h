/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Shared receive queues, in software. No command for one is public, and a posted receive cannot be
 * taken back. So each QP has a receive queue of its own, and the SRQ *deals* its requests out to
 * those ahead of time, from a *pool*. What a QP holds is its *share*. No data is copied.
 *
 * The SRQ's lock stands in for the locks of its QPs' receive queues. A poller takes it under the
 * CQ's lock.
 */
#ifndef MANA_RDMA_SRQ_H
#define MANA_RDMA_SRQ_H

#include "queue/receive.h"

#define MANA_MAX_SRQ_REQUESTS (1U << 20)
/* Set in the position of a dealt receive's slot, so that it cannot pass for a plain one */
#define MANA_SLOT_DEALT 1U

struct mana_srq {
	struct ibv_srq ibv;
	uint32_t max_requests;
	uint32_t max_sges;
	struct list_node context_link;

	alignas(MANA_CACHE_LINE) struct mana_lock lock;
	uint32_t outstanding; /* requests in the pool or in a share */
	uint32_t extras;      /* those in shares, beyond one for each */
	uint32_t completions; /* ever; it serves as a clock */
	uint32_t qps;

	void *requests; /* each is known by its number here */
	size_t request_bytes;
	uint32_t *unused; /* a stack of max_requests - outstanding numbers */
	uint32_t *pool;	  /* a ring of numbers, the oldest at pool_head */
	uint32_t pool_mask;
	uint32_t pool_head;
	uint32_t pool_tail;

	struct list_head starving; /* shares that are empty, so the pool is too */
	struct list_head wanting;  /* shares that are smaller than they should be */
};

/* Under the SRQ's lock */
struct mana_share {
	struct mana_srq *srq; /* NULL for a QP that has none */
	struct mana_rq *rq;
	uint32_t *numbers; /* of the request in each slot */
	uint32_t held;
	uint32_t need;	       /* what its bursts of messages have called for */
	uint32_t streak;       /* of messages that followed each other closely */
	uint32_t last_message; /* by the SRQ's clock */
	uint32_t low;	       /* with fewer than this, it is filled again */
	struct list_head *list;
	struct list_node link;

	/* Under the CQ's lock: see dealt.h */
	uint32_t wave_end;
	uint32_t burst;
};

static inline struct mana_srq *to_mana_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct mana_srq, ibv);
}

/* Half of the requests are kept for giving each QP one, so that none can starve. */
static inline uint32_t mana_srq_max_qps(const struct mana_srq *srq)
{
	return (srq->max_requests + 1) / 2;
}

int mana_srq_create(struct ibv_pd *pd, uint32_t requests, uint32_t sges, struct mana_srq **created);
int mana_srq_destroy(struct mana_srq *srq);
int mana_srq_post(struct mana_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
/* How deep the receive queue of each of its QPs is */
uint32_t mana_srq_share_depth(const struct mana_srq *srq);

int mana_share_init(struct mana_share *share, struct mana_srq *srq, struct mana_rq *rq);

/* The rest do nothing for a QP that has no SRQ. */

void mana_share_uninit(struct mana_share *share);
/* Deals to the QP, if its queue is live. */
void mana_share_fill(struct mana_share *share);
/* For when the queue has left the mode LIVE. Nothing is dealt to it after this returns. */
void mana_share_await_dealer(struct mana_share *share);
/* Returns all but the oldest `kept` to the pool. The adapter must have let go of them. */
void mana_share_give_back(struct mana_share *share, uint32_t kept);
/* The oldest `count` have been reported, of a `burst` that waited for the poller together. */
void mana_share_complete(struct mana_share *share, uint32_t count, uint32_t burst);

#endif
