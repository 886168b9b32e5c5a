// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Many QPs on one CQ that is no larger than the verbs demand. Each QP is connected to itself, and
 * all share one buffer, so that a crowd fits in the lockable memory of an ordinary user.
 */
#include "suite.h"

#define MOST_MEMBERS 160
#define SMALL_CQ 32
#define FAILING_MEMBERS 96
#define LATE_MEMBERS 8
#define DEEP 64
#define FAILING_NEIGHBOURS 40
#define BATCH 16

struct crowd {
	uint32_t count;
	struct pair_end *members[MOST_MEMBERS]; /* the first owns the CQs and the buffer */
	uint32_t receives_polled[MOST_MEMBERS];
};

static struct pair_end *join(struct crowd *crowd, struct spec spec)
{
	struct borrowed borrowed = { .cqs_of = crowd->members[0], .buffer_of = crowd->members[0] };

	check(crowd->count < MOST_MEMBERS);
	crowd->members[crowd->count] = open_looped_end(spec, borrowed);
	return crowd->members[crowd->count++];
}

static uint32_t member_of(const struct crowd *crowd, const struct ibv_wc *wc)
{
	for (uint32_t i = 0; i < crowd->count; i++)
		if (crowd->members[i]->self.qp_num == wc->qp_num)
			return i;
	fail("a completion names QP %#x, which is not on its CQ", wc->qp_num);
}

/* The completions of its receives stay unpolled. */
static void send_to_itself(struct pair_end *member, uint32_t count)
{
	order_send(member, .count = count);
	expect_send(member, .count = count);
}

/* Members may come in any order, but each one's receives count up from 0. */
static void check_receive(struct crowd *crowd, const struct ibv_wc *wc, enum ibv_wc_status status)
{
	uint32_t index = member_of(crowd, wc);

	check_completion(crowd->members[index], wc,
			 (struct expectation){ .wr_id = crowd->receives_polled[index]++,
					       .status = status,
					       .opcode = IBV_WC_RECV });
}

static void await_byte(const uint8_t *byte)
{
	struct wait wait = start_wait();

	while (!__atomic_load_n(byte, __ATOMIC_ACQUIRE))
		if (!keep_waiting(&wait))
			fail("an unsignaled WRITE never arrived");
}

static void a_cq_of_32_serves_160_qps_that_write_unsignaled(void)
{
	struct crowd crowd = {};

	for (uint32_t i = 0; i < MOST_MEMBERS; i++) {
		struct pair_end *member =
			join(&crowd,
			     (struct spec){ ONE_CQ, .sends = 2, .receives = 1, .cqe = SMALL_CQ });

		member->buffer[0] = 1;
		order_write(member, .length = 1, .remote_offset = 1 + i, .options = UNSIGNALED);
		await_byte(&member->buffer[1 + i]);
	}
	expect_idle(crowd.members[0]);
	for (uint32_t i = 0; i < MOST_MEMBERS; i++) {
		order_write(crowd.members[i], .wr_id = i);
		expect_write(crowd.members[i], .wr_id = i);
	}
}

/* Most have no receive left when they fail. These are disconnected, with one still waiting. */
static bool is_disconnected(uint32_t member)
{
	return member % 4 == 0;
}

static void a_cq_that_just_holds_its_receives_outlives_the_failure_of_all_its_qps(void)
{
	const struct spec spec = { .sends = 2, .receives = 2, .cqe = 2 * FAILING_MEMBERS };
	struct crowd crowd = {};

	for (uint32_t i = 0; i < FAILING_MEMBERS; i++) {
		struct pair_end *member = join(&crowd, spec);

		order_recv(member, .count = 2);
		send_to_itself(member, is_disconnected(i) ? 1 : 2);
	}
	for (uint32_t i = 0; i < FAILING_MEMBERS; i++) {
		if (is_disconnected(i))
			move_to(crowd.members[i], IBV_QPS_ERR);
		else
			order_write(crowd.members[i], .length = 8, .options = BAD_RKEY);
	}
	settle();
	for (uint32_t left = spec.cqe; left; left--) {
		struct ibv_wc wc = next_completion(crowd.members[0], RECV_SIDE);
		bool waited = wc.wr_id == 1 && is_disconnected(member_of(&crowd, &wc));

		check(wc.wr_id < 2);
		check_receive(&crowd, &wc, waited ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
	}
	for (uint32_t left = FAILING_MEMBERS - FAILING_MEMBERS / 4; left; left--) {
		struct ibv_wc wc = next_completion(crowd.members[0], SEND_SIDE);

		check(wc.status != IBV_WC_SUCCESS && !is_disconnected(member_of(&crowd, &wc)));
	}
	expect_idle(crowd.members[0]);
}

/* As SPDK does, the CQs grow by what a QP needs before it attaches. */
static struct pair_end *grow_and_join(struct crowd *crowd)
{
	struct pair_end *member;

	for (int side = 0; crowd->count && side < SIDE_COUNT; side++)
		resize_cq(crowd->members[0]->cq[side], (int)(crowd->count + 1) * DEEP);
	member = join(crowd, (struct spec){ .sends = DEEP, .receives = DEEP, .cqe = DEEP });
	order_recv(member, .count = DEEP);
	return member;
}

static void a_full_cq_grows_for_each_qp_that_attaches(void)
{
	struct crowd crowd = {};

	while (crowd.count < LATE_MEMBERS)
		send_to_itself(grow_and_join(&crowd), DEEP);
	for (uint32_t left = LATE_MEMBERS * DEEP; left; left--) {
		struct ibv_wc wc = next_completion(crowd.members[0], RECV_SIDE);

		check(wc.wr_id < DEEP);
		check_receive(&crowd, &wc, IBV_WC_SUCCESS);
	}
	expect_idle(crowd.members[0]);
}

static void an_arm_from_before_a_qp_attached_wakes_for_that_qp(void)
{
	struct crowd crowd = {};
	struct pair_end *owner = grow_and_join(&crowd);

	arm(owner, RECV_SIDE);
	while (crowd.count < LATE_MEMBERS) {
		struct pair_end *member = grow_and_join(&crowd);
		struct ibv_wc wc;

		send_to_itself(member, 1);
		wc = sleep_until_completion(owner, RECV_SIDE);
		check_equal(wc.qp_num, member->self.qp_num);
		check_receive(&crowd, &wc, IBV_WC_SUCCESS);
		settle();
		if (take_events(owner, RECV_SIDE))
			arm(owner, RECV_SIDE);
	}
}

static void flushes_come_within_two_backlogs_of_a_busy_neighbour(void)
{
	struct crowd crowd = {};
	struct pair_end *busy = join(&crowd, (struct spec){ .sends = DEEP, .receives = DEEP });
	uint32_t flushed = 0;

	order_recv(busy, .count = DEEP);
	send_to_itself(busy, DEEP);
	while (crowd.count <= FAILING_NEIGHBOURS) {
		struct pair_end *member = join(&crowd, (struct spec){ .sends = 1, .receives = 1 });

		order_recv(member, .wr_id = 0);
		move_to(member, IBV_QPS_ERR);
	}
	settle();

	/* The neighbour replaces each completion that is polled, so its backlog never shrinks. */
	while (flushed < FAILING_NEIGHBOURS) {
		struct ibv_wc wcs[BATCH];
		int polled = ibv_poll_cq(busy->cq[RECV_SIDE], BATCH, wcs);

		check(polled > 0);
		if (crowd.receives_polled[0] > 2 * DEEP)
			fail("only %u of %d flushes came among %u other completions", flushed,
			     FAILING_NEIGHBOURS, crowd.receives_polled[0]);
		for (int i = 0; i < polled; i++) {
			bool is_flush = member_of(&crowd, &wcs[i]) != 0;

			check_receive(&crowd, &wcs[i],
				      is_flush ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
			flushed += is_flush;
			if (!is_flush) {
				order_recv(busy, .wr_id = wcs[i].wr_id + DEEP);
				send_to_itself(busy, 1);
			}
		}
	}
}

const struct test_case crowd_cases[] = {
	CASE(a_cq_of_32_serves_160_qps_that_write_unsignaled),
	CASE(a_cq_that_just_holds_its_receives_outlives_the_failure_of_all_its_qps),
	CASE(a_full_cq_grows_for_each_qp_that_attaches),
	CASE_CQ_EX(a_full_cq_grows_for_each_qp_that_attaches),
	CASE(an_arm_from_before_a_qp_attached_wakes_for_that_qp),
	CASE(flushes_come_within_two_backlogs_of_a_busy_neighbour),
	{},
};
