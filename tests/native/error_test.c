// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * After an error, every accepted request completes exactly once, under every reading of the device.
 */
#include "support/wire_format.h"

#define FLUSHED IBV_WC_WR_FLUSH_ERR

/* Without error CQEs the provider cannot know why, so the failed request is only flushed. */
static enum ibv_wc_status if_told(enum ibv_wc_status status)
{
	return has_error_cqes() ? status : FLUSHED;
}

/* Nor can it know how many of the requests before the failed one had succeeded. */
static void expect_good_run(struct ibv_cq *cq, uint64_t first, unsigned int count)
{
	enum ibv_wc_status status = IBV_WC_SUCCESS;

	for (unsigned int i = 0; i < count; i++) {
		struct ibv_wc wc = await_completion(cq);

		if (!has_error_cqes() && wc.status == FLUSHED)
			status = FLUSHED;
		assert_int_equal(wc.wr_id, first + i);
		assert_int_equal(wc.status, status);
	}
}

static void expect_nothing_more(const struct endpoint *endpoint)
{
	expect_no_completion(endpoint->send_cq);
	expect_no_completion(endpoint->recv_cq);
}

static void post_failing_write(const struct endpoint *client, uint64_t wr_id, unsigned int flags)
{
	post_send(client, .wr_id = wr_id, .opcode = IBV_WR_RDMA_WRITE, .bad_rkey = true,
		  .length = 3000, .flags = flags);
}

static void expect_modify_to_err_flushes(struct endpoint *client)
{
	struct ibv_wc wcs[8];

	post_sends(client, 3, .wr_id = 10);
	post_sends(client, 2, .wr_id = 13, .flags = 0);
	post_recvs(client, 4, .wr_id = 20);
	move_to_state(client, IBV_QPS_ERR);

	/* The device has not been run, and is not needed. */
	assert_int_equal(ibv_poll_cq(client->send_cq, COUNT_OF(wcs), wcs), 5);
	for (int i = 0; i < 5; i++) {
		assert_int_equal(wcs[i].wr_id, 10 + i);
		assert_int_equal(wcs[i].status, FLUSHED);
		assert_int_equal(wcs[i].qp_num, client->qp->qp_num);
	}
	expect_run(client->recv_cq, 20, 4, FLUSHED);
	expect_nothing_more(client);
}

static void a_modify_to_err_flushes_both_queues_of_rc_in_order(void **state)
{
	expect_modify_to_err_flushes(connect_pair());
}

static void a_modify_to_err_flushes_both_queues_of_uc_in_order(void **state)
{
	expect_modify_to_err_flushes(connect_pair(.type = IBV_QPT_UC));
}

static void a_receive_that_arrived_before_the_modify_is_not_flushed(void **state)
{
	struct endpoint *client = connect_pair();

	post_recvs(client, 4);
	post_sends(client->peer, 2);
	run_device();
	move_to_state(client, IBV_QPS_ERR);
	expect_run(client->recv_cq, 0, 2, IBV_WC_SUCCESS);
	expect_run(client->recv_cq, 2, 2, FLUSHED);
	expect_nothing_more(client);
}

static void the_third_of_eight_sends_fails_and_all_after_it_are_flushed(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_wc wc;

	post_recvs(client, 4, .wr_id = 20);
	post_sends(client, 2, .opcode = IBV_WR_RDMA_WRITE, .length = 2000);
	post_failing_write(client, 2, IBV_SEND_SIGNALED);
	post_sends(client, 5, .wr_id = 3, .opcode = IBV_WR_RDMA_WRITE);

	expect_good_run(client->send_cq, 0, 2);
	wc = expect_wc(client->send_cq, 2, if_told(IBV_WC_REM_ACCESS_ERR));
	assert_int_equal(wc.qp_num, client->qp->qp_num);
	if (has_error_cqes())
		assert_int_equal(wc.vendor_err, 0x162);
	expect_run(client->send_cq, 3, 5, FLUSHED);
	expect_run(client->recv_cq, 20, 4, FLUSHED);
	expect_nothing_more(client);
}

/* The only way to raise an event with no new CQE is an arm behind the producer. */
static void skip_unless_a_late_arm_wakes(void)
{
	skip_if(setting_is("backward-cq-arm", "ignored"), "this device honours no late arm");
}

static void a_sleeper_on_the_other_cq_wakes_once_the_error_is_polled(void **state)
{
	struct endpoint *client = connect_pair();

	skip_unless_a_late_arm_wakes();
	post_recvs(client, 4);
	assert_int_equal(ibv_req_notify_cq(client->recv_cq, 0), 0);
	post_failing_write(client, 7, IBV_SEND_SIGNALED);
	expect_wc(client->send_cq, 7, if_told(IBV_WC_REM_ACCESS_ERR));
	run_device();
	assert_int_not_equal(take_cq_events(client->recv_cq), 0);
	expect_run(client->recv_cq, 0, 4, FLUSHED);
}

static void sleepers_wake_for_a_modify_to_err_and_for_each_drain_marker(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cqs[] = { client->send_cq, client->recv_cq };

	skip_unless_a_late_arm_wakes();
	for (uint64_t round = 0; round < 4; round++) {
		for (size_t i = 0; i < COUNT_OF(cqs); i++)
			assert_int_equal(ibv_req_notify_cq(cqs[i], 0), 0);
		post_send(client, .wr_id = round);
		post_recv(client, .wr_id = round);
		if (round == 0)
			move_to_state(client, IBV_QPS_ERR);
		run_device();
		for (size_t i = 0; i < COUNT_OF(cqs); i++) {
			assert_int_not_equal(take_cq_events(cqs[i]), 0);
			expect_wc(cqs[i], round, FLUSHED);
		}
	}
}

static void requests_posted_in_err_are_flushed_and_ring_no_queue(void **state)
{
	struct endpoint *client = connect_pair(.cq_entries = 64);
	struct standin_doorbell doorbell;

	move_to_state(client, IBV_QPS_ERR);
	standin_log_doorbells(true);
	for (int round = 0; round < 3; round++) {
		post_sends(client, client->cap.max_send_wr, .opcode = IBV_WR_RDMA_READ, .flags = 0);
		post_recvs(client, client->cap.max_recv_wr);
		assert_int_equal(try_post_send(client), ENOMEM);
		assert_int_equal(try_post_recv(client), ENOMEM);
		expect_run(client->send_cq, 0, client->cap.max_send_wr, FLUSHED);
		expect_run(client->recv_cq, 0, client->cap.max_recv_wr, FLUSHED);
	}
	expect_nothing_more(client);
	while (standin_take_doorbells(&doorbell, 1))
		assert_int_equal(doorbell.offset, STANDIN_DOORBELL_CQ);
}

static void two_failed_qps_on_one_cq_complete_each_request_once(void **state)
{
	struct endpoint *healthy = connect_pair(.one_cq = true);
	struct endpoint *failing[] = { connect_siblings(healthy), connect_siblings(healthy) };
	uint64_t next[4] = { 0 };

	for (uint64_t i = 0; i < COUNT_OF(failing); i++) {
		post_recvs(failing[i], 3, .wr_id = 10 * (2 + i));
		post_failing_write(failing[i], 10 * i, IBV_SEND_SIGNALED);
		post_sends(failing[i], 2, .wr_id = 10 * i + 1);
	}
	for (int i = 0; i < 12; i++) {
		struct ibv_wc wc = await_completion(healthy->send_cq);
		uint64_t queue = wc.wr_id / 10;

		assert_in_range(queue, 0, 3);
		assert_int_equal(wc.wr_id % 10, next[queue]++);
		assert_int_equal(wc.qp_num, failing[queue % 2]->qp->qp_num);
		assert_int_equal(wc.status, wc.wr_id == 0 || wc.wr_id == 10
						    ? if_told(IBV_WC_REM_ACCESS_ERR)
						    : FLUSHED);
	}
	expect_nothing_more(healthy);
	expect_traffic(healthy);
}

static void a_cqe_from_before_a_reset_never_completes_a_new_request(void **state)
{
	struct endpoint *client = connect_pair();

	post_recv(client->peer, .wr_id = 1);
	post_send(client, .wr_id = 1);
	run_device();
	reset_and_reconnect(client);

	set("partition", "0");
	post_recv(client->peer, .wr_id = 2);
	post_send(client, .wr_id = 2);
	expect_no_completion(client->send_cq);
	expect_no_completion(client->peer->recv_cq);
	set("partition", "none");
	expect_success(client->send_cq, 2);
	expect_success(client->peer->recv_cq, 2);
}

static void a_reset_ends_the_flushing_however_much_of_it_was_polled(void **state)
{
	struct endpoint *client = connect_pair();

	for (int polled = 0; polled <= 3; polled++) {
		post_recvs(client, 2);
		post_failing_write(client, 0, IBV_SEND_SIGNALED);
		post_sends(client, 2, .wr_id = 1);
		run_device();
		for (int i = 0; i < polled; i++)
			assert_int_equal(await_completion(client->send_cq).wr_id, i);
		reset_and_reconnect(client);
		assert_int_equal(read_trailer(client->qp).left, 0);
		assert_int_equal(read_trailer(client->qp).right, 0);
		expect_nothing_more(client);
		expect_traffic(client);
		expect_traffic(client->peer);
	}
}

static void a_qp_fatal_from_before_a_reset_does_not_flush_the_new_connection(void **state)
{
	struct endpoint *client = connect_pair();

	skip_if(!has_error_cqes(), "without error CQEs an old QP_FATAL is like a new one");
	post_failing_write(client, 0, IBV_SEND_SIGNALED);
	standin_step();
	reset_and_reconnect(client);
	run_device();
	expect_traffic(client);
}

/* Dropping the neighbour's CQEs moves the failed QP's own, which its flush must still wait for. */
static void a_neighbours_reset_during_a_flush_loses_no_message_that_had_arrived(void **state)
{
	struct endpoint *failed = connect_pair();
	struct endpoint *neighbour = connect_siblings(failed);

	post_recvs(failed, 2);
	post_sends(failed->peer, 2);
	standin_step();
	move_to_state(failed, IBV_QPS_ERR);
	expect_success(failed->recv_cq, 0);

	post_recvs(neighbour, 2, .wr_id = 10);
	post_sends(neighbour->peer, 2);
	standin_step();
	move_to_state(neighbour, IBV_QPS_RESET);
	expect_success(failed->recv_cq, 1);
	expect_nothing_more(failed);
}

static void a_message_too_long_for_its_receive_fails_on_both_sides(void **state)
{
	struct endpoint *client = connect_pair();
	struct endpoint *server = client->peer;

	post_recvs(server, 3, .length = 100);
	post_send(client, .wr_id = 0, .length = 100);
	post_send(client, .wr_id = 1, .length = 101);
	expect_good_run(client->send_cq, 0, 1);
	expect_wc(client->send_cq, 1, if_told(IBV_WC_REM_INV_REQ_ERR));
	expect_success(server->recv_cq, 0);
	expect_wc(server->recv_cq, 1, if_told(IBV_WC_LOC_LEN_ERR));
	expect_wc(server->recv_cq, 2, FLUSHED);
	expect_nothing_more(server);
}

static void an_unsignaled_request_that_fails_is_reported(void **state)
{
	struct endpoint *client = connect_pair();

	post_failing_write(client, 1, 0);
	post_send(client, .wr_id = 2, .flags = 0);
	expect_wc(client->send_cq, 1, if_told(IBV_WC_REM_ACCESS_ERR));
	expect_wc(client->send_cq, 2, FLUSHED);
	expect_nothing_more(client);
}

static void a_uc_send_with_a_bad_key_fails_and_flushes_the_rest(void **state)
{
	struct endpoint *client = connect_pair(.type = IBV_QPT_UC);

	standin_tolerate("memory-key");
	post_recv(client, .wr_id = 9);
	post_send(client, .wr_id = 0, .opcode = IBV_WR_RDMA_WRITE);
	post_send(client, .wr_id = 1, .flags = 0, .offset = client->options.buffer_bytes);
	post_send(client, .wr_id = 2);
	expect_success(client->send_cq, 0);
	expect_wc(client->send_cq, 1, if_told(IBV_WC_LOC_PROT_ERR));
	expect_wc(client->send_cq, 2, FLUSHED);
	expect_wc(client->recv_cq, 9, FLUSHED);
	expect_nothing_more(client);
}

static void a_silent_peer_and_a_peer_with_no_receive_each_give_their_own_error(void **state)
{
	struct endpoint *client = connect_pair(.retry_count = 1, .rnr_retry = 1);

	post_sends(client, 2);
	expect_wc(client->send_cq, 0, if_told(IBV_WC_RNR_RETRY_EXC_ERR));
	expect_wc(client->send_cq, 1, FLUSHED);

	reset_and_reconnect(client);
	set("partition", "0");
	post_sends(client, 2, .opcode = IBV_WR_RDMA_READ);
	expect_wc(client->send_cq, 0, if_told(IBV_WC_RETRY_EXC_ERR));
	expect_wc(client->send_cq, 1, FLUSHED);
	expect_nothing_more(client);
}

static void a_failure_shows_in_the_queried_state(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	post_failing_write(client, 0, IBV_SEND_SIGNALED);
	await_completion(client->send_cq);
	assert_int_equal(ibv_query_qp(client->qp, &attr, IBV_QP_STATE, &init), 0);
	assert_int_equal(attr.qp_state, IBV_QPS_ERR);
}

static void device_fatal_flushes_every_qp_and_all_can_then_be_closed(void **state)
{
	struct endpoint *first = connect_pair();
	struct endpoint *second = connect_siblings(first);

	post_sends(first, 3);
	post_recvs(second, 3);
	standin_unbind(0);
	assert_int_equal(take_async_events(first->context, IBV_EVENT_DEVICE_FATAL), 1);
	expect_run(first->send_cq, 0, 3, FLUSHED);
	expect_run(second->recv_cq, 0, 3, FLUSHED);
	post_send(second, .wr_id = 9);
	expect_wc(second->send_cq, 9, FLUSHED);
	expect_nothing_more(first);
	expect_refusal(ibv_create_cq(first->context, 1, NULL, NULL, 0), EIO);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_modify_to_err_flushes_both_queues_of_rc_in_order),
		TEST(a_modify_to_err_flushes_both_queues_of_uc_in_order),
		TEST(a_receive_that_arrived_before_the_modify_is_not_flushed),
		TEST(the_third_of_eight_sends_fails_and_all_after_it_are_flushed),
		TEST(a_sleeper_on_the_other_cq_wakes_once_the_error_is_polled),
		TEST(sleepers_wake_for_a_modify_to_err_and_for_each_drain_marker),
		TEST(requests_posted_in_err_are_flushed_and_ring_no_queue),
		TEST(two_failed_qps_on_one_cq_complete_each_request_once),
		TEST(a_cqe_from_before_a_reset_never_completes_a_new_request),
		TEST(a_reset_ends_the_flushing_however_much_of_it_was_polled),
		TEST(a_qp_fatal_from_before_a_reset_does_not_flush_the_new_connection),
		TEST(a_neighbours_reset_during_a_flush_loses_no_message_that_had_arrived),
		TEST(a_message_too_long_for_its_receive_fails_on_both_sides),
		TEST(an_unsignaled_request_that_fails_is_reported),
		TEST(a_uc_send_with_a_bad_key_fails_and_flushes_the_rest),
		TEST(a_silent_peer_and_a_peer_with_no_receive_each_give_their_own_error),
		TEST(a_failure_shows_in_the_queried_state),
		TEST(device_fatal_flushes_every_qp_and_all_can_then_be_closed),
	};

	return RUN_UNDER(CQ_SWITCHES | RDMA_SWITCHES | STATE_SWITCHES | FAILURE_SWITCHES, tests,
			 argv);
}
