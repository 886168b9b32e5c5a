// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each kind of CQE that a sound device never writes, and what the provider makes of it. */
#include "support/raw.h"
#include "support/wire_format.h"

#define RECEIVE_BYTES 100
#define WRITE_LENGTH_AT 28
#define FIRST_SGE_LENGTH_AT 44

static uint32_t id_of(const struct endpoint *endpoint, enum standin_queue_kind kind)
{
	return standin_qp_queue(endpoint->qp, kind).id;
}

static void inject(const struct endpoint *endpoint, uint32_t id, bool from_sq, uint32_t type,
		   uint32_t bytes, uint32_t position)
{
	const uint32_t cqe[STANDIN_CQE_WORDS] = { type, bytes, endpoint->options.psn, 0, position };

	standin_inject_cqe(endpoint->send_cq, id, from_sq, cqe);
}

/* A send and a receive, which the held device has not looked at */
static struct endpoint *connect_with_requests(void)
{
	struct endpoint *client = connect_pair(.one_cq = true);

	post_send(client, .wr_id = 1, .opcode = IBV_WR_RDMA_WRITE);
	post_recv(client, .wr_id = 2, .length = RECEIVE_BYTES);
	return client;
}

static void expect_ignored(const struct endpoint *client)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(client->send_cq, 1, &wc), 0);
}

static void expect_real_completions(const struct endpoint *client)
{
	expect_success(client->send_cq, 1);
	post_send(client->peer, .wr_id = 3);
	expect_success(client->recv_cq, 2);
	expect_no_completion(client->send_cq);
}

static void a_cqe_of_an_unknown_type_is_ignored(void **state)
{
	struct endpoint *client = connect_with_requests();

	for (uint32_t type = 0; type <= UINT8_MAX; type++) {
		if (type == CQE_ERROR)
			continue;
		inject(client, id_of(client, STANDIN_REQUESTER_SQ), true, type, 0, 0);
		/* From the responder RQ, stock takes any of these for a receive, and so must we. */
		if (type < CQE_RECEIVED_SEND || type > CQE_PSN_REACHED)
			inject(client, id_of(client, STANDIN_REQUESTER_RQ), false, type, 0, 0);
		expect_ignored(client);
	}
	expect_real_completions(client);
}

static void a_cqe_of_an_unknown_queue_is_ignored(void **state)
{
	static const uint32_t types[] = { CQE_RECEIVED_SEND, CQE_PSN_REACHED, CQE_ERROR };
	struct endpoint *client = connect_with_requests();

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		for (uint32_t bit = 4; bit <= 0x800000; bit <<= 1) {
			inject(client, id_of(client, STANDIN_RESPONDER_RQ) ^ bit, false, types[i],
			       0, 0);
			inject(client, id_of(client, STANDIN_REQUESTER_SQ) ^ bit, true, types[i], 0,
			       0);
			inject(client, 0, false, types[i], 0, 0);
			expect_ignored(client);
		}
	}
	expect_real_completions(client);
}

static void a_receive_cqe_with_another_position_than_the_oldest_is_ignored(void **state)
{
	static const uint32_t positions[] = { UNIT_BYTES, -1, -UNIT_BYTES, 4096, 1u << 31 };
	struct endpoint *client = connect_with_requests();
	uint32_t id = id_of(client, STANDIN_RESPONDER_RQ);

	post_recv(client, .wr_id = 4);
	for (size_t i = 0; i < COUNT_OF(positions); i++)
		inject(client, id, false, CQE_RECEIVED_SEND, 0, positions[i]);
	expect_ignored(client);
	expect_real_completions(client);
	inject(client, id, false, CQE_RECEIVED_SEND, 0, 0);
	expect_ignored(client);
}

static void a_psn_that_was_not_sent_or_not_acknowledged_completes_nothing(void **state)
{
	static const uint32_t distances[] = { 1, 2, 1 << 22, 1 << 23, -(1 << 22), -2, -1 };
	struct endpoint *client = connect_with_requests();

	for (size_t i = 0; i < COUNT_OF(distances); i++)
		inject_ack(client, client->options.psn + distances[i]);
	for (uint32_t syndrome = 1; syndrome < 8; syndrome++)
		inject(client, id_of(client, STANDIN_REQUESTER_RQ), false, CQE_PSN_REACHED,
		       syndrome << 29, 0);
	expect_ignored(client);
	expect_real_completions(client);
}

static void an_error_at_an_impossible_psn_clears_no_request(void **state)
{
	struct endpoint *client = connect_pair();

	post_sends(client, 3);
	inject_error(client, STANDIN_REQUESTER_SQ, 0x162, client->options.psn + 4);
	expect_wc(client->send_cq, 0, IBV_WC_REM_ACCESS_ERR);
	expect_run(client->send_cq, 1, 2, IBV_WC_WR_FLUSH_ERR);
}

static void a_length_beyond_the_buffers_of_a_receive_fails_it(void **state)
{
	struct endpoint *client = connect_pair(.one_cq = true);

	post_recvs(client, 2, .length = RECEIVE_BYTES);
	inject(client, id_of(client, STANDIN_RESPONDER_RQ), false, CQE_RECEIVED_SEND,
	       RECEIVE_BYTES + 1, 0);
	expect_wc(client->recv_cq, 0, IBV_WC_LOC_LEN_ERR);
	expect_wc(client->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

static void a_uc_send_cqe_completes_the_oldest_signaled_send_whatever_its_position(void **state)
{
	struct endpoint *client = connect_pair(.type = IBV_QPT_UC);
	uint32_t id = id_of(client, STANDIN_REQUESTER_SQ);
	struct ibv_wc wc;

	post_send(client, .wr_id = 1, .flags = 0);
	inject(client, id, true, CQE_UC_SENT, 0, 0);
	expect_ignored(client);
	post_sends(client, 2, .wr_id = 2);
	inject(client, id, true, CQE_UC_SENT, 12345, 0);
	assert_int_equal(ibv_poll_cq(client->send_cq, 1, &wc), 1);
	assert_int_equal(wc.wr_id, 2);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	expect_ignored(client);
}

/* Seven more is one less, which is how a slot looks before the device has written it. */
static void wrong_owner_bits_are_an_overrun_or_no_cqe_at_all(void **state)
{
	for (uint32_t excess = 1; excess < 8; excess++) {
		struct endpoint *client = connect_with_requests();
		struct ibv_wc wc;

		inject(client, id_of(client, STANDIN_RESPONDER_RQ) | excess << 29, false,
		       CQE_RECEIVED_SEND, 0, 0);
		for (int i = 0; i < 2; i++)
			assert_int_equal(ibv_poll_cq(client->recv_cq, 1, &wc),
					 excess == 7 ? 0 : -EOVERFLOW);
	}
}

/* Makes the device acknowledge two packets where the provider has posted one. */
static void post_and_lengthen(const struct endpoint *client)
{
	const uint32_t length = 2000;
	uint8_t *wqe = standin_qp_queue(client->qp, STANDIN_REQUESTER_SQ).buffer;

	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	memcpy(wqe + WRITE_LENGTH_AT, &length, sizeof(length));
	memcpy(wqe + FIRST_SGE_LENGTH_AT, &length, sizeof(length));
}

static void verbs_end_soon_though_the_device_answers_every_arm_with_a_useless_cqe(void **state)
{
	struct endpoint *client = connect_pair(.cq_entries = 10000);
	struct endpoint *sibling = connect_siblings(client);

	post_and_lengthen(client);
	post_and_lengthen(sibling);
	standin_step();
	standin_hold(false);
	expect_ignored(client);
	assert_in_range(standin_counter(0, "cqes"), 64, 200);
	move_to_state(client, IBV_QPS_ERR);
	expect_wc(client->send_cq, 0, IBV_WC_WR_FLUSH_ERR);
	assert_in_range(standin_counter(0, "cqes"), 200, 1000);
}

/* It would accept sends that never complete. */
static void no_qp_returns_to_rts_once_the_device_is_gone(void **state)
{
	struct ibv_qp *raw = create_raw_qp(open_plain_port(0), 16, 1);
	struct endpoint *client = connect_pair();

	start_raw_qp(raw);
	standin_unbind(0);
	run_device();
	assert_int_equal(try_move_to_state(client, IBV_QPS_RESET), EIO);
	for (enum ibv_qp_state next = IBV_QPS_RESET; next <= IBV_QPS_RTS; next++)
		assert_int_equal(try_move_raw_qp(raw, next), next == IBV_QPS_RTS ? EIO : 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cqe_of_an_unknown_type_is_ignored),
		TEST(a_cqe_of_an_unknown_queue_is_ignored),
		TEST(a_receive_cqe_with_another_position_than_the_oldest_is_ignored),
		TEST(a_psn_that_was_not_sent_or_not_acknowledged_completes_nothing),
		TEST(an_error_at_an_impossible_psn_clears_no_request),
		TEST(a_length_beyond_the_buffers_of_a_receive_fails_it),
		TEST(a_uc_send_cqe_completes_the_oldest_signaled_send_whatever_its_position),
		TEST(wrong_owner_bits_are_an_overrun_or_no_cqe_at_all),
		TEST(verbs_end_soon_though_the_device_answers_every_arm_with_a_useless_cqe),
		TEST(no_qp_returns_to_rts_once_the_device_is_gone),
	};

	return RUN(tests, argv);
}
