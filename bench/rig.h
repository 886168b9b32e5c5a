/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * QPs on one CQ, with the doorbell page in plain memory. The model never learns of a request: the
 * benchmark has it write the CQEs that would follow, outside the part that is measured.
 */
#ifndef BENCH_RIG_H
#define BENCH_RIG_H

#include <stdbool.h>
#include <infiniband/verbs.h>

enum {
	ROUND = 128, /* requests at a time: as many READs as stock can have outstanding */
	BURST = 16,  /* the same through an SRQ, whose QP holds less, or between two cores */
	LONGEST_CHAIN = 32,
	DEPTH = 256,
	SRQ_DEPTH = 4096,
	CROWD_DEPTH = 4, /* enough where there are more QPs than requests in a round */
	COLD_DEPTH = 64,
	MESSAGE_BYTES = 64,
	LINE_BYTES = 64,
	PAGE_BYTES = 4096,
};

struct shape {
	int qps;	 /* 0 means 1 */
	int completions; /* 0 means DEPTH */
	bool separate_cqs;
	bool extended;
	bool thread_domain;
	bool inline_data;
	bool raw;
	bool srq;
	bool datagrams;		     /* UD, on the kernel that has it */
	bool cold;		     /* QPs of COLD_DEPTH, in a multiple of ROUND */
	bool bare;		     /* no provider: see bare.h */
	struct ibv_context *context; /* to share; NULL opens one */
};

struct rig_qp {
	struct ibv_qp *qp;
	struct ibv_qp_ex *ex;
	uint32_t sends_done, receives_done;
};

/* The last word of a CQE, which has the owner bits: a poller sees the CQE once this is stored. */
struct withheld_cqe {
	volatile uint32_t *place;
	uint32_t last_word;
};

struct rig {
	struct shape shape;
	struct ibv_context *context;
	struct ibv_pd *pd, *domain; /* the same, unless there is a thread domain */
	struct ibv_td *td;
	struct ibv_mr *mr;
	struct ibv_srq *srq;
	struct ibv_ah *ah;
	struct ibv_cq *cq;
	struct ibv_cq_ex *cq_ex;
	struct rig_qp *endpoints;
	struct rig_qp *turn[ROUND];    /* whose each request of this round is */
	struct ibv_qp *targets[ROUND]; /* the same, in few cache lines for the measured loops */
	int next_turn;
	unsigned short seed[3];

	struct ibv_cq *recv_cq; /* `cq`, unless the CQs are separate or raw */

	/* Raw receives have a queue of their own. */
	struct ibv_wq *wq;
	struct ibv_rwq_ind_table *table;
	struct ibv_qp *rss;

	struct ibv_sge sge;
	/* One chain, posted again and again, as programs do. Its wr_ids count up. */
	uint64_t first_wr_id;
	struct ibv_send_wr sends[LONGEST_CHAIN];
	struct ibv_recv_wr receives[LONGEST_CHAIN];
	struct withheld_cqe withheld[2 * ROUND];
	/* On lines of their own, since another core may write them. */
	struct ibv_wc completions[2 * ROUND + BURST] __attribute__((aligned(2 * LINE_BYTES)));
};

/* Ends the program unless `ok`: a figure for work that failed would be worse than none. */
void stop_unless(bool ok, const char *what);

struct ibv_context *open_device(const char *name);
struct ibv_qp *rig_create_qp(struct rig *rig, uint32_t depth);
/* Takes a new QP to RTS. */
void rig_start_qp(struct rig *rig, struct rig_qp *end);
/* Returns false if the provider lacks what the shape needs. */
bool rig_open(struct rig *rig, struct shape shape);
void rig_close(struct rig *rig);

/* Hands the round's requests to the QPs in turn, and links them in chains. */
void rig_deal(struct rig *rig, enum ibv_wr_opcode opcode, int chain);
/* ACKs or messages for the first `count` requests of the round */
void rig_acknowledge(struct rig *rig, int count, int sends_per_cqe);
void rig_deliver(struct rig *rig, int count);
/* For a round on one QP: an ACK and a message for each request, in `withheld` and not yet seen. */
void rig_withhold_replies(struct rig *rig);

/* Before a poll, so that no old completion passes the check. */
void rig_spoil_completions(struct rig *rig, int count);
void rig_check_completions(const struct rig *rig, int count, int chain);

#endif
