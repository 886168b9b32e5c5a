// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Error CQEs and events that a test forges, while the device is held and says nothing itself. */
#include "support/wire_format.h"

#define REMOTE_ACCESS_NAK 0x162
#define NOT_EMPTY 0x1c7

/* The device has run none of the requests, so it disputes what the provider then believes. */
static struct endpoint *connect_with_a_forged_device(void)
{
	standin_tolerate("all");
	return connect_pair();
}

static int poll_all(struct ibv_cq *cq, struct ibv_wc wcs[16])
{
	return ibv_poll_cq(cq, 16, wcs);
}

static void each_vendor_code_has_its_status(void **state)
{
	static const struct {
		enum ibv_wc_status status;
		uint32_t codes[18];
	} rows[] = {
		{ IBV_WC_LOC_LEN_ERR, { 0x005, 0x102, 0x10f } },
		{ IBV_WC_LOC_QP_OP_ERR,
		  { 0x109, 0x201, 0x205, 0x209, 0x20a, 0x20b, 0x210, 0x211, 0x215, 0x216, 0x217 } },
		{ IBV_WC_LOC_PROT_ERR,
		  { 0x143, 0x183, 0x1c3, 0x202, 0x203, 0x204, 0x206, 0x207, 0x208, 0x220, 0x221,
		    0x222, 0x223, 0x224, 0x225, 0x226, 0x227 } },
		{ IBV_WC_LOC_ACCESS_ERR, { 0x10b } },
		{ IBV_WC_REM_INV_REQ_ERR, { 0x003, 0x161 } },
		{ IBV_WC_REM_ACCESS_ERR, { 0x043, 0x083, 0x0c3, 0x162 } },
		{ IBV_WC_REM_OP_ERR, { 0x163 } },
		{ IBV_WC_RETRY_EXC_ERR, { 0x1c6 } },
		{ IBV_WC_RNR_RETRY_EXC_ERR, { 0x164 } },
		{ IBV_WC_FATAL_ERR,
		  { 0x108, 0x10a, 0x10c, 0x111, 0x145, 0x185, 0x1c5, 0x212, 0x213, 0x214, 0x218 } },
		{ IBV_WC_WR_FLUSH_ERR, { NOT_EMPTY } },
		{ IBV_WC_GENERAL_ERR, { 0x001, 0x3ff } },
	};
	struct endpoint *client = connect_with_a_forged_device();
	struct ibv_wc wcs[16];

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (const uint32_t *code = rows[i].codes; *code; code++) {
			post_send(client);
			inject_error(client, STANDIN_REQUESTER_SQ, *code, client->options.psn);
			assert_int_equal(poll_all(client->send_cq, wcs), 1);
			assert_int_equal(wcs[0].status, rows[i].status);
			if (*code != NOT_EMPTY)
				assert_int_equal(wcs[0].vendor_err, *code);
			reset_and_reconnect(client);
		}
	}
}

static void an_error_cqe_with_no_code_is_never_a_success(void **state)
{
	struct endpoint *client = connect_with_a_forged_device();
	struct ibv_wc wcs[16];

	post_send(client);
	inject_error(client, STANDIN_REQUESTER_SQ, 0, client->options.psn);
	assert_int_equal(poll_all(client->send_cq, wcs), 1);
	assert_int_not_equal(wcs[0].status, IBV_WC_SUCCESS);
}

static void any_psn_of_a_request_blames_it_and_clears_those_before(void **state)
{
	struct endpoint *client = connect_with_a_forged_device();
	struct ibv_wc wcs[16];

	for (uint32_t packet = 0; packet < 9; packet++) {
		post_sends(client, 3, .length = 3000);
		inject_error(client, packet % 2 ? STANDIN_REQUESTER_RQ : STANDIN_REQUESTER_SQ,
			     REMOTE_ACCESS_NAK, client->options.psn + packet);
		assert_int_equal(poll_all(client->send_cq, wcs), 3);
		for (uint32_t i = 0; i < 3; i++) {
			assert_int_equal(wcs[i].wr_id, i);
			if (i == packet / 3)
				assert_int_equal(wcs[i].status, IBV_WC_REM_ACCESS_ERR);
			else
				assert_int_equal(wcs[i].status, i < packet / 3
									? IBV_WC_SUCCESS
									: IBV_WC_WR_FLUSH_ERR);
		}
		reset_and_reconnect(client);
	}
}

static void a_second_error_cqe_blames_no_second_request(void **state)
{
	struct endpoint *client = connect_with_a_forged_device();
	struct ibv_wc wcs[16];

	post_sends(client, 3);
	inject_error(client, STANDIN_REQUESTER_SQ, REMOTE_ACCESS_NAK, client->options.psn);
	inject_error(client, STANDIN_REQUESTER_RQ, REMOTE_ACCESS_NAK, client->options.psn + 2);
	assert_int_equal(poll_all(client->send_cq, wcs), 3);
	assert_int_equal(wcs[0].status, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(wcs[1].status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(wcs[2].status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(poll_all(client->send_cq, wcs), 0);
}

static void an_error_with_no_request_to_blame_flushes_the_other_queue_and_later_posts(void **state)
{
	struct endpoint *client = connect_with_a_forged_device();
	struct ibv_wc wcs[16];

	post_sends(client, 2);
	inject_error(client, STANDIN_RESPONDER_RQ, 0x043, 0);
	assert_int_equal(poll_all(client->recv_cq, wcs), 0);
	expect_run(client->send_cq, 0, 2, IBV_WC_WR_FLUSH_ERR);
	post_recv(client, .wr_id = 5);
	expect_wc(client->recv_cq, 5, IBV_WC_WR_FLUSH_ERR);
}

static void read_a_qp_fatal(const struct endpoint *endpoint)
{
	standin_inject_qp_event(endpoint->qp, IBV_EVENT_QP_FATAL);
	assert_int_equal(take_async_events(endpoint->context, IBV_EVENT_QP_FATAL), 1);
}

static void reading_qp_fatal_flushes_that_qp_alone(void **state)
{
	struct endpoint *healthy = connect_pair();
	struct endpoint *failed = connect_siblings(healthy);

	post_sends(failed, 3);
	post_recvs(failed, 2);
	read_a_qp_fatal(failed);
	expect_run(failed->send_cq, 0, 3, IBV_WC_WR_FLUSH_ERR);
	expect_run(failed->recv_cq, 0, 2, IBV_WC_WR_FLUSH_ERR);
	expect_traffic(healthy);
}

/* As when another thread has taken the event from the kernel, and is then preempted */
static void a_qp_fatal_that_is_under_way_during_a_reset_spares_the_new_connection(void **state)
{
	struct endpoint *client = connect_pair();

	inject_error(client, STANDIN_REQUESTER_SQ, 0x162, client->options.psn);
	reset_and_reconnect(client);
	read_a_qp_fatal(client);
	expect_traffic(client);

	post_recv(client, .wr_id = 1);
	read_a_qp_fatal(client);
	expect_wc(client->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

static void the_cqe_of_a_modify_to_err_excuses_no_later_qp_fatal(void **state)
{
	for (int polled = 0; polled < 2; polled++) {
		struct endpoint *client = connect_pair();

		inject_error(client, STANDIN_RESPONDER_RQ, 0x1c7, 0);
		if (polled)
			expect_no_completion(client->recv_cq);
		reset_and_reconnect(client);
		post_recv(client, .wr_id = 1);
		read_a_qp_fatal(client);
		expect_wc(client->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	}
}

static void a_qp_with_an_unread_qp_fatal_can_be_destroyed(void **state)
{
	struct endpoint *client = connect_pair();

	standin_inject_qp_event(client->qp, IBV_EVENT_QP_FATAL);
	destroy(client->qp);
	assert_int_equal(take_async_events(client->context, IBV_EVENT_QP_FATAL), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_vendor_code_has_its_status),
		TEST(an_error_cqe_with_no_code_is_never_a_success),
		TEST(any_psn_of_a_request_blames_it_and_clears_those_before),
		TEST(a_second_error_cqe_blames_no_second_request),
		TEST(an_error_with_no_request_to_blame_flushes_the_other_queue_and_later_posts),
		TEST(reading_qp_fatal_flushes_that_qp_alone),
		TEST(a_qp_fatal_that_is_under_way_during_a_reset_spares_the_new_connection),
		TEST(the_cqe_of_a_modify_to_err_excuses_no_later_qp_fatal),
		TEST(a_qp_with_an_unread_qp_fatal_can_be_destroyed),
	};

	return RUN(tests, argv);
}
