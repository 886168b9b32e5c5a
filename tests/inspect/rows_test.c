// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A snapshot's figures are those that the program itself can find out. */
#include <unistd.h>

#include "look.h"
#include "support/datagrams.h"
#include "support/frames.h"
#include "support/raw.h"

static unsigned int drain(struct ibv_cq *cq)
{
	unsigned int count = 0;
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) == 1)
		count++;
	return count;
}

static void a_qp_shows_its_state_its_peer_and_its_oldest_requests(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 8, .recv_wr = 32);
	const struct qp *row;

	post_recvs(client, 5, .wr_id = 40, .length = 100);
	post_sends(client, 3, .wr_id = 0xfedcba9876543210, .length = 3000);
	look();
	row = qp_row(client->qp);
	assert_int_equal(row->number, client->qp->qp_num);
	assert_string_equal(row->type, "RC");
	assert_string_equal(row->state, "RTS");
	assert_string_equal(row->peer, "192.0.2.2");
	assert_int_equal(row->peer_qp, client->peer->qp->qp_num);
	assert_false(row->failure.happened || row->sends.changed || row->receives.changed);

	assert_int_equal(row->sends.depth, 8);
	assert_int_equal(row->sends.outstanding, 3);
	assert_int_equal(row->sends.finished, 0);
	assert_int_equal(row->sends.oldest.wr_id, 0xfedcba9876543210);
	assert_string_equal(row->sends.oldest.opcode, "SEND");
	assert_int_equal(row->sends.oldest.bytes, 3000);
	assert_ptr_equal(row->sends.cq, cq_row(client->send_cq));

	assert_int_equal(row->receives.depth, 32);
	assert_int_equal(row->receives.outstanding, 5);
	assert_int_equal(row->receives.oldest.wr_id, 40);
	assert_int_equal(row->receives.oldest.bytes, 100);
	assert_int_equal(row->receives.cq->size, client->recv_cq->cqe);
	assert_string_equal(context_row(client->peer->context)->device, "mana_1");
}

static void a_new_qp_has_no_peer_and_one_over_ipv6_has_its_address(void **state)
{
	struct endpoint *fresh = create_endpoint(0), *client = connect_pair(.gid_index = IPV6_GID);

	look();
	assert_string_equal(qp_row(fresh->qp)->state, "RESET");
	assert_string_equal(qp_row(fresh->qp)->peer, "");
	assert_memory_equal(qp_row(client->qp)->peer, "fe80::", strlen("fe80::"));
}

/* Through several laps of the rings, and the wrap of the PSN */
static void check_unpolled(enum ibv_qp_type type)
{
	struct endpoint *client =
		connect_pair(.type = type, .send_wr = 128, .recv_wr = 128, .psn = PSN_MASK - 500);
	struct endpoint *server = client->peer;
	uint64_t seed = 1;

	for (int round = 0; round < 16; round++) {
		unsigned int count = 1 + random_below(&seed, 100), signaled = 0, shown;

		post_recvs(server, count);
		for (unsigned int i = 1; i <= count; i++) {
			bool signals = i == count || random_below(&seed, 3) == 0;

			post_send(client, .flags = signals ? IBV_SEND_SIGNALED : 0);
			signaled += signals;
		}
		run_device();
		look();
		assert_int_equal(qp_row(server->qp)->receives.finished, count);
		assert_int_equal(cq_row(server->recv_cq)->unpolled, count);
		assert_int_equal(drain(server->recv_cq), count);

		shown = cq_row(client->send_cq)->unpolled;
		if (qp_row(client->qp)->sends.awaits_poll)
			assert_in_range(shown, 0, signaled);
		else
			assert_int_equal(shown, signaled);
		/* A poll that takes one leaves the rest noted in the queue. */
		for (; signaled; signaled--) {
			await_completion(client->send_cq);
			look();
			shown = cq_row(client->send_cq)->unpolled;
			assert_in_range(shown, signaled > 1, signaled - 1);
		}
		assert_int_equal(qp_row(client->qp)->sends.outstanding, 0);
	}
}

static void unpolled_completions_of_rc_are_those_that_polls_then_give(void **state)
{
	check_unpolled(IBV_QPT_RC);
}

static void unpolled_completions_of_uc_are_those_that_polls_then_give(void **state)
{
	check_unpolled(IBV_QPT_UC);
}

static void a_ud_qp_has_no_peer_and_counts_its_datagrams(void **state)
{
	struct endpoint *client;

	skip_if(!kernel_has("ud"), "the kernel has no UD");
	client = datagram_pair();
	post_recvs(client->peer, 4, .length = 200);
	post_send(client, .flags = 0);
	post_sends(client, 2);
	look();
	assert_string_equal(qp_row(client->qp)->type, "UD");
	assert_string_equal(qp_row(client->qp)->peer, "");
	assert_int_equal(qp_row(client->qp)->sends.finished, 3);
	assert_int_equal(cq_row(client->send_cq)->unpolled, 2);
	assert_int_equal(cq_row(client->peer->recv_cq)->unpolled, 3);
}

static void an_acknowledgement_that_nobody_has_polled_is_counted(void **state)
{
	struct endpoint *client = connect_pair();

	post_recvs(client->peer, 1);
	post_sends(client, 3);
	look();
	assert_int_equal(qp_row(client->qp)->sends.finished, 1);
	assert_int_equal(qp_row(client->qp)->sends.awaited.wr_id, 1);
	assert_int_equal(cq_row(client->send_cq)->unpolled, 1);
}

static void a_cq_of_several_rings_counts_them_all(void **state)
{
	struct endpoint *client = connect_pair(.one_cq = true, .recv_wr = 64, .cq_entries = 4096);
	struct endpoint *last = client;
	unsigned int connections = 0;

	while (standin_qp_cq_queue(last->peer->qp, false).id ==
	       standin_qp_cq_queue(client->peer->qp, false).id) {
		last = connect_siblings(client);
		post_recv(last->peer);
		post_send(last);
		connections++;
	}
	look();
	assert_int_equal(cq_row(client->peer->recv_cq)->unpolled, connections);
}

static void a_cq_is_armed_until_its_event(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->peer->recv_cq;

	for (int round = 0; round < 2; round++) {
		look();
		assert_false(cq_row(cq)->armed);
		assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
		look();
		assert_true(cq_row(cq)->armed);
		expect_traffic(client);
		assert_int_equal(take_cq_events(cq), 1);
	}
}

static void the_first_error_is_shown_before_and_after_it_is_polled(void **state)
{
	struct endpoint *client = connect_pair();
	const struct qp *row;
	struct ibv_wc wc;

	skip_if(!has_error_cqes(), "the adapter gives no code");
	post_sends(client, 3, .opcode = IBV_WR_RDMA_WRITE, .bad_rkey = true);
	look();
	row = qp_row(client->qp);
	assert_string_equal(row->state, "ERR");
	assert_int_equal(row->failure.words->status, IBV_WC_REM_ACCESS_ERR);
	assert_true(row->failure.of_a_send);
	assert_int_equal(row->sends.cq->unpolled, 3);
	assert_false(qp_row(client->peer->qp)->failure.of_a_send);

	wc = expect_wc(client->send_cq, 0, IBV_WC_REM_ACCESS_ERR);
	look();
	assert_int_equal(qp_row(client->qp)->failure.vendor_error, wc.vendor_err);
	assert_int_equal(cq_row(client->send_cq)->unpolled, 2);

	reset_and_reconnect(client);
	look();
	assert_false(qp_row(client->qp)->failure.happened);
}

static void an_srq_shows_its_pool_and_what_its_qps_hold(void **state)
{
	struct endpoint *server = connect_pair(.srq_wr = 256), *other = connect_siblings(server);
	const struct srq *srq;

	post_recvs(server, 200);
	look();
	srq = qp_row(server->qp)->srq;
	assert_ptr_equal(qp_row(other->qp)->srq, srq);
	assert_int_equal(srq->size, 256);
	assert_int_equal(srq->qps, 2);
	assert_in_range(srq->held, 2, 199);
	assert_int_equal(srq->pooled + srq->held, 200);
	assert_int_equal(qp_row(server->qp)->receives.outstanding +
				 qp_row(other->qp)->receives.outstanding,
			 srq->held);
}

static void the_latest_requests_include_those_that_have_completed(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 8);
	const struct queue *sends;

	for (int i = 0; i < 20; i++) {
		post_send(client, .wr_id = i, .opcode = IBV_WR_RDMA_READ, .length = i);
		expect_success(client->send_cq, i);
	}
	post_send(client, .wr_id = 20, .length = 20);
	look_at_requests(client->qp->qp_num, 3);
	assert_int_equal(qp_row(client->qp)->sends.latest_count, 3);

	look_at_requests(client->qp->qp_num, UINT32_MAX);
	sends = &qp_row(client->qp)->sends;
	assert_int_equal(sends->latest_count, 8);
	for (int i = 0; i < 8; i++) {
		assert_int_equal(sends->latest[i].wr_id, 13 + i);
		assert_int_equal(sends->latest[i].bytes, 13 + i);
		assert_string_equal(sends->latest[i].opcode, i < 7 ? "RDMA_READ" : "SEND");
		assert_int_equal(sends->latest[i].stage, i < 7 ? REQUEST_RETIRED : REQUEST_PENDING);
	}
	assert_int_equal(qp_row(client->qp)->receives.latest_count, 0);
}

static void a_batch_that_was_aborted_is_not_among_the_latest_requests(void **state)
{
	struct endpoint *client = prepare_endpoint(open_rnic(0), QP_OPTIONS(.send_wr = 4));
	struct ibv_qp_init_attr_ex attr = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = client->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp_init_attr plain = qp_init_attr(client);
	struct ibv_qp_ex *batch;

	memcpy(&attr, &plain, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	client->qp = own(ibv_create_qp_ex(client->context, &attr));
	connect_endpoints(client, create_endpoint(1));
	for (int i = 0; i < 4; i++) {
		post_send(client, .wr_id = i, .opcode = IBV_WR_RDMA_WRITE);
		expect_success(client->send_cq, i);
	}
	batch = ibv_qp_to_qp_ex(client->qp);
	ibv_wr_start(batch);
	batch->wr_id = 99;
	ibv_wr_send(batch);
	ibv_wr_set_sge(batch, client->mr->lkey, (uintptr_t)client->buffer, 8);
	ibv_wr_abort(batch);

	look_at_requests(client->qp->qp_num, UINT32_MAX);
	assert_in_range(qp_row(client->qp)->sends.latest_count, 3, 4);
	assert_int_not_equal(qp_row(client->qp)->sends.latest[0].wr_id, 99);
}

static void expect_pinned_as_the_kernel_counts(struct ibv_context *context)
{
	look();
	assert_int_equal(context_row(context)->pinned_for_queues +
				 context_row(context)->pinned_for_mrs,
			 standin_pinned_bytes());
}

static void pinned_memory_is_what_the_kernel_counts(void **state)
{
	struct endpoint *end = create_endpoint(0, .recv_wr = 1024, .cq_entries = 1000,
					       .one_cq = true, .inline_bytes = 64);
	struct ibv_mr *mr = own(ibv_reg_mr(end->pd, end->buffer + 4000, 200, 0));

	expect_pinned_as_the_kernel_counts(end->context);
	connect_endpoints(end, end);
	post_send(end, .opcode = IBV_WR_RDMA_WRITE, .flags = IBV_SEND_INLINE);
	expect_pinned_as_the_kernel_counts(end->context);
	assert_int_equal(
		ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, end->buffer, 10, 0), 0);
	expect_pinned_as_the_kernel_counts(end->context);
	destroy(mr);
	destroy(end->qp);
	destroy(end->send_cq);
	expect_pinned_as_the_kernel_counts(end->context);
	assert_int_equal(context_row(end->context)->pinned_for_queues, 0);
	assert_int_equal(context_row(end->context)->qp_count + context_row(end->context)->cq_count,
			 0);
}

static void raw_qps_wqs_and_rss_qps_are_shown(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *sender = create_raw_qp(port, 8, 1);
	struct ibv_wq *wq = create_wq(port, 8, 1);
	struct ibv_qp *rss = create_rss_qp(port, own(try_create_table(&wq, 0)));
	struct frame frame = make_frame();
	struct ibv_sge sge = { (uintptr_t)port->buffer, 512, port->mr->lkey };
	struct ibv_recv_wr receive = { .wr_id = 7, .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr send = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND },
			   *bad_send;

	for (int i = 0; i < 5; i++)
		assert_int_equal(ibv_post_wq_recv(wq, &receive, &bad_receive), 0);
	for (int i = 0; i < 3; i++)
		standin_send_frame(frame.bytes, frame.length);
	start_raw_qp(sender);
	for (int i = 0; i < 4; i++) {
		send.send_flags = i % 2 ? IBV_SEND_SIGNALED : 0;
		assert_int_equal(ibv_post_send(sender, &send, &bad_send), 0);
	}
	assert_true(standin_settle());

	look();
	assert_string_equal(qp_row(rss)->type, "RSS");
	assert_string_equal(wq_row(wq)->state, "RDY");
	assert_int_equal(wq_row(wq)->receives.outstanding, 5);
	assert_int_equal(wq_row(wq)->receives.oldest.wr_id, 7);
	assert_int_equal(cq_row(wq->cq)->unpolled, 3);
	assert_string_equal(qp_row(sender)->type, "RAW_PACKET");
	assert_int_equal(qp_row(sender)->sends.finished, 4);
	assert_int_equal(cq_row(sender->send_cq)->unpolled, drain(sender->send_cq));
}

static void a_raw_qp_that_the_adapter_stops_shows_why_before_and_after_a_poll(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *qp = create_raw_qp(port, 8, 1);
	struct ibv_sge sge = { (uintptr_t)port->buffer, 512, port->mr->lkey ^ 0x5500 };
	struct ibv_send_wr send = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;

	standin_tolerate("memory-key");
	start_raw_qp(qp);
	assert_int_equal(ibv_post_send(qp, &send, &bad), 0);
	assert_true(standin_settle());
	for (unsigned int polled = 0; polled < 2; polled++) {
		look();
		assert_string_equal(qp_row(qp)->state, "ERR");
		assert_string_equal(qp_row(qp)->failure.words->cause,
				    "the adapter disabled the queue");
		assert_int_equal(drain(qp->send_cq), !polled);
	}
}

static void a_raw_qp_that_receives_has_one_row(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(port->context, 8), 8, 1);
	struct ibv_qp *qp;

	attr.recv_cq = create_cq(port->context, 8);
	attr.cap.max_recv_wr = 4;
	attr.cap.max_recv_sge = 1;
	qp = own(ibv_create_qp(port->domain, &attr));
	start_raw_qp(qp);
	look();
	assert_int_equal(context_row(port->context)->qp_count, 1);
	assert_int_equal(qp_row(qp)->receives.depth, 4);
	assert_ptr_equal(qp_row(qp)->receives.cq, cq_row(attr.recv_cq));
}

static void look_as_a_child(void *inherited)
{
	struct endpoint *own_endpoint = create_endpoint(0);

	look();
	assert_int_equal(context_row(inherited)->inherited_from, getppid());
	assert_int_equal(context_row(inherited)->qp_count, 0);
	assert_int_equal(context_row(own_endpoint->context)->inherited_from, 0);
	assert_int_equal(context_row(own_endpoint->context)->qp_count, 1);
}

static void a_forked_child_has_only_the_queues_that_it_made(void **state)
{
	assert_int_equal(run_child(look_as_a_child, connect_pair()->context), 0);
}

static void make_a_qp_as_a_child(void *inherited)
{
	struct endpoint *endpoint = prepare_endpoint(inherited, QP_OPTIONS());

	add_qp(endpoint);
	look();
	assert_string_equal(qp_row(endpoint->qp)->state, "RESET");
}

static void a_daemon_that_opened_the_device_before_its_fork_shows_its_queues(void **state)
{
	assert_int_equal(run_child(make_a_qp_as_a_child, open_rnic(0)), 0);
}

static void a_context_that_is_closed_leaves_the_list(void **state)
{
	struct ibv_context *first = open_rnic(0), *second = open_rnic(0);

	assert_int_equal(look()->context_count, 2);
	destroy(first);
	assert_int_equal(look()->context_count, 1);
	assert_string_equal(context_row(second)->device, "mana_0");
}

static void many_contexts_and_srqs_are_summarised_but_for_those_in_trouble(void **state)
{
	struct endpoint *client;

	for (int i = 0; i < 40; i++)
		create_endpoint(0, .srq_wr = 4);
	client = connect_pair();
	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	post_recv(client->peer);
	look();
	look_again();
	assert_non_null(strstr(as_text(false), "And 25 more contexts, with 25 QPs."));
	assert_non_null(strstr(as_text(false), "\n  81 "));
	assert_null(strstr(as_text(true), "more contexts"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_qp_shows_its_state_its_peer_and_its_oldest_requests),
		TEST(a_new_qp_has_no_peer_and_one_over_ipv6_has_its_address),
		TEST(unpolled_completions_of_rc_are_those_that_polls_then_give),
		TEST(unpolled_completions_of_uc_are_those_that_polls_then_give),
		TEST(a_ud_qp_has_no_peer_and_counts_its_datagrams),
		TEST(an_acknowledgement_that_nobody_has_polled_is_counted),
		TEST(a_cq_of_several_rings_counts_them_all),
		TEST(a_cq_is_armed_until_its_event),
		TEST(the_first_error_is_shown_before_and_after_it_is_polled),
		TEST(an_srq_shows_its_pool_and_what_its_qps_hold),
		TEST(the_latest_requests_include_those_that_have_completed),
		TEST(a_batch_that_was_aborted_is_not_among_the_latest_requests),
		TEST(pinned_memory_is_what_the_kernel_counts),
		TEST(raw_qps_wqs_and_rss_qps_are_shown),
		TEST(a_raw_qp_that_the_adapter_stops_shows_why_before_and_after_a_poll),
		TEST(a_raw_qp_that_receives_has_one_row),
		TEST(a_forked_child_has_only_the_queues_that_it_made),
		TEST(a_daemon_that_opened_the_device_before_its_fork_shows_its_queues),
		TEST(a_context_that_is_closed_leaves_the_list),
		TEST(many_contexts_and_srqs_are_summarised_but_for_those_in_trouble),
	};

	prepare_to_look();
	return RUN(tests, argv);
}
