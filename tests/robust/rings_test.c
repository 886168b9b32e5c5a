// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A CQ gets further rings as QPs attach. To the program it must stay one CQ. */
#include "heap.h"
#include "intruder.h"
#include "polls.h"
#include "support/connection.h"
#include "support/wire_format.h"

#define REFUSAL ENOSR
#define RINGS 3
#define MOST_QPS_IN_A_RING 1000

static uint32_t ring_of(const struct endpoint *end)
{
	return standin_qp_cq_queue(end->qp, false).id;
}

static struct endpoint *connect_to_itself(struct endpoint *end)
{
	connect_endpoints(end, end);
	return end;
}

/* Returns the QP that made the receive CQ add a ring. */
static struct endpoint *fill_the_ring_of(const struct endpoint *end)
{
	for (int i = 0; i < MOST_QPS_IN_A_RING; i++) {
		struct endpoint *sibling = create_sibling(end);

		if (ring_of(sibling) != ring_of(end))
			return connect_to_itself(sibling);
	}
	fail_msg("the CQ adds no ring");
	return NULL;
}

#define spread_over_rings(ends, ...) spread_over_rings_with(ends, QP_OPTIONS(__VA_ARGS__))
static struct ibv_cq *spread_over_rings_with(struct endpoint **ends, struct qp_options options)
{
	ends[0] = connect_to_itself(create_endpoint_with(0, options));
	for (int i = 1; i < RINGS; i++)
		ends[i] = fill_the_ring_of(ends[i - 1]);
	return ends[0]->recv_cq;
}

static void arm(void *cq)
{
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
}

static void receive_unpolled(const struct endpoint *end, unsigned int count)
{
	post_recvs(end, count);
	post_sends(end, count, .flags = 0);
	standin_step();
}

static void expect_an_event_for_a_receive(const struct endpoint *end)
{
	assert_int_equal(take_cq_events(end->recv_cq), 0);
	receive_unpolled(end, 1);
	assert_int_equal(take_cq_events(end->recv_cq), 1);
	expect_success(end->recv_cq, 0);
}

static void an_arm_wakes_for_a_completion_or_a_flush_in_any_ring(void **state)
{
	struct endpoint *ends[RINGS];
	struct ibv_cq *cq = spread_over_rings(ends);

	for (int i = 0; i < RINGS; i++) {
		arm(cq);
		expect_an_event_for_a_receive(ends[i]);
		post_recv(ends[i]);
		arm(cq);
		move_to_state(ends[i], IBV_QPS_ERR);
		standin_step();
		assert_int_not_equal(take_cq_events(cq), 0);
		expect_wc(cq, 0, IBV_WC_WR_FLUSH_ERR);
	}
}

static void an_arm_stands_while_the_first_ring_is_replaced_and_others_are_added(void **state)
{
	struct endpoint *end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.recv_wr = 64));
	uint32_t first_ring = standin_cq_queue(end->recv_cq).id;

	arm(end->recv_cq);
	add_qp(end);
	assert_int_not_equal(ring_of(end), first_ring);
	expect_an_event_for_a_receive(connect_to_itself(end));
	arm(end->recv_cq);
	expect_an_event_for_a_receive(fill_the_ring_of(end));
}

static void an_arm_that_a_flush_could_not_wake_stands_for_a_new_ring(void **state)
{
	struct endpoint *end;

	set("backward-cq-arm", "ignored");
	set("flush-cqes", "never");
	end = connect_to_itself(create_endpoint(0));
	post_recv(end);
	arm(end->recv_cq);
	move_to_state(end, IBV_QPS_ERR);
	expect_wc(end->recv_cq, 0, IBV_WC_WR_FLUSH_ERR);
	expect_an_event_for_a_receive(fill_the_ring_of(end));
}

static struct {
	struct ibv_cq *cq;
	unsigned int countdown;
} late;

static void poll_and_arm_when_due(void *unused)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(late.cq, 1, &wc), 0);
	if (!late.countdown--)
		arm(late.cq);
}

static void an_arm_inside_any_command_that_replaces_the_first_ring_stands(void **state)
{
	struct ibv_context *context = open_rnic(0);

	for (unsigned int moment = 0, moments = 1; moment < moments; moment++) {
		struct endpoint *end = prepare_endpoint(context, QP_OPTIONS(.recv_wr = 64));

		late = (typeof(late)){ end->recv_cq, moment };
		intrude_in_system_calls(poll_and_arm_when_due, NULL);
		add_qp(end);
		moments = stop_intruding();
		expect_an_event_for_a_receive(connect_to_itself(end));
	}
}

static void destroy_cq(void *cq)
{
	destroy(cq);
}

static void read_an_event(struct ibv_cq *cq)
{
	struct ibv_cq *source;
	void *user_context;

	assert_int_equal(ibv_get_cq_event(cq->channel, &source, &user_context), 0);
	assert_ptr_equal(source, cq);
}

/* Each ring raises two events, of which the program has read one. Then the QPs go. */
static struct ibv_cq *leave_events_in_each_ring(void)
{
	struct endpoint *base = prepare_endpoint(open_rnic(0), QP_OPTIONS(.recv_wr = 32));
	struct endpoint *qps[RINGS * MOST_QPS_IN_A_RING], *ends[RINGS];
	struct ibv_cq *cq = base->recv_cq;
	size_t count = 0;

	for (int rings = 0; rings < RINGS; count++) {
		assert_true(count < COUNT_OF(qps));
		qps[count] = create_sibling(base);
		if (!rings || ring_of(qps[count]) != ring_of(ends[rings - 1]))
			ends[rings++] = connect_to_itself(qps[count]);
	}
	for (int i = 0; i < 2 * RINGS; i++) {
		arm(cq);
		receive_unpolled(ends[i % RINGS], 1);
		expect_success(cq, 0);
		if (i < RINGS)
			read_an_event(cq);
	}
	while (count--)
		destroy(qps[count]->qp);
	return cq;
}

static void a_destroy_waits_for_the_events_of_all_rings_and_withdraws_the_unread(void **state)
{
	struct ibv_cq *cq = leave_events_in_each_ring();
	struct ibv_comp_channel *channel = cq->channel;
	struct ibv_cq *source;
	void *user_context;

	ibv_ack_cq_events(cq, RINGS - 1);
	start_intruder(destroy_cq, cq);
	/* Had the destroy not waited, ASan would see this touch freed memory. */
	ibv_ack_cq_events(cq, 1);
	join_intruder();
	assert_int_not_equal(ibv_get_cq_event(channel, &source, &user_context), 0);
}

static void a_destroy_that_is_refused_at_any_ring_leaves_a_cq_that_works(void **state)
{
	for (unsigned int i = 0; i < 2 * RINGS; i++) {
		/* EIO passes for success only once the device is gone. */
		int error = i < RINGS ? REFUSAL : EIO;
		struct ibv_cq *cq = leave_events_in_each_ring();
		struct endpoint *end = prepare_endpoint(cq->context, QP_OPTIONS());

		ibv_ack_cq_events(cq, RINGS);
		standin_fail_command(1 + i % RINGS, error);
		assert_int_equal(try_destroy(cq), error);
		take_cq_events(cq);
		expect_no_completion(cq);
		end->recv_cq = cq;
		add_qp(end);
		arm(cq);
		expect_an_event_for_a_receive(connect_to_itself(end));
		destroy(end->qp);
		intrude(destroy_cq, cq);
	}
}

static void a_cq_with_a_qp_in_its_last_ring_alone_is_busy(void **state)
{
	struct endpoint *first = create_endpoint(0, .recv_wr = 32, .cq_entries = 64);
	struct endpoint *last = fill_the_ring_of(first);

	destroy(first->qp);
	assert_int_equal(try_destroy(last->recv_cq), EBUSY);
	expect_traffic(last);
}

/* Returns whether the fault struck. The QP needs a new ring in each of its CQs. */
static bool create_under_a_fault(int error, unsigned int nth, bool first, bool one_cq)
{
	struct endpoint *old = prepare_endpoint(
		open_rnic(0), QP_OPTIONS(.type = kernel_has("uc") ? IBV_QPT_UC : IBV_QPT_RC,
					 .one_cq = one_cq, .cq_entries = 64));
	struct endpoint *end = allocate(sizeof(*end));
	struct ibv_qp_init_attr attr;
	uint64_t pinned, start;
	unsigned int objects;
	struct ibv_qp *qp;
	bool struck;

	if (!first)
		old = connect_to_itself(create_sibling(old));
	*end = *old;
	end->options.send_wr = end->options.recv_wr = 64;
	attr = qp_init_attr(end);
	arm(end->recv_cq);
	pinned = standin_pinned_bytes();
	objects = standin_objects();

	start = error ? standin_commands() : heap.calls;
	if (error)
		standin_fail_command(nth, error);
	else
		heap.failing_call = start + nth;
	qp = ibv_create_qp(end->pd, &attr);
	struck = (error ? standin_commands() : heap.calls) >= start + nth;
	heap.failing_call = 0;
	standin_fail_command(0, 0);
	if (!qp) {
		assert_true(struck);
		assert_int_equal(errno, error ?: ENOMEM);
		assert_int_equal(standin_objects(), objects);
		assert_int_equal(standin_pinned_bytes(), pinned);
		qp = ibv_create_qp(end->pd, &attr);
	}
	end->qp = own(qp);
	expect_an_event_for_a_receive(connect_to_itself(end));
	receive_unpolled(end, 63);
	expect_run(end->recv_cq, 0, 63, IBV_WC_SUCCESS);
	if (!first) {
		/* EPROTO can mean that the adapter has no CQ left. */
		assert_true(ring_of(end) != ring_of(old) || (struck && error == EPROTO));
		expect_traffic(old);
	}
	check_machine(NULL);
	assert_int_equal(heap.mapped_bytes, 0);
	set_up_machine(NULL);
	return struck;
}

static void each_allocation_and_command_may_fail_while_a_ring_is_added(void **state)
{
	/* 0 stands for an allocation. After ENOMEM or EPROTO, a smaller ring may be tried. */
	static const int errors[] = { 0, REFUSAL, ENOMEM, EPROTO };

	for (size_t i = 0; i < 4 * COUNT_OF(errors); i++) {
		unsigned int nth = 1;

		while (create_under_a_fault(errors[i / 4], nth, i & 1, i & 2))
			nth++;
		assert_true(nth > 2);
	}
}

static void qps_share_the_rings_that_there_are_when_the_adapter_has_no_cq_left(void **state)
{
	struct endpoint *end;

	set("max-cqs", "8");
	end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = 512, .recv_wr = 512,
							.one_cq = true, .cq_entries = 512));
	for (struct ibv_cq *cq; (cq = ibv_create_cq(end->context, 1, NULL, NULL, 0));)
		own(cq);
	assert_int_equal(errno, EPROTO);
	for (int i = 0; i < 4; i++) {
		struct endpoint *sibling = connect_to_itself(create_sibling(end));

		receive_unpolled(sibling, 500);
		expect_run(end->recv_cq, 0, 500, IBV_WC_SUCCESS);
	}
}

static void expect_a_turn_for(int quiet, int first_batch, int batch)
{
	const unsigned int backlog = 64;
	struct endpoint *ends[RINGS];
	struct ibv_cq *cq = spread_over_rings(ends, .send_wr = 1024, .recv_wr = 2 * backlog);
	const struct endpoint *busy = ends[(quiet + 1) % RINGS];
	unsigned int passed = 0;
	struct ibv_wc wcs[16];

	receive_unpolled(busy, backlog);
	assert_int_equal(ibv_poll_cq(cq, first_batch, wcs), first_batch);
	assert_int_equal(wcs->status, IBV_WC_SUCCESS);
	assert_int_equal(wcs->wr_id, 0);
	receive_unpolled(ends[quiet], 1);
	for (bool found = false; !found; receive_unpolled(busy, batch)) {
		assert_int_equal(ibv_poll_cq(cq, batch, wcs), batch);
		for (int i = 0; i < batch; i++)
			found |= wcs[i].qp_num == ends[quiet]->qp->qp_num;
		passed += batch;
		assert_in_range(passed, 1, backlog);
	}
}

/* If all polls are of one size, each may be filled by the CQEs of a single load fence. */
static void rings_take_turns_however_busy_one_is(void **state)
{
	for (int batch = 1; batch <= 16; batch *= 4) {
		for (int quiet = 0; quiet < RINGS; quiet++) {
			expect_a_turn_for(quiet, 1, batch);
			expect_a_turn_for(quiet, batch, batch);
		}
	}
}

static void one_poll_takes_from_every_ring_through_either_api(void **state)
{
	struct endpoint *ends[RINGS] = { prepare_endpoint(open_rnic(0), QP_OPTIONS()) };
	struct ibv_cq_ex *cq = create_extended_cq(ends[0]->context, 16, 0);
	struct ibv_wc wcs[16];

	ends[0]->recv_cq = ibv_cq_ex_to_cq(cq);
	add_qp(ends[0]);
	connect_to_itself(ends[0]);
	for (int i = 1; i < RINGS; i++)
		ends[i] = fill_the_ring_of(ends[i - 1]);
	for (unsigned int busy = 1; busy < 2 << RINGS; busy++) {
		int expected = 0;

		for (int i = 0; i < RINGS; i++) {
			if (busy & 1 << i) {
				receive_unpolled(ends[i], 2);
				expected += 2;
			}
		}
		assert_int_equal(busy >> RINGS ? poll_extended(cq, COUNT_OF(wcs), wcs)
					       : ibv_poll_cq(ends[0]->recv_cq, COUNT_OF(wcs), wcs),
				 expected);
	}
}

/* Every receive completes and every QP fails before the first poll. */
static void fill_and_fail(int completions, uint32_t depth, bool one_cq)
{
	struct endpoint *base = prepare_endpoint(
		open_rnic(0), QP_OPTIONS(.send_wr = depth, .recv_wr = depth, .one_cq = one_cq,
					 .cq_entries = completions));

	for (int left = completions; left; left -= depth) {
		struct endpoint *end = connect_to_itself(create_sibling(base));

		receive_unpolled(end, depth);
		move_to_state(end, IBV_QPS_ERR);
	}
	for (int i = 0; i < completions; i++)
		assert_int_equal(await_completion(base->recv_cq).status, IBV_WC_SUCCESS);
	expect_no_completion(base->recv_cq);
}

static void cqs_as_large_as_the_firmwares_largest_ring_and_larger_can_be_filled(void **state)
{
	set("max-cq-entries", "2048");
	standin_hold(true);
	for (int completions = 2048; completions <= 4096; completions *= 2) {
		fill_and_fail(completions, 128, true);
		fill_and_fail(completions, 1024, false);
		fill_and_fail(completions, 2048, true);
	}
}

static void a_cq_that_was_resized_holds_what_its_old_and_new_qps_were_granted(void **state)
{
	for (uint32_t asked = 96; asked <= 128; asked += 16) {
		struct endpoint *ends[2] = { create_endpoint(0, .send_wr = 128, .recv_wr = asked,
							     .one_cq = true, .cq_entries = asked) };
		struct ibv_cq *cq = ends[0]->recv_cq;
		uint32_t granted = ends[0]->cap.max_recv_wr;

		assert_int_equal(ibv_resize_cq(cq, 2 * granted), 0);
		assert_true(cq->cqe >= 2 * (int)granted);
		ends[1] = create_sibling(ends[0]);
		connect_to_itself(ends[0]);
		connect_to_itself(ends[1]);
		receive_unpolled(ends[0], granted);
		receive_unpolled(ends[1], granted);
		for (uint32_t i = 0; i < 2 * granted; i++)
			assert_int_equal(await_completion(cq).status, IBV_WC_SUCCESS);
	}
}

static void grow_under_deeper_qps(uint32_t created, uint32_t resized, unsigned int siblings)
{
	struct endpoint *end = create_endpoint(0, .send_wr = 2048, .recv_wr = 2048, .one_cq = true,
					       .cq_entries = created);
	struct ibv_cq *cq = end->recv_cq;

	while (siblings--)
		create_sibling(end);
	assert_int_equal(ibv_resize_cq(cq, resized), 0);
	assert_int_equal(cq->cqe, resized);
	receive_unpolled(connect_to_itself(end), resized);
	move_to_state(end, IBV_QPS_ERR);
	for (uint32_t i = 0; i < resized; i++)
		assert_int_equal(await_completion(cq).status, IBV_WC_SUCCESS);
}

/* Each pair is the least and the most `cqe` that share a power of two, with the margin. */
static void a_cq_under_deeper_qps_grows_to_four_fifths_of_its_power_of_two(void **state)
{
	static const uint32_t sizes[][2] = {
		{ 1, 64 }, { 65, 192 }, { 193, 410 }, { 411, 819 }, { 820, 1639 },
	};

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		grow_under_deeper_qps(sizes[i][0], sizes[i][1], 0);
		grow_under_deeper_qps(sizes[i][0], sizes[i][1], 30);
	}
}

static void a_resize_is_allowed_under_a_crowd_in_the_firmwares_largest_ring(void **state)
{
	struct endpoint *end;

	set("max-cq-entries", "2048");
	end = create_endpoint(0, .recv_wr = 64, .one_cq = true, .cq_entries = 820);
	/* This shows the provider where the limit is. */
	create_cq(end->context, 4096);
	for (int i = 0; i < 200; i++)
		create_sibling(end);
	assert_int_equal(ibv_resize_cq(end->recv_cq, 1639), 0);
}

static void deep_qps_share_the_firmwares_largest_ring_though_it_has_no_room_to_resize(void **state)
{
	struct endpoint *end;

	set("max-cq-entries", "2048");
	end = create_endpoint(0, .recv_wr = 2048, .one_cq = true, .cq_entries = 1700);
	for (int i = 0; i < 10; i++)
		assert_int_equal(ring_of(create_sibling(end)), ring_of(end));
}

/* Returns how much more is pinned afterwards. */
static uint64_t add_qp_within(struct endpoint *end, uint64_t bytes)
{
	uint64_t pinned = standin_pinned_bytes();

	standin_limit_locked_memory(pinned + bytes);
	add_qp(end);
	standin_limit_locked_memory(STANDIN_UNLIMITED);
	return standin_pinned_bytes() - pinned;
}

/* As `spare` grows, the limit is met by the CQ's larger ring, and then by the QP's own. */
static void short_of_locked_memory_a_qp_does_without_room_to_resize(void **state)
{
	const uint64_t larger_ring_bytes = 2048 * CQE_BYTES;
	struct ibv_context *context = open_rnic(0);
	struct qp_options options = QP_OPTIONS(.recv_wr = 1024, .one_cq = true, .cq_entries = 2048);
	uint64_t qp_bytes = add_qp_within(prepare_endpoint(context, options), UINT32_MAX);

	options.cq_entries = 1000;
	for (uint64_t spare = 0; spare < larger_ring_bytes; spare += larger_ring_bytes / 8) {
		struct endpoint *end = prepare_endpoint(context, options);

		for (int qps = 0; qps < 2; qps++) {
			assert_int_equal(add_qp_within(end, qp_bytes + spare), qp_bytes);
			expect_traffic(connect_to_itself(end));
		}
	}
}

/* The second QP needs a new ring, which is larger if it is to leave room for a resize. */
static void more_locked_memory_never_costs_a_qp(void **state)
{
	struct ibv_context *context = open_rnic(0);
	bool fitted = false;

	for (uint64_t spare = 0; spare <= 512 << 10; spare += 8 << 10) {
		struct endpoint *end =
			prepare_endpoint(context, QP_OPTIONS(.one_cq = true, .cq_entries = 16));
		struct ibv_qp_init_attr attr = qp_init_attr(end);
		struct ibv_qp *qp;

		add_qp(end);
		assert_int_equal(ibv_resize_cq(end->recv_cq, 900), 0);
		attr.cap.max_recv_wr = 1024;
		standin_limit_locked_memory(standin_pinned_bytes() + spare);
		qp = ibv_create_qp(end->pd, &attr);
		standin_limit_locked_memory(STANDIN_UNLIMITED);
		assert_true(qp || !fitted);
		fitted = qp;
		if (qp)
			assert_int_equal(ibv_destroy_qp(qp), 0);
	}
	assert_true(fitted);
}

static void a_ud_queue_books_only_the_receives_that_the_adapter_holds(void **state)
{
	const uint32_t window = 2048;
	struct endpoint *client, *server;

	set("kernel", "7.3-ud");
	set("max-cq-entries", "2048");
	client = connect_pair(.type = IBV_QPT_UD, .send_wr = window, .recv_wr = 2 * window);
	server = client->peer;
	assert_int_equal(server->cap.max_recv_wr, 2 * window);
	post_recvs(server, 2 * window, .length = GRH_BYTES + 64);
	for (uint32_t first = 0; first < 2 * window; first += window) {
		post_sends(client, window);
		run_device();
		expect_run(client->send_cq, 0, window, IBV_WC_SUCCESS);
		expect_run(server->recv_cq, first, window, IBV_WC_SUCCESS);
	}
}

static void a_resize_that_the_rings_cannot_honour_is_refused_and_changes_nothing(void **state)
{
	struct endpoint *end = create_endpoint(0, .recv_wr = 1024, .cq_entries = 32);

	assert_int_equal(ibv_resize_cq(end->recv_cq, 1024), EOPNOTSUPP);
	assert_int_equal(end->recv_cq->cqe, 32);
	expect_traffic(connect_to_itself(end));
	destroy(end->qp);
	assert_int_equal(ibv_resize_cq(end->recv_cq, 1024), 0);
}

/* The program may count on the whole CQ again, though the QP's CQEs were never read. */
static void a_qp_that_leaves_an_oversubscribed_cq_gives_back_the_room_of_its_cqes(void **state)
{
	const uint32_t depth = 400;
	struct endpoint *base = prepare_endpoint(
		open_rnic(0), QP_OPTIONS(.send_wr = depth, .recv_wr = depth, .cq_entries = depth));
	struct endpoint *ends[3];

	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		ends[i] = connect_to_itself(create_sibling(base));
		assert_int_equal(ring_of(ends[i]), ring_of(ends[0]));
	}
	/* In a larger ring the room would never be missed. */
	assert_true(standin_qp_cq_queue(ends[0]->qp, false).size < 2 * depth * CQE_BYTES);
	receive_unpolled(ends[0], depth);
	destroy(ends[0]->qp);
	receive_unpolled(ends[1], depth);
	move_to_state(ends[1], IBV_QPS_RESET);
	receive_unpolled(ends[2], depth);
	expect_run(base->recv_cq, 0, depth, IBV_WC_SUCCESS);
	expect_no_completion(base->recv_cq);
}

static void qps_that_come_and_go_pin_no_more_and_more_rings(void **state)
{
	struct endpoint *ends[RINGS];
	uint64_t pinned;

	spread_over_rings(ends);
	pinned = standin_pinned_bytes();
	for (int i = 0; i < 100; i++) {
		struct endpoint *end = ends[i % RINGS];

		receive_unpolled(end, 16);
		destroy(end->qp);
		add_qp(end);
		connect_to_itself(end);
	}
	assert_int_equal(standin_pinned_bytes(), pinned);
	expect_traffic(ends[0]);
}

/* No asynchronous event is read, and the send CQ, which has the error, is never polled. */
static void fail_in_the_send_cq(const struct endpoint *end)
{
	standin_tolerate("memory-key");
	post_recv(end, .wr_id = 1);
	post_send(end, .opcode = IBV_WR_RDMA_WRITE, .offset = end->options.buffer_bytes);
	standin_step();
}

static void an_empty_poll_finds_a_failure_in_any_other_cq(void **state)
{
	struct endpoint *ends[10] = { connect_to_itself(create_endpoint(0)) };
	struct ibv_wc wc;

	for (size_t count = 1; count < COUNT_OF(ends); count++) {
		ends[count] = allocate(sizeof(**ends));
		*ends[count] = *ends[0];
		ends[count]->send_cq = create_cq(ends[0]->context, 16);
		for (size_t i = 0; i < count; i++) {
			int polled = 0;

			fail_in_the_send_cq(ends[i]);
			for (size_t polls = 0; !polled && polls < count; polls++)
				polled = ibv_poll_cq(ends[i]->recv_cq, 1, &wc);
			assert_int_equal(polled, 1);
			assert_int_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
			reset_and_reconnect(ends[i]);
		}
		add_qp(ends[count]);
		connect_to_itself(ends[count]);
	}
}

static void a_cq_that_is_never_empty_finds_a_failure_in_another(void **state)
{
	struct endpoint *busy = connect_to_itself(create_endpoint(0, .send_wr = 2048));
	struct endpoint *failing = connect_to_itself(create_sibling(busy));
	struct ibv_wc wc = {};

	fail_in_the_send_cq(failing);
	for (int polls = 0; !wc.status; polls++) {
		assert_in_range(polls, 0, 1024);
		receive_unpolled(busy, 1);
		assert_int_equal(ibv_poll_cq(busy->recv_cq, 1, &wc), 1);
	}
	assert_int_equal(wc.qp_num, failing->qp->qp_num);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_arm_wakes_for_a_completion_or_a_flush_in_any_ring),
		TEST(an_arm_stands_while_the_first_ring_is_replaced_and_others_are_added),
		TEST(an_arm_that_a_flush_could_not_wake_stands_for_a_new_ring),
		TEST(an_arm_inside_any_command_that_replaces_the_first_ring_stands),
		TEST(a_destroy_waits_for_the_events_of_all_rings_and_withdraws_the_unread),
		TEST(a_destroy_that_is_refused_at_any_ring_leaves_a_cq_that_works),
		TEST(a_cq_with_a_qp_in_its_last_ring_alone_is_busy),
		TEST(each_allocation_and_command_may_fail_while_a_ring_is_added),
		TEST(qps_share_the_rings_that_there_are_when_the_adapter_has_no_cq_left),
		TEST(rings_take_turns_however_busy_one_is),
		TEST(one_poll_takes_from_every_ring_through_either_api),
		TEST(cqs_as_large_as_the_firmwares_largest_ring_and_larger_can_be_filled),
		TEST(a_cq_that_was_resized_holds_what_its_old_and_new_qps_were_granted),
		TEST(a_cq_under_deeper_qps_grows_to_four_fifths_of_its_power_of_two),
		TEST(a_resize_is_allowed_under_a_crowd_in_the_firmwares_largest_ring),
		TEST(deep_qps_share_the_firmwares_largest_ring_though_it_has_no_room_to_resize),
		TEST(short_of_locked_memory_a_qp_does_without_room_to_resize),
		TEST(more_locked_memory_never_costs_a_qp),
		TEST(a_ud_queue_books_only_the_receives_that_the_adapter_holds),
		TEST(a_resize_that_the_rings_cannot_honour_is_refused_and_changes_nothing),
		TEST(a_qp_that_leaves_an_oversubscribed_cq_gives_back_the_room_of_its_cqes),
		TEST(qps_that_come_and_go_pin_no_more_and_more_rings),
		TEST(an_empty_poll_finds_a_failure_in_any_other_cq),
		TEST(a_cq_that_is_never_empty_finds_a_failure_in_another),
	};

	watch_heap();
	return RUN_WITH_INTRUDERS(tests, argv);
}
