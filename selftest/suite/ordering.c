// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which requests complete, and in what order: signaling, fences, chains and wraps. */
#include "suite.h"

#define LONG_CHAIN 300 /* more than a doorbell's count of 8 bits */
#define LAST_PSN 0xffffff

static void unsignaled_requests_run_and_free_their_slots_in_silence(void)
{
	struct pair pair = open_pair();
	const uint32_t silent = DEFAULT_DEPTH - 1;

	for (uint32_t round = 1; round <= 10; round++) {
		fill(pair.near, .length = silent * 8, .pattern = round);
		order_recv(pair.far, .wr_id = round);
		order_write(pair.near, .length = 8, .count = silent, .options = UNSIGNALED);
		order_send(pair.near, .wr_id = 100 + round);
		expect_send(pair.near, .wr_id = 100 + round);
		expect_recv(pair.far, .wr_id = round);
		expect_bytes(pair.far, .length = silent * 8, .pattern = round);
	}
	expect_idle(pair.near);
}

static void with_sq_sig_all_requests_with_no_flags_complete(void)
{
	struct pair pair = open_pair(.features = SIGNAL_ALL);

	order_write(pair.near, .length = 8, .count = 5, .options = UNSIGNALED);
	expect_write(pair.near, .count = 5);
	expect_idle(pair.near);
}

static void a_fenced_send_carries_what_the_read_before_it_fetched(void)
{
	const uint32_t length = 65536;
	struct pair pair = open_pair(.bytes = 2 * length);
	struct ibv_send_wr *wr = sends(pair.near, .length = length, .count = 2);

	wr[0].opcode = IBV_WR_RDMA_READ;
	wr[1].sg_list = wr[0].sg_list;
	wr[1].send_flags |= IBV_SEND_FENCE;
	fill(pair.far, .length = length, .pattern = 1);
	order_recv(pair.far, .offset = length, .length = length);
	submit_sends(pair.near, wr);
	expect_read(pair.near, .wr_id = 0, .length = length);
	expect_send(pair.near, .wr_id = 1);
	expect_recv(pair.far, .length = length);
	expect_bytes(pair.far, .offset = length, .length = length, .pattern = 1);
}

static void send_chain(struct pair_end *from, struct pair_end *to, uint32_t count, uint32_t length,
		       uint32_t pattern)
{
	fill(from, .length = count * length, .pattern = pattern);
	order_recv(to, .length = length, .count = count);
	order_send(from, .length = length, .count = count);
	expect_send(from, .count = count);
	expect_recv(to, .length = length, .count = count);
	expect_bytes(to, .length = count * length, .pattern = pattern);
}

static void chains_of_300_requests_complete_in_order(void)
{
	struct pair pair = open_pair(.sends = LONG_CHAIN, .receives = LONG_CHAIN);

	send_chain(pair.near, pair.far, LONG_CHAIN, 8, 1);
	send_chain(pair.far, pair.near, LONG_CHAIN, 8, 2);
}

static void traffic_carries_on_as_the_psn_wraps(void)
{
	struct pair pair = open_pair(.psn = LAST_PSN - 4, .mtu = IBV_MTU_256);

	send_chain(pair.near, pair.far, 6, 600, 1);
	send_chain(pair.far, pair.near, 6, 600, 2);
}

static void a_read_may_span_the_wrap_of_the_psn(void)
{
	struct pair pair = open_pair(.psn = LAST_PSN - 1, .mtu = IBV_MTU_256);

	fill(pair.far, .length = 3000, .pattern = 1);
	order_read(pair.near, .length = 1000, .count = 3);
	expect_read(pair.near, .length = 1000, .count = 3);
	expect_bytes(pair.near, .length = 3000, .pattern = 1);
}

/* Requests of every size, so that they straddle the end of a ring in every way. */
static void mixed_requests_survive_many_laps_of_the_rings(void)
{
	struct pair pair = open_pair(.sges = 4);
	const uint32_t half = DEFAULT_BYTES / 2;

	for (uint32_t round = 1; round <= 40; round++) {
		uint32_t sges = 1 + round % 4;
		uint32_t length = 40 + round;
		uint32_t total = 3 * length;

		fill(pair.near, .length = total, .pattern = round);
		order_recv(pair.far, .count = 3);
		order_write(pair.near, .length = length, .sges = sges, .immediate = round,
			    .count = 3);
		order_read(pair.near, .wr_id = 3, .offset = half, .length = length,
			   .sges = 5 - sges, .count = 3);
		expect_write(pair.near, .count = 3);
		expect_read(pair.near, .wr_id = 3, .length = length, .count = 3);
		expect(pair.far, .opcode = IBV_WC_RECV_RDMA_WITH_IMM, .length = length,
		       .immediate = round, .count = 3);
		expect_bytes(pair.near, .offset = half, .length = total, .pattern = round);

		order_recv(pair.near, .length = length, .sges = sges, .count = 3);
		order_send(pair.far, .length = length, .count = 3);
		expect_recv(pair.near, .length = length, .count = 3);
		expect_send(pair.far, .count = 3);
	}
}

static void a_send_waits_for_a_late_receive(void)
{
	struct pair pair = open_pair();

	fill(pair.near, .length = 30, .pattern = 1);
	order_send(pair.near, .length = 10, .count = 3);
	expect_idle(pair.near);
	order_recv(pair.far, .length = 10, .count = 3);
	expect_send(pair.near, .count = 3);
	expect_recv(pair.far, .length = 10, .count = 3);
	expect_bytes(pair.far, .length = 30, .pattern = 1);
}

static void a_request_runs_without_a_poll_of_its_cq(void)
{
	struct pair pair = open_pair();

	order_recv(pair.far, .wr_id = 0);
	order_read(pair.near, .length = 8, .count = 10);
	order_send(pair.near, .wr_id = 10);
	expect_recv(pair.far, .wr_id = 0);
	expect_read(pair.near, .length = 8, .count = 10);
	expect_send(pair.near, .wr_id = 10);
}

const struct test_case ordering_cases[] = {
	CASE(unsignaled_requests_run_and_free_their_slots_in_silence),
	CASE_UC(unsignaled_requests_run_and_free_their_slots_in_silence),
	CASE_WR(unsignaled_requests_run_and_free_their_slots_in_silence),
	CASE(with_sq_sig_all_requests_with_no_flags_complete),
	CASE_UC(with_sq_sig_all_requests_with_no_flags_complete),
	CASE_WR(with_sq_sig_all_requests_with_no_flags_complete),
	CASE(a_fenced_send_carries_what_the_read_before_it_fetched),
	CASE(chains_of_300_requests_complete_in_order),
	CASE_WR(chains_of_300_requests_complete_in_order),
	CASE(traffic_carries_on_as_the_psn_wraps),
	CASE_UC(traffic_carries_on_as_the_psn_wraps),
	CASE(a_read_may_span_the_wrap_of_the_psn),
	CASE(mixed_requests_survive_many_laps_of_the_rings),
	CASE_ALL_EXTENDED(mixed_requests_survive_many_laps_of_the_rings),
	CASE(a_send_waits_for_a_late_receive),
	CASE(a_request_runs_without_a_poll_of_its_cq),
	{},
};
