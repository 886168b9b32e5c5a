// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each operation moves the right bytes, and its completion says what happened. */
#include <endian.h>

#include "support/connection.h"

#define IMMEDIATE 0x01020304
#define LANDING 5000

struct operation {
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode at_sender, at_receiver;
	bool has_immediate;
};

static const struct operation operations[] = {
	{ IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, false },
	{ IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, true },
	{ IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, 0, false },
	{ IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM, true },
	{ IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, 0, false },
};

static void expect_receive(const struct endpoint *server, const struct operation *operation,
			   uint32_t length)
{
	struct ibv_wc wc = expect_success(server->recv_cq, UINT64_MAX);

	assert_int_equal(wc.opcode, operation->at_receiver);
	assert_int_equal(wc.byte_len, length);
	assert_int_equal(wc.qp_num, server->qp->qp_num);
	assert_int_equal(wc.vendor_err, 0);
	assert_int_equal(wc.wc_flags, operation->has_immediate ? IBV_WC_WITH_IMM : 0);
	if (operation->has_immediate)
		assert_int_equal(be32toh(wc.imm_data), IMMEDIATE);
}

static void expect_transfer(const struct endpoint *client, const struct operation *operation,
			    uint32_t length, int sges)
{
	const struct endpoint *server = client->peer;
	bool is_read = operation->opcode == IBV_WR_RDMA_READ;
	uint8_t *from = is_read ? server->buffer + LANDING : client->buffer + 1;
	uint8_t *to = is_read ? client->buffer + 1 : server->buffer + LANDING;
	struct ibv_wc wc;

	fill_randomly(from, length + 1, length + sges);
	memset(to, ~from[length], length + 1);
	if (operation->at_receiver)
		post_recv(server, .wr_id = UINT64_MAX, .offset = LANDING, .length = length,
			  .sges = sges ? MAX_SGE + 1 - sges : 0);
	post_send(client, .wr_id = 1ull << 63, .opcode = operation->opcode, .length = length,
		  .sges = sges, .offset = 1, .remote_offset = LANDING, .immediate = IMMEDIATE);

	wc = expect_success(client->send_cq, 1ull << 63);
	assert_int_equal(wc.opcode, operation->at_sender);
	assert_int_equal(wc.qp_num, client->qp->qp_num);
	assert_int_equal(wc.vendor_err, 0);
	assert_int_equal(wc.wc_flags, 0);
	if (is_read)
		assert_int_equal(wc.byte_len, length);
	if (operation->at_receiver)
		expect_receive(server, operation, length);
	assert_int_equal(memcmp(to, from, length), 0);
	assert_int_not_equal(to[length], from[length]);
}

static void expect_every_operation(const struct endpoint *client)
{
	static const uint32_t lengths[] = { 1, 1023, 1024, 1025, 4000 };
	size_t count = COUNT_OF(operations) - (client->options.type == IBV_QPT_UC);

	for (size_t i = 0; i < count; i++) {
		expect_transfer(client, &operations[i], 0, 0);
		for (int sges = 1; sges <= MAX_SGE; sges++)
			expect_transfer(client, &operations[i], lengths[sges % COUNT_OF(lengths)],
					sges);
	}
	expect_no_completion(client->send_cq);
	expect_no_completion(client->peer->recv_cq);
}

static void rc_carries_every_operation_with_every_count_of_sges(void **state)
{
	expect_every_operation(connect_pair(.send_sge = MAX_SGE, .recv_sge = MAX_SGE));
}

static void uc_carries_every_operation_with_every_count_of_sges(void **state)
{
	expect_every_operation(connect_pair(.type = IBV_QPT_UC, .send_sge = MAX_SGE,
					    .recv_sge = MAX_SGE, .gid_index = IPV6_GID));
}

static void a_message_takes_as_many_psns_as_the_path_mtu_makes_packets(void **state)
{
	struct endpoint *client = connect_pair(.recv_sge = MAX_SGE);

	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++) {
		client->options.mtu = client->peer->options.mtu = mtu;
		reset_and_reconnect(client);
		for (uint32_t length = (128 << mtu) - 1; length <= (128u << mtu) + 1; length++) {
			expect_transfer(client, &operations[0], length, 1);
			expect_transfer(client, &operations[4], length, 1);
		}
	}
}

static void a_qp_reaches_itself(void **state)
{
	struct endpoint *endpoint = create_endpoint(0);

	connect_endpoints(endpoint, endpoint);
	expect_traffic(endpoint);
}

static void expect_only_signaled_requests_complete(const struct endpoint *client)
{
	/* Each round needs the slots of the unsignaled requests of the round before. */
	for (uint64_t round = 0; round < 3; round++) {
		post_sends(client, 6, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
		expect_no_completion(client->send_cq);
		post_send(client, .wr_id = 100, .opcode = IBV_WR_RDMA_WRITE);
		post_sends(client, client->cap.max_send_wr - 8, .opcode = IBV_WR_RDMA_WRITE,
			   .flags = 0);
		post_send(client, .wr_id = 101, .opcode = IBV_WR_RDMA_WRITE);
		expect_run(client->send_cq, 100, 2, IBV_WC_SUCCESS);
	}
	expect_no_completion(client->send_cq);
}

static void on_rc_only_signaled_requests_complete_and_they_free_those_before(void **state)
{
	expect_only_signaled_requests_complete(connect_pair());
}

static void on_uc_only_signaled_requests_complete_and_they_free_those_before(void **state)
{
	expect_only_signaled_requests_complete(connect_pair(.type = IBV_QPT_UC));
}

static void with_sq_sig_all_requests_with_no_flag_complete(void **state)
{
	struct endpoint *client = connect_pair(.signal_all = true);

	post_sends(client, 5, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	expect_run(client->send_cq, 0, 5, IBV_WC_SUCCESS);
}

static void a_fenced_send_carries_what_the_read_before_it_fetched(void **state)
{
	struct endpoint *client = connect_pair();
	struct endpoint *server = client->peer;

	post_recv(server, .offset = LANDING, .length = 3000);
	post_send(client, .wr_id = 1, .opcode = IBV_WR_RDMA_READ, .length = 3000);
	post_send(client, .wr_id = 2, .length = 3000,
		  .flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE | IBV_SEND_SOLICITED);
	expect_run(client->send_cq, 1, 2, IBV_WC_SUCCESS);
	expect_success(server->recv_cq, 0);
	assert_memory_equal(server->buffer + LANDING, server->buffer, 3000);
}

static void a_send_waits_for_a_receive_that_is_posted_late(void **state)
{
	struct endpoint *client = connect_pair();

	post_send(client, .wr_id = 1, .opcode = IBV_WR_RDMA_WRITE);
	post_sends(client, 2, .wr_id = 2);
	expect_success(client->send_cq, 1);
	for (uint64_t id = 2; id < 4; id++) {
		standin_advance(MICROSECONDS(50));
		expect_no_completion(client->send_cq);
		post_recv(client->peer, .wr_id = id);
		expect_success(client->send_cq, id);
		expect_success(client->peer->recv_cq, id);
	}
}

/* The device finds its place again by the rollback trailer. */
static void lost_packets_are_sent_again_from_the_right_place(void **state)
{
	struct endpoint *client = connect_pair();

	set("loss", "5");
	for (uint64_t round = 0; round < 8; round++) {
		fill_randomly(client->buffer, 3000, round);
		post_recvs(client->peer, 4, .length = 3000);
		post_sends(client, 4, .length = 3000);
		post_send(client, .wr_id = 4, .opcode = IBV_WR_RDMA_READ, .length = 3000,
			  .offset = LANDING);
		expect_run(client->send_cq, 0, 5, IBV_WC_SUCCESS);
		expect_run(client->peer->recv_cq, 0, 4, IBV_WC_SUCCESS);
		assert_memory_equal(client->buffer + LANDING, client->buffer, 3000);
	}
	assert_int_not_equal(standin_counter(0, "rc_rollbacks"), 0);
}

static void inline_data_is_copied_during_the_post(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 200, .send_sge = 3);
	uint32_t length = client->cap.max_inline_data;
	uint32_t depth = client->cap.max_send_wr;
	uint8_t expected[1024];

	assert_in_range(length, 200, sizeof(expected));
	for (uint32_t i = 0; i < depth; i++) {
		fill_randomly(client->buffer, length, i);
		post_send(client, .wr_id = i, .opcode = IBV_WR_RDMA_WRITE, .length = length,
			  .sges = 3, .remote_offset = i * length,
			  .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	}
	memset(client->buffer, 0, length);
	expect_run(client->send_cq, 0, depth, IBV_WC_SUCCESS);
	for (uint32_t i = 0; i < depth; i++) {
		fill_randomly(expected, length, i);
		assert_memory_equal(client->peer->buffer + i * length, expected, length);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(rc_carries_every_operation_with_every_count_of_sges),
		TEST(uc_carries_every_operation_with_every_count_of_sges),
		TEST(a_message_takes_as_many_psns_as_the_path_mtu_makes_packets),
		TEST(a_qp_reaches_itself),
		TEST(on_rc_only_signaled_requests_complete_and_they_free_those_before),
		TEST(on_uc_only_signaled_requests_complete_and_they_free_those_before),
		TEST(with_sq_sig_all_requests_with_no_flag_complete),
		TEST(a_fenced_send_carries_what_the_read_before_it_fetched),
		TEST(a_send_waits_for_a_receive_that_is_posted_late),
		TEST(lost_packets_are_sent_again_from_the_right_place),
		TEST(inline_data_is_copied_during_the_post),
	};

	return RUN_UNDER(CQ_SWITCHES | RDMA_SWITCHES, tests, argv);
}
