/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Send and receive queues: a ring of WQEs, and a slot for each request with what its completion
 * will need. Rings are sized for the largest requests, so counting requests is enough.
 *
 * Posters hold the queue's lock and pollers the CQ's. Neither takes the other's: they meet only
 * through `posted` and `retired`. Locks nest in this order: a QP's control mutex, CQs by address,
 * the send queue, the receive queue, a CQ's notify lock.
 */
#ifndef MANA_QUEUE_H
#define MANA_QUEUE_H

#include <stdalign.h>

#include "bounce.h"
#include "lock.h"
#include "ring.h"

struct mana_cq;

enum mana_queue_mode {
	MANA_QUEUE_CLOSED,   /* posts are refused */
	MANA_QUEUE_LIVE,     /* posts go to the adapter */
	MANA_QUEUE_UNBOUND,  /* posts wait for the adapter to have this queue */
	MANA_QUEUE_FLUSHING, /* posts complete as flushed, and no doorbell rings */
};

/* How far the flush of a queue has come */
enum mana_flush_step {
	MANA_FLUSH_NEW,
	MANA_FLUSH_AWAITS_CQES, /* those before flush_after still count */
	MANA_FLUSH_FINDS_CULPRIT,
	MANA_FLUSH_THE_REST,
};

/* What the first error CQE said. It is exchanged whole. */
struct mana_failure {
	alignas(8) uint32_t psn;
	uint16_t vendor_error;
	bool reported;
	bool names_psn;
};

struct mana_queue {
	/* The posters' */
	alignas(MANA_CACHE_LINE) struct mana_lock lock;
	struct mana_ring ring;
	uint32_t head; /* ahead of `posted` while a chain is built */
	_Atomic(uint32_t) posted;

	/* Seldom or never changed, and read for every request */
	_Atomic(enum mana_queue_mode) mode;
	uint32_t slot_mask;
	uint32_t id;
	uint32_t qp_num;
	void *slots;
	void *doorbells;

	/* The pollers' */
	alignas(MANA_CACHE_LINE) _Atomic(uint32_t) retired;
	_Atomic(uint32_t) retired_psn; /* sends only: the first PSN of the oldest request */
	_Atomic(struct mana_cq *) accepts_from; /* `cq` while its CQEs count, else NULL */
	struct mana_cq *cq;
	_Atomic(struct mana_failure) failure;
	_Atomic(uint32_t) silenced_at; /* the adapter saw no request from this one on */
	enum mana_flush_step flush_step;
	uint32_t flush_after;
	bool is_send;

	/* Under the CQ's notify lock */
	bool flush_listed;
	bool adapter_finishes; /* it will still complete the requests before `finishes_at` */
	uint32_t finishes_at;
	struct list_node flush_link;

	uint32_t depth;
	uint32_t max_sges;
};

/* Software keeps a PSN where a WQE has it, in the top 24 bits, so that it wraps by itself. */
MANA_INLINE uint32_t mana_psn(uint32_t packets)
{
	return packets << RDMA_WQE_PSN_SHIFT;
}

MANA_INLINE uint32_t mana_psn_number(uint32_t psn)
{
	return psn >> RDMA_WQE_PSN_SHIFT;
}

/* What its completion needs lies where struct ibv_wc has it: see mana_complete_send(). */
struct mana_send_slot {
	alignas(16) uint64_t wr_id;
	uint32_t end_psn_and_flags; /* the low byte is the WQE's */
	enum ibv_wc_opcode opcode;
	uint32_t end_position;
	uint32_t bytes;
	uint32_t start_position; /* raw sends only */
};

MANA_INLINE uint32_t mana_slot_end_psn(const struct mana_send_slot *slot)
{
	return mana_psn(mana_psn_number(slot->end_psn_and_flags));
}

MANA_INLINE bool mana_slot_is_signaled(const struct mana_send_slot *slot)
{
	return slot->end_psn_and_flags & IBV_SEND_SIGNALED << RDMA_WQE_FLAGS_SHIFT;
}

struct mana_sq {
	struct mana_queue queue;
	struct rdma_trailer *trailer; /* only RC has one; the others write to `no_trailer` */

	/* The posters' */
	uint32_t psn;
	uint32_t credits; /* requests known to fit; 0 unless an RC or UC QP has reached RTS */
	uint32_t newest_position;
	struct mana_ring reads; /* the requester RQ, with the destinations of READs */
	uint32_t reads_rung;

	/* Seldom or never changed */
	uint32_t reads_id;
	uint32_t forced_flags;
	uint32_t mtu;
	uint32_t mtu_shift;
	uint32_t max_bytes;
	uint32_t max_inline;
	uint32_t credit_shift; /* the log of the most PSNs that one request can take */
	uint64_t mtu_header;

	/* The pollers' */
	alignas(MANA_CACHE_LINE) uint32_t acked_psn; /* the first that is not acknowledged */
	uint32_t acked; /* the requests from `retired` to here wait to be reported */
	uint32_t retired_position;
	uint32_t forgotten; /* raw only: how many of the oldest were posted before a RESET */
	bool arms_psn;	    /* RC only, and never while the kernel resets or destroys the QP */

	struct rdma_trailer no_trailer;
	struct mana_bounce bounce;
};

struct mana_recv_slot {
	uint64_t wr_id;
	uint32_t position;
	uint32_t capacity;
};

struct mana_rq {
	struct mana_queue queue;
	uint32_t count_unit; /* what a WQE adds to the doorbell; Ethernet does not count them */
};

static inline struct mana_sq *to_mana_sq(struct mana_queue *queue)
{
	return container_of(queue, struct mana_sq, queue);
}

static inline struct mana_rq *to_mana_rq(struct mana_queue *queue)
{
	return container_of(queue, struct mana_rq, queue);
}

int mana_sq_init(struct mana_sq *sq, struct ibv_pd *pd, struct ibv_cq *cq, uint32_t depth,
		 uint32_t sges);
int mana_rq_init(struct mana_rq *rq, struct ibv_pd *pd, struct ibv_cq *cq, uint32_t depth,
		 uint32_t sges);
void mana_queue_open(struct mana_queue *queue, enum mana_queue_mode mode);
void mana_queue_close(struct mana_queue *queue);
void mana_queue_rewind(struct mana_queue *queue);
void mana_sq_set_mtu(struct mana_sq *sq, enum ibv_mtu mtu);
void mana_sq_start_credits(struct mana_sq *sq);
void mana_sq_stop_credits(struct mana_sq *sq);

int mana_queue_refuse(const struct mana_queue *queue, int err, const char *reason);

MANA_INLINE bool mana_queue_is_empty(const struct mana_queue *queue)
{
	return load_acquire(&queue->posted) == load_relaxed(&queue->retired);
}

MANA_INLINE bool mana_queue_is_full(const struct mana_queue *queue, uint32_t head)
{
	return head - load_acquire(&queue->retired) >= queue->depth;
}

MANA_INLINE struct mana_send_slot *mana_sq_slot(const struct mana_sq *sq, uint32_t index)
{
	return (struct mana_send_slot *)sq->queue.slots + (index & sq->queue.slot_mask);
}

MANA_INLINE struct mana_recv_slot *mana_rq_slot(const struct mana_rq *rq, uint32_t index)
{
	return (struct mana_recv_slot *)rq->queue.slots + (index & rq->queue.slot_mask);
}

/* Counts the oldest send off, if it is one that a RESET dropped. */
MANA_INLINE bool mana_sq_forgets_oldest(struct mana_sq *sq)
{
	if (likely(!sq->forgotten))
		return false;
	sq->forgotten--;
	return true;
}

/* Stops the doorbells. mana_queue_fail() must follow. */
void mana_queue_silence(struct mana_queue *queue);
/* Sends the queue's requests to the flush, for good, and wakes whoever sleeps on them. */
void mana_queue_fail(struct mana_queue *queue);
/* The same, but the adapter still completes those that it has. Needs the queue's lock. */
void mana_queue_fail_after_posted(struct mana_queue *queue);
/* For a poster that found the queue flushing */
void mana_queue_request_flush(struct mana_queue *queue);
void mana_queue_cancel_flush(struct mana_queue *queue);
bool mana_queue_may_owe(const struct mana_queue *queue);

#endif
