// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sizes and attributes that cannot be right get a clear errno, and change nothing. */
#include <limits.h>

#include "support/frames.h"
#include "support/raw.h"
#include "support/wire_format.h"

#define UNKNOWN_BIT (1u << 30)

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

static void expect_cq_attributes_checked(struct ibv_context *context, struct ibv_pd *foreign)
{
	const uint32_t with_domain = IBV_CQ_INIT_ATTR_MASK_PD;
	const struct {
		int error;
		struct ibv_cq_init_attr_ex attr;
	} cases[] = {
		{ EINVAL, { .comp_mask = UNKNOWN_BIT } },
		{ EINVAL, { .comp_mask = with_domain } },
		{ EINVAL,
		  { .comp_mask = with_domain, .parent_domain = own(ibv_alloc_pd(context)) } },
		{ EINVAL, { .comp_mask = with_domain, .parent_domain = foreign } },
		{ EOPNOTSUPP,
		  { .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		    .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN } },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct ibv_cq_init_attr_ex attr = cases[i].attr;

		attr.cqe = 16;
		expect_refusal(ibv_create_cq_ex(context, &attr), cases[i].error);
	}
}

static void a_cq_takes_only_known_flags_and_a_parent_domain_of_its_context(void **state)
{
	struct ibv_pd *foreign = open_port_like_dpdk(0, 1)->domain;

	expect_cq_attributes_checked(open_rnic(0), foreign);
	expect_cq_attributes_checked(open_port_like_dpdk(0, 1)->context, foreign);
}

static void an_ethernet_cq_grows_only_within_its_ring(void **state)
{
	struct ibv_cq *cq = create_cq(open_port_like_dpdk(0, 1)->context, 16);
	int entries = (int)(standin_cq_queue(cq).size / CQE_BYTES);

	assert_int_equal(ibv_resize_cq(cq, entries + 1), EOPNOTSUPP);
	assert_int_equal(cq->cqe, 16);
	assert_int_equal(ibv_resize_cq(cq, entries), 0);
	assert_int_equal(cq->cqe, entries);
}

static struct ibv_cq_ex *create_extended_cq(struct ibv_context *context)
{
	struct ibv_cq_ex *cq =
		ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){ .cqe = 64 });

	own(ibv_cq_ex_to_cq(cq));
	return cq;
}

/* The CQ is about to get the completion of that request. */
static void expect_bad_polls_take_nothing(struct ibv_cq_ex *cq, uint64_t wr_id)
{
	struct ibv_wc wc;

	run_device();
	assert_int_equal(ibv_poll_cq(ibv_cq_ex_to_cq(cq), 0, &wc), 0);
	assert_int_equal(ibv_poll_cq(ibv_cq_ex_to_cq(cq), -1, &wc), -EINVAL);
	assert_int_equal(ibv_poll_cq(ibv_cq_ex_to_cq(cq), INT_MIN, &wc), -EINVAL);
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ .comp_mask = 1 }), EINVAL);
	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), 0);
	assert_int_equal(cq->wr_id, wr_id);
	assert_int_equal(cq->status, IBV_WC_SUCCESS);
	ibv_end_poll(cq);
}

static void a_poll_with_a_negative_count_or_a_comp_mask_takes_nothing_of_an_rdma_cq(void **state)
{
	struct endpoint *server = prepare_endpoint(open_rnic(1), QP_OPTIONS());
	struct ibv_cq_ex *cq = create_extended_cq(server->context);

	server->recv_cq = ibv_cq_ex_to_cq(cq);
	add_qp(server);
	connect_endpoints(create_endpoint(0), server);
	post_recv(server, .wr_id = 7);
	post_send(server->peer);
	expect_bad_polls_take_nothing(cq, 7);
}

static void
a_poll_with_a_negative_count_or_a_comp_mask_takes_nothing_of_an_ethernet_cq(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_cq_ex *cq = create_extended_cq(port->context);
	struct ibv_qp_init_attr attr = raw_qp_attr(ibv_cq_ex_to_cq(cq), 64, 1);
	struct ibv_qp *qp = own(ibv_create_qp(port->domain, &attr));
	struct frame frame = make_frame(.to_adapter = 1);
	struct ibv_sge sge = { (uintptr_t)port->buffer, frame.length, port->mr->lkey };
	struct ibv_send_wr *bad, wr = { .wr_id = 7,
					.sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.send_flags = IBV_SEND_SIGNALED };

	start_raw_qp(qp);
	memcpy(port->buffer, frame.bytes, frame.length);
	assert_int_equal(ibv_post_send(qp, &wr, &bad), 0);
	expect_bad_polls_take_nothing(cq, 7);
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

static void a_wq_takes_only_its_one_type_and_flag_and_objects_of_its_context(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1), *other = open_port_like_dpdk(0, 1);
	struct ibv_cq *cq = create_cq(port->context, 64);
	struct ibv_pd *pd = port->domain;
	const struct {
		int error;
		struct ibv_wq_init_attr attr;
	} cases[] = {
		{ EINVAL, { .pd = pd, .cq = cq, .wq_type = IBV_WQT_RQ + 1 } },
		{ EINVAL, { .pd = pd, .cq = cq, .comp_mask = UNKNOWN_BIT } },
		{ EINVAL, { .pd = pd } },
		{ EINVAL, { .cq = cq } },
		{ EINVAL, { .pd = other->domain, .cq = cq } },
		{ EINVAL, { .pd = pd, .cq = create_cq(other->context, 64) } },
		{ EOPNOTSUPP,
		  { .pd = pd,
		    .cq = cq,
		    .comp_mask = IBV_WQ_INIT_ATTR_FLAGS,
		    .create_flags = IBV_WQ_FLAGS_SCATTER_FCS } },
	};
	struct ibv_wq_init_attr attr;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		attr = cases[i].attr;
		attr.max_wr = attr.max_sge = 1;
		expect_refusal(ibv_create_wq(port->context, &attr), cases[i].error);
	}
	assert_int_equal(port->allocator->live, 1);
	attr.create_flags = IBV_WQ_FLAGS_CVLAN_STRIPPING;
	own(ibv_create_wq(port->context, &attr));
}

static void a_modify_that_would_change_the_flags_of_a_wq_changes_nothing(void **state)
{
	struct ibv_wq *wq = create_wq(open_port_like_dpdk(0, 1), 64, 1);
	struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_FLAGS | IBV_WQ_ATTR_STATE,
				    .wq_state = IBV_WQS_RDY,
				    .flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING };

	assert_int_equal(ibv_modify_wq(wq, &attr), EOPNOTSUPP);
	attr.flags = attr.flags_mask = IBV_WQ_FLAGS_SCATTER_FCS;
	assert_int_equal(ibv_modify_wq(wq, &attr), EOPNOTSUPP);
	assert_int_equal(wq->state, IBV_WQS_RESET);
	attr.flags = attr.flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING;
	assert_int_equal(ibv_modify_wq(wq, &attr), 0);
	assert_int_equal(wq->state, IBV_WQS_RDY);
}

static void an_rss_table_takes_only_wqs_of_its_context(void **state)
{
	struct ibv_wq *wqs[2] = { create_wq(open_port_like_dpdk(0, 1), 64, 1) };

	expect_refusal(try_create_table(wqs, 1), EINVAL);
	wqs[1] = create_wq(open_port_like_dpdk(0, 1), 64, 1);
	expect_refusal(try_create_table(wqs, 1), EINVAL);
}

static void an_rss_qp_with_a_queue_of_its_own_is_refused(void **state)
{
	static const struct ibv_qp_cap caps[] = { { .max_recv_wr = 1 },
						  { .max_recv_sge = 1 },
						  { .max_send_wr = 1 } };
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_rwq_ind_table *table = own(try_create_table(&wq, 0));
	struct ibv_qp_init_attr_ex attr = rss_qp_attr(port, table);

	create_raw_qp(port, 64, 1);
	for (size_t i = 0; i < COUNT_OF(caps); i++) {
		attr.cap = caps[i];
		expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
	}
	attr = rss_qp_attr(port, table);
	attr.recv_cq = wq->cq;
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
	create_rss_qp(port, table);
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

static void an_rc_qp_takes_no_flags_no_offloads_and_only_a_pd_of_its_context(void **state)
{
	/* Given no bit but that of the PD, libibverbs would not call the extended verb. */
	const uint32_t mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
			      IBV_QP_INIT_ATTR_MAX_TSO_HEADER;
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_pd *pd = endpoint->pd;
	const struct {
		int error;
		struct ibv_qp_init_attr_ex attr;
	} cases[] = {
		{ EOPNOTSUPP, { .pd = pd, .comp_mask = mask | UNKNOWN_BIT } },
		{ EOPNOTSUPP, { .pd = pd, .comp_mask = mask | IBV_QP_INIT_ATTR_XRCD } },
		{ EOPNOTSUPP, { .pd = pd, .comp_mask = mask | IBV_QP_INIT_ATTR_RX_HASH } },
		{ EOPNOTSUPP, { .pd = pd, .comp_mask = mask, .max_tso_header = 64 } },
		{ EOPNOTSUPP,
		  { .pd = pd, .comp_mask = mask, .create_flags = IBV_QP_CREATE_SCATTER_FCS } },
		{ EINVAL, { .pd = pd, .comp_mask = mask & ~IBV_QP_INIT_ATTR_PD } },
		{ EINVAL, { .pd = own(ibv_alloc_pd(open_rnic(0))), .comp_mask = mask } },
		{ EINVAL, { .comp_mask = mask } },
	};
	struct ibv_qp_init_attr plain = qp_init_attr(endpoint);
	struct ibv_qp_init_attr_ex attr;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		attr = cases[i].attr;
		memcpy(&attr, &plain, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
		expect_refusal(ibv_create_qp_ex(endpoint->context, &attr), cases[i].error);
	}
	attr.pd = pd;
	own(ibv_create_qp_ex(endpoint->context, &attr));
}

static void a_modify_with_a_rate_limit_is_unsupported_and_changes_nothing(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR, .rate_limit = 1000 };

	assert_int_equal(ibv_modify_qp(client->qp, &attr, IBV_QP_STATE | IBV_QP_RATE_LIMIT),
			 EOPNOTSUPP);
	expect_traffic(client);
}

static void a_tso_header_has_at_most_255_bytes(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_cq *cq = create_cq(port->context, 64);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 64, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_MAX_TSO_HEADER,
		.pd = port->domain,
		.max_tso_header = 256,
	};

	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
	attr.max_tso_header = 255;
	own(ibv_create_qp_ex(port->context, &attr));
}

static void a_raw_qp_enters_init_only_on_the_port_of_its_domain(void **state)
{
	struct ibv_qp *qp = create_raw_qp(open_port_like_dpdk(0, 2), 64, 1);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 2 };

	assert_int_equal(try_move_raw_qp(qp, IBV_QPS_INIT), EINVAL);
	assert_int_equal(qp->state, IBV_QPS_RESET);
	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT), 0);
}

static void where_one_device_has_both_kinds_of_cq_each_serves_only_its_own_queues(void **state)
{
	struct ibv_qp_init_attr raw, rc;
	struct raw_port *port;

	skip_if(kernel_has("ethernet-device"), "each kind has a device of its own");
	port = open_port_like_dpdk(0, 1);
	raw = raw_qp_attr(create_cq(port->context, 64), 64, 1);
	use_allocator(port->context, NULL);
	raw.recv_cq = create_cq(port->context, 64);
	raw.cap.max_recv_wr = raw.cap.max_recv_sge = 1;

	rc = raw;
	rc.qp_type = IBV_QPT_RC;
	expect_refusal(ibv_create_qp(port->pd, &rc), EINVAL);
	rc.send_cq = raw.recv_cq;
	rc.recv_cq = raw.send_cq;
	expect_refusal(ibv_create_qp(port->pd, &rc), EINVAL);
	assert_int_equal(try_move_raw_qp(own(ibv_create_qp(port->domain, &raw)), IBV_QPS_INIT),
			 EINVAL);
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

static void *take_nothing(struct ibv_pd *pd, void *opaque, size_t size, size_t alignment,
			  uint64_t type)
{
	return NULL;
}

static void give_back_nothing(struct ibv_pd *pd, void *opaque, void *start, uint64_t type)
{
}

/* The teardown could free neither the PD nor the thread domain if a refusal had kept hold of it. */
static void a_domain_with_an_unknown_attribute_or_half_an_allocator_is_refused(void **state)
{
	struct ibv_context *context = open_rnic(0);
	struct ibv_parent_domain_init_attr attr = {
		.pd = own(ibv_alloc_pd(context)),
		.td = own(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 })),
		.comp_mask = UNKNOWN_BIT,
	};

	expect_refusal(ibv_alloc_td(context, &(struct ibv_td_init_attr){ .comp_mask = 1 }), EINVAL);
	expect_refusal(ibv_alloc_parent_domain(context, &attr), EINVAL);
	attr.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	attr.alloc = take_nothing;
	expect_refusal(ibv_alloc_parent_domain(context, &attr), EINVAL);
	attr.alloc = NULL;
	attr.free = give_back_nothing;
	expect_refusal(ibv_alloc_parent_domain(context, &attr), EINVAL);
	attr.alloc = take_nothing;
	own(ibv_alloc_parent_domain(context, &attr));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cq_of_negative_or_overflowing_size_is_refused),
		TEST(max_cqe_binds_an_ethernet_cq_but_not_that_of_an_rnic),
		TEST(a_completion_vector_that_does_not_exist_is_refused),
		TEST(a_cq_takes_only_known_flags_and_a_parent_domain_of_its_context),
		TEST(an_ethernet_cq_grows_only_within_its_ring),
		TEST(a_poll_with_a_negative_count_or_a_comp_mask_takes_nothing_of_an_rdma_cq),
		TEST(a_poll_with_a_negative_count_or_a_comp_mask_takes_nothing_of_an_ethernet_cq),
		TEST(each_cap_of_an_rc_qp_is_limited),
		TEST(each_cap_of_a_raw_qp_is_limited),
		TEST(each_cap_of_a_wq_is_limited),
		TEST(a_wq_takes_only_its_one_type_and_flag_and_objects_of_its_context),
		TEST(a_modify_that_would_change_the_flags_of_a_wq_changes_nothing),
		TEST(an_rss_table_takes_only_wqs_of_its_context),
		TEST(an_rss_qp_with_a_queue_of_its_own_is_refused),
		TEST(an_rss_table_has_at_most_64_entries),
		TEST(a_bad_rss_key_or_function_is_refused_and_leaves_the_table_usable),
		TEST(a_port_that_does_not_exist_is_refused_even_if_its_low_bits_do),
		TEST(an_ethernet_cq_serves_one_queue_once),
		TEST(a_qp_needs_cqs_of_its_own_context),
		TEST(a_qp_of_a_type_that_the_device_lacks_is_unsupported),
		TEST(an_rc_qp_takes_no_flags_no_offloads_and_only_a_pd_of_its_context),
		TEST(a_modify_with_a_rate_limit_is_unsupported_and_changes_nothing),
		TEST(a_tso_header_has_at_most_255_bytes),
		TEST(a_raw_qp_enters_init_only_on_the_port_of_its_domain),
		TEST(where_one_device_has_both_kinds_of_cq_each_serves_only_its_own_queues),
		TEST(a_parent_domain_needs_a_pd_of_its_own_context),
		TEST(a_domain_with_an_unknown_attribute_or_half_an_allocator_is_refused),
	};

	return RUN(tests, argv);
}
