/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The CQEs that the provider has not read yet: it learns of progress only when it polls. */
#ifndef INSPECT_CQES_H
#define INSPECT_CQES_H

#include "lookup.h"
#include "readings.h"

/* What the CQEs of a context can name */
struct cqe_owners {
	struct lookup qps_by_key;     /* struct qp_reading, by rdma_qp_key() */
	struct lookup queues_by_ring; /* struct queue_reading of Ethernet, by its CQ's ring */
};

void note_failure(struct qp_reading *qp, struct mana_failure failure, bool of_a_send);
void note_stopped_sender(struct qp_reading *qp);
/* Notes each unread CQE in its queue, and fills in what the rings tell of the CQ. */
void read_cqes(struct process *process, struct cq *row, const struct mana_cq *copy,
	       uint32_t packets_taken, const struct cqe_owners *owners);

#endif
