// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The provider offers what the kernel has, and nothing else: on each kernel, and on backports,
 * whose features come without those that they were released with.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"

/* A kernel, and features that it gains or, after a minus sign, loses. */
static const char *const kernels[] = {
	"7.3",
	"7.2",
	"6.17",
	"6.12",
	"6.12 -read-limits",
	"6.12 uc",
	"6.12 ethernet-device",
	"6.12 long-modify error-cqes atomic-mrs",
	"6.12 dmabuf-mrs",
	"6.17 uc",
	"6.17 -part-ids -read-limits",
	"7.2 -cq-kind-by-device",
	"7.3 -part-ids",
	"7.3 -uc",
	"7.3 mem-mgt-extensions",
};

static const char *kernel;

static int boot_kernel(void **state)
{
	char words[128], name[64];
	char *rest = words;

	set_up_machine(state);
	snprintf(words, sizeof(words), "%s", kernel);
	set("kernel", strsep(&rest, " "));
	for (const char *word; (word = strsep(&rest, " "));) {
		bool is_lost = *word == '-';

		snprintf(name, sizeof(name), "kernel-%s", word + is_lost);
		set(name, is_lost ? "no" : "yes");
	}
	standin_hold(true);
	return 0;
}

static void rc_sends_and_reads(void **state)
{
	struct endpoint *client = connect_pair();

	expect_traffic(client);
	post_sends(client, 8, .opcode = IBV_WR_RDMA_READ, .offset = 4096);
	expect_run(client->send_cq, 0, 8, IBV_WC_SUCCESS);
	assert_memory_equal(client->buffer + 4096, client->peer->buffer, 64);
}

static void uc_works_if_the_kernel_has_it_and_is_otherwise_unsupported(void **state)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *end;

	if (kernel_has("uc")) {
		expect_traffic(connect_pair(.type = IBV_QPT_UC));
		return;
	}
	end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = IBV_QPT_UC));
	/* The second time, the provider may remember the answer. */
	for (int i = 0; i < 2; i++) {
		attr = qp_init_attr(end);
		expect_refusal(ibv_create_qp(end->pd, &attr), EOPNOTSUPP);
	}
	end->options.type = IBV_QPT_RC;
	add_qp(end);
}

static void a_bad_uc_qp_is_not_taken_for_a_lack_of_uc(void **state)
{
	struct endpoint *end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = IBV_QPT_UC));
	struct ibv_qp_init_attr attr = qp_init_attr(end);

	skip_if(!kernel_has("uc"), "the kernel has no UC");
	attr.cap.max_recv_sge = MAX_SGE + 1;
	expect_refusal(ibv_create_qp(end->pd, &attr), EINVAL);
	add_qp(end);
}

/* As stock needs it: with allocators, and a parent domain that names the port. */
static struct raw_port *open_port_of_rnic(unsigned int port_number)
{
	struct raw_port *port = allocate(sizeof(*port));

	port->allocator = create_allocator();
	port->context = open_rnic(0);
	use_allocator(port->context, port->allocator);
	port->pd = own(ibv_alloc_pd(port->context));
	port->domain = own(try_alloc_port_domain(port->pd, port_number));
	port->buffer = allocate(RAW_BUFFER_BYTES);
	port->mr =
		own(ibv_reg_mr(port->pd, port->buffer, RAW_BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE));
	return port;
}

static void expect_frames_both_ways(const struct raw_port *port, unsigned int port_number)
{
	struct frame out = make_frame(.to_adapter = 1), in = make_frame(.to_port = port_number);
	struct ibv_sge sge = { (uintptr_t)port->buffer, out.length, port->mr->lkey };
	struct ibv_send_wr send = { .sg_list = &sge,
				    .num_sge = 1,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED },
			   *bad_send;
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	struct ibv_qp *qp = create_raw_qp(port, 64, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);

	create_rss_qp(port, own(try_create_table(&wq, 0)));
	assert_int_equal(try_start_qp(qp, &(struct qp_path){ .port = port_number }), 0);
	memcpy(port->buffer, out.bytes, out.length);
	capture_frames();
	assert_int_equal(ibv_post_send(qp, &send, &bad_send), 0);
	expect_success(qp->send_cq, 0);
	expect_captured(0, &out);

	assert_int_equal(ibv_post_wq_recv(wq, &receive, &bad_receive), 0);
	standin_send_frame(in.bytes, in.length);
	assert_int_equal(expect_success(wq->cq, 0).byte_len, in.length);
	assert_memory_equal(port->buffer, in.bytes, in.length);
}

static void the_rnic_has_raw_queues_where_a_request_chooses_the_kind_of_a_cq(void **state)
{
	struct raw_port *port = open_port_of_rnic(1);
	struct ibv_qp_init_attr attr;
	struct ibv_wq_init_attr wq;

	if (!kernel_has("cq-kind-by-device")) {
		expect_frames_both_ways(port, 1);
		return;
	}
	attr = raw_qp_attr(create_cq(port->context, 64), 64, 1);
	expect_refusal(ibv_create_qp(port->domain, &attr), EOPNOTSUPP);
	wq = wq_attr(port, attr.send_cq, 64, 1);
	expect_refusal(ibv_create_wq(port->context, &wq), EOPNOTSUPP);
}

/* The kernel takes any port of the adapter, whatever phys_port_cnt says, and so does stock. */
static void those_raw_queues_reach_the_second_port(void **state)
{
	skip_if(kernel_has("cq-kind-by-device"), "this kernel gives the RNIC no raw queues");
	expect_frames_both_ways(open_port_of_rnic(2), 2);
}

/* With stock, allocators spoil a CQ for RC only where they choose its kind. */
static void rc_works_beside_allocators_as_it_does_with_stock(void **state)
{
	struct raw_port *port = open_port_of_rnic(1);
	struct endpoint *client;

	create_cq(port->context, 64);
	if (!kernel_has("cq-kind-by-device"))
		use_allocator(port->context, NULL);
	client = prepare_endpoint(port->context, QP_OPTIONS());
	add_qp(client);
	connect_endpoints(client, create_endpoint(1));
	expect_traffic(client);
}

static void the_ethernet_device_has_raw_queues_for_plain_verbs_and_no_rc(void **state)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *end;

	skip_if(!kernel_has("ethernet-device"), "on this kernel no device is for Ethernet alone");
	expect_frames_both_ways(open_plain_port(0), 1);
	end = prepare_endpoint(open_ethernet(0), QP_OPTIONS());
	attr = qp_init_attr(end);
	expect_refusal(ibv_create_qp(end->pd, &attr), EOPNOTSUPP);
}

static struct ibv_device_attr_ex query(struct ibv_context *context)
{
	struct ibv_device_attr_ex attr;

	assert_int_equal(ibv_query_device_ex(context, NULL, &attr), 0);
	return attr;
}

/* SPDK's target posts these once it sees the flag. */
static void memory_management_is_advertised_only_if_an_invalidation_can_be_posted(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_device_attr_ex attr = query(client->context);
	bool can_invalidate = !try_post_send(client, .opcode = IBV_WR_SEND_WITH_INV) &&
			      !try_post_send(client, .opcode = IBV_WR_LOCAL_INV);
	struct ibv_device_attr plain;

	assert_int_equal(ibv_query_device(client->context, &plain), 0);
	assert_true(can_invalidate || !((plain.device_cap_flags | attr.orig_attr.device_cap_flags |
					 attr.device_cap_flags_ex) &
					IBV_DEVICE_MEM_MGT_EXTENSIONS));
}

static void raw_ethernet_is_advertised_exactly_where_plain_verbs_reach_it(void **state)
{
	struct ibv_context *contexts[] = { open_rnic(0), open_ethernet(1) };

	for (size_t i = 0; i < COUNT_OF(contexts); i++) {
		struct ibv_device_attr_ex caps = query(contexts[i]);
		struct ibv_pd *pd = own(ibv_alloc_pd(contexts[i]));
		struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(contexts[i], 64), 64, 1);
		struct ibv_qp *qp = ibv_create_qp(pd, &attr);
		bool works = qp && own(qp);

		assert_int_equal(caps.raw_packet_caps != 0, works);
		assert_int_equal(caps.rss_caps.supported_qpts != 0, works);
		assert_int_equal(caps.tso_caps.supported_qpts != 0, works);
		assert_int_equal(!!(caps.orig_attr.device_cap_flags & IBV_DEVICE_RAW_IP_CSUM),
				 works);
	}
}

/* NCCL, UCX and Gloo ask for it on every MR. With no atomics, it grants nothing. */
static void an_mr_may_ask_for_remote_atomic_and_keeps_its_other_rights(void **state)
{
	struct endpoint *client = connect_pair();
	struct endpoint *server = client->peer;
	const int access =
		IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

	server->mr = own(ibv_reg_mr(server->pd, server->buffer, 4096, access));
	post_send(client, .opcode = IBV_WR_RDMA_READ);
	expect_success(client->send_cq, 0);
	assert_memory_equal(client->buffer, server->buffer, 64);

	post_send(client, .wr_id = 1, .opcode = IBV_WR_RDMA_WRITE, .offset = 64);
	expect_wc(client->send_cq, 1,
		  has_error_cqes() ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR);
	assert_memory_equal(client->buffer, server->buffer, 64);
}

static void remote_atomic_needs_local_write_as_the_verbs_demand(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));

	expect_refusal(ibv_reg_mr(pd, allocate(64), 64, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
}

static void a_dmabuf_may_ask_for_remote_atomic_too(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	int fd;

	skip_if(!kernel_has("dmabuf-mrs"), "the kernel has no dma-buf MRs");
	fd = memfd_create("dma-buf", MFD_CLOEXEC);
	assert_int_equal(ftruncate(fd, 4096), 0);
	own(ibv_reg_dmabuf_mr(pd, 0, 4096, 0, fd, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC));
	close(fd);
}

#define KERNEL_TEST(function) cmocka_unit_test_setup_teardown(function, boot_kernel, check_machine)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		KERNEL_TEST(rc_sends_and_reads),
		KERNEL_TEST(uc_works_if_the_kernel_has_it_and_is_otherwise_unsupported),
		KERNEL_TEST(a_bad_uc_qp_is_not_taken_for_a_lack_of_uc),
		KERNEL_TEST(the_rnic_has_raw_queues_where_a_request_chooses_the_kind_of_a_cq),
		KERNEL_TEST(those_raw_queues_reach_the_second_port),
		KERNEL_TEST(rc_works_beside_allocators_as_it_does_with_stock),
		KERNEL_TEST(the_ethernet_device_has_raw_queues_for_plain_verbs_and_no_rc),
		KERNEL_TEST(memory_management_is_advertised_only_if_an_invalidation_can_be_posted),
		KERNEL_TEST(raw_ethernet_is_advertised_exactly_where_plain_verbs_reach_it),
		KERNEL_TEST(an_mr_may_ask_for_remote_atomic_and_keeps_its_other_rights),
		KERNEL_TEST(remote_atomic_needs_local_write_as_the_verbs_demand),
		KERNEL_TEST(a_dmabuf_may_ask_for_remote_atomic_too),
	};
	bool failed = false;

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		kernel = kernels[i];
		print_message("On Linux %s:\n", kernel);
		if (RUN(tests, argv)) {
			print_error("Failed on Linux %s\n", kernel);
			failed = true;
		}
	}
	return failed;
}
