// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The exact result of every verb, on every kind of queue and in every state. What needs the kernel
 * is unsupported, and harms nothing.
 */
#include "support/connection.h"
#include "support/raw.h"

static void expect_unsupported_on_context(struct ibv_context *context, struct ibv_pd *pd)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_srq_init_attr_ex srq_ex = { .attr = srq.attr,
					       .comp_mask = IBV_SRQ_INIT_ATTR_PD |
							    IBV_SRQ_INIT_ATTR_TYPE,
					       .srq_type = IBV_SRQT_XRC,
					       .pd = pd };
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_cq_init_attr_ex timed = { .cqe = 1,
					     .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };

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
	expect_traffic(client);
}

static void windows_cannot_be_bound_and_device_memory_cannot_be_copied(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_mw_bind bind = { .bind_info = { client->mr, (uintptr_t)client->buffer, 64, 0 } };
	struct ibv_dm *dm;

	skip_if(!kernel_has("windows"), "the kernel has neither");
	assert_int_equal(
		ibv_bind_mw(client->qp, own(ibv_alloc_mw(client->pd, IBV_MW_TYPE_1)), &bind),
		EOPNOTSUPP);
	dm = own(ibv_alloc_dm(client->context, &(struct ibv_alloc_dm_attr){ .length = 64 }));
	assert_int_equal(ibv_memcpy_to_dm(dm, 0, client->buffer, 64), EOPNOTSUPP);
	assert_int_equal(ibv_memcpy_from_dm(client->buffer, dm, 0, 64), EOPNOTSUPP);
	expect_traffic(client);
}

#define MESSAGE_BYTES 64
#define OPCODES_TRIED 32
#define RECEIVE_ID 100
#define WR_FLUSH 14 /* IBV_WR_FLUSH, which the oldest releases do not name */

static void exercise_idle_cq(struct ibv_cq *cq)
{
	if (!cq)
		return;
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	assert_int_equal(ibv_resize_cq(cq, cq->cqe), 0);
	expect_no_completion(cq);
}

struct subject {
	struct ibv_qp *qp;
	const struct ibv_mr *mr;
	struct endpoint *endpoint; /* NULL for a raw QP, which here has no receive queue */
};

static int try_move(const struct subject *subject, enum ibv_qp_state state)
{
	return subject->endpoint ? try_move_to_state(subject->endpoint, state)
				 : try_move_raw_qp(subject->qp, state);
}

static void expect_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(qp, &attr, INT32_MAX, &init), 0);
	assert_int_equal(attr.qp_state, state);
	assert_int_equal(init.qp_type, qp->qp_type);
}

/* From RESET, by every step. The way to ERR leads through RTS. */
static void enter(const struct subject *subject, enum ibv_qp_state state)
{
	assert_int_equal(try_move(subject, IBV_QPS_RESET), 0);
	for (enum ibv_qp_state step = IBV_QPS_INIT; step <= state && step <= IBV_QPS_RTS; step++)
		assert_int_equal(try_move(subject, step), 0);
	if (state == IBV_QPS_ERR)
		assert_int_equal(try_move(subject, state), 0);
	expect_state(subject->qp, state);
}

static int result_of_move(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_RESET:
		return 0;
	case IBV_QPS_INIT:
		return from == IBV_QPS_RESET || from == IBV_QPS_INIT ? 0 : EINVAL;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT ? 0 : EINVAL;
	case IBV_QPS_RTS:
		return from == IBV_QPS_RTR || from == IBV_QPS_RTS ? 0 : EINVAL;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS ? EOPNOTSUPP : EINVAL;
	case IBV_QPS_ERR:
		return from == IBV_QPS_RESET ? EINVAL : 0;
	default:
		return EINVAL;
	}
}

static void try_every_move(const struct subject *subject, enum ibv_qp_state from)
{
	for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_UNKNOWN; to++) {
		struct ibv_qp_attr stay = { .qp_state = to };
		int wanted = result_of_move(from, to);
		int result;

		enter(subject, from);
		/* What the step up to a state requires, a move within it may not give again. */
		result = to == from ? ibv_modify_qp(subject->qp, &stay, IBV_QP_STATE)
				    : try_move(subject, to);
		if (result != wanted)
			fail_msg("from state %d to %d gave %d, not %d", from, to, result, wanted);
		expect_state(subject->qp, wanted ? from : to);
	}
}

static int result_of_send(enum ibv_qp_type type, enum ibv_qp_state state, int opcode)
{
	if (state != IBV_QPS_RTS && state != IBV_QPS_ERR)
		return EINVAL;
	/* A TSO is refused too, as the request has no header. */
	if (type == IBV_QPT_RAW_PACKET)
		return opcode == IBV_WR_SEND ? 0 : EINVAL;
	switch (opcode) {
	case IBV_WR_SEND:
	case IBV_WR_SEND_WITH_IMM:
	case IBV_WR_RDMA_WRITE:
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return 0;
	case IBV_WR_RDMA_READ:
		return type == IBV_QPT_RC ? 0 : EINVAL;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
	case IBV_WR_ATOMIC_WRITE:
	case IBV_WR_BIND_MW:
	case IBV_WR_LOCAL_INV:
	case IBV_WR_SEND_WITH_INV:
	case WR_FLUSH:
		return EOPNOTSUPP;
	default:
		return EINVAL;
	}
}

static enum ibv_wc_opcode completion_of(int opcode)
{
	if (opcode == IBV_WR_RDMA_READ)
		return IBV_WC_RDMA_READ;
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ? IBV_WC_SEND
								       : IBV_WC_RDMA_WRITE;
}

static struct ibv_sge message_in(const struct ibv_mr *mr)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr, MESSAGE_BYTES, mr->lkey };
}

static void expect_send_result(const struct subject *subject, int opcode, int wanted)
{
	const struct ibv_mr *target = subject->endpoint ? subject->endpoint->peer->mr : subject->mr;
	struct ibv_sge sge = message_in(subject->mr);
	struct ibv_send_wr *bad = NULL, send = {
		.wr_id = opcode,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
	};
	int result;

	if (opcode != IBV_WR_TSO) {
		send.wr.rdma.remote_addr = (uintptr_t)target->addr;
		send.wr.rdma.rkey = target->rkey;
	}
	result = ibv_post_send(subject->qp, &send, &bad);
	if (result != wanted)
		fail_msg("opcode %d in state %d gave %d, not %d", opcode, subject->qp->state,
			 result, wanted);
	assert_ptr_equal(bad, wanted ? &send : NULL);
}

static void try_every_send(const struct subject *subject, enum ibv_qp_state state)
{
	struct ibv_cq *cq = subject->qp->send_cq;

	for (int opcode = 0; opcode < OPCODES_TRIED; opcode++) {
		int wanted = result_of_send(subject->qp->qp_type, state, opcode);

		expect_send_result(subject, opcode, wanted);
		if (!wanted && state == IBV_QPS_ERR)
			expect_wc(cq, opcode, IBV_WC_WR_FLUSH_ERR);
		else if (!wanted)
			assert_int_equal(expect_success(cq, opcode).opcode, completion_of(opcode));
	}
}

static void expect_receive_result(const struct subject *subject, int wanted)
{
	struct ibv_sge sge = message_in(subject->mr);
	struct ibv_recv_wr *bad = NULL,
			   recv = { .wr_id = RECEIVE_ID, .sg_list = &sge, .num_sge = 1 };

	assert_int_equal(ibv_post_recv(subject->qp, &recv, &bad), wanted);
	assert_ptr_equal(bad, wanted ? &recv : NULL);
}

static void try_a_receive(const struct subject *subject, enum ibv_qp_state state)
{
	int wanted = state == IBV_QPS_RESET ? EINVAL : subject->endpoint ? 0 : ENOMEM;

	expect_receive_result(subject, wanted);
	if (!wanted && state == IBV_QPS_ERR)
		expect_wc(subject->qp->recv_cq, RECEIVE_ID, IBV_WC_WR_FLUSH_ERR);
}

static void exercise_qp(struct subject subject)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						    IBV_QPS_RTS, IBV_QPS_ERR };

	for (size_t i = 0; i < COUNT_OF(states); i++) {
		enter(&subject, states[i]);
		expect_unsupported_on_qp(subject.qp);
		try_a_receive(&subject, states[i]);
		try_every_send(&subject, states[i]);
		exercise_idle_cq(subject.qp->send_cq);
		exercise_idle_cq(subject.qp->recv_cq);
		expect_state(subject.qp, states[i]);
		try_every_move(&subject, states[i]);
	}
}

static void exercise_connection(struct endpoint *client)
{
	const unsigned int sends_that_take_a_receive = 3;

	post_recvs(client->peer, sends_that_take_a_receive);
	exercise_qp((struct subject){ client->qp, client->mr, client });
	expect_run(client->peer->recv_cq, 0, sends_that_take_a_receive, IBV_WC_SUCCESS);
	reset_and_reconnect(client);
	expect_traffic(client);
}

static void an_rc_qp_gives_each_verb_its_result_in_every_state(void **state)
{
	exercise_connection(connect_pair());
}

static void a_uc_qp_gives_each_verb_its_result_in_every_state(void **state)
{
	exercise_connection(connect_pair(.type = IBV_QPT_UC));
}

/* It has neither states nor queues. */
static void exercise_rss_qp(struct subject subject)
{
	expect_unsupported_on_qp(subject.qp);
	for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_UNKNOWN; to++)
		assert_int_equal(try_move(&subject, to), EOPNOTSUPP);
	expect_state(subject.qp, IBV_QPS_RESET);
	expect_receive_result(&subject, EINVAL);
	for (int opcode = 0; opcode < OPCODES_TRIED; opcode++)
		expect_send_result(&subject, opcode, EINVAL);
}

/* A receive is accepted after the move, whatever came of that. */
static void expect_wq_move(struct ibv_wq *wq, enum ibv_wq_state to, int wanted)
{
	struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE, .wq_state = to };
	struct ibv_recv_wr *bad = NULL, recv = { .wr_id = RECEIVE_ID };
	enum ibv_wq_state after = wanted ? wq->state : to;

	assert_int_equal(ibv_modify_wq(wq, &attr), wanted);
	assert_int_equal(wq->state, after);
	assert_int_equal(ibv_post_wq_recv(wq, &recv, &bad), 0);
	assert_null(bad);
}

static void expect_flushed_receives(struct ibv_wq *wq, unsigned int count)
{
	while (count--)
		expect_wc(wq->cq, RECEIVE_ID, IBV_WC_WR_FLUSH_ERR);
	exercise_idle_cq(wq->cq);
}

static void exercise_unused_wq(struct ibv_wq *wq)
{
	expect_wq_move(wq, IBV_WQS_RESET, 0);
	expect_wq_move(wq, IBV_WQS_RDY, 0);
	expect_wq_move(wq, IBV_WQS_UNKNOWN, EINVAL);
	expect_flushed_receives(wq, 0);
	expect_wq_move(wq, IBV_WQS_ERR, 0);
	expect_wq_move(wq, IBV_WQS_RDY, EINVAL);
	expect_flushed_receives(wq, 5);
	expect_wq_move(wq, IBV_WQS_RESET, 0);
	expect_flushed_receives(wq, 0);
}

static void exercise_wq_of_an_rss_qp(struct ibv_wq *wq)
{
	expect_wq_move(wq, IBV_WQS_RESET, EOPNOTSUPP);
	expect_wq_move(wq, IBV_WQS_RDY, 0);
	expect_wq_move(wq, IBV_WQS_ERR, EOPNOTSUPP);
	expect_wq_move(wq, IBV_WQS_UNKNOWN, EINVAL);
	expect_flushed_receives(wq, 0);
}

static void exercise_raw_queues(struct raw_port *port)
{
	struct ibv_wq *wq = create_wq(port, 64, 1);

	expect_unsupported_on_context(port->context, port->domain);
	exercise_idle_cq(create_cq(port->context, 1));
	exercise_unused_wq(create_wq(port, 64, 1));
	exercise_qp((struct subject){ create_raw_qp(port, 64, 1), port->mr, NULL });
	exercise_rss_qp((struct subject){ create_rss_qp(port, own(try_create_table(&wq, 0))),
					  port->mr, NULL });
	exercise_wq_of_an_rss_qp(wq);
}

static void raw_queues_give_each_verb_its_result_in_every_state(void **state)
{
	exercise_raw_queues(open_plain_port(0));
}

static void the_queues_of_dpdk_give_each_verb_its_result_in_every_state(void **state)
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
	struct ibv_recv_wr recv = { .wr_id = RECEIVE_ID }, *bad;
	struct standin_doorbell doorbell;

	assert_int_equal(ibv_post_wq_recv(wq, &recv, &bad), 0);
	exercise_idle_cq(wq->cq);
	destroy(rss);
	destroy(qp);
	standin_log_doorbells(true);
	expect_flushed_receives(wq, 1);
	exercise_idle_cq(send_cq);
	assert_int_equal(standin_take_doorbells(&doorbell, 1), 0);
}

static void the_queues_of_ethernet_are_unsupported_on_an_rnic(void **state)
{
	struct raw_port rnic = { .context = open_rnic(0) };
	struct ibv_wq_init_attr attr;

	skip_if(!kernel_has("cq-kind-by-device"), "on this kernel one device serves both");
	rnic.domain = own(ibv_alloc_pd(rnic.context));
	attr = wq_attr(&rnic, create_cq(rnic.context, 64), 64, 1);
	expect_refusal(ibv_create_wq(rnic.context, &attr), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(what_needs_the_kernel_is_unsupported_and_leaves_a_connection_working),
		TEST(windows_cannot_be_bound_and_device_memory_cannot_be_copied),
		TEST(an_rc_qp_gives_each_verb_its_result_in_every_state),
		TEST(a_uc_qp_gives_each_verb_its_result_in_every_state),
		TEST(raw_queues_give_each_verb_its_result_in_every_state),
		TEST(the_queues_of_dpdk_give_each_verb_its_result_in_every_state),
		TEST(the_cq_of_a_destroyed_raw_queue_is_never_rung_again),
		TEST(the_queues_of_ethernet_are_unsupported_on_an_rnic),
	};

	return RUN(tests, argv);
}
