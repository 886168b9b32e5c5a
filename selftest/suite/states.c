// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The QP state machine, and what ibv_query_qp says of it. */
#include <string.h>

#include "suite.h"

static const enum ibv_qp_state path_to_rts[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };

static void check_move_refused(struct pair_end *near, enum ibv_qp_state state, int toggled_bits)
{
	enum ibv_qp_state before = near->qp->state;
	struct ibv_qp_attr attr = attributes_for(near, state);
	int mask = required_qp_mask(near->qp->qp_type, state) ^ toggled_bits;
	int err = ibv_modify_qp(near->qp, &attr, mask);

	if (err != EINVAL)
		fail("a move from state %d to %d with mask %#x gave %d, not EINVAL", before, state,
		     mask, err);
	check_equal(near->qp->state, before);
}

/* Calls refuse() before each step to RTS. The connection must then work all the same. */
static void connect_despite(void (*refuse)(struct pair_end *, enum ibv_qp_state next))
{
	struct pair pair = unconnected_pair();

	for (size_t i = 0; i < COUNT_OF(path_to_rts); i++) {
		refuse(pair.near, path_to_rts[i]);
		move_to(pair.near, path_to_rts[i]);
		move_to(pair.far, path_to_rts[i]);
	}
	expect_usable(pair);
}

static void try_wrong_states(struct pair_end *near, enum ibv_qp_state next)
{
	if (next == IBV_QPS_INIT)
		check_move_refused(near, IBV_QPS_RTR, 0);
	check_move_refused(near, next == IBV_QPS_RTS ? IBV_QPS_INIT : IBV_QPS_RTS, 0);
}

static void try_without_each_attribute(struct pair_end *near, enum ibv_qp_state next)
{
	int required = required_qp_mask(near->qp->qp_type, next) & ~IBV_QP_STATE;

	for (int bit = 1; bit <= required; bit <<= 1)
		if (required & bit)
			check_move_refused(near, next, bit);
}

static void try_with_a_foreign_attribute(struct pair_end *near, enum ibv_qp_state next)
{
	check_move_refused(near, next, next == IBV_QPS_RTS ? IBV_QP_RQ_PSN : IBV_QP_SQ_PSN);
	check_move_refused(near, next, IBV_QP_QKEY);
}

static void try_to_send(struct pair_end *near, enum ibv_qp_state next)
{
	struct ibv_send_wr *wr = sends(near, .wr_id = next);
	struct ibv_send_wr *bad = NULL;

	check_refused(ibv_post_send(near->qp, wr, &bad), EINVAL);
	check(bad == wr);
}

static void a_move_that_skips_a_state_is_refused(void)
{
	connect_despite(try_wrong_states);
}

static void a_move_without_a_required_attribute_is_refused(void)
{
	connect_despite(try_without_each_attribute);
}

static void a_move_with_an_attribute_of_another_is_refused(void)
{
	connect_despite(try_with_a_foreign_attribute);
}

static void a_send_before_rts_is_refused(void)
{
	connect_despite(try_to_send);
}

static void only_reset_leads_out_of_err(void)
{
	struct pair pair = open_pair();

	move_to(pair.near, IBV_QPS_ERR);
	for (size_t i = 0; i < COUNT_OF(path_to_rts); i++)
		check_move_refused(pair.near, path_to_rts[i], 0);
	move_to(pair.near, IBV_QPS_ERR);
	reconnect_pair(pair);
	expect_usable(pair);
}

static void a_receive_in_reset_is_refused(void)
{
	struct pair pair = unconnected_pair();
	struct ibv_recv_wr *wr = receives(pair.near, .wr_id = 1);
	struct ibv_recv_wr *bad = NULL;

	check_refused(ibv_post_recv(pair.near->qp, wr, &bad), EINVAL);
	check(bad == wr);
	expect_usable(start_pair(pair));
}

static void receives_posted_in_init_outlast_a_move_from_rts_to_rts(void)
{
	struct pair pair = unconnected_pair();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .min_rnr_timer = 12 };

	move_to(pair.near, IBV_QPS_INIT);
	order_recv(pair.near, .count = 2);
	start_pair(pair);
	for (uint64_t wr_id = 0; wr_id < 2; wr_id++) {
		order_send(pair.far, .wr_id = 0);
		expect_recv(pair.near, .wr_id = wr_id);
		expect_send(pair.far, .wr_id = 0);
		deliver(pair.near, pair.far, 3);
		check_ok(ibv_modify_qp(pair.near->qp, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER));
	}
	expect_usable(pair);
}

static void query_qp_gives_the_creation_attributes(void)
{
	struct pair_end *near =
		unconnected_pair(.features = SIGNAL_ALL, .sends = 20, .receives = 40, .sges = 2)
			.near;
	struct ibv_qp_init_attr init = {};
	struct ibv_qp_attr attr = query_qp(near, &init);

	check(init.send_cq == near->cq[SEND_SIDE] && init.recv_cq == near->cq[RECV_SIDE]);
	check(!init.srq && init.sq_sig_all);
	check_equal(init.qp_type, near->qp->qp_type);
	check(!memcmp(&init.cap, &near->cap, sizeof(init.cap)));
	check(!memcmp(&attr.cap, &near->cap, sizeof(attr.cap)));
}

static void query_qp_gives_what_each_modify_set(void)
{
	struct pair_end *near = open_pair().near;
	struct ibv_qp_attr attr = query_qp(near, NULL);
	struct ibv_qp_attr set = attributes_for(near, IBV_QPS_RTS);

	check_equal(attr.port_num, set.port_num);
	check_equal(attr.qp_access_flags, set.qp_access_flags);
	check_equal(attr.path_mtu, set.path_mtu);
	check_equal(attr.dest_qp_num, set.dest_qp_num);
	check_equal(attr.rq_psn, set.rq_psn);
	check_equal(attr.max_dest_rd_atomic, set.max_dest_rd_atomic);
	check_equal(attr.min_rnr_timer, set.min_rnr_timer);
	check_equal(attr.ah_attr.grh.sgid_index, set.ah_attr.grh.sgid_index);
	check(!memcmp(attr.ah_attr.grh.dgid.raw, near->other.gid, sizeof(near->other.gid)));
	check_equal(attr.sq_psn, set.sq_psn);
	check_equal(attr.timeout, set.timeout);
	check_equal(attr.retry_cnt, set.retry_cnt);
	check_equal(attr.rnr_retry, set.rnr_retry);
	check_equal(attr.max_rd_atomic, set.max_rd_atomic);
}

static void query_qp_follows_the_state_into_an_error(void)
{
	struct pair pair = unconnected_pair();

	check_equal(query_qp(pair.near, NULL).qp_state, IBV_QPS_RESET);
	for (size_t i = 0; i < COUNT_OF(path_to_rts); i++) {
		move_to(pair.near, path_to_rts[i]);
		check_equal(query_qp(pair.near, NULL).qp_state, path_to_rts[i]);
	}
	order_write(pair.near, .length = 8, .options = BAD_LKEY);
	expect_write(pair.near, .options = NO_SUCCESS);
	check_equal(query_qp(pair.near, NULL).qp_state, IBV_QPS_ERR);
	move_to(pair.near, IBV_QPS_RESET);
	check_equal(query_qp(pair.near, NULL).qp_state, IBV_QPS_RESET);
}

const struct test_case state_cases[] = {
	CASE(a_move_that_skips_a_state_is_refused),
	CASE(a_move_without_a_required_attribute_is_refused),
	CASE_UC(a_move_without_a_required_attribute_is_refused),
	CASE(a_move_with_an_attribute_of_another_is_refused),
	CASE(only_reset_leads_out_of_err),
	CASE(a_send_before_rts_is_refused),
	CASE(a_receive_in_reset_is_refused),
	CASE(receives_posted_in_init_outlast_a_move_from_rts_to_rts),
	CASE(query_qp_gives_the_creation_attributes),
	CASE_UC(query_qp_gives_the_creation_attributes),
	CASE(query_qp_gives_what_each_modify_set),
	CASE(query_qp_follows_the_state_into_an_error),
	{},
};
