// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The verbs of SRQs, one by one. tests/robust has their failures, crowds and races. */
#include <endian.h>

#include <infiniband/manadv.h>

#include "support/connection.h"

#define SRQ_ATTR(requests, sges) \
	(&(struct ibv_srq_init_attr){ .attr = { .max_wr = (requests), .max_sge = (sges) } })

static struct ibv_device_attr query_device(struct ibv_context *context)
{
	struct ibv_device_attr device;

	assert_int_equal(ibv_query_device(context, &device), 0);
	return device;
}

static void expect_offer(struct ibv_context *context, bool offered)
{
	struct ibv_device_attr device = query_device(context);
	struct ibv_pd *pd = own(ibv_alloc_pd(context));

	assert_int_equal(device.max_srq > 0, offered);
	assert_int_equal(device.max_srq_wr > 0, offered);
	assert_int_equal(device.max_srq_sge > 0, offered);
	if (offered)
		own(ibv_create_srq(pd, SRQ_ATTR(16, 1)));
	else
		expect_refusal(ibv_create_srq(pd, SRQ_ATTR(16, 1)), EOPNOTSUPP);
}

static struct ibv_context *open_with_variable(const char *value)
{
	struct ibv_context *context;

	assert_int_equal(value ? setenv("MANA_SRQ", value, true) : unsetenv("MANA_SRQ"), 0);
	context = open_rnic(0);
	setenv("MANA_SRQ", "1", true);
	return context;
}

static int set_offer(struct ibv_context *context, uint32_t offered)
{
	return manadv_set_context_attr(context, MANADV_CTX_ATTR_SRQ, &offered);
}

static void only_a_1_in_the_variable_turns_srqs_on(void **state)
{
	expect_offer(open_with_variable(NULL), false);
	expect_offer(open_with_variable(""), false);
	expect_offer(open_with_variable("0"), false);
	expect_offer(open_with_variable("10"), false);
	expect_offer(open_with_variable("1"), true);
}

static void the_attribute_turns_srqs_on_and_off_for_its_context(void **state)
{
	struct ibv_context *context = open_with_variable(NULL), *other = open_with_variable(NULL);

	assert_int_equal(set_offer(context, 2), EINVAL);
	assert_int_equal(manadv_set_context_attr(context, MANADV_CTX_ATTR_SRQ, NULL), EINVAL);
	expect_offer(context, false);
	assert_int_equal(set_offer(context, 1), 0);
	expect_offer(context, true);
	expect_offer(other, false);
	assert_int_equal(set_offer(context, 0), 0);
	expect_offer(context, false);
}

static void the_ethernet_device_has_none(void **state)
{
	struct ibv_context *context;

	skip_if(!kernel_has("ethernet-device"), "the kernel has no Ethernet device");
	context = open_ethernet(0);
	assert_int_equal(set_offer(context, 1), EOPNOTSUPP);
	expect_offer(context, false);
}

static void expect_size(struct ibv_srq *srq, uint32_t requests, uint32_t sges)
{
	struct ibv_srq_attr attr = { .srq_limit = 1 };

	assert_int_equal(ibv_query_srq(srq, &attr), 0);
	assert_int_equal(attr.max_wr, requests);
	assert_int_equal(attr.max_sge, sges);
	assert_int_equal(attr.srq_limit, 0);
}

static void both_creates_grant_what_a_query_tells(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_srq_init_attr plain = { .srq_context = pd, .attr = { .max_wr = 100 } };
	struct ibv_srq_init_attr_ex extended = {
		.attr = { .max_wr = 7, .max_sge = 3 },
		.comp_mask = IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_TYPE,
		.srq_type = IBV_SRQT_BASIC,
		.pd = pd,
	};
	struct ibv_srq *srq = own(ibv_create_srq(pd, &plain));

	assert_ptr_equal(srq->srq_context, pd);
	assert_int_equal(plain.attr.max_sge, 1);
	expect_size(srq, 100, 1);
	expect_size(own(ibv_create_srq_ex(pd->context, &extended)), 7, 3);
	extended.srq_type = IBV_SRQT_XRC;
	expect_refusal(ibv_create_srq_ex(pd->context, &extended), EOPNOTSUPP);
}

static void the_largest_srq_works_and_a_larger_is_refused(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_device_attr device = query_device(pd->context);

	expect_refusal(ibv_create_srq(pd, SRQ_ATTR(0, 1)), EINVAL);
	expect_refusal(ibv_create_srq(pd, SRQ_ATTR(device.max_srq_wr + 1, 1)), EINVAL);
	expect_refusal(ibv_create_srq(pd, SRQ_ATTR(1, device.max_srq_sge + 1)), EINVAL);
	expect_traffic(connect_pair(.srq_wr = device.max_srq_wr));
	expect_traffic(connect_pair(.srq_wr = 4096, .recv_sge = device.max_srq_sge));
	expect_traffic(connect_pair(.srq_wr = 1));
}

static void resizing_and_the_limit_event_are_refused(void **state)
{
	struct ibv_srq *srq = create_endpoint(0, .srq_wr = 16)->srq;
	struct ibv_srq_attr attr = { .max_wr = 32, .srq_limit = 4 };

	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EOPNOTSUPP);
	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EOPNOTSUPP);
	assert_int_equal(ibv_modify_srq(srq, &attr, 1 << 7), EINVAL);
	attr.srq_limit = 0;
	assert_int_equal(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), 0);
	expect_size(srq, 16, 1);
}

static void what_is_in_use_cannot_be_destroyed(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 16);
	struct ibv_pd *pd = own(ibv_alloc_pd(client->context));
	struct ibv_srq *srq = own(ibv_create_srq(pd, SRQ_ATTR(16, 1)));

	assert_int_equal(try_destroy(client->peer->srq), EBUSY);
	expect_traffic(client);
	assert_int_equal(try_destroy(pd), EBUSY);
	destroy(srq);
	destroy(pd);
}

static void a_qp_takes_no_receives_of_its_own(void **state)
{
	struct endpoint *client =
		connect_pair(.srq_wr = 16, .recv_wr = UINT32_MAX, .cq_entries = 16);
	struct endpoint *server = client->peer;
	struct ibv_qp_init_attr created;
	struct ibv_recv_wr *bad = NULL;
	struct ibv_qp_attr attr;
	struct recv_wr recv;

	assert_ptr_equal(server->qp->srq, server->srq);
	assert_int_equal(server->cap.max_recv_wr, 0);
	assert_int_equal(ibv_query_qp(server->qp, &attr, IBV_QP_CAP, &created), 0);
	assert_ptr_equal(created.srq, server->srq);
	assert_int_equal(attr.cap.max_recv_wr, 0);
	build_recv(&recv, server, REQUEST());
	assert_int_equal(ibv_post_recv(server->qp, &recv.wr, &bad), EINVAL);
	assert_ptr_equal(bad, &recv.wr);
	expect_traffic(client);
}

static void a_qp_of_another_pd_or_past_the_limit_is_refused(void **state)
{
	struct endpoint *first = create_endpoint(0, .srq_wr = 5), *third;
	struct ibv_pd *other_pd = own(ibv_alloc_pd(first->context));
	struct ibv_qp_init_attr attr = qp_init_attr(first);

	expect_refusal(ibv_create_qp(other_pd, &attr), EINVAL);
	attr.qp_type = IBV_QPT_RAW_PACKET;
	expect_refusal(ibv_create_qp(first->pd, &attr), EOPNOTSUPP);
	create_sibling(first);
	third = create_sibling(first);
	attr = qp_init_attr(first);
	expect_refusal(ibv_create_qp(first->pd, &attr), ENOMEM);
	destroy(third->qp);
	create_sibling(first);
}

static void a_chain_is_taken_up_to_its_first_bad_request(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 5), *server = client->peer;
	struct recv_wr *chain = build_recv_chain(server, 7, REQUEST());
	struct ibv_recv_wr *bad;

	for (int sges = -1; sges <= 2; sges += 3) {
		chain[0].wr.num_sge = sges;
		assert_int_equal(ibv_post_srq_recv(server->srq, &chain[0].wr, &bad), EINVAL);
		assert_ptr_equal(bad, &chain[0].wr);
	}
	assert_int_equal(ibv_post_srq_recv(server->srq, &chain[1].wr, &bad), ENOMEM);
	assert_ptr_equal(bad, &chain[6].wr);
	post_sends(client, 6);
	expect_run(server->recv_cq, 1, 5, IBV_WC_SUCCESS);
	expect_no_completion(server->recv_cq);
	post_recv(server, .wr_id = 6);
	expect_success(server->recv_cq, 6);
}

static void carry_each_kind_of_message(enum ibv_qp_type type)
{
	struct endpoint *client = connect_pair(.type = type, .srq_wr = 64, .recv_sge = 4);
	struct endpoint *server = client->peer;
	struct ibv_wc wc;

	post_recv(server, .wr_id = 1, .length = 4000, .sges = 4);
	post_recv(server, .wr_id = 2, .sges = 0);
	post_recv(server, .wr_id = 3, .sges = 0);
	post_send(client, .length = 3500, .opcode = IBV_WR_SEND_WITH_IMM, .immediate = 11);
	wc = expect_success(server->recv_cq, 1);
	assert_int_equal(wc.qp_num, server->qp->qp_num);
	assert_int_equal(wc.byte_len, 3500);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), 11);
	assert_memory_equal(server->buffer, client->buffer, 3500);

	post_send(client, .opcode = IBV_WR_RDMA_WRITE_WITH_IMM, .immediate = 12,
		  .remote_offset = 8000);
	wc = expect_success(server->recv_cq, 2);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(be32toh(wc.imm_data), 12);
	assert_memory_equal(server->buffer + 8000, client->buffer, 64);

	post_send(client, .sges = 0);
	wc = expect_success(server->recv_cq, 3);
	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.wc_flags | wc.byte_len, 0);
}

static void rc_carries_each_kind_of_message(void **state)
{
	carry_each_kind_of_message(IBV_QPT_RC);
}

static void uc_carries_each_kind_of_message(void **state)
{
	carry_each_kind_of_message(IBV_QPT_UC);
}

/* A CQE names its request by a position in the ring, which is a small multiple of 32 too. */
static void no_immediate_confuses_the_messages_that_wait_together(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 256), *server = client->peer;

	post_recvs(server, 256);
	for (uint32_t first = 0; first < 24; first += 3) {
		for (uint32_t i = first; i < first + 3; i++)
			post_send(client, .opcode = IBV_WR_SEND_WITH_IMM, .length = 64 - i,
				  .immediate = (i + 1) * 32);
		run_device();
		for (uint32_t i = first; i < first + 3; i++) {
			struct ibv_wc wc = expect_success(server->recv_cq, i);

			assert_int_equal(wc.byte_len, 64 - i);
			assert_int_equal(be32toh(wc.imm_data), (i + 1) * 32);
			expect_success(client->send_cq, 0);
		}
	}
}

static void the_extended_apis_work(void **state)
{
	struct endpoint *client = create_endpoint(0);
	struct endpoint *server = prepare_endpoint(open_rnic(1), QP_OPTIONS(.srq_wr = 64));
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 64, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(server->context, &cq_attr);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = server->send_cq,
		.recv_cq = own(ibv_cq_ex_to_cq(cq)),
		.srq = server->srq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = server->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp_ex *qp;

	server->qp = own(ibv_create_qp_ex(server->context, &attr));
	connect_endpoints(client, server);
	post_recvs(server, 64);
	post_sends(client, 3, .opcode = IBV_WR_SEND_WITH_IMM, .immediate = 9);
	run_device();
	for (unsigned int i = 0; i < 3; i++) {
		assert_int_equal(i ? ibv_next_poll(cq)
				   : ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }),
				 0);
		assert_int_equal(cq->wr_id, i);
		assert_int_equal(cq->status, IBV_WC_SUCCESS);
		assert_int_equal(ibv_wc_read_qp_num(cq), server->qp->qp_num);
		assert_int_equal(be32toh(ibv_wc_read_imm_data(cq)), 9);
	}
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);

	post_recv(client, .wr_id = 5);
	qp = ibv_qp_to_qp_ex(server->qp);
	ibv_wr_start(qp);
	qp->wr_flags = 0;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, server->mr->lkey, (uintptr_t)server->buffer, 8);
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect_success(client->recv_cq, 5);
}

static void each_qp_completes_and_wakes_on_its_own_cq(void **state)
{
	struct endpoint *clients[] = { connect_pair(.srq_wr = 64), NULL };
	struct endpoint other = *clients[0]->peer;

	other.recv_cq = create_cq(other.context, 64);
	clients[1] = create_sibling(clients[0]);
	connect_endpoints(clients[1], create_sibling(&other));
	post_recvs(&other, 64);
	for (unsigned int i = 0; i < 2; i++) {
		struct endpoint *server = clients[i]->peer;

		assert_int_equal(ibv_req_notify_cq(server->recv_cq, 0), 0);
		assert_int_equal(take_cq_events(server->recv_cq), 0);
		post_send(clients[i]);
		run_device();
		assert_int_equal(take_cq_events(server->recv_cq), 1);
		expect_no_completion(clients[!i]->peer->recv_cq);
		assert_int_equal(await_completion(server->recv_cq).qp_num, server->qp->qp_num);
	}
}

/* The burst is far longer than a share, which only polls refill. */
static void a_sleeper_gets_a_whole_burst(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 500, .send_wr = 500, .recv_wr = 500);
	struct ibv_cq *cq = client->peer->recv_cq;
	unsigned int received = 0;
	struct ibv_wc wc;

	post_recvs(client->peer, 500);
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	post_sends(client, 500);
	while (received < 500) {
		standin_advance(MICROSECONDS(100));
		assert_true(take_cq_events(cq));
		assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
		while (ibv_poll_cq(cq, 1, &wc) > 0)
			assert_int_equal(wc.wr_id, received++);
	}
}

static void a_qp_without_an_srq_can_share_the_cq(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 64, .one_cq = true),
			*server = client->peer;
	struct endpoint *plain_client = create_sibling(client), plain = *server;
	uint64_t next[] = { 0, 100 };

	plain.srq = NULL;
	connect_endpoints(plain_client, create_sibling(&plain));
	post_recvs(server, 64);
	post_recvs(plain_client->peer, 6, .wr_id = 100);
	for (unsigned int i = 0; i < 12; i++) {
		post_send(i % 2 ? plain_client : client);
		run_device();
	}
	for (unsigned int i = 0; i < 12; i++) {
		struct ibv_wc wc = await_completion(server->recv_cq);

		assert_int_equal(wc.wr_id, next[wc.qp_num != server->qp->qp_num]++);
	}
	expect_no_completion(server->recv_cq);
}

static void a_qp_of_a_thread_domain_shares_the_srq_of_its_pd(void **state)
{
	struct endpoint *client = create_endpoint(0);
	struct endpoint *server = prepare_endpoint(open_rnic(1), QP_OPTIONS(.srq_wr = 16));
	struct ibv_parent_domain_init_attr domain = {
		.pd = server->pd,
		.td = own(ibv_alloc_td(server->context, &(struct ibv_td_init_attr){ 0 })),
	};

	server->pd = own(ibv_alloc_parent_domain(server->context, &domain));
	add_qp(server);
	connect_endpoints(client, server);
	expect_traffic(client);
	post_recv(server, .wr_id = 7);
	move_to_state(server, IBV_QPS_ERR);
	expect_no_completion(server->recv_cq);
	reset_and_reconnect(client);
	post_send(client);
	expect_success(server->recv_cq, 7);
}

/* A share is empty when its QP connects first, or when the others have taken all that was posted.
 */
static void a_post_goes_to_the_qp_that_has_none(void **state)
{
	struct endpoint *first = connect_pair(.srq_wr = 64), *second = connect_siblings(first);

	post_send(second);
	expect_no_completion(second->peer->recv_cq);
	post_recvs(first->peer, 2);
	assert_int_equal(expect_success(second->peer->recv_cq, 1).qp_num, second->peer->qp->qp_num);
	post_recv(first->peer, .wr_id = 2);
	post_send(second);
	expect_success(second->peer->recv_cq, 2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(only_a_1_in_the_variable_turns_srqs_on),
		TEST(the_attribute_turns_srqs_on_and_off_for_its_context),
		TEST(the_ethernet_device_has_none),
		TEST(both_creates_grant_what_a_query_tells),
		TEST(the_largest_srq_works_and_a_larger_is_refused),
		TEST(resizing_and_the_limit_event_are_refused),
		TEST(what_is_in_use_cannot_be_destroyed),
		TEST(a_qp_takes_no_receives_of_its_own),
		TEST(a_qp_of_another_pd_or_past_the_limit_is_refused),
		TEST(a_chain_is_taken_up_to_its_first_bad_request),
		TEST(rc_carries_each_kind_of_message),
		TEST(uc_carries_each_kind_of_message),
		TEST(no_immediate_confuses_the_messages_that_wait_together),
		TEST(the_extended_apis_work),
		TEST(each_qp_completes_and_wakes_on_its_own_cq),
		TEST(a_sleeper_gets_a_whole_burst),
		TEST(a_qp_without_an_srq_can_share_the_cq),
		TEST(a_qp_of_a_thread_domain_shares_the_srq_of_its_pd),
		TEST(a_post_goes_to_the_qp_that_has_none),
	};

	setenv("MANA_SRQ", "1", true);
	return RUN(tests, argv);
}
