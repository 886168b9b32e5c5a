// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * No verb keeps other threads waiting while it is in the kernel. Another thread posts and polls
 * inside each system call, and its requests must complete once, whatever the kernel answers.
 */
#include "intruder.h"
#include "polls.h"
#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"
#include "tally.h"

#define REFUSAL ENOSR
#define DEPTH 1024
/* More than one doorbell can count */
#define MANY_RECEIVES 300
#define READ_AREA 4096
#define READ_BYTES 8
#define FAILED_QPS 100

static struct {
	struct endpoint *end;
	struct tally sends, receives;
} traffic;

static void watch(struct endpoint *end)
{
	traffic = (typeof(traffic)){ end, { .cq = end->send_cq }, { .cq = end->recv_cq } };
}

static unsigned int receives_to_post(const struct tally *receives)
{
	return receives->posted < 2 * MANY_RECEIVES ? MANY_RECEIVES : 1;
}

static void post_a_write_and_a_read(void)
{
	size_t offset = READ_AREA + traffic.sends.posted / 2 * READ_BYTES;

	post_send(traffic.end, .wr_id = traffic.sends.posted++, .opcode = IBV_WR_RDMA_WRITE);
	post_send(traffic.end, .wr_id = traffic.sends.posted++, .opcode = IBV_WR_RDMA_READ,
		  .length = READ_BYTES, .offset = offset, .remote_offset = offset);
}

static void arm_and_poll(struct tally *tally)
{
	assert_int_equal(ibv_req_notify_cq(tally->cq, 0), 0);
	tally_poll(tally);
}

static void use_the_qp(void *unused)
{
	unsigned int receives = receives_to_post(&traffic.receives);
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	post_recvs(traffic.end, receives, .wr_id = traffic.receives.posted, .offset = 1024);
	traffic.receives.posted += receives;
	if (traffic.sends.posted + 4 <= DEPTH) {
		post_a_write_and_a_read();
		post_a_write_and_a_read();
	}
	standin_step();
	arm_and_poll(&traffic.sends);
	arm_and_poll(&traffic.receives);
	assert_int_equal(ibv_query_qp(traffic.end->qp, &attr, IBV_QP_STATE, &init_attr), 0);
}

static struct endpoint *connect_and_watch(void)
{
	watch(connect_pair(.send_wr = DEPTH, .recv_wr = DEPTH, .inline_bytes = 64));
	post_a_write_and_a_read();
	standin_step();
	return traffic.end;
}

#define amid(work, call)                                   \
	({                                                 \
		typeof(call) result;                       \
                                                           \
		intrude_in_system_calls(work, NULL);       \
		result = call;                             \
		assert_int_not_equal(stop_intruding(), 0); \
		result;                                    \
	})

#define expect_refusal_amid(work, call)                      \
	do {                                                 \
		standin_fail_command(1, REFUSAL);            \
		assert_int_equal(amid(work, call), REFUSAL); \
	} while (0)

static void expect_all_to_succeed(void)
{
	struct endpoint *end = traffic.end;

	post_sends(end->peer, traffic.receives.posted, .flags = 0);
	tally_drain(&traffic.sends);
	tally_drain(&traffic.receives);
	assert_int_equal(traffic.sends.failed + traffic.receives.failed, 0);
	assert_memory_equal(end->buffer + READ_AREA, end->peer->buffer + READ_AREA,
			    traffic.sends.posted / 2 * READ_BYTES);
	expect_traffic(end);
}

static void posts_inside_a_refused_modify_or_destroy_all_succeed(void **state)
{
	struct endpoint *end = connect_and_watch();

	expect_refusal_amid(use_the_qp, try_move_to_state(end, IBV_QPS_ERR));
	expect_all_to_succeed();
	end = connect_and_watch();
	expect_refusal_amid(use_the_qp, try_move_to_state(end, IBV_QPS_RESET));
	expect_all_to_succeed();
	end = connect_and_watch();
	expect_refusal_amid(use_the_qp, try_destroy(end->qp));
	expect_all_to_succeed();
}

/* A chain that needs a bounce buffer is taken back and staged again. */
static void post_reads_and_a_first_inline_send(void *unused)
{
	struct send_wr *chain =
		build_send_chain(traffic.end, 2, REQUEST(.opcode = IBV_WR_RDMA_READ));
	struct ibv_send_wr *bad;

	post_a_write_and_a_read();
	chain[1].wr.opcode = IBV_WR_RDMA_WRITE;
	chain[1].wr.send_flags |= IBV_SEND_INLINE;
	chain[0].wr.wr_id = traffic.sends.posted++;
	chain[1].wr.wr_id = traffic.sends.posted++;
	assert_int_equal(ibv_post_send(traffic.end->qp, &chain->wr, &bad), 0);
}

static void a_chain_that_starts_over_inside_a_refused_destroy_loses_no_read(void **state)
{
	struct endpoint *end = connect_and_watch();

	/* The first command is the intruder's, which registers the buffer. */
	standin_fail_command(2, REFUSAL);
	assert_int_equal(amid(post_reads_and_a_first_inline_send, try_destroy(end->qp)), REFUSAL);
	tally_drain(&traffic.sends);
	assert_int_equal(traffic.sends.failed, 0);
}

static void posts_inside_a_modify_to_err_are_flushed(void **state)
{
	struct endpoint *end = connect_and_watch();

	assert_int_equal(amid(use_the_qp, try_move_to_state(end, IBV_QPS_ERR)), 0);
	tally_drain(&traffic.sends);
	tally_drain(&traffic.receives);
	assert_int_equal(traffic.sends.succeeded, standin_qp_progress(end->qp).finished_sends);
	assert_int_equal(traffic.receives.succeeded, 0);
}

/* The search for the last ACK sleeps where an arm goes unanswered. */
static void posts_inside_the_sleeps_of_a_modify_to_err_are_flushed(void **state)
{
	struct endpoint *end;
	uint64_t calls;

	set("second-psn-arm", "ignored");
	standin_hold(true);
	end = connect_and_watch();
	set("partition", "0");
	post_a_write_and_a_read();
	tally_poll(&traffic.sends);
	calls = system_calls();
	assert_int_equal(amid(use_the_qp, try_move_to_state(end, IBV_QPS_ERR)), 0);
	assert_true(system_calls() > calls + 1);
	tally_drain(&traffic.sends);
	tally_drain(&traffic.receives);
	assert_int_equal(traffic.sends.succeeded, 2);
}

static void posts_inside_a_reset_never_reach_the_next_connection(void **state)
{
	struct endpoint *end = connect_and_watch();

	assert_int_equal(amid(use_the_qp, try_move_to_state(end, IBV_QPS_RESET)), 0);
	expect_no_completion(end->send_cq);
	expect_no_completion(end->recv_cq);
	reset_and_reconnect(end);
	expect_traffic(end);
	expect_traffic(end->peer);
}

static int live_as_a_neighbour(const struct endpoint *end)
{
	struct endpoint *neighbour = create_sibling(end);

	connect_endpoints(neighbour, neighbour);
	move_to_state(neighbour, IBV_QPS_ERR);
	move_to_state(neighbour, IBV_QPS_RESET);
	destroy(neighbour->qp);
	destroy(own(ibv_reg_mr_iova(end->pd, end->buffer, 64, 0, 0)));
	return ibv_resize_cq(end->send_cq, 2 * DEPTH);
}

static void posts_inside_each_command_of_a_neighbours_life_all_succeed(void **state)
{
	struct endpoint *end = connect_and_watch();

	assert_int_equal(amid(use_the_qp, live_as_a_neighbour(end)), 0);
	expect_all_to_succeed();
}

static void posts_go_on_while_the_first_inline_send_registers_its_buffer(void **state)
{
	struct endpoint *end = connect_and_watch();

	assert_int_equal(amid(use_the_qp, try_post_send(end, .opcode = IBV_WR_RDMA_WRITE,
							.flags = IBV_SEND_INLINE)),
			 0);
	expect_all_to_succeed();
}

static void posts_inside_the_command_that_reports_a_failure_are_flushed(void **state)
{
	struct endpoint *end = connect_and_watch();

	standin_tolerate("memory-key");
	post_send(end, .wr_id = traffic.sends.posted++, .opcode = IBV_WR_RDMA_WRITE,
		  .bad_rkey = true);
	amid(use_the_qp, (run_device(), 0));
	tally_drain(&traffic.sends);
	tally_drain(&traffic.receives);
	assert_int_equal(traffic.sends.succeeded, 2);
}

/* Polls */

static struct ibv_cq_ex *crowded_cq;
static unsigned int errors_polled;

static void fail_a_crowd(void)
{
	struct endpoint *end = prepare_endpoint(open_rnic(0), QP_OPTIONS());

	standin_tolerate("memory-key");
	crowded_cq = create_extended_cq(end->context, 2 * FAILED_QPS, 0);
	end->send_cq = end->recv_cq = ibv_cq_ex_to_cq(crowded_cq);
	for (int i = 0; i < FAILED_QPS; i++) {
		add_qp(end);
		connect_endpoints(end, end);
		post_recv(end);
		post_send(end, .opcode = IBV_WR_RDMA_WRITE, .offset = end->options.buffer_bytes);
	}
	standin_step();
	errors_polled = 0;
}

static void poll_with_one_system_call(bool extended, int most)
{
	uint64_t calls = system_calls();
	struct ibv_wc wcs[2 * FAILED_QPS];
	int polled = extended ? poll_extended(crowded_cq, most, wcs)
			      : ibv_poll_cq(ibv_cq_ex_to_cq(crowded_cq), most, wcs);

	assert_in_range(system_calls() - calls, 0, 1);
	assert_in_range(polled, 0, most);
	errors_polled += polled;
}

static void poll_both_ways(void *unused)
{
	poll_with_one_system_call(false, 1);
	poll_with_one_system_call(true, 1);
}

static void poll_a_failed_crowd(bool extended, int most)
{
	uint64_t commands;

	fail_a_crowd();
	commands = standin_commands();
	intrude_in_system_calls(poll_both_ways, NULL);
	for (int i = 0; i < 2 * FAILED_QPS; i++)
		poll_with_one_system_call(extended, most);
	assert_int_not_equal(stop_intruding(), 0);
	assert_int_equal(errors_polled, 2 * FAILED_QPS);
	/* The kernel hears of each failure, and once. */
	assert_int_equal(standin_commands() - commands, FAILED_QPS);
}

static void a_poll_of_many_failed_qps_makes_one_system_call_under_no_lock(void **state)
{
	poll_a_failed_crowd(false, 1);
	poll_a_failed_crowd(false, 2 * FAILED_QPS);
}

static void a_batch_of_many_failed_qps_makes_one_system_call_under_no_lock(void **state)
{
	poll_a_failed_crowd(true, 1);
	poll_a_failed_crowd(true, 2 * FAILED_QPS);
}

/* Raw Ethernet. Its CQs have no channel here: a sleeper's poll may wait for an RSS QP to go. */

static struct {
	const struct raw_port *port;
	struct ibv_wq *wqs[2];
	struct tally receives[2];
} rss;

static struct ibv_cq *create_polled_cq(const struct raw_port *port)
{
	return own(ibv_create_cq(port->context, DEPTH, NULL, NULL, 0));
}

static void use_the_wqs(void *unused)
{
	struct ibv_sge sge = { (uintptr_t)rss.port->buffer, 1000, rss.port->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	for (size_t i = 0; i < COUNT_OF(rss.wqs); i++) {
		uint64_t calls = system_calls();

		for (unsigned int left = receives_to_post(&rss.receives[i]); left; left--) {
			wr.wr_id = rss.receives[i].posted++;
			assert_int_equal(ibv_post_wq_recv(rss.wqs[i], &wr, &bad), 0);
		}
		tally_poll(&rss.receives[i]);
		assert_int_equal(system_calls(), calls);
	}
}

static struct ibv_rwq_ind_table *prepare_rss(void)
{
	rss.port = open_plain_port(0);
	create_raw_qp(rss.port, 1, 1);
	for (size_t i = 0; i < COUNT_OF(rss.wqs); i++) {
		struct ibv_wq_init_attr attr =
			wq_attr(rss.port, create_polled_cq(rss.port), DEPTH, 1);

		rss.wqs[i] = own(ibv_create_wq(rss.port->context, &attr));
		rss.receives[i] = (struct tally){ .cq = attr.cq };
	}
	return own(try_create_table(rss.wqs, 1));
}

/* Returns how many of the frames were received. */
static unsigned int receive_frames_and_flush(struct ibv_qp *rss_qp, unsigned int frames)
{
	for (unsigned int i = 0; i < frames; i++) {
		struct frame frame = make_frame(.source_port = i);

		standin_send_frame(frame.bytes, frame.length);
		standin_step();
	}
	assert_int_equal(amid(use_the_wqs, try_destroy(rss_qp)), 0);
	tally_drain(&rss.receives[0]);
	tally_drain(&rss.receives[1]);
	return rss.receives[0].succeeded + rss.receives[1].succeeded;
}

static void receives_posted_inside_the_creation_of_an_rss_qp_take_frames(void **state)
{
	struct ibv_rwq_ind_table *table = prepare_rss();
	struct ibv_qp *rss_qp = amid(use_the_wqs, create_rss_qp(rss.port, table));

	assert_int_equal(receive_frames_and_flush(rss_qp, 2 * MANY_RECEIVES), 2 * MANY_RECEIVES);
}

static void receives_posted_inside_a_refused_destroy_of_an_rss_qp_take_frames(void **state)
{
	struct ibv_rwq_ind_table *table = prepare_rss();
	struct ibv_qp *rss_qp = create_rss_qp(rss.port, table);

	expect_refusal_amid(use_the_wqs, try_destroy(rss_qp));
	assert_int_equal(receive_frames_and_flush(rss_qp, 2 * MANY_RECEIVES), 2 * MANY_RECEIVES);
}

/* A post that the QP's state refuses is no request. */
static void use_the_raw_qp(void *unused)
{
	traffic.sends.posted += !try_post_send(traffic.end, .wr_id = traffic.sends.posted);
	traffic.receives.posted +=
		!try_post_recv(traffic.end, .wr_id = traffic.receives.posted, .length = 1000);
	standin_step();
	tally_poll(&traffic.sends);
	tally_poll(&traffic.receives);
}

static void posts_inside_each_command_of_a_raw_qp_complete(void **state)
{
	const struct raw_port *port = open_plain_port(0);
	struct endpoint end = { .buffer = port->buffer, .mr = port->mr };
	struct ibv_qp_init_attr attr = raw_qp_attr(create_polled_cq(port), DEPTH, 1);
	struct frame frame = make_frame();

	end.send_cq = attr.send_cq;
	end.recv_cq = attr.recv_cq = create_polled_cq(port);
	attr.cap.max_recv_wr = DEPTH;
	end.qp = own(ibv_create_qp(port->domain, &attr));
	watch(&end);
	amid(use_the_raw_qp, (start_raw_qp(end.qp), 0));
	expect_refusal_amid(use_the_raw_qp, try_move_raw_qp(end.qp, IBV_QPS_ERR));
	expect_refusal_amid(use_the_raw_qp, try_move_raw_qp(end.qp, IBV_QPS_RESET));
	expect_refusal_amid(use_the_raw_qp, try_destroy(end.qp));
	for (unsigned int i = 0; i < traffic.receives.posted; i++)
		standin_send_frame(frame.bytes, frame.length);
	tally_drain(&traffic.sends);
	tally_drain(&traffic.receives);
	assert_int_equal(traffic.receives.failed, 0);

	assert_int_equal(amid(use_the_raw_qp, try_move_raw_qp(end.qp, IBV_QPS_ERR)), 0);
	tally_drain(&traffic.sends);
	tally_drain(&traffic.receives);
	assert_int_equal(traffic.receives.failed, 2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(posts_inside_a_refused_modify_or_destroy_all_succeed),
		TEST(a_chain_that_starts_over_inside_a_refused_destroy_loses_no_read),
		TEST(posts_inside_a_modify_to_err_are_flushed),
		TEST(posts_inside_the_sleeps_of_a_modify_to_err_are_flushed),
		TEST(posts_inside_a_reset_never_reach_the_next_connection),
		TEST(posts_inside_each_command_of_a_neighbours_life_all_succeed),
		TEST(posts_go_on_while_the_first_inline_send_registers_its_buffer),
		TEST(posts_inside_the_command_that_reports_a_failure_are_flushed),
		TEST(a_poll_of_many_failed_qps_makes_one_system_call_under_no_lock),
		TEST(a_batch_of_many_failed_qps_makes_one_system_call_under_no_lock),
		TEST(receives_posted_inside_the_creation_of_an_rss_qp_take_frames),
		TEST(receives_posted_inside_a_refused_destroy_of_an_rss_qp_take_frames),
		TEST(posts_inside_each_command_of_a_raw_qp_complete),
	};

	return RUN_WITH_INTRUDERS(tests, argv);
}
