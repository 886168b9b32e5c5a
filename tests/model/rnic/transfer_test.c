/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* RC and UC on a network that loses nothing. */
#include <stdlib.h>

#include "rig.h"

#define BTH_AT 42 /* in an IPv4 frame */
#define WINDOW 64
#define MANY_QPS 10000

static const uint32_t sizes[] = { 0, 1, 3, MTU - 1, MTU, MTU + 1, 3 * MTU, 100 * MTU + 2 };

static void expect_received(struct qp *qp, enum operation operation, uint32_t bytes)
{
	uint32_t position = qp->rq.position - 32;
	const uint8_t *cqe =
		expect_cqe(qp, &qp->rq, operation == WRITE_IMMEDIATE ? 6 : operation + 1);

	assert_int_equal(get_le32(cqe + 4), bytes);
	assert_int_equal(get_le32(cqe + 8), (qp->peer->psn - 1) & 0xffffff);
	assert_int_equal(get_le32(cqe + 12), operation == SEND ? 0 : 0x01020304);
	assert_int_equal(get_le32(cqe + 16), position);
}

static void transfer(struct rig *rig, struct qp *client, enum operation operation, uint32_t bytes)
{
	struct qp *server = client->peer;
	bool takes_receive = operation != WRITE && operation != READ;
	uint32_t position = client->sq.position;

	fill(data(operation == READ ? server : client, 5), bytes + 1, client->ssn);
	memset(data(operation == READ ? client : server, 5), 0, bytes + 1);
	*data(operation == READ ? server : client, 5 + bytes) = 1;
	if (takes_receive)
		post_receive(server, 5, operation == WRITE_IMMEDIATE ? 0 : bytes + 1);
	POST(client, operation, 5, bytes, SIGNALED, 0x01020304);
	exchange(rig);

	if (client->is_uc)
		assert_int_equal(get_le32(expect_cqe(client, &client->sq, 1) + 4), position);
	else
		expect_all_acknowledged(client);
	if (takes_receive)
		expect_received(server, operation, bytes);
	expect_no_cqe(client);
	expect_no_cqe(server);
	assert_int_equal(memcmp(data(client, 5), data(server, 5), bytes), 0);
	assert_int_equal(*data(operation == READ ? client : server, 5 + bytes), 0);
}

static void transfer_all(struct rig *rig)
{
	for (enum operation operation = SEND; operation <= READ; operation++)
		for (size_t i = 0; i < COUNT_OF(sizes); i++)
			if (operation != SEND_INVALIDATE &&
			    (operation != READ || !rig->client.is_uc))
				transfer(rig, &rig->client, operation, sizes[i]);
}

static void rc_moves_every_size_with_every_operation(void **state)
{
	struct rig *rig = *state;

	transfer_all(rig);
	assert_int_equal(counter(rig->adapters[0].host, "rc_rollbacks"), 0);
}

static void rc_works_over_ipv6(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.ipv6 = rig->server.attributes.ipv6 = true;
	connect_qps(&rig->client, &rig->server);
	transfer_all(rig);
	POST(&rig->client, WRITE);
	assert_int_equal(get_be16(rig->adapters[0].host->sent[0].data + 12), 0x86dd);
}

static void rc_works_with_the_attributes_that_linux_6_12_passes(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.linux_6_12 = rig->server.attributes.linux_6_12 = true;
	rig->server.attributes.reads_in = 1;
	connect_qps(&rig->client, &rig->server);
	rig->losses[0] = 1;
	POST(&rig->client, WRITE);
	run_out_timers(rig);
	expect_all_acknowledged(&rig->client);
	transfer_all(rig);
}

static void uc_moves_every_size_and_is_not_acknowledged(void **state)
{
	struct rig *rig = *state;

	switch_to_uc(rig);
	transfer_all(rig);
	POST(&rig->client, WRITE, .bytes = 1);
	expect_no_cqe(&rig->client);
	assert_int_equal(counter(rig->adapters[1].host, "roce_tx_packets"), 0);
}

static void counters_tell_which_transport_carried_the_bytes(void **state)
{
	struct rig *rig = *state;
	struct host *server = rig->adapters[1].host;

	transfer(rig, &rig->client, WRITE, 3000);
	transfer(rig, &rig->client, READ, 500);
	switch_to_uc(rig);
	transfer(rig, &rig->client, SEND, 70);
	assert_int_equal(counter(server, "rc_rx_bytes"), 3000);
	assert_int_equal(counter(server, "rc_tx_bytes"), 500);
	assert_int_equal(counter(server, "uc_rx_bytes"), 70);
	RUN(server, QUERY_COUNTERS, WIDE(rig->adapters[1].rnic));
	assert_int_equal(get_le64(server->response + 264), 5); /* packets received */
}

static void a_message_of_16_mib_arrives(void **state)
{
	struct rig *rig = *state;

	transfer(rig, &rig->client, SEND, 16 << 20);
	transfer(rig, &rig->client, READ, 16 << 20);
}

static void a_message_is_gathered_and_scattered(void **state)
{
	struct rig *rig = *state;
	struct buffer from = rig->adapters[0].buffer, to = rig->adapters[1].buffer;
	struct request send = send_request(&rig->client, WORK(SEND));
	struct request receive = { .sge_count = 15 };

	fill(data(&rig->client, 0), 3000, 1);
	send.header[0] = 0;
	send.sge_count = 30;
	for (size_t i = 0; i < 30; i++)
		send.sges[i] = (struct buffer){ from.address + 100 * i, from.key, 100 };
	for (size_t i = 0; i < 15; i++)
		receive.sges[i] = (struct buffer){ to.address + 1000 * i, to.key, 200 };
	post(rig->adapters[1].host, &rig->server.rq, &receive);
	ring_rq(&rig->server, &rig->server.rq, 1);
	submit(&rig->client, &send, 3000);
	exchange(rig);
	for (uint32_t i = 0; i < 15; i++)
		assert_memory_equal(data(&rig->server, 1000 * i), data(&rig->client, 200 * i), 200);
}

static void the_rings_wrap(void **state)
{
	struct rig *rig = *state;

	for (unsigned int i = 0; i < 300; i++)
		transfer(rig, &rig->client, i % 2 ? READ : WRITE_IMMEDIATE, 10);
}

static void no_more_than_a_window_is_in_flight(void **state)
{
	struct rig *rig = *state;

	POST(&rig->client, WRITE, .bytes = 1000 * MTU);
	assert_int_equal(rig->adapters[0].host->sent_count, WINDOW);
}

static void reads_wait_for_max_rd_atomic(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.reads_out = rig->server.attributes.reads_in = 3;
	connect_qps(&rig->client, &rig->server);
	for (unsigned int i = 0; i < 10; i++)
		POST(&rig->client, READ, .bytes = 8);
	assert_int_equal(rig->adapters[0].host->sent_count, 3);
	exchange(rig);
	expect_all_acknowledged(&rig->client);
}

static void only_a_fence_keeps_a_write_from_overtaking_a_read(void **state)
{
	struct rig *rig = *state;

	for (uint32_t fence = 0; fence <= FENCE; fence += FENCE) {
		*data(&rig->client, 0) = 1;
		*data(&rig->server, 0) = 2;
		POST(&rig->client, READ, .bytes = 1);
		POST(&rig->client, WRITE, .bytes = 1, .flags = fence);
		exchange(rig);
		assert_int_equal(*data(&rig->server, 0), fence ? 2 : 1);
	}
}

static void an_immediate_is_big_endian_on_the_wire(void **state)
{
	struct rig *rig = *state;
	const uint8_t *bth = rig->adapters[0].host->sent[0].data + BTH_AT;

	POST(&rig->client, SEND_IMMEDIATE, .bytes = 1, .immediate = 0x01020304);
	assert_int_equal(get_be32(bth), 0x0530ffff); /* SEND only, with 3 bytes of padding */
	assert_int_equal(get_be32(bth + 4), rig->server.rq.id);
	assert_int_equal(get_be32(bth + 8), 0x80000000 | FIRST_PSN);
	assert_int_equal(get_be32(bth + 12), 0x01020304);
}

/* One run of the model cannot answer for so many QPs, so most are destroyed with an ACK owed. */
static void a_message_is_acknowledged_though_its_receiver_leaves_at_once(void **state)
{
	struct rig *rig = *state;
	struct host *client = rig->adapters[0].host, *server = rig->adapters[1].host;
	struct qp(*pairs)[2] = calloc(KEPT, sizeof(*pairs));

	assert_non_null(pairs);
	for (size_t i = 0; i < KEPT; i++) {
		create_qp(&pairs[i][0], &rig->adapters[0], false);
		create_qp(&pairs[i][1], &rig->adapters[1], false);
		connect_qps(&pairs[i][0], &pairs[i][1]);
		POST(&pairs[i][0], WRITE);
		model_receive(server->model, 0, client->sent[i].data, client->sent[i].bytes);
	}
	model_run(server->model);
	assert_true(server->sent_count < KEPT);
	for (size_t i = 0; i < KEPT; i++)
		RUN(server, DESTROY_QP, WIDE(rig->adapters[1].rnic), WIDE(pairs[i][1].handle));
	exchange(rig);
	for (size_t i = 0; i < KEPT; i++)
		expect_all_acknowledged(&pairs[i][0]);
	free(pairs);
}

static void ten_thousand_qps_reach_their_own_adapter_at_once(void **state)
{
	struct rig *rig = *state;
	struct adapter *adapter = &rig->adapters[0];
	struct host *host = adapter->host;
	struct ring unused = allocate_ring(host, PAGE);
	struct qp *qps = calloc(MANY_QPS, sizeof(*qps));

	assert_non_null(qps);
	for (struct qp *qp = qps; qp < qps + MANY_QPS; qp++) {
		/* Only the even ones send, so the odd ones can share a ring. */
		qp->sq = (qp - qps) % 2 ? rig->client.sq
					: (struct ring){ .address = allocate(host, 2UL * PAGE),
							 .bytes = PAGE };
		qp->spare_sq = qp->rq = qp->read_rq = unused;
		create_qp(qp, adapter, false);
	}
	for (struct qp *qp = qps; qp < qps + MANY_QPS; qp += 2) {
		struct request request;

		connect_qps(qp, qp + 1);
		request = send_request(qp, WORK(WRITE, .bytes = 8 * MTU));
		write_send(qp, &request, 8 * MTU);
		model_doorbell(host->model, 0, SQ_DOORBELL,
			       (uint64_t)qp->sq.position << 32 | qp->sq.id, 8);
	}
	settle(host);
	for (struct qp *qp = qps; qp < qps + MANY_QPS; qp += 2)
		expect_all_acknowledged(qp);
	assert_int_equal(counter(host, "rc_rx_bytes"), MANY_QPS / 2 * 8 * MTU);
	assert_int_equal(counter(host, "wire_tx_frames"), 0);
	free(qps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(rc_moves_every_size_with_every_operation),
		RIG_TEST(rc_works_over_ipv6),
		RIG_TEST(rc_works_with_the_attributes_that_linux_6_12_passes),
		RIG_TEST(uc_moves_every_size_and_is_not_acknowledged),
		RIG_TEST(counters_tell_which_transport_carried_the_bytes),
		RIG_TEST(a_message_of_16_mib_arrives),
		RIG_TEST(a_message_is_gathered_and_scattered),
		RIG_TEST(the_rings_wrap),
		RIG_TEST_WITH(the_rings_wrap, "trailer-read=eagerly,receive-credits=counted"),
		RIG_TEST(no_more_than_a_window_is_in_flight),
		RIG_TEST(reads_wait_for_max_rd_atomic),
		RIG_TEST(only_a_fence_keeps_a_write_from_overtaking_a_read),
		RIG_TEST(an_immediate_is_big_endian_on_the_wire),
		RIG_TEST(a_message_is_acknowledged_though_its_receiver_leaves_at_once),
		RIG_TEST(ten_thousand_qps_reach_their_own_adapter_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
