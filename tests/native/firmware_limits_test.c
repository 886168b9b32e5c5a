// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Where only the firmware knows a limit, the provider is no stricter than it. */
#include "support/connection.h"

#define MAX_QP_WR 2048

static void limit(const char *name, const char *value)
{
	set(name, value);
	standin_hold(true);
}

static void fill_and_drain(struct endpoint *client, unsigned int count)
{
	post_recvs(client->peer, count);
	post_sends(client, count);
	expect_run(client->peer->recv_cq, 0, count, IBV_WC_SUCCESS);
	expect_run(client->send_cq, 0, count, IBV_WC_SUCCESS);
}

static void a_cq_of_max_cqe_holds_as_many_where_the_firmware_allows_no_more(void **state)
{
	limit("max-cq-entries", "2048");
	fill_and_drain(connect_pair(.send_wr = MAX_QP_WR, .recv_wr = MAX_QP_WR), MAX_QP_WR);
}

static void a_queue_deeper_than_max_qp_wr_works_where_only_bytes_count(void **state)
{
	const unsigned int deep = 4 * MAX_QP_WR;

	limit("qp-limit", "ring-bytes");
	fill_and_drain(connect_pair(.send_wr = deep, .recv_wr = deep), deep);
}

static void a_queue_of_every_reported_maximum_fits_the_reported_bytes(void **state)
{
	limit("qp-limit", "ring-bytes");
	expect_traffic(connect_pair(.send_wr = MAX_QP_WR, .recv_wr = MAX_QP_WR, .send_sge = MAX_SGE,
				    .recv_sge = MAX_SGE));
}

static void a_queue_that_the_firmware_refuses_leaves_nothing_pinned(void **state)
{
	struct endpoint *end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = MAX_QP_WR + 1));
	struct ibv_qp_init_attr attr = qp_init_attr(end);
	uint64_t pinned = standin_pinned_bytes();

	assert_null(ibv_create_qp(end->pd, &attr));
	assert_true(errno == EINVAL || errno == EPROTO);
	assert_int_equal(standin_pinned_bytes(), pinned);
}

/* Rounding a queue up must not take it past a limit that the program kept to. */
static void a_max_qp_wr_that_is_no_power_of_two_can_be_asked_for(void **state)
{
	limit("max-qp-wr", "1000");
	fill_and_drain(connect_pair(.send_wr = 1000, .recv_wr = 1000), 1000);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cq_of_max_cqe_holds_as_many_where_the_firmware_allows_no_more),
		TEST(a_queue_deeper_than_max_qp_wr_works_where_only_bytes_count),
		TEST(a_queue_of_every_reported_maximum_fits_the_reported_bytes),
		TEST(a_queue_that_the_firmware_refuses_leaves_nothing_pinned),
		TEST(a_max_qp_wr_that_is_no_power_of_two_can_be_asked_for),
	};

	return RUN(tests, argv);
}
