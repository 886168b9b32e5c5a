/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* RC and UC on a bad network, and towards a receiver that is not ready. */
#include <stdlib.h>

#include "rig.h"
#include "wire.h"

#define BATCH 40
#define SLOT_BYTES (40 * MTU)

static uint64_t client_count(struct rig *rig, const char *name)
{
	return counter(rig->adapters[0].host, name);
}

static void lose_and_recover(struct rig *rig, enum operation operation, uint64_t client_losses,
			     uint64_t server_losses)
{
	fill(data(operation == READ ? &rig->server : &rig->client, 0), 5UL * MTU, 1);
	rig->losses[0] = client_losses;
	rig->losses[1] = server_losses;
	POST(&rig->client, operation, .bytes = 5 * MTU);
	run_out_timers(rig);
	expect_all_acknowledged(&rig->client);
	assert_memory_equal(data(&rig->client, 0), data(&rig->server, 0), 5UL * MTU);
}

static void a_gap_gives_one_nak_and_the_rest_is_sent_again(void **state)
{
	struct rig *rig = *state;

	lose_and_recover(rig, WRITE, 1 << 2, 0);
	assert_int_equal(client_count(rig, "rc_rx_sequence_naks"), 1);
	assert_int_equal(client_count(rig, "rc_timeouts"), 0);
	assert_int_equal(client_count(rig, "roce_tx_packets"), 5 + 3);
}

static void a_lost_last_packet_is_sent_again_after_the_time_out(void **state)
{
	struct rig *rig = *state;

	lose_and_recover(rig, WRITE, 1 << 4, 0);
	assert_int_equal(rig->adapters[0].host->now_ns, TIMEOUT_NS);
}

static void a_send_whose_ack_is_lost_is_received_once(void **state)
{
	struct rig *rig = *state;

	post_receive(&rig->server, 0, 5 * MTU);
	post_receive(&rig->server, 0, 5 * MTU);
	lose_and_recover(rig, SEND, 0, 1);
	expect_cqe(&rig->server, &rig->server.rq, 3);
	expect_no_cqe(&rig->server);
	assert_int_equal(counter(rig->adapters[1].host, "rc_rx_duplicates"), 5);
}

static void a_read_resumes_at_the_response_that_was_lost(void **state)
{
	struct rig *rig = *state;

	lose_and_recover(rig, READ, 0, 1 << 2);
	assert_int_equal(client_count(rig, "rc_implicit_naks"), 1);
	assert_int_equal(counter(rig->adapters[1].host, "roce_tx_packets"), 5 + 3);
}

static void an_ack_does_not_complete_a_read_whose_data_was_lost(void **state)
{
	struct rig *rig = *state;

	*data(&rig->server, 0) = 9;
	rig->losses[1] = 1;
	POST(&rig->client, READ, .bytes = 1);
	POST(&rig->client, WRITE);
	exchange(rig);
	expect_all_acknowledged(&rig->client);
	assert_int_equal(*data(&rig->client, 0), 9);
}

static void a_partition_exhausts_the_retries_and_reset_cures_it(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.retries = 3;
	connect_qps(&rig->client, &rig->server);
	rig->losses[0] = UINT64_MAX;
	POST(&rig->client, WRITE);
	run_out_timers(rig);
	expect_error(&rig->client, &rig->client.sq, 0x1c6, FIRST_PSN);
	assert_int_equal(client_count(rig, "roce_tx_packets"), 1 + 3);

	connect_qps(&rig->client, &rig->server);
	lose_and_recover(rig, WRITE, 0, 0);
}

static void a_time_out_of_zero_waits_for_ever(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.timeout = 0;
	connect_qps(&rig->client, &rig->server);
	rig->losses[0] = 1;
	POST(&rig->client, WRITE);
	assert_false(wait_for_timer(rig));
}

static void a_send_waits_as_long_as_the_receiver_says(void **state)
{
	static const uint32_t delays[][2] = {
		{ 0, 655360 }, { 1, 10 }, { 3, 30 }, { 12, 640 }, { 31, 491520 }
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < COUNT_OF(delays); i++) {
		uint64_t start = rig->adapters[0].host->now_ns;

		rig->server.attributes.rnr_timer = delays[i][0];
		connect_qps(&rig->client, &rig->server);
		POST(&rig->client, WRITE_IMMEDIATE, .bytes = 3 * MTU);
		for (unsigned int tries = 0; tries < 19; tries++)
			assert_true(wait_for_timer(rig));
		post_receive(&rig->server, 0, 0);
		run_out_timers(rig);
		expect_all_acknowledged(&rig->client);
		assert_int_equal(rig->adapters[0].host->now_ns - start, 20000ull * delays[i][1]);
	}
}

static void rnr_retries_run_out(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.rnr_retries = 2;
	connect_qps(&rig->client, &rig->server);
	POST(&rig->client, SEND);
	run_out_timers(rig);
	expect_error(&rig->client, &rig->client.read_rq, 0x164, FIRST_PSN);
	assert_int_equal(client_count(rig, "roce_tx_packets"), 1 + 2);
}

static void a_changed_bit_is_caught_wherever_it_matters(void **state)
{
	struct rig *rig = *state;
	struct host *server = rig->adapters[1].host;
	struct frame frame;

	POST(&rig->client, WRITE, .bytes = 16);
	frame = rig->adapters[0].host->sent[0];
	for (size_t byte = 0; byte < frame.bytes; byte++) {
		/*
		 * The source MAC, the UDP checksum and the BTH's congestion byte are not covered.
		 */
		if ((byte >= 6 && byte < 12) || byte == 40 || byte == 41 || byte == 46)
			continue;
		frame.data[byte] ^= 0x10;
		model_receive(server->model, 0, frame.data, frame.bytes);
		frame.data[byte] ^= 0x10;
		model_receive(server->model, 0, frame.data, byte);
	}
	settle(server);
	assert_int_equal(server->sent_count, 0);
	exchange(rig);
	expect_all_acknowledged(&rig->client);
}

static void uc_drops_a_message_with_a_gap_and_keeps_its_receive(void **state)
{
	struct rig *rig = *state;

	switch_to_uc(rig);
	post_receive(&rig->server, 0, 3 * MTU);
	rig->losses[0] = 1 << 1;
	POST(&rig->client, SEND, .bytes = 3 * MTU);
	POST(&rig->client, SEND, .bytes = 7);
	POST(&rig->client, SEND, .bytes = 8);
	exchange(rig);
	assert_int_equal(get_le32(expect_cqe(&rig->server, &rig->server.rq, 3) + 4), 7);
	expect_no_cqe(&rig->server);
}

static void run_random_batch(struct rig *rig, unsigned int *seed)
{
	static const enum operation operations[] = { SEND_IMMEDIATE, WRITE, WRITE_IMMEDIATE, READ };
	struct work batch[BATCH];

	for (uint32_t i = 0; i < BATCH; i++) {
		uint32_t most = rand_r(seed) % 16 ? 2 * MTU : SLOT_BYTES;
		struct work *work = &batch[i];

		*work = WORK(operations[rand_r(seed) % 4], i * SLOT_BYTES, rand_r(seed) % most, 0,
			     i);
		fill(data(work->operation == READ ? &rig->server : &rig->client, work->offset),
		     work->bytes, *seed);
		if (work->operation == SEND_IMMEDIATE || work->operation == WRITE_IMMEDIATE)
			post_receive(&rig->server, work->offset, work->bytes);
		post_work(&rig->client, *work);
	}
	run_out_timers(rig);

	expect_all_acknowledged(&rig->client);
	for (const struct work *work = batch; work < batch + BATCH; work++) {
		uint8_t type = work->operation == SEND_IMMEDIATE ? 4 : 6;

		assert_int_equal(memcmp(data(&rig->client, work->offset),
					data(&rig->server, work->offset), work->bytes),
				 0);
		if (work->operation == SEND_IMMEDIATE || work->operation == WRITE_IMMEDIATE)
			assert_int_equal(
				get_le32(expect_cqe(&rig->server, &rig->server.rq, type) + 12),
				work->immediate);
	}
	expect_no_cqe(&rig->server);
}

static void requests_arrive_intact_and_once_on_a_bad_network(void **state)
{
	static const char *const faults[] = { "loss", "duplicate", "reorder", "corrupt" };
	struct rig *rig = *state;
	unsigned int seed = 1;

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		assert_null(wire_set(rig->wire, faults[i], "4"));
	for (unsigned int batches = 0; batches < 100; batches++)
		run_random_batch(rig, &seed);
	assert_true(client_count(rig, "rc_rollbacks") > 100);
	assert_true(client_count(rig, "roce_rx_damaged") > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_gap_gives_one_nak_and_the_rest_is_sent_again),
		RIG_TEST(a_lost_last_packet_is_sent_again_after_the_time_out),
		RIG_TEST(a_send_whose_ack_is_lost_is_received_once),
		RIG_TEST(a_read_resumes_at_the_response_that_was_lost),
		RIG_TEST(an_ack_does_not_complete_a_read_whose_data_was_lost),
		RIG_TEST(a_partition_exhausts_the_retries_and_reset_cures_it),
		RIG_TEST(a_time_out_of_zero_waits_for_ever),
		RIG_TEST(a_send_waits_as_long_as_the_receiver_says),
		RIG_TEST(rnr_retries_run_out),
		RIG_TEST(a_changed_bit_is_caught_wherever_it_matters),
		RIG_TEST(uc_drops_a_message_with_a_gap_and_keeps_its_receive),
		RIG_TEST(requests_arrive_intact_and_once_on_a_bad_network),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
