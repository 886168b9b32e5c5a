// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Makes the objects, and changes the states of QPs. */
#include "world.h"

#include "polls.h"

#define MOST_ENTRIES_OF_A_SMALL_CQ 32

static void create_watched_cq(struct world *world, struct side *side, struct watched_cq *watched)
{
	if (world->options.sizing == CQS_SMALL)
		watched->asked_entries = 1 + below(world, MOST_ENTRIES_OF_A_SMALL_CQ);
	else
		watched->asked_entries = watched->requests ? watched->requests : 1;
	watched->ex = create_extended_cq(side->context, watched->asked_entries,
					 one_in(world, 4) ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	watched->cq = ibv_cq_ex_to_cq(watched->ex);
}

static void resize(struct watched_cq *watched, uint32_t entries)
{
	int error = ibv_resize_cq(watched->cq, (int)entries);

	if (error)
		fail_msg("resizing a CQ from %u to %u entries gave: %s", watched->asked_entries,
			 entries, strerror(error));
	assert_true(watched->cq->cqe >= (int)entries);
	watched->asked_entries = entries;
}

void resize_randomly(struct world *world, struct watched_cq *watched)
{
	uint32_t spare = one_in(world, 2) ? 0 : below(world, 4 * watched->requests + 300);

	resize(watched, (watched->requests ? watched->requests : 1) + spare);
}

static void place_queue(struct world *world, struct end *end, struct ledger *ledger)
{
	unsigned int cq = world->options.cq_for_each_direction
				  ? ledger == &end->receives
				  : below(world, world->options.cqs_per_adapter);

	if (ledger->watched)
		ledger->watched->requests -= ledger->depth;
	ledger->depth = 1;
	for (uint32_t least = 1 + below(world, world->options.depth); ledger->depth < least;)
		ledger->depth *= 2;
	if (ledger == &end->receives && end->shared)
		ledger->depth = 0;
	ledger->watched = &end->side->cqs[cq];
	ledger->watched->requests += ledger->depth;
}

/* Chooses the adapter, the CQs and the depths of the end's next QP. */
static void place_end(struct world *world, struct end *end)
{
	unsigned int adapter =
		world->options.crossing ? end->number % 2 : below(world, STANDIN_ADAPTERS);

	end->side = &world->sides[adapter];
	choose_sharing(world, end);
	place_queue(world, end, &end->sends);
	place_queue(world, end, &end->receives);
}

static void make_room(struct watched_cq *watched)
{
	if (watched->requests > watched->asked_entries)
		resize(watched, watched->requests);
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
	if (world->options.srq_depth)
		open_shared_queue(world, side);
	for (unsigned int i = 0; i < world->options.cqs_per_adapter; i++) {
		/* All of the SRQ's requests may complete on any one CQ. */
		side->cqs[i].requests += world->options.srq_depth;
		create_watched_cq(world, side, &side->cqs[i]);
	}
}

uint32_t any_count_of_sges(struct world *world)
{
	return 1 + below(world, one_in(world, 4) ? MAX_SGE : 3);
}

static uint32_t depth_to_ask(struct world *world, const struct ledger *ledger)
{
	return ledger->depth - (one_in(world, 2) ? below(world, ledger->depth / 2) : 0);
}

static uint64_t operations_of(enum ibv_qp_type type)
{
	const uint64_t sends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	const uint64_t writes = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

	if (type == IBV_QPT_UD)
		return sends;
	return sends | writes | (type == IBV_QPT_RC ? IBV_QP_EX_WITH_RDMA_READ : 0);
}

static void create_qp(struct world *world, struct end *end, enum ibv_qp_type type)
{
	struct side *side = end->side;
	struct endpoint *endpoint = &end->endpoint;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->sends.watched->cq,
		.recv_cq = end->receives.watched->cq,
		.srq = end->shared ? end->shared->srq : NULL,
		.qp_type = type,
		.sq_sig_all = world->options.sizing != CQS_SMALL && one_in(world, 4),
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = one_in(world, 4) ? side->thread_domain : side->pd,
		.send_ops_flags = operations_of(type),
	};

	attr.cap.max_send_wr = depth_to_ask(world, &end->sends);
	attr.cap.max_recv_wr = end->shared ? 0 : depth_to_ask(world, &end->receives);
	attr.cap.max_send_sge = any_count_of_sges(world);
	attr.cap.max_recv_sge = any_count_of_sges(world);
	attr.cap.max_inline_data = one_in(world, 3) ? 0 : below(world, 1025);

	endpoint->options = QP_OPTIONS(.type = type, .signal_all = attr.sq_sig_all);
	endpoint->context = side->context;
	endpoint->pd = side->pd;
	endpoint->mr = side->mr;
	endpoint->peer = &end->peer->endpoint;
	endpoint->qp = own(ibv_create_qp_ex(side->context, &attr));
	endpoint->cap = attr.cap;
	/* Deeper queues would need larger CQs. */
	assert_true(attr.cap.max_send_wr <= end->sends.depth);
	assert_true(attr.cap.max_recv_wr <= end->receives.depth);
	end->state = IBV_QPS_RESET;
	ledger_forget(end);
}

static enum ibv_qp_type choose_type(struct world *world, const struct link *link)
{
	bool has_srq = link->ends[0].shared || link->ends[1].shared;
	/* An unsignaled UC or UD send gives no CQE at all, and so does not try a small CQ. */
	uint32_t odds = world->options.sizing == CQS_SMALL ? 10 : 3;

	if (world->options.lossy)
		return IBV_QPT_RC;
	if (kernel_has("ud") && !has_srq && one_in(world, odds))
		return IBV_QPT_UD;
	return kernel_has("uc") && one_in(world, odds) ? IBV_QPT_UC : IBV_QPT_RC;
}

static void replace_ah(struct world *world, struct end *end)
{
	struct endpoint *endpoint = &end->endpoint;

	if (endpoint->ah)
		destroy(endpoint->ah);
	endpoint->ah = is_ud(end) ? create_ah(endpoint, endpoint->peer, below(world, 2)) : NULL;
}

static void create_qps(struct world *world, struct link *link)
{
	enum ibv_qp_type type = choose_type(world, link);

	for (unsigned int i = 0; i < 2; i++) {
		struct end *end = &link->ends[i];

		if (end->endpoint.qp)
			destroy(end->endpoint.qp);
		if (world->options.sizing == CQS_RESIZED) {
			place_end(world, end);
			make_room(end->sends.watched);
			make_room(end->receives.watched);
		}
		create_qp(world, end, type);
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
	ledger_note_disconnect(end, setting_is("second-psn-arm", "replaces"));
	move(end, IBV_QPS_ERR);
	end->link->disturbances++;
}

void reset_end(struct end *end)
{
	move(end, IBV_QPS_RESET);
	ledger_forget(end);
	end->link->disturbances++;
}

void check_query(const struct world *world, const struct end *end)
{
	enum ibv_qp_state wanted = is_stopped(end) ? IBV_QPS_ERR : end->state;
	enum ibv_qp_state reported = reported_state(end);

	/* Without error CQEs, only an event that may still be unread tells of a failure. */
	if (reported != wanted && (world->has_error_cqes || reported != end->state))
		fail_msg("ibv_query_qp gives state %d for end %u, not %d", reported, end->number,
			 wanted);
}

void read_fatal_events(struct world *world)
{
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		take_async_events(world->sides[i].context, IBV_EVENT_QP_FATAL);
}

void reconnect(struct world *world, struct link *link, bool replace, enum ibv_qp_state state)
{
	enum ibv_mtu mtu = IBV_MTU_256 + below(world, 3);
	uint32_t qkey = below(world, OWN_QKEY);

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

		replace_ah(world, &link->ends[i]);
		options->qkey = qkey;
		options->mtu = mtu;
		options->psn = PSN_MASK - below(world, one_in(world, 2) ? 50 : PSN_MASK);
	}
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state; next++) {
		move(&link->ends[0], next);
		move(&link->ends[1], next);
	}
}

static uint8_t *give_slots(const struct world *world, struct ledger *ledger, uint8_t *memory)
{
	ledger->slots = memory;
	ledger->slot_count = LEDGER_SLOTS_FOR(world->options.depth);
	return memory + (size_t)ledger->slot_count * SLOT_BYTES;
}

struct world *create_world(uint64_t seed, struct world_options options)
{
	size_t ledger_bytes = (size_t)LEDGER_SLOTS_FOR(options.depth) * SLOT_BYTES;
	size_t srq_bytes = (size_t)options.srq_depth * SLOT_BYTES;
	size_t memory_bytes =
		POOL_BYTES + 4 * ledger_bytes * options.links + STANDIN_ADAPTERS * srq_bytes;
	struct world *world = allocate(sizeof(*world));
	uint8_t *unused;

	world->options = options;
	world->seed = seed;
	world->has_error_cqes = has_error_cqes();
	world->late_arms_wake = setting_is("backward-cq-arm", "honoured");
	world->links = allocate(options.links * sizeof(*world->links));
	world->pool = allocate(memory_bytes);
	fill_randomly(world->pool, POOL_BYTES, seed);

	unused = world->pool + POOL_BYTES;
	for (unsigned int number = 0; number < count_ends(world); number++) {
		struct end *end = end_at(world, number);

		end->number = number;
		end->link = &world->links[number / 2];
		end->peer = end_at(world, number ^ 1);
		unused = give_slots(world, &end->sends, unused);
		unused = give_slots(world, &end->receives, unused);
		if (options.sizing != CQS_RESIZED)
			place_end(world, end);
	}
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++) {
		world->sides[i].shared.slots = unused + i * srq_bytes;
		open_side(world, i, memory_bytes);
	}
	for (unsigned int i = 0; i < options.links; i++)
		reconnect(world, &world->links[i], true, IBV_QPS_RTS);
	return world;
}

struct end *any_end(struct world *world)
{
	return end_at(world, below(world, count_ends(world)));
}

struct watched_cq *any_cq(struct world *world)
{
	struct side *side = &world->sides[below(world, STANDIN_ADAPTERS)];

	return &side->cqs[below(world, world->options.cqs_per_adapter)];
}
