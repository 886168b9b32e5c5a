// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* On a bad network, requests arrive intact and once, or fail with the reason. */
#include "reference/world.h"

static uint64_t on_both_adapters(const char *counter)
{
	return standin_counter(0, counter) + standin_counter(1, counter);
}

/* The reference checks every completion and every byte. */
static void carry(uint64_t requests)
{
	struct world *world = create_world(1, (struct world_options){ .links = 4,
								      .cqs_per_adapter = 2,
								      .depth = MAX_DEPTH,
								      .lossy = true,
								      .crossing = true });

	while (world->accepted_sends < requests) {
		for (int i = 0; i < 32; i++) {
			struct end *end = any_end(world);

			post_some_receives(world, end->peer);
			post_some_sends(world, end, FLAWLESS);
		}
		finish_requests(world);
	}
	assert_int_equal(on_both_adapters("rdma_qp_failures"), 0);
}

static void at_5_percent_loss_100000_mixed_requests_arrive_intact_and_once(void **state)
{
	set("loss", "5");
	carry(100000);
	assert_true(on_both_adapters("rc_rollbacks") > 1000);
	assert_int_not_equal(on_both_adapters("rc_timeouts"), 0);
}

static void duplicated_packets_complete_nothing_twice(void **state)
{
	set("duplicate", "10");
	carry(3000);
	assert_int_not_equal(on_both_adapters("rc_rx_duplicates"), 0);
}

static void reordered_packets_complete_in_order(void **state)
{
	set("reorder", "10");
	carry(3000);
	assert_int_not_equal(on_both_adapters("rc_tx_sequence_naks"), 0);
}

static void corrupted_packets_never_reach_memory(void **state)
{
	set("corrupt", "5");
	carry(3000);
	assert_int_not_equal(on_both_adapters("roce_rx_damaged"), 0);
}

static void every_impairment_at_once_loses_nothing(void **state)
{
	set("loss", "2");
	set("duplicate", "2");
	set("reorder", "2");
	set("corrupt", "2");
	set("delay", "200");
	carry(3000);
	assert_int_not_equal(on_both_adapters("rc_rollbacks"), 0);
}

static void a_partition_exhausts_the_retries_flushes_all_and_a_reset_recovers(void **state)
{
	struct endpoint *client = connect_pair();

	expect_traffic(client);
	set("partition", "0");
	post_recvs(client, 4);
	post_sends(client, 3, .opcode = IBV_WR_RDMA_WRITE);
	post_sends(client, 3, .wr_id = 3, .opcode = IBV_WR_RDMA_READ, .flags = 0);
	expect_wc(client->send_cq, 0,
		  has_error_cqes() ? IBV_WC_RETRY_EXC_ERR : IBV_WC_WR_FLUSH_ERR);
	expect_run(client->send_cq, 1, 5, IBV_WC_WR_FLUSH_ERR);
	expect_run(client->recv_cq, 0, 4, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(client->send_cq);

	set("partition", "none");
	reset_and_reconnect(client);
	expect_traffic(client);
	expect_traffic(client->peer);
}

static void a_partition_that_heals_within_the_retries_loses_nothing(void **state)
{
	struct endpoint *client = connect_pair();

	set("partition", "0");
	post_recvs(client->peer, 5);
	post_sends(client, 5);
	for (int i = 0; i < 1000 && standin_counter(0, "rc_timeouts") < 3; i++)
		standin_advance(MICROSECONDS(1000));
	assert_int_equal(standin_counter(0, "rc_timeouts"), 3);
	set("partition", "none");
	expect_run(client->send_cq, 0, 5, IBV_WC_SUCCESS);
	expect_run(client->peer->recv_cq, 0, 5, IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(at_5_percent_loss_100000_mixed_requests_arrive_intact_and_once),
		TEST(duplicated_packets_complete_nothing_twice),
		TEST(reordered_packets_complete_in_order),
		TEST(corrupted_packets_never_reach_memory),
		TEST(every_impairment_at_once_loses_nothing),
		TEST(a_partition_exhausts_the_retries_flushes_all_and_a_reset_recovers),
		TEST(a_partition_that_heals_within_the_retries_loses_nothing),
	};

	return RUN(tests, argv);
}
