// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A verb that the device lacks fails at once with EOPNOTSUPP, and leaves everything usable. */
#include "suite.h"

static void a_ud_qp_is_created_or_gives_eopnotsupp(void)
{
	struct pair pair = open_pair();
	struct ibv_qp_init_attr_ex attr = end_init_attr(pair.near);
	struct ibv_qp *qp;

	attr.qp_type = IBV_QPT_UD;
	qp = ibv_create_qp_ex(adapter.context, &attr);
	if (qp)
		check_ok(ibv_destroy_qp(qp));
	else
		check_equal(errno, EOPNOTSUPP);
	expect_usable(pair);
}

static void an_srq_is_created_exactly_if_advertised(void)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(adapter.pd, &attr);

	check_equal(srq != NULL, adapter.device.max_srq > 0);
	if (srq)
		check_ok(ibv_destroy_srq(srq));
	else
		check_equal(errno, EOPNOTSUPP);
}

static void an_address_handle_is_created_exactly_if_advertised(void)
{
	struct ibv_qp_attr attr = attributes_for(unconnected_pair().near, IBV_QPS_RTR);
	struct ibv_ah *ah = ibv_create_ah(adapter.pd, &attr.ah_attr);

	check_equal(ah != NULL, adapter.device.max_ah > 0);
	if (ah)
		check_ok(ibv_destroy_ah(ah));
	else
		check_equal(errno, EOPNOTSUPP);
}

static void check_opcodes_unsupported(const enum ibv_wr_opcode *opcodes, size_t count)
{
	struct pair pair = open_pair();

	for (size_t i = 0; i < count; i++) {
		struct ibv_send_wr *wr = sends(pair.near, .length = 8);
		struct ibv_send_wr *bad = NULL;

		wr->opcode = opcodes[i];
		check_refused(ibv_post_send(pair.near->qp, wr, &bad), EOPNOTSUPP);
		check(bad == wr);
	}
	expect_usable(pair);
}

static void skip_if_it_has_atomics(void)
{
	if (adapter.device.atomic_cap != IBV_ATOMIC_NONE)
		skip("the device has atomics");
}

static void an_atomic_request_gives_eopnotsupp(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_ATOMIC_CMP_AND_SWP,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };

	skip_if_it_has_atomics();
	check_opcodes_unsupported(opcodes, COUNT_OF(opcodes));
}

static void a_qp_that_asks_for_atomic_builders_gives_eopnotsupp(void)
{
	struct ibv_qp_init_attr_ex attr;

	skip_if_it_has_atomics();
	attr = end_init_attr(unconnected_pair(.features = USE_WR_API).near);
	attr.send_ops_flags |= IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	check(!ibv_create_qp_ex(adapter.context, &attr));
	check_equal(errno, EOPNOTSUPP);
}

static void skip_if_it_has_windows(void)
{
	if (adapter.device.max_mw)
		skip("the device has memory windows");
}

static void a_window_request_gives_eopnotsupp(void)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_BIND_MW, IBV_WR_LOCAL_INV };

	skip_if_it_has_windows();
	check_opcodes_unsupported(opcodes, COUNT_OF(opcodes));
}

static int release_window(void *window)
{
	return ibv_dealloc_mw(window);
}

static void binding_a_window_gives_eopnotsupp(void)
{
	struct ibv_mw *window;
	struct pair pair;

	skip_if_it_has_windows();
	pair = open_pair();
	window = ibv_alloc_mw(adapter.pd, IBV_MW_TYPE_1);
	if (window) {
		struct ibv_mw_bind bind = { .bind_info = { pair.near->mr, pair.near->self.buffer, 8,
							   IBV_ACCESS_REMOTE_READ } };

		defer(release_window, window);
		check_refused(ibv_bind_mw(pair.near->qp, window, &bind), EOPNOTSUPP);
	} else {
		check_equal(errno, EOPNOTSUPP);
	}
	expect_usable(pair);
}

static void multicast_and_flows_on_an_rc_qp_are_refused(void)
{
	struct pair pair = open_pair();
	struct ibv_flow_attr flow = { .size = sizeof(flow), .port = adapter.port_number };
	union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };

	check(ibv_attach_mcast(pair.near->qp, &group, 0) != 0);
	check(ibv_detach_mcast(pair.near->qp, &group, 0) != 0);
	check(!ibv_create_flow(pair.near->qp, &flow));
	expect_usable(pair);
}

static void a_refused_reregistration_leaves_the_region_usable(void)
{
	struct pair pair = open_pair();

	/* No device grants remote writes without local ones. */
	check(ibv_rereg_mr(pair.near->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			   IBV_ACCESS_REMOTE_WRITE) != 0);
	check(errno == EINVAL || errno == EOPNOTSUPP);
	expect_usable(pair);
}

const struct test_case unsupported_cases[] = {
	CASE(a_ud_qp_is_created_or_gives_eopnotsupp),
	CASE(an_srq_is_created_exactly_if_advertised),
	CASE(an_address_handle_is_created_exactly_if_advertised),
	CASE(an_atomic_request_gives_eopnotsupp),
	CASE(a_qp_that_asks_for_atomic_builders_gives_eopnotsupp),
	CASE(a_window_request_gives_eopnotsupp),
	CASE(binding_a_window_gives_eopnotsupp),
	CASE(multicast_and_flows_on_an_rc_qp_are_refused),
	CASE(a_refused_reregistration_leaves_the_region_usable),
	{},
};
