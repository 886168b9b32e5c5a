// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Threads receive through one SRQ, each on a CQ and a connection of its own, and post back what
 * they get. They sleep while nothing comes. Each also ends its connection now and then, while the
 * others deal to it and take from it.
 */
#include <poll.h>

#include "support/connection.h"
#include "support/threads.h"

#define THREADS 4
#define REQUESTS 24
#define CONNECTIONS 30
#define BURST 8
#define MESSAGE_BYTES 8
#define PATIENCE_MS 60000

static struct endpoint *clients[THREADS];
static atomic_uint next_thread;
static atomic_uint completions[REQUESTS], posts[REQUESTS];

static int post_request(const struct endpoint *server, uint64_t id)
{
	add(&posts[id], 1);
	return try_post_recv(server, .wr_id = id, .length = MESSAGE_BYTES,
			     .offset = id * MESSAGE_BYTES);
}

/* Returns what a poll does, but sleeps if that is nothing. */
static int poll_or_sleep(struct ibv_cq *cq, struct ibv_wc *wc)
{
	struct pollfd channel = { .fd = cq->channel->fd, .events = POLLIN };
	int polled = ibv_poll_cq(cq, 1, wc);
	void *user_context;

	if (polled)
		return polled;
	require(!ibv_req_notify_cq(cq, 0));
	polled = ibv_poll_cq(cq, 1, wc);
	if (polled)
		return polled;
	require(poll(&channel, 1, PATIENCE_MS) == 1);
	while (!ibv_get_cq_event(cq->channel, &cq, &user_context))
		ibv_ack_cq_events(cq, 1);
	return 0;
}

static void receive(const struct endpoint *server, unsigned int messages)
{
	while (messages) {
		struct ibv_wc wc;
		int polled = poll_or_sleep(server->recv_cq, &wc);

		require(polled >= 0);
		if (!polled)
			continue;
		require(!wc.status && wc.qp_num == server->qp->qp_num && wc.wr_id < REQUESTS);
		require(add(&completions[wc.wr_id], 1) + 1 == load(&posts[wc.wr_id]));
		require(!post_request(server, wc.wr_id));
		messages--;
	}
}

static void end_connection(struct endpoint *server, unsigned int way)
{
	struct ibv_qp_init_attr attr = qp_init_attr(server);

	if (way == 0) {
		require(!ibv_destroy_qp(server->qp));
		server->qp = ibv_create_qp(server->pd, &attr);
		require(server->qp);
	} else if (way == 1) {
		require(!try_move_to_state(server, IBV_QPS_ERR));
	}
	require(!try_move_to_state(server, IBV_QPS_RESET));
	require(!try_move_to_state(server->peer, IBV_QPS_RESET));
}

static void *work(void *unused)
{
	struct endpoint *client = clients[add(&next_thread, 1)], *server = client->peer;
	struct ibv_qp_init_attr attr = qp_init_attr(server);

	server->qp = ibv_create_qp(server->pd, &attr);
	require(server->qp);
	for (unsigned int connection = 0; connection < CONNECTIONS; connection++) {
		for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
			require(!try_move_to_state(server, state) &&
				!try_move_to_state(client, state));
		for (unsigned int i = 0; i < BURST; i++)
			require(!try_post_send(client, .length = MESSAGE_BYTES, .flags = 0));
		receive(server, BURST);
		end_connection(server, connection % 3);
	}
	require(!ibv_destroy_qp(server->qp));
	return NULL;
}

static void threads_share_an_srq_while_its_qps_come_and_go(void **state)
{
	struct endpoint *base = prepare_endpoint(open_rnic(1), QP_OPTIONS(.srq_wr = REQUESTS));
	struct endpoint *last = create_endpoint(0, .send_wr = REQUESTS);
	bool seen[REQUESTS] = { false };

	for (size_t i = 0; i < THREADS; i++) {
		struct endpoint *server = allocate(sizeof(*server));

		*server = *base;
		server->recv_cq = create_cq(base->context, REQUESTS);
		server->peer = clients[i] = create_sibling(last);
		clients[i]->peer = server;
	}
	for (uint64_t id = 0; id < REQUESTS; id++)
		assert_int_equal(post_request(base, id), 0);
	start_threads(work, NULL, THREADS);
	join_threads();

	standin_hold(true);
	connect_endpoints(last, create_sibling(base));
	post_sends(last, REQUESTS, .length = MESSAGE_BYTES);
	for (size_t i = 0; i < REQUESTS; i++) {
		struct ibv_wc wc = await_completion(base->recv_cq);

		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_false(seen[wc.wr_id]);
		seen[wc.wr_id] = true;
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(threads_share_an_srq_while_its_qps_come_and_go),
	};

	setenv("MANA_SRQ", "1", true);
	return RUN(tests, argv);
}
