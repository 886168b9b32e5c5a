// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A refused post names the first request not accepted. All before it run, and nothing after. */
#include "suite.h"

/* For older releases of mana_ib, which report 0. */
#define MANA_MESSAGE_BYTES (16 << 20)

static void a_full_send_queue_gives_enomem(void)
{
	struct pair pair = open_pair();
	uint32_t granted = pair.near->cap.max_send_wr;
	/* With no receive at the far end, none of them can finish and make room. */
	struct ibv_send_wr *chain = sends(pair.near, .count = granted + 2);
	struct ibv_send_wr *bad = NULL;

	check_refused(ibv_post_send(pair.near->qp, chain, &bad), ENOMEM);
	check_equal(bad - chain, granted);
	order_recv(pair.far, .count = granted);
	expect_send(pair.near, .count = granted);
	expect_recv(pair.far, .count = granted);
	expect_usable(pair);
}

static void a_full_receive_queue_gives_enomem(void)
{
	struct pair pair = open_pair();
	uint32_t granted = pair.near->cap.max_recv_wr;
	struct ibv_recv_wr *chain = receives(pair.near, .count = granted + 2);
	struct ibv_recv_wr *bad = NULL;

	check_refused(ibv_post_recv(pair.near->qp, chain, &bad), ENOMEM);
	check_equal(bad - chain, granted);
	order_send(pair.far, .count = granted);
	expect_recv(pair.near, .count = granted);
	expect_send(pair.far, .count = granted);
	expect_usable(pair);
}

/* Posts a good SEND, `wrong`, and another good SEND. */
static void check_refused_in_mid_chain(struct pair pair, struct ibv_send_wr *wrong)
{
	struct ibv_send_wr *first = sends(pair.near, .wr_id = 1);
	struct ibv_send_wr *bad = NULL;

	first->next = wrong;
	wrong->next = sends(pair.near, .wr_id = 3);
	order_recv(pair.far, .wr_id = 1);
	check_refused(ibv_post_send(pair.near->qp, first, &bad), EINVAL);
	check(bad == wrong);
	expect_send(pair.near, .wr_id = 1);
	expect_recv(pair.far, .wr_id = 1);
	expect_usable(pair);
}

static void a_send_with_too_many_sges_gives_einval(void)
{
	struct pair pair = open_pair();

	check_refused_in_mid_chain(
		pair, sends(pair.near, .length = 64, .sges = pair.near->cap.max_send_sge + 1));
}

static void a_refused_read_leaves_nothing_for_the_next_read(void)
{
	struct pair pair = open_pair();
	struct ibv_send_wr *wrong = sends(pair.near, .offset = 1000, .length = 64,
					  .sges = pair.near->cap.max_send_sge + 1);

	wrong->opcode = IBV_WR_RDMA_READ;
	check_refused_in_mid_chain(pair, wrong);
	fill(pair.far, .length = 64, .pattern = 1);
	order_read(pair.near, .length = 64);
	expect_read(pair.near, .length = 64);
	expect_bytes(pair.near, .length = 64, .pattern = 1);
	expect_bytes(pair.near, .offset = 1000, .length = 64);
}

static void a_receive_with_too_many_sges_gives_einval(void)
{
	struct pair pair = open_pair();
	struct ibv_recv_wr *first = receives(pair.near, .wr_id = 0);
	struct ibv_recv_wr *wrong =
		receives(pair.near, .length = 64, .sges = pair.near->cap.max_recv_sge + 1);
	struct ibv_recv_wr *bad = NULL;

	first->next = wrong;
	wrong->next = receives(pair.near, .wr_id = 3);
	check_refused(ibv_post_recv(pair.near->qp, first, &bad), EINVAL);
	check(bad == wrong);
	order_send(pair.far, .wr_id = 0);
	expect_recv(pair.near, .wr_id = 0);
	expect_send(pair.far, .wr_id = 0);
	expect_usable(pair);
}

/* The specification lets a device find these out later, and then fail the request. */
static void check_refused_or_failed(struct pair pair, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad = NULL;
	int err = ibv_post_send(pair.near->qp, wr, &bad);

	if (!err) {
		expect_send(pair.near, .options = NO_SUCCESS);
		return;
	}
	check(err == EINVAL || err == EOPNOTSUPP);
	check(bad == wr);
	expect_usable(pair);
}

static void a_read_on_uc_never_succeeds(void)
{
	struct pair pair = open_pair(.features = USE_UC);
	struct ibv_send_wr *wr = sends(pair.near, .length = 8);

	wr->opcode = IBV_WR_RDMA_READ;
	check_refused_or_failed(pair, wr);
}

static void a_message_above_max_msg_sz_never_succeeds(void)
{
	struct pair pair = open_pair();
	struct ibv_send_wr *wr = sends(pair.near, .length = 8);
	uint32_t most = adapter.port.max_msg_sz ?: MANA_MESSAGE_BYTES;

	wr->opcode = IBV_WR_RDMA_WRITE;
	wr->sg_list->length = most + 1;
	check_refused_or_failed(pair, wr);
}

static void sges_whose_lengths_wrap_32_bits_never_succeed(void)
{
	struct pair pair = open_pair(.sges = 2);
	struct ibv_send_wr *wr = sends(pair.near, .length = 16, .sges = 2);

	wr->opcode = IBV_WR_RDMA_WRITE;
	wr->sg_list[1].length = UINT32_MAX;
	check_refused_or_failed(pair, wr);
}

const struct test_case refusal_cases[] = {
	CASE(a_full_send_queue_gives_enomem),
	CASE(a_full_receive_queue_gives_enomem),
	CASE(a_send_with_too_many_sges_gives_einval),
	CASE_UC(a_send_with_too_many_sges_gives_einval),
	CASE(a_refused_read_leaves_nothing_for_the_next_read),
	CASE(a_receive_with_too_many_sges_gives_einval),
	CASE(a_read_on_uc_never_succeeds),
	CASE(a_message_above_max_msg_sz_never_succeeds),
	CASE(sges_whose_lengths_wrap_32_bits_never_succeed),
	{},
};
