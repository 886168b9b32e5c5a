/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Connections on shared CQs, and beside them a reference of what must complete. Each function makes
 * seeded random choices, calls verbs, and fails the test if the provider and the reference differ.
 */
#ifndef WORLD_H
#define WORLD_H

#include "ledger.h"

#define MAX_CQS_PER_ADAPTER 3
#define MAX_CHAIN 8
#define PATIENT_ROUNDS 100
#define POOL_BYTES 65536
/* Requests take their data from a pool that never changes. One that is too long still fits. */
#define POOL_OFFSETS (POOL_BYTES - 2 * SLOT_BYTES)

enum cq_sizing {
	CQS_EXACT,   /* as many entries as its queues have requests */
	CQS_RESIZED, /* the same, but reached by ibv_resize_cq() as each QP attaches */
	/* Far fewer. That is legal while few sends are signaled, none fails and none is received.
	 */
	CQS_SMALL,
};

struct world_options {
	enum cq_sizing sizing;
	unsigned int links;
	unsigned int cqs_per_adapter;
	bool cq_for_each_direction; /* the first takes all sends, and the second all receives */
	uint32_t depth;		    /* of the deepest queue; a power of two */
	uint32_t srq_depth;	    /* if not 0, each adapter has an SRQ, which most QPs use */
	bool lossy;		    /* so only RC, and an error may hide behind a time-out */
	bool crossing;		    /* every link joins the two adapters */
};

struct watched_cq {
	struct ibv_cq_ex *ex;
	struct ibv_cq *cq;
	uint32_t requests; /* the depths of its queues together */
	uint32_t asked_entries;
	bool armed;	     /* and no event has come since */
	uint64_t owed_after; /* the completion of a request with a later serial needs an event */
};

struct side {
	struct ibv_context *context;
	struct ibv_pd *pd, *thread_domain;
	struct ibv_mr *mr;
	struct shared_queue shared;
	struct watched_cq cqs[MAX_CQS_PER_ADAPTER];
};

struct world {
	struct world_options options;
	uint64_t seed;
	uint64_t serial; /* counts requests, accepted or not */
	uint64_t accepted_sends;
	uint64_t completions;
	bool has_error_cqes;
	bool late_arms_wake;
	uint8_t *pool;
	struct side sides[STANDIN_ADAPTERS];
	struct link *links;
};

#define below(world, limit) random_below(&(world)->seed, limit)
#define one_in(world, n) (below(world, n) == 0)

static inline unsigned int count_ends(const struct world *world)
{
	return 2 * world->options.links;
}

static inline struct end *end_at(const struct world *world, unsigned int number)
{
	return &world->links[number / 2].ends[number % 2];
}

/* world.c */
struct world *create_world(uint64_t seed, struct world_options options);
struct end *any_end(struct world *world);
struct watched_cq *any_cq(struct world *world);
uint32_t any_count_of_sges(struct world *world);
void read_fatal_events(struct world *world);
void force_error(struct end *end);
void reset_end(struct end *end);
void check_query(const struct world *world, const struct end *end);
/* To any size that its queues allow. Only for CQS_RESIZED. */
void resize_randomly(struct world *world, struct watched_cq *watched);
/* Resets both ends, or replaces their QPs, and brings them up as far as `state`. */
void reconnect(struct world *world, struct link *link, bool replace, enum ibv_qp_state state);

/* posting.c */
enum flaw {
	FLAWLESS,
	FLAW_REFUSED, /* the post must refuse one request */
	FLAW_ABORTED, /* the batch is taken back */
	FLAW_FAILS,   /* one request is accepted, and must fail */
};

void cut_into_sges(struct world *world, struct ibv_sge *sges, int count, const uint8_t *data,
		   uint32_t length, uint32_t lkey);
void post_some_sends(struct world *world, struct end *end, enum flaw flaw);
void post_some_receives(struct world *world, struct end *end);

/* sharing.c */
void open_shared_queue(struct world *world, struct side *side);
/* Decides whether the end's next QP uses its adapter's SRQ. */
void choose_sharing(struct world *world, struct end *end);
void post_shared_receives(struct world *world, struct side *side);
void fill_shared_queue(struct world *world, struct side *side);
/* Stops the QPs of each SRQ. All that it was given must then have completed, or still do so. */
void check_no_shared_request_is_lost(struct world *world);

/* polling.c */
unsigned int poll_some(struct world *world, struct watched_cq *watched);
unsigned int poll_every_cq(struct world *world);
void arm_cq(struct world *world, struct watched_cq *watched);
/* If a program that slept on the CQ now would not wake, nothing new may be there for it. */
void check_sleeper(struct world *world, struct watched_cq *watched);
/* Polls no other CQ and reads no event, and must still get all that this one is owed. */
void poll_alone(struct world *world, struct watched_cq *watched);
/* A poll that gives less than it was asked for must have left no finished send behind. */
void poll_until_short(struct world *world, struct watched_cq *watched);
/* Lets time pass until every request that must complete has. */
void finish_requests(struct world *world);

#endif
