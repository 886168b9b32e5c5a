/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One end of a pair: a QP of this process, with its CQs, its channel and one registered buffer. */
#ifndef SELFTEST_PAIR_END_H
#define SELFTEST_PAIR_END_H

#include "adapter.h"
#include "common/qp_states.h"

#define DEFAULT_DEPTH 16
#define DEFAULT_BYTES 16384
#define QKEY 0x11223344 /* of every UD end */

enum side {
	SEND_SIDE,
	RECV_SIDE,
	SIDE_COUNT,
};

enum feature {
	USE_UC = 1 << 0,
	USE_WR_API = 1 << 1,
	USE_CQ_EX = 1 << 2,
	USE_THREAD_DOMAIN = 1 << 3, /* with USE_CQ_EX, single-threaded CQs too */
	SIGNAL_ALL = 1 << 4,
	ONE_CQ = 1 << 5,
	NO_SENDS = 1 << 6,
	NO_RECEIVES = 1 << 7,
	NO_REMOTE_ACCESS = 1 << 8,
	NO_RNR_RETRY = 1 << 9,
	QUICK_TIMEOUT = 1 << 10,
	LOOPBACK = 1 << 11, /* both ends are here, even with a peer */
	USE_UD = 1 << 12,
};

/* 0 picks a default. Fixed-width members only, as this travels to the peer. */
struct spec {
	uint32_t features;
	uint32_t sends;
	uint32_t receives;
	uint32_t sges;
	uint32_t inline_bytes;
	uint32_t cqe;
	uint32_t bytes;
	uint32_t psn;
	uint32_t mtu; /* enum ibv_mtu */
	uint32_t reads;
};

/* What the other end needs to know. */
struct address {
	uint8_t gid[16];
	uint64_t buffer;
	uint32_t rkey;
	uint32_t qp_num;
	uint32_t mtu;
	uint32_t reads;
};

struct pair_end {
	struct spec spec;
	struct address self;
	struct address other;

	/* The peer's ends have only the members above, and this number. */
	bool is_remote;
	uint32_t remote_index;

	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq[SIDE_COUNT];
	struct ibv_cq_ex *cq_ex[SIDE_COUNT];
	struct ibv_srq *srq; /* if not NULL, the end's receives go to it */
	struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex;
	struct ibv_qp_cap cap;
	uint8_t *buffer;
	struct ibv_mr *mr;
	unsigned events[SIDE_COUNT];

	/* UD only. Each receive gets a first SGE for its GRH, so a case speaks of the message
	 * alone. */
	struct ibv_mr *grh_mr;
	struct ibv_ah *ah; /* to the other end, from RTR on */
};

/* What a new end takes from elsewhere; NULL members are made anew. */
struct borrowed {
	const struct pair_end *cqs_of;
	const struct pair_end *buffer_of; /* with its MR, so both need the same PD */
	struct ibv_pd *pd;
	struct ibv_srq *srq; /* NULL for none */
};

struct pair_end *create_end(struct spec spec, struct borrowed borrowed);
/* The attributes that made, or would make, this end's QP. */
struct ibv_qp_init_attr_ex end_init_attr(const struct pair_end *end);
void destroy_end_qp(struct pair_end *end);
/* The end's later sends use this AH, and the one before it is destroyed. */
void replace_ah(struct pair_end *end, struct ibv_ah *ah);

/* For the usual move to this state. required_qp_mask() picks those that count. */
struct ibv_qp_attr attributes_for(const struct pair_end *end, enum ibv_qp_state state);
void modify_to(struct pair_end *end, enum ibv_qp_state state);
/* These two skip the step if the provider lacks the verb. `init` may be NULL. */
struct ibv_qp_attr query_qp(const struct pair_end *end, struct ibv_qp_init_attr *init);
void resize_cq(struct ibv_cq *cq, int cqe);

static inline bool is_ud(const struct pair_end *end)
{
	return end->spec.features & USE_UD;
}

static inline uint32_t mtu_bytes(const struct pair_end *end)
{
	return 128U << (end->self.mtu < end->other.mtu ? end->self.mtu : end->other.mtu);
}

#endif
