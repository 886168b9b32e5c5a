// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A program learns that its QP has failed from whichever CQ it polls, or from a query. */
#include "suite.h"

#define WAITING 3
#define BACKLOG 100

static void note_if_events_are_needed(void)
{
	if (traits.no_error_cqes)
		accept_weaker(NO_ERROR_CQES_PROMISE);
}

static void the_receive_cq_alone_is_flushed_when_a_send_runs_out_of_retries(void)
{
	struct pair pair = open_pair(.features = QUICK_TIMEOUT);

	note_if_events_are_needed();
	move_to(pair.far, IBV_QPS_RESET);
	order_recv(pair.near, .count = WAITING);
	order_send(pair.near, .options = UNSIGNALED);
	expect_recv(pair.near, .count = WAITING, FLUSHED);
	expect_send(pair.near, .status = IBV_WC_RETRY_EXC_ERR);
	expect_idle(pair.near);
}

static void the_send_cq_alone_is_flushed_when_the_qp_refuses_a_write(void)
{
	struct pair pair = open_pair();

	note_if_events_are_needed();
	order_send(pair.near, .count = WAITING);
	order_write(pair.far, .length = 8, .options = BAD_RKEY);
	expect_send(pair.near, .count = WAITING, FLUSHED);
	expect_idle(pair.near);
}

/* The failure stands behind a neighbour's completions, which must not be lost in finding it. */
static void the_send_cq_alone_is_flushed_while_the_receive_cq_has_a_backlog(void)
{
	struct pair neighbour = open_pair(.receives = BACKLOG);
	struct pair pair = open_pair_on_cqs_of(neighbour.near);

	note_if_events_are_needed();
	leave_receives_unpolled(neighbour, BACKLOG);
	order_send(pair.near, .count = WAITING);
	order_write(pair.far, .length = 8, .options = BAD_RKEY);
	expect_send(pair.near, .count = WAITING, FLUSHED);
	expect_recv(neighbour.near, .count = BACKLOG);
	expect_usable(neighbour);
}

static void query_until_err(const struct pair_end *near)
{
	struct wait wait = start_wait();

	note_if_events_are_needed();
	while (query_qp(near, NULL).qp_state != IBV_QPS_ERR) {
		if (!keep_waiting(&wait))
			fail("ibv_query_qp never gave ERR");
		read_fatal_events_if_needed();
	}
}

static void query_qp_gives_err_before_a_failed_send_is_polled(void)
{
	struct pair pair = open_pair(.features = NO_RNR_RETRY);

	order_write(pair.near, .length = 8, .count = WAITING);
	order_send(pair.near, .wr_id = WAITING, .count = 2);
	query_until_err(pair.near);
	expect_write(pair.near, .count = WAITING, .options = BEFORE_FAILURE);
	expect_send(pair.near, .wr_id = WAITING, .status = IBV_WC_RNR_RETRY_EXC_ERR);
	expect_send(pair.near, .wr_id = WAITING + 1, FLUSHED);
	expect_idle(pair.near);
}

static void query_qp_gives_err_after_a_refusal_behind_unpolled_receives(void)
{
	struct pair pair = open_pair(.receives = BACKLOG);
	struct pair neighbour = open_pair_on_cqs_of(pair.near);

	leave_receives_unpolled(pair, BACKLOG);
	check_equal(query_qp(pair.near, NULL).qp_state, IBV_QPS_RTS);
	order_write(pair.far, .length = 8, .options = BAD_RKEY);
	query_until_err(pair.near);
	check_equal(query_qp(neighbour.near, NULL).qp_state, IBV_QPS_RTS);
	expect_recv(pair.near, .count = BACKLOG);
	expect_usable(neighbour);
}

const struct test_case discovery_cases[] = {
	CASE(the_receive_cq_alone_is_flushed_when_a_send_runs_out_of_retries),
	CASE_ALL_EXTENDED(the_receive_cq_alone_is_flushed_when_a_send_runs_out_of_retries),
	CASE(the_send_cq_alone_is_flushed_when_the_qp_refuses_a_write),
	CASE(the_send_cq_alone_is_flushed_while_the_receive_cq_has_a_backlog),
	CASE(query_qp_gives_err_before_a_failed_send_is_polled),
	CASE_ALL_EXTENDED(query_qp_gives_err_before_a_failed_send_is_polled),
	CASE(query_qp_gives_err_after_a_refusal_behind_unpolled_receives),
	{},
};
