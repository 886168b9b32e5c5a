// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The SRQ of each adapter: which QPs it serves, its requests, and the proof that none is lost. */
#include "world.h"

#include <infiniband/manadv.h>

void open_shared_queue(struct world *world, struct side *side)
{
	struct shared_queue *shared = &side->shared;
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = world->options.srq_depth,
						    .max_sge = any_count_of_sges(world) } };

	assert_int_equal(
		manadv_set_context_attr(side->context, MANADV_CTX_ATTR_SRQ, &(uint32_t){ 1 }), 0);
	shared->srq = own(ibv_create_srq(side->pd, &attr));
	assert_int_equal(attr.attr.max_wr, world->options.srq_depth);
	shared->max_sges = attr.attr.max_sge;
	shared->wr_ids = allocate(attr.attr.max_wr * sizeof(*shared->wr_ids));
	shared->depth = attr.attr.max_wr;
}

/* An SRQ serves half as many QPs as it has requests. One place is kept for drain(). */
void choose_sharing(struct world *world, struct end *end)
{
	struct shared_queue *shared = &end->side->shared;

	if (end->shared)
		end->shared->qps--;
	end->shared = NULL;
	if (shared->qps + 1 < (world->options.srq_depth + 1) / 2 && !one_in(world, 3)) {
		end->shared = shared;
		shared->qps++;
	}
}

void post_shared_receives(struct world *world, struct side *side)
{
	struct shared_queue *shared = &side->shared;
	uint32_t room = shared->depth - shared->outstanding, slot = below(world, shared->depth);
	unsigned int count = 1 + below(world, MAX_CHAIN);
	struct recv_wr chain[MAX_CHAIN];
	struct ibv_recv_wr *bad = NULL;

	for (unsigned int i = 0; i < count; i++) {
		struct ibv_recv_wr *wr = &chain[i].wr;

		while (i < room && shared->wr_ids[slot])
			slot = (slot + 1) % shared->depth;
		*wr = (struct ibv_recv_wr){ .wr_id = SHARED_WR_ID(++world->serial, slot),
					    .next = i + 1 < count ? &chain[i + 1].wr : NULL,
					    .sg_list = chain[i].sges,
					    .num_sge = 1 + below(world, shared->max_sges) };
		cut_into_sges(world, wr->sg_list, wr->num_sge, shared_slot(shared, wr->wr_id),
			      SLOT_BYTES, side->mr->lkey);
		if (i < room) {
			shared->wr_ids[slot] = wr->wr_id;
			shared->outstanding++;
		}
	}
	assert_int_equal(ibv_post_srq_recv(shared->srq, &chain->wr, &bad),
			 count > room ? ENOMEM : 0);
	assert_ptr_equal(bad, count > room ? &chain[room].wr : NULL);
}

void fill_shared_queue(struct world *world, struct side *side)
{
	while (side->shared.outstanding < side->shared.depth)
		post_shared_receives(world, side);
}

/* A new QP sends to itself until it has had every request that never completed. */
static void drain(struct side *side)
{
	struct shared_queue *shared = &side->shared;
	struct endpoint looped = { .options = QP_OPTIONS(), .context = side->context };
	struct ibv_qp_init_attr attr;

	looped.mr = side->mr;
	looped.buffer = side->mr->addr;
	looped.send_cq = own(ibv_create_cq(side->context, 1, NULL, NULL, 0));
	looped.recv_cq = own(ibv_create_cq(side->context, (int)shared->depth, NULL, NULL, 0));
	attr = qp_init_attr(&looped);
	attr.srq = shared->srq;
	looped.qp = own(ibv_create_qp(side->pd, &attr));
	connect_endpoints(&looped, &looped);

	while (shared->outstanding) {
		size_t offset = shared->outstanding;
		unsigned int rounds = 0;
		struct ibv_wc wc;

		post_send(&looped, .offset = offset, .length = SLOT_BYTES);
		while (!ibv_poll_cq(looped.send_cq, 1, &wc)) {
			if (rounds == PATIENT_ROUNDS)
				fail_msg("an SRQ has lost %u requests", shared->outstanding);
			/* 100 ms in all: many time-outs, but few enough RNR NAKs to play */
			standin_advance(MICROSECONDS(20) * rounds++);
		}
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_int_equal(ibv_poll_cq(looped.recv_cq, 1, &wc), 1);
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_memory_equal(ledger_take_shared(shared, &wc), looped.buffer + offset,
				    SLOT_BYTES);
	}
}

void check_no_shared_request_is_lost(struct world *world)
{
	for (unsigned int number = 0; number < count_ends(world); number++) {
		struct end *end = end_at(world, number);

		/* One that has failed must give its requests back with no help. */
		if (!end->shared || is_stopped(end))
			continue;
		if (one_in(world, 2))
			force_error(end);
		else
			reset_end(end);
	}
	standin_step();
	if (!world->has_error_cqes)
		read_fatal_events(world);
	while (poll_every_cq(world))
		;
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		drain(&world->sides[i]);
}
