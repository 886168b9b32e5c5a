// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An armed CQ never loses an event. Events that come with no completion are allowed. */
#include "suite.h"

#define BURST 64
/* More than 8 laps of a small ring, which is where a MANA's arm index wraps. */
#define MANY_BURSTS 20

static struct pair open_quiet_pair(uint32_t depth)
{
	struct pair pair = open_pair(.sends = depth, .receives = depth, .cqe = depth);

	use_up_first_events(pair);
	return pair;
}

static void check_woken_for(struct pair_end *near, enum side side, struct expectation wanted)
{
	struct ibv_wc wc = sleep_until_completion(near, side);

	check_completion(near, &wc, wanted);
}

/* The receive CQ must be armed already. It is armed again afterwards. */
static void check_a_message_wakes(struct pair pair, uint32_t flags)
{
	order_recv(pair.near, .wr_id = 77);
	order_send(pair.far, .flags = flags);
	check_woken_for(pair.near, RECV_SIDE, (struct expectation){ 77, .opcode = IBV_WC_RECV });
	expect_send(pair.far, .wr_id = 0);
}

static void check_a_write_wakes(struct pair pair)
{
	order_write(pair.near, .wr_id = 78, .length = 8);
	check_woken_for(pair.near, SEND_SIDE,
			(struct expectation){ 78, .opcode = IBV_WC_RDMA_WRITE });
}

static void each_completion_wakes_a_sleeper(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	arm(pair.near, SEND_SIDE);
	arm(pair.near, RECV_SIDE);
	for (int round = 0; round < 5; round++) {
		check_a_message_wakes(pair, 0);
		check_a_write_wakes(pair);
	}
}

static void a_signaled_send_behind_unsignaled_ones_wakes_a_sleeper(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	arm(pair.near, SEND_SIDE);
	for (int round = 0; round < 3; round++) {
		order_write(pair.near, .length = 3000, .count = 4, .options = UNSIGNALED);
		check_a_write_wakes(pair);
	}
}

static void one_arm_raises_one_event(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	arm(pair.near, RECV_SIDE);
	deliver(pair.far, pair.near, 1);
	await_event(pair.near, RECV_SIDE);
	deliver(pair.far, pair.near, 3);
	settle();
	check(!take_events(pair.near, RECV_SIDE));
}

static void arming_twice_loses_no_event(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	for (int round = 0; round < 3; round++) {
		for (int again = 0; again < 3; again++) {
			arm(pair.near, RECV_SIDE);
			arm(pair.near, SEND_SIDE);
		}
		check_a_message_wakes(pair, 0);
		check_a_write_wakes(pair);
	}
}

/* Arms, and discards any event that is not for a later completion. */
static void arm_afresh(struct pair_end *near, enum side side)
{
	settle();
	take_events(near, side);
	arm(near, side);
}

static void an_arm_after_many_laps_without_one_loses_no_event(void)
{
	struct pair pair = open_quiet_pair(BURST);

	for (int burst = 0; burst < MANY_BURSTS; burst++)
		deliver(pair.far, pair.near, BURST);
	arm_afresh(pair.near, RECV_SIDE);
	check_a_message_wakes(pair, 0);
}

static void arms_keep_working_for_many_laps(void)
{
	struct pair pair = open_quiet_pair(BURST);

	for (int burst = 0; burst < MANY_BURSTS; burst++) {
		arm(pair.near, RECV_SIDE);
		deliver(pair.far, pair.near, BURST);
		await_event(pair.near, RECV_SIDE);
	}
}

/* An event for what was still unpolled at the arm is allowed, and is answered with a new arm. */
static void answer_early_event(struct pair_end *near, enum side side)
{
	settle();
	if (take_events(near, side))
		arm(near, side);
}

static void an_arm_after_a_partial_poll_loses_no_event(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	order_recv(pair.near, .count = 4);
	order_send(pair.far, .count = 4);
	order_write(pair.near, .length = 8, .count = 4);
	expect_send(pair.far, .count = 4);
	expect_recv(pair.near, .wr_id = 0);
	expect_write(pair.near, .wr_id = 0);
	arm_afresh(pair.near, RECV_SIDE);
	arm_afresh(pair.near, SEND_SIDE);
	expect_recv(pair.near, .wr_id = 1, .count = 3);
	expect_write(pair.near, .wr_id = 1, .count = 3);
	answer_early_event(pair.near, RECV_SIDE);
	answer_early_event(pair.near, SEND_SIDE);
	check_a_message_wakes(pair, 0);
	check_a_write_wakes(pair);
}

static void a_solicited_only_arm_wakes_for_a_solicited_message(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	check_ok(ibv_req_notify_cq(pair.near->cq[RECV_SIDE], 1));
	check_a_message_wakes(pair, IBV_SEND_SOLICITED);
}

/* The flush is owed in any case; only the event depends on a late arm. */
static void check_flush_wakes(struct pair_end *near, enum side side)
{
	struct expectation flushed = { FLUSHED, .opcode = side == RECV_SIDE ? IBV_WC_RECV : 0 };

	if (traits.no_late_arm) {
		accept_weaker(NO_LATE_ARM_PROMISE);
		await_completions(near, flushed);
	} else {
		check_woken_for(near, side, flushed);
	}
}

static void polling_an_error_wakes_the_sleeper_on_the_other_cq(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	order_recv(pair.near, .wr_id = 0);
	arm(pair.near, RECV_SIDE);
	order_write(pair.near, .length = 8, .options = BAD_RKEY);
	expect_write(pair.near, .status = IBV_WC_REM_ACCESS_ERR);
	check_flush_wakes(pair.near, RECV_SIDE);
}

static void a_failed_request_wakes_the_sleeper_on_its_own_cq(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	arm(pair.near, SEND_SIDE);
	order_write(pair.near, .length = 8, .options = BAD_RKEY);
	if (traits.no_error_cqes) {
		accept_weaker(NO_ERROR_CQES_PROMISE);
		check_flush_wakes(pair.near, SEND_SIDE);
	} else {
		check_woken_for(pair.near, SEND_SIDE,
				(struct expectation){ .status = IBV_WC_REM_ACCESS_ERR });
	}
}

/* On CQs that have never had a completion, as when a connection fails at its start. */
static void a_modify_to_err_wakes_the_sleepers_on_both_cqs(void)
{
	struct pair pair = open_pair();

	order_send(pair.near, .wr_id = 0);
	order_recv(pair.near, .wr_id = 0);
	arm(pair.near, SEND_SIDE);
	arm(pair.near, RECV_SIDE);
	move_to(pair.near, IBV_QPS_ERR);
	check_flush_wakes(pair.near, SEND_SIDE);
	check_flush_wakes(pair.near, RECV_SIDE);
}

static void each_drain_marker_wakes_a_sleeper(void)
{
	struct pair pair = open_quiet_pair(DEFAULT_DEPTH);

	move_to(pair.near, IBV_QPS_ERR);
	for (int round = 0; round < 4; round++) {
		arm_afresh(pair.near, SEND_SIDE);
		order_send(pair.near, .wr_id = 0);
		check_flush_wakes(pair.near, SEND_SIDE);
	}
}

const struct test_case event_cases[] = {
	CASE(each_completion_wakes_a_sleeper),
	CASE_UC(each_completion_wakes_a_sleeper),
	CASE_ALL_EXTENDED(each_completion_wakes_a_sleeper),
	CASE(a_signaled_send_behind_unsignaled_ones_wakes_a_sleeper),
	CASE(one_arm_raises_one_event),
	CASE(arming_twice_loses_no_event),
	CASE(an_arm_after_many_laps_without_one_loses_no_event),
	CASE(arms_keep_working_for_many_laps),
	CASE(an_arm_after_a_partial_poll_loses_no_event),
	CASE(a_solicited_only_arm_wakes_for_a_solicited_message),
	CASE(polling_an_error_wakes_the_sleeper_on_the_other_cq),
	CASE(a_failed_request_wakes_the_sleeper_on_its_own_cq),
	CASE(a_modify_to_err_wakes_the_sleepers_on_both_cqs),
	CASE(each_drain_marker_wakes_a_sleeper),
	{},
};
