// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Datagrams that arrive, through both APIs for posting and for polling. */
#include <endian.h>

#include "support/datagrams.h"

#define LARGEST_RECEIVE (GRH_BYTES + UD_MTU)

static void each_size_up_to_the_mtu_arrives_behind_a_grh(void **state)
{
	static const uint32_t lengths[] = { 0, 1, 31, 256, UD_MTU - 1, UD_MTU };
	struct endpoint *client = datagram_pair(), *server = client->peer;

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		uint8_t beyond = server->buffer[GRH_BYTES + lengths[i]];
		struct ibv_wc sent;

		post_recv(server, .wr_id = i, .length = GRH_BYTES + lengths[i]);
		post_send(client, .wr_id = i, .length = lengths[i], .offset = i, .sges = i > 0);
		expect_datagram(server, client, .wr_id = i, .length = lengths[i],
				.remote_offset = i);
		assert_int_equal(server->buffer[GRH_BYTES + lengths[i]], beyond);
		sent = expect_success(client->send_cq, i);
		assert_int_equal(sent.opcode, IBV_WC_SEND);
		assert_int_equal(sent.qp_num, client->qp->qp_num);
	}
}

static void only_a_send_with_an_immediate_delivers_one(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;

	post_recvs(server, 3, .length = LARGEST_RECEIVE);
	post_send(client, .opcode = IBV_WR_SEND_WITH_IMM, .immediate = 0x81020304);
	post_send(client, .wr_id = 1, .immediate = 5);
	post_send(client, .wr_id = 2, .opcode = IBV_WR_SEND_WITH_IMM, .immediate = 6, .sges = 0);
	expect_datagram(server, client, .immediate = 0x81020304);
	expect_datagram(server, client, .wr_id = 1);
	expect_datagram(server, client, .wr_id = 2, .immediate = 6, .length = 0);
	for (uint64_t id = 0; id < 3; id++)
		assert_int_equal(expect_success(client->send_cq, id).opcode, IBV_WC_SEND);
}

/* Short receives of many pieces also cut the GRH. */
static void requests_of_every_size_cross_the_ends_of_the_rings_and_the_wrap_of_the_psn(void **state)
{
	struct endpoint *client = datagram_pair(.send_wr = 4, .recv_wr = 4, .send_sge = MAX_SGE,
						.recv_sge = MAX_SGE, .psn = PSN_MASK - 100);
	uint64_t seed = 1;

	for (uint32_t round = 1; round <= 300; round++) {
		uint32_t length = random_below(&seed, 200);

		post_recv(client->peer, .wr_id = round, .length = GRH_BYTES + length,
			  .sges = 1 + random_below(&seed, MAX_SGE));
		post_send(client, .wr_id = round, .length = length, .offset = round,
			  .sges = 1 + random_below(&seed, MAX_SGE), .opcode = IBV_WR_SEND_WITH_IMM,
			  .immediate = round, .flags = round % 3 ? 0 : IBV_SEND_SIGNALED);
		expect_datagram(client->peer, client, .wr_id = round, .length = length,
				.remote_offset = round, .immediate = round);
		if (round % 3 == 0)
			expect_success(client->send_cq, round);
	}
	expect_no_completion(client->send_cq);
}

static void a_full_queue_of_inline_sends_keeps_the_bytes_that_each_had_at_its_post(void **state)
{
	struct endpoint *client = datagram_pair(.inline_bytes = 100, .send_sge = 3, .recv_wr = 64);
	uint32_t length = client->cap.max_inline_data, count = client->cap.max_send_wr;
	uint8_t *unregistered = allocate(length);

	assert_true(length >= 100);
	for (uint32_t i = 0; i < count; i++) {
		struct send_wr send;

		build_send(&send, client,
			   REQUEST(.wr_id = i, .length = length, .sges = 1 + i % 3,
				   .bad_lkey = true, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE));
		for (int piece = 0; piece < send.wr.num_sge; piece++)
			send.sges[piece].addr +=
				(uintptr_t)unregistered - (uintptr_t)client->buffer;
		memcpy(unregistered, client->buffer + i, length);
		post_built(client, &send);
		post_recv(client->peer, .wr_id = i, .length = 400, .offset = i * 400ul);
	}
	assert_int_equal(try_post_send(client, .flags = IBV_SEND_INLINE), ENOMEM);
	memset(unregistered, 0, length);
	for (uint32_t i = 0; i < count; i++)
		expect_datagram(client->peer, client, .wr_id = i, .length = length,
				.offset = i * 400ul, .remote_offset = i);
	expect_run(client->send_cq, 0, count, IBV_WC_SUCCESS);
}

static void a_signaled_send_frees_the_room_of_the_unsignaled_ones_before_it(void **state)
{
	struct endpoint *client = datagram_pair();
	uint32_t depth = client->cap.max_send_wr;

	for (uint64_t lap = 1; lap <= 3; lap++) {
		post_sends(client, depth - 1, .flags = 0);
		post_send(client, .wr_id = lap);
		assert_int_equal(try_post_send(client), ENOMEM);
		expect_success(client->send_cq, lap);
		expect_no_completion(client->send_cq);
	}
}

static void sq_sig_all_signals_every_send(void **state)
{
	struct endpoint *client = datagram_pair(.signal_all = true);

	post_sends(client, 5, .flags = 0);
	expect_run(client->send_cq, 0, 5, IBV_WC_SUCCESS);
}

static void a_datagram_that_finds_no_receive_is_lost_and_its_send_succeeds(void **state)
{
	struct endpoint *client = datagram_pair();

	post_send(client, .wr_id = 1);
	expect_success(client->send_cq, 1);
	expect_no_completion(client->peer->recv_cq);
	expect_traffic(client);
}

static void a_qp_receives_from_rtr_on(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;

	move_to_state(server, IBV_QPS_RESET);
	move_to_state(server, IBV_QPS_INIT);
	post_recv(server, .wr_id = 1, .length = LARGEST_RECEIVE);
	post_send(client);
	expect_no_completion(server->recv_cq);
	move_to_state(server, IBV_QPS_RTR);
	post_send(client, .length = 7);
	expect_datagram(server, client, .wr_id = 1, .length = 7);
}

static void a_batch_takes_each_destination_before_or_after_the_data(void **state)
{
	struct endpoint *client = datagram_pair(.batches = true, .inline_bytes = 64, .send_sge = 2);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);
	struct send_wr pieces;

	build_send(&pieces, client, REQUEST(.sges = 2));
	for (uint64_t id = 0; id < 12; id++)
		post_recv(client->peer, .wr_id = id, .length = 200, .offset = id * 200);
	ibv_wr_start(qp);
	for (uint32_t id = 0; id < 12; id++) {
		bool address_first = id % 2;

		qp->wr_id = id;
		qp->wr_flags = IBV_SEND_SIGNALED;
		if (id < 6)
			ibv_wr_send(qp);
		else
			ibv_wr_send_imm(qp, htobe32(id));
		if (address_first)
			set_peer_address(client);
		if (id % 3 == 0)
			ibv_wr_set_sge(qp, client->mr->lkey, (uintptr_t)client->buffer, 64);
		else if (id % 3 == 1)
			ibv_wr_set_sge_list(qp, 2, pieces.sges);
		else
			ibv_wr_set_inline_data(qp, client->buffer, 64);
		if (!address_first)
			set_peer_address(client);
	}
	assert_int_equal(ibv_wr_complete(qp), 0);
	for (uint32_t id = 0; id < 12; id++)
		expect_datagram(client->peer, client, .wr_id = id, .offset = id * 200ul,
				.immediate = id < 6 ? 0 : id);
	expect_run(client->send_cq, 0, 12, IBV_WC_SUCCESS);
}

static void an_extended_cq_tells_the_source_of_each_datagram(void **state)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 16, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct endpoint *server = prepare_endpoint(open_rnic(1), QP_OPTIONS(.type = IBV_QPT_UD));
	struct ibv_cq_ex *cq = ibv_create_cq_ex(server->context, &attr);
	struct endpoint *clients[2];

	server->recv_cq = own(ibv_cq_ex_to_cq(cq));
	add_qp(server);
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		clients[i] = create_endpoint(0, .type = IBV_QPT_UD);
	for (size_t i = 0; i < COUNT_OF(clients); i++) {
		move_to_state(server, IBV_QPS_RESET);
		connect_endpoints(clients[i], server);
	}
	post_recvs(server, 2, .length = LARGEST_RECEIVE);
	post_send(clients[0], .length = 10);
	run_device();
	post_send(clients[1], .length = 11, .opcode = IBV_WR_SEND_WITH_IMM, .immediate = 9);
	run_device();

	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), 0);
	for (uint32_t i = 0; i < COUNT_OF(clients); i++) {
		assert_int_equal(cq->wr_id, i);
		assert_int_equal(cq->status, IBV_WC_SUCCESS);
		assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV);
		assert_int_equal(ibv_wc_read_src_qp(cq), clients[i]->qp->qp_num);
		assert_int_equal(ibv_wc_read_qp_num(cq), server->qp->qp_num);
		assert_int_equal(ibv_wc_read_byte_len(cq), GRH_BYTES + 10 + i);
		assert_int_equal(ibv_wc_read_wc_flags(cq), IBV_WC_GRH | (i ? IBV_WC_WITH_IMM : 0));
		assert_int_equal(ibv_wc_read_slid(cq) | ibv_wc_read_dlid_path_bits(cq), 0);
		assert_int_equal(ibv_wc_read_sl(cq), SL_OF_IPV4);
		if (i)
			assert_int_equal(be32toh(ibv_wc_read_imm_data(cq)), 9);
		assert_int_equal(ibv_next_poll(cq), i ? ENOENT : 0);
	}
	ibv_end_poll(cq);
}

static void an_armed_cq_wakes_for_a_send_and_for_a_datagram(void **state)
{
	struct endpoint *client = datagram_pair();
	struct ibv_cq *cqs[] = { client->send_cq, client->peer->recv_cq };

	for (int round = 0; round < 3; round++) {
		for (size_t i = 0; i < COUNT_OF(cqs); i++)
			assert_int_equal(ibv_req_notify_cq(cqs[i], round == 2 && i), 0);
		post_recv(client->peer, .length = LARGEST_RECEIVE);
		post_send(client, .flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
		run_device();
		for (size_t i = 0; i < COUNT_OF(cqs); i++) {
			assert_int_equal(take_cq_events(cqs[i]), 1);
			expect_success(cqs[i], 0);
		}
	}
}

static void a_crowd_of_ud_and_rc_qps_fills_one_cq_and_each_keeps_its_order(void **state)
{
	enum {
		QPS = 40,
		DEPTH = 4,
		COMPLETIONS = QPS * 2 * DEPTH
	};
	struct endpoint *base = prepare_endpoint(
		open_rnic(0), QP_OPTIONS(.send_wr = DEPTH, .recv_wr = DEPTH, .one_cq = true,
					 .cq_entries = COMPLETIONS));
	struct endpoint *ends[QPS];
	uint32_t done[QPS][2] = { 0 };

	for (uint64_t i = 0; i < QPS; i++) {
		base->options.type = i % 2 ? IBV_QPT_UD : IBV_QPT_RC;
		ends[i] = create_sibling(base);
		connect_endpoints(ends[i], ends[i]);
		post_recvs(ends[i], DEPTH, .wr_id = i * DEPTH, .length = 200, .offset = 200);
		post_sends(ends[i], DEPTH, .wr_id = i * DEPTH, .length = i);
	}
	run_device();
	for (int left = COMPLETIONS; left; left--) {
		struct ibv_wc wc = await_completion(base->send_cq);
		bool is_receive = wc.opcode == IBV_WC_RECV;
		uint64_t i = wc.wr_id / DEPTH;

		assert_in_range(i, 0, QPS - 1);
		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_int_equal(wc.qp_num, ends[i]->qp->qp_num);
		assert_int_equal(wc.wr_id % DEPTH, done[i][is_receive]++);
		assert_int_equal(wc.wc_flags, is_receive && i % 2 ? IBV_WC_GRH : 0);
		if (is_receive)
			assert_int_equal(wc.byte_len, grh_bytes(ends[i]) + i);
	}
	expect_no_completion(base->send_cq);
}

static void a_qp_may_only_send_or_only_receive(void **state)
{
	struct endpoint *client = create_endpoint(0, .type = IBV_QPT_UD, .recv_wr = 0);

	connect_endpoints(client, create_endpoint(1, .type = IBV_QPT_UD, .send_wr = 0));
	expect_traffic(client);
}

/* What UCX's ud_verbs asks for, once it has cut its queues to the device's limit. */
static void a_qp_of_the_largest_size_is_filled_and_drained(void **state)
{
	struct ibv_device_attr device;
	struct endpoint *client;

	assert_int_equal(ibv_query_device(open_rnic(0), &device), 0);
	client = datagram_pair(.send_wr = device.max_qp_wr, .recv_wr = device.max_qp_wr,
			       .send_sge = 6, .inline_bytes = 64);
	post_recvs(client->peer, device.max_qp_wr, .length = LARGEST_RECEIVE);
	post_sends(client, device.max_qp_wr, .sges = 6);
	run_device();
	expect_run(client->peer->recv_cq, 0, device.max_qp_wr, IBV_WC_SUCCESS);
	expect_run(client->send_cq, 0, device.max_qp_wr, IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_size_up_to_the_mtu_arrives_behind_a_grh),
		TEST(only_a_send_with_an_immediate_delivers_one),
		TEST(requests_of_every_size_cross_the_ends_of_the_rings_and_the_wrap_of_the_psn),
		TEST(a_full_queue_of_inline_sends_keeps_the_bytes_that_each_had_at_its_post),
		TEST(a_signaled_send_frees_the_room_of_the_unsignaled_ones_before_it),
		TEST(sq_sig_all_signals_every_send),
		TEST(a_datagram_that_finds_no_receive_is_lost_and_its_send_succeeds),
		TEST(a_qp_receives_from_rtr_on),
		TEST(a_batch_takes_each_destination_before_or_after_the_data),
		TEST(an_extended_cq_tells_the_source_of_each_datagram),
		TEST(an_armed_cq_wakes_for_a_send_and_for_a_datagram),
		TEST(a_crowd_of_ud_and_rc_qps_fills_one_cq_and_each_keeps_its_order),
		TEST(a_qp_may_only_send_or_only_receive),
		TEST(a_qp_of_the_largest_size_is_filled_and_drained),
	};

	return RUN_UNDER(CQ_SWITCHES | RDMA_SWITCHES, tests, argv);
}
