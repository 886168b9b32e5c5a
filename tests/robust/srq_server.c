// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "srq_server.h"

#include <endian.h>

/* The clients' buffer holds the numbers up to this, and a message is one of them. */
#define SERIALS 4096
#define BATCH 16
/* Just over the RNR timer, so that a QP whose share stays empty meets a NAK in each round */
#define ROUND MICROSECONDS(12)

static void post_request(struct srq_server *server, uint64_t id)
{
	memset(server->base->buffer + id * MESSAGE_BYTES, 0xff, MESSAGE_BYTES);
	post_recv(server->base, .wr_id = id, .length = MESSAGE_BYTES, .offset = id * MESSAGE_BYTES);
	server->is_posted[id] = true;
	server->posted++;
}

struct srq_server *start_server(enum ibv_qp_type type, uint32_t requests, int cq_entries)
{
	struct srq_server *server = allocate(sizeof(*server));

	setenv("MANA_SRQ", "1", true);
	server->base = prepare_endpoint(open_rnic(1),
					QP_OPTIONS(.type = type, .srq_wr = requests, .send_wr = 1,
						   .cq_entries = cq_entries, .one_cq = true,
						   .buffer_bytes = requests * MESSAGE_BYTES));
	server->client_base = prepare_endpoint(
		open_rnic(0),
		QP_OPTIONS(.type = type, .send_wr = LONGEST_BURST, .recv_wr = 1, .cq_entries = 1024,
			   .one_cq = true, .buffer_bytes = SERIALS * MESSAGE_BYTES));
	for (uint32_t serial = 0; serial < SERIALS; serial++)
		((uint32_t *)server->client_base->buffer)[serial] = serial;
	server->is_posted = allocate(requests * sizeof(*server->is_posted));
	server->reposts = true;
	for (uint32_t id = 0; id < requests; id++)
		post_request(server, id);
	return server;
}

struct endpoint *accept_client(struct srq_server *server)
{
	struct endpoint *client = create_sibling(server->client_base);

	connect_endpoints(client, create_sibling(server->base));
	return client;
}

void send_burst(struct srq_server *server, const struct endpoint *client, uint32_t messages)
{
	struct send_wr chain[LONGEST_BURST];
	struct ibv_send_wr *bad;

	for (uint32_t i = 0; i < messages; i++) {
		uint32_t serial = server->sent++ % SERIALS;
		bool is_last = i + 1 == messages;

		build_send(&chain[i], client,
			   REQUEST(.opcode = IBV_WR_SEND_WITH_IMM, .immediate = serial,
				   .length = MESSAGE_BYTES, .offset = serial * MESSAGE_BYTES,
				   .flags = is_last ? IBV_SEND_SIGNALED : 0));
		chain[i].wr.next = is_last ? NULL : &chain[i + 1].wr;
	}
	assert_int_equal(ibv_post_send(client->qp, &chain[0].wr, &bad), 0);
}

static void book_completion(struct srq_server *server, const struct ibv_wc *wc)
{
	assert_in_range(wc->wr_id, 0, server->base->options.srq_wr - 1);
	assert_true(server->is_posted[wc->wr_id]);
	assert_int_not_equal(wc->status, IBV_WC_WR_FLUSH_ERR);
	server->is_posted[wc->wr_id] = false;
	server->posted--;
	if (wc->status) {
		server->failed++;
	} else {
		assert_int_equal(((uint32_t *)server->base->buffer)[wc->wr_id],
				 be32toh(wc->imm_data));
		server->received++;
	}
	if (server->reposts)
		post_request(server, wc->wr_id);
}

void poll_server(struct srq_server *server, int batch)
{
	struct ibv_wc wcs[BATCH];
	int polled;

	assert_in_range(batch, 1, BATCH);
	while ((polled = ibv_poll_cq(server->base->recv_cq, batch, wcs))) {
		assert_in_range(polled, 1, batch);
		for (int i = 0; i < polled; i++)
			book_completion(server, &wcs[i]);
	}
	while ((polled = ibv_poll_cq(server->client_base->send_cq, BATCH, wcs)))
		assert_in_range(polled, 1, BATCH);
}

void receive(struct srq_server *server, uint32_t messages)
{
	uint32_t goal = server->received + messages;

	standin_step();
	poll_server(server, BATCH);
	for (uint32_t rounds = messages + 100; server->received < goal; rounds--) {
		if (!rounds)
			fail_msg("%u of %u messages never came", goal - server->received, messages);
		standin_advance(ROUND);
		poll_server(server, BATCH);
	}
	assert_int_equal(server->received, goal);
}

void expect_every_request_back(struct srq_server *server)
{
	struct endpoint *client = accept_client(server);
	uint32_t received;

	server->reposts = false;
	/* One at a time, as UC loses what a share has no room for. */
	while (server->posted) {
		send_burst(server, client, 1);
		receive(server, 1);
	}
	received = server->received;
	send_burst(server, client, 1);
	standin_advance(ROUND);
	poll_server(server, BATCH);
	assert_int_equal(server->received, received);
}
