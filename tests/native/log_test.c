// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What the log says of a call that is refused. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/connection.h"
#include "support/log.h"
#include "support/raw.h"

#define KIB 1024
#define GIDS_OF_ADAPTER_0 "GID 0 is fe80::", "1 is ::ffff:192.0.2.1"
/* ::ffff:192.0.2.LAST, where the adapters have 1 and 2 */
#define IPV4_PEER(last) ((union ibv_gid){ .raw = { [10] = 0xff, 0xff, 192, 0, 2, last } })

static void a_refusal_is_explained_with_the_value_that_caused_it(void **state)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = 2049));
	struct ibv_qp_init_attr attr = qp_init_attr(endpoint);

	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EINVAL);
	expect_line("mana_0[", "2048", "max_qp_wr");
	attr.qp_type = IBV_QPT_XRC_SEND;
	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EOPNOTSUPP);
	expect_line("no QPs of type XRC_SEND");
}

static void a_warning_comes_only_for_a_qp_that_can_fill_the_largest_ring(void **state)
{
	set("max-cq-entries", "2048");
	create_endpoint(0, .one_cq = true, .cq_entries = 2048, .recv_wr = 1024);
	expect_silence();
	create_endpoint(0, .one_cq = true, .cq_entries = 2048, .recv_wr = 2048);
	expect_line("overruns");
}

static void a_resize_warns_only_if_it_takes_the_room_of_a_crowds_hidden_cqes(void **state)
{
	struct endpoint *end =
		create_endpoint(0, .one_cq = true, .cq_entries = 100, .recv_wr = 256);

	for (int i = 0; i < 11; i++)
		create_sibling(end);
	assert_int_equal(ibv_resize_cq(end->recv_cq, 150), 0);
	expect_silence();
	assert_int_equal(ibv_resize_cq(end->recv_cq, 192), 0);
	expect_line("ring of 256", "overruns");
}

static void a_resize_past_a_depth_that_was_rounded_up_is_silent(void **state)
{
	struct endpoint *end =
		create_endpoint(0, .one_cq = true, .cq_entries = 100, .recv_wr = 129);

	assert_int_equal(ibv_resize_cq(end->recv_cq, 192), 0);
	expect_silence();
}

/* Paths */

static struct ibv_qp_attr path_to(union ibv_gid peer, uint8_t gid_index)
{
	struct qp_path path = {
		.port = 1, .gid_index = gid_index, .peer_gid = peer, .mtu = IBV_MTU_1024
	};

	return path_attributes(&path, IBV_QPS_RTR);
}

static struct endpoint *create_in_init(void)
{
	struct endpoint *endpoint = create_endpoint(0);

	move_to_state(endpoint, IBV_QPS_INIT);
	return endpoint;
}

static void refuse_rtr(const struct endpoint *endpoint, struct ibv_qp_attr attr, int err)
{
	int mask = required_qp_mask(IBV_QPT_RC, IBV_QPS_RTR);

	assert_int_equal(ibv_modify_qp(endpoint->qp, &attr, mask), err);
	assert_int_equal(errno, err);
}

/* Programs written for InfiniBand do this. */
static void a_path_without_a_gid_is_explained(void **state)
{
	struct endpoint *endpoint = create_in_init();
	struct ibv_qp_attr attr = path_to(IPV4_PEER(2), 0);

	attr.ah_attr = (struct ibv_ah_attr){ .dlid = 1, .port_num = 1 };
	refuse_rtr(endpoint, attr, EINVAL);
	expect_line("ibv_modify_qp", "needs a GID", GIDS_OF_ADAPTER_0);
	expect_refusal(ibv_create_ah(endpoint->pd, &attr.ah_attr), EINVAL);
	expect_line("ibv_create_ah", "needs a GID", GIDS_OF_ADAPTER_0);
}

static void a_wrong_gid_index_is_explained_with_the_gids_that_exist(void **state)
{
	struct endpoint *endpoint = create_in_init();
	struct ibv_qp_attr empty = path_to(IPV4_PEER(2), 5), ipv6 = path_to(IPV4_PEER(2), IPV6_GID);

	refuse_rtr(endpoint, empty, ENODATA);
	expect_line("ibv_modify_qp", "port 1 has no GID 5", GIDS_OF_ADAPTER_0);
	expect_refusal(ibv_create_ah(endpoint->pd, &empty.ah_attr), EINVAL);
	expect_line("ibv_create_ah", "port 1 has no GID 5", GIDS_OF_ADAPTER_0);

	refuse_rtr(endpoint, ipv6, EINVAL);
	expect_line("GID 0", "192.0.2.2", "IPv4 and the other IPv6", GIDS_OF_ADAPTER_0);
	expect_refusal(ibv_create_ah(endpoint->pd, &ipv6.ah_attr), EINVAL);
	expect_line("GID 0", "192.0.2.2", "IPv4 and the other IPv6", GIDS_OF_ADAPTER_0);

	refuse_rtr(endpoint, path_to((union ibv_gid){}, IPV4_GID), EINVAL);
	expect_line("the peer's GID is zero");
	empty.ah_attr.port_num = 0;
	refuse_rtr(endpoint, empty, EINVAL);
	expect_line("no port 0", "ah_attr.port_num");
}

static void a_peer_that_cannot_be_resolved_is_named(void **state)
{
	struct ibv_qp_attr attr = path_to(IPV4_PEER(99), IPV4_GID);
	struct endpoint *endpoint;

	/* Without UD an address handle's peer is never looked for. */
	set("kernel", "7.3-ud");
	endpoint = create_in_init();
	refuse_rtr(endpoint, attr, ETIMEDOUT);
	expect_line("ibv_modify_qp", "192.0.2.99 cannot be resolved from GID 1", GIDS_OF_ADAPTER_0);
	expect_refusal(ibv_create_ah(endpoint->pd, &attr.ah_attr), EHOSTUNREACH);
	expect_line("ibv_create_ah", "192.0.2.99 cannot be resolved from GID 1", GIDS_OF_ADAPTER_0);
}

static void a_good_path_is_not_blamed_for_another_refusal(void **state)
{
	struct endpoint *endpoint = create_in_init();

	standin_fail_command(1, EPROTO);
	refuse_rtr(endpoint, path_to(IPV4_PEER(2), IPV4_GID), EPROTO);
	expect_line("the kernel refused ibv_modify_qp", "max_rd_atomic");
}

/* States and attributes */

static void a_wrong_mask_is_explained_by_names(void **state)
{
	struct ibv_qp_attr attr = path_to(IPV4_PEER(2), IPV4_GID);
	int mask = required_qp_mask(IBV_QPT_RC, IBV_QPS_RTR);
	struct ibv_qp *qp = create_in_init()->qp;

	assert_int_equal(ibv_modify_qp(qp, &attr, mask & ~(IBV_QP_AV | IBV_QP_RQ_PSN)), EINVAL);
	expect_line("RC QP", "from INIT to RTR", ": add IBV_QP_AV | IBV_QP_RQ_PSN\n");
	assert_int_equal(ibv_modify_qp(qp, &attr, mask | IBV_QP_PKEY_INDEX | IBV_QP_QKEY | 1 << 30),
			 EINVAL);
	expect_line(": leave out IBV_QP_QKEY | 0x40000000\n");
	assert_int_equal(ibv_modify_qp(qp, &attr, mask ^ IBV_QP_DEST_QPN ^ IBV_QP_SQ_PSN), EINVAL);
	expect_line(": add IBV_QP_DEST_QPN, and leave out IBV_QP_SQ_PSN\n");
	assert_int_equal(ibv_modify_qp(qp, &attr, mask & ~IBV_QP_STATE), EINVAL);
	expect_line("from INIT to INIT", "add IBV_QP_STATE");
}

static void a_wrong_step_or_value_is_explained(void **state)
{
	struct endpoint *endpoint = create_in_init();
	struct ibv_qp_attr attr = path_to(IPV4_PEER(2), IPV4_GID);

	attr.path_mtu = 1024;
	refuse_rtr(endpoint, attr, EINVAL);
	expect_line("path_mtu", "1 to 5, not 1024");
	assert_int_equal(try_move_to_state(endpoint, IBV_QPS_RTS), EINVAL);
	expect_line("from INIT to RTS", "the order is");
	move_to_state(endpoint, IBV_QPS_ERR);
	assert_int_equal(try_move_to_state(endpoint, IBV_QPS_INIT), EINVAL);
	expect_line("from ERR to INIT", "RESET first");
}

/* Locked memory. The stand-in applies a limit of its own, and the provider reads the process's. */

static void limit_locked_memory(rlim_t bytes)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
	limit.rlim_cur = bytes;
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	standin_limit_locked_memory(bytes);
}

static unsigned int in_whole_pages(unsigned int kib)
{
	unsigned int page = getpagesize() / KIB;

	return (kib + page - 1) / page * page;
}

static const char *needs(unsigned int kib)
{
	static char words[64];

	snprintf(words, sizeof(words), "needs %u KiB of locked memory", in_whole_pages(kib));
	return words;
}

static void expect_limit(const char *what, unsigned int kib)
{
	expect_line(what, needs(kib), "the limit is 2 KiB", "ulimit -l");
}

static void each_verb_that_meets_the_limit_on_locked_memory_gives_its_figures(void **state)
{
	struct endpoint *end =
		connect_pair(.inline_bytes = 1024, .one_cq = true, .cq_entries = 256);
	struct ibv_qp_init_attr attr = qp_init_attr(end);

	limit_locked_memory(2 * KIB);
	expect_refusal(ibv_reg_mr(end->pd, end->buffer + 1, 8 * KIB, 0), ENOMEM);
	expect_limit("ibv_reg_mr", 12);
	assert_int_not_equal(ibv_rereg_mr(end->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
					  IBV_ACCESS_LOCAL_WRITE),
			     0);
	expect_limit("ibv_reg_mr", 16);
	expect_refusal(ibv_create_cq(end->context, 1024, NULL, NULL, 0), ENOMEM);
	expect_limit("ibv_create_cq", 64);
	expect_refusal(ibv_create_qp(end->pd, &attr), ENOMEM);
	expect_limit("ibv_create_qp", in_whole_pages(8) + 3 * in_whole_pages(4));
	attr.cap.max_recv_wr = 256;
	expect_refusal(ibv_create_qp(end->pd, &attr), ENOMEM);
	expect_limit("a further ring", 32);
	assert_int_equal(try_post_send(end, .flags = IBV_SEND_INLINE), ENOMEM);
	expect_limit("inline data", 16);

	limit_locked_memory(0);
	expect_refusal(ibv_reg_mr(end->pd, end->buffer, 64, 0), EPERM);
	expect_line(needs(4), "the limit is 0 KiB", "ulimit -l");
}

static void a_refusal_that_a_second_try_overcomes_is_not_the_last_word(void **state)
{
	struct qp_options options = QP_OPTIONS(.recv_wr = 1024, .one_cq = true, .cq_entries = 2048);
	struct endpoint *end = prepare_endpoint(open_rnic(0), options);
	uint64_t pinned = standin_pinned_bytes(), qp_bytes;

	add_qp(end);
	qp_bytes = standin_pinned_bytes() - pinned;
	options.cq_entries = 1000;
	end = prepare_endpoint(end->context, options);
	limit_locked_memory(standin_pinned_bytes() + qp_bytes);
	add_qp(end);
	assert_non_null(strstr(take_log(), "trying again"));
}

static void a_raw_queue_that_meets_the_limit_on_locked_memory_gives_its_figures(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp_init_attr send = raw_qp_attr(create_cq(port->context, 16), 16, 1);
	struct ibv_wq_init_attr recv = wq_attr(port, create_cq(port->context, 16), 16, 1);
	struct ibv_qp *qp = create_raw_qp(port, 16, 1);

	limit_locked_memory(2 * KIB);
	expect_refusal(ibv_create_qp(port->domain, &send), ENOMEM);
	expect_limit("the raw QP", 4);
	expect_refusal(ibv_create_wq(port->context, &recv), ENOMEM);
	expect_limit("ibv_create_wq", 4);
	assert_int_equal(try_move_raw_qp(qp, IBV_QPS_INIT), ENOMEM);
	expect_limit("headers", 4);
}

static void a_ud_qp_that_meets_the_limit_on_locked_memory_gives_its_figures(void **state)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *end;

	set("kernel", "7.3-ud");
	end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = IBV_QPT_UD));
	attr = qp_init_attr(end);
	limit_locked_memory(2 * KIB);
	expect_refusal(ibv_create_qp(end->pd, &attr), ENOMEM);
	expect_limit("addresses", 4);
}

static void the_limit_is_not_blamed_for_what_fits_in_it(void **state)
{
	struct endpoint *endpoint = create_endpoint(0);

	limit_locked_memory(64 * KIB);
	standin_fail_command(1, ENOMEM);
	expect_refusal(ibv_reg_mr(endpoint->pd, endpoint->buffer, 64, 0), ENOMEM);
	expect_line(needs(4), "the host may be short of memory");
}

/* The kernel's other refusals */

static void an_errno_is_explained_for_the_verb_that_gave_it(void **state)
{
	struct endpoint *endpoint = create_endpoint(0);
	struct raw_port *port = open_plain_port(1);
	struct ibv_qp_init_attr raw = raw_qp_attr(create_cq(port->context, 16), 16, 1);
	struct ibv_wq *wq = create_wq(port, 16, 1);
	struct ibv_qp_init_attr_ex rss = rss_qp_attr(port, own(try_create_table(&wq, 0)));
	struct ibv_port_attr port_attr;

	expect_refusal(ibv_reg_mr(endpoint->pd, (void *)4096, 64, 0), EFAULT);
	expect_line("ibv_reg_mr (Bad address)", "not all mapped");
	expect_refusal(ibv_reg_mr(endpoint->pd, endpoint->buffer, 64, IBV_ACCESS_REMOTE_WRITE),
		       EINVAL);
	expect_line("ibv_reg_mr (Invalid argument)", "comes with LOCAL_WRITE");
	assert_int_equal(ibv_query_port(endpoint->context, 9, &port_attr), EINVAL);
	expect_line("ibv_query_port (Invalid argument)", "no such port");
	expect_refusal(ibv_create_qp_ex(port->context, &rss), EINVAL);
	expect_line("the RSS QP (Invalid argument)", "create a raw send QP");
	standin_set_netdev_up(1, true);
	expect_refusal(ibv_create_qp(port->domain, &raw), EBUSY);
	expect_line("the raw QP (Device or resource busy)", "take its netdev down");
	standin_fail_command(1, EPERM);
	expect_refusal(ibv_create_qp(port->domain, &raw), EPERM);
	expect_line("the raw QP (Operation not permitted)", "CAP_NET_RAW");
}

#define expect_silent_firmware(verb) \
	expect_line("the kernel refused " verb " (Connection timed out)", "did not answer")

/* The create and the destroy each fail once, and then succeed in silence. */
#define expect_both_explained(create, destroyer, ...)             \
	do {                                                      \
		void *object;                                     \
                                                                  \
		standin_fail_command(1, ETIMEDOUT);               \
		expect_refusal(create(__VA_ARGS__), ETIMEDOUT);   \
		expect_silent_firmware(#create);                  \
		object = own(create(__VA_ARGS__));                \
		standin_fail_command(1, ETIMEDOUT);               \
		assert_int_equal(try_destroy(object), ETIMEDOUT); \
		expect_silent_firmware(#destroyer);               \
		destroy(object);                                  \
		expect_silence();                                 \
	} while (0)

static void each_create_and_destroy_that_the_kernel_refuses_has_one_line(void **state)
{
	struct endpoint *end = create_endpoint(0, .cq_entries = 256);
	struct ibv_qp_init_attr qp = qp_init_attr(end);
	struct raw_port *port = open_plain_port(1);
	struct ibv_wq_init_attr wq = wq_attr(port, create_cq(port->context, 16), 16, 1);
	struct ibv_wq *entry = create_wq(port, 16, 1);
	struct ibv_rwq_ind_table_init_attr table = { .ind_tbl = &entry };
	struct ibv_alloc_dm_attr memory = { .length = 64 };

	expect_both_explained(ibv_alloc_pd, ibv_dealloc_pd, end->context);
	expect_both_explained(ibv_reg_mr, ibv_dereg_mr, end->pd, end->buffer, 64, 0);
	expect_both_explained(ibv_alloc_mw, ibv_dealloc_mw, end->pd, IBV_MW_TYPE_1);
	expect_both_explained(ibv_alloc_dm, ibv_free_dm, end->context, &memory);
	expect_both_explained(ibv_create_cq, ibv_destroy_cq, end->context, 16, NULL, NULL, 0);
	expect_both_explained(ibv_create_qp, ibv_destroy_qp, end->pd, &qp);
	expect_both_explained(ibv_create_wq, ibv_destroy_wq, port->context, &wq);
	expect_both_explained(ibv_create_rwq_ind_table, ibv_destroy_rwq_ind_table, port->context,
			      &table);
}

static void an_open_that_fails_says_why(void **state)
{
	uint64_t commands;
	unsigned int explained = 0;

	destroy(open_rnic(0));
	commands = standin_commands();
	destroy(open_rnic(0));
	commands = standin_commands() - commands;
	/* The last is libibverbs' own, for the file of asynchronous events. */
	for (unsigned int nth = 1; nth < commands; nth++) {
		struct ibv_context *context;

		standin_fail_command(nth, ETIMEDOUT);
		context = try_open("mana_0");
		if (context) {
			destroy(own(context));
			expect_silence();
		} else {
			expect_line("the kernel refused", "did not answer");
			explained++;
		}
	}
	assert_true(explained >= 3);
}

static void a_lost_device_is_told_once_and_its_teardown_is_silent(void **state)
{
	struct endpoint *client = connect_pair();

	post_recv(client);
	standin_unbind(0);
	run_device();
	expect_line("the adapter was reset or removed");
	expect_wc(client->recv_cq, 0, IBV_WC_WR_FLUSH_ERR);
	move_to_state(client, IBV_QPS_ERR);
	destroy(client->qp);
	destroy(client->send_cq);
	expect_silence();
	expect_refusal(ibv_alloc_pd(client->context), EIO);
	expect_line("ibv_alloc_pd", "reset or removed");
}

/* Full send queues */

static void a_send_queue_full_of_unsignaled_requests_is_told_once(void **state)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		struct endpoint *client = connect_pair(.type = types[i]);

		post_sends(client, 16, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
		expect_silence();
		assert_int_equal(try_post_send(client), ENOMEM);
		assert_int_equal(errno, ENOMEM);
		expect_line("full of unsignaled requests", "IBV_SEND_SIGNALED", "one in 16");
		assert_int_equal(try_post_send(client), ENOMEM);
		expect_silence();
	}
}

static int try_post_batch(struct ibv_qp *qp, const struct raw_port *port, unsigned int flags)
{
	struct ibv_qp_ex *batch = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(batch);
	batch->wr_flags = flags;
	ibv_wr_send(batch);
	ibv_wr_set_sge(batch, port->mr->lkey, (uintptr_t)port->buffer, 64);
	return ibv_wr_complete(batch);
}

static void a_raw_queue_is_told_too_unless_one_request_is_signaled(void **state)
{
	struct raw_port *port = open_plain_port(0);

	for (int signals = 0; signals < 2; signals++) {
		struct ibv_cq *cq = create_cq(port->context, 4);
		struct ibv_qp_init_attr_ex attr = {
			.send_cq = cq,
			.recv_cq = cq,
			.cap = { .max_send_wr = 4, .max_send_sge = 1 },
			.qp_type = IBV_QPT_RAW_PACKET,
			.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
			.pd = port->domain,
			.send_ops_flags = IBV_QP_EX_WITH_SEND,
		};
		struct ibv_qp *qp = own(ibv_create_qp_ex(port->context, &attr));

		start_raw_qp(qp);
		for (int i = 0; i < 4; i++)
			assert_int_equal(
				try_post_batch(qp, port, i < signals ? IBV_SEND_SIGNALED : 0), 0);
		assert_int_equal(try_post_batch(qp, port, 0), ENOMEM);
		if (signals)
			expect_silence();
		else
			expect_line("full of unsignaled requests", "one in 4");
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		LOG_TEST(a_refusal_is_explained_with_the_value_that_caused_it),
		LOG_TEST(a_warning_comes_only_for_a_qp_that_can_fill_the_largest_ring),
		LOG_TEST(a_resize_warns_only_if_it_takes_the_room_of_a_crowds_hidden_cqes),
		LOG_TEST(a_resize_past_a_depth_that_was_rounded_up_is_silent),
		LOG_TEST(a_path_without_a_gid_is_explained),
		LOG_TEST(a_wrong_gid_index_is_explained_with_the_gids_that_exist),
		LOG_TEST(a_peer_that_cannot_be_resolved_is_named),
		LOG_TEST(a_good_path_is_not_blamed_for_another_refusal),
		LOG_TEST(a_wrong_mask_is_explained_by_names),
		LOG_TEST(a_wrong_step_or_value_is_explained),
		LOG_TEST(each_verb_that_meets_the_limit_on_locked_memory_gives_its_figures),
		LOG_TEST(a_raw_queue_that_meets_the_limit_on_locked_memory_gives_its_figures),
		LOG_TEST(a_refusal_that_a_second_try_overcomes_is_not_the_last_word),
		LOG_TEST(a_ud_qp_that_meets_the_limit_on_locked_memory_gives_its_figures),
		LOG_TEST(the_limit_is_not_blamed_for_what_fits_in_it),
		LOG_TEST(an_errno_is_explained_for_the_verb_that_gave_it),
		LOG_TEST(each_create_and_destroy_that_the_kernel_refuses_has_one_line),
		LOG_TEST(an_open_that_fails_says_why),
		LOG_TEST(a_lost_device_is_told_once_and_its_teardown_is_silent),
		LOG_TEST(a_send_queue_full_of_unsignaled_requests_is_told_once),
		LOG_TEST(a_raw_queue_is_told_too_unless_one_request_is_signaled),
	};

	return RUN(tests, argv);
}
