// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Queues hold what their caps promise, and refuse the rest without a trace. */
#include "support/wire_format.h"

static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
					      IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ };

static bool takes_a_receive(enum ibv_wr_opcode opcode)
{
	return opcode != IBV_WR_RDMA_WRITE && opcode != IBV_WR_RDMA_READ;
}

static void expect_caps_usable(const struct endpoint *client)
{
	const struct ibv_qp_cap *cap = &client->cap;

	assert_true(cap->max_send_wr >= client->options.send_wr);
	assert_true(cap->max_send_sge >= client->options.send_sge);
	assert_true(cap->max_recv_wr >= cap->max_send_wr);
	for (size_t i = 0; i < COUNT_OF(opcodes) - (client->options.type == IBV_QPT_UC); i++) {
		if (takes_a_receive(opcodes[i]))
			post_recvs(client->peer, cap->max_send_wr, .sges = cap->max_recv_sge);
		post_sends(client, cap->max_send_wr, .opcode = opcodes[i],
			   .sges = cap->max_send_sge);
		assert_int_equal(try_post_send(client, .opcode = opcodes[i]), ENOMEM);
		expect_run(client->send_cq, 0, cap->max_send_wr, IBV_WC_SUCCESS);
		if (takes_a_receive(opcodes[i]))
			expect_run(client->peer->recv_cq, 0, cap->max_send_wr, IBV_WC_SUCCESS);
	}
}

static struct endpoint *connect_sized(enum ibv_qp_type type, uint32_t requests, uint32_t sges)
{
	return connect_pair(.type = type, .send_wr = requests, .recv_wr = requests,
			    .send_sge = sges, .recv_sge = sges, .cq_entries = 2 * requests);
}

/* Sizes at which the largest request just fills a ring, or just does not. */
static void the_caps_of_an_rc_qp_are_wholly_usable_with_every_opcode(void **state)
{
	expect_caps_usable(connect_sized(IBV_QPT_RC, 1, 1));
	expect_caps_usable(connect_sized(IBV_QPT_RC, 64, 2));
	expect_caps_usable(connect_sized(IBV_QPT_RC, 15, MAX_SGE));
}

static void the_caps_of_a_uc_qp_are_wholly_usable_with_every_opcode(void **state)
{
	expect_caps_usable(connect_sized(IBV_QPT_UC, 43, 2));
}

static void more_than_128_reads_can_be_outstanding(void **state)
{
	struct endpoint *client = connect_sized(IBV_QPT_RC, 300, 2);

	post_sends(client, 300, .opcode = IBV_WR_RDMA_READ, .sges = 2);
	expect_run(client->send_cq, 0, 300, IBV_WC_SUCCESS);
}

static void a_queue_of_no_requests_takes_none_and_the_other_works(void **state)
{
	struct endpoint *client = create_endpoint(0, .recv_wr = 0, .recv_sge = 0);
	struct endpoint *server = create_endpoint(1, .send_wr = 0, .send_sge = 0);

	connect_endpoints(client, server);
	assert_int_equal(client->cap.max_recv_wr, 0);
	assert_int_equal(server->cap.max_send_wr, 0);
	assert_int_equal(try_post_recv(client, .sges = 0), ENOMEM);
	assert_int_equal(try_post_send(server, .sges = 0), ENOMEM);
	expect_traffic(client);
	move_to_state(server, IBV_QPS_ERR);
	expect_no_completion(server->send_cq);
}

static void a_chain_longer_than_the_count_of_a_doorbell_is_announced_in_full(void **state)
{
	struct endpoint *client = connect_sized(IBV_QPT_RC, 512, 1);
	struct standin_doorbell doorbells[8];
	unsigned int announced = 0;

	standin_log_doorbells(true);
	post_recvs(client->peer, 511);
	assert_int_equal(standin_take_doorbells(doorbells, COUNT_OF(doorbells)), 3);
	for (int i = 0; i < 3; i++) {
		announced += DOORBELL_COUNT(doorbells[i]);
		assert_int_equal(DOORBELL_POSITION(doorbells[i]), announced * UNIT_BYTES);
	}
	assert_int_equal(announced, 511);

	post_sends(client, 511, .flags = 0);
	assert_int_equal(take_all_doorbells(), 1);
	expect_run(client->peer->recv_cq, 0, 511, IBV_WC_SUCCESS);
}

static void a_chain_that_overfills_the_send_queue_is_posted_up_to_bad_wr(void **state)
{
	struct endpoint *client = connect_pair(.cq_entries = 64);
	uint32_t room = client->cap.max_send_wr;
	struct send_wr *chain =
		build_send_chain(client, room + 2, REQUEST(.opcode = IBV_WR_RDMA_READ));
	struct ibv_send_wr *bad = NULL;

	standin_log_doorbells(true);
	assert_int_equal(ibv_post_send(client->qp, &chain->wr, &bad), ENOMEM);
	assert_ptr_equal(bad, &chain[room].wr);
	assert_int_equal(take_doorbells_at(STANDIN_DOORBELL_RQ, NULL), room);
	expect_run(client->send_cq, 0, room, IBV_WC_SUCCESS);
	expect_no_completion(client->send_cq);

	assert_int_equal(ibv_post_send(client->qp, bad, &bad), 0);
	expect_run(client->send_cq, room, 2, IBV_WC_SUCCESS);
}

static void a_chain_that_overfills_the_receive_queue_is_posted_up_to_bad_wr(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 64, .cq_entries = 64);
	struct endpoint *server = client->peer;
	uint32_t room = server->cap.max_recv_wr;
	struct recv_wr *chain = build_recv_chain(server, room + 2, REQUEST());
	struct ibv_recv_wr *bad = NULL;

	assert_int_equal(ibv_post_recv(server->qp, &chain->wr, &bad), ENOMEM);
	assert_ptr_equal(bad, &chain[room].wr);
	post_sends(client, room + 2, .flags = 0);
	expect_run(server->recv_cq, 0, room, IBV_WC_SUCCESS);
	expect_no_completion(server->recv_cq);

	assert_int_equal(ibv_post_recv(server->qp, bad, &bad), 0);
	expect_run(server->recv_cq, room, 2, IBV_WC_SUCCESS);
}

/* It comes second of three. Only the first may reach the device. */
static void expect_send_refused(const struct endpoint *client, struct request request, int error)
{
	struct send_wr *chain = build_send_chain(client, 3, REQUEST(.opcode = IBV_WR_RDMA_WRITE));
	uint64_t writes = standin_counter(1, "rdma_rx_writes");
	struct ibv_send_wr *bad = NULL;

	build_send(&chain[1], client, request);
	chain[1].wr.next = &chain[2].wr;
	standin_log_doorbells(true);
	assert_int_equal(ibv_post_send(client->qp, &chain[0].wr, &bad), error);
	assert_ptr_equal(bad, &chain[1].wr);
	assert_int_equal(take_doorbells_at(STANDIN_DOORBELL_RQ, NULL), 0);
	expect_success(client->send_cq, 0);
	expect_no_completion(client->send_cq);
	assert_int_equal(standin_counter(1, "rdma_rx_writes"), writes + 1);
	expect_traffic(client);
}

static void a_bad_send_ends_its_chain_and_leaves_no_trace(void **state)
{
	struct endpoint *client = connect_pair(.send_sge = 3, .inline_bytes = 64);
	const unsigned int inlined = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
	int too_many = (int)client->cap.max_send_sge + 1;

	expect_send_refused(client, REQUEST(.sges = too_many), EINVAL);
	expect_send_refused(client, REQUEST(.sges = too_many, .opcode = IBV_WR_RDMA_READ), EINVAL);
	expect_send_refused(client, REQUEST(.sges = -1), EINVAL);
	expect_send_refused(client, REQUEST(.opcode = 1000), EINVAL);
	expect_send_refused(client, REQUEST(.length = (16 << 20) + 1, .sges = 2), EINVAL);
	expect_send_refused(client, REQUEST(.length = UINT32_MAX, .opcode = IBV_WR_RDMA_READ),
			    EINVAL);
	expect_send_refused(client,
			    REQUEST(.flags = inlined, .length = client->cap.max_inline_data + 1),
			    EINVAL);
	expect_send_refused(client, REQUEST(.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD), EOPNOTSUPP);
	expect_send_refused(client, REQUEST(.opcode = IBV_WR_BIND_MW), EOPNOTSUPP);
	expect_send_refused(client, REQUEST(.opcode = IBV_WR_LOCAL_INV), EOPNOTSUPP);
}

static void a_read_on_uc_is_refused(void **state)
{
	expect_send_refused(connect_pair(.type = IBV_QPT_UC), REQUEST(.opcode = IBV_WR_RDMA_READ),
			    EINVAL);
}

static void lengths_whose_sum_wraps_are_refused(void **state)
{
	struct endpoint *client = connect_pair(.send_sge = 2);
	struct ibv_send_wr *bad;
	struct send_wr send;

	build_send(&send, client, REQUEST(.sges = 2));
	send.sges[0].length = UINT32_MAX;
	assert_int_equal(ibv_post_send(client->qp, &send.wr, &bad), EINVAL);
	expect_traffic(client);
}

static void a_bad_receive_ends_its_chain_and_leaves_no_trace(void **state)
{
	struct endpoint *client = connect_pair();
	struct endpoint *server = client->peer;
	const int counts[] = { -1, (int)server->cap.max_recv_sge + 1 };

	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		struct recv_wr *chain = build_recv_chain(server, 3, REQUEST());
		struct ibv_recv_wr *bad = NULL;

		chain[1].wr.num_sge = counts[i];
		assert_int_equal(ibv_post_recv(server->qp, &chain->wr, &bad), EINVAL);
		assert_ptr_equal(bad, &chain[1].wr);
		post_send(client, .flags = 0);
		expect_success(server->recv_cq, 0);
		expect_traffic(client);
	}
}

static void sends_need_rts_and_receives_need_init(void **state)
{
	struct endpoint *client = connect_pair();

	move_to_state(client, IBV_QPS_RESET);
	assert_int_equal(try_post_recv(client), EINVAL);
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		assert_int_equal(try_post_send(client), EINVAL);
		move_to_state(client, next);
		post_recv(client, .wr_id = next);
	}
	post_sends(client->peer, 3);
	expect_run(client->recv_cq, IBV_QPS_INIT, 3, IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_caps_of_an_rc_qp_are_wholly_usable_with_every_opcode),
		TEST(the_caps_of_a_uc_qp_are_wholly_usable_with_every_opcode),
		TEST(more_than_128_reads_can_be_outstanding),
		TEST(a_queue_of_no_requests_takes_none_and_the_other_works),
		TEST(a_chain_longer_than_the_count_of_a_doorbell_is_announced_in_full),
		TEST(a_chain_that_overfills_the_send_queue_is_posted_up_to_bad_wr),
		TEST(a_chain_that_overfills_the_receive_queue_is_posted_up_to_bad_wr),
		TEST(a_bad_send_ends_its_chain_and_leaves_no_trace),
		TEST(a_read_on_uc_is_refused),
		TEST(lengths_whose_sum_wraps_are_refused),
		TEST(a_bad_receive_ends_its_chain_and_leaves_no_trace),
		TEST(sends_need_rts_and_receives_need_init),
	};

	return RUN_UNDER(CQ_SWITCHES | RDMA_SWITCHES | STATE_SWITCHES, tests, argv);
}
