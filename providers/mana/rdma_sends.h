/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How RC and UC sends complete. A send has no CQE of its own: CQEs move `acked_psn`, and each
 * request that ends at or before it is done. All of this needs the send CQ's lock.
 */
#ifndef MANA_RDMA_SENDS_H
#define MANA_RDMA_SENDS_H

#include "cq.h"
#include "doorbell.h"

/* Notes that all before `psn` arrived, unless that is old news or more than was posted. */
MANA_INLINE void mana_sq_acknowledge(struct mana_sq *sq, uint32_t psn)
{
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t index = sq->acked;
	uint32_t unused_psn;

	if (unlikely(index == posted))
		return;
	unused_psn = mana_slot_end_psn(mana_sq_slot(sq, posted - 1));
	if (psn == unused_psn)
		index = posted;
	else if (psn == mana_slot_end_psn(mana_sq_slot(sq, index)))
		index++;
	else if (likely(psn - sq->acked_psn < unused_psn - sq->acked_psn))
		while (!is_before(psn, mana_slot_end_psn(mana_sq_slot(sq, index))))
			index++;
	else
		return;
	sq->acked = index;
	sq->acked_psn = psn;
}

/* Only RC has a requester RQ, which is where PSN CQEs come from. */
MANA_INLINE bool mana_takes_psn_cqes(const struct mana_cq *cq, const struct mana_sq *sq)
{
	return load_acquire(&sq->queue.accepts_from) == cq && sq->reads.base;
}

MANA_INLINE void mana_sq_read_psn_cqe(struct mana_sq *sq, const struct gdma_cqe *cqe)
{
	if (likely(!(mana_cqe_word(cqe, RDMA_CQE_ACK) & RDMA_CQE_NOT_AN_ACK)))
		mana_sq_acknowledge(sq, mana_psn(mana_cqe_word(cqe, RDMA_CQE_PSN) + 1));
}

/* It announces nothing in memory, so it needs no fence before it. */
MANA_INLINE void mana_sq_ring_psn(const struct mana_sq *sq, uint32_t psn)
{
	mana_doorbell_store(sq->queue.doorbells, GDMA_DOORBELL_PSN,
			    sq->reads_id | GDMA_DOORBELL_ONE_WQE, mana_psn_number(psn));
}

/* Asks for a CQE when the next signaled request ends, or else on any progress. */
MANA_INLINE void mana_sq_arm_psn(const struct mana_sq *sq)
{
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t psn = sq->acked_psn;

	if (unlikely(!sq->arms_psn || load_relaxed(&sq->queue.mode) != MANA_QUEUE_LIVE))
		return;
	for (uint32_t index = sq->acked; index != posted; index++) {
		const struct mana_send_slot *slot = mana_sq_slot(sq, index);

		if (mana_slot_is_signaled(slot)) {
			psn = mana_slot_end_psn(slot) - mana_psn(1);
			break;
		}
	}
	mana_sq_ring_psn(sq, psn);
}

MANA_INLINE bool mana_sq_has_acked(const struct mana_sq *sq)
{
	return load_relaxed(&sq->queue.retired) != sq->acked;
}

/* Reports acknowledged requests until `end`, and returns where it stopped. There must be both. */
MANA_INLINE struct ibv_wc *mana_sq_take_acked(struct mana_sq *sq, struct ibv_wc *wc,
					      const struct ibv_wc *end)
{
	uint32_t index = load_relaxed(&sq->queue.retired);
	/* Copies, since the compiler must assume that writing a completion changes anything. */
	const struct mana_send_slot *slots = sq->queue.slots, *slot;
	uint32_t mask = sq->queue.slot_mask, qp_num = sq->queue.qp_num;

	do {
		slot = &slots[index++ & mask];
		if (likely(mana_slot_is_signaled(slot))) {
			mana_complete_send(wc, qp_num, slot);
			if (++wc == end)
				break;
		}
	} while (index != sq->acked);

	sq->retired_position = slot->end_position;
	store_relaxed(&sq->trailer->left, htole32(slot->end_position / GDMA_UNIT_BYTES));
	/* The adapter must lose its claim on those WQEs before a poster can overwrite them. */
	udma_to_device_barrier();
	store_relaxed(&sq->queue.retired_psn, mana_slot_end_psn(slot));
	store_release(&sq->queue.retired, index);
	return wc;
}

#endif
