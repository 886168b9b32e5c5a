/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The device as it is under the provider: CQEs as they were written, and the doorbell page. */
#ifndef SELFTEST_RAW_H
#define SELFTEST_RAW_H

#include <infiniband/manadv.h>

#include "harness/pair.h"

#define CQE_WORDS 16

enum doorbell {
	DOORBELL_SQ = 0x000,
	DOORBELL_RQ = 0x400,
	DOORBELL_PSN = 0x408,
	DOORBELL_CQ = 0x800,
};

/* In the CPU's byte order. */
struct cqe {
	uint32_t word[CQE_WORDS];
};

struct raw_cq {
	struct manadv_cq ring;
	uint32_t next; /* the index of the next CQE to read; it starts at the ring's count */
};

static inline uint32_t field(uint32_t word, unsigned high, unsigned low)
{
	return (word >> low) & (UINT32_MAX >> (31 - high + low));
}

static inline uint32_t cqe_queue_id(const struct cqe *cqe)
{
	return field(cqe->word[CQE_WORDS - 1], 23, 0);
}

static inline bool cqe_is_from_sq(const struct cqe *cqe)
{
	return field(cqe->word[CQE_WORDS - 1], 24, 24);
}

/* Reads from the CQ's very first CQE. Reading takes nothing from the provider. */
struct raw_cq view_cq(struct ibv_cq *cq);
bool read_cqe(struct raw_cq *cq, struct cqe *cqe);
struct cqe await_cqe(struct raw_cq *cq);

/* Rings on the page of `adapter`. */
void ring(enum doorbell doorbell, uint32_t queue_id, uint8_t count, uint32_t value);

/* Asks the kernel for a new state and nothing else, unknown to the provider. Returns an errno. */
int modify_state_directly(struct ibv_qp *qp, enum ibv_qp_state state);

#endif
