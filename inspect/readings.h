/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A QP while it is read. snapshot.c copies it, cqes.c adds what its CQs hold, and slots.c finishes
 * its rows. Only those three know the provider's queues.
 */
#ifndef INSPECT_READINGS_H
#define INSPECT_READINGS_H

#include "queue/queue.h"
#include "rdma/qp.h"
#include "snapshot.h"
#include "basics.h"

/* A bool in a copy may hold any byte. */
#define IS_SET(flag) (*(const uint8_t *)&(flag) != 0)

struct queue_reading {
	struct qp_reading *qp;
	struct queue *row;
	uintptr_t address;
	struct mana_queue copy;
	bool is_ethernet;
	bool is_shared; /* its receives are an SRQ's, and so are not flushed */
	bool flushing;
	uint32_t acked_psn; /* RC: the first that the provider does not know as acknowledged */
	uint32_t noted;	    /* how many requests the provider knows to have finished */
	uint32_t dropped;   /* how many of the oldest give no completion: see eth/send_queue.h */
	uint32_t cqes;	    /* unread ones that each finish a receive, or a send that is not RC */
	bool has_psn;
	uint32_t psn; /* the first that unread CQEs do not acknowledge */
};

struct qp_reading {
	struct qp *row;
	struct queue_reading sends, receives;
	uint32_t responder_sq_id;
};

#endif
