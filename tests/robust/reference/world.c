// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Makes the objects, and changes the states of QPs. */
#include "world.h"

#include "polls.h"

#define LEDGER_BYTES ((size_t)LEDGER_SLOTS * SLOT_BYTES)

static void create_watched_cq(struct world *world, struct side *side, struct watched_cq *watched)
{
	/* No more than the queues can fill, so that the ring goes round often. */
	uint32_t entries = 4 * world->options.links * world->options.depth;

	watched->ex = create_extended_cq(side->context, entries,
					 one_in(world, 4) ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	watched->cq = ibv_cq_ex_to_cq(watched->ex);
}

static void open_side(struct world *world, unsigned int adapter, size_t memory_bytes)
{
	struct side *side = &world->sides[adapter];
	struct ibv_parent_domain_init_attr domain = { 0 };

	side->context = open_rnic(adapter);
	domain.pd = side->pd = own(ibv_alloc_pd(side->context));
	domain.td = own(ibv_alloc_td(side->context, &(struct ibv_td_init_attr){ 0 }));
	side->thread_domain = own(ibv_alloc_parent_domain(side->context, &domain));
	side->mr = own(ibv_reg_mr(side->pd, world->pool, memory_bytes, ALL_ACCESS));
	for (unsigned int i = 0; i < world->options.cqs_per_adapter; i++)
		create_watched_cq(world, side, &side->cqs[i]);
}

static uint32_t any_count_of_sges(struct world *world)
{
	return 1 + below(world, one_in(world, 4) ? MAX_SGE : 3);
}

static void create_qp(struct world *world, struct end *end, struct side *side,
		      enum ibv_qp_type type)
{
	struct endpoint *endpoint = &end->endpoint;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = side->cqs[below(world, world->options.cqs_per_adapter)].cq,
		.recv_cq = side->cqs[below(world, world->options.cqs_per_adapter)].cq,
		.qp_type = type,
		.sq_sig_all = one_in(world, 4),
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = one_in(world, 4) ? side->thread_domain : side->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				  (type == IBV_QPT_RC ? IBV_QP_EX_WITH_RDMA_READ : 0),
	};

	attr.cap.max_send_wr = 1 + below(world, world->options.depth);
	attr.cap.max_recv_wr = 1 + below(world, world->options.depth);
	attr.cap.max_send_sge = any_count_of_sges(world);
	attr.cap.max_recv_sge = any_count_of_sges(world);
	attr.cap.max_inline_data = one_in(world, 3) ? 0 : below(world, 1025);

	endpoint->options = QP_OPTIONS(.type = type, .signal_all = attr.sq_sig_all);
	endpoint->context = side->context;
	endpoint->mr = side->mr;
	endpoint->peer = &end->peer->endpoint;
	endpoint->qp = own(ibv_create_qp_ex(side->context, &attr));
	endpoint->cap = attr.cap;
	end->state = IBV_QPS_RESET;
	ledger_forget(end);
}

static void create_qps(struct world *world, struct link *link)
{
	bool can_be_uc = !world->options.lossy && !on_6_12();
	enum ibv_qp_type type = can_be_uc && one_in(world, 3) ? IBV_QPT_UC : IBV_QPT_RC;

	for (unsigned int i = 0; i < 2; i++) {
		struct end *end = &link->ends[i];
		unsigned int adapter = world->options.crossing ? i : below(world, STANDIN_ADAPTERS);

		if (end->endpoint.qp)
			destroy(end->endpoint.qp);
		create_qp(world, end, &world->sides[adapter], type);
	}
}

static void move(struct end *end, enum ibv_qp_state state)
{
	move_to_state(&end->endpoint, state);
	end->state = state;
}

void force_error(struct end *end)
{
	if (end->state == IBV_QPS_RESET) {
		assert_int_equal(try_move_to_state(&end->endpoint, IBV_QPS_ERR), EINVAL);
		return;
	}
	move(end, IBV_QPS_ERR);
	end->link->disturbances++;
}

void reset_end(struct end *end)
{
	move(end, IBV_QPS_RESET);
	ledger_forget(end);
	end->link->disturbances++;
}

void read_fatal_events(struct world *world)
{
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		take_async_events(world->sides[i].context, IBV_EVENT_QP_FATAL);
}

void reconnect(struct world *world, struct link *link, bool replace, enum ibv_qp_state state)
{
	enum ibv_mtu mtu = IBV_MTU_256 + below(world, 3);

	if (replace) {
		create_qps(world, link);
	} else {
		reset_end(&link->ends[0]);
		reset_end(&link->ends[1]);
	}
	/* The last packets of the old connection must not reach the new one. */
	standin_step();
	/* With no error CQEs, an old QP_FATAL cannot be told from a new one. */
	if (!world->has_error_cqes)
		read_fatal_events(world);

	link->disturbances = state != IBV_QPS_RTS;
	link->culprit = NULL;
	for (unsigned int i = 0; i < 2; i++) {
		struct qp_options *options = &link->ends[i].endpoint.options;

		options->mtu = mtu;
		options->psn = PSN_MASK - below(world, one_in(world, 2) ? 50 : PSN_MASK);
	}
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state; next++) {
		move(&link->ends[0], next);
		move(&link->ends[1], next);
	}
}

struct world *create_world(uint64_t seed, struct world_options options)
{
	size_t memory_bytes = POOL_BYTES + 4 * LEDGER_BYTES * options.links;
	struct world *world = allocate(sizeof(*world));

	world->options = options;
	world->seed = seed;
	world->has_error_cqes = !on_6_12() && setting_is("error-cqes", "on");
	world->late_arms_wake = setting_is("backward-cq-arm", "honoured");
	world->pool = allocate(memory_bytes);
	fill_randomly(world->pool, POOL_BYTES, seed);
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		open_side(world, i, memory_bytes);

	for (unsigned int number = 0; number < 2 * options.links; number++) {
		struct link *link = &world->links[number / 2];
		struct end *end = &link->ends[number % 2];

		end->number = number;
		end->link = link;
		end->peer = &link->ends[1 - number % 2];
		end->sends.slots = world->pool + POOL_BYTES + 2 * LEDGER_BYTES * number;
		end->receives.slots = end->sends.slots + LEDGER_BYTES;
	}
	for (unsigned int i = 0; i < options.links; i++)
		reconnect(world, &world->links[i], true, IBV_QPS_RTS);
	return world;
}

struct end *any_end(struct world *world)
{
	uint32_t number = below(world, 2 * world->options.links);

	return &world->links[number / 2].ends[number % 2];
}

struct watched_cq *any_cq(struct world *world)
{
	struct side *side = &world->sides[below(world, STANDIN_ADAPTERS)];

	return &side->cqs[below(world, world->options.cqs_per_adapter)];
}
