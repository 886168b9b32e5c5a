// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Stock works under the settings that stand for what it tolerates, and on each kernel. */
#include "support/connection.h"

/* Enough to go round each ring more than once. */
#define MESSAGES 300

static void exchange_under(const char *name, const char *value, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *probe, *client;
	struct ibv_qp *qp;

	set(name, value);
	standin_hold(true);
	probe = prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = type));
	attr = qp_init_attr(probe);
	qp = ibv_create_qp(probe->pd, &attr);
	skip_if(!qp && type == IBV_QPT_UC, "this release of stock has no UC");
	own(qp);
	client = connect_pair(.type = type);
	for (int i = 0; i < MESSAGES; i++)
		expect_traffic(client);
}

static void stock_ignores_the_low_bits_of_a_receives_position(void **state)
{
	exchange_under("receive-position", "low-bits-set", IBV_QPT_RC);
}

static void stock_takes_a_datagrams_type_for_a_receive(void **state)
{
	exchange_under("receive-type", "datagram", IBV_QPT_RC);
}

static void stock_takes_an_unlisted_type_for_a_receive(void **state)
{
	exchange_under("receive-type", "unlisted", IBV_QPT_RC);
}

static void stock_ignores_the_top_bits_of_a_uc_sends_position(void **state)
{
	exchange_under("uc-send-position", "24-bits", IBV_QPT_UC);
}

static void stock_connects_on_6_17(void **state)
{
	exchange_under("kernel", "6.17", IBV_QPT_RC);
}

static void stock_connects_on_7_2(void **state)
{
	exchange_under("kernel", "7.2", IBV_QPT_RC);
}

static void stock_connects_where_the_kernel_reports_no_read_limits(void **state)
{
	exchange_under("kernel-read-limits", "no", IBV_QPT_RC);
}

static void stock_gets_a_queue_deeper_than_max_qp_wr_if_only_bytes_count(void **state)
{
	set("qp-limit", "ring-bytes");
	standin_hold(true);
	expect_traffic(connect_pair(.send_wr = 4096, .recv_wr = 4096));
	expect_traffic(connect_pair(.send_wr = 2048, .recv_wr = 2048, .send_sge = MAX_SGE,
				    .recv_sge = MAX_SGE));
}

static void stock_gets_a_cq_of_max_cqe_and_no_more_if_the_firmware_enforces_it(void **state)
{
	struct ibv_device_attr device;
	struct ibv_context *context;

	set("max-cq-entries", "2048");
	context = open_rnic(0);
	assert_int_equal(ibv_query_device(context, &device), 0);
	own(ibv_create_cq(context, device.max_cqe, NULL, NULL, 0));
	expect_refusal(ibv_create_cq(context, device.max_cqe + 1, NULL, NULL, 0), EPROTO);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(stock_ignores_the_low_bits_of_a_receives_position),
		TEST(stock_takes_a_datagrams_type_for_a_receive),
		TEST(stock_takes_an_unlisted_type_for_a_receive),
		TEST(stock_ignores_the_top_bits_of_a_uc_sends_position),
		TEST(stock_connects_on_6_17),
		TEST(stock_connects_on_7_2),
		TEST(stock_connects_where_the_kernel_reports_no_read_limits),
		TEST(stock_gets_a_queue_deeper_than_max_qp_wr_if_only_bytes_count),
		TEST(stock_gets_a_cq_of_max_cqe_and_no_more_if_the_firmware_enforces_it),
	};

	load_provider(STOCK_PROVIDER);
	return RUN(tests, argv);
}
