/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A send or receive queue: a ring of WQEs, and a slot for each request with what its completion
 * will need. Rings are sized for the largest requests, so counting requests is enough.
 *
 * Posters hold the queue's lock and pollers the CQ's, and a poller never waits for a poster. A
 * poster publishes its slots by `posted`, and a poller hands them back by `retired`.
 */
#ifndef MANA_QUEUE_QUEUE_H
#define MANA_QUEUE_QUEUE_H

#include "hw/ring.h"
#include "queue/cq.h"

enum mana_queue_mode {
	MANA_QUEUE_CLOSED,   /* posts are refused */
	MANA_QUEUE_LIVE,     /* posts go to the adapter */
	MANA_QUEUE_PAUSED,   /* posts are accepted, but their doorbell waits */
	MANA_QUEUE_FLUSHING, /* posts complete as flushed, and no doorbell rings */
};

struct mana_queue {
	/* The posters' */
	alignas(MANA_CACHE_LINE) struct mana_lock lock;
	bool single_threaded; /* the program promised that, so the lock is not taken */
	bool sends;
	uint16_t max_sges;
	struct gdma_ring ring;
	_Atomic(uint32_t) posted;

	/* Seldom or never changed, and read for every request */
	_Atomic(enum mana_queue_mode) mode;
	uint32_t slot_mask;
	uint32_t id;
	void *slots;
	void *doorbells;
	uint32_t depth;
	uint32_t count_unit; /* what a WQE adds to its doorbell: 0 where they are not counted */

	/* The pollers' */
	alignas(MANA_CACHE_LINE) _Atomic(uint32_t) retired;
	uint32_t qp_num;
	_Atomic(struct mana_cq_ring *) accepts_from; /* `cq_ring` while CQEs count, else NULL */
	struct mana_cq_ring *cq_ring;

	/* Under the CQ's event lock: see flush.h */
	struct list_node alert_link;
	bool alerted;

	/* The posters' again, but only off their usual path */
	uint8_t signaled_bit; /* in the note of a send's slot */
	bool unsignaled_logged;
	uint32_t withheld;   /* how many of the newest requests have had no doorbell */
	const char *refusal; /* why a request was refused, until it can be logged */
};

int mana_queue_init(struct mana_queue *queue, struct ibv_pd *pd, uint32_t depth, uint32_t sges,
		    size_t slot_bytes);
void mana_queue_uninit(struct mana_queue *queue);
/* A queue that has failed meanwhile stays failed. */
void mana_queue_open(struct mana_queue *queue, enum mana_queue_mode mode);
/* Returns whether the queue was in the mode `from`. */
bool mana_queue_change_mode(struct mana_queue *queue, enum mana_queue_mode from,
			    enum mana_queue_mode to);
/*
 * Stops the doorbells for the time of a kernel call, and waits for a poster that may still ring.
 * Returns the index past the last request that the adapter was told of.
 */
uint32_t mana_queue_pause(struct mana_queue *queue);
/* Closes the queue and drops its requests. Needs its lock and the CQ's. */
void mana_queue_rewind(struct mana_queue *queue);
/* For after the lock is released. `reason` may be NULL, as for a full queue. Returns `err`. */
int mana_queue_log_refusal(struct mana_queue *queue, int err, const char *reason);
/* Releases the lock, and then logs why a request was refused. Returns `err`. */
int mana_queue_unlock_refusing(struct mana_queue *queue, int err);

MANA_INLINE bool mana_queue_trylock(struct mana_queue *queue)
{
	return unlikely(queue->single_threaded) || mana_trylock(&queue->lock);
}

MANA_INLINE void mana_queue_lock(struct mana_queue *queue)
{
	if (!mana_queue_trylock(queue))
		mana_lock_wait(&queue->lock);
}

MANA_INLINE void mana_queue_unlock(struct mana_queue *queue)
{
	mana_unlock(&queue->lock);
}

/* Sequentially consistent, so that a poster and a thread that fails the queue cannot both miss. */
MANA_INLINE enum mana_queue_mode mana_queue_mode(const struct mana_queue *queue)
{
	return atomic_load(&queue->mode);
}

/* The reason for a refusal that has its line already */
#define MANA_REASON_LOGGED ""

/* Logging may call the kernel, so the reason waits until the lock is released. */
static inline int mana_queue_refuse(struct mana_queue *queue, int err, const char *reason)
{
	queue->refusal = reason;
	return err;
}

static inline const char *mana_queue_take_refusal(struct mana_queue *queue)
{
	const char *reason = queue->refusal;

	queue->refusal = NULL;
	return reason;
}

MANA_INLINE bool mana_queue_is_empty(const struct mana_queue *queue)
{
	return load_acquire(&queue->posted) == load_relaxed(&queue->retired);
}

/* `head` is past the last request that the caller has staged. */
MANA_INLINE uint32_t mana_queue_room(const struct mana_queue *queue, uint32_t head)
{
	return load_acquire(&queue->retired) + queue->depth - head;
}

#endif
