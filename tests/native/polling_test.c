// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion queues: batches, sharing among QPs, and QPs that go away. */
#include "support/wire_format.h"

#define QPS 4
#define DEPTH 8

/* Each wr_id is the request's place in its queue, and a receive's has this bit. */
#define RECEIVE 0x100

static void expect_each_queue_completes_in_order(struct endpoint *const *qps, int batch)
{
	uint64_t next[QPS][2] = { 0 };
	struct ibv_wc wcs[2 * QPS * DEPTH + 1];
	int left = 2 * QPS * DEPTH;

	for (int round = 0; left && round < 1000; round++) {
		int polled;

		run_device();
		wcs[batch].wr_id = UINT64_MAX;
		polled = ibv_poll_cq(qps[0]->send_cq, batch, wcs);
		assert_in_range(polled, 0, batch);
		assert_int_equal(wcs[batch].wr_id, UINT64_MAX);
		for (int i = 0; i < polled; i++, left--) {
			bool is_receive = wcs[i].opcode & IBV_WC_RECV;
			size_t qp = 0;

			while (qp < QPS - 1 && qps[qp]->qp->qp_num != wcs[i].qp_num)
				qp++;
			assert_int_equal(wcs[i].status, IBV_WC_SUCCESS);
			assert_int_equal(wcs[i].wr_id,
					 is_receive * RECEIVE + next[qp][is_receive]++);
		}
	}
	assert_int_equal(left, 0);
}

static void a_cq_shared_by_qps_and_directions_gives_all_in_any_batch_size(void **state)
{
	static const int batches[] = { 1, 3, DEPTH, 2 * QPS * DEPTH };
	struct endpoint *qps[QPS] = { connect_pair(.one_cq = true, .cq_entries = 256) };

	for (size_t i = 1; i < QPS; i++) {
		if (i == QPS - 1 && kernel_has("uc"))
			qps[0]->options.type = qps[0]->peer->options.type = IBV_QPT_UC;
		qps[i] = connect_siblings(qps[0]);
	}
	for (size_t i = 0; i < COUNT_OF(batches); i++) {
		for (size_t j = 0; j < QPS; j++) {
			post_recvs(qps[j], DEPTH, .wr_id = RECEIVE);
			post_recvs(qps[j]->peer, DEPTH, .wr_id = RECEIVE);
			post_sends(qps[j], DEPTH);
			post_sends(qps[j]->peer, DEPTH);
		}
		expect_each_queue_completes_in_order(qps, batches[i]);
		expect_each_queue_completes_in_order(
			(struct endpoint *[]){ qps[0]->peer, qps[1]->peer, qps[2]->peer,
					       qps[3]->peer },
			batches[i]);
	}
}

static void a_poll_for_no_completions_takes_none(void **state)
{
	struct endpoint *client = connect_pair();

	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	run_device();
	assert_int_equal(ibv_poll_cq(client->send_cq, 0, NULL), 0);
	assert_true(ibv_poll_cq(client->send_cq, -1, NULL) <= 0);
	expect_success(client->send_cq, 0);
}

static void what_the_adapter_does_not_report_reads_as_zero(void **state)
{
	struct endpoint *server = prepare_endpoint(open_rnic(1), QP_OPTIONS());
	struct ibv_cq_init_attr_ex attr = { .cqe = 16, .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(server->context, &attr);
	struct ibv_wc_tm_info tag = { 1, 1 };

	server->recv_cq = own(ibv_cq_ex_to_cq(cq));
	add_qp(server);
	connect_endpoints(create_endpoint(0), server);
	post_recv(server);
	post_send(server->peer);
	expect_success(server->peer->send_cq, 0);

	assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), 0);
	assert_int_equal(ibv_wc_read_byte_len(cq), 64);
	assert_int_equal(ibv_wc_read_completion_ts(cq), 0);
	assert_int_equal(ibv_wc_read_completion_wallclock_ns(cq), 0);
	assert_int_equal(ibv_wc_read_cvlan(cq), 0);
	assert_int_equal(ibv_wc_read_flow_tag(cq), 0);
	ibv_wc_read_tm_info(cq, &tag);
	assert_int_equal(tag.tag | tag.priv, 0);
	ibv_end_poll(cq);
}

static void a_cq_holds_as_many_completions_as_it_says_and_an_error_besides(void **state)
{
	struct endpoint *client = create_endpoint(0, .send_wr = 256);
	struct endpoint *server =
		create_endpoint(1, .one_cq = true, .cq_entries = 64, .recv_wr = 256);
	int room = server->recv_cq->cqe;

	assert_in_range(room, 64, 256);
	connect_endpoints(client, server);
	post_recvs(server, room);
	post_sends(client, room, .flags = 0);
	post_send(server, .opcode = IBV_WR_RDMA_WRITE, .flags = 0);
	run_device();
	move_to_state(server, IBV_QPS_ERR);
	expect_run(server->recv_cq, 0, room, IBV_WC_SUCCESS);
}

static void a_cq_grows_and_never_shrinks_and_keeps_its_completions(void **state)
{
	struct endpoint *client = connect_pair(.cq_entries = 100);
	struct ibv_cq *cq = client->send_cq;
	int room = cq->cqe;

	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	run_device();
	assert_int_equal(ibv_resize_cq(cq, 10), 0);
	assert_true(cq->cqe >= 10);
	assert_int_equal(ibv_resize_cq(cq, room), 0);
	assert_int_equal(ibv_resize_cq(cq, -1), EINVAL);
	assert_int_equal(cq->cqe, room);
	assert_int_equal(ibv_resize_cq(cq, 100 * room), 0);
	assert_true(cq->cqe >= 100 * room);
	expect_success(cq, 0);
}

/* Its QP could then have more completions due than the ring, to which it is tied, holds. */
static void a_cq_with_a_deeper_qp_grows_only_within_its_ring(void **state)
{
	struct endpoint *server = create_endpoint(0, .cq_entries = 16, .recv_wr = 512);

	assert_int_equal(ibv_resize_cq(server->recv_cq, 32), 0);
	assert_int_equal(ibv_resize_cq(server->recv_cq, 512), EOPNOTSUPP);
	assert_int_equal(server->recv_cq->cqe, 32);
}

static void the_cqes_of_a_destroyed_qp_complete_nothing_when_its_ids_are_reused(void **state)
{
	struct endpoint *keeper = connect_pair(.one_cq = true);
	struct endpoint *old = connect_siblings(keeper);
	uint32_t number = old->qp->qp_num;
	struct endpoint *new;

	post_recvs(old, 3);
	post_sends(old->peer, 3, .flags = 0);
	post_sends(old, 3, .opcode = IBV_WR_RDMA_WRITE);
	post_recv(keeper, .wr_id = 50);
	post_send(keeper->peer, .flags = 0);
	run_device();
	destroy(old->qp);
	destroy(old->peer->qp);

	/* The same ids, PSNs and positions; and a device that does nothing for it yet. */
	new = connect_siblings(keeper);
	assert_int_equal(new->qp->qp_num, number);
	post_recvs(new, 3, .wr_id = 10);
	post_sends(new, 3, .wr_id = 20);
	expect_success(keeper->recv_cq, 50);
	expect_no_completion(keeper->recv_cq);

	post_recvs(new->peer, 3);
	expect_run(new->send_cq, 20, 3, IBV_WC_SUCCESS);
	post_sends(new->peer, 3, .flags = 0);
	expect_run(new->recv_cq, 10, 3, IBV_WC_SUCCESS);
}

static void a_qp_destroyed_in_the_middle_of_a_batch_owes_nothing(void **state)
{
	struct endpoint *keeper = connect_pair();
	struct endpoint *acknowledged = connect_siblings(keeper);
	struct endpoint *flushed = connect_siblings(keeper);

	post_sends(acknowledged, 4, .opcode = IBV_WR_RDMA_WRITE);
	expect_success(keeper->send_cq, 0);
	destroy(acknowledged->qp);
	post_sends(flushed, 4);
	move_to_state(flushed, IBV_QPS_ERR);
	expect_wc(keeper->send_cq, 0, IBV_WC_WR_FLUSH_ERR);
	destroy(flushed->qp);
	expect_no_completion(keeper->send_cq);
	expect_traffic(keeper);
}

static void a_cqe_for_each_send_is_accepted_without_the_arms_for_them(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_wc wcs[16];

	/* The device is never run, so it takes the completions for a lie of the provider's. */
	standin_tolerate("all");
	post_sends(client, 16, .opcode = IBV_WR_RDMA_WRITE);
	for (uint32_t i = 0; i < 16; i++)
		inject_ack(client, client->options.psn + i);
	assert_int_equal(ibv_poll_cq(client->send_cq, 16, wcs), 16);
	for (uint32_t i = 0; i < 16; i++)
		assert_int_equal(wcs[i].wr_id, i);
}

static void an_overrun_is_an_error_and_never_a_wrong_completion(void **state)
{
	struct endpoint *client = create_endpoint(0, .send_wr = 1024);
	struct endpoint *server = create_endpoint(1, .cq_entries = 1, .recv_wr = 1024);
	uint32_t slots = standin_cq_queue(server->recv_cq).size / CQE_BYTES;
	struct ibv_wc wcs[4];

	standin_tolerate("cq-overrun");
	connect_endpoints(client, server);
	post_recvs(server, slots + 3);
	post_sends(client, slots + 3, .flags = 0);
	run_device();
	for (int i = 0; i < 3; i++)
		assert_true(ibv_poll_cq(server->recv_cq, COUNT_OF(wcs), wcs) < 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cq_shared_by_qps_and_directions_gives_all_in_any_batch_size),
		TEST(a_poll_for_no_completions_takes_none),
		TEST(what_the_adapter_does_not_report_reads_as_zero),
		TEST(a_cq_holds_as_many_completions_as_it_says_and_an_error_besides),
		TEST(a_cq_grows_and_never_shrinks_and_keeps_its_completions),
		TEST(a_cq_with_a_deeper_qp_grows_only_within_its_ring),
		TEST(the_cqes_of_a_destroyed_qp_complete_nothing_when_its_ids_are_reused),
		TEST(a_qp_destroyed_in_the_middle_of_a_batch_owes_nothing),
		TEST(a_cqe_for_each_send_is_accepted_without_the_arms_for_them),
		TEST(an_overrun_is_an_error_and_never_a_wrong_completion),
	};

	return RUN_UNDER(CQ_SWITCHES | RDMA_SWITCHES | STATE_SWITCHES, tests, argv);
}
