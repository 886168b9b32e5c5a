// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* However a QP ends, each request of its SRQ completes at most once, and none is lost. */
#include "srq_server.h"

#define REQUESTS 64
#define CLIENTS 6
#define SEEDS 6
#define ACTIONS 300

static struct srq_server *server;

/* Its peer holds a share, of which two requests have messages that were not polled. */
static struct endpoint *start_with_unpolled_messages(void)
{
	struct endpoint *client;

	server = start_server(IBV_QPT_RC, REQUESTS, REQUESTS);
	client = accept_client(server);
	send_burst(server, client, 2);
	standin_step();
	return client;
}

static void err_completes_what_came_and_flushes_nothing(void **state)
{
	struct endpoint *client = start_with_unpolled_messages();

	move_to_state(client->peer, IBV_QPS_ERR);
	receive(server, 2);
	expect_every_request_back(server);
	assert_int_equal(server->failed, 0);
}

static void a_reset_gives_all_back(void **state)
{
	struct endpoint *client = start_with_unpolled_messages();

	reset_and_reconnect(client);
	send_burst(server, client, 20);
	receive(server, 20);
	move_to_state(client->peer, IBV_QPS_RESET);
	expect_every_request_back(server);
}

static void a_destroy_gives_all_back(void **state)
{
	destroy(start_with_unpolled_messages()->peer->qp);
	expect_every_request_back(server);
}

static void a_message_that_is_too_long_fails_one_request(void **state)
{
	struct endpoint *client = start_with_unpolled_messages();

	post_send(client, .length = MESSAGE_BYTES + 1);
	run_device();
	receive(server, 2);
	expect_every_request_back(server);
	assert_int_equal(server->failed, has_error_cqes());
}

/* The failed QP's CQ is never polled, so its event alone must bring the requests back. */
static void a_failed_qp_keeps_nothing_from_the_qps_of_other_cqs(void **state)
{
	struct endpoint *client, elsewhere;

	skip_if(has_error_cqes() && setting_is("qp-fatal", "without-cqes"), "there is no event");
	server = start_server(IBV_QPT_RC, REQUESTS, REQUESTS);
	elsewhere = *server->base;
	elsewhere.send_cq = elsewhere.recv_cq = create_cq(elsewhere.context, REQUESTS);
	client = create_sibling(server->client_base);
	connect_endpoints(client, create_sibling(&elsewhere));
	post_send(client->peer, .opcode = IBV_WR_RDMA_WRITE, .length = 4, .bad_rkey = true);
	run_device();
	expect_every_request_back(server);
}

static void a_refused_move_or_destroy_leaves_the_qp_receiving(void **state)
{
	struct endpoint *client = start_with_unpolled_messages();

	receive(server, 2);
	for (int verb = 0; verb < 3; verb++) {
		standin_fail_command(1, ENOSR);
		assert_int_equal(verb == 0   ? try_destroy(client->peer->qp)
				 : verb == 1 ? try_move_to_state(client->peer, IBV_QPS_RESET)
					     : try_move_to_state(client->peer, IBV_QPS_ERR),
				 ENOSR);
		send_burst(server, client, 100);
		receive(server, 100);
	}
	destroy(client->peer->qp);
	expect_every_request_back(server);
}

static void a_qp_that_never_reached_rtr_gives_all_back(void **state)
{
	struct endpoint *qp;

	server = start_server(IBV_QPT_RC, REQUESTS, REQUESTS);
	qp = create_sibling(server->base);
	move_to_state(qp, IBV_QPS_INIT);
	/* The address is empty, which only the kernel notices. */
	assert_int_equal(ibv_modify_qp(qp->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RTR },
				       IBV_QP_STATE | IBV_QP_AV),
			 EINVAL);
	move_to_state(qp, IBV_QPS_ERR);
	expect_every_request_back(server);
}

static void the_loss_of_the_device_completes_what_came(void **state)
{
	struct ibv_srq_init_attr another = { .attr = { .max_wr = REQUESTS } };

	start_with_unpolled_messages();
	standin_unbind(1);
	run_device();
	receive(server, 2);
	assert_int_equal(server->failed, 0);
	assert_int_equal(try_post_recv(server->base), ENOMEM);
	expect_refusal(ibv_create_srq(server->base->pd, &another), EIO);
}

static void act(struct endpoint **client, uint64_t *seed)
{
	struct endpoint *qp = (*client)->peer;

	switch (random_below(seed, 16)) {
	case 0:
		move_to_state(qp, IBV_QPS_ERR);
		break;
	case 1:
	case 2:
		reset_and_reconnect(*client);
		break;
	case 3:
		destroy(qp->qp);
		destroy((*client)->qp);
		*client = accept_client(server);
		break;
	case 4:
		standin_fail_command(1, ENOSR);
		assert_int_equal(try_destroy(qp->qp), ENOSR);
		break;
	case 5:
		post_send(*client, .length = MESSAGE_BYTES + 1);
		break;
	case 6:
		run_device();
		break;
	case 7:
	case 8:
		poll_server(server, 1 + random_below(seed, 4));
		break;
	default:
		send_burst(server, *client, 1 + random_below(seed, 4));
		standin_advance(MICROSECONDS(12));
	}
}

static void random_ends_lose_no_request(void **state)
{
	for (uint64_t number = 1; number <= SEEDS; number++) {
		struct endpoint *clients[CLIENTS];
		uint64_t seed = number;

		server = start_server(number % 3 || !kernel_has("uc") ? IBV_QPT_RC : IBV_QPT_UC,
				      number % 2 ? 2 * CLIENTS + 1 : REQUESTS, REQUESTS);
		for (size_t i = 0; i < CLIENTS; i++)
			clients[i] = accept_client(server);
		for (int i = 0; i < ACTIONS; i++)
			act(&clients[random_below(&seed, CLIENTS)], &seed);
		for (size_t i = 0; i < CLIENTS; i++)
			move_to_state(clients[i]->peer, IBV_QPS_ERR);
		poll_server(server, 1);
		assert_true(server->received > ACTIONS / 10);
		expect_every_request_back(server);
		check_machine(NULL);
		set_up_machine(NULL);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(err_completes_what_came_and_flushes_nothing),
		TEST(a_reset_gives_all_back),
		TEST(a_destroy_gives_all_back),
		TEST(a_message_that_is_too_long_fails_one_request),
		TEST(a_failed_qp_keeps_nothing_from_the_qps_of_other_cqs),
		TEST(a_refused_move_or_destroy_leaves_the_qp_receiving),
		TEST(a_qp_that_never_reached_rtr_gives_all_back),
		TEST(the_loss_of_the_device_completes_what_came),
		TEST(random_ends_lose_no_request),
	};

	return RUN_UNDER(STATE_SWITCHES | FAILURE_SWITCHES, tests, argv);
}
