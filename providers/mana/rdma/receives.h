/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How receives complete: each has a CQE, which names it by its position. Needs the CQ's lock. */
#ifndef MANA_RDMA_RECEIVES_H
#define MANA_RDMA_RECEIVES_H

#include "rdma/cqe.h"
#include "rdma/qp.h"

/* Whether the queue takes this ring's CQEs, and has a request at `index` */
MANA_INLINE bool mana_awaits_receive(const struct mana_queue *queue,
				     const struct mana_cq_ring *ring, uint32_t index)
{
	return likely(load_acquire(&queue->accepts_from) == ring &&
		      index != load_acquire(&queue->posted));
}

/* `mark` is MANA_SLOT_DEALT for a QP that has an SRQ, and otherwise 0. */
MANA_INLINE bool mana_cqe_names(const struct gdma_cqe *cqe, const struct mana_recv_slot *slot,
				uint32_t mark)
{
	uint32_t position =
		gdma_cqe_word(cqe, RDMA_CQE_RECV_POSITION) & RDMA_CQE_RECV_POSITION_BITS;

	return likely(slot->position == (position | mark));
}

/* A WRITE's data went elsewhere, so the receive's buffers do not bound it. */
MANA_INLINE bool mana_receive_holds(const struct mana_recv_slot *slot, uint32_t type,
				    uint32_t bytes)
{
	return likely(bytes <= (type == RDMA_CQE_WRITE_IMM ? INT32_MAX + 1U : slot->capacity));
}

/* Adds to a receive's completion what a CQE of this type has beside the length. */
MANA_INLINE void mana_add_immediate(struct ibv_wc *wc, uint32_t type, uint32_t immediate)
{
	if (type == RDMA_CQE_RECV_INVALIDATE) {
		wc->wc_flags = IBV_WC_WITH_INV;
		wc->invalidated_rkey = immediate;
	} else if (rdma_cqe_has_immediate(type)) {
		wc->wc_flags = IBV_WC_WITH_IMM;
		wc->imm_data = htobe32(immediate);
	}
	if (type == RDMA_CQE_WRITE_IMM)
		wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
}

/* Fills `wc` if the CQE names the request at `index`, and fits it. Returns whether it did. */
MANA_INLINE bool mana_fill_receive(const struct mana_queue *queue, uint32_t index,
				   const struct gdma_cqe *cqe, uint32_t type, uint32_t mark,
				   struct ibv_wc *wc)
{
	const struct mana_recv_slot *slot = mana_recv_slot(queue, index);
	uint32_t bytes;

	if (!mana_cqe_names(cqe, slot, mark))
		return false;
	bytes = gdma_cqe_word(cqe, RDMA_CQE_RECV_BYTES);
	if (!mana_receive_holds(slot, type, bytes))
		return false;
	mana_complete_recv(wc, queue->qp_num, slot, bytes);
	mana_add_immediate(wc, type, gdma_cqe_word(cqe, RDMA_CQE_IMMEDIATE));
	return true;
}

/* For a queue that has no sorted receives. Returns whether it filled `wc`. */
MANA_INLINE bool mana_take_receive(struct mana_queue *queue, const struct mana_cq_ring *ring,
				   const struct gdma_cqe *cqe, uint32_t type, uint32_t mark,
				   struct ibv_wc *wc)
{
	uint32_t index = load_relaxed(&queue->retired);

	if (!mana_awaits_receive(queue, ring, index) ||
	    !mana_fill_receive(queue, index, cqe, type, mark, wc))
		return false;
	store_release(&queue->retired, index + 1);
	return true;
}

#endif
