/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the transports share of the ibv_wr_*() API. A builder notes a request, and the setter that
 * follows stages it. The first error is kept for ibv_wr_complete(), which takes the whole batch
 * back. The send queue's lock is held from the start of a batch to its end.
 */
#ifndef MANA_QUEUE_BATCH_H
#define MANA_QUEUE_BATCH_H

#include "queue/qp.h"
#include "queue/queue.h"

struct mana_sender;

/* Each takes the data from its own arguments, not from wr->sg_list. */
struct mana_stagers {
	int (*from_sges)(struct mana_sender *qp, const struct ibv_send_wr *wr,
			 const struct ibv_sge *sges, size_t count);
	int (*from_pieces)(struct mana_sender *qp, const struct ibv_send_wr *wr,
			   const struct ibv_data_buf *pieces, size_t count);
};

/* A QP that has a send queue */
struct mana_sender {
	struct mana_qp qp;
	struct mana_queue *sq;
	const struct mana_stagers *stagers;

	bool awaits_data; /* a builder has filled `request`, and no setter has followed */
	struct ibv_send_wr request;
	/*
	 * Not next to `awaits_data`: the compiler would test both with one load, which must wait
	 * for the setter's narrower store to that flag.
	 */
	int error;
};

static inline struct mana_sender *ex_to_mana_sender(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct mana_sender, qp.verbs.qp_ex);
}

/* Sets all but the functions that start, complete and abort a batch. */
void mana_batch_offer(struct mana_sender *sender, struct mana_queue *sq,
		      const struct mana_stagers *stagers);
void mana_batch_refuse(struct mana_sender *qp, int err, const char *reason);
void mana_batch_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length);
/* Stages a request that no setter followed, with no data. Returns the batch's error. */
int mana_batch_close_request(struct mana_sender *qp);
/* Releases the lock, and returns the error of a batch that is committed or taken back. */
int mana_batch_end(struct mana_sender *qp);

MANA_INLINE void mana_batch_check_open(struct mana_sender *qp, const struct mana_queue *sq)
{
	if (unlikely(mana_queue_mode(sq) == MANA_QUEUE_CLOSED))
		mana_batch_refuse(qp, EINVAL, "sends need RTS");
}

/* The request before this one must be closed. */
MANA_INLINE void mana_batch_note_request(struct mana_sender *qp, enum ibv_wr_opcode opcode,
					 uint32_t rkey, uint64_t remote_address)
{
	qp->awaits_data = true;
	qp->request.wr_id = qp->qp.verbs.qp_ex.wr_id;
	qp->request.send_flags = qp->qp.verbs.qp_ex.wr_flags;
	qp->request.opcode = opcode;
	qp->request.wr.rdma.remote_addr = remote_address;
	qp->request.wr.rdma.rkey = rkey;
}

/* Any builder can be this call. */
void mana_batch_open_request(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address,
			     enum ibv_wr_opcode opcode);

#endif
