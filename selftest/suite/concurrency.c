// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Several threads on one QP or CQ, and a process that forks. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "suite.h"

#define THREADS 4
#define WRITES_EACH 100
#define WRITES (THREADS * WRITES_EACH)

struct crowd {
	struct pair_end *near;
	struct ibv_send_wr *writes;
	atomic_uint next_write;
	atomic_uint completed;
	atomic_bool seen[WRITES];
	atomic_bool stop;
};

static bool poll_one_write(struct crowd *crowd)
{
	struct ibv_wc wc;

	if (!poll_once(crowd->near, SEND_SIDE, &wc))
		return false;
	check(wc.status == IBV_WC_SUCCESS && wc.wr_id < WRITES);
	check(!atomic_exchange(&crowd->seen[wc.wr_id], true));
	crowd->completed++;
	return true;
}

static void poll_or_pause(struct crowd *crowd, struct wait *wait)
{
	if (poll_one_write(crowd))
		*wait = start_wait();
	else if (!keep_waiting(wait))
		fail("only %u of %d WRITEs completed", crowd->completed, WRITES);
}

static void *post_and_poll(void *argument)
{
	struct crowd *crowd = argument;
	struct wait wait = start_wait();

	for (int i = 0; i < WRITES_EACH; i++) {
		unsigned index = crowd->next_write++;
		struct ibv_send_wr *wr = &crowd->writes[index];

		/* A provider may free a slot before its completion is polled; the CQ must cope. */
		while (index >= crowd->completed + DEFAULT_DEPTH)
			poll_or_pause(crowd, &wait);
		wr->next = NULL;
		submit_sends(crowd->near, wr);
	}
	while (crowd->completed < WRITES)
		poll_or_pause(crowd, &wait);
	return NULL;
}

static void threads_that_share_a_qp_complete_each_request_once(void)
{
	struct pair pair = open_pair();
	struct crowd crowd = {
		.near = pair.near,
		.writes = build_sends(pair.near, (struct posting){ .opcode = IBV_WR_RDMA_WRITE,
								   .length = 8,
								   .count = WRITES }),
	};
	pthread_t threads[THREADS];

	fill(pair.near, .length = 8 * WRITES, .pattern = 1);
	for (int i = 0; i < THREADS; i++)
		check_ok(pthread_create(&threads[i], NULL, post_and_poll, &crowd));
	for (int i = 0; i < THREADS; i++)
		check_ok(pthread_join(threads[i], NULL));
	deliver(pair.near, pair.far, 1);
	expect_bytes(pair.far, .length = 8 * WRITES, .pattern = 1);
}

static void *poll_until_stopped(void *argument)
{
	struct crowd *crowd = argument;

	while (!crowd->stop) {
		struct ibv_wc wc;

		if (poll_once(crowd->near, SEND_SIDE, &wc))
			check(wc.wr_id < WRITES && !atomic_exchange(&crowd->seen[wc.wr_id], true));
		else
			sched_yield();
	}
	return NULL;
}

static void qps_may_be_destroyed_while_another_thread_polls_their_cq(void)
{
	struct pair survivor = open_pair(.features = ONE_CQ, .cqe = WRITES);
	struct crowd crowd = { .near = survivor.near };
	pthread_t poller;
	struct ibv_wc wc;

	check_ok(pthread_create(&poller, NULL, poll_until_stopped, &crowd));
	for (uint64_t round = 0; round < 8; round++) {
		struct pair doomed = open_pair_on_cqs_of(survivor.near);

		order_recv(doomed.near, .wr_id = 16 * round, .count = 8);
		order_write(doomed.near, .wr_id = 16 * round + 8, .length = 8, .count = 8);
		if (round % 2)
			move_to(doomed.near, IBV_QPS_ERR);
		destroy_end_qp(doomed.near);
	}
	crowd.stop = true;
	check_ok(pthread_join(poller, NULL));
	settle();
	while (poll_once(survivor.near, SEND_SIDE, &wc))
		check(wc.wr_id < WRITES && !atomic_exchange(&crowd.seen[wc.wr_id], true));
	expect_usable(survivor);
}

/* While the child lives, a page that the parent writes to is copied, unless it was kept from it. */
static void a_parent_keeps_working_while_its_forked_child_lives(void)
{
	struct pair pair;
	int gate[2];
	pid_t child;
	char byte;

	if (ibv_is_fork_initialized() == IBV_FORK_DISABLED)
		skip("this kernel needs RDMAV_FORK_SAFE=1 for a fork");
	pair = open_pair();
	deliver(pair.near, pair.far, 1);
	check_ok(pipe(gate));
	child = fork();
	if (child == 0) {
		close(gate[1]);
		_exit((int)read(gate[0], &byte, 1));
	}
	check(child > 0);
	expect_usable(pair);
	close(gate[0]);
	close(gate[1]);
	check_equal(waitpid(child, NULL, 0), child);
	expect_usable(pair);
}

const struct test_case concurrency_cases[] = {
	CASE(threads_that_share_a_qp_complete_each_request_once),
	CASE_WR(threads_that_share_a_qp_complete_each_request_once),
	CASE_CQ_EX(threads_that_share_a_qp_complete_each_request_once),
	CASE(qps_may_be_destroyed_while_another_thread_polls_their_cq),
	CASE(a_parent_keeps_working_while_its_forked_child_lives),
	{},
};
