// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Rings from the application: by manadv's allocators, and by those of a parent domain. */
#include <unistd.h>

#include <infiniband/manadv.h>
#include <rdma/ib_user_ioctl_verbs.h>

#include "support/connection.h"
#include "support/raw.h"

static void expect_cleared(const struct allocator *allocator, struct standin_queue ring)
{
	assert_true(allocator_made(allocator, ring.buffer, ring.size));
	for (uint32_t i = 0; i < ring.size; i++)
		assert_int_equal(ring.buffer[i], 0);
}

static void a_dirty_ring_is_cleared_before_use(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp *qp = create_raw_qp(port, 100, 2);

	expect_cleared(port->allocator, standin_qp_queue(qp, STANDIN_REQUESTER_SQ));
	expect_cleared(port->allocator, standin_cq_queue(qp->send_cq));
	expect_cleared(port->allocator, standin_wq_queue(create_wq(port, 100, 1)));
}

static void expect_rings_go_home_after_change_to(struct allocator *next)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp *qp = create_raw_qp(port, 64, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_cq *send_cq = qp->send_cq, *recv_cq = wq->cq;

	assert_int_equal(port->allocator->live, 4);
	use_allocator(port->context, next);
	destroy(qp);
	destroy(wq);
	destroy(send_cq);
	destroy(recv_cq);
	assert_int_equal(port->allocator->live, 0);
}

static void a_ring_goes_back_to_its_maker_after_the_allocators_are_replaced(void **state)
{
	expect_rings_go_home_after_change_to(create_allocator());
}

static void a_ring_goes_back_to_its_maker_after_the_allocators_are_unset(void **state)
{
	expect_rings_go_home_after_change_to(NULL);
}

static void a_ring_of_the_provider_never_goes_to_allocators_that_were_set_later(void **state)
{
	struct allocator *allocator = create_allocator();
	struct ibv_context *context = open_ethernet(0);
	struct ibv_cq *cq = create_cq(context, 64);

	use_allocator(context, allocator);
	destroy(cq);
	assert_int_equal(allocator->calls, 0);
}

static void allocators_are_in_force_only_with_both_callbacks(void **state)
{
	struct allocator *allocator = create_allocator();
	struct ibv_context *context = open_ethernet(0);
	struct manadv_ctx_allocators half = { .alloc = allocator_take, .data = allocator };

	assert_int_equal(manadv_set_context_attr(context, MANADV_CTX_ATTR_BUF_ALLOCATORS, &half),
			 0);
	create_cq(context, 64);
	assert_int_equal(allocator->calls, 0);
}

static void expect_each_raw_queue_refused(struct raw_port *port, struct ibv_cq *cq, int error,
					  bool by_failing)
{
	struct ibv_qp_init_attr qp = raw_qp_attr(cq, 64, 1);
	struct ibv_wq_init_attr wq = wq_attr(port, cq, 64, 1);
	struct allocator *allocator = create_allocator();

	use_allocator(port->context, allocator);
	allocator->misalignment = by_failing ? 0 : 64;
	allocator->failing_call = by_failing;
	expect_refusal(ibv_create_cq(port->context, 64, NULL, NULL, 0), error);
	allocator->calls = 0;
	expect_refusal(ibv_create_qp(port->domain, &qp), error);
	allocator->calls = 0;
	expect_refusal(ibv_create_wq(port->context, &wq), error);
	assert_int_equal(allocator->live, 0);
}

static void an_allocator_with_no_memory_gives_enomem(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);

	expect_each_raw_queue_refused(port, create_cq(port->context, 64), ENOMEM, true);
}

static void a_misaligned_ring_is_refused_and_given_back(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);

	expect_each_raw_queue_refused(port, create_cq(port->context, 64), EINVAL, false);
}

static void on_an_rnic_a_cq_from_the_allocators_serves_an_rc_qp(void **state)
{
	struct allocator *allocator = create_allocator();
	struct ibv_context *context = open_rnic(0);
	struct endpoint *client;

	skip_if(!kernel_has("cq-kind-by-device"),
		"on this kernel allocators make a CQ one for Ethernet");
	use_allocator(context, allocator);
	client = prepare_endpoint(context, QP_OPTIONS());
	add_qp(client);
	assert_int_equal(allocator->live, 2);
	connect_endpoints(client, create_endpoint(1));
	expect_traffic(client);
	expect_traffic(client->peer);
}

static void *take_for_domain(struct ibv_pd *pd, void *allocator, size_t size, size_t alignment,
			     uint64_t resource_type)
{
	assert_int_equal(getpagesize() % alignment, 0);
	assert_int_equal(resource_type >> 32, RDMA_DRIVER_MANA);
	return allocator ? allocator_take(size, allocator) : IBV_ALLOCATOR_USE_DEFAULT;
}

static void give_back_for_domain(struct ibv_pd *pd, void *allocator, void *start,
				 uint64_t resource_type)
{
	assert_non_null(allocator);
	allocator_give_back(start, allocator);
}

/* With no allocator, the callback leaves every buffer to the provider. */
static struct endpoint *prepare_endpoint_in_domain(struct allocator *allocator)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS(.inline_bytes = 64));
	struct ibv_parent_domain_init_attr attr = {
		.pd = endpoint->pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = take_for_domain,
		.free = give_back_for_domain,
		.pd_context = allocator,
	};

	endpoint->pd = own(ibv_alloc_parent_domain(endpoint->context, &attr));
	return endpoint;
}

static void a_parent_domain_supplies_the_rings_of_its_qps_and_cqs(void **state)
{
	struct allocator *allocator = create_allocator();
	struct endpoint *client = prepare_endpoint_in_domain(allocator);
	struct ibv_cq_init_attr_ex attr = { .cqe = 16,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
					    .parent_domain = client->pd };

	client->send_cq = own(ibv_cq_ex_to_cq(ibv_create_cq_ex(client->context, &attr)));
	add_qp(client);
	expect_cleared(allocator, standin_cq_queue(client->send_cq));
	expect_cleared(allocator, standin_qp_queue(client->qp, STANDIN_RESPONDER_RQ));
	assert_true(allocator_made(
		allocator, standin_qp_queue(client->qp, STANDIN_REQUESTER_SQ).buffer, 4096));
	connect_endpoints(client, create_endpoint(1));
	expect_traffic(client);

	destroy(client->qp);
	destroy(client->send_cq);
	assert_int_equal(allocator->live, 0);
}

static void a_parent_domain_may_leave_a_buffer_to_the_provider(void **state)
{
	struct endpoint *client = prepare_endpoint_in_domain(NULL);

	add_qp(client);
	connect_endpoints(client, create_endpoint(1));
	expect_traffic(client);
}

static void a_qp_gives_back_its_buffers_whichever_of_them_is_denied(void **state)
{
	struct allocator *allocator = create_allocator();
	struct endpoint *endpoint = prepare_endpoint_in_domain(allocator);
	struct ibv_qp_init_attr attr = qp_init_attr(endpoint);
	unsigned int buffers;

	add_qp(endpoint);
	destroy(endpoint->qp);
	buffers = allocator->calls;
	assert_int_not_equal(buffers, 0);
	for (unsigned int nth = 1; nth <= buffers; nth++) {
		allocator->failing_call = allocator->calls + nth;
		expect_refusal(ibv_create_qp(endpoint->pd, &attr), ENOMEM);
		assert_int_equal(allocator->live, 0);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_dirty_ring_is_cleared_before_use),
		TEST(a_ring_goes_back_to_its_maker_after_the_allocators_are_replaced),
		TEST(a_ring_goes_back_to_its_maker_after_the_allocators_are_unset),
		TEST(a_ring_of_the_provider_never_goes_to_allocators_that_were_set_later),
		TEST(allocators_are_in_force_only_with_both_callbacks),
		TEST(an_allocator_with_no_memory_gives_enomem),
		TEST(a_misaligned_ring_is_refused_and_given_back),
		TEST(on_an_rnic_a_cq_from_the_allocators_serves_an_rc_qp),
		TEST(a_parent_domain_supplies_the_rings_of_its_qps_and_cqs),
		TEST(a_parent_domain_may_leave_a_buffer_to_the_provider),
		TEST(a_qp_gives_back_its_buffers_whichever_of_them_is_denied),
	};

	return RUN(tests, argv);
}
