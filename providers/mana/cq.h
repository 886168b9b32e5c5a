/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MANA_CQ_H
#define MANA_CQ_H

#include "qp_map.h"
#include "queue.h"

/* An arm looks at this many unpolled CQEs at most, and each may cause one more. */
#define MANA_CQ_LOOKAHEAD 16
/* An armed CQ must be rung within 8 laps; the adapter can be one ahead of the poller. */
#define MANA_CQ_KEEPALIVE_LAPS 4
/* One load fence serves this many CQEs at most. */
#define MANA_CQ_FENCE_SPAN 32

/* The vendor_err of a flush; the adapter's own codes end at 0x3ff. */
#define MANA_VENDOR_FLUSHED 0xfff

/* Reasons why a poll cannot judge by the ring alone */
enum mana_cq_attention {
	MANA_CQ_FLUSHING = 1 << 0,
	MANA_CQ_OVERRUN = 1 << 1,
	MANA_CQ_UNBINDING = 1 << 2,
};

/* Every index runs freely from the number of entries, so that the first lap has owner 1. */
struct mana_cq {
	struct verbs_cq verbs;

	/* All that an empty poll reads */
	alignas(MANA_CACHE_LINE) struct gdma_cqe *cqes;
	uint32_t mask;
	uint32_t lap_factor;	/* brings an index's lap up to the owner bits */
	_Atomic(uint32_t) head; /* stays on a CQE until it has given all its completions */
	atomic_uint attention;

	struct mana_lock lock;
	uint32_t fenced;  /* CQEs before it were seen ahead of a load fence */
	uint32_t rearmed; /* PSN CQEs before it have had their PSN armed again */
	bool ethernet;
	struct mana_sq *draining;     /* the CQE at head has more of its completions to give */
	struct mana_sq *owes_psn_arm; /* put off, so that a run of CQEs rings once */
	struct mana_qp_map by_rq;
	struct mana_qp_map by_sq;

	/* An Ethernet CQ serves one queue, and cannot serve another once the adapter has it. */
	struct mana_queue *raw_queue;
	uint32_t packets_taken; /* of the CQE at head */
	uint16_t vlan;

	struct ibv_wc current; /* for the extended API */

	/* Never elided, since an error or event may be met in any thread. It guards the rest. */
	struct mana_lock notify_lock;
	_Atomic(uint32_t) rung;
	uint32_t id;
	bool wants_event;
	bool unbound; /* the adapter destroys an Ethernet CQ with its queue, and may reuse the id */
	struct list_head flushing;

	void *doorbells;
	struct ibv_pd *domain;
	struct mana_buf buf;
};

static inline struct mana_cq *to_mana_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct mana_cq, verbs.cq);
}

static inline struct mana_cq *ex_to_mana_cq(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct mana_cq, verbs.cq_ex);
}

MANA_INLINE struct gdma_cqe *mana_cqe_at(const struct mana_cq *cq, uint32_t index)
{
	return &cq->cqes[index & cq->mask];
}

MANA_INLINE uint32_t mana_cqe_trailer(const struct gdma_cqe *cqe)
{
	return le32toh(load_relaxed(&cqe->trailer));
}

MANA_INLINE uint32_t mana_cqe_word(const struct gdma_cqe *cqe, unsigned int word)
{
	return le32toh(cqe->word[word]);
}

MANA_INLINE uint32_t mana_cqe_type(const struct gdma_cqe *cqe)
{
	return FIELD_GET(RDMA_CQE_TYPE, mana_cqe_word(cqe, RDMA_CQE_HEADER));
}

static inline bool mana_cqe_stops_qp(const struct gdma_cqe *cqe)
{
	if (mana_cqe_type(cqe) == RDMA_CQE_UC_SENT)
		return mana_cqe_word(cqe, RDMA_CQE_HEADER) & RDMA_CQE_UC_VENDOR_ERROR;
	return mana_cqe_type(cqe) == RDMA_CQE_ERROR;
}

/* Any other value means an overrun. */
enum mana_cqe_age {
	MANA_CQE_NEW = 0,
	MANA_CQE_AWAITED = GDMA_CQ_LAPS - 1,
};

MANA_INLINE uint32_t mana_cqe_age(const struct mana_cq *cq, uint32_t index, uint32_t trailer)
{
	/* With the low bits set, the subtraction borrows nothing from the owner bits. */
	return ((trailer | (GDMA_CQE_OWNER_ONE - 1)) - index * cq->lap_factor) / GDMA_CQE_OWNER_ONE;
}

MANA_INLINE uint32_t mana_cq_age_at(const struct mana_cq *cq, uint32_t index)
{
	return mana_cqe_age(cq, index, mana_cqe_trailer(mana_cqe_at(cq, index)));
}

MANA_INLINE struct mana_qp *mana_cq_find_qp(const struct mana_cq *cq, uint32_t trailer)
{
	return mana_qp_map_find(trailer & GDMA_CQE_FROM_SQ ? &cq->by_sq : &cq->by_rq, trailer);
}

MANA_INLINE bool mana_cq_needs_keepalive(const struct mana_cq *cq, uint32_t head)
{
	return is_before(load_relaxed(&cq->rung) + MANA_CQ_KEEPALIVE_LAPS * (cq->mask + 1),
			 head + MANA_CQ_FENCE_SPAN);
}

static inline bool mana_cq_has_overrun(const struct mana_cq *cq)
{
	return load_relaxed(&cq->attention) & MANA_CQ_OVERRUN;
}

/* Needs no lock: a poller raises `attention` before it moves `head` past the cause. */
MANA_INLINE bool mana_cq_is_idle(const struct mana_cq *cq)
{
	return likely(mana_cq_age_at(cq, load_acquire(&cq->head)) == MANA_CQE_AWAITED) &&
	       likely(!load_relaxed(&cq->attention));
}

/* 16 bytes of a struct ibv_wc. Stores are what a completion costs, and this takes three. */
typedef uint32_t mana_wc_third __attribute__((vector_size(16), aligned(8), may_alias));

static_assert(sizeof(struct ibv_wc) == 3 * sizeof(mana_wc_third) &&
		      offsetof(struct ibv_wc, opcode) == 12 &&
		      offsetof(struct ibv_wc, byte_len) == 20 &&
		      offsetof(struct ibv_wc, qp_num) == 28 && IBV_WC_SUCCESS == 0,
	      "the lanes that the two functions below fill");
static_assert(offsetof(struct mana_send_slot, opcode) == offsetof(struct ibv_wc, opcode) &&
		      offsetof(struct mana_send_slot, bytes) == offsetof(struct ibv_wc, byte_len),
	      "a slot is masked into a completion");

MANA_INLINE void mana_complete_send(struct ibv_wc *wc, uint32_t qp_num,
				    const struct mana_send_slot *slot)
{
	const mana_wc_third *from = (const mana_wc_third *)slot;
	mana_wc_third *to = (mana_wc_third *)wc;

	to[0] = from[0] & (mana_wc_third){ ~0U, ~0U, 0, ~0U };
	to[1] = (from[1] & (mana_wc_third){ 0, ~0U, 0, 0 }) | (mana_wc_third){ 0, 0, 0, qp_num };
	to[2] = (mana_wc_third){};
}

MANA_INLINE void mana_complete_recv(struct ibv_wc *wc, uint32_t qp_num,
				    const struct mana_recv_slot *slot, uint32_t bytes)
{
	const mana_wc_third *from = (const mana_wc_third *)slot;
	mana_wc_third *to = (mana_wc_third *)wc;

	to[0] = (from[0] & (mana_wc_third){ ~0U, ~0U, 0, 0 }) |
		(mana_wc_third){ 0, 0, 0, IBV_WC_RECV };
	to[1] = (mana_wc_third){ 0, bytes, 0, qp_num };
	to[2] = (mana_wc_third){};
}

struct ibv_cq *mana_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int comp_vector);
struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int mana_resize_cq(struct ibv_cq *cq, int cqe);
int mana_destroy_cq(struct ibv_cq *cq);
void mana_cq_check_room(struct mana_cq *cq);

/* cq_members.c. But for mana_cq_claim() and mana_cq_unclaim(), each needs the CQ's lock. */
int mana_cq_add_qp(struct mana_cq *cq, struct mana_qp *qp);
void mana_cq_remove_qp(struct mana_cq *cq, struct mana_qp *qp);
bool mana_cq_purge(struct mana_cq *cq, struct mana_qp *qp);
int mana_cq_claim(struct mana_queue *queue);
void mana_cq_unclaim(struct mana_queue *queue);

/* cq_notify.c */
int mana_req_notify_cq(struct ibv_cq *cq, int solicited_only);
void mana_cq_bind(struct mana_cq *cq, uint32_t id);
void mana_cq_begin_unbind(struct mana_cq *cq, bool owes_flush);
void mana_cq_end_unbind(struct mana_cq *cq, bool unbound);
void mana_cq_keep_alive(struct mana_cq *cq, uint32_t head);
void mana_cq_wake(struct mana_cq *cq);

/* poll.c, poll_ex.c and the decoders. But for mana_poll_cq(), each needs the CQ's lock. */
int mana_poll_cq(struct ibv_cq *cq, int max, struct ibv_wc *wc);
void mana_cq_set_ex_ops(struct ibv_cq_ex *cq);
struct ibv_wc *mana_cq_take_slowly(struct mana_cq *cq, struct ibv_wc *wc, const struct ibv_wc *end);
uint32_t mana_cq_producer(struct mana_cq *cq, uint32_t most);
void mana_cq_declare_overrun(struct mana_cq *cq);
struct ibv_wc *mana_cq_take_raw(struct mana_cq *cq, struct ibv_wc *wc, const struct ibv_wc *end);
struct ibv_wc *mana_cq_take_flushed(struct mana_cq *cq, struct ibv_wc *wc,
				    const struct ibv_wc *end);
void mana_cq_restart_flushes(struct mana_cq *cq);
enum ibv_wc_status mana_status_of(uint32_t vendor_error);

#endif
