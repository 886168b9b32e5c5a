// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* An ibv_wr_* batch takes effect whole, at ibv_wr_complete, or leaves nothing behind. */
#include "suite.h"

#define SPOILED_OFFSET 1000

/* A WRITE, a READ and a SEND that would each leave a trace if they ran. */
static void start_telltale_batch(struct pair pair)
{
	struct ibv_send_wr *wr = sends(pair.near, .wr_id = 900, .offset = SPOILED_OFFSET,
				       .remote_offset = SPOILED_OFFSET, .length = 8, .count = 3);

	wr[0].opcode = IBV_WR_RDMA_WRITE;
	wr[1].opcode = IBV_WR_RDMA_READ;
	fill(pair.near, .offset = SPOILED_OFFSET, .length = 8, .pattern = 1);
	fill(pair.far, .offset = SPOILED_OFFSET + 8, .length = 8, .pattern = 2);
	ibv_wr_start(pair.near->qp_ex);
	for (; wr; wr = wr->next)
		add_to_batch(pair.near->qp_ex, wr);
}

static void check_no_trace(struct pair pair)
{
	expect_usable(pair);
	fill(pair.far, .length = 8, .pattern = 3);
	order_read(pair.near, .length = 8);
	expect_read(pair.near, .length = 8);
	expect_bytes(pair.near, .length = 8, .pattern = 3);
	expect_bytes(pair.far, .offset = SPOILED_OFFSET, .length = 8);
	expect_bytes(pair.near, .offset = SPOILED_OFFSET + 8, .length = 8);
}

static void a_batch_runs_only_once_it_is_complete(void)
{
	struct pair pair = open_pair(.features = USE_WR_API);

	order_recv(pair.far, .length = 8);
	start_telltale_batch(pair);
	settle();
	expect_bytes(pair.far, .offset = SPOILED_OFFSET, .length = 8);
	check_ok(ibv_wr_complete(pair.near->qp_ex));
	expect_write(pair.near, .wr_id = 900);
	expect_read(pair.near, .wr_id = 901, .length = 8);
	expect_send(pair.near, .wr_id = 902);
	expect_recv(pair.far, .length = 8);
	expect_bytes(pair.far, .offset = SPOILED_OFFSET, .length = 8, .pattern = 1);
	expect_bytes(pair.near, .offset = SPOILED_OFFSET + 8, .length = 8, .pattern = 2);
}

static void an_aborted_batch_leaves_nothing_behind(void)
{
	struct pair pair = open_pair(.features = USE_WR_API);

	/* More requests in all than the queue has slots. */
	for (int round = 0; round < DEFAULT_DEPTH; round++) {
		start_telltale_batch(pair);
		ibv_wr_abort(pair.near->qp_ex);
	}
	check_no_trace(pair);
}

static void a_batch_with_a_bad_request_fails_whole(void)
{
	struct pair pair = open_pair(.features = USE_WR_API);

	start_telltale_batch(pair);
	add_to_batch(pair.near->qp_ex,
		     sends(pair.near, .length = 64, .sges = pair.near->cap.max_send_sge + 1));
	add_to_batch(pair.near->qp_ex, sends(pair.near, .length = 8));
	check(ibv_wr_complete(pair.near->qp_ex) != 0);
	check_no_trace(pair);
}

static void a_batch_larger_than_the_queue_fails_whole(void)
{
	struct pair pair = open_pair(.features = USE_WR_API);

	start_telltale_batch(pair);
	for (uint32_t i = 0; i < pair.near->cap.max_send_wr; i++)
		add_to_batch(pair.near->qp_ex, sends(pair.near, .length = 8));
	check(ibv_wr_complete(pair.near->qp_ex) != 0);
	check_no_trace(pair);
}

static void an_empty_batch_does_nothing(void)
{
	struct pair pair = open_pair(.features = USE_WR_API);

	ibv_wr_start(pair.near->qp_ex);
	check_ok(ibv_wr_complete(pair.near->qp_ex));
	expect_usable(pair);
}

static void batches_and_ibv_post_send_share_one_queue(void)
{
	struct pair pair = open_pair(.features = USE_WR_API);
	struct ibv_send_wr *bad;

	order_recv(pair.far, .count = 6);
	order_send(pair.near, .count = 2);
	check_ok(ibv_post_send(pair.near->qp, sends(pair.near, .wr_id = 2, .count = 2), &bad));
	order_send(pair.near, .wr_id = 4, .count = 2);
	expect_send(pair.near, .count = 6);
	expect_recv(pair.far, .count = 6);
}

const struct test_case batch_cases[] = {
	CASE(a_batch_runs_only_once_it_is_complete),
	CASE(an_aborted_batch_leaves_nothing_behind),
	CASE(a_batch_with_a_bad_request_fails_whole),
	CASE(a_batch_larger_than_the_queue_fails_whole),
	CASE(an_empty_batch_does_nothing),
	CASE(batches_and_ibv_post_send_share_one_queue),
	{},
};
