// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sizes and attributes that cannot be right get a clear errno, and change nothing. */
#include <limits.h>

#include "support/connection.h"
#include "support/raw.h"

/* Just over each limit; then numbers that are negative as an int, or overflow as a size. */
#define TOO_BIG(limit)                                                                         \
	{                                                                                      \
		(limit) + 1, 1u << 26, 1u << 27, (1u << 28) + 1, INT_MAX, 1u << 31, UINT32_MAX \
	}
static const uint32_t bad_requests[] = TOO_BIG(2048);
static const uint32_t bad_sges[] = TOO_BIG(30);
static const uint32_t bad_inline[] = TOO_BIG(4096);

static void a_cq_of_negative_or_overflowing_size_is_refused(void **state)
{
	static const int sizes[] = { -1, INT_MIN, 1 << 26, (1 << 26) + 64, INT_MAX };
	struct ibv_context *contexts[] = { open_rnic(0), open_port_like_dpdk(0, 1)->context };

	for (size_t i = 0; i < COUNT_OF(contexts); i++) {
		for (size_t j = 0; j < COUNT_OF(sizes); j++) {
			struct ibv_cq_init_attr_ex attr = { .cqe = sizes[j] };

			expect_refusal(ibv_create_cq(contexts[i], sizes[j], NULL, NULL, 0), EINVAL);
			expect_refusal(ibv_create_cq_ex(contexts[i], &attr), EINVAL);
		}
	}
}

static void max_cqe_binds_an_ethernet_cq_but_not_that_of_an_rnic(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);

	assert_true(create_cq(port->context, 2048)->cqe >= 2048);
	expect_refusal(ibv_create_cq(port->context, 2049, NULL, NULL, 0), EINVAL);
	assert_true(create_cq(open_rnic(0), 4096)->cqe >= 4096);
}

static void a_completion_vector_that_does_not_exist_is_refused(void **state)
{
	struct ibv_context *context = open_rnic(0);

	expect_refusal(ibv_create_cq(context, 16, NULL, NULL, -1), EINVAL);
	expect_refusal(ibv_create_cq(context, 16, NULL, NULL, context->num_comp_vectors), EINVAL);
	own(ibv_create_cq(context, 16, NULL, NULL, context->num_comp_vectors - 1));
}

static void expect_caps_refused(struct ibv_pd *pd, struct ibv_qp_init_attr attr,
				struct ibv_qp_cap cap)
{
	attr.cap = cap;
	expect_refusal(ibv_create_qp(pd, &attr), EINVAL);
	assert_memory_equal(&attr.cap, &cap, sizeof(cap));
}

static void expect_each_cap_limited(struct ibv_pd *pd, struct ibv_qp_init_attr attr)
{
	for (size_t i = 0; i < COUNT_OF(bad_requests); i++) {
		expect_caps_refused(pd, attr, (struct ibv_qp_cap){ bad_requests[i], 1, 1, 1, 0 });
		expect_caps_refused(pd, attr, (struct ibv_qp_cap){ 1, bad_requests[i], 1, 1, 0 });
		expect_caps_refused(pd, attr, (struct ibv_qp_cap){ 1, 1, bad_sges[i], 1, 0 });
		expect_caps_refused(pd, attr, (struct ibv_qp_cap){ 1, 1, 1, bad_sges[i], 0 });
		expect_caps_refused(pd, attr, (struct ibv_qp_cap){ 1, 1, 1, 1, bad_inline[i] });
	}
	expect_caps_refused(pd, attr, (struct ibv_qp_cap){ 1, 1, 1, MAX_SGE + 1, 0 });
}

static void each_cap_of_an_rc_qp_is_limited(void **state)
{
	struct endpoint *endpoint = create_endpoint(0);

	expect_each_cap_limited(endpoint->pd, qp_init_attr(endpoint));
	/* max_sge is the limit of receives. A send WQE has room for 29. */
	expect_caps_refused(endpoint->pd, qp_init_attr(endpoint),
			    (struct ibv_qp_cap){ 1, 1, 30, 1, 0 });
}

static void each_cap_of_a_raw_qp_is_limited(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(port->context, 64), 64, 1);

	attr.recv_cq = create_cq(port->context, 64);
	expect_each_cap_limited(port->domain, attr);
	assert_int_equal(port->allocator->live, 2);
	own(ibv_create_qp(port->domain, &attr));
}

static void each_cap_of_a_wq_is_limited(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_cq *cq = create_cq(port->context, 64);
	struct ibv_wq_init_attr attr;

	for (size_t i = 0; i < COUNT_OF(bad_requests); i++) {
		attr = wq_attr(port, cq, bad_requests[i], 1);
		expect_refusal(ibv_create_wq(port->context, &attr), EINVAL);
		attr = wq_attr(port, cq, 64, i ? bad_sges[i] : MAX_SGE + 1);
		expect_refusal(ibv_create_wq(port->context, &attr), EINVAL);
	}
	assert_int_equal(port->allocator->live, 1);
}

static void an_rss_table_has_at_most_64_entries(void **state)
{
	static const uint32_t too_long[] = { 7, 13, 31, 32, UINT32_MAX };
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_wq *wqs[64];

	create_raw_qp(port, 64, 1);
	for (size_t i = 0; i < COUNT_OF(wqs); i++)
		wqs[i] = create_wq(port, 64, 1);
	for (size_t i = 0; i < COUNT_OF(too_long); i++)
		expect_refusal(try_create_table(wqs, too_long[i]), EINVAL);
	create_rss_qp(port, own(try_create_table(wqs, 6)));
}

static void a_bad_rss_key_or_function_is_refused_and_leaves_the_table_usable(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_rwq_ind_table *table = own(try_create_table(&wq, 0));
	struct ibv_qp_init_attr_ex attr = rss_qp_attr(port, table);

	create_raw_qp(port, 64, 1);
	attr.rx_hash_conf.rx_hash_key_len = HASH_KEY_BYTES + 1;
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
	attr.rx_hash_conf.rx_hash_key_len = UINT8_MAX;
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);

	attr = rss_qp_attr(port, table);
	attr.rx_hash_conf.rx_hash_key = NULL;
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);

	attr = rss_qp_attr(port, table);
	attr.rx_hash_conf.rx_hash_function = 2;
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);

	attr = rss_qp_attr(port, NULL);
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
	create_rss_qp(port, table);
}

static void a_port_that_does_not_exist_is_refused_even_if_its_low_bits_do(void **state)
{
	static const uintptr_t numbers[] = { 3, 0x101, 0x100000001 };
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(port->context, 64), 64, 1);

	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		struct ibv_pd *domain = own(try_alloc_port_domain(port->pd, numbers[i]));

		expect_refusal(ibv_create_qp(domain, &attr), EINVAL);
	}
}

static void an_ethernet_cq_serves_one_queue_once(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp *first = create_raw_qp(port, 64, 1);
	struct ibv_qp_init_attr attr = raw_qp_attr(first->send_cq, 64, 1);

	expect_refusal(ibv_create_qp(port->domain, &attr), EINVAL);
	destroy(first);
	expect_refusal(ibv_create_qp(port->domain, &attr), EINVAL);
}

static void a_qp_needs_cqs_of_its_own_context(void **state)
{
	struct endpoint *endpoint = create_endpoint(0);
	struct endpoint *other = create_endpoint(0);
	struct ibv_qp_init_attr attr = qp_init_attr(endpoint);

	attr.recv_cq = NULL;
	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EINVAL);
	/* Its handle is also that of a CQ of this context, so the kernel would take it. */
	attr.recv_cq = other->recv_cq;
	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EINVAL);
	attr = qp_init_attr(endpoint);
	attr.send_cq = NULL;
	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EINVAL);
}

static void a_qp_of_a_type_that_the_device_lacks_is_unsupported(void **state)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_UD, IBV_QPT_XRC_SEND, IBV_QPT_DRIVER };
	struct endpoint *rnic = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct endpoint *ethernet = prepare_endpoint(open_ethernet(0), QP_OPTIONS());
	struct ibv_qp_init_attr attr = qp_init_attr(rnic);

	for (size_t i = 0; i < COUNT_OF(types); i++) {
		attr.qp_type = types[i];
		expect_refusal(ibv_create_qp(rnic->pd, &attr), EOPNOTSUPP);
	}
	attr.qp_type = IBV_QPT_UC;
	if (!kernel_has("uc"))
		expect_refusal(ibv_create_qp(rnic->pd, &attr), EOPNOTSUPP);
	attr.qp_type = IBV_QPT_RAW_PACKET;
	if (kernel_has("cq-kind-by-device"))
		expect_refusal(ibv_create_qp(rnic->pd, &attr), EOPNOTSUPP);
	attr = qp_init_attr(ethernet);
	if (kernel_has("ethernet-device"))
		expect_refusal(ibv_create_qp(ethernet->pd, &attr), EOPNOTSUPP);
}

static void a_parent_domain_needs_a_pd_of_its_own_context(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_context *other = open_ethernet(0);

	expect_refusal(
		ibv_alloc_parent_domain(port->context, &(struct ibv_parent_domain_init_attr){ 0 }),
		EINVAL);
	expect_refusal(ibv_alloc_parent_domain(
			       other, &(struct ibv_parent_domain_init_attr){ .pd = port->pd }),
		       EINVAL);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cq_of_negative_or_overflowing_size_is_refused),
		TEST(max_cqe_binds_an_ethernet_cq_but_not_that_of_an_rnic),
		TEST(a_completion_vector_that_does_not_exist_is_refused),
		TEST(each_cap_of_an_rc_qp_is_limited),
		TEST(each_cap_of_a_raw_qp_is_limited),
		TEST(each_cap_of_a_wq_is_limited),
		TEST(an_rss_table_has_at_most_64_entries),
		TEST(a_bad_rss_key_or_function_is_refused_and_leaves_the_table_usable),
		TEST(a_port_that_does_not_exist_is_refused_even_if_its_low_bits_do),
		TEST(an_ethernet_cq_serves_one_queue_once),
		TEST(a_qp_needs_cqs_of_its_own_context),
		TEST(a_qp_of_a_type_that_the_device_lacks_is_unsupported),
		TEST(a_parent_domain_needs_a_pd_of_its_own_context),
	};

	return RUN(tests, argv);
}
