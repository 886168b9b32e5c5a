// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_req_notify_cq never loses an event. */
#include "support/wire_format.h"

static void arm(struct ibv_cq *cq)
{
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
}

/* Only events come in between, as for a program that blocks on the channel. */
static void expect_wake_up(struct ibv_cq *cq)
{
	run_device();
	assert_int_not_equal(take_cq_events(cq), 0);
}

static void send_to_server(const struct endpoint *client, unsigned int count)
{
	post_recvs(client->peer, count);
	if (count > 1)
		post_sends(client, count - 1, .flags = 0);
	post_send(client, .wr_id = 0);
	expect_success(client->send_cq, 0);
}

static void an_arm_gives_one_event_for_the_next_completion(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->peer->recv_cq;

	arm(cq);
	run_device();
	assert_int_equal(take_cq_events(cq), 0);
	send_to_server(client, 1);
	assert_int_equal(take_cq_events(cq), 1);
	send_to_server(client, 1);
	assert_int_equal(take_cq_events(cq), 0);
}

static void arming_twice_loses_no_event(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->peer->recv_cq;

	for (int round = 0; round < 4; round++) {
		arm(cq);
		assert_int_equal(ibv_req_notify_cq(cq, round % 2), 0);
		take_cq_events(cq);
		send_to_server(client, 1);
		expect_wake_up(cq);
		expect_success(cq, 0);
	}
}

/* The usual loop arms again before it polls, so with the very index that it rang before. */
static void arming_again_without_polling_wakes_for_the_next_completion(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->peer->recv_cq;

	for (int round = 0; round < 5; round++) {
		arm(cq);
		send_to_server(client, 1);
		expect_wake_up(cq);
	}
	for (int round = 0; round < 5; round++)
		expect_success(cq, 0);
	arm(cq);
	send_to_server(client, 1);
	expect_wake_up(cq);
}

static void an_arm_works_after_eight_laps_of_polling_alone(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 32, .recv_wr = 32, .cq_entries = 32);
	struct ibv_cq *cq = client->peer->recv_cq;
	uint32_t slots = standin_cq_queue(cq).size / CQE_BYTES;

	arm(cq);
	for (uint32_t done = 0; done < 8 * slots; done += 32) {
		send_to_server(client, 32);
		expect_run(cq, 0, 32, IBV_WC_SUCCESS);
	}
	take_cq_events(cq);
	arm(cq);
	send_to_server(client, 1);
	expect_wake_up(cq);
}

/* Sleeps whenever a poll after an arm comes up short, which is all that a program may rely on. */
static void sleep_through(struct ibv_cq *cq, uint64_t first, uint64_t count, int batch)
{
	struct ibv_wc wcs[8];

	for (uint64_t next = first; next < first + count;) {
		int polled;

		arm(cq);
		do {
			polled = ibv_poll_cq(cq, batch, wcs);
			assert_in_range(polled, 0, batch);
			for (int i = 0; i < polled; i++)
				assert_int_equal(wcs[i].wr_id, next++);
		} while (polled == batch);
		if (next < first + count)
			expect_wake_up(cq);
	}
}

static void a_sleeper_gets_every_send_whatever_the_sizes_of_bursts_and_polls(void **state)
{
	struct endpoint *client = connect_pair();
	uint64_t seed = 1;

	for (int round = 0; round < 40; round++) {
		unsigned int count = 1 + random_below(&seed, 8);

		for (unsigned int i = 0; i < count; i++) {
			if (random_below(&seed, 3) == 0)
				post_send(client, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
			post_send(client, .wr_id = i, .length = random_below(&seed, 3000),
				  .opcode = i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE);
			if (random_below(&seed, 4) == 0)
				run_device();
		}
		sleep_through(client->send_cq, 0, count, 1 + (int)random_below(&seed, 8));
	}
}

static void a_poll_that_takes_part_of_a_batch_does_not_cost_the_next_event(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->send_cq;

	post_sends(client, 6, .opcode = IBV_WR_RDMA_WRITE);
	expect_run(cq, 0, 2, IBV_WC_SUCCESS);
	run_device();
	take_cq_events(cq);

	arm(cq);
	post_send(client, .wr_id = 6, .opcode = IBV_WR_RDMA_WRITE);
	expect_wake_up(cq);
	sleep_through(cq, 2, 5, 1);
}

static void a_cq_with_unread_events_can_be_destroyed(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->send_cq;
	struct ibv_comp_channel *channel = cq->channel;
	void *user_context;

	arm(cq);
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	run_device();
	destroy(client->qp);
	destroy(cq);
	assert_int_equal(ibv_get_cq_event(channel, &cq, &user_context), -1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_arm_gives_one_event_for_the_next_completion),
		TEST(arming_twice_loses_no_event),
		TEST(arming_again_without_polling_wakes_for_the_next_completion),
		TEST(an_arm_works_after_eight_laps_of_polling_alone),
		TEST(a_sleeper_gets_every_send_whatever_the_sizes_of_bursts_and_polls),
		TEST(a_poll_that_takes_part_of_a_batch_does_not_cost_the_next_event),
		TEST(a_cq_with_unread_events_can_be_destroyed),
	};

	return RUN_UNDER(CQ_SWITCHES | RDMA_SWITCHES, tests, argv);
}
