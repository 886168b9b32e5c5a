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

MANA_INLINE uint32_t mana_sq_packets(const struct mana_sq *sq, uint32_t bytes)
{
	return ((bytes - (bytes != 0)) >> sq->mtu_shift) + 1;
}

MANA_INLINE bool mana_sq_has_room(const struct mana_sq *sq, uint32_t bytes)
{
	return !mana_queue_is_full(&sq->queue, sq->queue.head) &&
	       sq->psn + mana_sq_packets(sq, bytes) - load_relaxed(&sq->queue.retired_psn) <
		       RDMA_PSN_WINDOW;
}

/* Accounts for a request whose WQE ends at `end`. */
MANA_INLINE void mana_sq_push_slot(struct mana_sq *sq, const struct ibv_send_wr *wr,
				   enum ibv_wc_opcode opcode, uint32_t bytes, uint32_t end)
{
	*mana_sq_slot(sq, sq->queue.head++) = (struct mana_send_slot){
		.wr_id = wr->wr_id,
		.end_psn = sq->psn,
		.end_position = end,
		.bytes = bytes,
		.opcode = opcode,
		.signaled = (wr->send_flags | sq->forced_flags) & IBV_SEND_SIGNALED,
	};
	sq->newest_position = sq->queue.ring.position;
	sq->queue.ring.position = end;
}

static_assert(IBV_SEND_FENCE == 1 && IBV_SEND_SIGNALED == 2 && IBV_SEND_SOLICITED == 4,
	      "a WQE has these three flags in the same order");

/* The one builder of RC and UC WQEs. Constant arguments fold it to a few stores. */
MANA_INLINE void mana_build_rdma(struct mana_sq *sq, const struct ibv_send_wr *wr,
				 enum rdma_wqe_operation operation, const struct ibv_sge *sges,
				 uint32_t count, uint32_t bytes)
{
	bool is_read = operation == RDMA_WQE_READ;
	bool is_send = operation == RDMA_WQE_SEND || operation == RDMA_WQE_SEND_IMM;
	bool has_immediate = operation == RDMA_WQE_SEND_IMM || operation == RDMA_WQE_WRITE_IMM;
	bool huge = operation == RDMA_WQE_WRITE_IMM;
	uint32_t immediate = has_immediate ? be32toh(wr->imm_data) : 0;
	uint32_t flags = (wr->send_flags | sq->forced_flags) &
			 (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
	/* A READ's SGEs go to the requester RQ instead. */
	uint32_t gathered = is_read ? 0 : count;
	uint32_t sge_offset = huge ? GDMA_HUGE_SGE_OFFSET : GDMA_LARGE_SGE_OFFSET;
	uint32_t wqe_bytes = gdma_wqe_bytes(sge_offset, gathered);
	/* The count covers the WQE to its end, so a half-empty last unit adds a padding SGE. */
	uint32_t sge_slots = (wqe_bytes - sge_offset) / GDMA_SGE_BYTES;
	uint32_t padding = sge_slots - (gathered ? gathered : 1);
	const struct mana_ring ring = sq->queue.ring;
	__le64 *wqe = mana_ring_at(&ring, ring.position);
	__le64 *second_unit = mana_ring_at(&ring, ring.position + GDMA_UNIT_BYTES);
	uint32_t psn = sq->psn;

	mana_put_words(
		wqe,
		sq->mtu_header | FIELD_PREP(GDMA_WQE_PADDING_SGES, padding) |
			FIELD_PREP(GDMA_WQE_SGE_COUNT, sge_slots) |
			FIELD_PREP(GDMA_WQE_OOB_CODE, huge ? GDMA_OOB_HUGE : GDMA_OOB_LARGE) |
			(is_send || has_immediate ? GDMA_WQE_CHECK_SEQUENCE : 0),
		(operation | flags << RDMA_WQE_FLAGS_SHIFT | psn << RDMA_WQE_PSN_SHIFT) |
			(uint64_t)((sq->queue.head + 1) & RDMA_SEQUENCE_MASK)
				<< RDMA_WQE_SSN_SHIFT);
	if (is_send)
		mana_put_words(wqe + 2, immediate, 0);
	else
		mana_put_words(wqe + 2, mana_swap_halves(wr->wr.rdma.remote_addr),
			       (uint64_t)bytes << 32 | wr->wr.rdma.rkey);
	if (huge)
		mana_put_words(second_unit, immediate, 0);
	mana_ring_put_sges(&ring, ring.position + sge_offset, sges, gathered);
	if (padding)
		mana_put_words(gathered <= 1 ? second_unit + 2
					     : mana_ring_at(&ring, ring.position + wqe_bytes -
									   GDMA_SGE_BYTES),
			       0, 0);
	if (is_read)
		mana_ring_push_scatter(&sq->reads, GDMA_WQE_CHECK_SEQUENCE,
				       psn & RDMA_SEQUENCE_MASK, sges, count);

	sq->psn = psn + mana_sq_packets(sq, bytes);
	mana_sq_push_slot(sq, wr,
			  is_send   ? IBV_WC_SEND
			  : is_read ? IBV_WC_RDMA_READ
				    : IBV_WC_RDMA_WRITE,
			  bytes, ring.position + wqe_bytes);
}

/* Stages the commonest requests with no call. Leaves all else, refusals too, to the caller. */
MANA_INLINE bool mana_try_stage_rdma(struct mana_sq *sq, const struct ibv_send_wr *wr,
				     const struct ibv_sge *sge)
{
	uint32_t bytes = sge->length;

	if (unlikely(bytes - 1 >= sq->max_bytes || !mana_sq_has_room(sq, bytes)))
		return false;
	if (wr->opcode == IBV_WR_RDMA_WRITE)
		mana_build_rdma(sq, wr, RDMA_WQE_WRITE, sge, 1, bytes);
	else if (wr->opcode == IBV_WR_SEND)
		mana_build_rdma(sq, wr, RDMA_WQE_SEND, sge, 1, bytes);
	else if (wr->opcode == IBV_WR_RDMA_READ && sq->reads.base)
		mana_build_rdma(sq, wr, RDMA_WQE_READ, sge, 1, bytes);
	else
		return false;
	return true;
}

/* One doorbell each: no driver is known to announce several READs with a count in this format. */
MANA_INLINE void mana_sq_ring_reads(struct mana_sq *sq)
{
	uint32_t position = sq->reads_rung;

	do {
		uint64_t header = le64toh(*mana_ring_at(&sq->reads, position));

		position += gdma_wqe_bytes(GDMA_SMALL_SGE_OFFSET,
					   FIELD_GET(GDMA_WQE_SGE_COUNT, header));
		mana_doorbell_store(sq->queue.doorbells, GDMA_DOORBELL_RQ,
				    sq->reads_id | GDMA_DOORBELL_ONE_WQE, position);
	} while (position != sq->reads.position);
	sq->reads_rung = position;
}

MANA_INLINE void mana_sq_commit(struct mana_sq *sq)
{
	struct mana_queue *queue = &sq->queue;

	if (unlikely(queue->head == load_relaxed(&queue->posted)))
		return;
	store_release(&queue->posted, queue->head);
	if (unlikely(load_relaxed(&queue->mode) != MANA_QUEUE_LIVE)) {
		sq->reads_rung = sq->reads.position;
		mana_queue_request_flush(queue);
		return;
	}

	if (sq->reads_rung != sq->reads.position) {
		mmio_wc_start();
		mana_sq_ring_reads(sq);
	}
	/* The adapter may read the trailer with no doorbell, so all that it names comes first. */
	udma_to_device_barrier();
	store_relaxed(&sq->trailer->right, htole32(sq->newest_position / GDMA_UNIT_BYTES));
	mana_doorbell_ring(queue->doorbells, GDMA_DOORBELL_SQ, queue->id, queue->ring.position);
}

#endif
