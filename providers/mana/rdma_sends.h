/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How RC and UC sends complete. A send has no CQE of its own: CQEs move `acked_psn`, and each
 * request that ends at or before it is done. All of this needs the send CQ's lock.
 */
#ifndef MANA_RDMA_SENDS_H
#define MANA_RDMA_SENDS_H

#include "cq.h"
#include "doorbell.h"

/* Widens a PSN from the adapter. Fails unless it lies from `acked_psn` to the next unused one. */
MANA_INLINE bool mana_sq_widen_psn(const struct mana_sq *sq, uint32_t narrow, uint32_t *psn)
{
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t ahead = (narrow - sq->acked_psn) & RDMA_SEQUENCE_MASK;

	*psn = sq->acked_psn + ahead;
	return posted != load_relaxed(&sq->queue.retired) &&
	       ahead <= mana_sq_slot(sq, posted - 1)->end_psn - sq->acked_psn;
}

/* What `acked_psn` is after a PSN CQE. A NAK or an impossible PSN leaves it as it is. */
MANA_INLINE uint32_t mana_sq_acked_by(const struct mana_sq *sq, const struct gdma_cqe *cqe)
{
	uint32_t psn;

	if (unlikely(mana_cqe_word(cqe, RDMA_CQE_ACK) & RDMA_CQE_NOT_AN_ACK) ||
	    unlikely(!mana_sq_widen_psn(sq, mana_cqe_word(cqe, RDMA_CQE_PSN) + 1, &psn)))
		return sq->acked_psn;
	return psn;
}

/* It announces nothing in memory, so it needs no fence before it. */
MANA_INLINE void mana_sq_ring_psn(const struct mana_sq *sq, uint32_t psn)
{
	mana_doorbell_store(sq->queue.doorbells, GDMA_DOORBELL_PSN,
			    sq->reads_id | GDMA_DOORBELL_ONE_WQE, psn & RDMA_SEQUENCE_MASK);
}

/* Asks for a CQE when the next signaled request past `acked` ends, or else on any progress. */
MANA_INLINE void mana_sq_arm_psn(const struct mana_sq *sq, uint32_t acked)
{
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t index = load_relaxed(&sq->queue.retired);
	uint32_t psn = acked;

	if (unlikely(!sq->arms_psn || load_relaxed(&sq->queue.mode) != MANA_QUEUE_LIVE))
		return;
	if (index != posted && mana_sq_slot(sq, posted - 1)->end_psn != acked) {
		for (; index != posted; index++) {
			const struct mana_send_slot *slot = mana_sq_slot(sq, index);

			if (slot->signaled && is_before(acked, slot->end_psn)) {
				psn = slot->end_psn - 1;
				break;
			}
		}
	}
	mana_sq_ring_psn(sq, psn);
}

/* Frees the slots before `index`, of which `newest` is the last. */
MANA_INLINE void mana_sq_retire(struct mana_sq *sq, uint32_t index,
				const struct mana_send_slot *newest)
{
	sq->retired_position = newest->end_position;
	store_relaxed(&sq->trailer->left, htole32(newest->end_position / GDMA_UNIT_BYTES));
	/* The adapter must lose its claim on those WQEs before a poster can overwrite them. */
	udma_to_device_barrier();
	store_relaxed(&sq->queue.retired_psn, newest->end_psn);
	store_release(&sq->queue.retired, index);
}

/* Reports acknowledged requests from *wc on. Returns false if it had no room for them all. */
MANA_INLINE bool mana_sq_take_acked(struct mana_sq *sq, struct ibv_wc **wc,
				    const struct ibv_wc *end)
{
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t index = load_relaxed(&sq->queue.retired);
	const struct mana_send_slot *newest = NULL;
	uint32_t acked = sq->acked_psn;
	bool finished = true;

	for (; index != posted; index++) {
		const struct mana_send_slot *slot = mana_sq_slot(sq, index);

		if (is_before(acked, slot->end_psn))
			break;
		if (likely(slot->signaled)) {
			if (*wc == end) {
				finished = false;
				break;
			}
			mana_complete_send((*wc)++, sq, slot);
		}
		newest = slot;
	}
	if (newest)
		mana_sq_retire(sq, index, newest);
	return finished;
}

#endif
