/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How far the requests of a queue have come. The provider learns that only when it polls, so this
 * reads the CQEs that it has not yet read, and then the slots, as a poll would.
 *
 * This file's source and snapshot.c are all that know the provider's structures.
 */
#ifndef INSPECT_PROGRESS_H
#define INSPECT_PROGRESS_H

#include "queue/queue.h"
#include "rdma/qp.h"
#include "snapshot.h"
#include "basics.h"

/* A bool in a copy may hold any byte. */
#define IS_SET(flag) (*(const uint8_t *)&(flag) != 0)

struct queue_reading {
	struct queue *row;
	uintptr_t address;
	struct mana_queue copy;
	bool is_ethernet;
	bool is_shared; /* its receives are an SRQ's, and so are not flushed */
	bool flushing;
	uint32_t noted;	  /* how many requests the provider knows to have finished */
	uint32_t dropped; /* how many of the oldest give no completion: see eth/send_queue.h */
	uint32_t cqes;	  /* unread ones that each finish a receive, or a send that is not RC */
	bool has_psn;
	uint32_t psn; /* the first that unread CQEs do not acknowledge */
};

struct qp_reading {
	struct qp *row;
	struct queue_reading sends, receives;
	uint32_t responder_sq_id;
};

/* What the CQEs of a context can name */
struct cqe_owners {
	struct lookup qps_by_key;     /* struct qp_reading, by rdma_qp_key() */
	struct lookup queues_by_ring; /* struct queue_reading of Ethernet, by its CQ's ring */
};

void note_failure(struct qp_reading *qp, struct mana_failure failure, bool of_a_send);
/* Notes each unread CQE in its queue, and fills in what the rings tell of the CQ. */
void read_cqes(struct process *process, struct cq *row, const struct mana_cq *copy,
	       uint32_t packets_taken, const struct cqe_owners *owners);
/* For after all CQEs are read. It lists up to `latest` requests. */
void read_requests(struct process *process, struct queue_reading *queue, uint32_t latest);
/* For after read_requests() */
bool newest_send_is_one_sided(struct process *process, struct queue_reading *queue);

#endif
