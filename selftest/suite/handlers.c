// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a completion's handler may do between ibv_start_poll() and ibv_end_poll(). */
#include "suite.h"

static const struct expectation received = { .opcode = IBV_WC_RECV };

static void check_current(const struct pair_end *near)
{
	struct ibv_wc wc = read_current(near->cq_ex[RECV_SIDE]);

	check_completion(near, &wc, received);
}

/*
 * Two QPs on one CQ each have a receive to report, and a send that succeeded in silence. The
 * handler gets the one whose completion comes first, and returns a pair that must work after the
 * poll.
 */
static void handle_inside_a_poll(struct pair (*handle)(struct pair current, struct pair other))
{
	struct pair owner = open_pair(.features = USE_CQ_EX | ONE_CQ);
	struct ibv_cq_ex *cq = owner.near->cq_ex[RECV_SIDE];
	struct pair pairs[2];
	struct pair working;
	size_t first;

	pairs[0] = owner;
	pairs[1] = open_pair_on_cqs_of(owner.near);
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		order_recv(pairs[i].far, .wr_id = 0);
		order_send(pairs[i].near, .options = UNSIGNALED);
		expect_recv(pairs[i].far, .wr_id = 0);
		leave_receives_unpolled(pairs[i], 1);
	}

	check_ok(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}));
	first = ibv_wc_read_qp_num(cq) == pairs[1].near->self.qp_num;
	working = handle(pairs[first], pairs[!first]);
	check_current(pairs[first].near);
	check_ok(ibv_next_poll(cq));
	check_current(pairs[!first].near);
	check_refused(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	expect_usable(working);
}

static struct pair create_another(struct pair current, struct pair other)
{
	return open_pair_on_cqs_of(current.near);
}

static void a_qp_is_created_and_connected_inside_a_poll(void)
{
	handle_inside_a_poll(create_another);
}

static struct pair destroy_current(struct pair current, struct pair other)
{
	destroy_end_qp(current.near);
	return other;
}

static void a_qp_is_destroyed_inside_a_poll(void)
{
	handle_inside_a_poll(destroy_current);
}

static struct pair reconnect_current(struct pair current, struct pair other)
{
	reconnect_pair(current);
	return current;
}

static void a_qp_is_reset_and_reconnected_inside_a_poll(void)
{
	handle_inside_a_poll(reconnect_current);
}

static struct pair disconnect_current(struct pair current, struct pair other)
{
	check_equal(query_qp(current.near, NULL).qp_state, IBV_QPS_RTS);
	move_to(current.near, IBV_QPS_ERR);
	return other;
}

static void a_qp_is_queried_and_moved_to_err_inside_a_poll(void)
{
	handle_inside_a_poll(disconnect_current);
}

const struct test_case handler_cases[] = {
	CASE(a_qp_is_created_and_connected_inside_a_poll),
	CASE_ALL_EXTENDED(a_qp_is_created_and_connected_inside_a_poll),
	CASE(a_qp_is_destroyed_inside_a_poll),
	CASE_ALL_EXTENDED(a_qp_is_destroyed_inside_a_poll),
	CASE(a_qp_is_reset_and_reconnected_inside_a_poll),
	CASE(a_qp_is_queried_and_moved_to_err_inside_a_poll),
	{},
};
