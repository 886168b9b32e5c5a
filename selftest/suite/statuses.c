// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The status that each misuse of memory gives, at both ends, by the IB specification. */
#include "suite.h"

#define BYTES 8
#define EVERY_RIGHT (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
/* The verbs grant no remote write without the local one. */
#define WRITE_RIGHTS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

enum flaw {
	UNKNOWN_KEY,
	TOO_SHORT,
	OTHER_PD,
	NO_RIGHT,
	FLAW_COUNT,
};

struct keys {
	uint32_t local, remote;
};

/* Keys for the start of the end's buffer, with which a request that needs `rights` must fail. */
static struct keys flawed_keys(const struct pair_end *end, enum flaw flaw, unsigned int rights)
{
	struct ibv_pd *pd = end->pd;
	struct ibv_mr *mr;

	if (flaw == UNKNOWN_KEY)
		return (struct keys){ end->mr->lkey ^ KEY_DAMAGE, end->mr->rkey ^ KEY_DAMAGE };
	if (flaw == OTHER_PD) {
		pd = created(ibv_alloc_pd(adapter.context));
		defer(release_pd, pd);
	}
	mr = created(ibv_reg_mr(pd, end->buffer, flaw == TOO_SHORT ? BYTES - 1 : BYTES,
				EVERY_RIGHT & ~(flaw == NO_RIGHT ? rights : 0)));
	defer(release_mr, mr);
	return (struct keys){ mr->lkey, mr->rkey };
}

static void check_local_flaw(enum ibv_wr_opcode opcode, enum flaw flaw)
{
	struct pair pair = open_pair();
	struct ibv_send_wr *chain = sends(pair.near, .length = BYTES, .count = 2);

	chain[0].opcode = opcode;
	chain[0].sg_list->lkey = flawed_keys(pair.near, flaw, WRITE_RIGHTS).local;
	fill(pair.far, .length = BYTES, .pattern = 1);
	order_recv(pair.near, .wr_id = 0);
	submit_sends(pair.near, chain);
	expect_send(pair.near, .wr_id = 0, .status = IBV_WC_LOC_PROT_ERR);
	expect_send(pair.near, .wr_id = 1, FLUSHED);
	expect_recv(pair.near, .wr_id = 0, FLUSHED);
	expect_bytes(pair.near, .length = BYTES);
	expect_bytes(pair.far, .length = BYTES, .pattern = 1);
}

static void a_read_into_memory_without_local_write_gives_loc_prot_err(void)
{
	check_local_flaw(IBV_WR_RDMA_READ, NO_RIGHT);
}

static void a_read_into_memory_that_its_key_does_not_cover_gives_loc_prot_err(void)
{
	for (enum flaw flaw = UNKNOWN_KEY; flaw < NO_RIGHT; flaw++)
		check_local_flaw(IBV_WR_RDMA_READ, flaw);
}

static void a_send_or_write_past_the_end_of_its_region_gives_loc_prot_err(void)
{
	check_local_flaw(IBV_WR_SEND, TOO_SHORT);
	check_local_flaw(IBV_WR_RDMA_WRITE, TOO_SHORT);
}

/* Neither takes a receive, so none of the refusing end's requests is at fault. */
static void check_remote_flaws(enum ibv_wr_opcode opcode, unsigned int right)
{
	for (enum flaw flaw = UNKNOWN_KEY; flaw < FLAW_COUNT; flaw++) {
		struct pair pair = open_pair(.features = LOOPBACK);

		pair.far->other.rkey = flawed_keys(pair.near, flaw, right).remote;
		order_recv(pair.near, .length = BYTES, .count = 2);
		order_send(pair.near, .wr_id = 0);
		order_post(pair.far, .opcode = opcode, .length = BYTES);
		expect_send(pair.far, .status = IBV_WC_REM_ACCESS_ERR);
		expect_recv(pair.near, .count = 2, FLUSHED);
		expect_send(pair.near, .wr_id = 0, FLUSHED);
	}
}

static void a_refused_write_gives_rem_access_err_and_flushes_the_target(void)
{
	check_remote_flaws(IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE);
}

static void a_refused_read_gives_rem_access_err_and_flushes_the_target(void)
{
	check_remote_flaws(IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ);
}

static void a_refused_write_with_an_immediate_gives_its_receive_loc_access_err(void)
{
	struct pair pair = open_pair();

	order_recv(pair.near, .count = 2);
	order_write(pair.far, .length = BYTES, .immediate = 1, .options = BAD_RKEY);
	expect_recv(pair.near, .wr_id = 0, .status = IBV_WC_LOC_ACCESS_ERR);
	expect_recv(pair.near, .wr_id = 1, FLUSHED);
	expect_idle(pair.near);
}

/* The key is in the first packet, and only the last would have asked for a receive. */
static void a_write_that_is_refused_before_its_immediate_flushes_the_receive(void)
{
	struct pair pair = open_pair();

	order_recv(pair.near, .count = 2);
	order_write(pair.far, .length = 2 * mtu_bytes(pair.near), .immediate = 1,
		    .options = BAD_RKEY);
	expect_recv(pair.near, .count = 2, FLUSHED);
	expect_idle(pair.near);
}

static void a_message_longer_than_its_receive_gives_it_loc_len_err(void)
{
	for (uint32_t full_packets = 0; full_packets <= 2; full_packets += 2) {
		struct pair pair = open_pair();
		uint32_t room = full_packets * mtu_bytes(pair.near) + BYTES;

		order_recv(pair.near, .wr_id = 0, .length = room);
		order_recv(pair.near, .wr_id = 1, .length = room + 1);
		order_send(pair.far, .length = room + 1);
		expect_recv(pair.near, .wr_id = 0, .status = IBV_WC_LOC_LEN_ERR);
		expect_recv(pair.near, .wr_id = 1, FLUSHED);
	}
}

static void a_receive_into_memory_that_it_may_not_write_gives_loc_prot_err(void)
{
	for (enum flaw flaw = UNKNOWN_KEY; flaw < FLAW_COUNT; flaw++) {
		struct pair pair = open_pair();
		struct ibv_recv_wr *chain = receives(pair.near, .length = BYTES, .count = 2);

		chain[0].sg_list->lkey = flawed_keys(pair.near, flaw, WRITE_RIGHTS).local;
		submit_receives(pair.near, chain);
		fill(pair.far, .length = BYTES, .pattern = 1);
		order_send(pair.far, .length = BYTES);
		expect_recv(pair.near, .wr_id = 0, .status = IBV_WC_LOC_PROT_ERR);
		expect_recv(pair.near, .wr_id = 1, FLUSHED);
		expect_bytes(pair.near, .length = 2 * BYTES);
	}
}

static void a_send_whose_receive_has_a_bad_key_gives_rem_op_err(void)
{
	struct pair pair = open_pair();

	order_recv(pair.far, .length = BYTES, .options = BAD_LKEY);
	order_send(pair.near, .length = BYTES, .count = 2);
	expect_send(pair.near, .wr_id = 0, .status = IBV_WC_REM_OP_ERR);
	expect_send(pair.near, .wr_id = 1, FLUSHED);
}

const struct test_case status_cases[] = {
	CASE(a_read_into_memory_without_local_write_gives_loc_prot_err),
	CASE(a_read_into_memory_that_its_key_does_not_cover_gives_loc_prot_err),
	CASE(a_send_or_write_past_the_end_of_its_region_gives_loc_prot_err),
	CASE(a_refused_write_gives_rem_access_err_and_flushes_the_target),
	CASE(a_refused_read_gives_rem_access_err_and_flushes_the_target),
	CASE(a_refused_write_with_an_immediate_gives_its_receive_loc_access_err),
	CASE(a_write_that_is_refused_before_its_immediate_flushes_the_receive),
	CASE(a_message_longer_than_its_receive_gives_it_loc_len_err),
	CASE(a_receive_into_memory_that_it_may_not_write_gives_loc_prot_err),
	CASE(a_send_whose_receive_has_a_bad_key_gives_rem_op_err),
	{},
};
