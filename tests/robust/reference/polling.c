// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Polls through either API, and knows when an event is owed: for a request posted after the arm,
 * and for any at all once a poll after the arm has left the CQ empty.
 */
#include "world.h"

#include <inttypes.h>

#include "polls.h"

#define MAX_BATCH 20
#define QUIET_POLLS 3
#define PATIENT_ROUNDS 100

static bool is_silent(struct watched_cq *watched)
{
	if (watched->armed && take_cq_events(watched->cq))
		watched->armed = false;
	return watched->armed;
}

void arm_cq(struct world *world, struct watched_cq *watched)
{
	if (!is_silent(watched)) {
		take_cq_events(watched->cq);
		watched->armed = true;
		watched->owed_after = world->serial;
	}
	assert_int_equal(ibv_req_notify_cq(watched->cq, one_in(world, 8)), 0);
}

static unsigned int poll_and_check(struct world *world, struct watched_cq *watched, bool silent)
{
	int most = one_in(world, 3) ? 1 : 1 + (int)below(world, MAX_BATCH);
	struct ibv_wc wcs[MAX_BATCH];
	int count = one_in(world, 2) ? poll_extended(watched->ex, most, wcs)
				     : ibv_poll_cq(watched->cq, most, wcs);

	assert_in_range(count, 0, most);
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		unsigned int number = WR_ID_END(wc->wr_id);
		struct end *end;

		assert_true(number < 2 * world->options.links);
		end = &world->links[number / 2].ends[number % 2];
		assert_ptr_equal(watched->cq, WR_ID_IS_RECEIVE(wc->wr_id)
						      ? end->endpoint.qp->recv_cq
						      : end->endpoint.qp->send_cq);
		ledger_complete(end, wc);
		/* Where a late arm does not wake, nothing can announce a flush. */
		if (silent && WR_ID_SERIAL(wc->wr_id) > watched->owed_after &&
		    (world->late_arms_wake || !end->link->disturbances))
			fail_msg("request %#" PRIx64 " (%s) completed on an armed CQ with no event",
				 wc->wr_id, ibv_wc_status_str(wc->status));
	}
	if (count < most)
		watched->owed_after = 0;
	world->completions += count;
	return count;
}

unsigned int poll_some(struct world *world, struct watched_cq *watched)
{
	return poll_and_check(world, watched, is_silent(watched));
}

void check_sleeper(struct world *world, struct watched_cq *watched)
{
	uint64_t owed_after = watched->owed_after;

	standin_step();
	if (!is_silent(watched))
		return;
	for (unsigned int quiet = 0; quiet < QUIET_POLLS;) {
		quiet = poll_and_check(world, watched, true) ? 0 : quiet + 1;
		/* The sleeper makes none of these polls, so they cannot add to what it is owed. */
		watched->owed_after = owed_after;
		standin_step();
	}
}

static unsigned int poll_every_cq(struct world *world)
{
	unsigned int count = 0;

	for (unsigned int side = 0; side < STANDIN_ADAPTERS; side++)
		for (unsigned int i = 0; i < world->options.cqs_per_adapter; i++)
			count += poll_some(world, &world->sides[side].cqs[i]);
	return count;
}

/* Gives each end the receives that its peer waits for. Returns one that is owed a completion. */
static const struct end *serve_ends(struct world *world)
{
	const struct end *owed = NULL;

	for (unsigned int number = 0; number < 2 * world->options.links; number++) {
		struct end *end = &world->links[number / 2].ends[number % 2];

		if (end->receives.posted < end->inbox.sent && !is_in_error(end))
			post_some_receives(world, end);
		if (ledger_is_owed(end))
			owed = end;
	}
	return owed;
}

void finish_requests(struct world *world)
{
	unsigned int rounds = 0;

	for (const struct end *end; (end = serve_ends(world));) {
		if (rounds == PATIENT_ROUNDS)
			fail_msg("end %u hangs with %" PRIu64 " sends and %" PRIu64 " receives",
				 end->number, end->sends.posted - end->sends.completed,
				 end->receives.posted - end->receives.completed);
		standin_advance(MICROSECONDS(4) << rounds / 4);
		read_fatal_events(world);
		rounds = poll_every_cq(world) ? 0 : rounds + 1;
	}
}
