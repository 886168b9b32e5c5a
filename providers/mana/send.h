/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Posting sends, for both APIs. Staging a request checks it, then writes its WQE and slot where
 * neither the adapter nor a poller looks. A commit shows them all that was staged. Both need the
 * send queue's lock.
 */
#ifndef MANA_SEND_H
#define MANA_SEND_H

#include "doorbell.h"
#include "qp.h"

/* Each takes its data from `sges`, not from wr->sg_list, and returns 0 or an errno. */
int mana_stage_send(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct ibv_sge *sges,
		    size_t count);
int mana_stage_raw(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct ibv_sge *sges,
		   uint32_t count);
int mana_stage_inline(struct mana_qp *qp, const struct ibv_send_wr *wr,
		      const struct ibv_data_buf *pieces, size_t count);

int mana_sq_commit_to_flush(struct mana_sq *sq);

MANA_INLINE uint8_t *mana_sq_next_bounce_slot(const struct mana_sq *sq)
{
	return mana_bounce_slot(&sq->bounce, sq->queue.head & sq->queue.slot_mask);
}

MANA_INLINE uint32_t mana_sq_packets(const struct mana_sq *sq, uint32_t bytes)
{
	return ((bytes - (bytes != 0)) >> sq->mtu_shift) + 1;
}

MANA_INLINE uint32_t mana_sq_free_slots(const struct mana_sq *sq)
{
	return sq->queue.depth - (sq->queue.head - load_acquire(&sq->queue.retired));
}

MANA_INLINE uint32_t mana_sq_free_psns(const struct mana_sq *sq)
{
	return RDMA_MAX_OUTSTANDING_PSNS -
	       mana_psn_number(sq->psn - load_relaxed(&sq->queue.retired_psn));
}

/*
 * A credit covers a request of any size, which then reads no poller's index. Renewing is inline
 * because a program that keeps its queue full gets one credit at a time.
 */
MANA_INLINE bool mana_sq_has_credit(struct mana_sq *sq)
{
	if (unlikely(!sq->credits))
		sq->credits =
			min(mana_sq_free_slots(sq), mana_sq_free_psns(sq) >> sq->credit_shift);
	return likely(sq->credits);
}

/*
 * Where the next request goes. It is worked out before anything is stored, because a load may have
 * to wait for the addresses of all earlier stores.
 */
struct mana_place {
	__le64 *first_unit;
	__le64 *second_unit;
	struct mana_send_slot *slot;
	uint32_t index;
	uint32_t position;
	uint32_t psn;
};

MANA_INLINE struct mana_place mana_sq_place(const struct mana_sq *sq)
{
	const struct mana_ring *ring = &sq->queue.ring;

	return (struct mana_place){
		.first_unit = mana_ring_at(ring, ring->position),
		.second_unit = mana_ring_at(ring, ring->position + GDMA_UNIT_BYTES),
		.slot = mana_sq_slot(sq, sq->queue.head),
		.index = sq->queue.head,
		.position = ring->position,
		.psn = sq->psn,
	};
}

/* Moves the queue past the request that was staged at `at`. */
MANA_INLINE void mana_sq_advance(struct mana_sq *sq, const struct mana_place *at,
				 uint32_t wqe_bytes, uint32_t psns)
{
	sq->queue.head = at->index + 1;
	sq->newest_position = at->position;
	sq->queue.ring.position = at->position + wqe_bytes;
	sq->psn = at->psn + psns;
}

static_assert(IBV_SEND_FENCE == 1 && IBV_SEND_SIGNALED == 2 && IBV_SEND_SOLICITED == 4,
	      "a WQE has these three flags in the same order");

MANA_INLINE uint8_t mana_wqe_flags(const struct mana_sq *sq, const struct ibv_send_wr *wr)
{
	return (wr->send_flags | sq->forced_flags) << RDMA_WQE_FLAGS_SHIFT;
}

MANA_INLINE void mana_fill_slot(const struct mana_place *at, uint64_t wr_id,
				uint32_t end_psn_and_flags, enum ibv_wc_opcode opcode,
				uint32_t bytes, uint32_t wqe_bytes)
{
	at->slot->wr_id = wr_id;
	at->slot->end_psn_and_flags = end_psn_and_flags;
	at->slot->opcode = opcode;
	at->slot->end_position = at->position + wqe_bytes;
	at->slot->bytes = bytes;
}

/* What the builder needs to know of a request's data */
struct mana_payload {
	const struct ibv_sge *sges;
	uint32_t count;
	uint32_t bytes;
	uint32_t psns; /* as mana_psn() gives them */
};

/* The one builder of RC and UC WQEs. Constant arguments fold most of it away. Returns the size. */
MANA_INLINE uint32_t mana_build_rdma(struct mana_sq *sq, const struct mana_place *at,
				     const struct ibv_send_wr *wr,
				     enum rdma_wqe_operation operation, struct mana_payload payload)
{
	bool is_read = operation == RDMA_WQE_READ;
	bool is_send = operation == RDMA_WQE_SEND || operation == RDMA_WQE_SEND_IMM;
	bool has_immediate = operation == RDMA_WQE_SEND_IMM || operation == RDMA_WQE_WRITE_IMM;
	bool huge = operation == RDMA_WQE_WRITE_IMM;
	uint32_t immediate = has_immediate ? be32toh(wr->imm_data) : 0;
	/* A READ's SGEs go to the requester RQ instead. */
	uint32_t gathered = is_read ? 0 : payload.count;
	uint32_t sge_offset = huge ? GDMA_HUGE_SGE_OFFSET : GDMA_LARGE_SGE_OFFSET;
	uint32_t wqe_bytes = gdma_wqe_bytes(sge_offset, gathered);
	/* The count covers the WQE to its end, so a half-empty last unit adds a padding SGE. */
	uint32_t sge_slots = (wqe_bytes - sge_offset) / GDMA_SGE_BYTES;
	uint32_t padding = sge_slots - (gathered ? gathered : 1);
	uint32_t request = at->psn + mana_wqe_flags(sq, wr) + operation;
	__le64 *last_unit = at->second_unit;
	enum ibv_wc_opcode opcode = is_send   ? IBV_WC_SEND
				    : is_read ? IBV_WC_RDMA_READ
					      : IBV_WC_RDMA_WRITE;

	mana_fill_slot(at, wr->wr_id, request + payload.psns, opcode, payload.bytes, wqe_bytes);

	/* SSNs count requests from 1. */
	mana_put_halves(at->first_unit + 1, request, (at->index + 1) & RDMA_SEQUENCE_MASK);
	at->first_unit[0] =
		htole64(sq->mtu_header | FIELD_PREP(GDMA_WQE_PADDING_SGES, padding) |
			FIELD_PREP(GDMA_WQE_SGE_COUNT, sge_slots) |
			FIELD_PREP(GDMA_WQE_OOB_CODE, huge ? GDMA_OOB_HUGE : GDMA_OOB_LARGE) |
			(is_send || has_immediate ? GDMA_WQE_CHECK_SEQUENCE : 0));
	if (is_send) {
		mana_put_words(at->first_unit + 2, immediate, 0);
	} else {
		at->first_unit[2] = htole64(mana_swap_halves(wr->wr.rdma.remote_addr));
		mana_put_halves(at->first_unit + 3, wr->wr.rdma.rkey, payload.bytes);
	}

	if (huge)
		mana_put_words(at->second_unit, immediate, 0);
	mana_ring_put_sges(&sq->queue.ring, at->second_unit + (huge ? 2 : 0),
			   at->position + sge_offset, payload.sges, gathered);
	if (padding && gathered > 1)
		last_unit =
			mana_ring_at(&sq->queue.ring, at->position + wqe_bytes - GDMA_UNIT_BYTES);
	if (padding)
		memset(last_unit + 2, 0, GDMA_SGE_BYTES);

	if (is_read)
		mana_ring_push_scatter(&sq->reads, GDMA_WQE_CHECK_SEQUENCE,
				       mana_psn_number(at->psn), payload.sges, payload.count);
	return wqe_bytes;
}

#define MANA_PLAIN_WQE_BYTES (2 * GDMA_UNIT_BYTES)

/*
 * The commonest requests, those of one SGE, are staged with no call. This returns the PSNs that one
 * takes, or 0 to leave the request, or its refusal, to mana_stage_send().
 */
MANA_INLINE uint32_t mana_plain_psns(const struct mana_sq *sq, enum ibv_wr_opcode opcode,
				     uint32_t bytes)
{
	if (opcode != IBV_WR_RDMA_WRITE && opcode != IBV_WR_SEND &&
	    !(opcode == IBV_WR_RDMA_READ && sq->reads.base))
		return 0;
	if (likely(bytes <= sq->mtu))
		return mana_psn(1);
	return bytes <= sq->max_bytes ? mana_psn(mana_sq_packets(sq, bytes)) : 0;
}

MANA_INLINE void mana_build_plain(struct mana_sq *sq, const struct mana_place *at,
				  const struct ibv_send_wr *wr, enum ibv_wr_opcode opcode,
				  struct mana_payload payload)
{
	if (opcode == IBV_WR_RDMA_WRITE)
		mana_build_rdma(sq, at, wr, RDMA_WQE_WRITE, payload);
	else if (opcode == IBV_WR_SEND)
		mana_build_rdma(sq, at, wr, RDMA_WQE_SEND, payload);
	else
		mana_build_rdma(sq, at, wr, RDMA_WQE_READ, payload);
}

MANA_INLINE bool mana_try_stage_one(struct mana_sq *sq, const struct ibv_send_wr *wr,
				    enum ibv_wr_opcode opcode, const struct ibv_sge *sge)
{
	uint32_t bytes = sge->length;
	uint32_t psns = mana_plain_psns(sq, opcode, bytes);
	struct mana_place at;

	if (unlikely(!psns) || !mana_sq_has_credit(sq))
		return false;
	sq->credits--;
	at = mana_sq_place(sq);
	mana_sq_advance(sq, &at, MANA_PLAIN_WQE_BYTES, psns);
	mana_build_plain(sq, &at, wr, opcode, (struct mana_payload){ sge, 1, bytes, psns });
	return true;
}

/* One doorbell each: no driver is known to announce several READs with a count in this format. */
MANA_INLINE void mana_sq_ring_reads(struct mana_sq *sq)
{
	const struct mana_ring reads = sq->reads;
	uint32_t id_and_count = sq->reads_id | GDMA_DOORBELL_ONE_WQE;
	uint32_t position = sq->reads_rung;
	void *doorbells = sq->queue.doorbells;

	sq->reads_rung = reads.position;
	mmio_wc_start();
	do {
		uint32_t sges =
			FIELD_GET(GDMA_WQE_SGE_COUNT, le64toh(*mana_ring_at(&reads, position)));

		/* A branch lets the next address be guessed; a sum would wait for this load. */
		if (likely(sges == 1))
			position += GDMA_UNIT_BYTES;
		else
			position += gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, sges);
		mana_doorbell_store(doorbells, GDMA_DOORBELL_RQ, id_and_count, position);
	} while (position != reads.position);
}

/* Something must have been staged. Releases the lock, and returns 0 for its caller to return. */
MANA_INLINE int mana_sq_commit(struct mana_sq *sq, bool may_have_reads)
{
	struct mana_queue *queue = &sq->queue;

	store_release(&queue->posted, queue->head);
	if (unlikely(load_relaxed(&queue->mode) != MANA_QUEUE_LIVE))
		return mana_sq_commit_to_flush(sq);

	if (may_have_reads && sq->reads_rung != sq->reads.position)
		mana_sq_ring_reads(sq);
	/* The adapter may read the trailer with no doorbell, so all that it names comes first. */
	udma_to_device_barrier();
	store_relaxed(&sq->trailer->right, htole32(sq->newest_position / GDMA_UNIT_BYTES));
	mana_doorbell_ring(queue->doorbells, GDMA_DOORBELL_SQ, queue->id, queue->ring.position);
	mana_unlock(&queue->lock);
	return 0;
}

MANA_INLINE bool mana_sq_has_staged(const struct mana_sq *sq)
{
	return sq->queue.head != load_relaxed(&sq->queue.posted);
}

#endif
