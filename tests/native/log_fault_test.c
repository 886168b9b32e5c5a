// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the log says of a QP that fails, and that it says nothing of one that does not. */
#include <stdio.h>

#include "support/connection.h"
#include "support/frames.h"
#include "support/log.h"
#include "support/raw.h"
#include "support/threads.h"

static void skip_without_error_cqes(void)
{
	skip_if(!has_error_cqes(), "only an error CQE gives a reason");
}

static void post_bad_lkey(const struct endpoint *client, uint64_t wr_id)
{
	struct ibv_send_wr *bad;
	struct send_wr send;

	build_send(&send, client,
		   REQUEST(.wr_id = wr_id, .opcode = IBV_WR_RDMA_WRITE, .flags = 0, .length = 100));
	standin_tolerate("memory-key");
	send.sges[0].lkey ^= 0x5500;
	assert_int_equal(ibv_post_send(client->qp, &send.wr, &bad), 0);
}

static void drain(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) > 0)
		;
}

static void a_healthy_busy_program_and_its_teardown_log_nothing(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64), *server = client->peer;
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	/* It fills its queues until they refuse, and signals only one send in each. */
	for (unsigned int round = 0; round < 20; round++) {
		post_recvs(server, 16);
		assert_int_equal(try_post_recv(server), ENOMEM);
		post_sends(client, 15, .flags = round % 2 ? IBV_SEND_INLINE : 0);
		post_send(client, .wr_id = round);
		assert_int_equal(try_post_send(client), ENOMEM);
		expect_success(client->send_cq, round);
		expect_run(server->recv_cq, 0, 16, IBV_WC_SUCCESS);
	}
	/* As rdma_disconnect() does at each end, with requests outstanding */
	post_recvs(client, 4);
	post_recvs(server, 4);
	post_sends(client, 4, .opcode = IBV_WR_RDMA_WRITE);
	move_to_state(client, IBV_QPS_ERR);
	move_to_state(server, IBV_QPS_ERR);
	move_to_state(client, IBV_QPS_ERR);
	run_device();
	post_send(client);
	drain(client->send_cq);
	expect_run(client->recv_cq, 0, 4, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(ibv_query_qp(server->qp, &attr, IBV_QP_STATE, &init_attr), 0);

	reset_and_reconnect(client);
	expect_traffic(client);
	post_recvs(server, 4);
	destroy(client->qp);
	destroy(server->qp);
	destroy(server->recv_cq);
	run_device();
	expect_silence();
}

static void a_first_fault_names_its_request_and_is_logged_by_the_poll_that_gives_it(void **state)
{
	struct endpoint *client = connect_pair();
	char names[64];

	skip_without_error_cqes();
	snprintf(names, sizeof(names), "QP %#x to QP %#x at ::ffff:192.0.2.2", client->qp->qp_num,
		 client->peer->qp->qp_num);
	for (int connection = 0; connection < 2; connection++) {
		post_sends(client, 2, .opcode = IBV_WR_RDMA_WRITE, .flags = 0, .length = 3000);
		post_bad_lkey(client, 0x77);
		post_send(client, .wr_id = 0x78);
		standin_step();
		expect_wc(client->send_cq, 0x77, IBV_WC_LOC_PROT_ERR);
		expect_line(names, "RDMA_WRITE of 100 bytes with wr_id 0x77",
			    "a bad lkey (vendor code 0x208)", "use the lkey");
		expect_wc(client->send_cq, 0x78, IBV_WC_WR_FLUSH_ERR);
		run_device();
		reset_and_reconnect(client);
		expect_silence();
	}
}

static void a_peer_that_is_not_ready_or_silent_is_told_apart(void **state)
{
	struct endpoint *unready = connect_pair(.rnr_retry = 1), *silent = connect_pair();

	skip_without_error_cqes();
	post_send(unready, .wr_id = 1);
	expect_wc(unready->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
	expect_line("SEND of 64 bytes with wr_id 0x1", "no receive posted", "rnr_retry");
	destroy(silent->peer->qp);
	post_send(silent, .wr_id = 2, .opcode = IBV_WR_RDMA_READ);
	expect_wc(silent->send_cq, 2, IBV_WC_RETRY_EXC_ERR);
	expect_line("RDMA_READ of 64 bytes with wr_id 0x2", "did not answer", "4791");
}

static void a_fault_of_a_receive_is_logged_though_only_the_send_cq_is_polled(void **state)
{
	struct endpoint *client = connect_pair(), *server = client->peer;
	struct ibv_wc wc;

	skip_without_error_cqes();
	post_recv(server, .wr_id = 5, .length = 8);
	post_send(client);
	/* The client has no receive for it, so it is outstanding when the server fails. */
	post_send(server, .wr_id = 6);
	standin_step();
	assert_int_equal(ibv_poll_cq(server->send_cq, 1, &wc), 1);
	expect_line("RECV of 8 bytes with wr_id 0x5", "longer than the receive");
}

static void a_fault_that_no_request_takes_blames_none(void **state)
{
	struct endpoint *client = connect_pair(), *server = client->peer;

	skip_without_error_cqes();
	post_recv(server, .wr_id = 5);
	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .bad_rkey = true);
	standin_step();
	drain(server->recv_cq);
	expect_line("192.0.2.1 failed: the peer used a bad rkey");
}

static void a_fault_that_is_never_polled_is_logged_by_a_query_or_a_modify(void **state)
{
	struct endpoint *queried = connect_pair(), *stopped = connect_pair();
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	skip_without_error_cqes();
	post_bad_lkey(queried, 1);
	post_bad_lkey(stopped, 2);
	standin_step();
	assert_int_equal(ibv_query_qp(queried->qp, &attr, IBV_QP_STATE, &init_attr), 0);
	expect_line("wr_id 0x1", "a bad lkey");
	move_to_state(stopped, IBV_QPS_ERR);
	expect_line("wr_id 0x2", "a bad lkey");
}

static void a_fault_that_only_an_event_tells_of_is_logged_once(void **state)
{
	struct endpoint *client = connect_pair();

	for (int i = 0; i < 2; i++)
		standin_inject_qp_event(client->qp, IBV_EVENT_QP_FATAL);
	run_device();
	expect_line("failed, and the adapter gave no reason");
}

static void post_oversized_frame(const struct raw_port *port, struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)port->buffer, 20000, port->mr->lkey };
	struct ibv_send_wr *bad,
		wr = { .wr_id = 9, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct frame frame = make_frame(.to_adapter = 1);

	memcpy(port->buffer, frame.bytes, frame.length);
	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
}

static void only_the_first_dropped_frame_is_logged(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *qp = create_raw_qp(port, 16, 1);

	start_raw_qp(qp);
	for (int i = 0; i < 2; i++) {
		post_oversized_frame(port, qp);
		expect_wc(qp->send_cq, 9, IBV_WC_LOC_LEN_ERR);
		if (i == 0)
			expect_line("SEND of 20000 bytes with wr_id 0x9", "dropped for its length",
				    "MTU");
	}
	destroy(qp);
	expect_silence();
}

static struct ibv_cq_ex *create_batched_cq(struct ibv_context *context)
{
	struct ibv_cq_ex *cq =
		ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){ .cqe = 16 });

	own(ibv_cq_ex_to_cq(cq));
	return cq;
}

static void a_frame_that_a_batch_finds_dropped_is_logged_as_the_batch_ends(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_cq_ex *cq = create_batched_cq(port->context);
	struct ibv_qp_init_attr attr = raw_qp_attr(ibv_cq_ex_to_cq(cq), 16, 1);
	struct ibv_qp *qp = own(ibv_create_qp(port->domain, &attr));

	start_raw_qp(qp);
	post_oversized_frame(port, qp);
	assert_true(standin_settle());
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}), 0);
	expect_silence();
	ibv_end_poll(cq);
	expect_line("dropped for its length");
}

static void an_overrun_that_a_batch_finds_is_logged_once_as_the_batch_ends(void **state)
{
	struct endpoint *client = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_cq_ex *cq = create_batched_cq(client->context);
	const uint32_t payload[STANDIN_CQE_WORDS] = {};

	client->recv_cq = ibv_cq_ex_to_cq(cq);
	add_qp(client);
	connect_endpoints(client, create_endpoint(1));
	post_recv(client);
	post_send(client->peer);
	run_device();
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}), 0);
	standin_tolerate("all");
	for (size_t i = 0; i <= standin_qp_cq_queue(client->qp, false).size / 64; i++)
		standin_inject_cqe(client->recv_cq,
				   standin_qp_queue(client->qp, STANDIN_RESPONDER_RQ).id, false,
				   payload);
	assert_int_equal(ibv_next_poll(cq), EOVERFLOW);
	expect_silence();
	ibv_end_poll(cq);
	expect_line("has overrun");
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}), EOVERFLOW);
	expect_silence();
}

static void *modify_while_cancelled(void *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS };

	pthread_cancel(pthread_self());
	require(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == EINVAL);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	return qp;
}

/* It would leave the QP's mutex held. */
static void a_thread_is_not_cancelled_while_it_logs(void **state)
{
	struct ibv_qp *qp = create_endpoint(0)->qp;
	pthread_t thread;
	void *result;

	assert_int_equal(pthread_create(&thread, NULL, modify_while_cancelled, qp), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, qp);
	expect_line("cannot go from RESET to RTS");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		LOG_TEST(a_healthy_busy_program_and_its_teardown_log_nothing),
		LOG_TEST(a_first_fault_names_its_request_and_is_logged_by_the_poll_that_gives_it),
		LOG_TEST(a_peer_that_is_not_ready_or_silent_is_told_apart),
		LOG_TEST(a_fault_of_a_receive_is_logged_though_only_the_send_cq_is_polled),
		LOG_TEST(a_fault_that_no_request_takes_blames_none),
		LOG_TEST(a_fault_that_is_never_polled_is_logged_by_a_query_or_a_modify),
		LOG_TEST(a_fault_that_only_an_event_tells_of_is_logged_once),
		LOG_TEST(only_the_first_dropped_frame_is_logged),
		LOG_TEST(a_frame_that_a_batch_finds_dropped_is_logged_as_the_batch_ends),
		LOG_TEST(an_overrun_that_a_batch_finds_is_logged_once_as_the_batch_ends),
		LOG_TEST(a_thread_is_not_cancelled_while_it_logs),
	};

	return RUN_UNDER(STATE_SWITCHES | FAILURE_SWITCHES, tests, argv);
}
