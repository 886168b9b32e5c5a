// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Each opcode moves the right bytes, and its completions say what happened. */
#include "suite.h"

#define MEGABYTE (1 << 20)
#define SIZES_BYTES 32768
#define ODD_OFFSET 3
#define IMMEDIATE 0x01020304

static void for_each_size(void (*transfer)(struct pair, uint32_t size, uint32_t pattern))
{
	struct pair pair = open_pair(.bytes = SIZES_BYTES);
	uint32_t mtu = mtu_bytes(pair.near);
	const uint32_t sizes[] = { 0, 1, 2, 3, 63, mtu - 1, mtu, mtu + 1, 2 * mtu, 5 * mtu + 7 };

	for (uint32_t i = 0; i < COUNT_OF(sizes); i++)
		transfer(pair, sizes[i], i + 1);
	expect_idle(pair.near);
}

static void expect_only(struct pair_end *to, uint32_t size, uint32_t pattern)
{
	expect_bytes(to, .length = ODD_OFFSET);
	expect_bytes(to, .offset = ODD_OFFSET, .length = size, .pattern = pattern);
	expect_bytes(to, .offset = ODD_OFFSET + size, .length = 64);
}

static void prepare(struct pair_end *from, struct pair_end *to, uint32_t size, uint32_t pattern)
{
	fill(from, .length = size, .pattern = pattern);
	fill(to, .length = ODD_OFFSET + size + 64);
}

static void send_one_way(struct pair_end *from, struct pair_end *to, uint32_t size,
			 uint32_t pattern)
{
	prepare(from, to, size, pattern);
	order_recv(to, .wr_id = 1, .offset = ODD_OFFSET, .length = size + 32);
	order_send(from, .wr_id = UINT64_MAX - size, .length = size);
	expect_send(from, .wr_id = UINT64_MAX - size);
	expect_recv(to, .wr_id = 1, .length = size);
	expect_only(to, size, pattern);
}

static void send_both_ways(struct pair pair, uint32_t size, uint32_t pattern)
{
	send_one_way(pair.near, pair.far, size, pattern);
	send_one_way(pair.far, pair.near, size, pattern + 50);
}

static void write_to_far(struct pair pair, uint32_t size, uint32_t pattern)
{
	prepare(pair.near, pair.far, size, pattern);
	order_write(pair.near, .wr_id = size, .length = size, .remote_offset = ODD_OFFSET);
	expect_write(pair.near, .wr_id = size);
	/* Only a later receive tells the far end that a WRITE has landed. */
	deliver(pair.near, pair.far, 1);
	expect_only(pair.far, size, pattern);
}

static void read_from_far(struct pair pair, uint32_t size, uint32_t pattern)
{
	prepare(pair.far, pair.near, size, pattern);
	order_read(pair.near, .wr_id = size, .offset = ODD_OFFSET, .length = size);
	expect_read(pair.near, .wr_id = size, .length = size);
	expect_only(pair.near, size, pattern);
}

static void sends_of_each_size_arrive_intact(void)
{
	for_each_size(send_both_ways);
}

static void writes_of_each_size_arrive_intact(void)
{
	for_each_size(write_to_far);
}

static void reads_of_each_size_arrive_intact_and_report_their_length(void)
{
	for_each_size(read_from_far);
}

static void a_megabyte_moves_by_send_write_and_read(void)
{
	struct pair pair = open_pair(.bytes = MEGABYTE + 4096);

	send_one_way(pair.near, pair.far, MEGABYTE, 1);
	write_to_far(pair, MEGABYTE, 2);
	read_from_far(pair, MEGABYTE, 3);
}

static void each_path_mtu_carries_messages_of_several_packets(void)
{
	for (uint32_t mtu = IBV_MTU_256; mtu <= adapter.port.active_mtu; mtu++) {
		struct pair pair = open_pair(.mtu = mtu);

		send_both_ways(pair, 3 * mtu_bytes(pair.near) + 1, mtu);
		read_from_far(pair, 2 * mtu_bytes(pair.near) + 1, mtu);
	}
}

static void send_immediate(struct pair_end *from, struct pair_end *to, uint32_t length)
{
	fill(from, .length = length, .pattern = length);
	order_recv(to, .length = length);
	order_send(from, .length = length, .immediate = IMMEDIATE + length);
	expect_send(from, .wr_id = 0);
	expect_recv(to, .length = length, .immediate = IMMEDIATE + length);
	expect_bytes(to, .length = length, .pattern = length);
}

static void a_send_delivers_its_immediate(void)
{
	struct pair pair = open_pair();

	send_immediate(pair.near, pair.far, 0);
	send_immediate(pair.near, pair.far, 5000);
	send_immediate(pair.far, pair.near, 17);
}

static void write_immediate(struct pair_end *from, struct pair_end *to, uint32_t length)
{
	fill(from, .length = length, .pattern = length);
	order_recv(to, .wr_id = 4);
	order_write(from, .length = length, .immediate = IMMEDIATE + length);
	expect_write(from, .wr_id = 0);
	expect(to, .wr_id = 4, .opcode = IBV_WC_RECV_RDMA_WITH_IMM, .length = length,
	       .immediate = IMMEDIATE + length);
	expect_bytes(to, .length = length, .pattern = length);
}

static void a_receive_with_no_sge_takes_a_write_with_immediate(void)
{
	struct pair pair = open_pair();

	write_immediate(pair.far, pair.near, 5000);
	write_immediate(pair.far, pair.near, 0);
	write_immediate(pair.near, pair.far, 17);
	write_immediate(pair.near, pair.far, 0);
}

/* 111 bytes, in pieces that are neither adjacent nor in address order. */
static const struct span pieces[] = {
	{ .offset = 900, .length = 1, .pattern = 1 },
	{ .offset = 100, .length = 10, .pattern = 1, .skipped = 1 },
	{ .offset = 500, .length = 100, .pattern = 1, .skipped = 11 },
};
#define PIECES_BYTES 111

static void point_at_pieces(const struct pair_end *near, struct ibv_sge *sges)
{
	for (size_t i = 0; i < COUNT_OF(pieces); i++)
		sges[i] = sge_at(near, pieces[i].offset, pieces[i].length);
}

static void expect_pieces(struct pair_end *near)
{
	for (size_t i = 0; i < COUNT_OF(pieces); i++) {
		ORDER(near, .kind = ORDER_COMPARE, .span = pieces[i]);
		expect_bytes(near, .offset = pieces[i].offset + pieces[i].length, .length = 100);
	}
}

static void a_send_gathers_pieces_of_1_10_and_100_bytes(void)
{
	struct pair pair = open_pair(.sges = 3);
	struct ibv_send_wr *wr = sends(pair.near, .length = PIECES_BYTES, .sges = 3);

	for (size_t i = 0; i < COUNT_OF(pieces); i++)
		write_pattern(pair.near->buffer, pieces[i]);
	point_at_pieces(pair.near, wr->sg_list);
	order_recv(pair.far, .length = 1000);
	submit_sends(pair.near, wr);
	expect_send(pair.near, .wr_id = 0);
	expect_recv(pair.far, .length = PIECES_BYTES);
	expect_bytes(pair.far, .length = PIECES_BYTES, .pattern = 1);
}

static void a_receive_scatters_into_its_pieces(void)
{
	struct pair pair = open_pair(.sges = 3);
	struct ibv_recv_wr *wr = receives(pair.near, .length = PIECES_BYTES, .sges = 3);

	point_at_pieces(pair.near, wr->sg_list);
	submit_receives(pair.near, wr);
	fill(pair.far, .length = PIECES_BYTES, .pattern = 1);
	order_send(pair.far, .length = PIECES_BYTES);
	expect_recv(pair.near, .length = PIECES_BYTES);
	expect_pieces(pair.near);
}

static void a_read_scatters_into_its_pieces(void)
{
	struct pair pair = open_pair(.sges = 3);
	struct ibv_send_wr *wr = sends(pair.near, .length = PIECES_BYTES, .sges = 3);

	wr->opcode = IBV_WR_RDMA_READ;
	point_at_pieces(pair.near, wr->sg_list);
	fill(pair.far, .length = PIECES_BYTES, .pattern = 1);
	submit_sends(pair.near, wr);
	expect_read(pair.near, .length = PIECES_BYTES);
	expect_pieces(pair.near);
}

const struct test_case data_cases[] = {
	CASE(sends_of_each_size_arrive_intact),
	CASE_UC(sends_of_each_size_arrive_intact),
	CASE_WR(sends_of_each_size_arrive_intact),
	CASE_CQ_EX(sends_of_each_size_arrive_intact),
	CASE(writes_of_each_size_arrive_intact),
	CASE_UC(writes_of_each_size_arrive_intact),
	CASE_WR(writes_of_each_size_arrive_intact),
	CASE(reads_of_each_size_arrive_intact_and_report_their_length),
	CASE_WR(reads_of_each_size_arrive_intact_and_report_their_length),
	CASE_CQ_EX(reads_of_each_size_arrive_intact_and_report_their_length),
	CASE(a_megabyte_moves_by_send_write_and_read),
	CASE(each_path_mtu_carries_messages_of_several_packets),
	CASE(a_send_delivers_its_immediate),
	CASE_UC(a_send_delivers_its_immediate),
	CASE_WR(a_send_delivers_its_immediate),
	CASE_CQ_EX(a_send_delivers_its_immediate),
	CASE(a_receive_with_no_sge_takes_a_write_with_immediate),
	CASE_UC(a_receive_with_no_sge_takes_a_write_with_immediate),
	CASE_WR(a_receive_with_no_sge_takes_a_write_with_immediate),
	CASE(a_send_gathers_pieces_of_1_10_and_100_bytes),
	CASE_WR(a_send_gathers_pieces_of_1_10_and_100_bytes),
	CASE(a_receive_scatters_into_its_pieces),
	CASE(a_read_scatters_into_its_pieces),
	{},
};
