// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Many threads on the same queues, with the device running by itself. Also run under TSan. */
#include <sched.h>

#include "support/connection.h"
#include "support/threads.h"

#define THREADS 3
#define REQUESTS 1000 /* of each thread */
#define TOTAL (THREADS * REQUESTS)

struct queue_run {
	struct endpoint *endpoint;
	bool receives;
	bool may_flush;
	atomic_uint posted, completed;
	atomic_uint completions[TOTAL];
};

static int post_one(const struct queue_run *run, unsigned int id)
{
	uint32_t grh = grh_bytes(run->endpoint);
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, grh ? IBV_WR_SEND_WITH_IMM
								: IBV_WR_RDMA_WRITE_WITH_IMM };

	if (run->receives)
		return try_post_recv(run->endpoint, .wr_id = id, .length = grh + 64);
	return try_post_send(run->endpoint, .wr_id = id, .opcode = opcodes[id % 2],
			     .flags = IBV_SEND_SIGNALED | (id % 3 ? 0 : IBV_SEND_INLINE));
}

static void *post_all(void *argument)
{
	struct queue_run *run = argument;

	for (int i = 0; i < REQUESTS; i++) {
		unsigned int id = add(&run->posted, 1);
		int error;

		while ((error = post_one(run, id)) == ENOMEM)
			sched_yield();
		require(!error);
	}
	return NULL;
}

static void *poll_all(void *argument)
{
	struct queue_run *run = argument;
	struct ibv_cq *cq = run->receives ? run->endpoint->recv_cq : run->endpoint->send_cq;
	struct ibv_wc wcs[4];

	for (unsigned int round = 0; load(&run->completed) < TOTAL; round++) {
		int polled = ibv_poll_cq(cq, 1 + round % COUNT_OF(wcs), wcs);

		require(polled >= 0);
		for (int i = 0; i < polled; i++) {
			require(wcs[i].status == IBV_WC_SUCCESS ||
				(run->may_flush && wcs[i].status == IBV_WC_WR_FLUSH_ERR));
			require(wcs[i].wr_id < TOTAL);
			require(!add(&run->completions[wcs[i].wr_id], 1));
		}
		add(&run->completed, polled);
		if (!polled)
			sched_yield();
		else if (round % 16 == 0)
			require(!ibv_req_notify_cq(cq, 0));
	}
	return NULL;
}

static struct queue_run *start_run(struct endpoint *endpoint, bool receives, bool may_flush)
{
	struct queue_run *run = allocate(sizeof(*run));

	run->endpoint = endpoint;
	run->receives = receives;
	run->may_flush = may_flush;
	start_threads(post_all, run, THREADS);
	start_threads(poll_all, run, 2);
	return run;
}

static struct endpoint *connect_for_runs(enum ibv_qp_type type)
{
	/* Room for the whole run, so that no thread waits long for another to get a core. */
	return connect_pair(.type = type, .send_wr = 512, .recv_wr = 512, .inline_bytes = 64);
}

static void posters_and_pollers_on_one_qp_complete_each_request_once(void **state)
{
	struct endpoint *client = connect_for_runs(IBV_QPT_RC);
	struct queue_run *receives = start_run(client->peer, true, false);
	struct queue_run *sends = start_run(client, false, false);

	join_threads();
	assert_int_equal(sends->completed, TOTAL);
	assert_int_equal(receives->completed, TOTAL);
	assert_int_equal(standin_counter(1, "rc_rx_bytes"), TOTAL * 64);
}

static void modify_to_err_amid_runs(enum ibv_qp_type type)
{
	struct endpoint *client = connect_for_runs(type);
	struct queue_run *receives = start_run(client->peer, true, true);
	struct queue_run *sends = start_run(client, false, true);

	while (load(&sends->completed) < TOTAL / 3)
		sched_yield();
	require(!try_move_to_state(client, IBV_QPS_ERR));
	require(!try_move_to_state(client->peer, IBV_QPS_ERR));
	join_threads();
	assert_int_equal(sends->completed, TOTAL);
	assert_int_equal(receives->completed, TOTAL);
}

static void a_modify_to_err_amid_posters_and_pollers_loses_no_request(void **state)
{
	modify_to_err_amid_runs(IBV_QPT_RC);
}

static void a_modify_to_err_amid_datagrams_loses_no_request(void **state)
{
	set("kernel-ud", "yes");
	modify_to_err_amid_runs(IBV_QPT_UD);
}

struct bystander {
	struct ibv_cq *cq;
	atomic_uint stop;
};

/* Each request's wr_id is the number of its round, which must never go back. */
static void *poll_until_stopped(void *argument)
{
	struct bystander *bystander = argument;
	uint64_t round = 0;
	struct ibv_wc wc;

	while (!load(&bystander->stop)) {
		int polled = ibv_poll_cq(bystander->cq, 1, &wc);

		require(polled >= 0);
		if (!polled) {
			sched_yield();
			continue;
		}
		require(wc.wr_id >= round);
		require(wc.status == IBV_WC_SUCCESS || wc.status == IBV_WC_WR_FLUSH_ERR);
		round = wc.wr_id;
	}
	return NULL;
}

static void qps_are_destroyed_while_other_threads_poll_their_cq(void **state)
{
	struct endpoint *keeper = connect_pair(.one_cq = true, .cq_entries = 4096);
	struct bystander bystander = { .cq = keeper->send_cq };

	start_threads(poll_until_stopped, &bystander, 2);
	for (uint64_t round = 0; round < 150; round++) {
		struct endpoint *victim = connect_siblings(keeper);

		for (int i = 0; i < 4; i++) {
			require(!try_post_recv(victim, .wr_id = round));
			require(!try_post_send(victim, .wr_id = round, .opcode = IBV_WR_RDMA_READ));
		}
		require(!try_post_send(victim->peer, .flags = 0));
		if (round % 3)
			require(!try_move_to_state(victim,
						   round % 3 == 1 ? IBV_QPS_ERR : IBV_QPS_RESET));
		require(!try_destroy(victim->qp));
		require(!try_destroy(victim->peer->qp));
	}
	add(&bystander.stop, 1);
	join_threads();
	expect_no_completion(keeper->send_cq);
	expect_traffic(keeper);
}

static void *create_and_destroy(void *argument)
{
	const struct endpoint *endpoint = argument;

	for (int i = 0; i < 100; i++) {
		struct ibv_qp_init_attr attr = qp_init_attr(endpoint);
		struct ibv_qp *qp;

		/* Either CQ may be the send CQ, so that a fixed order of locks would deadlock. */
		if (i % 2) {
			attr.send_cq = endpoint->recv_cq;
			attr.recv_cq = endpoint->send_cq;
		}
		qp = ibv_create_qp(endpoint->pd, &attr);
		require(qp);
		require(!ibv_destroy_qp(qp));
	}
	return NULL;
}

static void threads_create_and_destroy_qps_on_the_same_cqs(void **state)
{
	struct endpoint *client = connect_pair(.inline_bytes = 64);

	start_threads(create_and_destroy, client, THREADS);
	join_threads();
	expect_traffic(client);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(posters_and_pollers_on_one_qp_complete_each_request_once),
		TEST(a_modify_to_err_amid_posters_and_pollers_loses_no_request),
		TEST(a_modify_to_err_amid_datagrams_loses_no_request),
		TEST(qps_are_destroyed_while_other_threads_poll_their_cq),
		TEST(threads_create_and_destroy_qps_on_the_same_cqs),
	};

	return RUN(tests, argv);
}
