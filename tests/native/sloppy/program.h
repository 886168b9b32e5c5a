/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A random verbs program: it connects QPs between the two adapters, moves bytes in a few rounds,
 * and ends. What it asks depends on its seed and quirks alone, so each provider is asked the same.
 */
#ifndef PROGRAM_H
#define PROGRAM_H

#include "quirks.h"
#include "support/connection.h"

#define ROUNDS 4
#define MAX_QPS 80
#define BUFFER_BYTES (128u << 10)
#define HUGE_BUFFER_BYTES (17u << 20)

/* In memory that the parent shares, so that it outlives a crash. */
struct outcome {
	struct round {
		uint32_t receives, sends; /* that the queues held at once */
	} rounds[ROUNDS];		  /* zero unless every byte of the round was right */
	bool finished;
	char last_step[64];
	int error; /* of that step, if it was refused */
};

struct side {
	struct ibv_context *context;
	struct ibv_pd *pd, *parent_domain;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_mr *mr;
	uint8_t *buffer;
	uint64_t iova;
	struct ibv_qp *qps[MAX_QPS];
	struct ibv_qp_cap written_back;
};

struct program {
	const char *provider;
	uint64_t seed, quirks;
	bool refereed;
	struct outcome *outcome;

	/* Drawn as it runs */
	enum ibv_qp_type type;
	uint32_t qps, depth, send_sges, recv_sges;
	bool signals_all;
	struct side client, server;
};

/* Runs a struct program as the work of a child process, which ends at the first step that fails. */
void run_program(void *argument);

/* For its parts */

#define has(quirk) (!!(program->quirks & QUIRK_BIT(quirk)))
#define between(low, high) ((low) + random_below(&program->seed, (uint64_t)(high) - (low) + 1))
#define one_in(n) (!between(0, (n)-1))

void begin_step(struct program *program, const char *step);
/* Ends the program unless `error` is 0. */
void end_step(struct program *program, int error);
#define STEP(name, error) (begin_step(program, name), end_step(program, error))
#define MAKE(name, object, call) STEP(name, ((object) = (call)) ? 0 : errno ? errno : -1)

void connect_qps(struct program *program, uint32_t index);
struct round run_round(struct program *program, uint32_t index);
/* Leaves a request of the client's QP on its way. */
void start_a_write(struct program *program, uint32_t index);

static inline uint32_t power_of_two_from(uint32_t value)
{
	return value < 2 ? 1 : 2u << (31 - __builtin_clz(value - 1));
}

#endif
