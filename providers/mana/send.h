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
 * Where the next request goes. A post is bound by its stores, so a chain keeps this in registers,
 * and every field of a WQE or a slot is joined with its neighbour before it is stored.
 */
struct mana_cursor {
	uint32_t head;
	uint32_t position;
	uint32_t psn;
	uint32_t credits;
};

MANA_INLINE struct mana_cursor mana_sq_cursor(const struct mana_sq *sq)
{
	return (struct mana_cursor){ sq->queue.head, sq->queue.ring.position, sq->psn,
				     sq->credits };
}

MANA_INLINE void mana_sq_save_cursor(struct mana_sq *sq, const struct mana_cursor *at)
{
	sq->queue.head = at->head;
	sq->queue.ring.position = at->position;
	sq->psn = at->psn;
	sq->credits = at->credits;
}

/*
 * Whether an open RC or UC queue has room for a request. If so, it also counts the one-packet
 * requests that fit, this one included: those then need not read what the pollers write.
 */
MANA_INLINE bool mana_sq_admit(const struct mana_sq *sq, struct mana_cursor *at, uint32_t packets)
{
	uint32_t slots = sq->queue.depth - (at->head - load_acquire(&sq->queue.retired));
	uint32_t psns = RDMA_MAX_OUTSTANDING_PSNS -
			mana_psn_number(at->psn - load_relaxed(&sq->queue.retired_psn));

	if (unlikely(!slots || packets > psns))
		return false;
	at->credits = min(slots, psns - packets + 1);
	return true;
}

/* Stores two neighbouring 32-bit members at once. */
MANA_INLINE void mana_put_pair(void *pair, uint32_t first, uint32_t second)
{
	uint64_t word = htole32(1) == 1 ? mana_join(first, second) : mana_join(second, first);

	memcpy(pair, &word, sizeof(word));
}

/* Accounts for a request, and moves the cursor past its WQE. `at->psn` is past it already. */
MANA_INLINE void mana_sq_push_slot(struct mana_sq *sq, struct mana_cursor *at,
				   const struct ibv_send_wr *wr, enum ibv_wc_opcode opcode,
				   uint32_t bytes, uint32_t wqe_bytes)
{
	char *slot = (char *)mana_sq_slot(sq, at->head++);
	uint32_t signaled = (wr->send_flags | sq->forced_flags) & IBV_SEND_SIGNALED;

	memcpy(slot + offsetof(struct mana_send_slot, wr_id), &wr->wr_id, sizeof(wr->wr_id));
	mana_put_pair(slot + offsetof(struct mana_send_slot, signaled), signaled, at->position);
	at->position += wqe_bytes;
	mana_put_pair(slot + offsetof(struct mana_send_slot, end_position), at->position, bytes);
	mana_put_pair(slot + offsetof(struct mana_send_slot, end_psn), at->psn, opcode);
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
MANA_INLINE void mana_build_rdma(struct mana_sq *sq, struct mana_cursor *at,
				 const struct ibv_send_wr *wr, enum rdma_wqe_operation operation,
				 struct mana_payload payload)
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
	__le64 *unit = mana_ring_at(ring, at->position);
	uint32_t ssn = (at->head + 1) & RDMA_SEQUENCE_MASK;

	mana_put_words(
		unit,
		sq->mtu_header | FIELD_PREP(GDMA_WQE_PADDING_SGES, padding) |
			FIELD_PREP(GDMA_WQE_SGE_COUNT, sge_slots) |
			FIELD_PREP(GDMA_WQE_OOB_CODE, huge ? GDMA_OOB_HUGE : GDMA_OOB_LARGE) |
			(is_send || has_immediate ? GDMA_WQE_CHECK_SEQUENCE : 0),
		mana_join(at->psn + flags + operation, ssn));
	if (is_send)
		mana_put_words(unit + 2, immediate, 0);
	else
		mana_put_words(unit + 2, mana_swap_halves(wr->wr.rdma.remote_addr),
			       mana_join(wr->wr.rdma.rkey, payload.bytes));

	if (padding)
		memset(mana_ring_at(ring, at->position + wqe_bytes - GDMA_UNIT_BYTES) + 2, 0,
		       GDMA_SGE_BYTES);
	if (huge)
		mana_put_words(mana_ring_at(ring, at->position + GDMA_UNIT_BYTES), immediate, 0);
	mana_ring_put_sges(ring, at->position + sge_offset, payload.sges, gathered);
	if (is_read)
		mana_ring_push_scatter(&sq->reads, GDMA_WQE_CHECK_SEQUENCE,
				       mana_psn_number(at->psn), payload.sges, payload.count);

	at->credits--;
	at->psn += mana_psn(payload.packets);
	mana_sq_push_slot(sq, at, wr,
			  is_send   ? IBV_WC_SEND
			  : is_read ? IBV_WC_RDMA_READ
				    : IBV_WC_RDMA_WRITE,
			  payload.bytes, wqe_bytes);
}

/*
 * Stages the commonest requests with no call: those of one SGE, while there are credits. Leaves all
 * else, refusals too, to the caller.
 */
MANA_INLINE bool mana_try_stage_rdma(struct mana_sq *sq, struct mana_cursor *at,
				     const struct ibv_send_wr *wr, struct ibv_sge sge)
{
	struct mana_payload payload = {
		.sges = &sge, .count = 1, .bytes = sge.length, .packets = 1
	};

	if (unlikely(!at->credits))
		return false;
	if (unlikely(payload.bytes > sq->mtu)) {
		payload.packets = mana_sq_packets(sq, payload.bytes);
		if (payload.bytes > sq->max_bytes || !mana_sq_admit(sq, at, payload.packets))
			return false;
	}
	if (wr->opcode == IBV_WR_RDMA_WRITE)
		mana_build_rdma(sq, at, wr, RDMA_WQE_WRITE, payload);
	else if (wr->opcode == IBV_WR_SEND)
		mana_build_rdma(sq, at, wr, RDMA_WQE_SEND, payload);
	else if (wr->opcode == IBV_WR_RDMA_READ && sq->reads.base)
		mana_build_rdma(sq, at, wr, RDMA_WQE_READ, payload);
	else
		return false;
	return true;
}

/* The same, for a request that is not part of a chain */
MANA_INLINE bool mana_try_stage_one(struct mana_sq *sq, const struct ibv_send_wr *wr,
				    struct ibv_sge sge)
{
	struct mana_cursor at = mana_sq_cursor(sq);

	if (!mana_try_stage_rdma(sq, &at, wr, sge))
		return false;
	mana_sq_save_cursor(sq, &at);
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
	uint32_t newest = mana_sq_slot(sq, queue->head - 1)->start_position;

	store_release(&queue->posted, queue->head);
	if (unlikely(load_relaxed(&queue->mode) != MANA_QUEUE_LIVE))
		return mana_sq_commit_to_flush(sq);

	if (sq->reads_rung != sq->reads.position)
		mana_sq_ring_reads(sq);
	/* The adapter may read the trailer with no doorbell, so all that it names comes first. */
	udma_to_device_barrier();
	store_relaxed(&sq->trailer->right, htole32(newest / GDMA_UNIT_BYTES));
	mana_doorbell_ring(queue->doorbells, GDMA_DOORBELL_SQ, queue->id, queue->ring.position);
	mana_unlock(&queue->lock);
	return 0;
}

MANA_INLINE bool mana_sq_has_staged(const struct mana_sq *sq)
{
	return sq->queue.head != load_relaxed(&sq->queue.posted);
}

#endif
