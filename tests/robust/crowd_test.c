// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A server's load: many QPs of every kind on two CQs, which all threads poll in every manner, while
 * some QPs fail and start again. Each request must complete once, and succeed unless its QP failed.
 */
#include <sched.h>
#include <time.h>

#include "polls.h"
#include "support/connection.h"
#include "support/threads.h"

#define THREADS 4
#define DEPTH 32
#define MOST_POLLED 40
#define RECEIVE_BYTES 200
#define DEADLINE_SECONDS 240
/* Any other wr_id is the index of a member. */
#define UNSIGNALED UINT64_MAX
#define SHARED_RECEIVE (UINT64_MAX - 1)

enum kind {
	RC,
	RC_WITH_SRQ,
	UC,
	UD,
	KINDS
};

/* Each is connected to itself, and only one thread posts to it. */
struct member {
	struct endpoint endpoint;
	atomic_uint due; /* completions */
	atomic_bool failed;
};

static struct crowd {
	struct member *members;
	uint32_t count, bursts;
	struct ibv_cq_ex *cqs[2];
	atomic_uint threads, completions, failures;
	time_t deadline;
} crowd;

static void account_for(const struct ibv_wc *wc)
{
	struct member *member;

	add(&crowd.completions, 1);
	if (wc->wr_id == SHARED_RECEIVE) {
		require(!try_post_recv(&crowd.members[RC_WITH_SRQ].endpoint,
				       .wr_id = SHARED_RECEIVE, .length = RECEIVE_BYTES));
		return;
	}
	if (wc->wr_id == UNSIGNALED) {
		require(wc->status);
		return;
	}
	require(wc->wr_id < crowd.count);
	member = &crowd.members[wc->wr_id];
	require(wc->qp_num == member->endpoint.qp->qp_num);
	require(!wc->status || member->failed);
	if (!wc->status && (wc->opcode & IBV_WC_RECV))
		require(!!(wc->wc_flags & IBV_WC_GRH) == (wc->wr_id % KINDS == UD));
	require(member->due--);
}

static void poll_somehow(uint64_t *seed)
{
	struct ibv_cq_ex *cq = crowd.cqs[random_below(seed, 2)];
	int most = random_below(seed, 2) ? 1 : 1 + random_below(seed, MOST_POLLED);
	struct ibv_wc wcs[MOST_POLLED];
	int count = random_below(seed, 3) ? ibv_poll_cq(ibv_cq_ex_to_cq(cq), most, wcs)
					  : poll_extended(cq, most, wcs);

	require(count >= 0);
	require(time(NULL) < crowd.deadline);
	for (int i = 0; i < count; i++)
		account_for(&wcs[i]);
	if (!count)
		sched_yield();
}

static void restart(struct member *member)
{
	require(!try_move_to_state(&member->endpoint, IBV_QPS_RESET));
	member->failed = false;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		require(!try_move_to_state(&member->endpoint, state));
}

static void post_burst(struct member *member, uint64_t *seed)
{
	uint32_t count = 1 + random_below(seed, random_below(seed, 4) ? 2 : DEPTH);
	bool fails = !random_below(seed, 16), by_bad_key = fails && random_below(seed, 2);
	struct endpoint *endpoint = &member->endpoint;
	uint64_t index = member - crowd.members;

	member->failed = fails;
	add(&crowd.failures, fails);
	for (uint32_t i = 0; i < count && !endpoint->srq; i++) {
		member->due++;
		require(!try_post_recv(endpoint, .wr_id = index, .length = RECEIVE_BYTES));
	}
	while (count--) {
		bool signaled = !count || random_below(seed, 2);

		member->due += signaled;
		require(!try_post_send(
			endpoint, .wr_id = signaled ? index : UNSIGNALED,
			.flags = signaled ? IBV_SEND_SIGNALED : 0, .bad_lkey = by_bad_key && !count,
			.opcode = random_below(seed, 3) ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM));
	}
	if (fails && !by_bad_key)
		require(!try_move_to_state(endpoint, IBV_QPS_ERR));
}

static void *serve(void *unused)
{
	uint32_t share = crowd.count / THREADS, thread = add(&crowd.threads, 1);
	struct member *own = &crowd.members[thread * share];
	uint64_t seed = thread + 1;

	for (uint32_t left = crowd.bursts; left; poll_somehow(&seed)) {
		struct member *member = &own[random_below(&seed, share)];

		if (member->due)
			continue;
		if (member->failed)
			restart(member);
		post_burst(member, &seed);
		left--;
	}
	for (uint32_t i = 0; i < share; i++)
		while (own[i].due)
			poll_somehow(&seed);
	return NULL;
}

static void gather(uint32_t count, uint32_t cq_entries)
{
	struct endpoint *base = prepare_endpoint(
		open_rnic(0), QP_OPTIONS(.send_wr = DEPTH, .recv_wr = DEPTH, .srq_wr = 4 * count));

	crowd = (struct crowd){ .members = allocate(count * sizeof(struct member)),
				.count = count,
				.bursts = 4 * count };
	for (size_t i = 0; i < COUNT_OF(crowd.cqs); i++)
		crowd.cqs[i] = create_extended_cq(base->context, cq_entries, 0);
	for (uint32_t i = 0; i < 4 * count; i++)
		post_recv(base, .wr_id = SHARED_RECEIVE, .length = RECEIVE_BYTES);
	for (uint32_t i = 0; i < count; i++) {
		struct endpoint *endpoint = &crowd.members[i].endpoint;
		enum kind kind = i % KINDS;

		*endpoint = *base;
		endpoint->options.type = kind == UD   ? IBV_QPT_UD
					 : kind == UC ? IBV_QPT_UC
						      : IBV_QPT_RC;
		endpoint->srq = kind == RC_WITH_SRQ ? base->srq : NULL;
		endpoint->send_cq = ibv_cq_ex_to_cq(crowd.cqs[i / KINDS % 2]);
		endpoint->recv_cq = ibv_cq_ex_to_cq(crowd.cqs[i / KINDS / 2 % 2]);
		add_qp(endpoint);
		connect_endpoints(endpoint, endpoint);
	}
}

static void every_request_of_a_mixed_crowd_completes_once(void **state)
{
	const char *asked = getenv("CROWD_QPS");
	uint32_t count = asked ? strtoul(asked, NULL, 10) : 96;

	standin_tolerate("memory-key");
	gather(count, count * DEPTH * 2);
	crowd.deadline = time(NULL) + DEADLINE_SECONDS;
	start_threads(serve, NULL, THREADS);
	join_threads();
	print_message("%u QPs: %u completions, %u failures\n", count, load(&crowd.completions),
		      load(&crowd.failures));
	assert_true(load(&crowd.failures));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(every_request_of_a_mixed_crowd_completes_once),
	};

	setenv("MANA_SRQ", "1", true);
	return RUN(tests, argv);
}
