/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the CQs of every transport have: one or more of the adapter's rings, and their upkeep. */
#ifndef MANA_QUEUE_CQ_H
#define MANA_QUEUE_CQ_H

#include "hw/cq_ring.h"
#include "queue/buf.h"

#define MANA_MAX_COMPLETIONS (1U << 22)

struct mana_cq;

struct mana_cq_ring {
	/* A CQ's rings form a circle. It only grows while the CQ lives, so a walk needs no lock. */
	_Atomic(struct mana_cq_ring *) next;
	struct mana_cq *cq;
	uint32_t handle;	   /* the kernel's */
	atomic_uint other_holders; /* beside its CQ */
	struct gdma_cq hw;
	struct mana_buf buf;
};

struct mana_cq_ops {
	int (*poll)(struct ibv_cq *cq, int max, struct ibv_wc *wc);
	/* For a CQ that wants attention, though it has no backlog and its rings are empty */
	int (*poll_elsewhere)(struct ibv_cq *cq, int max, struct ibv_wc *wc);
	/* Fills in the steps of the extended API. */
	void (*offer_batches)(struct ibv_cq_ex *cq);
	void (*arm)(struct mana_cq *cq);
	int (*resize)(struct mana_cq *cq, uint32_t completions);
	/* Fails if a queue uses the CQ. Else it destroys every ring but the first. */
	int (*prepare_destroy)(struct mana_cq *cq);
	void (*uninit)(struct mana_cq *cq); /* may be NULL */
};

/* Reasons why a poll cannot judge by the rings alone */
enum mana_cq_attention {
	MANA_CQ_ALERTED = 1 << 0, /* see flush.h */
	MANA_CQ_OVERRUN = 1 << 1,
	MANA_CQ_TRANSPORTS_OWN = 1 << 2, /* and the bits above */
};

struct mana_cq {
	/* All that an empty poll reads, in one cache line with what libibverbs reads for it */
	alignas(MANA_CACHE_LINE) _Atomic(struct mana_cq_ring *) polled_ring;
	atomic_uint attention;
	atomic_uint has_backlog; /* completions wait though their CQEs are gone; under the lock */
	/*
	 * Even a single-threaded CQ takes this. Creating, querying or failing one of its QPs needs
	 * it too, and the program has promised nothing about those.
	 */
	struct mana_lock lock;
	const struct mana_cq_ops *ops;

	struct verbs_cq verbs;
	struct ibv_pd *domain;
	struct list_node context_link;
	bool is_ethernet; /* for mana-inspect, which cannot tell by `ops` */
	bool single_threaded;
	atomic_bool shown_to_program; /* which may then read the first ring itself */
	atomic_bool overrun_logged;

	/* An error may be met in any thread, so what its wake-up needs has a lock of its own. */
	struct mana_lock event_lock;
	bool wants_event;  /* it was armed, and the provider has raised no event since */
	bool may_be_armed; /* even so, since the adapter may ignore the arm that raises one */
	struct list_head alerts;

	/* For the extended API: see poll_ex.h */
	struct mana_lock batch_lock;
	struct ibv_wc shown;

	_Atomic(struct mana_cq_ring *) rings; /* the first */
};

/* How a ring is asked of the kernel */
struct mana_ring_order {
	uint32_t entries;
	uint32_t needed; /* fewer will do if memory is short, down to this */
	bool for_rdma;	 /* some kernels ignore this: see mana_cq_ring_is_rdma() */
	struct manadv_ctx_allocators direct;
	struct ibv_comp_channel *channel;
	uint32_t vector;
};

static inline struct mana_cq *to_mana_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct mana_cq, verbs.cq);
}

static inline struct mana_cq *ex_to_mana_cq(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct mana_cq, verbs.cq_ex);
}

static inline struct mana_cq_ring *mana_later_ring(struct mana_cq_ring *ring)
{
	struct mana_cq_ring *next = load_acquire(&ring->next);

	return next == load_acquire(&ring->cq->rings) ? NULL : next;
}

/* The first ring can be replaced, so this needs the CQ's lock, its event lock or its mutex. */
#define mana_for_each_ring(cq, ring) \
	for ((ring) = load_acquire(&(cq)->rings); (ring); (ring) = mana_later_ring(ring))

MANA_INLINE bool mana_is_sole_ring(const struct mana_cq_ring *ring)
{
	return load_relaxed(&ring->next) == ring;
}

/* Needs no lock. */
MANA_INLINE bool mana_cq_rings_are_empty(const struct mana_cq *cq)
{
	const struct mana_cq_ring *first = load_acquire(&cq->polled_ring), *ring = first;

	do {
		if (!gdma_cq_is_empty(&ring->hw))
			return false;
		ring = load_acquire(&ring->next);
	} while (unlikely(ring != first));
	return true;
}

/* Needs no lock: whoever takes a CQE out of a ring has first noted what that left to do. */
MANA_INLINE bool mana_cq_is_idle(const struct mana_cq *cq)
{
	return mana_cq_rings_are_empty(cq) &&
	       likely(!(load_relaxed(&cq->has_backlog) | load_relaxed(&cq->attention)));
}

static inline uint32_t mana_cq_entries_for(uint64_t cqes)
{
	return roundup_pow_of_two(max_t(uint64_t, cqes, GDMA_CQ_MIN_ENTRIES));
}

/* An Ethernet ring gets its id only with its queue. */
static inline bool mana_cq_ring_is_rdma(const struct mana_cq_ring *ring)
{
	return ring->hw.id != GDMA_NO_QUEUE_ID;
}

/*
 * The ring may come out smaller than was needed, if the firmware has a limit. The CQ's first ring
 * becomes the kernel's object behind the ibv_cq, and libibverbs destroys that one.
 */
int mana_cq_ring_create(struct mana_cq *cq, struct mana_cq_ring *ring,
			const struct mana_ring_order *order);
/* For a further ring. Its memory stays. */
int mana_cq_ring_destroy(struct mana_cq_ring *ring);
/* Keeps the ring readable, even after its CQ has released it. */
void mana_cq_ring_hold(struct mana_cq_ring *ring);
/* The last release frees the ring, which must be at the start of its allocation. */
void mana_cq_ring_release(struct mana_cq_ring *ring);

/* Raises the event that an arm of the ring's CQ still waits for. Needs the event lock. */
static inline void mana_cq_wake(struct mana_cq_ring *ring)
{
	if (ring->cq->wants_event && gdma_cq_fire_arm(&ring->hw))
		ring->cq->wants_event = false;
}

/* What a poll that took nothing returns, once it has released the lock */
int mana_cq_poll_nothing(struct mana_cq *cq);
/* Once, if the CQ has overrun. During a batch of the extended API it waits for that one's end. */
void mana_cq_log_overrun(struct mana_cq *cq);

/* The rest needs the CQ's lock. */

void mana_cq_pass_milestone(struct mana_cq_ring *ring);
void mana_cq_declare_overrun(struct mana_cq *cq);

static inline bool mana_cq_has_overrun(const struct mana_cq *cq)
{
	return load_relaxed(&cq->attention) & MANA_CQ_OVERRUN;
}

/* As gdma_cq_peek(), and it notices an overrun. */
MANA_INLINE const struct gdma_cqe *mana_cq_peek(struct mana_cq_ring *ring)
{
	const struct gdma_cqe *cqe = gdma_cq_peek(&ring->hw);

	if (!cqe && unlikely(gdma_cq_has_overrun(&ring->hw)))
		mana_cq_declare_overrun(ring->cq);
	return cqe;
}

#endif
