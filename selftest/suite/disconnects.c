// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * rdma_disconnect() moves a QP to ERR, and a program then drains its CQ to learn what got through.
 * If it resends what was flushed, a false flush duplicates a message.
 */
#include "suite.h"

#define SENDS 8
#define BLOCKED 3
#define MIXED_REQUESTS 10
#define LAST_PSN 0xffffff

/* The first is acknowledged alone: until its CQ is polled, a MANA reports no later one. */
static void send_unpolled(struct pair pair, uint32_t count, uint32_t options)
{
	order_recv(pair.far, .count = count);
	order_send(pair.near, .options = options);
	expect_recv(pair.far, .wr_id = 0);
	settle();
	if (count == 1)
		return;
	order_send(pair.near, .wr_id = 1, .count = count - 1, .options = options);
	expect_recv(pair.far, .wr_id = 1, .count = count - 1);
	settle();
}

static void sends_that_arrived_succeed_after_a_modify_to_err(void)
{
	struct pair pair = open_pair();

	send_unpolled(pair, SENDS, 0);
	move_to(pair.near, IBV_QPS_ERR);
	expect_send(pair.near, .count = SENDS);
	expect_idle(pair.near);
}

static void unsignaled_sends_that_arrived_stay_silent_after_a_modify_to_err(void)
{
	struct pair pair = open_pair();

	send_unpolled(pair, SENDS, UNSIGNALED);
	move_to(pair.near, IBV_QPS_ERR);
	/* As a program marks the end of its drain */
	order_send(pair.near, .wr_id = SENDS);
	expect_send(pair.near, .wr_id = SENDS, FLUSHED);
	expect_idle(pair.near);
}

/* The far end takes the first `arrived` sends, and has no receive for the blocked ones. */
static struct pair_end *disconnect_while_blocked(uint32_t arrived, uint32_t options,
						 uint32_t blocked_options)
{
	struct pair pair = open_pair();

	send_unpolled(pair, arrived, options);
	order_send(pair.near, .wr_id = arrived, .count = BLOCKED, .options = blocked_options);
	settle();
	move_to(pair.near, IBV_QPS_ERR);
	return pair.near;
}

static void check_flushed_from(struct pair_end *near, uint32_t first, uint32_t arrived)
{
	expect_send(near, .wr_id = first, .count = arrived + BLOCKED - first, FLUSHED);
	expect_idle(near);
}

static void a_modify_to_err_flushes_from_the_first_send_that_did_not_arrive(void)
{
	static const uint32_t arrivals[] = { 1, 2, 7, DEFAULT_DEPTH - BLOCKED };

	for (size_t i = 0; i < COUNT_OF(arrivals); i++) {
		struct pair_end *near =
			disconnect_while_blocked(arrivals[i], 0, i % 2 ? UNSIGNALED : 0);

		expect_send(near, .count = arrivals[i]);
		check_flushed_from(near, arrivals[i], arrivals[i]);
	}
}

static void of_unsignaled_sends_a_modify_to_err_flushes_only_the_blocked(void)
{
	check_flushed_from(disconnect_while_blocked(SENDS, UNSIGNALED, UNSIGNALED), SENDS, SENDS);
}

static void unsignaled_sends_in_front_of_a_blocked_signaled_one_are_not_flushed(void)
{
	struct pair_end *near = disconnect_while_blocked(SENDS, UNSIGNALED, 0);
	struct ibv_wc first = next_completion(near, SEND_SIDE);
	uint64_t wr_id = SENDS;

	if (traits.no_second_psn_arm) {
		accept_weaker(NO_SECOND_PSN_ARM_PROMISE);
		wr_id = first.wr_id < SENDS ? first.wr_id : SENDS;
	}
	check_completion(near, &first, (struct expectation){ wr_id, FLUSHED });
	check_flushed_from(near, wr_id + 1, SENDS);
}

/* Every third request is unsignaled. The first is polled, and the PSN wraps among the rest. */
static void writes_and_reads_of_several_packets_succeed_after_a_modify_to_err(void)
{
	struct pair pair = open_pair(.psn = LAST_PSN - 10, .mtu = IBV_MTU_256);
	const uint32_t length = 2 * mtu_bytes(pair.near) + 1;

	for (uint64_t wr_id = 0; wr_id < MIXED_REQUESTS; wr_id++) {
		order_post(pair.near, .wr_id = wr_id, .length = length,
			   .opcode = wr_id % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			   .options = wr_id % 3 == 2 ? UNSIGNALED : 0);
		if (!wr_id)
			expect_write(pair.near, .wr_id = 0);
	}
	order_send(pair.near, .wr_id = MIXED_REQUESTS, .flags = IBV_SEND_FENCE);
	order_recv(pair.far, .wr_id = 0);
	expect_recv(pair.far, .wr_id = 0);
	settle();
	move_to(pair.near, IBV_QPS_ERR);
	for (uint64_t wr_id = 1; wr_id < MIXED_REQUESTS; wr_id++)
		if (wr_id % 3 != 2)
			expect(pair.near, .wr_id = wr_id, .length = length,
			       .opcode = wr_id % 2 ? IBV_WC_RDMA_READ : IBV_WC_RDMA_WRITE);
	expect_send(pair.near, .wr_id = MIXED_REQUESTS);
	expect_idle(pair.near);
}

const struct test_case disconnect_cases[] = {
	CASE(sends_that_arrived_succeed_after_a_modify_to_err),
	CASE_UC(sends_that_arrived_succeed_after_a_modify_to_err),
	CASE_ALL_EXTENDED(sends_that_arrived_succeed_after_a_modify_to_err),
	CASE(unsignaled_sends_that_arrived_stay_silent_after_a_modify_to_err),
	CASE(a_modify_to_err_flushes_from_the_first_send_that_did_not_arrive),
	CASE(of_unsignaled_sends_a_modify_to_err_flushes_only_the_blocked),
	CASE(unsignaled_sends_in_front_of_a_blocked_signaled_one_are_not_flushed),
	CASE(writes_and_reads_of_several_packets_succeed_after_a_modify_to_err),
	{},
};
