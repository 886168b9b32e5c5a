// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Many objects and large ones. Growth is judged by bytes and instructions, never by time. */
#include <inttypes.h>

#include "heap.h"
#include "instructions.h"
#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"

#define MIB (1u << 20)
#define FEW 100
#define MANY_QPS 10000
#define HANDFUL 20
#define CROWD 300
#define MANY_MRS 100000
#define MAX_INLINE 1024
#define FRAME_BYTES 142

static void expect_no_growth(const char *what, uint64_t among_few, uint64_t among_many)
{
	print_message("%s: %" PRIu64 " among few, %" PRIu64 " among many\n", what, among_few,
		      among_many);
	assert_in_range(among_many, 1, among_few + among_few / 5);
}

static struct endpoint *prepare_for_many_qps(void)
{
	return prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = 2, .recv_wr = 2, .one_cq = true,
							 .cq_entries = 32 * MANY_QPS));
}

/* Each is connected to itself, and has a receive posted with its index. */
static void add_qps(const struct endpoint *base, struct endpoint *qps, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		qps[i] = *base;
		add_qp(&qps[i]);
		connect_endpoints(&qps[i], &qps[i]);
		post_recv(&qps[i], .wr_id = i);
	}
}

static void expect_one_for_each(struct endpoint *qps, unsigned int each, enum ibv_wc_status status)
{
	uint8_t *seen = allocate(MANY_QPS);

	for (size_t i = 0; i < each * MANY_QPS; i++) {
		struct ibv_wc wc = await_completion(qps->send_cq);

		assert_int_equal(wc.status, status);
		assert_true(wc.wr_id < MANY_QPS && seen[wc.wr_id]++ < each);
		assert_int_equal(wc.qp_num, qps[wc.wr_id].qp->qp_num);
	}
	expect_no_completion(qps->send_cq);
}

static void ten_thousand_qps_on_one_cq_work_and_fail_in_proportionate_memory(void **state)
{
	struct endpoint *qps = allocate(MANY_QPS * sizeof(*qps));
	struct endpoint *base = prepare_for_many_qps();
	uint64_t start = heap.bytes, for_few;

	add_qps(base, qps, 0, FEW);
	for_few = heap.bytes - start;
	add_qps(base, qps, FEW, MANY_QPS);
	expect_no_growth("bytes of a QP", for_few / FEW, (heap.bytes - start) / MANY_QPS);

	for (size_t i = 0; i < MANY_QPS; i++)
		post_send(&qps[i], .wr_id = i);
	expect_one_for_each(qps, 2, IBV_WC_SUCCESS);
	for (size_t i = 0; i < MANY_QPS; i++) {
		post_recv(&qps[i], .wr_id = i);
		move_to_state(&qps[i], IBV_QPS_ERR);
	}
	expect_one_for_each(qps, 1, IBV_WC_WR_FLUSH_ERR);
}

/* The verbs on a QP that deal with its CQ, and so with its neighbours there */
static void use_and_fail(void *argument)
{
	struct endpoint *endpoint = argument;
	struct ibv_wc wcs[4];

	assert_int_equal(ibv_poll_cq(endpoint->send_cq, COUNT_OF(wcs), wcs), 2);
	assert_int_equal(ibv_req_notify_cq(endpoint->send_cq, 0), 0);
	post_recv(endpoint);
	move_to_state(endpoint, IBV_QPS_ERR);
	assert_int_equal(ibv_poll_cq(endpoint->send_cq, COUNT_OF(wcs), wcs), 1);
	move_to_state(endpoint, IBV_QPS_RESET);
	destroy(endpoint->qp);
	add_qp(endpoint);
}

static uint64_t cost_of_a_qp(const struct endpoint *base)
{
	struct endpoint endpoint;
	uint64_t cost;

	add_qps(base, &endpoint, 0, 1);
	post_send(&endpoint);
	standin_step();
	cost = count_provider_instructions(use_and_fail, &endpoint);
	destroy(endpoint.qp);
	return cost;
}

static void a_qp_costs_as_many_instructions_among_ten_thousand_as_among_a_hundred(void **state)
{
	struct endpoint *qps = allocate(MANY_QPS * sizeof(*qps));
	struct endpoint *base = prepare_for_many_qps();
	uint64_t among_few;

	add_qps(base, qps, 0, FEW);
	among_few = cost_of_a_qp(base);
	add_qps(base, qps, FEW, MANY_QPS);
	expect_no_growth("instructions of a QP", among_few, cost_of_a_qp(base));
}

static void poll_one_and_then_several(void *cq)
{
	struct ibv_wc wcs[4];

	assert_int_equal(ibv_poll_cq(cq, 1, wcs), 1);
	assert_int_equal(ibv_poll_cq(cq, COUNT_OF(wcs), wcs), 1);
}

static uint64_t cost_of_immediates_beside(size_t unsignaled_sends)
{
	struct endpoint *server = connect_pair(.send_wr = CROWD, .one_cq = true);

	post_recvs(server, 2);
	post_sends(server->peer, 2, .opcode = IBV_WR_RDMA_WRITE_WITH_IMM);
	standin_step();
	post_sends(server, unsignaled_sends, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	return count_provider_instructions(poll_one_and_then_several, server->recv_cq);
}

static void an_immediate_costs_the_same_beside_any_number_of_unsignaled_sends(void **state)
{
	uint64_t among_few = cost_of_immediates_beside(1);

	expect_no_growth("instructions of immediates", among_few, cost_of_immediates_beside(CROWD));
}

struct crowding {
	struct qp_options options; /* `cq_entries` is for each QP */
	bool failed;
};

static void reset_qp(void *endpoint)
{
	move_to_state(endpoint, IBV_QPS_RESET);
}

/* Not destroy(), whose search of the test's objects would be slow to step through. */
static void destroy_qp(void *endpoint)
{
	assert_int_equal(ibv_destroy_qp(((struct endpoint *)endpoint)->qp), 0);
}

/* Each QP has completions that nobody has polled, and a receive that waits. */
static void measure_leaving(struct crowding crowding, size_t count, uint64_t costs[2])
{
	struct endpoint *qps = allocate(count * sizeof(*qps)), *base;
	struct endpoint *middle = &qps[count / 2];
	struct ibv_qp_init_attr attr;

	crowding.options.cq_entries *= count;
	base = prepare_endpoint(open_rnic(0), crowding.options);
	attr = qp_init_attr(base);
	for (size_t i = 0; i < count; i++) {
		qps[i] = *base;
		qps[i].qp = ibv_create_qp(base->pd, &attr);
		assert_non_null(qps[i].qp);
		connect_endpoints(&qps[i], &qps[i]);
		post_recvs(&qps[i], 2);
		post_send(&qps[i]);
	}
	standin_step();
	for (size_t i = 0; crowding.failed && i < count; i++)
		move_to_state(&qps[i], IBV_QPS_ERR);
	/* In an oversubscribed ring, the first QP that leaves reads the backlog for all. */
	if (crowding.options.cq_entries < (int)(count * crowding.options.recv_wr))
		reset_qp(&middle[2]);

	costs[0] = count_provider_instructions(reset_qp, &middle[0]);
	costs[1] = count_provider_instructions(destroy_qp, &middle[1]);
	for (size_t i = 0; i < count; i++)
		if (&qps[i] != &middle[1])
			destroy_qp(&qps[i]);
}

static void expect_leaving_to_cost_the_same_in_a_crowd(struct crowding crowding)
{
	uint64_t among_few[2], among_many[2];

	require_single_steps();
	measure_leaving(crowding, HANDFUL, among_few);
	measure_leaving(crowding, CROWD, among_many);
	expect_no_growth("instructions of a RESET", among_few[0], among_many[0]);
	expect_no_growth("instructions of a destroy", among_few[1], among_many[1]);
}

#define CROWDING(has_failed, ...) \
	((struct crowding){ QP_OPTIONS(.send_wr = 2, .recv_wr = 2, __VA_ARGS__), has_failed })

static void a_reset_or_destroy_costs_the_same_behind_any_backlog(void **state)
{
	expect_leaving_to_cost_the_same_in_a_crowd(
		CROWDING(false, .one_cq = true, .cq_entries = 4));
	expect_leaving_to_cost_the_same_in_a_crowd(CROWDING(false, .cq_entries = 2));
}

static void a_reset_or_destroy_costs_the_same_among_any_number_of_failed_qps(void **state)
{
	expect_leaving_to_cost_the_same_in_a_crowd(CROWDING(true, .one_cq = true, .cq_entries = 4));
	expect_leaving_to_cost_the_same_in_a_crowd(CROWDING(true, .cq_entries = 2));
}

static void the_backlog_of_an_oversubscribed_cq_is_read_by_one_reset_alone(void **state)
{
	expect_leaving_to_cost_the_same_in_a_crowd(CROWDING(false, .recv_wr = 64, .cq_entries = 2));
}

static void send_a_checksummed_frame(void *sender)
{
	post_send(sender, .flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM, .length = FRAME_BYTES);
}

static uint64_t cost_of_a_checksummed_frame(struct endpoint *sender)
{
	uint64_t cost;

	send_a_checksummed_frame(sender);
	cost = count_provider_instructions(send_a_checksummed_frame, sender);
	expect_success(sender->qp->send_cq, 0);
	expect_success(sender->qp->send_cq, 0);
	return cost;
}

/* The provider reads a frame's headers, and so must know that its key is none of those. */
static void a_checksummed_frame_costs_the_same_beside_any_number_of_iova_mrs(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct endpoint sender = { .buffer = port->buffer, .mr = port->mr };
	struct frame frame = make_frame();
	uint64_t beside_none;

	sender.qp = create_raw_qp(port, 16, 1);
	start_raw_qp(sender.qp);
	assert_int_equal(frame.length, FRAME_BYTES);
	memcpy(port->buffer, frame.bytes, frame.length);
	beside_none = cost_of_a_checksummed_frame(&sender);
	for (int i = 0; i < CROWD; i++)
		own(ibv_reg_mr_iova(port->pd, port->buffer, 64, 0, 0));
	expect_no_growth("instructions of a frame", beside_none,
			 cost_of_a_checksummed_frame(&sender));
}

static void add_mrs(struct endpoint *endpoint, size_t count)
{
	while (count--)
		endpoint->mr = own(ibv_reg_mr(endpoint->pd, endpoint->buffer, 4096, ALL_ACCESS));
}

static void replace_mr(void *argument)
{
	struct endpoint *endpoint = argument;

	destroy(endpoint->mr);
	add_mrs(endpoint, 1);
}

/* The mean of several, since any one key may collide with others in the provider's table. */
static uint64_t cost_of_an_mr(struct endpoint *endpoint)
{
	const unsigned int samples = 4;
	uint64_t sum = 0;

	for (unsigned int i = 0; i < samples; i++) {
		add_mrs(endpoint, 1);
		sum += count_provider_instructions(replace_mr, endpoint);
	}
	return sum / samples;
}

static void a_hundred_thousand_mrs_cost_in_proportion_and_the_last_works(void **state)
{
	struct endpoint *client = connect_pair();
	uint64_t start = heap.bytes, for_few, among_few;

	add_mrs(client, FEW);
	for_few = heap.bytes - start;
	among_few = cost_of_an_mr(client);
	add_mrs(client, MANY_MRS - FEW);
	expect_no_growth("bytes of an MR", for_few / FEW, (heap.bytes - start) / MANY_MRS);
	expect_no_growth("instructions of an MR", among_few, cost_of_an_mr(client));
	expect_traffic(client);
}

static void messages_of_16_mib_arrive_whole_and_take_no_memory(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };
	struct endpoint *client = connect_pair(.buffer_bytes = 16 * MIB, .send_sge = 3);
	uint64_t start = heap.bytes;

	post_recv(client->peer, .length = 16 * MIB);
	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		fill_randomly(client->buffer, 16 * MIB, i);
		post_send(client, .wr_id = i, .opcode = opcodes[i], .length = 16 * MIB, .sges = 3);
		expect_success(client->send_cq, i);
		assert_int_equal(memcmp(client->buffer, client->peer->buffer, 16 * MIB), 0);
	}
	assert_int_equal(expect_success(client->peer->recv_cq, 0).byte_len, 16 * MIB);
	assert_int_equal(try_post_send(client, .length = 16 * MIB + 1), EINVAL);
	assert_int_equal(heap.bytes, start);
}

static uint64_t bytes_of_a_qp(struct endpoint *endpoint, uint32_t depth)
{
	uint64_t start = heap.bytes;

	endpoint->options.send_wr = endpoint->options.recv_wr = depth;
	add_qp(endpoint);
	return heap.bytes - start;
}

static void the_largest_queues_take_memory_in_proportion_and_can_be_filled(void **state)
{
	struct ibv_context *context = open_rnic(0);
	struct ibv_device_attr device;
	struct endpoint *endpoint;
	uint64_t for_few;
	uint32_t depth;

	assert_int_equal(ibv_query_device(context, &device), 0);
	depth = device.max_qp_wr;
	endpoint = prepare_endpoint(
		context, QP_OPTIONS(.send_sge = device.max_sge, .recv_sge = device.max_sge,
				    .inline_bytes = MAX_INLINE, .cq_entries = device.max_cqe));
	for_few = bytes_of_a_qp(endpoint, 128);
	expect_no_growth("bytes of a request", for_few / 128,
			 bytes_of_a_qp(endpoint, depth) / depth);
	connect_endpoints(endpoint, endpoint);

	post_recvs(endpoint, depth, .length = MAX_INLINE, .sges = device.max_sge, .offset = 8192);
	post_sends(endpoint, depth, .length = MAX_INLINE, .sges = device.max_sge,
		   .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	assert_int_equal(try_post_send(endpoint), ENOMEM);
	assert_int_equal(try_post_recv(endpoint), ENOMEM);
	expect_run(endpoint->send_cq, 0, depth, IBV_WC_SUCCESS);
	expect_run(endpoint->recv_cq, 0, depth, IBV_WC_SUCCESS);
	post_sends(endpoint, depth, .opcode = IBV_WR_RDMA_READ, .sges = device.max_sge);
	expect_run(endpoint->send_cq, 0, depth, IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(ten_thousand_qps_on_one_cq_work_and_fail_in_proportionate_memory),
		TEST(a_qp_costs_as_many_instructions_among_ten_thousand_as_among_a_hundred),
		TEST(an_immediate_costs_the_same_beside_any_number_of_unsignaled_sends),
		TEST(a_reset_or_destroy_costs_the_same_behind_any_backlog),
		TEST(a_reset_or_destroy_costs_the_same_among_any_number_of_failed_qps),
		TEST(the_backlog_of_an_oversubscribed_cq_is_read_by_one_reset_alone),
		TEST(a_checksummed_frame_costs_the_same_beside_any_number_of_iova_mrs),
		TEST(a_hundred_thousand_mrs_cost_in_proportion_and_the_last_works),
		TEST(messages_of_16_mib_arrive_whole_and_take_no_memory),
		TEST(the_largest_queues_take_memory_in_proportion_and_can_be_filled),
	};

	watch_heap();
	return RUN(tests, argv);
}
