/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the adapter says of itself, and the commands that it refuses. */
#include "port.h"

#define VERIFY_VERSION 0x01
#define QUERY_RESOURCES 0x02
#define QUERY_DEVICE 0x20001
#define QUERY_LINK 0x2000a
#define QUERY_WIRE 0x2000c
#define EQ 4

static void the_adapter_reports_the_limits_that_it_was_given(void **state)
{
	struct host *host = *state;

	assert_int_equal(TRY(host, VERIFY_VERSION, WIDE(2), WIDE(3)), MODEL_STATUS_INVALID);
	RUN(host, VERIFY_VERSION, WIDE(1), WIDE(3));
	assert_int_equal(get_le64(host->response), 1);
	assert_int_equal(get_le64(host->response + 8), 1 << 4);
	RUN(host, QUERY_RESOURCES, 0);
	assert_int_equal(get_le32(host->response + 4), 10);
	assert_int_equal(get_le32(host->response + 12), 20);
	assert_int_equal(get_le32(host->response + 24), 30);
	assert_int_equal(get_le32(host->response + 36), MODEL_MSIX_VECTORS);
	RUN(host, QUERY_DEVICE, 0);
	assert_int_equal(get_le16(host->response + 32), 2);
	assert_int_equal(get_le16(host->response + 40), 4014);
}

static void the_wire_has_a_speed_and_counts_what_it_carries(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	struct queue sq = open_queue(&port, SQ);
	struct request request = send_request(&port, &sq, 70);

	submit(&sq, &request);
	model_receive(host->model, 1, at(host, port.memory), 80);
	model_receive(host->model, 2, at(host, port.memory), 80);
	RUN(host, QUERY_WIRE, WIDE(1));
	assert_int_equal(get_le64(host->response + 8), 1);
	assert_int_equal(get_le64(host->response + 152), 80);
	assert_int_equal(get_le64(host->response + 160), 70);
	RUN(host, QUERY_LINK, WIDE(port.handle));
	assert_int_equal(get_le32(host->response + 8), 200000);
}

static void a_command_that_names_what_does_not_exist_is_refused(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;

	EXPECT_REFUSAL(host, "no device 0", REGISTER_DEVICE, 0);
	EXPECT_REFUSAL(host, "not registered", DEREGISTER_DEVICE, 0);
	EXPECT_REFUSAL(host, "only single doorbell pages", ALLOCATE_PAGE, 27, 2, 1);
	EXPECT_REFUSAL(host, "no MR type 3", CREATE_MR, WIDE(port.pd.handle), 3, 0);
	EXPECT_REFUSAL(host, "no vport 2", QUERY_VPORT, 2);
	EXPECT_REFUSAL(host, "no PD 0x7", CONFIGURE_TX, WIDE(port.handle), 7, 0);
	EXPECT_REFUSAL(host, "no doorbell page 7", CONFIGURE_TX, WIDE(port.handle), port.pd.id, 7);
	EXPECT_REFUSAL(host, "no EQ 0x63", TEST_EQ, 99);
	EXPECT_REFUSAL(host, "no command made", DISABLE_EQ, EQ, host->eq_id);
}

static void a_wrong_eq_is_refused_and_leaves_its_region(void **state)
{
	struct host *host = *state;
	uint64_t region = create_region(host, MEMORY_BASE, PAGE);

	EXPECT_REFUSAL(host, "only an EQ", CREATE_EQ, SQ, 0, 0, 0, WIDE(region), 0, PAGE, 0, 0);
	EXPECT_REFUSAL(host, "vector 16", CREATE_EQ, EQ, 0, 0, 0, WIDE(region), 0, PAGE, 0, 16);
	EXPECT_REFUSAL(host, "page 7", CREATE_EQ, EQ, 0, 0, 7, WIDE(region), 0, PAGE, 0, 0);
	EXPECT_REFUSAL(host, "no ring", CREATE_EQ, EQ, 0, 0, 0, WIDE(region), 0, 2 * PAGE, 0, 0);
	RUN(host, DESTROY_REGION, WIDE(region));
}

static void steering_is_refused_whole_for_a_foreign_queue_or_a_missing_table(void **state)
{
	struct port port = open_port(*state, 0), other = open_port(*state, 1);
	struct host *host = port.host;
	struct queue own = open_queue(&port, RQ), foreign = open_queue(&other, RQ);
	const struct {
		uint64_t default_queue;
		const char *words;
	} faults[] = { { foreign.handle, "not of vport 0" }, { own.handle, "holds no table" } };

	give_buffer(&port, &own, 0, PAGE);
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		uint8_t request[80] = { 0 };

		PUT_WORDS(request, WIDE(port.handle), 120 << 16 | 64, true, false, 0x010001,
			  WIDE(faults[i].default_queue));
		assert_int_equal(execute(host, CONFIGURE_RX, 2, request, sizeof(request)),
				 MODEL_STATUS_INVALID);
		expect_report(host, "bad-command", faults[i].words);
	}
	model_receive(host->model, 0, memset(at(host, port.memory), 0xff, 60), 60);
	settle(host);
	assert_int_equal(counter(host, "eth_rx_port_disabled"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST_WITH(the_adapter_reports_the_limits_that_it_was_given,
			       "max-queues=10,max-cqs=20,max-mrs=30,max-mtu=4000"),
		HOST_TEST(the_wire_has_a_speed_and_counts_what_it_carries),
		HOST_TEST(a_command_that_names_what_does_not_exist_is_refused),
		HOST_TEST(a_wrong_eq_is_refused_and_leaves_its_region),
		HOST_TEST(steering_is_refused_whole_for_a_foreign_queue_or_a_missing_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
