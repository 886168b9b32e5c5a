// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A verb is stopped after each of its instructions in turn, and another thread calls a second verb
 * there. With PREEMPTION_PLACES=N it is stopped at no more than N places, evenly spaced.
 */
#include <inttypes.h>

#include "heap.h"
#include "instructions.h"
#include "intruder.h"
#include "polls.h"
#include "support/connection.h"
#include "tally.h"

struct race {
	void (*arrange)(void);
	intrusion_fn *stopped, *intruding;
	void (*check)(void);
};

static struct endpoint *base;

/* Made anew for each instruction */
static struct scene {
	struct endpoint end; /* connected to itself */
	struct endpoint neighbour;
	struct tally sends, receives;
} scene;

static void start_the_other_verb(void *race)
{
	start_intruder(((struct race *)race)->intruding, NULL);
}

static void create_cqs(int entries, uint32_t flags)
{
	scene.sends.cq = ibv_cq_ex_to_cq(create_extended_cq(base->context, entries, flags));
	scene.receives.cq = ibv_cq_ex_to_cq(create_extended_cq(base->context, entries, flags));
	scene.end = *base;
	scene.end.send_cq = scene.sends.cq;
	scene.end.recv_cq = scene.receives.cq;
	scene.neighbour = scene.end;
}

static void clear_the_scene(void)
{
	take_async_events(base->context, IBV_EVENT_QP_FATAL);
	if (scene.end.qp)
		destroy(scene.end.qp);
	if (scene.neighbour.qp)
		destroy(scene.neighbour.qp);
	if (scene.sends.cq)
		destroy_with_channel(scene.sends.cq);
	destroy_with_channel(scene.receives.cq);
	scene = (struct scene){};
}

static void preempt_everywhere(struct race race)
{
	const char *places = getenv("PREEMPTION_PLACES");
	uint64_t length, stride = 1;

	standin_tolerate("memory-key");
	base = prepare_endpoint(open_rnic(0), QP_OPTIONS(.buffer_bytes = 4096));
	race.arrange();
	length = count_provider_instructions(race.stopped, NULL);
	race.intruding(NULL);
	race.check();
	clear_the_scene();
	assert_int_not_equal(length, 0);
	if (places)
		stride += length / (strtoul(places, NULL, 10) ?: 1);
	print_message("%" PRIu64 " instructions, in steps of %" PRIu64 "\n", length, stride);

	for (uint64_t place = stride / 2; place < length; place += stride) {
		race.arrange();
		if (pause_after_instructions(place, start_the_other_verb, race.stopped, &race))
			join_intruder();
		else
			race.intruding(NULL);
		race.check();
		clear_the_scene();
	}
}

#define RACE(...) preempt_everywhere((struct race){ __VA_ARGS__ })

/* The verbs */

static void poll_receives(void *unused)
{
	tally_poll(&scene.receives);
}

static void poll_sends(void *unused)
{
	tally_poll(&scene.sends);
}

static void post_a_receive(void *unused)
{
	post_recv(&scene.end, .wr_id = scene.receives.posted++);
}

static void post_a_write(void *unused)
{
	post_send(&scene.end, .wr_id = scene.sends.posted++, .opcode = IBV_WR_RDMA_WRITE);
}

static void arm_for_receives(void *unused)
{
	assert_int_equal(ibv_req_notify_cq(scene.receives.cq, 0), 0);
}

/* What a program does before it sleeps */
static void arm_and_poll(struct tally *tally)
{
	take_cq_events(tally->cq);
	assert_int_equal(ibv_req_notify_cq(tally->cq, 0), 0);
	tally_poll(tally);
}

static void prepare_both_sleepers(void *unused)
{
	arm_and_poll(&scene.sends);
	arm_and_poll(&scene.receives);
}

static void prepare_to_sleep_on_receives(void *unused)
{
	arm_and_poll(&scene.receives);
}

static void connect_the_qp(void *unused)
{
	add_qp(&scene.end);
	connect_endpoints(&scene.end, &scene.end);
}

static void connect_a_neighbour(void *unused)
{
	add_qp(&scene.neighbour);
	connect_endpoints(&scene.neighbour, &scene.neighbour);
}

static void connect_a_deep_neighbour(void *unused)
{
	scene.neighbour.options.recv_wr = 64;
	connect_a_neighbour(NULL);
}

static void move_to_err(void *unused)
{
	move_to_state(&scene.end, IBV_QPS_ERR);
}

static void reset_and_connect(void *unused)
{
	move_to_state(&scene.end, IBV_QPS_RESET);
	connect_endpoints(&scene.end, &scene.end);
}

static void destroy_the_qp_and_its_send_cq(void *unused)
{
	destroy(scene.end.qp);
	destroy_with_channel(scene.sends.cq);
	scene.end.qp = NULL;
	scene.sends.cq = NULL;
}

/* What is there before */

static void arrange_a_qp(void)
{
	create_cqs(64, 0);
	connect_the_qp(NULL);
}

static void receive_unpolled(void)
{
	post_a_receive(NULL);
	post_send(&scene.end, .flags = 0);
	standin_step();
}

static void arrange_an_unpolled_receive(void)
{
	arrange_a_qp();
	receive_unpolled();
}

static void arrange_an_unpolled_receive_on_a_single_threaded_cq(void)
{
	create_cqs(64, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	connect_the_qp(NULL);
	receive_unpolled();
}

static void arrange_cqs_too_small_for_their_first_qp(void)
{
	create_cqs(64, 0);
	scene.end.options.recv_wr = 64;
}

/* The poll of its first receive rings for its last, which the adapter had no room for. */
static void arrange_a_datagram_on_a_qp_deeper_than_the_adapter(void)
{
	struct ibv_device_attr device;

	assert_int_equal(ibv_query_device(base->context, &device), 0);
	create_cqs(64, 0);
	scene.end.options.type = IBV_QPT_UD;
	scene.end.options.recv_wr = scene.receives.posted = device.max_qp_wr + 1;
	connect_the_qp(NULL);
	post_recvs(&scene.end, scene.receives.posted, .length = 200);
	post_send(&scene.end, .flags = 0);
	standin_step();
	destroy(scene.end.ah);
}

/* The adapter reports it on the send CQ alone. */
static void arrange_an_unpolled_failure(void)
{
	arrange_a_qp();
	post_send(&scene.end, .wr_id = scene.sends.posted++, .opcode = IBV_WR_RDMA_WRITE,
		  .offset = base->options.buffer_bytes);
	standin_step();
}

static void arrange_an_unpolled_failure_and_a_receive(void)
{
	arrange_an_unpolled_failure();
	post_a_receive(NULL);
}

static void arrange_a_waiting_receive(void)
{
	arrange_a_qp();
	post_a_receive(NULL);
}

/* What must hold afterwards */

static bool is_complete(const struct tally *tally)
{
	return tally->succeeded + tally->failed == tally->posted;
}

static void expect_the_receive_to_have_been_polled(void)
{
	assert_int_equal(scene.receives.succeeded, 1);
	tally_drain(&scene.receives);
}

/* A sleeper polls only after an event. */
static void expect_a_sleeper_to_get_all(struct tally *tally)
{
	while (!is_complete(tally)) {
		standin_step();
		assert_int_not_equal(take_cq_events(tally->cq), 0);
		arm_and_poll(tally);
	}
	tally_drain(tally);
}

static void expect_the_receives_sleeper_to_get_all(void)
{
	expect_a_sleeper_to_get_all(&scene.receives);
}

static void expect_both_sleepers_to_get_all(void)
{
	expect_a_sleeper_to_get_all(&scene.sends);
	expect_a_sleeper_to_get_all(&scene.receives);
}

static void expect_a_wake_for_a_new_receive(void)
{
	receive_unpolled();
	expect_the_receives_sleeper_to_get_all();
}

static void expect_a_wake_for_the_neighbour(void)
{
	post_recv(&scene.neighbour, .wr_id = scene.receives.posted++);
	post_send(&scene.neighbour, .flags = 0);
	expect_the_receives_sleeper_to_get_all();
}

static void expect_a_qp_that_works(void)
{
	expect_no_completion(scene.sends.cq);
	expect_no_completion(scene.receives.cq);
	expect_traffic(&scene.end);
}

static void expect_an_empty_receive_cq(void)
{
	expect_no_completion(scene.receives.cq);
}

/* Several, so that the CQ's tables grow too */
static void create_and_destroy_neighbours(void *unused)
{
	struct ibv_qp *qps[4];

	for (size_t i = 0; i < COUNT_OF(qps); i++) {
		add_qp(&scene.neighbour);
		qps[i] = scene.neighbour.qp;
	}
	for (size_t i = 0; i < COUNT_OF(qps); i++)
		destroy(qps[i]);
	scene.neighbour.qp = NULL;
}

static void a_poll_of_a_single_threaded_cq_survives_the_creation_of_qps(void **state)
{
	RACE(arrange_an_unpolled_receive_on_a_single_threaded_cq, poll_receives,
	     create_and_destroy_neighbours, expect_the_receive_to_have_been_polled);
}

/* A QP that leaves RESET reads the ring, and keeps what it finds for the next poll. */
static void a_poll_misses_no_completion_that_another_verb_takes_out_of_the_ring(void **state)
{
	RACE(arrange_an_unpolled_receive, poll_receives, connect_a_neighbour,
	     expect_the_receive_to_have_been_polled);
}

static void an_arm_and_a_poll_survive_the_replacement_of_the_first_ring(void **state)
{
	RACE(arrange_cqs_too_small_for_their_first_qp, prepare_to_sleep_on_receives, connect_the_qp,
	     expect_a_wake_for_a_new_receive);
}

static void an_arm_covers_a_ring_that_is_added_meanwhile(void **state)
{
	RACE(arrange_a_qp, arm_for_receives, connect_a_deep_neighbour,
	     expect_a_wake_for_the_neighbour);
}

static void a_post_that_meets_a_failure_wakes_a_sleeper_and_is_flushed(void **state)
{
	RACE(arrange_an_unpolled_failure, post_a_write, prepare_both_sleepers,
	     expect_both_sleepers_to_get_all);
	RACE(arrange_an_unpolled_failure, post_a_receive, prepare_both_sleepers,
	     expect_both_sleepers_to_get_all);
}

static void post_both(void *unused)
{
	post_a_write(NULL);
	post_a_receive(NULL);
}

static void a_failure_that_meets_a_post_wakes_a_sleeper_and_flushes_it(void **state)
{
	RACE(arrange_an_unpolled_failure, prepare_both_sleepers, post_both,
	     expect_both_sleepers_to_get_all);
}

static void a_thread_that_goes_to_sleep_misses_no_flush_from_another(void **state)
{
	RACE(arrange_a_waiting_receive, prepare_to_sleep_on_receives, move_to_err,
	     expect_the_receives_sleeper_to_get_all);
	RACE(arrange_an_unpolled_failure_and_a_receive, prepare_to_sleep_on_receives, poll_sends,
	     expect_the_receives_sleeper_to_get_all);
}

static void a_failure_that_is_polled_during_a_reset_spares_the_next_connection(void **state)
{
	RACE(arrange_an_unpolled_failure_and_a_receive, poll_receives, reset_and_connect,
	     expect_a_qp_that_works);
}

static void a_poll_that_looks_at_the_other_cq_survives_its_destruction(void **state)
{
	RACE(arrange_a_qp, poll_receives, destroy_the_qp_and_its_send_cq,
	     expect_an_empty_receive_cq);
	RACE(arrange_an_unpolled_failure_and_a_receive, poll_receives,
	     destroy_the_qp_and_its_send_cq, expect_an_empty_receive_cq);
}

/* The referee reports a doorbell for a queue that is gone. */
static void a_poll_rings_for_no_receive_of_a_destroyed_qp(void **state)
{
	set("kernel-ud", "yes");
	RACE(arrange_a_datagram_on_a_qp_deeper_than_the_adapter, poll_receives,
	     destroy_the_qp_and_its_send_cq, expect_an_empty_receive_cq);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_poll_of_a_single_threaded_cq_survives_the_creation_of_qps),
		TEST(a_poll_misses_no_completion_that_another_verb_takes_out_of_the_ring),
		TEST(an_arm_and_a_poll_survive_the_replacement_of_the_first_ring),
		TEST(an_arm_covers_a_ring_that_is_added_meanwhile),
		TEST(a_post_that_meets_a_failure_wakes_a_sleeper_and_is_flushed),
		TEST(a_failure_that_meets_a_post_wakes_a_sleeper_and_flushes_it),
		TEST(a_thread_that_goes_to_sleep_misses_no_flush_from_another),
		TEST(a_failure_that_is_polled_during_a_reset_spares_the_next_connection),
		TEST(a_poll_that_looks_at_the_other_cq_survives_its_destruction),
		TEST(a_poll_rings_for_no_receive_of_a_destroyed_qp),
	};

	watch_heap();
	return RUN_WITH_INTRUDERS(tests, argv);
}
