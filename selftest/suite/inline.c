// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Inline data needs no MR, and its buffer is free as soon as the post returns. */
#include <string.h>
#include <sys/mman.h>

#include "suite.h"

#define INLINE_BYTES 200

/* Moves each piece to memory that no MR covers, posts, and spoils that memory. */
static void submit_inline(struct pair_end *near, struct ibv_send_wr *wr)
{
	uint8_t *unregistered = scratch(near->cap.max_inline_data + 1);
	size_t used = 0;

	wr->send_flags |= IBV_SEND_INLINE;
	for (struct ibv_sge *sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		memcpy(unregistered + used, (void *)(uintptr_t)sge->addr, sge->length);
		*sge = (struct ibv_sge){ (uintptr_t)unregistered + used, sge->length, 0 };
		used += sge->length;
	}
	submit_sends(near, wr);
	memset(unregistered, 0xff, used);
}

static void inline_sends_of_up_to_the_granted_size_arrive(void)
{
	struct pair pair = open_pair(.inline_bytes = INLINE_BYTES);
	const uint32_t sizes[] = { 0, 1, 31, 32, 33, INLINE_BYTES, pair.near->cap.max_inline_data };

	check(pair.near->cap.max_inline_data >= INLINE_BYTES);
	for (uint32_t i = 0; i < COUNT_OF(sizes); i++) {
		fill(pair.near, .length = sizes[i], .pattern = i);
		order_recv(pair.far, .length = sizes[i] + 1);
		submit_inline(pair.near, sends(pair.near, .wr_id = i, .length = sizes[i]));
		expect_send(pair.near, .wr_id = i);
		expect_recv(pair.far, .length = sizes[i]);
		expect_bytes(pair.far, .length = sizes[i], .pattern = i);
	}
}

static void a_queue_full_of_waiting_inline_sends_keeps_each_ones_bytes(void)
{
	struct pair pair = open_pair(.inline_bytes = INLINE_BYTES);
	uint32_t count = pair.near->cap.max_send_wr;

	fill(pair.near, .length = count * INLINE_BYTES, .pattern = 1);
	for (uint32_t i = 0; i < count; i++)
		submit_inline(pair.near, sends(pair.near, .wr_id = i, .offset = i * INLINE_BYTES,
					       .length = INLINE_BYTES));
	order_recv(pair.far, .length = INLINE_BYTES, .count = count);
	expect_send(pair.near, .count = count);
	expect_recv(pair.far, .length = INLINE_BYTES, .count = count);
	expect_bytes(pair.far, .length = count * INLINE_BYTES, .pattern = 1);
}

static void an_inline_write_gathers_its_pieces(void)
{
	struct pair pair = open_pair(.inline_bytes = INLINE_BYTES, .sges = 3);
	struct ibv_send_wr *wr = sends(pair.near, .length = 110, .sges = 3, .immediate = 7);

	wr->opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
	fill(pair.near, .length = 110, .pattern = 1);
	order_recv(pair.far, .wr_id = 0);
	submit_inline(pair.near, wr);
	expect_write(pair.near, .wr_id = 0);
	expect(pair.far, .opcode = IBV_WC_RECV_RDMA_WITH_IMM, .length = 110, .immediate = 7);
	expect_bytes(pair.far, .length = 110, .pattern = 1);
}

static void inline_and_ordinary_sends_in_turn_leave_nothing_behind(void)
{
	struct pair pair = open_pair(.inline_bytes = INLINE_BYTES, .sges = 3);
	const uint32_t burst = 7;

	for (uint32_t round = 1; round <= 30; round++) {
		uint32_t length = INLINE_BYTES - 5 * round;
		uint32_t immediate = round % 3 ? 0 : round;

		fill(pair.near, .length = burst * length, .pattern = round);
		order_recv(pair.far, .length = length, .count = burst);
		for (uint32_t i = 0; i < burst; i++) {
			bool is_inline = (round + i) % 2;
			struct ibv_send_wr *wr =
				sends(pair.near, .wr_id = i, .offset = i * length, .length = length,
				      .sges = is_inline ? 1 : 1 + i % 3, .immediate = immediate);

			if (is_inline)
				submit_inline(pair.near, wr);
			else
				submit_sends(pair.near, wr);
		}
		expect_send(pair.near, .count = burst);
		expect_recv(pair.far, .length = length, .immediate = immediate, .count = burst);
		expect_bytes(pair.far, .length = burst * length, .pattern = round);
	}
}

static void check_pieces_refused(struct pair pair, uint32_t first, struct ibv_sge second)
{
	struct ibv_send_wr *wr = sends(pair.near, .length = 2, .sges = 2, .flags = IBV_SEND_INLINE);
	struct ibv_send_wr *bad = NULL;

	wr->sg_list[0].length = first;
	wr->sg_list[1] = second;
	check(submit(pair.near, wr, &bad) != 0);
	check(bad == wr);
	expect_usable(pair);
}

static void inline_pieces_whose_sum_passes_the_limit_are_refused(void)
{
	struct pair pair = open_pair(.inline_bytes = INLINE_BYTES, .sges = 2);

	check_pieces_refused(pair, pair.near->cap.max_inline_data, sge_at(pair.near, 0, 1));
}

static void inline_pieces_whose_sum_wraps_32_bits_are_refused(void)
{
	struct pair pair = open_pair(.inline_bytes = INLINE_BYTES, .sges = 2);
	/*
	 * A provider that does copy then stops at once, before it has overwritten its own queues.
	 */
	void *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(unreadable != MAP_FAILED);
	check_pieces_refused(pair, 16,
			     (struct ibv_sge){ (uintptr_t)unreadable, UINT32_MAX - 7, 0 });
}

static void an_impossible_inline_size_is_refused_at_creation(void)
{
	struct ibv_qp_init_attr_ex attr = end_init_attr(unconnected_pair().near);

	attr.cap.max_inline_data = 1 << 20;
	check(!ibv_create_qp_ex(adapter.context, &attr));
	check_equal(errno, EINVAL);
}

const struct test_case inline_cases[] = {
	CASE(inline_sends_of_up_to_the_granted_size_arrive),
	CASE_UC(inline_sends_of_up_to_the_granted_size_arrive),
	CASE_WR(inline_sends_of_up_to_the_granted_size_arrive),
	CASE(a_queue_full_of_waiting_inline_sends_keeps_each_ones_bytes),
	CASE(an_inline_write_gathers_its_pieces),
	CASE_WR(an_inline_write_gathers_its_pieces),
	CASE(inline_and_ordinary_sends_in_turn_leave_nothing_behind),
	CASE_ALL_EXTENDED(inline_and_ordinary_sends_in_turn_leave_nothing_behind),
	CASE(inline_pieces_whose_sum_passes_the_limit_are_refused),
	CASE_WR(inline_pieces_whose_sum_passes_the_limit_are_refused),
	CASE(inline_pieces_whose_sum_wraps_32_bits_are_refused),
	CASE_WR(inline_pieces_whose_sum_wraps_32_bits_are_refused),
	CASE(an_impossible_inline_size_is_refused_at_creation),
	{},
};
