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
	BURST = 16,  /* the same where an SRQ is measured, as its QP holds less than a round */
	LONGEST_CHAIN = 32,
	DEPTH = 256,
	SRQ_DEPTH = 4096,
	CROWD_DEPTH = 4, /* enough where there are more QPs than requests in a round */
	MESSAGE_BYTES = 64,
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
	struct ibv_context *context; /* to share; NULL opens one */
};

struct rig_qp {
	struct ibv_qp *qp;
	struct ibv_qp_ex *ex;
	uint32_t sq_id, reads_id, rq_id;
	uint32_t sends_done, receives_done;
};

struct rig {
	struct shape shape;
	struct ibv_context *context;
	struct ibv_pd *pd, *domain; /* the same, unless there is a thread domain */
	struct ibv_td *td;
	struct ibv_mr *mr;
	struct ibv_srq *srq;
	struct ibv_cq *cq;
	struct ibv_cq_ex *cq_ex;
	struct rig_qp *endpoints;
	struct rig_qp *turn[ROUND]; /* whose each request of this round is */
	int next_turn;

	struct ibv_cq *recv_cq; /* `cq`, unless the CQs are separate or raw */

	/* Raw receives have a queue of their own. */
	struct ibv_wq *wq;
	struct ibv_rwq_ind_table *table;
	struct ibv_qp *rss;

	struct ibv_sge sge;
	/* One chain, posted again and again, as programs do. A wr_id is the place in it. */
	struct ibv_send_wr sends[LONGEST_CHAIN];
	struct ibv_recv_wr receives[LONGEST_CHAIN];
	struct ibv_wc completions[ROUND];
};

/* Ends the program unless `ok`: a figure for work that failed would be worse than none. */
void stop_unless(bool ok, const char *what);

struct ibv_context *open_device(const char *name);
struct ibv_qp *rig_create_qp(struct rig *rig, uint32_t depth);
/* Takes a new QP to RTS, and notes its queues. */
void rig_start_qp(struct rig *rig, struct rig_qp *end);
/* Returns false if the provider lacks what the shape needs. */
bool rig_open(struct rig *rig, struct shape shape);
void rig_close(struct rig *rig);

/* Hands the round's requests to the QPs in turn, and links them in chains. */
void rig_deal(struct rig *rig, enum ibv_wr_opcode opcode, int chain);
void rig_acknowledge(struct rig *rig, bool one_cqe_each);
/* Messages for the first `count` requests of the round */
void rig_deliver(struct rig *rig, int count);

#endif
