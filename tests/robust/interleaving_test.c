// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Orders that chance seldom gives, such as another thread's verb inside a kernel command. */
#include "intruder.h"
#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"

#define REFUSAL ENOSR

#define expect_failure_around(work, cq, call)             \
	do {                                              \
		start_intruder_in_next_command(work, cq); \
		standin_fail_command(1, REFUSAL);         \
		assert_int_equal(call, REFUSAL);          \
		assert_int_equal(stop_intruding(), 1);    \
		join_intruder();                          \
	} while (0)

static void arm(void *cq)
{
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
}

static void poll_one(void *cq)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 1);
}

static void complete_unpolled(const struct endpoint *client)
{
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	standin_step();
}

static void a_poll_during_a_reset_or_destroy_that_fails_stalls_no_later_send(void **state)
{
	struct endpoint *client = connect_pair();

	complete_unpolled(client);
	expect_failure_around(poll_one, client->send_cq, try_move_to_state(client, IBV_QPS_RESET));
	expect_traffic(client);
	complete_unpolled(client);
	expect_failure_around(poll_one, client->send_cq, try_destroy(client->qp));
	expect_traffic(client);
}

/* A refusal makes the provider arm the PSN again, and the adapter answers each arm with a CQE. */
static void resets_and_destroys_that_fail_again_and_again_overrun_no_cq(void **state)
{
	struct endpoint *client = connect_pair();

	complete_unpolled(client);
	for (int i = 0; i < 200; i++) {
		standin_fail_command(1, REFUSAL);
		assert_int_equal(i % 2 ? try_move_to_state(client, IBV_QPS_RESET)
				       : try_destroy(client->qp),
				 REFUSAL);
		standin_step();
	}
	expect_success(client->send_cq, 0);
	expect_traffic(client);
}

static struct ibv_qp *serve_with_rss(const struct raw_port *port, struct ibv_wq *wq)
{
	create_raw_qp(port, 1, 1);
	return create_rss_qp(port, own(try_create_table(&wq, 0)));
}

static void post_to_wq(const struct raw_port *port, struct ibv_wq *wq)
{
	struct ibv_sge sge = { (uintptr_t)port->buffer, 1000, port->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	assert_int_equal(ibv_post_wq_recv(wq, &wr, &bad), 0);
}

static void an_arm_during_a_destroy_that_fails_gives_its_event(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = create_wq(port, 1, 1);
	struct ibv_qp *rss_qp = serve_with_rss(port, wq);
	struct frame frame = make_frame();

	expect_failure_around(arm, wq->cq, try_destroy(rss_qp));
	post_to_wq(port, wq);
	standin_send_frame(frame.bytes, frame.length);
	run_device();
	assert_int_equal(take_cq_events(wq->cq), 1);
}

static void wake_and_poll_one(void *cq)
{
	assert_int_equal(take_cq_events(cq), 1);
	arm(cq);
	poll_one(cq);
}

/* The CQ's ring goes with the QP, so no later event could tell of the flush. */
static void a_sleeper_that_the_destroy_of_an_rss_qp_wakes_finds_its_flush(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = create_wq(port, 1, 1);
	struct ibv_qp *rss_qp = serve_with_rss(port, wq);

	post_to_wq(port, wq);
	arm(wq->cq);
	standin_hold(false);
	start_intruder_in_next_command(wake_and_poll_one, wq->cq);
	destroy(rss_qp);
	assert_int_equal(stop_intruding(), 1);
	join_intruder();
}

/* The failure is behind both arms, and the device will say nothing of the second request. */
static void expect_a_wake_for_a_post_after_an_unpolled_failure(const struct endpoint *endpoint)
{
	standin_step();
	assert_int_equal(take_cq_events(endpoint->send_cq), 1);
	arm(endpoint->send_cq);
	post_send(endpoint, .wr_id = 1);
	standin_step();
	assert_int_not_equal(take_cq_events(endpoint->send_cq), 0);
	assert_int_not_equal(await_completion(endpoint->send_cq).status, IBV_WC_SUCCESS);
	expect_wc(endpoint->send_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

static void a_sleeper_wakes_on_a_uc_qp_whose_failure_is_in_an_unpolled_send_cqe(void **state)
{
	struct endpoint *client;

	set("uc-send-error", "send-cqe");
	standin_hold(true);
	standin_tolerate("memory-key");
	client = connect_pair(.type = IBV_QPT_UC);
	arm(client->send_cq);
	post_send(client, .offset = client->options.buffer_bytes);
	expect_a_wake_for_a_post_after_an_unpolled_failure(client);
}

static void a_sleeper_wakes_on_a_raw_qp_whose_failure_is_unpolled(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct endpoint sender = { .buffer = port->buffer, .mr = port->mr };

	standin_tolerate("memory-key");
	sender.qp = create_raw_qp(port, 4, 1);
	sender.send_cq = sender.qp->send_cq;
	start_raw_qp(sender.qp);
	arm(sender.send_cq);
	post_send(&sender, .offset = RAW_BUFFER_BYTES);
	expect_a_wake_for_a_post_after_an_unpolled_failure(&sender);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_poll_during_a_reset_or_destroy_that_fails_stalls_no_later_send),
		TEST(resets_and_destroys_that_fail_again_and_again_overrun_no_cq),
		TEST(an_arm_during_a_destroy_that_fails_gives_its_event),
		TEST(a_sleeper_that_the_destroy_of_an_rss_qp_wakes_finds_its_flush),
		TEST(a_sleeper_wakes_on_a_uc_qp_whose_failure_is_in_an_unpolled_send_cqe),
		TEST(a_sleeper_wakes_on_a_raw_qp_whose_failure_is_unpolled),
	};

	return RUN_WITH_INTRUDERS(tests, argv);
}
