// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What UD refuses, and that a refusal changes nothing. */
#include <infiniband/manadv.h>

#include "support/datagrams.h"
#include "support/log.h"
#include "support/wire_format.h"

#define DEPTH 4

enum flaw {
	TOO_LONG,
	PIECES_TOO_LONG,
	LENGTHS_WRAP,
	INLINE_TOO_LONG,
	TOO_MANY_SGES,
	NO_AH,
	INLINE_WITH_NO_AH,
	AH_OF_ANOTHER_DEVICE,
	QP_NUMBER_TOO_WIDE,
	FLAWS,
};

static struct endpoint *small_pair(void)
{
	return datagram_pair(.send_wr = DEPTH, .send_sge = 2, .inline_bytes = 64, .batches = true);
}

static void build_flawed(struct send_wr *send, const struct endpoint *client, enum flaw flaw)
{
	const struct request requests[FLAWS] = {
		[TOO_LONG] = REQUEST(.length = UD_MTU + 1),
		[PIECES_TOO_LONG] = REQUEST(.length = UD_MTU + 1, .sges = 2),
		[LENGTHS_WRAP] = REQUEST(.sges = 2),
		[INLINE_TOO_LONG] = REQUEST(.length = client->cap.max_inline_data + 1,
					    .flags = IBV_SEND_INLINE, .bad_lkey = true),
		[TOO_MANY_SGES] = REQUEST(.sges = client->cap.max_send_sge + 1),
		[NO_AH] = REQUEST(),
		[INLINE_WITH_NO_AH] = REQUEST(.flags = IBV_SEND_INLINE),
		[AH_OF_ANOTHER_DEVICE] = REQUEST(),
		[QP_NUMBER_TOO_WIDE] = REQUEST(),
	};

	build_send(send, client, requests[flaw]);
	if (flaw == LENGTHS_WRAP)
		send->sges->length = UINT32_MAX;
	else if (flaw == NO_AH || flaw == INLINE_WITH_NO_AH)
		send->wr.wr.ud.ah = NULL;
	else if (flaw == AH_OF_ANOTHER_DEVICE)
		send->wr.wr.ud.ah = client->peer->ah;
	else if (flaw == QP_NUMBER_TOO_WIDE)
		send->wr.wr.ud.remote_qpn |= 1 << 24;
}

/* Nothing was sent, and the queue holds all that it did. The referee checks the PSNs. */
static void expect_untouched_queue(const struct endpoint *client)
{
	uint32_t depth = client->cap.max_send_wr;

	post_recvs(client->peer, depth, .length = 200);
	expect_no_completion(client->peer->recv_cq);
	expect_no_completion(client->send_cq);
	post_sends(client, depth, .length = 77);
	assert_int_equal(try_post_send(client), ENOMEM);
	for (uint32_t id = 0; id < depth; id++)
		expect_datagram(client->peer, client, .wr_id = id, .length = 77);
	expect_run(client->send_cq, 0, depth, IBV_WC_SUCCESS);
}

static void a_flawed_send_is_refused_and_leaves_the_queue_as_it_was(void **state)
{
	struct endpoint *client = small_pair();
	struct send_wr send;

	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		expect_traffic(client);
		build_flawed(&send, client, flaw);
		standin_log_doorbells(true);
		assert_int_equal(try_post_built(client, &send), EINVAL);
		assert_int_equal(take_all_doorbells(), 0);
		expect_untouched_queue(client);
	}
}

static void the_log_is_silent_of_good_datagrams_and_explains_a_refused_one(void **state)
{
	struct endpoint *client = small_pair();
	struct send_wr send;

	expect_traffic(client);
	expect_silence();
	build_flawed(&send, client, TOO_LONG);
	assert_int_equal(try_post_built(client, &send), EINVAL);
	expect_line("MTU");
	build_flawed(&send, client, NO_AH);
	assert_int_equal(try_post_built(client, &send), EINVAL);
	expect_line("AH");
}

static void a_chain_is_sent_as_far_as_its_flawed_request(void **state)
{
	struct endpoint *client = small_pair();
	struct send_wr *chain = build_send_chain(client, 3, REQUEST());
	struct ibv_send_wr *bad;

	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		build_flawed(&chain[1], client, flaw);
		chain[1].wr.next = &chain[2].wr;
		post_recv(client->peer, .length = 200);
		assert_int_equal(ibv_post_send(client->qp, &chain->wr, &bad), EINVAL);
		assert_ptr_equal(bad, &chain[1].wr);
		expect_datagram(client->peer, client);
		expect_success(client->send_cq, 0);
		expect_untouched_queue(client);
	}
}

static void add_good_send(const struct endpoint *client, bool addressed)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);

	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_sge(qp, client->mr->lkey, (uintptr_t)client->buffer, 8);
	if (addressed)
		set_peer_address(client);
}

static void set_address_of(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
}

static void add_send(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr, bool address_first)
{
	ibv_wr_send(qp);
	if (address_first)
		set_address_of(qp, wr);
	if (wr->send_flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp, (void *)(uintptr_t)wr->sg_list->addr,
				       wr->sg_list->length);
	else if (wr->num_sge == 1)
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
	if (!address_first)
		set_address_of(qp, wr);
}

static void a_batch_with_a_flawed_send_is_refused_whole(void **state)
{
	struct endpoint *client = small_pair();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);
	struct send_wr send;

	for (int i = 0; i < 2 * FLAWS; i++) {
		build_flawed(&send, client, i / 2);
		ibv_wr_start(qp);
		add_good_send(client, true);
		add_send(qp, &send.wr, i % 2);
		add_good_send(client, true);
		assert_int_equal(ibv_wr_complete(qp), EINVAL);
		expect_untouched_queue(client);
	}
}

/* Its slot still holds the address of an earlier lap, to which it must not go. */
static void a_batch_in_which_any_send_has_no_destination_is_refused_whole(void **state)
{
	struct endpoint *client = small_pair();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);

	expect_untouched_queue(client);
	for (int unaddressed = 0; unaddressed < 3; unaddressed++) {
		ibv_wr_start(qp);
		for (int i = 0; i < 3; i++)
			add_good_send(client, i != unaddressed);
		assert_int_equal(ibv_wr_complete(qp), EINVAL);
		expect_untouched_queue(client);
	}
}

static void a_destination_with_no_send_before_it_changes_no_posted_request(void **state)
{
	struct endpoint *client = small_pair();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);

	post_recv(client->peer, .length = 200);
	post_send(client);
	ibv_wr_start(qp);
	ibv_wr_set_ud_addr(qp, client->ah, client->peer->qp->qp_num + 1, QKEY + 1);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
	expect_datagram(client->peer, client);
}

static void an_aborted_or_overlong_batch_changes_no_posted_request(void **state)
{
	struct endpoint *client = small_pair();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);
	uint32_t depth = client->cap.max_send_wr;
	struct send_wr astray;

	build_send(&astray, client, REQUEST());
	astray.wr.wr.ud.ah = create_ah(client, client, IPV6_GID);
	astray.wr.wr.ud.remote_qkey++;
	post_recvs(client->peer, depth - 1, .length = 200);
	post_sends(client, depth - 1);
	for (int i = 0; i < 2; i++) {
		ibv_wr_start(qp);
		for (uint32_t added = 0; added < depth; added++)
			add_send(qp, &astray.wr, added % 2);
		if (i)
			ibv_wr_abort(qp);
		else
			assert_int_equal(ibv_wr_complete(qp), ENOMEM);
	}
	expect_run(client->peer->recv_cq, 0, depth - 1, IBV_WC_SUCCESS);
	expect_run(client->send_cq, 0, depth - 1, IBV_WC_SUCCESS);
	expect_untouched_queue(client);
}

static void every_operation_but_a_send_is_refused(void **state)
{
	struct endpoint *client = small_pair();
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = client->send_cq,
		.recv_cq = client->recv_cq,
		.cap = client->cap,
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = client->pd,
	};

	for (enum ibv_wr_opcode opcode = 0; opcode <= IBV_WR_TSO; opcode++) {
		int error;

		if (opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM)
			continue;
		error = try_post_send(client, .opcode = opcode);
		assert_true(error == EINVAL || error == EOPNOTSUPP);
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND | 1 << opcode;
		expect_refusal(ibv_create_qp_ex(client->context, &attr), EOPNOTSUPP);
	}
	expect_untouched_queue(client);
}

static void a_batch_with_any_operation_but_a_send_is_refused_whole(void **state)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_INV };
	struct endpoint *client = small_pair();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(client->qp);
	uintptr_t target = (uintptr_t)client->peer->buffer;
	uint32_t rkey = client->peer->mr->rkey;

	for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
		ibv_wr_start(qp);
		add_good_send(client, true);
		if (opcodes[i] == IBV_WR_RDMA_WRITE)
			ibv_wr_rdma_write(qp, rkey, target);
		else if (opcodes[i] == IBV_WR_RDMA_WRITE_WITH_IMM)
			ibv_wr_rdma_write_imm(qp, rkey, target, 0);
		else if (opcodes[i] == IBV_WR_RDMA_READ)
			ibv_wr_rdma_read(qp, rkey, target);
		else
			ibv_wr_send_inv(qp, rkey);
		set_peer_address(client);
		ibv_wr_set_sge(qp, client->mr->lkey, (uintptr_t)client->buffer, 8);
		add_good_send(client, true);
		assert_int_equal(ibv_wr_complete(qp),
				 opcodes[i] == IBV_WR_SEND_WITH_INV ? EOPNOTSUPP : EINVAL);
		expect_untouched_queue(client);
	}
}

static void a_send_before_rts_is_refused(void **state)
{
	struct endpoint *client = small_pair();

	expect_traffic(client);
	for (enum ibv_qp_state early = IBV_QPS_RESET; early < IBV_QPS_RTS; early++) {
		move_to_state(client, early);
		assert_int_equal(try_post_send(client), EINVAL);
	}
	move_to_state(client, IBV_QPS_RTS);
	expect_untouched_queue(client);
}

static void a_move_that_lacks_an_attribute_or_has_one_of_rc_is_refused(void **state)
{
	static const int foreign[] = { IBV_QP_ACCESS_FLAGS, IBV_QP_DEST_QPN, IBV_QP_PATH_MTU,
				       IBV_QP_RQ_PSN, IBV_QP_TIMEOUT };
	struct endpoint *client = small_pair();
	struct qp_path path = { .port = 1, .mtu = IBV_MTU_1024 };

	move_to_state(client, IBV_QPS_RESET);
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
		struct ibv_qp_attr attr = path_attributes(&path, next);
		int mask = required_qp_mask(IBV_QPT_UD, next);

		for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1)
			if (mask & bit)
				assert_int_equal(ibv_modify_qp(client->qp, &attr, mask & ~bit),
						 EINVAL);
		for (size_t i = 0; i < COUNT_OF(foreign); i++)
			assert_int_equal(ibv_modify_qp(client->qp, &attr, mask | foreign[i]),
					 EINVAL);
		move_to_state(client, next);
	}
	expect_traffic(client);
}

static void multicast_is_refused(void **state)
{
	const union ibv_gid groups[] = {
		[IPV6_GID].raw = { 0xff, 0x0e, [15] = 1 },
		[IPV4_GID].raw = { [10] = 0xff, 0xff, 239, 0, 0, 1 },
	};
	struct endpoint *client = small_pair();

	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		struct ibv_ah_attr attr = address_of_peer(client->peer, i);

		attr.grh.dgid = groups[i];
		expect_refusal(ibv_create_ah(client->pd, &attr), EOPNOTSUPP);
		assert_int_equal(ibv_attach_mcast(client->qp, &groups[i], 0), EOPNOTSUPP);
		assert_int_equal(ibv_detach_mcast(client->qp, &groups[i], 0), EOPNOTSUPP);
	}
	expect_traffic(client);
}

static void a_peer_that_does_not_answer_gets_no_handle(void **state)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_ah_attr attr = address_of_peer(endpoint, IPV4_GID);

	attr.grh.dgid.raw[15] = 99;
	expect_refusal(ibv_create_ah(endpoint->pd, &attr), EHOSTUNREACH);
	destroy(endpoint->mr);
	destroy(endpoint->pd);
}

static void expect_no_ud_qp(struct ibv_context *context, struct qp_options options, int error)
{
	struct endpoint *endpoint;
	struct ibv_qp_init_attr attr;
	uint64_t pinned;

	options.type = IBV_QPT_UD;
	endpoint = prepare_endpoint(context, options);
	attr = qp_init_attr(endpoint);
	pinned = standin_pinned_bytes();
	expect_refusal(ibv_create_qp(endpoint->pd, &attr), error);
	assert_int_equal(standin_pinned_bytes(), pinned);
}

static void a_qp_beyond_the_limits_is_refused(void **state)
{
	struct ibv_context *context = open_rnic(0);
	struct ibv_device_attr device;

	assert_int_equal(ibv_query_device(context, &device), 0);
	expect_no_ud_qp(context, QP_OPTIONS(.send_wr = device.max_qp_wr + 1), EINVAL);
	expect_no_ud_qp(context, QP_OPTIONS(.recv_wr = 65537), EINVAL);
	expect_no_ud_qp(context, QP_OPTIONS(.send_sge = 30), EINVAL);
	expect_no_ud_qp(context, QP_OPTIONS(.recv_sge = device.max_sge + 1), EINVAL);
	expect_no_ud_qp(context, QP_OPTIONS(.inline_bytes = 1 << 20), EINVAL);
}

static void a_qp_on_an_srq_is_refused(void **state)
{
	struct ibv_context *context = open_rnic(0);

	assert_int_equal(manadv_set_context_attr(context, MANADV_CTX_ATTR_SRQ, &(uint32_t){ 1 }),
			 0);
	expect_no_ud_qp(context, QP_OPTIONS(.srq_wr = 16), EOPNOTSUPP);
}

static void the_ethernet_device_has_no_ud(void **state)
{
	expect_no_ud_qp(open_ethernet(0), QP_OPTIONS(), EOPNOTSUPP);
}

static void a_firmware_that_refuses_ud_to_programs_leaves_rc_working(void **state)
{
	set("ud-user-doorbell", "refused");
	expect_no_ud_qp(open_rnic(0), QP_OPTIONS(), EPROTO);
	expect_traffic(connect_pair());
}

static void no_other_kernel_is_asked_for_ud_or_for_a_neighbour(void **state)
{
	static const char *const kernels[] = { "6.12", "6.17", "7.2", "7.3" };

	for (size_t i = 0; i < COUNT_OF(kernels); i++) {
		struct ibv_qp_init_attr attr;
		struct ibv_ah_attr address;
		struct endpoint *endpoint;
		uint64_t commands;

		set("kernel", kernels[i]);
		endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS(.type = IBV_QPT_UD));
		attr = qp_init_attr(endpoint);
		commands = standin_commands();
		expect_refusal(ibv_create_qp(endpoint->pd, &attr), EOPNOTSUPP);
		assert_int_equal(standin_commands(), commands);
		expect_line("UD needs", "mana_ib", "patch");
		address = address_of_peer(endpoint, IPV4_GID);
		address.grh.dgid.raw[15] = 99;
		own(ibv_create_ah(endpoint->pd, &address));
		check_machine(state);
		set_up_machine_and_log(state);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		LOG_TEST(a_flawed_send_is_refused_and_leaves_the_queue_as_it_was),
		LOG_TEST(the_log_is_silent_of_good_datagrams_and_explains_a_refused_one),
		LOG_TEST(a_chain_is_sent_as_far_as_its_flawed_request),
		LOG_TEST(a_batch_with_a_flawed_send_is_refused_whole),
		LOG_TEST(a_batch_in_which_any_send_has_no_destination_is_refused_whole),
		LOG_TEST(a_destination_with_no_send_before_it_changes_no_posted_request),
		LOG_TEST(an_aborted_or_overlong_batch_changes_no_posted_request),
		LOG_TEST(every_operation_but_a_send_is_refused),
		LOG_TEST(a_batch_with_any_operation_but_a_send_is_refused_whole),
		LOG_TEST(a_send_before_rts_is_refused),
		LOG_TEST(a_move_that_lacks_an_attribute_or_has_one_of_rc_is_refused),
		LOG_TEST(multicast_is_refused),
		LOG_TEST(a_peer_that_does_not_answer_gets_no_handle),
		LOG_TEST(a_qp_beyond_the_limits_is_refused),
		LOG_TEST(a_qp_on_an_srq_is_refused),
		LOG_TEST(the_ethernet_device_has_no_ud),
		LOG_TEST(a_firmware_that_refuses_ud_to_programs_leaves_rc_working),
		LOG_TEST(no_other_kernel_is_asked_for_ud_or_for_a_neighbour),
	};

	return RUN(tests, argv);
}
