/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a queue keeps of each request, and the completion that is made from it. */
#ifndef MANA_QUEUE_SLOTS_H
#define MANA_QUEUE_SLOTS_H

#include "queue/queue.h"

/* The vendor_err of a flush; the adapter's own codes end at 0x3ff. */
#define MANA_VENDOR_FLUSHED 0xfff

/* What its completion needs lies where struct ibv_wc has it: see mana_complete_send(). */
struct mana_send_slot {
	alignas(16) uint64_t wr_id;
	enum ibv_wc_status success; /* never written */
	enum ibv_wc_opcode opcode;
	uint32_t note; /* the transport's own */
	uint32_t bytes;
	uint32_t end_position; /* in the ring, past its WQE */
};

struct mana_recv_slot {
	uint64_t wr_id;
	uint32_t position; /* in the ring, of its WQE */
	uint32_t capacity;
};

MANA_INLINE struct mana_send_slot *mana_send_slot(const struct mana_queue *queue, uint32_t index)
{
	return (struct mana_send_slot *)queue->slots + (index & queue->slot_mask);
}

MANA_INLINE struct mana_recv_slot *mana_recv_slot(const struct mana_queue *queue, uint32_t index)
{
	return (struct mana_recv_slot *)queue->slots + (index & queue->slot_mask);
}

/*
 * The lines after a request's WQE and slot were last used a whole lap ago, and may have left even
 * the outermost cache. The next post would wait for its stores to them, at the next lock. Fetched
 * now, they are still in some cache then.
 */
MANA_INLINE void mana_prefetch_next_request(const void *wqe, const void *slot)
{
	mana_prefetch((uintptr_t)wqe + MANA_CACHE_LINE);
	mana_prefetch((uintptr_t)slot + MANA_CACHE_LINE);
}

/* 16 bytes of a struct ibv_wc. Most of a completion's cost is its stores, so they are wide. */
typedef uint32_t mana_wc_third __attribute__((vector_size(16), aligned(8), may_alias));

static_assert(sizeof(struct ibv_wc) == 3 * sizeof(mana_wc_third) &&
		      offsetof(struct ibv_wc, opcode) == 12 &&
		      offsetof(struct ibv_wc, byte_len) == 20 &&
		      offsetof(struct ibv_wc, qp_num) == 28 && IBV_WC_SUCCESS == 0,
	      "the lanes that the two functions below fill");
static_assert(offsetof(struct mana_send_slot, success) == offsetof(struct ibv_wc, status) &&
		      offsetof(struct mana_send_slot, opcode) == offsetof(struct ibv_wc, opcode) &&
		      offsetof(struct mana_send_slot, bytes) == offsetof(struct ibv_wc, byte_len),
	      "a slot is masked into a completion");

MANA_INLINE mana_wc_third mana_qp_lane(uint32_t qp_num)
{
	return (mana_wc_third){ 0, 0, 0, qp_num };
}

MANA_INLINE void mana_copy_send(struct ibv_wc *wc, mana_wc_third qp_lane,
				const struct mana_send_slot *slot)
{
	const mana_wc_third *from = (const mana_wc_third *)slot;
	mana_wc_third *to = (mana_wc_third *)wc;

	to[0] = from[0];
	to[1] = (from[1] & (mana_wc_third){ 0, ~0U, 0, 0 }) | qp_lane;
	to[2] = (mana_wc_third){};
}

MANA_INLINE void mana_complete_send(struct ibv_wc *wc, uint32_t qp_num,
				    const struct mana_send_slot *slot)
{
	mana_copy_send(wc, mana_qp_lane(qp_num), slot);
}

MANA_INLINE void mana_complete_recv(struct ibv_wc *wc, uint32_t qp_num,
				    const struct mana_recv_slot *slot, uint32_t bytes)
{
	const mana_wc_third *from = (const mana_wc_third *)slot;
	mana_wc_third *to = (mana_wc_third *)wc;

	to[0] = (from[0] & (mana_wc_third){ ~0U, ~0U, 0, 0 }) |
		(mana_wc_third){ 0, 0, 0, IBV_WC_RECV };
	to[1] = to[2] = (mana_wc_third){};
	wc->byte_len = bytes;
	wc->qp_num = qp_num;
}

/* Turns a completion into one of a request that failed. */
static inline void mana_wc_fail(struct ibv_wc *wc, enum ibv_wc_status status, uint32_t vendor_error)
{
	wc->status = status;
	wc->vendor_err = vendor_error;
	wc->byte_len = 0;
}

#endif
