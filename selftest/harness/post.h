/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Work requests on an end of this process, described by offsets into its buffer. */
#ifndef SELFTEST_POST_H
#define SELFTEST_POST_H

#include "pair_end.h"

/* Changes a key's index and its tag, wherever a device keeps them. */
#define KEY_DAMAGE 0x00550055

enum posting_option {
	UNSIGNALED = 1 << 0,
	BAD_LKEY = 1 << 1,
	BAD_RKEY = 1 << 2,
	BAD_QKEY = 1 << 3,
};

/* Fixed-width members only, as this travels to the peer. */
struct posting {
	uint64_t wr_id;
	uint32_t opcode;
	uint32_t options;
	uint32_t flags; /* enum ibv_send_flags, apart from IBV_SEND_SIGNALED */
	uint32_t offset;
	uint32_t length; /* 0 for no SGE */
	uint32_t sges;	 /* the bytes are cut into this many pieces; 0 means 1 */
	uint32_t remote_offset;
	uint32_t immediate; /* not 0 turns a SEND or WRITE into one with this immediate */
	/* A chain of this many; wr_id counts up, and both offsets go up by the length. 0 means 1 */
	uint32_t count;
};

/* Each returns the requests as a linked array, which lasts until the step ends. */
struct ibv_send_wr *build_sends(const struct pair_end *end, struct posting posting);
struct ibv_recv_wr *build_receives(const struct pair_end *end, struct posting posting);
struct ibv_sge sge_at(const struct pair_end *end, uint32_t offset, uint32_t length);

/* ibv_post_send, or on an end with USE_WR_API one batch, which fails as a whole. */
int submit(struct pair_end *end, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
/* Adds one request to the open batch. */
void add_to_batch(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr);

void submit_sends(struct pair_end *end, struct ibv_send_wr *wr);
void submit_receives(struct pair_end *end, struct ibv_recv_wr *wr);

#endif
