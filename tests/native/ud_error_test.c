// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* UD QPs that fail, are stopped, and start again. */
#include "support/datagrams.h"
#include "support/wire_format.h"

#define RECEIVE_BYTES 200

static enum ibv_qp_state state_of(const struct endpoint *endpoint)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(endpoint->qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

/* With no error CQE nothing names the culprit, and it is flushed with the rest. */
static enum ibv_wc_status blame(enum ibv_wc_status status, bool send_side)
{
	bool told = has_error_cqes() || (send_side && !setting_is("ud-send-error", "error-cqe"));

	return told ? status : IBV_WC_WR_FLUSH_ERR;
}

static void expect_all_flushed_until_a_reset(struct endpoint *endpoint)
{
	assert_int_equal(state_of(endpoint), IBV_QPS_ERR);
	post_send(endpoint, .wr_id = 90, .flags = 0);
	post_recv(endpoint, .wr_id = 91);
	expect_wc(endpoint->send_cq, 90, IBV_WC_WR_FLUSH_ERR);
	expect_wc(endpoint->recv_cq, 91, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(endpoint->send_cq);
	expect_no_completion(endpoint->recv_cq);
	reset_and_reconnect(endpoint);
	expect_traffic(endpoint);
	expect_traffic(endpoint->peer);
}

static void fail_a_send_with_flags(unsigned int flags)
{
	struct endpoint *client = datagram_pair();

	standin_tolerate("memory-key");
	post_recvs(client, 2, .length = RECEIVE_BYTES);
	post_send(client, .wr_id = 1);
	post_send(client, .wr_id = 2, .flags = flags, .bad_lkey = true);
	post_send(client, .wr_id = 3);
	post_send(client, .wr_id = 4, .flags = 0);
	expect_success(client->send_cq, 1);
	expect_wc(client->send_cq, 2, blame(IBV_WC_LOC_PROT_ERR, true));
	expect_run(client->send_cq, 3, 2, IBV_WC_WR_FLUSH_ERR);
	expect_run(client->recv_cq, 0, 2, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(state_of(client->peer), IBV_QPS_RTS);
	expect_all_flushed_until_a_reset(client);
}

static void a_send_with_a_bad_key_takes_the_error_and_the_rest_is_flushed(void **state)
{
	fail_a_send_with_flags(IBV_SEND_SIGNALED);
}

static void an_unsignaled_send_that_fails_is_reported(void **state)
{
	fail_a_send_with_flags(0);
}

static void unsignaled_sends_before_a_failed_one_are_not_blamed(void **state)
{
	struct endpoint *client = datagram_pair(.send_sge = 4);

	skip_if(!has_error_cqes(), "without an error CQE they may be flushed");
	standin_tolerate("memory-key");
	post_sends(client, 2, .flags = 0, .sges = 4);
	post_send(client, .wr_id = 2, .bad_lkey = true);
	expect_wc(client->send_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_all_flushed_until_a_reset(client);
}

static void the_receive_cq_alone_learns_of_a_failed_send(void **state)
{
	struct endpoint *client = datagram_pair();

	standin_tolerate("memory-key");
	post_recv(client, .wr_id = 1);
	post_send(client, .wr_id = 2, .bad_lkey = true);
	expect_wc(client->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	expect_wc(client->send_cq, 2, blame(IBV_WC_LOC_PROT_ERR, true));
}

static void a_receive_with_a_bad_key_takes_the_error_and_the_sender_goes_on(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;

	standin_tolerate("memory-key");
	post_recv(server, .wr_id = 1, .length = RECEIVE_BYTES);
	post_recv(server, .wr_id = 2, .length = RECEIVE_BYTES, .bad_lkey = true, .offset = 1000);
	post_recv(server, .wr_id = 3, .length = RECEIVE_BYTES, .offset = 2000);
	post_sends(client, 3);
	expect_run(client->send_cq, 0, 3, IBV_WC_SUCCESS);
	expect_datagram(server, client, .wr_id = 1);
	expect_wc(server->recv_cq, 2, blame(IBV_WC_LOC_PROT_ERR, false));
	expect_wc(server->recv_cq, 3, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(state_of(client), IBV_QPS_RTS);
	expect_all_flushed_until_a_reset(server);
}

static void a_datagram_that_fits_only_without_its_grh_is_dropped_or_a_length_error(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;
	uint8_t beyond = server->buffer[RECEIVE_BYTES];

	post_recvs(server, 2, .length = RECEIVE_BYTES);
	post_send(client, .length = RECEIVE_BYTES - GRH_BYTES + 1);
	expect_success(client->send_cq, 0);
	assert_int_equal(server->buffer[RECEIVE_BYTES], beyond);
	if (setting_is("ud-long-datagram", "dropped")) {
		post_send(client, .length = RECEIVE_BYTES - GRH_BYTES);
		expect_datagram(server, client, .length = RECEIVE_BYTES - GRH_BYTES);
		return;
	}
	expect_wc(server->recv_cq, 0, blame(IBV_WC_LOC_LEN_ERR, false));
	expect_wc(server->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	expect_all_flushed_until_a_reset(server);
}

static void a_modify_to_err_keeps_what_was_done_and_flushes_the_rest(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;

	post_recv(client, .wr_id = 0, .length = RECEIVE_BYTES);
	post_recv(client, .wr_id = 1, .length = RECEIVE_BYTES, .offset = 1000);
	post_recvs(client, 2, .wr_id = 2);
	post_send(server);
	post_send(server, .opcode = IBV_WR_SEND_WITH_IMM, .immediate = 5);
	post_sends(client, 2, .offset = 2000);
	run_device();
	post_sends(client, 2, .wr_id = 2, .flags = 0);
	move_to_state(client, IBV_QPS_ERR);

	assert_int_equal(expect_datagram(client, server).sl, SL_OF_IPV4);
	expect_datagram(client, server, .wr_id = 1, .offset = 1000, .immediate = 5);
	expect_run(client->recv_cq, 2, 2, IBV_WC_WR_FLUSH_ERR);
	expect_run(client->send_cq, 0, 2, IBV_WC_SUCCESS);
	expect_run(client->send_cq, 2, 2, IBV_WC_WR_FLUSH_ERR);
	expect_all_flushed_until_a_reset(client);
}

static void nothing_from_before_a_reset_completes_a_new_request(void **state)
{
	struct endpoint *client = datagram_pair(), *server = client->peer;

	post_recvs(server, 4, .length = RECEIVE_BYTES);
	post_sends(client, 3);
	run_device();
	client->options.psn = 77;
	server->options.qkey = 78;
	reset_and_reconnect(client);
	post_recv(server, .wr_id = 9, .length = RECEIVE_BYTES);
	expect_no_completion(server->recv_cq);
	expect_no_completion(client->send_cq);
	post_send(client, .wr_id = 9, .length = 5);
	expect_datagram(server, client, .wr_id = 9, .length = 5);
	expect_success(client->send_cq, 9);
}

static void a_qp_that_fails_or_is_destroyed_leaves_the_others_of_its_cq_working(void **state)
{
	struct endpoint *client = datagram_pair(.cq_entries = 64);
	struct endpoint *failing = connect_siblings(client), *leaving = connect_siblings(client);

	standin_tolerate("memory-key");
	post_recvs(leaving->peer, 2, .length = RECEIVE_BYTES);
	post_sends(leaving, 2);
	post_send(failing, .wr_id = 7, .bad_lkey = true);
	run_device();
	destroy(leaving->qp);
	destroy(leaving->peer->qp);
	expect_wc(client->send_cq, 7, blame(IBV_WC_LOC_PROT_ERR, true));
	expect_traffic(client);
}

static void the_requests_of_an_unbound_device_are_flushed(void **state)
{
	struct endpoint *client = datagram_pair();

	post_recv(client, .wr_id = 1);
	post_send(client, .wr_id = 2);
	standin_unbind(0);
	expect_wc(client->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	expect_wc(client->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
}

/* Linux asks none of this of UD, so an adapter may lack it. Then it must not pass for sent. */
static void what_an_adapter_lacks_ends_in_an_error(void **state)
{
	const struct {
		const char *name, *choice;
		struct request request;
	} lacks[] = {
		{ "ud-address-key", "physical", REQUEST() },
		{ "ud-immediate", "refused", REQUEST(.opcode = IBV_WR_SEND_WITH_IMM) },
		{ "ud-sges", "two", REQUEST(.sges = 3) },
	};

	for (size_t i = 0; i < COUNT_OF(lacks); i++) {
		struct endpoint *client;
		struct ibv_wc wc;

		set(lacks[i].name, lacks[i].choice);
		client = datagram_pair(.send_sge = 3, .recv_sge = 3, .inline_bytes = 64);
		if (i) {
			post_recv(client->peer, .length = RECEIVE_BYTES, .sges = 2);
			post_send(client, .sges = 2);
			expect_datagram(client->peer, client);
			expect_success(client->send_cq, 0);
		}
		assert_int_equal(try_post_send_with(client, lacks[i].request), 0);
		wc = await_completion(client->send_cq);
		assert_int_not_equal(wc.status, IBV_WC_SUCCESS);
		if (has_error_cqes())
			assert_int_not_equal(wc.status, IBV_WC_WR_FLUSH_ERR);
		assert_int_equal(state_of(client), IBV_QPS_ERR);
		check_machine(state);
		set_up_machine(state);
	}
}

static void a_receive_has_its_grh_whatever_the_type_of_its_cqe(void **state)
{
	struct endpoint *server = datagram_pair();
	uint32_t position = 0;

	standin_tolerate("all");
	for (uint32_t type = CQE_RECEIVED_SEND; type <= CQE_RECEIVED_WRITE_IMM; type++) {
		for (int most = 1; most <= 2; most++, position += UNIT_BYTES) {
			uint32_t cqe[STANDIN_CQE_WORDS] = { type, GRH_BYTES, 77, 0, position };
			struct ibv_wc wcs[2];

			post_recv(server, .length = RECEIVE_BYTES);
			standin_inject_qp_cqe(server->qp, STANDIN_RESPONDER_RQ, cqe);
			assert_int_equal(ibv_poll_cq(server->recv_cq, most, wcs), 1);
			assert_int_equal(wcs->status, IBV_WC_SUCCESS);
			assert_int_equal(wcs->opcode, IBV_WC_RECV);
			assert_int_equal(wcs->wc_flags, IBV_WC_GRH);
			assert_int_equal(wcs->src_qp, 77);
		}
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_send_with_a_bad_key_takes_the_error_and_the_rest_is_flushed),
		TEST(an_unsignaled_send_that_fails_is_reported),
		TEST(unsignaled_sends_before_a_failed_one_are_not_blamed),
		TEST(the_receive_cq_alone_learns_of_a_failed_send),
		TEST(a_receive_with_a_bad_key_takes_the_error_and_the_sender_goes_on),
		TEST(a_datagram_that_fits_only_without_its_grh_is_dropped_or_a_length_error),
		TEST(a_modify_to_err_keeps_what_was_done_and_flushes_the_rest),
		TEST(nothing_from_before_a_reset_completes_a_new_request),
		TEST(a_qp_that_fails_or_is_destroyed_leaves_the_others_of_its_cq_working),
		TEST(the_requests_of_an_unbound_device_are_flushed),
		TEST(what_an_adapter_lacks_ends_in_an_error),
		TEST(a_receive_has_its_grh_whatever_the_type_of_its_cqe),
	};

	return RUN_UNDER(STATE_SWITCHES | FAILURE_SWITCHES | UD_SWITCHES, tests, argv);
}
