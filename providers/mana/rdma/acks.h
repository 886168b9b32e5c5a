/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * How sends complete. An RC send has no CQE of its own: the provider *arms* a PSN, and a CQE tells
 * when that is acknowledged. Each request that ends at or before it is then done. UC's CQEs are
 * turned into the same. All of this needs the send CQ's lock.
 */
#ifndef MANA_RDMA_ACKS_H
#define MANA_RDMA_ACKS_H

#include "rdma/cqe.h"
#include "rdma/qp.h"

/* A slot's note is its WQE's request word, but with the PSN past the request's last. */
MANA_INLINE uint32_t mana_end_psn(const struct mana_rdma_sq *sq, uint32_t index)
{
	return rdma_request_psn(mana_send_slot(&sq->queue, index)->note);
}

/* Notes that all before `psn` arrived, unless that is old news or more than was posted. */
MANA_INLINE void mana_acknowledge(struct mana_rdma_sq *sq, uint32_t psn)
{
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t index = sq->acked;
	uint32_t unused_psn;

	if (unlikely(index == posted))
		return;
	unused_psn = mana_end_psn(sq, posted - 1);
	if (psn == unused_psn) {
		index = posted;
	} else if (psn == mana_end_psn(sq, index)) {
		index++;
	} else if (likely(psn - sq->acked_psn < unused_psn - sq->acked_psn)) {
		sq->repeated_acks += psn == sq->acked_psn;
		while (!is_before(psn, mana_end_psn(sq, index)))
			index++;
	} else {
		return;
	}
	sq->acked = index;
	sq->acked_psn = psn;
}

MANA_INLINE bool mana_takes_psn_cqes(const struct mana_rdma_sq *sq, const struct mana_cq_ring *ring)
{
	return load_acquire(&sq->queue.accepts_from) == ring && sq->psn_doorbell;
}

/* The PSN past the one that the CQE acknowledges */
MANA_INLINE uint32_t mana_acked_end(const struct gdma_cqe *cqe)
{
	return rdma_psn(gdma_cqe_word(cqe, RDMA_CQE_PSN) + 1);
}

MANA_INLINE void mana_read_psn_cqe(struct mana_rdma_sq *sq, const struct gdma_cqe *cqe)
{
	if (likely(rdma_cqe_is_ack(cqe)))
		mana_acknowledge(sq, mana_acked_end(cqe));
}

/*
 * Asks for a CQE once all before `end_psn` is acknowledged. It announces nothing in memory, so it
 * needs no fence before it.
 */
MANA_INLINE void mana_arm_psn_before(const struct mana_rdma_sq *sq, uint32_t end_psn)
{
	gdma_doorbell_store(sq->queue.doorbells, GDMA_DOORBELL_PSN, sq->psn_doorbell,
			    rdma_psn_number(end_psn - rdma_psn(1)));
}

/* The unacknowledged requests, in a copy that can stay in registers while `wc` is written */
struct mana_open_sends {
	const struct mana_send_slot *slots;
	uint32_t mask;
	uint32_t index;
	uint32_t posted;
};

MANA_INLINE struct mana_open_sends mana_open_sends(const struct mana_rdma_sq *sq)
{
	uint32_t posted = load_acquire(&sq->queue.posted);

	return (struct mana_open_sends){ sq->queue.slots, sq->queue.slot_mask, sq->acked, posted };
}

/* Moves on to the next signaled request, and returns its slot, or NULL. */
MANA_INLINE const struct mana_send_slot *mana_next_signaled(struct mana_open_sends *open)
{
	for (; open->index != open->posted; open->index++) {
		const struct mana_send_slot *slot = &open->slots[open->index & open->mask];

		if (likely(rdma_request_is_signaled(slot->note)))
			return slot;
	}
	return NULL;
}

/*
 * Each signaled UC or UD send gives a CQE, which stands for the unsignaled ones before it too.
 * Stock goes by their order alone, so the position in the CQE cannot be relied on.
 */
MANA_INLINE void mana_read_sent_cqe(struct mana_rdma_sq *sq)
{
	struct mana_open_sends open = mana_open_sends(sq);
	const struct mana_send_slot *slot = mana_next_signaled(&open);

	if (slot)
		mana_acknowledge(sq, rdma_request_psn(slot->note));
}

/* For RC: asks for a CQE when the next signaled request ends, or else on any progress. */
MANA_INLINE void mana_arm_next(const struct mana_rdma_sq *sq, struct mana_open_sends open)
{
	const struct mana_send_slot *slot = mana_next_signaled(&open);
	uint32_t end_psn = slot ? rdma_request_psn(slot->note) : sq->acked_psn + rdma_psn(1);

	if (likely(mana_queue_mode(&sq->queue) == MANA_QUEUE_LIVE))
		mana_arm_psn_before(sq, end_psn);
}

MANA_INLINE void mana_arm_psn(const struct mana_rdma_sq *sq)
{
	mana_arm_next(sq, mana_open_sends(sq));
}

MANA_INLINE bool mana_has_acked(const struct mana_rdma_sq *sq)
{
	return load_relaxed(&sq->queue.retired) != sq->acked;
}

/* Hands the slots before `end` back to the posters. `last` is the newest of them. */
MANA_INLINE void mana_retire_sends(struct mana_rdma_sq *sq, const struct mana_send_slot *last,
				   uint32_t end, uint32_t end_psn)
{
	store_relaxed(sq->trailer_left, rdma_trailer_position(last->end_position));
	/* The adapter must lose its claim on those WQEs before a poster can overwrite them. */
	udma_to_device_barrier();
	store_relaxed(&sq->retired_psn, end_psn);
	store_release(&sq->queue.retired, end);
}

/* The same for requests that one CQE has acknowledged, and that are reported already */
MANA_INLINE void mana_acknowledge_and_retire(struct mana_rdma_sq *sq,
					     const struct mana_send_slot *last, uint32_t end)
{
	sq->acked = end;
	sq->acked_psn = rdma_request_psn(last->note);
	mana_retire_sends(sq, last, end, sq->acked_psn);
}

/* Reports acknowledged requests, and returns where it stopped. It needs one, and room for one. */
MANA_INLINE struct ibv_wc *mana_take_acked(struct mana_rdma_sq *sq, struct ibv_wc *wc,
					   const struct ibv_wc *end)
{
	uint32_t index = load_relaxed(&sq->queue.retired);
	/* Copies, since the compiler must assume that writing a completion changes anything. */
	const struct mana_send_slot *slots = sq->queue.slots, *slot;
	uint32_t mask = sq->queue.slot_mask, acked = sq->acked;
	mana_wc_third qp_lane = mana_qp_lane(sq->queue.qp_num);

	do {
		slot = &slots[index++ & mask];
		if (likely(rdma_request_is_signaled(slot->note))) {
			mana_copy_send(wc, qp_lane, slot);
			if (++wc == end)
				break;
		}
	} while (index != acked);

	mana_retire_sends(sq, slot, index, rdma_request_psn(slot->note));
	return wc;
}

#endif
