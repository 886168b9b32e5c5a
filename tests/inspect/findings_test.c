// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each diagnosis is given to a program that has that trouble, and none to a healthy one. */
#include "look.h"

/* Two timeouts, of the eight that a connection survives, and many RNR NAKs */
#define A_WHILE MICROSECONDS(10000)

static const struct diagnosis *look_for_a_while(void)
{
	look();
	standin_advance(A_WHILE);
	return look_again();
}

#define expect_findings(names) assert_string_equal(kinds(look_for_a_while()), names)
#define expect_in_report(words) assert_non_null(strstr(as_text(false), words))

static void send_in_vain(const struct endpoint *client)
{
	post_send(client, .wr_id = 7);
	expect_no_completion(client->send_cq);
}

static void a_missing_receive_is_found_at_both_ends(void **state)
{
	struct endpoint *client = connect_pair();
	const struct diagnosis *found;

	send_in_vain(client);
	found = look_for_a_while();
	assert_string_equal(kinds(found), "no-receive peer-not-ready");
	assert_ptr_equal(found->findings[0].qp, qp_row(client->peer->qp));
	assert_ptr_equal(found->findings[1].qp, qp_row(client->qp));
	assert_true(found->findings[0].is_hint && found->findings[1].is_hint);
	expect_in_report("the peer is not ready (RNR) for wr_id 0x7, SEND of 64 bytes");
	expect_in_report("Only a hint");

	post_recv(client->peer);
	expect_success(client->send_cq, 7);
	expect_success(client->peer->recv_cq, 0);
	expect_findings("");
}

static void without_counters_a_stall_is_found_but_not_explained(void **state)
{
	struct endpoint *client = connect_pair();

	send_in_vain(client);
	look();
	standin_advance(A_WHILE);
	expect_no_completion(client->send_cq);
	assert_string_equal(kinds(look_again()), "stalled");
	expect_in_report("the kernel shows no counters");
	expect_in_report("no receive was ever posted, and no counter tells");
}

static void without_counters_a_deep_queue_that_stalls_is_no_long_transfer(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 128, .buffer_bytes = 65536);

	move_to_state(client->peer, IBV_QPS_RESET);
	post_sends(client, 128, .length = 65536);
	expect_findings("stalled");
}

static void a_uc_queue_that_has_run_out_of_receives_is_named_as_a_doubt(void **state)
{
	struct endpoint *client = connect_pair(.type = IBV_QPT_UC);
	const struct diagnosis *found;

	expect_traffic(client);
	found = look_for_a_while();
	assert_string_equal(kinds(found), "");
	assert_int_equal(found->doubt_count, 2);
	assert_ptr_equal(found->doubts[0].qp, qp_row(client->peer->qp));
	expect_in_report("no receive is posted any more, and no counter tells");
	expect_in_report("Nothing else looks wrong.");
}

static void a_qp_that_ran_out_of_receives_comes_before_those_that_never_had_any(void **state)
{
	struct endpoint *writer = connect_pair(), *sender = connect_siblings(writer);
	const struct diagnosis *found;

	expect_traffic(sender);
	send_in_vain(sender);
	found = look_for_a_while();
	assert_string_equal(kinds(found), "no-receive no-receive peer-not-ready");
	assert_ptr_equal(found->findings[0].qp, qp_row(sender->peer->qp));
}

static void an_empty_srq_is_named(void **state)
{
	send_in_vain(connect_pair(.srq_wr = 16));
	expect_findings("no-receive peer-not-ready");
	expect_in_report("post more receives to its SRQ");
}

static void an_srq_that_has_receives_in_its_pool_is_not_called_empty(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 256, .send_wr = 256);

	post_recvs(client->peer, 256);
	post_sends(client, 255, .flags = 0);
	expect_no_completion(client->send_cq);
	look_for_a_while();
	assert_int_not_equal(qp_row(client->peer->qp)->srq->pooled, 0);
	expect_in_report("every receive is filled and unpolled");
	expect_in_report("poll its CQ: the SRQ has receives");
}

static void a_peer_that_does_not_answer_is_found(void **state)
{
	struct endpoint *client = connect_pair();

	move_to_state(client->peer, IBV_QPS_RESET);
	send_in_vain(client);
	expect_findings("no-answer");
	expect_in_report("(requester_timeout +");

	/* No timer expires between these two. */
	look();
	assert_string_equal(kinds(look_again()), "no-answer");
	expect_in_report("(rx_packets +0)");
}

static void two_causes_on_one_port_are_not_told_apart(void **state)
{
	struct endpoint *client = connect_pair(), *other = connect_siblings(client);

	move_to_state(other->peer, IBV_QPS_RESET);
	send_in_vain(client);
	send_in_vain(other);
	expect_findings("no-receive stalled stalled");
}

static void fill_with_unsignaled_writes(enum ibv_qp_type type)
{
	struct endpoint *client = connect_pair(.type = type);

	post_sends(client, client->cap.max_send_wr - 1, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	expect_findings("");
	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	assert_int_equal(try_post_send(client), ENOMEM);
	expect_findings("unsignaled");
	expect_in_report("full of 16 unsignaled requests");
}

static void an_rc_queue_full_of_unsignaled_sends_is_found(void **state)
{
	fill_with_unsignaled_writes(IBV_QPT_RC);
}

static void a_uc_queue_full_of_unsignaled_sends_is_found(void **state)
{
	fill_with_unsignaled_writes(IBV_QPT_UC);
}

static void completions_that_nobody_polls_are_found(void **state)
{
	struct endpoint *client = connect_pair();
	const struct diagnosis *found;

	post_recvs(client->peer, 8);
	post_sends(client, 3);
	expect_findings("not-polled not-polled");
	expect_run(client->send_cq, 0, 3, IBV_WC_SUCCESS);
	found = look_for_a_while();
	assert_string_equal(kinds(found), "not-polled");
	assert_ptr_equal(found->findings[0].cq, cq_row(client->peer->recv_cq));
	expect_in_report("3 completions wait and nobody polls");
}

/* The adapter has told of the first unsignaled send alone, so no completion is known to wait. */
static void a_sender_that_signals_seldom_and_has_stopped_polling_is_found(void **state)
{
	struct endpoint *client = connect_pair();

	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	expect_findings("");
	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .wr_id = 7);
	expect_findings("not-polled");
	expect_success(client->send_cq, 7);
	expect_findings("");
}

static void a_sleeper_that_armed_too_late_is_told_so(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->peer->recv_cq;

	post_recvs(client->peer, 8);
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	post_send(client);
	expect_success(client->send_cq, 0);
	assert_int_equal(take_cq_events(cq), 1);
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	expect_findings("not-polled");
	expect_in_report("poll once more after arming");
}

static void a_failed_qp_is_found_with_its_cause(void **state)
{
	struct endpoint *client = connect_pair(.rnr_retry = 0);

	post_send(client);
	assert_int_not_equal(await_completion(client->send_cq).status, IBV_WC_SUCCESS);
	expect_findings("failed");
	expect_in_report(has_error_cqes() ? "the peer had no receive posted" : "gave no code");
}

static void an_overrun_is_found(void **state)
{
	struct endpoint *client = connect_pair();
	struct standin_queue ring = standin_qp_cq_queue(client->qp, false);
	const uint32_t payload[STANDIN_CQE_WORDS] = {};

	standin_tolerate("all");
	for (size_t i = 0; i <= ring.size / 64; i++)
		standin_inject_cqe(client->recv_cq,
				   standin_qp_queue(client->qp, STANDIN_RESPONDER_RQ).id, false,
				   payload);
	expect_findings("cq-overrun");
}

static void a_device_that_is_gone_is_found_once(void **state)
{
	struct endpoint *client = connect_pair();

	standin_unbind(0);
	assert_int_equal(take_async_events(client->context, IBV_EVENT_DEVICE_FATAL), 1);
	expect_findings("device-gone");
}

static void an_idle_client_that_only_writes_is_healthy(void **state)
{
	struct endpoint *client = connect_pair();

	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	expect_success(client->send_cq, 0);
	post_sends(client, 3, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	expect_findings("");
	/* Without counters, its peer might be one that has forgotten to post receives. */
	expect_in_report(kernel_has("port-counters") ? "Nothing looks wrong."
						     : "Nothing else looks wrong.");
}

static void a_client_that_only_writes_is_not_blamed_for_its_ports_rnr_naks(void **state)
{
	struct endpoint *writer = connect_pair(), *starved = connect_siblings(writer);
	const struct diagnosis *found;

	post_recv(writer->peer);
	post_send(writer, .opcode = IBV_WR_RDMA_WRITE);
	expect_success(writer->send_cq, 0);
	send_in_vain(starved->peer);
	found = look_for_a_while();
	assert_string_equal(kinds(found), "no-receive peer-not-ready");
	assert_ptr_equal(found->findings[0].qp, qp_row(starved->qp));
}

static void a_server_that_sleeps_on_an_armed_cq_is_healthy(void **state)
{
	struct endpoint *client = connect_pair(.one_cq = true);

	expect_traffic(client);
	post_recvs(client->peer, 16);
	assert_int_equal(ibv_req_notify_cq(client->peer->recv_cq, 0), 0);
	expect_findings("");
}

static void a_queue_that_is_kept_full_is_healthy(void **state)
{
	struct endpoint *client = connect_pair();

	post_sends(client, 16, .opcode = IBV_WR_RDMA_WRITE);
	look();
	expect_success(client->send_cq, 0);
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	assert_string_equal(kinds(look_again()), "");
}

static void a_sender_that_polls_only_for_room_is_healthy(void **state)
{
	struct endpoint *client = connect_pair();

	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	look();
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	assert_string_equal(kinds(look_again()), "");
}

static void a_long_transfer_is_healthy(void **state)
{
	struct endpoint *client;

	set("delay", "1000");
	client = connect_pair(.buffer_bytes = 1 << 20, .mtu = IBV_MTU_256);
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	expect_success(client->send_cq, 0);
	post_sends(client, 8, .opcode = IBV_WR_RDMA_WRITE, .length = 1 << 20);
	/* The first acknowledgement is reported, and the poll then asks for the request's end. */
	standin_advance(MICROSECONDS(2500));
	expect_no_completion(client->send_cq);
	look();
	standin_advance(MICROSECONDS(2500));
	assert_string_equal(kinds(look_again()), "");
	assert_int_equal(qp_row(client->qp)->sends.finished, 0);
	expect_in_report("but a long transfer looks the same");
}

/* Both snapshots find the same address, number and counters. */
static void a_qp_that_serves_one_connection_after_another_is_healthy(void **state)
{
	struct endpoint *client = connect_pair();

	set("delay", "1000");
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	look();
	standin_advance(MICROSECONDS(2500));
	expect_success(client->send_cq, 0);
	reset_and_reconnect(client);
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	assert_string_equal(kinds(look_again()), "");
	assert_int_equal(qp_row(client->qp)->sends.finished, 0);
}

static void an_ordinary_teardown_is_healthy(void **state)
{
	struct endpoint *client = connect_pair();

	post_recvs(client, 4);
	move_to_state(client, IBV_QPS_ERR);
	expect_findings("");
	assert_int_equal(cq_row(client->recv_cq)->unpolled, 4);
}

/* Each round leaves requests outstanding and completions unpolled, as a snapshot finds them. */
static void a_busy_program_is_healthy(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 32, .recv_wr = 64, .one_cq = true);
	struct endpoint *server = client->peer;
	uint64_t seed = 3;

	post_recvs(server, 64);
	post_sends(client, 8);
	look();
	for (int round = 0; round < 50; round++) {
		unsigned int count = 1 + random_below(&seed, 8);

		for (unsigned int i = 0; i < count; i++) {
			await_completion(client->send_cq);
			await_completion(server->recv_cq);
		}
		post_recvs(server, count);
		post_sends(client, count);
		assert_string_equal(kinds(look_again()), "");
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_missing_receive_is_found_at_both_ends),
		TEST(a_uc_queue_that_has_run_out_of_receives_is_named_as_a_doubt),
		TEST(a_qp_that_ran_out_of_receives_comes_before_those_that_never_had_any),
		TEST(an_empty_srq_is_named),
		TEST(an_srq_that_has_receives_in_its_pool_is_not_called_empty),
		TEST(a_peer_that_does_not_answer_is_found),
		TEST(two_causes_on_one_port_are_not_told_apart),
		TEST(an_rc_queue_full_of_unsignaled_sends_is_found),
		TEST(a_uc_queue_full_of_unsignaled_sends_is_found),
		TEST(completions_that_nobody_polls_are_found),
		TEST(a_sender_that_signals_seldom_and_has_stopped_polling_is_found),
		TEST(a_sleeper_that_armed_too_late_is_told_so),
		TEST(a_failed_qp_is_found_with_its_cause),
		TEST(an_overrun_is_found),
		TEST(a_device_that_is_gone_is_found_once),
		TEST(an_idle_client_that_only_writes_is_healthy),
		TEST(a_client_that_only_writes_is_not_blamed_for_its_ports_rnr_naks),
		TEST(a_server_that_sleeps_on_an_armed_cq_is_healthy),
		TEST(a_queue_that_is_kept_full_is_healthy),
		TEST(a_sender_that_polls_only_for_room_is_healthy),
		TEST(a_long_transfer_is_healthy),
		TEST(a_qp_that_serves_one_connection_after_another_is_healthy),
		TEST(an_ordinary_teardown_is_healthy),
		TEST(a_busy_program_is_healthy),
	};
	const struct CMUnitTest without_counters[] = {
		TEST(without_counters_a_stall_is_found_but_not_explained),
		TEST(without_counters_a_deep_queue_that_stalls_is_no_long_transfer),
		TEST(a_failed_qp_is_found_with_its_cause),
		TEST(an_idle_client_that_only_writes_is_healthy),
		TEST(a_long_transfer_is_healthy),
	};

	prepare_to_look();
	if (!kernel_has("port-counters"))
		return RUN_UNDER(RDMA_SWITCHES, without_counters, argv);
	return RUN_UNDER(RDMA_SWITCHES, tests, argv);
}
