// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion queues: size, sharing, resizing, overrun, and the extended polling API. */
#include "suite.h"

#define SHARING_QPS 4
#define EACH_WAY 6
#define FLOOD 300

static void a_cq_holds_as_many_completions_as_it_reports(void)
{
	struct pair pair = open_pair(.cqe = 100, .receives = 512);
	int reported = pair.near->cq[RECV_SIDE]->cqe;

	check(reported >= 100);
	if (reported > 512)
		skip("a CQ of 100 entries was granted more than 512");
	leave_receives_unpolled(pair, reported);
	expect_recv(pair.near, .count = reported);
	expect_idle(pair.near);
}

static void a_cq_of_negative_size_or_on_no_vector_is_refused(void)
{
	const int wrong[][2] = { { -1, 0 }, { 1, adapter.context->num_comp_vectors } };

	for (size_t i = 0; i < COUNT_OF(wrong); i++) {
		check(!ibv_create_cq(adapter.context, wrong[i][0], NULL, NULL, wrong[i][1]));
		check_equal(errno, EINVAL);
	}
}

static void a_cq_in_use_is_not_destroyed(void)
{
	struct pair pair = open_pair();

	check_refused(ibv_destroy_cq(pair.near->cq[SEND_SIDE]), EBUSY);
	expect_usable(pair);
}

static void check_shared_completion(const struct pair *pairs, uint64_t due[][SIDE_COUNT],
				    const struct ibv_wc *wc)
{
	enum side side = wc->opcode & IBV_WC_RECV ? RECV_SIDE : SEND_SIDE;
	size_t which = 0;

	while (which < SHARING_QPS - 1 && pairs[which].near->self.qp_num != wc->qp_num)
		which++;
	check(due[which][side] < EACH_WAY);
	check_completion(pairs[which].near, wc,
			 (struct expectation){
				 .wr_id = due[which][side]++,
				 .opcode = side == RECV_SIDE ? IBV_WC_RECV : IBV_WC_RDMA_WRITE,
				 .length = which + 1,
			 });
}

static void poll_shared_cq(const struct pair *pairs, int batch)
{
	struct ibv_wc *wcs = scratch((batch + 1) * sizeof(*wcs));
	uint64_t due[SHARING_QPS][SIDE_COUNT] = {};
	struct wait wait = start_wait();

	wcs[batch].wr_id = UINT64_MAX;
	for (int left = SHARING_QPS * EACH_WAY * SIDE_COUNT; left > 0;) {
		int polled = ibv_poll_cq(pairs->near->cq[SEND_SIDE], batch, wcs);

		check(polled >= 0 && polled <= batch && wcs[batch].wr_id == UINT64_MAX);
		if (!polled && !keep_waiting(&wait))
			fail("%d completions never came, in batches of %d", left, batch);
		for (int i = 0; i < polled; i++)
			check_shared_completion(pairs, due, &wcs[i]);
		left -= polled;
	}
}

static void one_cq_serves_many_qps_and_both_directions_in_any_batch(void)
{
	static const int batches[] = { 1, 2, 5, 16, 100 };
	struct pair pairs[SHARING_QPS] = { open_pair(.features = ONE_CQ, .cqe = 100) };

	for (size_t i = 1; i < SHARING_QPS; i++)
		pairs[i] = open_pair_on_cqs_of(pairs[0].near);
	for (size_t round = 0; round < COUNT_OF(batches); round++) {
		for (size_t i = 0; i < SHARING_QPS; i++) {
			order_recv(pairs[i].near, .length = 8, .count = EACH_WAY);
			order_write(pairs[i].near, .length = 8, .count = EACH_WAY);
			order_send(pairs[i].far, .length = i + 1, .count = EACH_WAY);
			expect_send(pairs[i].far, .count = EACH_WAY);
		}
		check_equal(ibv_poll_cq(pairs[0].near->cq[SEND_SIDE], 0, &(struct ibv_wc){}), 0);
		poll_shared_cq(pairs, batches[round]);
	}
	expect_idle(pairs[0].near);
}

static void a_resize_within_the_granted_size_keeps_the_completions(void)
{
	struct pair pair = open_pair(.cqe = 100);
	struct ibv_cq *cq = pair.near->cq[RECV_SIDE];
	int granted = cq->cqe;

	leave_receives_unpolled(pair, 10);
	resize_cq(cq, 20);
	resize_cq(cq, granted);
	expect_recv(pair.near, .count = 10);
	expect_usable(pair);
}

static void a_larger_resize_is_real_or_is_refused(void)
{
	struct pair pair = open_pair(.cqe = 16, .receives = FLOOD);
	struct ibv_cq *cq = pair.near->cq[RECV_SIDE];
	int granted = cq->cqe;

	if (ibv_resize_cq(cq, FLOOD)) {
		check_equal(cq->cqe, granted);
	} else {
		leave_receives_unpolled(pair, FLOOD);
		expect_recv(pair.near, .count = FLOOD);
	}
	expect_usable(pair);
}

static void a_cq_that_just_holds_its_receives_grows(void)
{
	struct pair pair = open_pair(.cqe = 100, .receives = 100);
	struct ibv_cq *cq = pair.near->cq[RECV_SIDE];

	leave_receives_unpolled(pair, 100);
	resize_cq(cq, 4096);
	resize_cq(cq, 8192);
	expect_recv(pair.near, .count = 100);
	expect_usable(pair);
}

/* Ends when a last WRITE has landed, or when the device has seen the overrun and said so. */
static void flood(struct pair pair)
{
	struct wait wait = start_wait();

	fill(pair.far, .length = 4, .pattern = 1);
	order_recv(pair.near, .count = FLOOD);
	order_send(pair.far, .count = FLOOD, .options = UNSIGNALED);
	order_write(pair.far, .length = 4);
	while (!__atomic_load_n((uint32_t *)pair.near->buffer, __ATOMIC_ACQUIRE) &&
	       !is_readable(adapter.context->async_fd))
		if (!keep_waiting(&wait))
			fail("the far end's requests stopped arriving, with no event");
}

static void an_overrun_is_an_error_and_never_a_wrong_completion(void)
{
	struct pair pair = open_pair(.cqe = 4, .receives = FLOOD + 1);
	struct wait wait = start_wait();
	uint64_t due = 0;

	flood(pair);
	while (due < FLOOD) {
		struct ibv_wc wc;
		int polled = ibv_poll_cq(pair.near->cq[RECV_SIDE], 1, &wc);

		if (polled < 0 || (polled && wc.status != IBV_WC_SUCCESS))
			return;
		if (polled)
			check_equal(wc.wr_id, due++);
		else if (read_async_events(IBV_EVENT_CQ_ERR))
			return;
		else if (!keep_waiting(&wait))
			fail("completions stopped after %d of %d, with no error", (int)due, FLOOD);
	}
	/* The CQ had more room than was asked for, and lost nothing. */
	expect_idle(pair.near);
}

static void an_extended_poll_walks_a_batch_and_ends_with_enoent(void)
{
	struct pair pair = open_pair(.features = USE_CQ_EX);
	struct ibv_cq_ex *cq = pair.near->cq_ex[RECV_SIDE];
	struct ibv_poll_cq_attr attr = {};

	for (int round = 0; round < 2; round++) {
		check_refused(ibv_start_poll(cq, &attr), ENOENT);
		leave_receives_unpolled(pair, 5);
		check_ok(ibv_start_poll(cq, &attr));
		for (uint64_t wr_id = 0; wr_id < 5; wr_id++) {
			struct ibv_wc wc = read_current(cq);

			check_completion(pair.near, &wc,
					 (struct expectation){ wr_id, .opcode = IBV_WC_RECV });
			check_refused(ibv_next_poll(cq), wr_id < 4 ? 0 : ENOENT);
		}
		ibv_end_poll(cq);
	}
	expect_usable(pair);
}

static void an_extended_poll_that_ends_early_loses_nothing(void)
{
	struct pair pair = open_pair(.features = USE_CQ_EX);
	struct ibv_cq_ex *cq = pair.near->cq_ex[RECV_SIDE];
	struct ibv_poll_cq_attr attr = {};
	struct ibv_wc wc;

	leave_receives_unpolled(pair, 5);
	check_ok(ibv_start_poll(cq, &attr));
	check_ok(ibv_next_poll(cq));
	check_equal(cq->wr_id, 1);
	ibv_end_poll(cq);
	check_equal(ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &wc), 1);
	check_equal(wc.wr_id, 2);
	expect_recv(pair.near, .wr_id = 3, .count = 2);
	expect_idle(pair.near);
}

static void timestamps_are_refused_without_a_clock(void)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 16,
					    .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	struct ibv_device_attr_ex device;

	check_ok(ibv_query_device_ex(adapter.context, NULL, &device));
	if (device.completion_timestamp_mask)
		skip("the device has timestamps");
	check(!ibv_create_cq_ex(adapter.context, &attr));
	check_equal(errno, EOPNOTSUPP);
}

const struct test_case cq_cases[] = {
	CASE(a_cq_holds_as_many_completions_as_it_reports),
	CASE(a_cq_of_negative_size_or_on_no_vector_is_refused),
	CASE(a_cq_in_use_is_not_destroyed),
	CASE(one_cq_serves_many_qps_and_both_directions_in_any_batch),
	CASE(a_resize_within_the_granted_size_keeps_the_completions),
	CASE(a_larger_resize_is_real_or_is_refused),
	CASE(a_cq_that_just_holds_its_receives_grows),
	CASE(an_overrun_is_an_error_and_never_a_wrong_completion),
	CASE(an_extended_poll_walks_a_batch_and_ends_with_enoent),
	CASE(an_extended_poll_that_ends_early_loses_nothing),
	CASE(timestamps_are_refused_without_a_clock),
	{},
};
