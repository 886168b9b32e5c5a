// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * No verb, on any kind of object, crashes. What needs the kernel is unsupported and harms nothing.
 */
#include "support/connection.h"
#include "support/raw.h"

static void expect_unsupported_on_context(struct ibv_context *context, struct ibv_pd *pd)
{
	struct ibv_ah_attr route = { .is_global = 1, .port_num = 1 };
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq_init_attr_ex srq_ex = { .attr = srq.attr,
					       .comp_mask = IBV_SRQ_INIT_ATTR_PD |
							    IBV_SRQ_INIT_ATTR_TYPE,
					       .srq_type = IBV_SRQT_XRC,
					       .pd = pd };
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_cq_init_attr_ex timed = { .cqe = 1,
					     .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };

	expect_refusal(ibv_create_ah(pd, &route), EOPNOTSUPP);
	expect_refusal(ibv_create_srq(pd, &srq), EOPNOTSUPP);
	expect_refusal(ibv_create_srq_ex(context, &srq_ex), EOPNOTSUPP);
	expect_refusal(ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr){ 0 }), EOPNOTSUPP);
	expect_refusal(ibv_open_qp(context, &(struct ibv_qp_open_attr){ 0 }), EOPNOTSUPP);
	expect_refusal(ibv_create_counters(context, &(struct ibv_counters_init_attr){ 0 }),
		       EOPNOTSUPP);
	expect_refusal(ibv_create_cq_ex(context, &timed), EOPNOTSUPP);
	expect_refusal(ibv_alloc_null_mr(pd), EOPNOTSUPP);
	expect_refusal(ibv_import_pd(context, pd->handle), EOPNOTSUPP);
	expect_refusal(ibv_import_mr(pd, 0), EOPNOTSUPP);
	expect_refusal(ibv_import_dm(context, 0), EOPNOTSUPP);
	assert_int_equal(ibv_query_rt_values_ex(context, &values), EOPNOTSUPP);
	assert_int_equal(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, NULL, 0), EOPNOTSUPP);
}

static void expect_unsupported_on_qp(struct ibv_qp *qp)
{
	struct ibv_flow_attr flow = { .size = sizeof(flow), .port = 1 };
	union ibv_gid group = { .raw = { 0xff } };

	expect_refusal(ibv_create_flow(qp, &flow), EOPNOTSUPP);
	assert_int_equal(ibv_attach_mcast(qp, &group, 0), EOPNOTSUPP);
	assert_int_equal(ibv_detach_mcast(qp, &group, 0), EOPNOTSUPP);
	assert_int_equal(ibv_query_ece(qp, &(struct ibv_ece){ 0 }), EOPNOTSUPP);
	assert_int_equal(ibv_set_ece(qp, &(struct ibv_ece){ .vendor_id = 1 }), EOPNOTSUPP);
	assert_int_equal(ibv_modify_qp_rate_limit(qp, &(struct ibv_qp_rate_limit_attr){ 0 }),
			 EOPNOTSUPP);
	assert_int_equal(ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0), 0);
	assert_null(ibv_qp_to_qp_ex(qp));
}

static void what_needs_the_kernel_is_unsupported_and_leaves_a_connection_working(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_modify_cq_attr moderation = { .attr_mask = IBV_CQ_ATTR_MODERATE };

	expect_unsupported_on_context(client->context, client->pd);
	expect_unsupported_on_qp(client->qp);
	assert_int_equal(ibv_modify_cq(client->send_cq, &moderation), EOPNOTSUPP);
	assert_int_not_equal(
		ibv_rereg_mr(client->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS), 0);
	assert_int_equal(errno, EOPNOTSUPP);
	expect_traffic(client);
}

static void windows_cannot_be_bound_and_device_memory_cannot_be_copied(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_mw_bind bind = { .bind_info = { client->mr, (uintptr_t)client->buffer, 64, 0 } };
	struct ibv_dm *dm;

	skip_if(on_6_12(), "Linux 6.12 has neither");
	assert_int_equal(
		ibv_bind_mw(client->qp, own(ibv_alloc_mw(client->pd, IBV_MW_TYPE_1)), &bind),
		EOPNOTSUPP);
	dm = own(ibv_alloc_dm(client->context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	assert_int_equal(ibv_memcpy_to_dm(dm, 0, client->buffer, 64), EOPNOTSUPP);
	assert_int_equal(ibv_memcpy_from_dm(client->buffer, dm, 0, 64), EOPNOTSUPP);
	expect_traffic(client);
}

static void exercise_cq(struct ibv_cq *cq)
{
	struct ibv_wc wcs[4];

	if (!cq)
		return;
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	assert_int_equal(ibv_resize_cq(cq, cq->cqe), 0);
	run_device();
	assert_in_range(ibv_poll_cq(cq, COUNT_OF(wcs), wcs), 0, COUNT_OF(wcs));
}

/* Whether a request is accepted depends on the QP, but a refusal must always name it. */
static void post_everything(struct ibv_qp *qp, const struct ibv_mr *mr)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, 64, mr->lkey };
	struct ibv_recv_wr recv = { .sg_list = &sge, .num_sge = 1 }, *bad_recv = NULL;
	int error = ibv_post_recv(qp, &recv, &bad_recv);

	assert_true(error >= 0);
	assert_ptr_equal(bad_recv, error ? &recv : NULL);
	for (int opcode = 0; opcode < 32; opcode++) {
		struct ibv_send_wr send = { .sg_list = &sge, .num_sge = 1, .opcode = opcode };
		struct ibv_send_wr *bad_send = NULL;

		error = ibv_post_send(qp, &send, &bad_send);
		assert_true(error >= 0);
		assert_ptr_equal(bad_send, error ? &send : NULL);
	}
}

static void exercise_qp(struct ibv_qp *qp, const struct ibv_mr *mr)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS,
						    IBV_QPS_SQD,  IBV_QPS_ERR, IBV_QPS_RESET };

	expect_unsupported_on_qp(qp);
	for (size_t i = 0; i < COUNT_OF(states); i++) {
		struct ibv_qp_attr attr = { .qp_state = states[i], .port_num = 1 };
		int mask = IBV_QP_STATE | (states[i] == IBV_QPS_INIT ? IBV_QP_PORT : 0);
		struct ibv_qp_init_attr init;

		post_everything(qp, mr);
		exercise_cq(qp->send_cq);
		exercise_cq(qp->recv_cq);
		assert_true(ibv_modify_qp(qp, &attr, mask) >= 0);
		assert_int_equal(ibv_query_qp(qp, &attr, INT32_MAX, &init), 0);
		assert_int_equal(init.qp_type, qp->qp_type);
	}
}

static void an_rc_qp_survives_every_verb_in_every_state(void **state)
{
	struct endpoint *client = connect_pair();

	exercise_qp(client->qp, client->mr);
	reset_and_reconnect(client);
	expect_traffic(client);
}

static void a_uc_qp_survives_every_verb_in_every_state(void **state)
{
	struct endpoint *client = connect_pair(.type = IBV_QPT_UC);

	exercise_qp(client->qp, client->mr);
	reset_and_reconnect(client);
	expect_traffic(client);
}

static void exercise_wq(struct ibv_wq *wq)
{
	struct ibv_recv_wr recv = { 0 }, *bad;

	for (enum ibv_wq_state next = IBV_WQS_RESET; next <= IBV_WQS_UNKNOWN; next++) {
		struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = next };

		assert_true(ibv_post_wq_recv(wq, &recv, &bad) >= 0);
		exercise_cq(wq->cq);
		assert_true(ibv_modify_wq(wq, &attr) >= 0);
	}
}

static void exercise_raw_queues(struct raw_port *port)
{
	struct ibv_wq *wq = create_wq(port, 64, 1);

	expect_unsupported_on_context(port->context, port->domain);
	exercise_cq(create_cq(port->context, 1));
	exercise_wq(create_wq(port, 64, 1));
	exercise_qp(create_raw_qp(port, 64, 1), port->mr);
	exercise_qp(create_rss_qp(port, own(try_create_table(&wq, 0))), port->mr);
	exercise_wq(wq);
}

static void raw_queues_survive_every_verb_in_every_state(void **state)
{
	exercise_raw_queues(open_plain_port(0));
}

static void the_queues_of_dpdk_survive_every_verb_in_every_state(void **state)
{
	exercise_raw_queues(open_port_like_dpdk(0, 1));
}

/* The device destroys an Ethernet CQ with its queue, and may give its id to another process. */
static void the_cq_of_a_destroyed_raw_queue_is_never_rung_again(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *qp = create_raw_qp(port, 64, 1);
	struct ibv_wq *wq = create_wq(port, 64, 1);
	struct ibv_qp *rss = create_rss_qp(port, own(try_create_table(&wq, 0)));
	struct ibv_cq *send_cq = qp->send_cq;
	struct ibv_recv_wr recv = { 0 }, *bad;
	struct standin_doorbell doorbell;

	assert_int_equal(ibv_post_wq_recv(wq, &recv, &bad), 0);
	exercise_cq(wq->cq);
	destroy(rss);
	destroy(qp);
	standin_log_doorbells(true);
	exercise_cq(wq->cq);
	exercise_cq(send_cq);
	assert_int_equal(standin_take_doorbells(&doorbell, 1), 0);
}

static void the_queues_of_ethernet_are_unsupported_on_an_rnic(void **state)
{
	struct raw_port rnic = { .context = open_rnic(0) };
	struct ibv_wq_init_attr attr;

	skip_if(on_6_12(), "on Linux 6.12 one device serves both");
	rnic.domain = own(ibv_alloc_pd(rnic.context));
	attr = wq_attr(&rnic, create_cq(rnic.context, 64), 64, 1);
	expect_refusal(ibv_create_wq(rnic.context, &attr), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(what_needs_the_kernel_is_unsupported_and_leaves_a_connection_working),
		TEST(windows_cannot_be_bound_and_device_memory_cannot_be_copied),
		TEST(an_rc_qp_survives_every_verb_in_every_state),
		TEST(a_uc_qp_survives_every_verb_in_every_state),
		TEST(raw_queues_survive_every_verb_in_every_state),
		TEST(the_queues_of_dpdk_survive_every_verb_in_every_state),
		TEST(the_cq_of_a_destroyed_raw_queue_is_never_rung_again),
		TEST(the_queues_of_ethernet_are_unsupported_on_an_rnic),
	};

	return RUN(tests, argv);
}
