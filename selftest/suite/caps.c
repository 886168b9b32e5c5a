// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Whatever a device advertises, or writes back at creation, can be used in full. */
#include "suite.h"

#define DEEP_READS 300

static void the_system_image_guid_is_set(void)
{
	check(adapter.device.sys_image_guid != 0);
}

static void check_covers(const struct ibv_qp_cap *granted, const struct spec *asked)
{
	check(granted->max_send_wr >= asked->sends);
	check(granted->max_recv_wr >= asked->receives);
	check(granted->max_send_sge >= asked->sges);
	check(granted->max_recv_sge >= asked->sges);
}

/* The first request waits for a receive, so all the others are in the queue together. */
static void fill_send_queue(struct pair pair, struct posting posting, enum ibv_wc_opcode opcode)
{
	posting.count = pair.near->cap.max_send_wr - 1;
	posting.wr_id = 1;
	order_send(pair.near, .wr_id = 0, .length = posting.length, .sges = posting.sges);
	ORDER(pair.near, .kind = ORDER_POST_SENDS, .posting = posting);
	order_recv(pair.far, .length = posting.length);
	if (posting.immediate)
		order_recv(pair.far, .wr_id = 1, .count = posting.count);
	expect_send(pair.near, .wr_id = 0);
	expect(pair.near, .wr_id = 1, .opcode = opcode, .length = posting.length,
	       .count = posting.count);
	expect_recv(pair.far, .length = posting.length);
	if (posting.immediate)
		expect(pair.far, .wr_id = 1, .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
		       .length = posting.length, .immediate = posting.immediate,
		       .count = posting.count);
}

static void the_send_queue_holds_max_send_wr_requests_of_max_sge_pieces(void)
{
	struct pair pair = open_pair(.sends = 33, .sges = adapter.device.max_sge);
	struct posting posting = {
		.opcode = IBV_WR_RDMA_WRITE,
		.length = 100,
		.sges = pair.near->cap.max_send_sge,
		.immediate = 1,
	};
	uint32_t total = (pair.near->cap.max_send_wr - 1) * posting.length;

	check_covers(&pair.near->cap, &pair.near->spec);
	fill(pair.near, .length = total, .pattern = 1);
	fill_send_queue(pair, posting, IBV_WC_RDMA_WRITE);
	expect_bytes(pair.far, .length = total, .pattern = 1);

	posting.opcode = IBV_WR_RDMA_READ;
	posting.immediate = 0;
	if (posting.sges > (uint32_t)adapter.device.max_sge_rd)
		posting.sges = adapter.device.max_sge_rd;
	posting.remote_offset = posting.length;
	fill(pair.far, .offset = posting.length, .length = total, .pattern = 2);
	fill_send_queue(pair, posting, IBV_WC_RDMA_READ);
	expect_bytes(pair.near, .length = total, .pattern = 2);
}

static void the_receive_queue_holds_max_recv_wr_requests_of_max_sge_pieces(void)
{
	struct pair pair = open_pair(.receives = 33, .sges = adapter.device.max_sge);
	struct ibv_qp_cap cap = pair.near->cap;

	check_covers(&cap, &pair.near->spec);
	order_recv(pair.near, .length = 100, .sges = cap.max_recv_sge, .count = cap.max_recv_wr);
	fill(pair.far, .length = 100 * cap.max_recv_wr, .pattern = 1);
	order_send(pair.far, .length = 100, .count = cap.max_recv_wr);
	expect_recv(pair.near, .length = 100, .count = cap.max_recv_wr);
	expect_bytes(pair.near, .length = 100 * cap.max_recv_wr, .pattern = 1);
}

static void a_queue_of_300_holds_300_reads(void)
{
	struct pair pair = open_pair(.sends = DEEP_READS);

	fill(pair.far, .length = 8 * DEEP_READS, .pattern = 1);
	order_read(pair.near, .length = 8, .count = DEEP_READS);
	expect_read(pair.near, .length = 8, .count = DEEP_READS);
	expect_bytes(pair.near, .length = 8 * DEEP_READS, .pattern = 1);
}

static void a_qp_with_no_receive_queue_sends(void)
{
	struct pair pair = open_pair(.features = NO_RECEIVES);

	deliver(pair.near, pair.far, 3);
}

static void a_qp_with_no_send_queue_receives(void)
{
	struct pair pair = open_pair(.features = NO_SENDS);

	deliver(pair.far, pair.near, 3);
}

static void queues_of_max_qp_wr_can_be_created(void)
{
	/* Some devices allow millions, which would only test this machine's memory. */
	uint32_t most = adapter.device.max_qp_wr < 16384 ? adapter.device.max_qp_wr : 16384;
	struct pair_end *end = create_end(
		(struct spec){ .sends = most, .receives = most, .cqe = 64 }, (struct borrowed){});

	check_covers(&end->cap, &end->spec);
}

static void check_not_created(const struct pair_end *model, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr_ex attr = end_init_attr(model);

	attr.cap = cap;
	errno = 0;
	check(!ibv_create_qp_ex(adapter.context, &attr));
	check(errno == EINVAL || errno == ENOMEM);
}

/* max_qp_wr is for the largest requests, so a device may have room for more small ones. */
static void check_refused_or_granted(const struct pair_end *model, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr_ex attr = end_init_attr(model);
	struct ibv_qp *qp;

	attr.cap = cap;
	errno = 0;
	qp = ibv_create_qp_ex(adapter.context, &attr);
	if (!qp) {
		check(errno == EINVAL || errno == ENOMEM);
		return;
	}
	check(!ibv_destroy_qp(qp));
	check(attr.cap.max_send_wr >= cap.max_send_wr && attr.cap.max_recv_wr >= cap.max_recv_wr);
}

static void caps_beyond_the_limits_are_refused(void)
{
	struct pair pair = open_pair();
	const uint32_t one_more = adapter.device.max_qp_wr + 1;
	const uint32_t depths[] = { 1U << 31, UINT32_MAX };
	/* max_sge is the smaller of two limits, so one more may be allowed in one direction. */
	const uint32_t widths[] = { 1024, UINT32_MAX };

	check_refused_or_granted(pair.near, (struct ibv_qp_cap){ one_more, 1, 1, 1, 0 });
	check_refused_or_granted(pair.near, (struct ibv_qp_cap){ 1, one_more, 1, 1, 0 });
	for (size_t i = 0; i < COUNT_OF(depths); i++) {
		check_not_created(pair.near, (struct ibv_qp_cap){ depths[i], 1, 1, 1, 0 });
		check_not_created(pair.near, (struct ibv_qp_cap){ 1, depths[i], 1, 1, 0 });
	}
	for (size_t i = 0; i < COUNT_OF(widths); i++) {
		check_not_created(pair.near, (struct ibv_qp_cap){ 1, 1, widths[i], 1, 0 });
		check_not_created(pair.near, (struct ibv_qp_cap){ 1, 1, 1, widths[i], 0 });
	}
	expect_usable(pair);
}

const struct test_case caps_cases[] = {
	CASE(the_system_image_guid_is_set),
	CASE(the_send_queue_holds_max_send_wr_requests_of_max_sge_pieces),
	CASE(the_receive_queue_holds_max_recv_wr_requests_of_max_sge_pieces),
	CASE(a_queue_of_300_holds_300_reads),
	CASE(a_qp_with_no_receive_queue_sends),
	CASE(a_qp_with_no_send_queue_receives),
	CASE(queues_of_max_qp_wr_can_be_created),
	CASE(caps_beyond_the_limits_are_refused),
	{},
};
