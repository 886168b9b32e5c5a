/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* How receives complete: each has a CQE, which names it by its position. Needs the CQ's lock. */
#ifndef MANA_RDMA_RECEIVES_H
#define MANA_RDMA_RECEIVES_H

#include "rdma/cqe.h"
#include "rdma/qp.h"

/*
 * The slot of the request at `index`, if that is posted and the CQE names it. `mark` is
 * MANA_SLOT_DEALT for a QP that has an SRQ, and otherwise 0.
 */
MANA_INLINE struct mana_recv_slot *mana_named_receive(const struct mana_queue *queue,
						      const struct mana_cq_ring *ring,
						      const struct gdma_cqe *cqe, uint32_t index,
						      uint32_t mark)
{
	uint32_t position =
		gdma_cqe_word(cqe, RDMA_CQE_RECV_POSITION) & RDMA_CQE_RECV_POSITION_BITS;
	struct mana_recv_slot *slot = mana_recv_slot(queue, index);

	if (unlikely(load_acquire(&queue->accepts_from) != ring ||
		     index == load_acquire(&queue->posted) || slot->position != (position | mark)))
		return NULL;
	return slot;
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

/* For a queue that has no sorted receives. Returns whether it filled `wc`. */
MANA_INLINE bool mana_take_receive(struct mana_queue *queue, const struct mana_cq_ring *ring,
				   const struct gdma_cqe *cqe, uint32_t type, uint32_t mark,
				   struct ibv_wc *wc)
{
	uint32_t bytes = gdma_cqe_word(cqe, RDMA_CQE_RECV_BYTES);
	uint32_t index = load_relaxed(&queue->retired);
	const struct mana_recv_slot *slot = mana_named_receive(queue, ring, cqe, index, mark);

	if (!slot || !mana_receive_holds(slot, type, bytes))
		return false;
	mana_complete_recv(wc, queue->qp_num, slot, bytes);
	mana_add_immediate(wc, type, gdma_cqe_word(cqe, RDMA_CQE_IMMEDIATE));
	store_release(&queue->retired, index + 1);
	return true;
}

MANA_INLINE bool mana_take_plain_receive(struct mana_rdma_qp *qp, const struct mana_cq_ring *ring,
					 const struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	return likely(rdma_cqe_type(cqe) == RDMA_CQE_RECV) &&
	       mana_take_receive(&qp->rq.base.queue, ring, cqe, RDMA_CQE_RECV, 0, wc);
}

#endif
