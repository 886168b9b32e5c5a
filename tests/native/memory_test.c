// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* PDs, parent domains, and each kind of registered memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "support/connection.h"

/* The server's memory is reached through another key and address from here on. */
static void write_to_server(struct endpoint *client, uint64_t address, uint32_t rkey)
{
	struct ibv_send_wr *bad;
	struct send_wr send;

	build_send(&send, client, REQUEST(.opcode = IBV_WR_RDMA_WRITE));
	send.wr.wr.rdma.remote_addr = address;
	send.wr.wr.rdma.rkey = rkey;
	assert_int_equal(ibv_post_send(client->qp, &send.wr, &bad), 0);
	expect_success(client->send_cq, 0);
}

static struct ibv_pd *alloc_parent_domain(struct ibv_pd *pd)
{
	return own(ibv_alloc_parent_domain(pd->context,
					   &(struct ibv_parent_domain_init_attr){ .pd = pd }));
}

static void an_mr_describes_the_memory_that_was_registered(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	uint8_t *memory = allocate(4096);
	struct ibv_mr *mr = own(ibv_reg_mr(pd, memory + 5, 100, IBV_ACCESS_LOCAL_WRITE));

	assert_ptr_equal(mr->addr, memory + 5);
	assert_int_equal(mr->length, 100);
	assert_ptr_equal(mr->pd, pd);
	assert_ptr_equal(mr->context, pd->context);
}

static void an_mr_is_reached_at_the_address_chosen_for_it(void **state)
{
	const uint64_t iova = 0xabcd00000000;
	struct endpoint *client = connect_pair();
	uint8_t *memory = allocate(4096);
	struct ibv_mr *mr = own(ibv_reg_mr_iova(client->peer->pd, memory, 4096, iova, ALL_ACCESS));

	write_to_server(client, iova + 8, mr->rkey);
	assert_memory_equal(memory + 8, client->buffer, 64);
}

static void what_the_kernel_refuses_to_register_keeps_its_errno(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	void *memory = allocate(4096);

	expect_refusal(ibv_reg_mr(pd, NULL, 4096, 0), EFAULT);
	expect_refusal(ibv_reg_mr(pd, memory, SIZE_MAX, 0), EINVAL);
	expect_refusal(ibv_reg_mr(pd, memory, 4096, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	expect_refusal(ibv_reg_mr(pd, memory, 4096, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
}

static void a_dmabuf_is_written_through_its_mr(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_pd *pd = client->peer->pd;
	int fd = memfd_create("dmabuf", MFD_CLOEXEC);
	uint8_t arrived[64];

	assert_int_equal(ftruncate(fd, 8192), 0);
	if (!kernel_has("dmabuf-mrs")) {
		expect_refusal(ibv_reg_dmabuf_mr(pd, 4096, 4096, 0x10000, fd, ALL_ACCESS),
			       EOPNOTSUPP);
	} else {
		write_to_server(
			client, 0x10008,
			own(ibv_reg_dmabuf_mr(pd, 4096, 4096, 0x10000, fd, ALL_ACCESS))->rkey);
		assert_int_equal(pread(fd, arrived, sizeof(arrived), 4096 + 8), sizeof(arrived));
		assert_memory_equal(arrived, client->buffer, sizeof(arrived));
	}
	close(fd);
}

static void device_memory_keeps_what_is_written_through_its_mr(void **state)
{
	struct ibv_alloc_dm_attr attr = { .length = 4096 };
	struct endpoint *client;
	struct ibv_dm *dm;

	skip_if(!kernel_has("device-memory"), "the kernel has no device memory");
	client = connect_pair();
	dm = own(ibv_alloc_dm(client->peer->context, &attr));
	client->peer->mr = own(
		ibv_reg_dm_mr(client->peer->pd, dm, 0, 4096, ALL_ACCESS | IBV_ACCESS_ZERO_BASED));
	client->peer->buffer = NULL;

	post_send(client, .wr_id = 1, .opcode = IBV_WR_RDMA_WRITE, .remote_offset = 8);
	post_send(client, .wr_id = 2, .opcode = IBV_WR_RDMA_READ, .remote_offset = 8, .offset = 64);
	expect_run(client->send_cq, 1, 2, IBV_WC_SUCCESS);
	assert_memory_equal(client->buffer + 64, client->buffer, 64);
	assert_int_equal(try_destroy(dm), EBUSY);
}

static void device_memory_is_unsupported_where_the_kernel_has_none(void **state)
{
	struct ibv_context *context = open_ethernet(0);

	expect_refusal(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){ .length = 4096 }),
		       EOPNOTSUPP);
}

static void windows_of_both_types_are_allocated_where_the_kernel_has_them(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));

	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		if (!kernel_has("windows"))
			expect_refusal(ibv_alloc_mw(pd, type), EOPNOTSUPP);
		else
			assert_int_equal(own(ibv_alloc_mw(pd, type))->type, type);
	}
}

static void a_parent_domain_shares_the_keys_of_its_pd(void **state)
{
	struct endpoint *client = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct endpoint *server = prepare_endpoint(open_rnic(1), QP_OPTIONS());

	client->pd = alloc_parent_domain(client->pd);
	server->mr =
		own(ibv_reg_mr(alloc_parent_domain(server->pd), server->buffer, 4096, ALL_ACCESS));
	add_qp(client);
	add_qp(server);
	connect_endpoints(client, server);
	expect_traffic(client);
}

static void a_pd_is_busy_while_it_has_an_mr_or_a_parent_domain(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_mr *mr = own(ibv_reg_mr(pd, allocate(64), 64, 0));

	assert_int_equal(try_destroy(pd), EBUSY);
	destroy(mr);
	alloc_parent_domain(pd);
	assert_int_equal(try_destroy(pd), EBUSY);
}

/* The kernel knows nothing of a parent domain, so only the provider can keep its PD from going. */
static void a_parent_domain_that_is_freed_before_its_qp_keeps_its_pd_busy(void **state)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_pd *pd = endpoint->pd;

	destroy(endpoint->mr);
	endpoint->pd = alloc_parent_domain(pd);
	add_qp(endpoint);
	destroy(endpoint->pd);
	assert_int_equal(try_destroy(pd), EBUSY);
	destroy(endpoint->qp);
	destroy(pd);
}

static void a_thread_domain_is_busy_while_it_has_a_parent_domain(void **state)
{
	struct ibv_context *context = open_rnic(0);
	struct ibv_parent_domain_init_attr attr = {
		.pd = own(ibv_alloc_pd(context)),
		.td = own(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 })),
	};

	own(ibv_alloc_parent_domain(context, &attr));
	assert_int_equal(try_destroy(attr.td), EBUSY);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(an_mr_describes_the_memory_that_was_registered),
		TEST(an_mr_is_reached_at_the_address_chosen_for_it),
		TEST(what_the_kernel_refuses_to_register_keeps_its_errno),
		TEST(a_dmabuf_is_written_through_its_mr),
		TEST(device_memory_keeps_what_is_written_through_its_mr),
		TEST(device_memory_is_unsupported_where_the_kernel_has_none),
		TEST(windows_of_both_types_are_allocated_where_the_kernel_has_them),
		TEST(a_parent_domain_shares_the_keys_of_its_pd),
		TEST(a_pd_is_busy_while_it_has_an_mr_or_a_parent_domain),
		TEST(a_parent_domain_that_is_freed_before_its_qp_keeps_its_pd_busy),
		TEST(a_thread_domain_is_busy_while_it_has_a_parent_domain),
	};

	return RUN(tests, argv);
}
