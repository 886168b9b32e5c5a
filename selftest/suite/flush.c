// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Leaving service: the error state flushes, RESET forgets, and a destroyed QP is gone. */
#include "suite.h"

static void a_modify_to_err_flushes_5_sends_and_4_receives_in_order(void)
{
	struct pair pair = open_pair();

	/* The far end has no receive, so the sends stay outstanding. */
	order_send(pair.near, .length = 8, .count = 5);
	order_recv(pair.near, .length = 8, .count = 4);
	move_to(pair.near, IBV_QPS_ERR);
	expect_send(pair.near, .count = 5, FLUSHED);
	expect_recv(pair.near, .count = 4, FLUSHED);
	expect_idle(pair.near);
}

static void a_modify_to_err_keeps_completions_that_were_already_there(void)
{
	struct pair pair = open_pair();

	order_recv(pair.near, .count = 4);
	order_send(pair.far, .count = 2);
	expect_send(pair.far, .count = 2);
	settle();
	move_to(pair.near, IBV_QPS_ERR);
	expect_recv(pair.near, .count = 2);
	expect_recv(pair.near, .wr_id = 2, .count = 2, FLUSHED);
	expect_idle(pair.near);
}

static void receives_posted_in_init_are_flushed(void)
{
	struct pair pair = unconnected_pair();

	move_to(pair.near, IBV_QPS_INIT);
	order_recv(pair.near, .count = 3);
	move_to(pair.near, IBV_QPS_ERR);
	expect_recv(pair.near, .count = 3, FLUSHED);
	expect_idle(pair.near);
}

static void a_send_posted_in_err_is_accepted_and_flushed(void)
{
	struct pair pair = open_pair();

	fill(pair.near, .length = 8, .pattern = 1);
	move_to(pair.near, IBV_QPS_ERR);
	/* More than the queue holds, as each flush must free its slot. */
	for (uint64_t wr_id = 0; wr_id < 3 * DEFAULT_DEPTH; wr_id++) {
		order_write(pair.near, .wr_id = wr_id, .length = 8,
			    .options = wr_id % 2 ? UNSIGNALED : 0);
		expect_write(pair.near, .wr_id = wr_id, FLUSHED);
	}
	expect_idle(pair.near);
	expect_bytes(pair.far, .length = 8);
}

static void a_receive_posted_in_err_is_accepted_and_flushed(void)
{
	struct pair pair = open_pair();

	move_to(pair.near, IBV_QPS_ERR);
	settle();
	for (uint64_t wr_id = 0; wr_id < 3 * DEFAULT_DEPTH; wr_id++) {
		order_recv(pair.near, .wr_id = wr_id, .length = 8);
		expect_recv(pair.near, .wr_id = wr_id, FLUSHED);
	}
	expect_idle(pair.near);
}

/* A provider may keep the completions of a QP that was reset or destroyed, or drop them. */
static void drain_leftovers(struct pair_end *near, uint64_t leftover_wr_id)
{
	for (int side = 0; side < SIDE_COUNT; side++) {
		struct ibv_wc wc;

		settle();
		if (poll_once(near, side, &wc))
			check_equal(wc.wr_id, leftover_wr_id);
	}
	expect_idle(near);
}

static void leave_unpolled_completions(struct pair pair, uint64_t wr_id)
{
	order_recv(pair.near, .wr_id = wr_id);
	order_recv(pair.far, .wr_id = 0);
	order_send(pair.near, .wr_id = wr_id);
	order_send(pair.far, .wr_id = 0);
	expect_recv(pair.far, .wr_id = 0);
	expect_send(pair.far, .wr_id = 0);
	settle();
}

static void check_new_requests_wait_for_the_device(struct pair pair, uint64_t leftover_wr_id)
{
	order_send(pair.near, .wr_id = 2);
	order_recv(pair.near, .wr_id = 2, .length = 8);
	drain_leftovers(pair.near, leftover_wr_id);
	order_recv(pair.far, .wr_id = 0);
	order_send(pair.far, .length = 8);
	expect_send(pair.near, .wr_id = 2);
	expect_recv(pair.near, .wr_id = 2, .length = 8);
}

static void a_cqe_from_before_a_reset_completes_no_new_request(void)
{
	struct pair pair = open_pair();

	leave_unpolled_completions(pair, 1);
	reconnect_pair(pair);
	check_new_requests_wait_for_the_device(pair, 1);
}

static void a_cqe_of_a_destroyed_qp_completes_nothing_on_its_successor(void)
{
	struct pair old = open_pair();

	leave_unpolled_completions(old, 1);
	destroy_end_qp(old.near);
	check_new_requests_wait_for_the_device(open_pair_on_cqs_of(old.near), 1);
}

static void a_reset_after_an_error_ends_the_flushing(void)
{
	struct pair pair = open_pair();

	for (int round = 0; round < 2; round++) {
		order_write(pair.near, .length = 8, .options = BAD_LKEY);
		expect_write(pair.near, .options = NO_SUCCESS);
		settle();
		reconnect_pair(pair);
		expect_usable(pair);
	}
}

static void a_reset_discards_outstanding_requests_and_frees_their_slots(void)
{
	struct pair pair = open_pair();
	struct ibv_qp_cap cap = pair.near->cap;

	order_send(pair.near, .wr_id = 500, .count = cap.max_send_wr);
	order_recv(pair.near, .wr_id = 500, .count = cap.max_recv_wr);
	reconnect_pair(pair);
	expect_idle(pair.near);
	deliver(pair.near, pair.far, cap.max_send_wr);
	deliver(pair.far, pair.near, cap.max_recv_wr);
}

const struct test_case flush_cases[] = {
	CASE(a_modify_to_err_flushes_5_sends_and_4_receives_in_order),
	CASE_ALL_EXTENDED(a_modify_to_err_flushes_5_sends_and_4_receives_in_order),
	CASE(a_modify_to_err_keeps_completions_that_were_already_there),
	CASE_UC(a_modify_to_err_keeps_completions_that_were_already_there),
	CASE(receives_posted_in_init_are_flushed),
	CASE(a_send_posted_in_err_is_accepted_and_flushed),
	CASE_UC(a_send_posted_in_err_is_accepted_and_flushed),
	CASE_WR(a_send_posted_in_err_is_accepted_and_flushed),
	CASE(a_receive_posted_in_err_is_accepted_and_flushed),
	CASE(a_cqe_from_before_a_reset_completes_no_new_request),
	CASE(a_cqe_of_a_destroyed_qp_completes_nothing_on_its_successor),
	CASE(a_reset_after_an_error_ends_the_flushing),
	CASE_UC(a_reset_after_an_error_ends_the_flushing),
	CASE(a_reset_discards_outstanding_requests_and_frees_their_slots),
	{},
};
