/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Posting sends, for both APIs. *Staging* a request checks it, then writes its WQE and slot where
 * neither the adapter nor a poller looks. A *commit* shows them all that was staged. Both need the
 * send queue's lock.
 *
 * A request that is *plain*, a SEND, WRITE or READ of one SGE, is staged inline with constant
 * arguments, which halves its instructions. Any other, and any refusal, goes through
 * mana_stage_send().
 */
#ifndef MANA_RDMA_SEND_H
#define MANA_RDMA_SEND_H

#include "rdma/qp.h"

/*
 * Each takes its data from its own arguments, not from wr->sg_list, and returns 0 or an errno.
 * A UD send must still be addressed: see datagram.h.
 */
int mana_stage_send(struct mana_sender *qp, const struct ibv_send_wr *wr,
		    const struct ibv_sge *sges, size_t count);
/* It copies the data. There must be a bounce buffer, unless there is none to copy. */
int mana_stage_copy(struct mana_sender *qp, const struct ibv_send_wr *wr,
		    const struct ibv_data_buf *pieces, size_t count, uint32_t limit);
/* Takes back what was staged since mana_begin_staging(). */
void mana_unstage(struct mana_rdma_sq *sq);
/* The commit of a paused or failed queue, which rings no doorbell. Releases the lock. */
int mana_commit_withheld(struct mana_rdma_sq *sq);

/* The caller holds no spin lock, as this calls the kernel. */
int mana_pin_bounce(struct mana_rdma_qp *qp);
/* After a failure it can be called again. */
int mana_free_bounces(struct mana_rdma_qp *qp);
void mana_set_path_mtu(struct mana_rdma_sq *sq, enum ibv_mtu mtu);
/* Needs the CQ's lock too. */
void mana_rewind_sends(struct mana_rdma_sq *sq);

MANA_INLINE void mana_begin_staging(struct mana_rdma_sq *sq)
{
	sq->unstaged_position = sq->queue.ring.position;
	sq->unstaged_psn = sq->psn;
}

MANA_INLINE bool mana_has_staged(const struct mana_rdma_sq *sq)
{
	return sq->head != load_relaxed(&sq->queue.posted);
}

MANA_INLINE uint8_t *mana_next_bounce_slot(const struct mana_rdma_sq *sq)
{
	return mana_bounce_slot(&sq->bounce, sq->head & sq->queue.slot_mask);
}

MANA_INLINE uint32_t mana_packets(const struct mana_rdma_sq *sq, uint32_t bytes)
{
	return ((bytes - (bytes != 0)) >> sq->mtu_log) + 1;
}

MANA_INLINE uint32_t mana_free_psns(const struct mana_rdma_sq *sq)
{
	return rdma_psn_number(load_relaxed(&sq->retired_psn) +
			       rdma_psn(RDMA_MAX_OUTSTANDING_PSNS) - sq->psn);
}

/*
 * *Credits* are the requests up to `credit_end`, which are known to fit whatever their size. A
 * poster that has one need not read what pollers write. A closed queue has none. Renewing them is
 * inline because a program that keeps its queue full gets one at a time.
 */
MANA_INLINE bool mana_has_credit(struct mana_rdma_sq *sq)
{
	uint32_t credits;

	if (likely(sq->head != sq->credit_end))
		return true;
	if (unlikely(mana_queue_mode(&sq->queue) == MANA_QUEUE_CLOSED))
		return false;
	credits =
		min(mana_queue_room(&sq->queue, sq->head), mana_free_psns(sq) >> sq->max_psns_log);
	sq->credit_end += credits;
	return likely(credits);
}

/*
 * Where the next request goes. It is worked out before anything is stored, because a processor may
 * hold a load back until it knows the addresses of all earlier stores.
 */
struct mana_place {
	struct rdma_wqe_place wqe;
	struct mana_send_slot *slot;
	uint32_t index;
	uint32_t psn;
};

MANA_INLINE struct mana_place mana_next_place(const struct mana_rdma_sq *sq)
{
	const struct gdma_ring *ring = &sq->queue.ring;

	return (struct mana_place){
		.wqe = { gdma_ring_at(ring, ring->position),
			 gdma_ring_at(ring, ring->position + GDMA_UNIT_BYTES), ring->position },
		.slot = mana_send_slot(&sq->queue, sq->head),
		.index = sq->head,
		.psn = sq->psn,
	};
}

/* Moves the queue past the request that is staged at `at`. */
MANA_INLINE void mana_advance(struct mana_rdma_sq *sq, const struct mana_place *at,
			      uint32_t wqe_bytes, uint32_t psns)
{
	sq->head = at->index + 1;
	sq->newest_position = at->wqe.position;
	sq->queue.ring.position = at->wqe.position + wqe_bytes;
	sq->psn = at->psn + psns;
}

/* `note` is as acks.h reads it. */
MANA_INLINE void mana_fill_slot(const struct mana_place *at, const struct ibv_send_wr *wr,
				const struct rdma_operation *operation, uint32_t note,
				uint32_t wqe_bytes, uint32_t bytes)
{
	at->slot->wr_id = wr->wr_id;
	at->slot->note = note;
	at->slot->opcode = operation->completes_as;
	at->slot->end_position = at->wqe.position + wqe_bytes;
	at->slot->bytes = bytes;
}

/* Writes a request's slot and WQEs. `psns` is as rdma_psn() gives it. */
MANA_INLINE void mana_build(struct mana_rdma_sq *sq, const struct mana_place *at,
			    const struct ibv_send_wr *wr, enum ibv_wr_opcode opcode,
			    struct rdma_payload payload, uint32_t psns)
{
	const struct rdma_operation *operation = &rdma_operations[opcode];
	uint32_t request = rdma_request_word(operation, wr->send_flags | sq->forced_flags, at->psn);

	mana_fill_slot(at, wr, operation, request + psns, rdma_wqe_bytes(operation, payload.count),
		       payload.bytes);
	rdma_put_wqe(&sq->queue.ring, at->wqe, operation, wr, payload, sq->path_header, request,
		     at->index + 1);
	if (operation->is_read)
		rdma_push_read_wqe(&sq->reads, at->psn, payload);
}

/* The PSNs that a request of one SGE takes, or 0 if it is not plain or must be refused */
MANA_INLINE uint32_t mana_plain_psns(const struct mana_rdma_sq *sq, enum ibv_wr_opcode opcode,
				     uint32_t bytes)
{
	if (opcode != IBV_WR_RDMA_WRITE && opcode != IBV_WR_SEND &&
	    !(opcode == IBV_WR_RDMA_READ && sq->is_reliable))
		return 0;
	if (likely(bytes <= sq->mtu))
		return rdma_psn(1);
	return bytes <= sq->max_bytes ? rdma_psn(mana_packets(sq, bytes)) : 0;
}

MANA_INLINE void mana_build_plain(struct mana_rdma_sq *sq, const struct mana_place *at,
				  const struct ibv_send_wr *wr, enum ibv_wr_opcode opcode,
				  struct rdma_payload payload, uint32_t psns)
{
	if (opcode == IBV_WR_RDMA_WRITE)
		mana_build(sq, at, wr, IBV_WR_RDMA_WRITE, payload, psns);
	else if (opcode == IBV_WR_SEND)
		mana_build(sq, at, wr, IBV_WR_SEND, payload, psns);
	else
		mana_build(sq, at, wr, IBV_WR_RDMA_READ, payload, psns);
}

MANA_INLINE bool mana_try_stage_plain(struct mana_rdma_sq *sq, const struct ibv_send_wr *wr,
				      enum ibv_wr_opcode opcode, const struct ibv_sge *sge)
{
	uint32_t bytes = sge->length;
	uint32_t psns = mana_plain_psns(sq, opcode, bytes);
	struct mana_place at;

	if (unlikely(!psns) || !mana_has_credit(sq))
		return false;
	at = mana_next_place(sq);
	mana_prefetch_next_request(at.wqe.first_unit, at.slot);
	mana_advance(sq, &at, RDMA_PLAIN_WQE_BYTES, psns);
	mana_build_plain(sq, &at, wr, opcode, (struct rdma_payload){ sge, 1, bytes }, psns);
	return true;
}

/* One doorbell each: no driver is known to announce several READs with a count in this format. */
MANA_INLINE void mana_announce_reads(struct mana_rdma_sq *sq)
{
	const struct gdma_ring reads = sq->reads;
	uint32_t id_and_count = sq->reads_id | GDMA_DOORBELL_ONE_WQE;
	uint32_t position = sq->reads_rung;
	void *doorbells = sq->queue.doorbells;

	sq->reads_rung = reads.position;
	mmio_wc_start();
	do {
		position = rdma_past_read_wqe(&reads, position);
		gdma_doorbell_store(doorbells, GDMA_DOORBELL_RQ, id_and_count, position);
	} while (position != reads.position);
}

/* Tells the adapter of all that is in the rings. */
MANA_INLINE void mana_announce_sends(struct mana_rdma_sq *sq, bool may_have_reads)
{
	struct mana_queue *queue = &sq->queue;

	if (may_have_reads && sq->reads_rung != sq->reads.position)
		mana_announce_reads(sq);
	/* The adapter may read the trailer with no doorbell, so all that it names comes first. */
	udma_to_device_barrier();
	store_relaxed(sq->trailer_right, rdma_trailer_position(sq->newest_position));
	gdma_doorbell_ring(queue->doorbells, GDMA_DOORBELL_SQ, queue->id, queue->ring.position);
}

/* Something must have been staged. Releases the lock, and returns 0 for its caller to return. */
MANA_INLINE int mana_commit(struct mana_rdma_sq *sq, bool may_have_reads)
{
	if (unlikely(mana_queue_mode(&sq->queue) != MANA_QUEUE_LIVE))
		return mana_commit_withheld(sq);
	store_release(&sq->queue.posted, sq->head);
	mana_announce_sends(sq, may_have_reads);
	mana_queue_unlock(&sq->queue);
	return 0;
}

#endif
