// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* When a request fails, it gets the right status and every other one completes exactly once. */
#include "suite.h"

static void a_failure_amid_8_sends_flushes_the_rest_and_the_receives(void)
{
	struct pair pair = open_pair();
	struct ibv_send_wr *chain = sends(pair.near, .length = 8, .count = 8);

	chain[2] = *sends(pair.near, .wr_id = 2, .length = 8, .options = BAD_RKEY);
	chain[2].opcode = IBV_WR_RDMA_WRITE;
	chain[2].next = &chain[3];
	order_recv(pair.near, .length = 8, .count = 4);
	order_recv(pair.far, .length = 8, .count = 8);
	submit_sends(pair.near, chain);
	expect_send(pair.near, .count = 2, .options = BEFORE_FAILURE);
	expect_send(pair.near, .wr_id = 2, .status = IBV_WC_REM_ACCESS_ERR);
	expect_send(pair.near, .wr_id = 3, .count = 5, FLUSHED);
	expect_recv(pair.near, .count = 4, FLUSHED);
	expect_idle(pair.near);
}

static void a_bad_lkey_gives_loc_prot_err(void)
{
	struct pair pair = open_pair();

	deliver(pair.near, pair.far, 2);
	order_recv(pair.near, .count = 2);
	order_write(pair.near, .wr_id = 1, .length = 8, .options = BAD_LKEY);
	order_write(pair.near, .wr_id = 2, .length = 8, .count = 2);
	expect_write(pair.near, .wr_id = 1, .status = IBV_WC_LOC_PROT_ERR);
	expect_write(pair.near, .wr_id = 2, .count = 2, FLUSHED);
	expect_recv(pair.near, .count = 2, FLUSHED);
	expect_idle(pair.near);
}

static void a_failed_unsignaled_request_is_reported(void)
{
	struct pair pair = open_pair();
	/* Nothing tells a UC sender of a bad rkey. */
	bool is_rc = pair.near->qp->qp_type == IBV_QPT_RC;

	order_write(pair.near, .wr_id = 1, .length = 8, .count = 2, .options = UNSIGNALED);
	deliver(pair.near, pair.far, 1);
	order_write(pair.near, .wr_id = 3, .length = 8,
		    .options = UNSIGNALED | (is_rc ? BAD_RKEY : BAD_LKEY));
	order_write(pair.near, .wr_id = 4, .length = 8, .options = UNSIGNALED);
	order_write(pair.near, .wr_id = 5, .length = 8);
	expect_write(pair.near, .wr_id = 3,
		     .status = is_rc ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
	expect_write(pair.near, .wr_id = 4, .count = 2, FLUSHED);
	expect_idle(pair.near);
}

static void unsignaled_successes_before_a_failure_stay_silent(void)
{
	struct pair pair = open_pair();

	order_write(pair.near, .wr_id = 1, .length = 8, .count = 3, .options = UNSIGNALED);
	order_write(pair.near, .wr_id = 4, .length = 8, .options = BAD_RKEY);
	if (traits.no_error_cqes) {
		struct ibv_wc wc = next_completion(pair.near, SEND_SIDE);

		accept_weaker(NO_ERROR_CQES_PROMISE);
		check(wc.wr_id >= 1 && wc.wr_id <= 4 && wc.status == IBV_WC_WR_FLUSH_ERR);
		for (uint64_t wr_id = wc.wr_id + 1; wr_id <= 4; wr_id++)
			expect_write(pair.near, .wr_id = wr_id, FLUSHED);
	} else {
		expect_write(pair.near, .wr_id = 4, .status = IBV_WC_REM_ACCESS_ERR);
	}
	expect_idle(pair.near);
}

static void a_read_with_a_bad_rkey_gives_rem_access_err(void)
{
	struct pair pair = open_pair();

	order_read(pair.near, .wr_id = 1, .length = 8, .options = BAD_RKEY);
	order_read(pair.near, .wr_id = 2, .length = 8);
	expect_read(pair.near, .wr_id = 1, .status = IBV_WC_REM_ACCESS_ERR);
	expect_read(pair.near, .wr_id = 2, FLUSHED);
	expect_idle(pair.near);
}

static void a_write_past_the_region_fails_and_changes_nothing(void)
{
	struct pair pair = open_pair();

	fill(pair.near, .length = 16, .pattern = 1);
	order_write(pair.near, .length = 16, .remote_offset = DEFAULT_BYTES - 8);
	expect_write(pair.near, .status = IBV_WC_REM_ACCESS_ERR);
	expect_bytes(pair.far, .length = DEFAULT_BYTES);
}

static void a_qp_without_remote_access_refuses_a_write(void)
{
	struct pair pair = open_pair(.features = NO_REMOTE_ACCESS);
	struct ibv_wc wc;

	fill(pair.near, .length = 16, .pattern = 1);
	order_write(pair.near, .length = 16);
	wc = next_completion(pair.near, SEND_SIDE);
	/* Older releases of mana_ib drop the flags, and nothing but this outcome shows it. */
	if (wc.status == IBV_WC_SUCCESS && adapter_is_mana())
		skip("this kernel does not pass a QP's access flags to the device");
	check_completion(pair.near, &wc, (struct expectation){ .options = ANY_ERROR });
	expect_bytes(pair.far, .length = 16);
}

static void a_qp_without_remote_access_flushes_its_receives_when_it_refuses(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };

	/* It skips the case where nothing would be refused. */
	a_qp_without_remote_access_refuses_a_write();
	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		struct pair pair = open_pair(.features = NO_REMOTE_ACCESS);

		order_recv(pair.near, .count = 2);
		order_post(pair.far, .opcode = opcodes[i], .length = 16);
		expect_recv(pair.near, .count = 2, FLUSHED);
	}
}

static void an_invalid_request_nak_gives_rem_inv_req_err(void)
{
	struct pair pair = open_pair();

	order_recv(pair.far, .length = 8);
	order_send(pair.near, .length = 9);
	expect_send(pair.near, .status = IBV_WC_REM_INV_REQ_ERR);
}

static void a_receive_that_is_too_short_fails_and_the_rest_are_flushed(void)
{
	struct pair pair = open_pair();

	order_recv(pair.near, .length = 8, .count = 4);
	fill(pair.far, .length = 100, .pattern = 1);
	order_send(pair.far, .length = 8);
	order_send(pair.far, .length = 100);
	expect_recv(pair.near, .wr_id = 0, .length = 8, .options = BEFORE_FAILURE);
	expect_recv(pair.near, .wr_id = 1, .options = ANY_ERROR);
	expect_recv(pair.near, .wr_id = 2, .count = 2, FLUSHED);
	expect_bytes(pair.near, .offset = 16, .length = 100);
	expect_idle(pair.near);
}

static void a_failed_receive_flushes_the_sends(void)
{
	struct pair pair = open_pair();

	order_send(pair.near, .count = 3);
	order_recv(pair.near, .length = 8, .options = BAD_LKEY);
	order_send(pair.far, .length = 8);
	expect_recv(pair.near, .options = ANY_ERROR);
	expect_send(pair.near, .count = 3, FLUSHED);
	expect_idle(pair.near);
}

static void a_missing_receive_gives_rnr_retry_exc_err(void)
{
	struct pair pair = open_pair(.features = NO_RNR_RETRY);

	order_send(pair.near, .count = 2);
	expect_send(pair.near, .wr_id = 0, .status = IBV_WC_RNR_RETRY_EXC_ERR);
	expect_send(pair.near, .wr_id = 1, FLUSHED);
}

static void a_silent_peer_gives_retry_exc_err(void)
{
	struct pair pair = open_pair(.features = QUICK_TIMEOUT);

	move_to(pair.far, IBV_QPS_RESET);
	order_write(pair.near, .length = 8, .count = 2);
	expect_write(pair.near, .wr_id = 0, .status = IBV_WC_RETRY_EXC_ERR);
	expect_write(pair.near, .wr_id = 1, FLUSHED);
}

static void errors_in_both_directions_complete_each_request_once(void)
{
	struct pair pair = open_pair(.features = ONE_CQ);
	/* Per side, the next wr_id. Receives are numbered from 100. */
	uint64_t due[SIDE_COUNT] = { 0, 100 };

	order_recv(pair.near, .wr_id = 100, .length = 8, .count = 3);
	order_send(pair.far, .length = 100);
	order_write(pair.near, .length = 8, .count = 3, .options = BAD_LKEY);
	for (int left = 3 + 3; left; left--) {
		struct ibv_wc wc = next_completion(pair.near, SEND_SIDE);

		check(wc.wr_id == due[wc.wr_id >= 100]++ && wc.status != IBV_WC_SUCCESS);
	}
	check_equal(due[SEND_SIDE], 3);
	expect_idle(pair.near);
}

static void two_failed_qps_on_one_cq_leave_a_third_working(void)
{
	struct pair healthy = open_pair(.features = ONE_CQ);
	struct pair failing[] = { open_pair_on_cqs_of(healthy.near),
				  open_pair_on_cqs_of(healthy.near) };
	/* Per QP and side, the next wr_id. Receives are numbered from 100. */
	uint64_t due[2][SIDE_COUNT] = { { 0, 100 }, { 0, 100 } };

	for (size_t i = 0; i < COUNT_OF(failing); i++) {
		order_recv(failing[i].near, .wr_id = 100, .count = 2);
		order_write(failing[i].near, .length = 8, .count = 3, .options = BAD_RKEY);
	}
	for (int left = 2 * (2 + 3); left; left--) {
		struct ibv_wc wc = next_completion(healthy.near, SEND_SIDE);
		size_t which = wc.qp_num == failing[1].near->self.qp_num;

		check_completion(
			failing[which].near, &wc,
			(struct expectation){
				.wr_id = due[which][wc.wr_id >= 100]++,
				.status = wc.wr_id ? IBV_WC_WR_FLUSH_ERR : IBV_WC_REM_ACCESS_ERR,
			});
	}
	check(due[0][SEND_SIDE] == 3 && due[1][SEND_SIDE] == 3 && due[0][RECV_SIDE] == 102);
	expect_usable(healthy);
}

static void reading_async_events_after_an_error_completes_nothing_twice(void)
{
	struct pair pair = open_pair();

	order_recv(pair.near, .count = 2);
	order_write(pair.near, .length = 8, .count = 2, .options = BAD_RKEY);
	expect_write(pair.near, .wr_id = 0, .status = IBV_WC_REM_ACCESS_ERR);
	settle();
	read_async_events(IBV_EVENT_QP_FATAL);
	expect_write(pair.near, .wr_id = 1, FLUSHED);
	expect_recv(pair.near, .count = 2, FLUSHED);
	expect_idle(pair.near);
}

static void reading_async_events_before_a_poll_keeps_the_true_status(void)
{
	struct pair pair = open_pair();

	order_write(pair.near, .length = 8, .count = 2, .options = BAD_RKEY);
	settle();
	read_async_events(IBV_EVENT_QP_FATAL);
	expect_write(pair.near, .wr_id = 0, .status = IBV_WC_REM_ACCESS_ERR);
	expect_write(pair.near, .wr_id = 1, FLUSHED);
	expect_idle(pair.near);
}

const struct test_case error_cases[] = {
	CASE(a_failure_amid_8_sends_flushes_the_rest_and_the_receives),
	CASE_ALL_EXTENDED(a_failure_amid_8_sends_flushes_the_rest_and_the_receives),
	CASE(a_bad_lkey_gives_loc_prot_err),
	CASE_UC(a_bad_lkey_gives_loc_prot_err),
	CASE_CQ_EX(a_bad_lkey_gives_loc_prot_err),
	CASE(a_failed_unsignaled_request_is_reported),
	CASE_UC(a_failed_unsignaled_request_is_reported),
	CASE(unsignaled_successes_before_a_failure_stay_silent),
	CASE(a_read_with_a_bad_rkey_gives_rem_access_err),
	CASE(a_write_past_the_region_fails_and_changes_nothing),
	CASE(a_qp_without_remote_access_refuses_a_write),
	CASE(a_qp_without_remote_access_flushes_its_receives_when_it_refuses),
	CASE(an_invalid_request_nak_gives_rem_inv_req_err),
	CASE(a_receive_that_is_too_short_fails_and_the_rest_are_flushed),
	CASE(a_failed_receive_flushes_the_sends),
	CASE(a_missing_receive_gives_rnr_retry_exc_err),
	CASE(a_silent_peer_gives_retry_exc_err),
	CASE(errors_in_both_directions_complete_each_request_once),
	CASE(two_failed_qps_on_one_cq_leave_a_third_working),
	CASE(reading_async_events_after_an_error_completes_nothing_twice),
	CASE(reading_async_events_before_a_poll_keeps_the_true_status),
	{},
};
