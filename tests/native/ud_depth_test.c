// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A UD QP with more receives than max_qp_wr, as UCX makes. The adapter is told of that many. */
#include "support/datagrams.h"

#define RECEIVE_BYTES (GRH_BYTES + 64)

static uint32_t window;

/* The client's peer has two windows of receives posted. */
static struct endpoint *deep_pair(void)
{
	struct ibv_device_attr device;
	struct endpoint *client;

	assert_int_equal(ibv_query_device(open_rnic(0), &device), 0);
	window = device.max_qp_wr;
	client = datagram_pair(.send_wr = window, .recv_wr = 2 * window);
	assert_int_equal(client->peer->cap.max_recv_wr, 2 * window);
	post_recvs(client->peer, 2 * window, .length = RECEIVE_BYTES);
	return client;
}

static void send_datagrams(struct endpoint *client, uint32_t count)
{
	post_sends(client, count);
	run_device();
	expect_run(client->send_cq, 0, count, IBV_WC_SUCCESS);
}

static void polls_alone_bring_every_receive_to_the_adapter(void **state)
{
	struct endpoint *client = deep_pair(), *server = client->peer;

	assert_int_equal(try_post_recv(server, .length = RECEIVE_BYTES), ENOMEM);
	for (uint32_t first = 0; first < 2 * window; first += window) {
		send_datagrams(client, window);
		expect_run(server->recv_cq, first, window, IBV_WC_SUCCESS);
	}
	post_recv(server, .wr_id = 7, .length = RECEIVE_BYTES);
	send_datagrams(client, 1);
	expect_success(server->recv_cq, 7);
}

static void the_adapter_holds_no_more_than_max_qp_wr(void **state)
{
	struct endpoint *client = deep_pair(), *server = client->peer;

	send_datagrams(client, window);
	send_datagrams(client, 10);
	expect_run(server->recv_cq, 0, window, IBV_WC_SUCCESS);
	expect_no_completion(server->recv_cq);
}

static void a_refused_modify_leaves_the_queue_working(void **state)
{
	struct endpoint *client = deep_pair(), *server = client->peer;

	standin_fail_command(1, ENOSR);
	assert_int_equal(try_move_to_state(server, IBV_QPS_ERR), ENOSR);
	send_datagrams(client, window);
	send_datagrams(client, 1);
	expect_run(server->recv_cq, 0, window, IBV_WC_SUCCESS);
	send_datagrams(client, 1);
	expect_success(server->recv_cq, window);
	expect_no_completion(server->recv_cq);
}

static void all_are_flushed_and_the_qp_works_after_a_reset(void **state)
{
	struct endpoint *client = deep_pair(), *server = client->peer;

	move_to_state(server, IBV_QPS_ERR);
	expect_run(server->recv_cq, 0, 2 * window, IBV_WC_WR_FLUSH_ERR);
	reset_and_reconnect(client);
	post_recv(server, .wr_id = 7, .length = RECEIVE_BYTES);
	send_datagrams(client, 1);
	expect_success(server->recv_cq, 7);
}

static void a_ring_that_the_firmware_refuses_is_an_invalid_depth(void **state)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *end;

	set("max-qp-wr", "256");
	end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = IBV_QPT_UD, .recv_wr = 16384));
	attr = qp_init_attr(end);
	expect_refusal(ibv_create_qp(end->pd, &attr), EINVAL);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(polls_alone_bring_every_receive_to_the_adapter),
		TEST(the_adapter_holds_no_more_than_max_qp_wr),
		TEST(a_refused_modify_leaves_the_queue_working),
		TEST(all_are_flushed_and_the_qp_works_after_a_reset),
		TEST(a_ring_that_the_firmware_refuses_is_an_invalid_depth),
	};

	return RUN(tests, argv);
}
