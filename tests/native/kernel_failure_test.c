// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* When the kernel refuses: a create leaks nothing, and a destroy can be tried again. */
#include "support/connection.h"
#include "support/raw.h"

/* An errno that the provider has no reason of its own to give. */
#define REFUSAL ENOSR

/* Makes the object once to count its commands, then fails each of them in turn. */
#define expect_clean_failures(call)                                  \
	do {                                                         \
		uint64_t commands = standin_commands();              \
		void *sample = own(call);                            \
                                                                     \
		commands = standin_commands() - commands;            \
		destroy(sample);                                     \
		for (unsigned int nth = 1; nth <= commands; nth++) { \
			standin_fail_command(nth, REFUSAL);          \
			expect_refusal(call, REFUSAL);               \
		}                                                    \
		assert_int_not_equal(commands, 0);                   \
	} while (0)

static void fail_to_destroy(void *object)
{
	standin_fail_command(1, REFUSAL);
	assert_int_equal(try_destroy(object), REFUSAL);
}

static void an_open_that_meets_a_refusal_either_works_or_leaves_nothing(void **state)
{
	struct endpoint *server = create_endpoint(1);
	unsigned int objects = standin_objects();
	uint64_t commands = standin_commands();
	unsigned int failures = 0;

	destroy(open_rnic(0));
	commands = standin_commands() - commands;
	for (unsigned int nth = 1; nth <= commands; nth++) {
		struct ibv_context *context;
		struct endpoint *client;

		standin_fail_command(nth, REFUSAL);
		context = try_open("mana_0");
		if (!context) {
			assert_int_equal(errno, REFUSAL);
			assert_int_equal(standin_objects(), objects);
			failures++;
			continue;
		}
		client = prepare_endpoint(own(context), QP_OPTIONS());
		add_qp(client);
		move_to_state(server, IBV_QPS_RESET);
		connect_endpoints(client, server);
		expect_traffic(client);
		objects = standin_objects();
	}
	assert_true(failures >= 3);
}

static void a_failed_create_on_an_rnic_leaves_nothing(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64);
	struct ibv_qp_init_attr attr = qp_init_attr(client);

	expect_clean_failures(ibv_alloc_pd(client->context));
	expect_clean_failures(ibv_reg_mr(client->pd, client->buffer, 64, 0));
	expect_clean_failures(ibv_create_cq(client->context, 16, NULL, NULL, 0));
	expect_clean_failures(ibv_create_qp(client->pd, &attr));
	attr.qp_type = IBV_QPT_UC;
	if (kernel_has("uc"))
		expect_clean_failures(ibv_create_qp(client->pd, &attr));
	if (kernel_has("windows"))
		expect_clean_failures(ibv_alloc_mw(client->pd, IBV_MW_TYPE_1));
	if (kernel_has("device-memory")) {
		struct ibv_alloc_dm_attr memory = { .length = 64 };

		expect_clean_failures(ibv_alloc_dm(client->context, &memory));
	}
	expect_traffic(client);
}

static void a_failed_create_of_a_raw_queue_leaves_nothing(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp_init_attr send_attr = raw_qp_attr(create_cq(port->context, 64), 64, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_wq_init_attr recv_attr = wq_attr(port, create_cq(port->context, 64), 64, 1);
	struct ibv_qp_init_attr_ex rss_attr = rss_qp_attr(port, own(try_create_table(&wq, 0)));
	unsigned int rings = port->allocator->live;

	expect_clean_failures(ibv_create_cq(port->context, 64, NULL, NULL, 0));
	expect_clean_failures(try_create_table(&wq, 0));
	standin_fail_command(1, REFUSAL);
	expect_refusal(ibv_create_wq(port->context, &recv_attr), REFUSAL);
	standin_fail_command(1, REFUSAL);
	expect_refusal(ibv_create_qp(port->domain, &send_attr), REFUSAL);
	standin_fail_command(1, REFUSAL);
	expect_refusal(ibv_create_qp_ex(port->context, &rss_attr), REFUSAL);
	assert_int_equal(port->allocator->live, rings);

	own(ibv_create_wq(port->context, &recv_attr));
	own(ibv_create_qp(port->domain, &send_attr));
	own(ibv_create_qp_ex(port->context, &rss_attr));
}

static void a_qp_that_could_not_be_destroyed_completes_its_requests(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64);

	post_recv(client->peer, .wr_id = 1);
	post_send(client, .wr_id = 2);
	run_device();
	fail_to_destroy(client->qp);
	fail_to_destroy(client->peer->qp);
	expect_success(client->peer->recv_cq, 1);
	expect_success(client->send_cq, 2);

	post_recv(client->peer, .wr_id = 3);
	post_send(client, .wr_id = 4, .flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	expect_success(client->peer->recv_cq, 3);
	expect_success(client->send_cq, 4);
}

static void a_cq_pd_or_mr_that_could_not_be_destroyed_serves_a_new_qp(void **state)
{
	struct endpoint *client = prepare_endpoint(open_rnic(0), QP_OPTIONS());

	fail_to_destroy(client->send_cq);
	destroy(client->mr);
	fail_to_destroy(client->pd);
	client->mr = own(ibv_reg_mr(client->pd, client->buffer, 4096, ALL_ACCESS));
	fail_to_destroy(client->mr);
	add_qp(client);
	connect_endpoints(client, create_endpoint(1));
	expect_traffic(client);
}

static void a_cq_that_a_qp_uses_is_busy_and_goes_on_working(void **state)
{
	struct endpoint *client = connect_pair();

	assert_int_equal(try_destroy(client->send_cq), EBUSY);
	assert_int_equal(try_destroy(client->peer->recv_cq), EBUSY);
	expect_traffic(client);
}

static void a_raw_queue_that_could_not_be_destroyed_keeps_its_ring(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp *qp = create_raw_qp(port, 64, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_rwq_ind_table *table = own(try_create_table(&wq, 0));

	fail_to_destroy(qp);
	fail_to_destroy(table);
	fail_to_destroy(create_rss_qp(port, table));
	assert_int_equal(try_destroy(wq), EBUSY);
	assert_int_equal(try_destroy(wq->cq), EBUSY);
	assert_int_equal(port->allocator->live, 4);
}

static void a_modify_that_the_kernel_refuses_changes_nothing(void **state)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_ERR, IBV_QPS_RESET };
	struct endpoint *client = connect_pair();

	for (size_t i = 0; i < COUNT_OF(states); i++) {
		post_send(client, .wr_id = i, .opcode = IBV_WR_RDMA_WRITE);
		standin_fail_command(1, REFUSAL);
		assert_int_equal(try_move_to_state(client, states[i]), REFUSAL);
		assert_int_equal(client->qp->state, IBV_QPS_RTS);
		expect_success(client->send_cq, i);
		expect_traffic(client);
	}
}

/* With the log on, it would go on to list the GIDs. */
static void a_refused_path_costs_one_command_while_the_log_is_off(void **state)
{
	struct endpoint *client = create_endpoint(0);
	struct qp_path path = { .port = 1, .gid_index = 5, .mtu = IBV_MTU_1024 };
	uint64_t commands;

	move_to_state(client, IBV_QPS_INIT);
	commands = standin_commands();
	assert_int_equal(try_move_qp(client->qp, &path, IBV_QPS_RTR), ENODATA);
	assert_int_equal(standin_commands() - commands, 1);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_open_that_meets_a_refusal_either_works_or_leaves_nothing),
		TEST(a_failed_create_on_an_rnic_leaves_nothing),
		TEST(a_failed_create_of_a_raw_queue_leaves_nothing),
		TEST(a_qp_that_could_not_be_destroyed_completes_its_requests),
		TEST(a_cq_pd_or_mr_that_could_not_be_destroyed_serves_a_new_qp),
		TEST(a_cq_that_a_qp_uses_is_busy_and_goes_on_working),
		TEST(a_raw_queue_that_could_not_be_destroyed_keeps_its_ring),
		TEST(a_modify_that_the_kernel_refuses_changes_nothing),
		TEST(a_refused_path_costs_one_command_while_the_log_is_off),
	};

	return RUN(tests, argv);
}
