// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What programs get away with on stock, a case each. differential_test.c mixes these at random, and
 * firmware_limits_test.c has the sizes that only the firmware may refuse.
 */
#include "support/connection.h"

#define SIGNALED_INLINE (IBV_SEND_SIGNALED | IBV_SEND_INLINE)

#define expect_errno(call, error)               \
	do {                                    \
		errno = 0;                      \
		assert_int_equal(call, error);  \
		assert_int_equal(errno, error); \
	} while (0)

static void a_refused_modify_destroy_or_dealloc_sets_errno(void **state)
{
	struct endpoint *end = create_endpoint(0);

	expect_errno(try_move_to_state(end, IBV_QPS_RTS), EINVAL);
	expect_errno(ibv_destroy_cq(end->send_cq), EBUSY);
	expect_errno(ibv_dealloc_pd(end->pd), EBUSY);
}

static void a_modify_or_destroy_that_the_kernel_refuses_sets_errno(void **state)
{
	struct endpoint *end = create_endpoint(0);
	void *objects[] = { end->qp, end->mr, end->send_cq, end->pd };

	standin_fail_command(1, ENOSPC);
	expect_errno(try_move_to_state(end, IBV_QPS_INIT), ENOSPC);
	for (size_t i = 0; i < COUNT_OF(objects); i++) {
		standin_fail_command(1, ENOSPC);
		expect_errno(try_destroy(objects[i]), ENOSPC);
		destroy(objects[i]);
	}
}

static void a_full_queue_gives_an_errno_although_bad_wr_is_null(void **state)
{
	struct endpoint *client = connect_pair();
	struct send_wr *sends = build_send_chain(client, client->cap.max_send_wr + 1, REQUEST());
	struct recv_wr *recvs = build_recv_chain(client, client->cap.max_recv_wr + 1, REQUEST());

	assert_int_equal(ibv_post_send(client->qp, &sends->wr, NULL), ENOMEM);
	assert_int_equal(ibv_post_send(client->qp, &sends[client->cap.max_send_wr].wr, NULL),
			 ENOMEM);
	assert_int_equal(ibv_post_recv(client->qp, &recvs->wr, NULL), ENOMEM);
	assert_int_equal(ibv_post_recv(client->qp, &recvs[client->cap.max_recv_wr].wr, NULL),
			 ENOMEM);
}

static void the_inline_flag_works_with_a_good_key_although_none_was_asked_for(void **state)
{
	static const uint32_t lengths[] = { 1, 256, 257, 8192 };
	struct endpoint *client = connect_pair();

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		fill_randomly(client->buffer, lengths[i], 100 + i);
		post_recv(client->peer, .length = lengths[i]);
		post_send(client, .flags = SIGNALED_INLINE, .length = lengths[i]);
		expect_success(client->send_cq, 0);
		expect_success(client->peer->recv_cq, 0);
		assert_memory_equal(client->peer->buffer, client->buffer, lengths[i]);
	}
	post_send(client, .opcode = IBV_WR_RDMA_READ, .flags = SIGNALED_INLINE,
		  .remote_offset = 9000);
	expect_success(client->send_cq, 0);
	assert_memory_equal(client->buffer, client->peer->buffer + 9000, 64);
}

static void asking_for_2048_inline_bytes_works_and_pins_nothing_until_they_are_used(void **state)
{
	uint64_t plain_bytes;
	struct endpoint *client;

	expect_traffic(connect_pair());
	plain_bytes = standin_pinned_bytes();
	client = connect_pair(.inline_bytes = 2048);
	assert_int_equal(client->cap.max_inline_data, 2048);
	expect_traffic(client);
	assert_int_equal(standin_pinned_bytes(), 2 * plain_bytes);

	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .flags = SIGNALED_INLINE, .length = 2048);
	expect_success(client->send_cq, 0);
	assert_memory_equal(client->peer->buffer, client->buffer, 2048);
}

static void an_inline_send_that_cannot_pin_is_refused_and_can_be_posted_again(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64);
	struct send_wr *chain = build_send_chain(client, 3, REQUEST(.opcode = IBV_WR_RDMA_WRITE));
	struct ibv_send_wr *bad;

	chain[1].wr.send_flags |= IBV_SEND_INLINE;
	chain[1].sges[0].lkey = 0;
	standin_limit_locked_memory(standin_pinned_bytes());
	assert_int_equal(ibv_post_send(client->qp, &chain->wr, &bad), ENOMEM);
	assert_ptr_equal(bad, &chain[1].wr);
	expect_success(client->send_cq, 0);
	expect_no_completion(client->send_cq);

	standin_limit_locked_memory(STANDIN_UNLIMITED);
	assert_int_equal(ibv_post_send(client->qp, bad, &bad), 0);
	expect_run(client->send_cq, 1, 2, IBV_WC_SUCCESS);
}

static void an_inline_send_that_cannot_pin_is_flushed_in_err(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64);

	move_to_state(client, IBV_QPS_ERR);
	standin_limit_locked_memory(standin_pinned_bytes());
	post_send(client, .wr_id = 1, .flags = IBV_SEND_INLINE);
	expect_wc(client->send_cq, 1, IBV_WC_WR_FLUSH_ERR);
}

static void an_unasked_inline_send_that_cannot_pin_goes_by_its_key(void **state)
{
	struct endpoint *client = connect_pair();

	standin_limit_locked_memory(standin_pinned_bytes());
	post_send(client, .opcode = IBV_WR_RDMA_WRITE, .flags = SIGNALED_INLINE);
	expect_success(client->send_cq, 0);
	assert_memory_equal(client->peer->buffer, client->buffer, 64);
}

static void a_queue_made_for_100_requests_grants_and_holds_128(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 100, .recv_wr = 100);

	assert_int_equal(client->cap.max_send_wr, 128);
	assert_int_equal(client->cap.max_recv_wr, 128);
	post_recvs(client->peer, 128);
	post_sends(client, 128);
	expect_run(client->send_cq, 0, 128, IBV_WC_SUCCESS);
	expect_run(client->peer->recv_cq, 0, 128, IBV_WC_SUCCESS);
}

/* Programs make all their QPs from one structure, and stock leaves it as it is. */
static void what_a_create_writes_back_can_be_asked_for_again(void **state)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *end;

	set("max-qp-wr", "1000");
	end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = 600, .recv_wr = 1000));
	attr = qp_init_attr(end);
	for (int i = 0; i < 3; i++)
		own(ibv_create_qp(end->pd, &attr));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_refused_modify_destroy_or_dealloc_sets_errno),
		TEST(a_modify_or_destroy_that_the_kernel_refuses_sets_errno),
		TEST(a_full_queue_gives_an_errno_although_bad_wr_is_null),
		TEST(the_inline_flag_works_with_a_good_key_although_none_was_asked_for),
		TEST(asking_for_2048_inline_bytes_works_and_pins_nothing_until_they_are_used),
		TEST(an_inline_send_that_cannot_pin_is_refused_and_can_be_posted_again),
		TEST(an_inline_send_that_cannot_pin_is_flushed_in_err),
		TEST(an_unasked_inline_send_that_cannot_pin_goes_by_its_key),
		TEST(a_queue_made_for_100_requests_grants_and_holds_128),
		TEST(what_a_create_writes_back_can_be_asked_for_again),
	};

	return RUN(tests, argv);
}
