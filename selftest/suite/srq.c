// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues. Which request a message takes is left open where there are several QPs. */
#include "suite.h"

#define REQUESTS 16
#define SGES 3
#define MESSAGE_BYTES 100
#define SHARERS 3

static int release_srq(void *srq)
{
	return ibv_destroy_srq(srq);
}

/* `attr`, if not NULL, gets what was granted. */
static struct ibv_srq *open_srq(struct ibv_srq_attr *attr)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = REQUESTS, .max_sge = SGES } };
	struct ibv_srq *srq;

	if (!adapter.device.max_srq)
		skip("%s", provider_is_libmana() ? "SRQs are off: MANA_SRQ=1 turns them on"
						 : "SRQs are not supported");
	srq = created(ibv_create_srq(adapter.pd, &init));
	defer(release_srq, srq);
	if (attr)
		*attr = init.attr;
	return srq;
}

static struct pair open_pair_on_new_srq(void)
{
	return open_pair_with((struct borrowed){ .srq = open_srq(NULL) });
}

/* It has CQs of its own. */
static struct pair open_sharer(const struct pair_end *first)
{
	return open_pair_with(((struct borrowed){ .srq = first->srq, .buffer_of = first }));
}

static void post_all_requests(struct pair_end *end)
{
	order_recv(end, .count = REQUESTS, .length = MESSAGE_BYTES, .sges = SGES);
}

/* `taken` has a bit for each request that has completed. Returns the one that this message took. */
static uint32_t take_a_request(struct pair pair, uint32_t *taken)
{
	uint32_t pattern = 1 + __builtin_popcount(*taken);
	struct ibv_wc wc;

	fill(pair.far, .length = MESSAGE_BYTES, .pattern = pattern);
	order_send(pair.far, .length = MESSAGE_BYTES, .immediate = pattern);
	wc = next_completion(pair.near, RECV_SIDE);
	check(wc.wr_id < REQUESTS && !(*taken & 1U << wc.wr_id));
	check_completion(pair.near, &wc,
			 (struct expectation){ .wr_id = wc.wr_id,
					       .opcode = IBV_WC_RECV,
					       .length = MESSAGE_BYTES,
					       .immediate = pattern });
	expect_bytes(pair.near, .offset = wc.wr_id * MESSAGE_BYTES, .length = MESSAGE_BYTES,
		     .pattern = pattern);
	expect_send(pair.far);
	*taken |= 1U << wc.wr_id;
	return wc.wr_id;
}

static void a_lone_qp_takes_the_requests_in_order(void)
{
	struct pair pair = open_pair_on_new_srq();
	uint32_t taken = 0;

	post_all_requests(pair.near);
	for (uint32_t i = 0; i < REQUESTS; i++)
		check_equal(take_a_request(pair, &taken), i);
	expect_idle(pair.near);
}

static void qps_on_different_cqs_never_take_the_same_request(void)
{
	struct pair pairs[SHARERS];
	uint32_t taken = 0;

	pairs[0] = open_pair_on_new_srq();
	for (int i = 1; i < SHARERS; i++)
		pairs[i] = open_sharer(pairs[0].near);
	post_all_requests(pairs[0].near);
	/* Not to the last request, which an emulated SRQ may be keeping for another QP */
	for (int i = 0; i < 2 * SHARERS; i++)
		take_a_request(pairs[i % SHARERS], &taken);
	for (int i = 0; i < SHARERS; i++)
		expect_idle(pairs[i].near);
}

static void a_message_waits_for_a_request(void)
{
	struct pair pair = open_pair_on_new_srq();

	order_send(pair.far, .length = MESSAGE_BYTES);
	expect_idle(pair.near);
	order_recv(pair.near, .length = MESSAGE_BYTES);
	expect_recv(pair.near, .length = MESSAGE_BYTES);
	expect_send(pair.far);
}

static void a_message_wakes_a_sleeper(void)
{
	struct pair pair = open_pair_on_new_srq();

	use_up_first_events(pair);
	order_recv(pair.near);
	arm(pair.near, RECV_SIDE);
	order_send(pair.far);
	await_event(pair.near, RECV_SIDE);
	expect_recv(pair.near);
}

static void check_requests_outlive(void (*stop)(struct pair_end *))
{
	struct pair first = open_pair_on_new_srq(), second = open_sharer(first.near);
	uint32_t taken = 0;

	post_all_requests(first.near);
	take_a_request(first, &taken);
	stop(first.near);
	expect_idle(first.near);
	for (int i = 1; i < REQUESTS; i++)
		take_a_request(second, &taken);
}

static void move_to_err(struct pair_end *end)
{
	move_to(end, IBV_QPS_ERR);
}

static void move_to_reset(struct pair_end *end)
{
	move_to(end, IBV_QPS_RESET);
}

static void a_qp_in_err_flushes_no_request_and_loses_none(void)
{
	check_requests_outlive(move_to_err);
}

static void a_qp_that_is_reset_loses_no_request(void)
{
	check_requests_outlive(move_to_reset);
}

static void a_qp_that_is_destroyed_loses_no_request(void)
{
	check_requests_outlive(destroy_end_qp);
}

static void an_srq_holds_what_it_reports_and_then_gives_enomem(void)
{
	struct ibv_srq_attr granted, queried;
	struct pair pair = open_pair_with((struct borrowed){ .srq = open_srq(&granted) });
	struct ibv_recv_wr *chain = receives(pair.near, .count = granted.max_wr + 1), *bad = NULL;

	check(granted.max_wr >= REQUESTS && granted.max_sge >= SGES);
	check_ok(ibv_query_srq(pair.near->srq, &queried));
	check_equal(queried.max_wr, granted.max_wr);
	check_equal(queried.max_sge, granted.max_sge);
	check_refused(ibv_post_srq_recv(pair.near->srq, chain, &bad), ENOMEM);
	check(bad == &chain[granted.max_wr]);
}

static void a_qp_with_an_srq_refuses_a_receive_of_its_own(void)
{
	struct pair pair = open_pair_on_new_srq();
	struct ibv_recv_wr *bad;

	check(ibv_post_recv(pair.near->qp, receives(pair.near), &bad) != 0);
	expect_usable(pair);
}

static void an_srq_in_use_is_not_destroyed(void)
{
	struct pair pair = open_pair_on_new_srq();

	check_refused(ibv_destroy_srq(pair.near->srq), EBUSY);
	expect_usable(pair);
}

const struct test_case srq_cases[] = {
	CASE(a_lone_qp_takes_the_requests_in_order),
	CASE_UC(a_lone_qp_takes_the_requests_in_order),
	CASE_CQ_EX(a_lone_qp_takes_the_requests_in_order),
	CASE(qps_on_different_cqs_never_take_the_same_request),
	CASE(a_message_waits_for_a_request),
	CASE(a_message_wakes_a_sleeper),
	CASE(a_qp_in_err_flushes_no_request_and_loses_none),
	CASE(a_qp_that_is_reset_loses_no_request),
	CASE(a_qp_that_is_destroyed_loses_no_request),
	CASE(an_srq_holds_what_it_reports_and_then_gives_enomem),
	CASE(a_qp_with_an_srq_refuses_a_receive_of_its_own),
	CASE(an_srq_in_use_is_not_destroyed),
	{},
};
