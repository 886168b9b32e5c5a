/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A pair whose near CQs the provider never polls, so that it never arms a PSN after the first. */
#ifndef SELFTEST_RNIC_H
#define SELFTEST_RNIC_H

#include "raw.h"

#define FIRST_PSN 0x1000

enum cqe_type {
	CQE_UC_SENT = 1,
	CQE_RECEIVED = 3,
	CQE_PSN_REACHED = 7,
	CQE_ERROR = 34,
};

struct watched {
	struct pair_end *near;
	struct pair_end *far;
	struct raw_cq cq[SIDE_COUNT];
	uint32_t arm_id; /* of the requester RQ, once complete_writes() has run */
};

struct watched watch(struct pair pair);
#define open_watched(...) watch(open_pair(.psn = FIRST_PSN, __VA_ARGS__))

static inline uint32_t cqe_type(const struct cqe *cqe)
{
	return field(cqe->word[0], 7, 0);
}

static inline uint32_t cqe_psn(const struct cqe *cqe)
{
	return field(cqe->word[2], 23, 0);
}

static inline uint32_t cqe_syndrome(const struct cqe *cqe)
{
	return field(cqe->word[1], 31, 24);
}

/* These pass over CQEs of other types. The first waits; the second only lets the device settle. */
struct cqe await_type(struct raw_cq *cq, enum cqe_type type);
bool find_type(struct raw_cq *cq, enum cqe_type type, struct cqe *cqe);

/* Runs WRITEs of one PSN each from FIRST_PSN, and gives the CQE that spends the first arm. */
struct cqe complete_writes(struct watched *watched, uint32_t count);
struct watched open_after_writes(uint32_t count);
void arm_psn(const struct watched *watched, uint32_t psn);

#endif
