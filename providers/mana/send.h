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

MANA_INLINE uint32_t mana_sq_packets(const struct mana_sq *sq, uint32_t bytes)
{
	return ((bytes - (bytes != 0)) >> sq->mtu_shift) + 1;
}

/*
 * Whether an open RC or UC queue has room for a request. If so, it also counts the one-packet
 * requests that fit, this one included: those then need not read what the pollers write.
 */
MANA_INLINE bool mana_sq_admit(struct mana_sq *sq, uint32_t packets)
{
	uint32_t slots = sq->queue.depth - (sq->queue.head - load_acquire(&sq->queue.retired));
	uint32_t psns = RDMA_MAX_OUTSTANDING_PSNS -
			mana_psn_number(sq->psn - load_relaxed(&sq->queue.retired_psn));

	if (unlikely(!slots || packets > psns))
		return false;
	sq->credits = min(slots, psns - packets + 1);
	return true;
}

/* Accounts for a request whose WQE lies from `start` to `end`. The caller sets its PSN. */
MANA_INLINE struct mana_send_slot *mana_sq_push_slot(struct mana_sq *sq,
						     const struct ibv_send_wr *wr,
						     enum ibv_wc_opcode opcode, uint32_t bytes,
						     uint32_t start, uint32_t end)
{
	struct mana_send_slot *slot = mana_sq_slot(sq, sq->queue.head++);

	sq->newest_position = start;
	sq->queue.ring.position = end;
	slot->wr_id = wr->wr_id;
	slot->end_position = end;
	slot->bytes = bytes;
	slot->opcode = opcode;
	slot->signaled = (wr->send_flags | sq->forced_flags) & IBV_SEND_SIGNALED;
	return slot;
}

static_assert(IBV_SEND_FENCE == 1 && IBV_SEND_SIGNALED == 2 && IBV_SEND_SOLICITED == 4,
	      "a WQE has these three flags in the same order");

/* What the builder needs to know of a request's data */
struct mana_payload {
	const struct ibv_sge *sges;
	uint32_t count;
	uint32_t bytes;
	uint32_t packets;
};

/* The one builder of RC and UC WQEs. It uses a credit. Constant arguments fold most of it away. */
MANA_INLINE void mana_build_rdma(struct mana_sq *sq, const struct ibv_send_wr *wr,
				 enum rdma_wqe_operation operation, struct mana_payload payload)
{
	bool is_read = operation == RDMA_WQE_READ;
	bool is_send = operation == RDMA_WQE_SEND || operation == RDMA_WQE_SEND_IMM;
	bool has_immediate = operation == RDMA_WQE_SEND_IMM || operation == RDMA_WQE_WRITE_IMM;
	bool huge = operation == RDMA_WQE_WRITE_IMM;
	uint32_t immediate = has_immediate ? be32toh(wr->imm_data) : 0;
	uint8_t flags = (wr->send_flags | sq->forced_flags) << RDMA_WQE_FLAGS_SHIFT;
	/* A READ's SGEs go to the requester RQ instead. */
	uint32_t gathered = is_read ? 0 : payload.count;
	uint32_t sge_offset = huge ? GDMA_HUGE_SGE_OFFSET : GDMA_LARGE_SGE_OFFSET;
	uint32_t wqe_bytes = gdma_wqe_bytes(sge_offset, gathered);
	/* The count covers the WQE to its end, so a half-empty last unit adds a padding SGE. */
	uint32_t sge_slots = (wqe_bytes - sge_offset) / GDMA_SGE_BYTES;
	uint32_t padding = sge_slots - (gathered ? gathered : 1);
	const struct mana_ring *ring = &sq->queue.ring;
	uint32_t start = ring->position;
	uint32_t psn = sq->psn;
	__le64 *unit;

	sq->credits--;
	sq->psn = psn + mana_psn(payload.packets);
	mana_sq_push_slot(sq, wr,
			  is_send   ? IBV_WC_SEND
			  : is_read ? IBV_WC_RDMA_READ
				    : IBV_WC_RDMA_WRITE,
			  payload.bytes, start, start + wqe_bytes)
		->end_psn = psn + mana_psn(payload.packets);

	unit = mana_ring_at(ring, start);
	/* SSNs count requests from 1, as `head` does once it is past this one. */
	mana_put_halves(unit + 1, psn + flags + operation, sq->queue.head & RDMA_SEQUENCE_MASK);
	unit[0] = htole64(sq->mtu_header | FIELD_PREP(GDMA_WQE_PADDING_SGES, padding) |
			  FIELD_PREP(GDMA_WQE_SGE_COUNT, sge_slots) |
			  FIELD_PREP(GDMA_WQE_OOB_CODE, huge ? GDMA_OOB_HUGE : GDMA_OOB_LARGE) |
			  (is_send || has_immediate ? GDMA_WQE_CHECK_SEQUENCE : 0));
	if (is_send) {
		mana_put_words(unit + 2, immediate, 0);
	} else {
		unit[2] = htole64(mana_swap_halves(wr->wr.rdma.remote_addr));
		mana_put_halves(unit + 3, wr->wr.rdma.rkey, payload.bytes);
	}

	if (padding)
		mana_put_words(mana_ring_at(ring, start + wqe_bytes - GDMA_UNIT_BYTES) + 2, 0, 0);
	if (huge)
		mana_put_words(mana_ring_at(ring, start + GDMA_UNIT_BYTES), immediate, 0);
	mana_ring_put_sges(ring, start + sge_offset, payload.sges, gathered);
	if (is_read)
		mana_ring_push_scatter(&sq->reads, GDMA_WQE_CHECK_SEQUENCE, mana_psn_number(psn),
				       payload.sges, payload.count);
}

/*
 * Stages the commonest requests with no call: those of one SGE and one packet that a credit
 * covers. Leaves all else, refusals too, to the caller.
 */
MANA_INLINE bool mana_try_stage_rdma(struct mana_sq *sq, const struct ibv_send_wr *wr,
				     const struct ibv_sge *sge)
{
	struct mana_payload payload = {
		.sges = sge, .count = 1, .bytes = sge->length, .packets = 1
	};

	if (unlikely(!sq->credits))
		return false;
	if (unlikely(payload.bytes > sq->mtu)) {
		payload.packets = mana_sq_packets(sq, payload.bytes);
		if (payload.bytes > sq->max_bytes || !mana_sq_admit(sq, payload.packets))
			return false;
	}
	if (wr->opcode == IBV_WR_RDMA_WRITE)
		mana_build_rdma(sq, wr, RDMA_WQE_WRITE, payload);
	else if (wr->opcode == IBV_WR_SEND)
		mana_build_rdma(sq, wr, RDMA_WQE_SEND, payload);
	else if (wr->opcode == IBV_WR_RDMA_READ && sq->reads.base)
		mana_build_rdma(sq, wr, RDMA_WQE_READ, payload);
	else
		return false;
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

		/* A branch lets the next address be guessed, where a sum would wait for this load.
		 */
		if (likely(sges == 1))
			position += GDMA_UNIT_BYTES;
		else
			position += gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET, sges);
		mana_doorbell_store(doorbells, GDMA_DOORBELL_RQ, id_and_count, position);
	} while (position != reads.position);
}

/* Something must have been staged. Releases the lock, and returns 0 for its caller to return. */
MANA_INLINE int mana_sq_commit(struct mana_sq *sq)
{
	struct mana_queue *queue = &sq->queue;

	store_release(&queue->posted, queue->head);
	if (unlikely(load_relaxed(&queue->mode) != MANA_QUEUE_LIVE))
		return mana_sq_commit_to_flush(sq);

	if (sq->reads_rung != sq->reads.position)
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
