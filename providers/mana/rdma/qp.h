/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* RC, UC and UD QPs. Each has two *sides*, for sends and for receives, and each side has a CQ. */
#ifndef MANA_RDMA_QP_H
#define MANA_RDMA_QP_H

#include "queue/batch.h"
#include "queue/bounce.h"
#include "queue/receive.h"
#include "rdma/cq.h"
#include "rdma/srq.h"
#include "rdma/wqe.h"

/* What the first error CQE of a side said. It is exchanged whole. */
struct mana_failure {
	alignas(8) uint32_t psn;
	uint16_t vendor_error;
	uint8_t status; /* for the request at fault; 0 if there was no such CQE */
	bool names_psn;
};

enum mana_side_place {
	MANA_SIDE_IDLE,
	MANA_SIDE_IN_LINE,
	MANA_SIDE_IN_DOUBT,
};

/* What the CQ keeps of a side, under its lock */
struct mana_side {
	struct list_node link;
	enum mana_side_place place;
	bool sends;
	bool flushing;	  /* the adapter has nothing more to say of its requests */
	bool has_culprit; /* and the next that did not succeed takes the error */
	bool untold;	  /* see failure.h */
	struct list_node untold_link;

	_Atomic(struct mana_failure) failure;
	_Atomic(uint32_t) failed_at; /* the adapter saw no request from this one on */
	struct mana_room room;
};

struct mana_rdma_sq {
	struct mana_queue queue;

	/* The posters' */
	_Atomic(uint32_t) *trailer_right;
	uint64_t path_header;
	uint32_t head; /* ahead of `posted` while requests are staged */
	uint32_t psn;
	uint32_t newest_position;
	uint32_t credit_end; /* see send.h */
	uint32_t forced_flags;
	uint32_t mtu;
	uint32_t mtu_log;
	uint32_t max_bytes;
	uint32_t max_psns_log;	/* of a request of max_bytes */
	uint32_t pinned_inline; /* max_inline_data, once the bounce buffer is there */
	bool is_reliable;
	bool is_datagram;

	alignas(MANA_CACHE_LINE) struct gdma_ring reads; /* the requester RQ, which only RC has */
	uint32_t reads_rung;
	uint32_t reads_id;
	uint32_t unstaged_position; /* these two are as before the first staged request */
	uint32_t unstaged_psn;
	uint32_t withheld_newest; /* newest_position and the READs' position, as last withheld */
	uint32_t withheld_reads;
	uint32_t copy_limit; /* inline data of up to this many bytes is copied */

	/* The pollers' */
	alignas(MANA_CACHE_LINE) _Atomic(uint32_t) *trailer_left;
	uint32_t psn_doorbell; /* the low half of a PSN arm; 0 for UC, which has none */
	uint32_t acked_psn;    /* the first that is not acknowledged */
	uint32_t acked;	       /* the requests from `retired` to here wait to be reported */
	/* How many CQEs have told of no progress: see last_acks.c */
	uint32_t repeated_acks;
	_Atomic(uint32_t) retired_psn;
	struct mana_side side;

	struct rdma_trailer unread_trailer; /* UC has none, and writes here so that no post asks */
	struct mana_bounce bounce;
};

/* Of a datagram: see origin.h */
struct mana_origin {
	uint32_t qp_num;
	uint32_t position; /* of the receive's WQE */
};

struct mana_rdma_rq {
	struct mana_rq base;
	/*
	 * How many of the oldest receives have had their CQE sorted. The slot of each then holds
	 * the immediate as its position and the length as its capacity, and this array the CQE's
	 * type.
	 */
	uint32_t sorted;
	uint8_t *sorted_types;
	struct mana_origin *sorted_origins; /* NULL unless the QP is UD */
	struct mana_side side;
	struct mana_share share;
};

struct mana_rdma_qp {
	struct mana_sender base;
	struct mana_rdma_sq sq;
	struct mana_rdma_rq rq;
	uint32_t responder_sq_id;
	bool adapter_stopped; /* the kernel was told of the error, or must not be told */

	/* See mana_rdma_take_fatal_event(). */
	atomic_bool failure_counted;
	atomic_uint awaited_fatal_events;

	struct mana_buf rings;

	/* Only UD has these. */
	struct mana_bounce addresses; /* of the send in each slot */
	_Atomic(uint32_t) qkey;
};

static inline struct mana_rdma_qp *to_rdma_qp(struct mana_qp *qp)
{
	return container_of(qp, struct mana_rdma_qp, base.qp);
}

static inline struct mana_rdma_qp *mana_side_qp(struct mana_side *side)
{
	return side->sends ? container_of(side, struct mana_rdma_qp, sq.side)
			   : container_of(side, struct mana_rdma_qp, rq.side);
}

static inline struct mana_queue *mana_side_queue(struct mana_side *side)
{
	struct mana_rdma_qp *qp = mana_side_qp(side);

	return side->sends ? &qp->sq.queue : &qp->rq.base.queue;
}

static inline struct mana_side *mana_queue_side(struct mana_queue *queue)
{
	return queue->sends ? &container_of(queue, struct mana_rdma_sq, queue)->side
			    : &container_of(queue, struct mana_rdma_rq, base.queue)->side;
}

static inline struct mana_rdma_cq *mana_side_cq(struct mana_side *side)
{
	return to_rdma_cq(mana_side_queue(side)->cq_ring->cq);
}

/* The flags of ibv_wr_*() that a QP of this type may ask for */
uint64_t mana_rdma_operations(enum ibv_qp_type type);
int mana_rdma_qp_create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created);

#endif
