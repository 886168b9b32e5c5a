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
#define PATIENT_POLLS 10000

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

/*
 * The device raises an event on the CQ that gets its error CQE, and nothing runs that could wake a
 * sleeper on the QP's other one. A poll of that CQ then finds flushes which no event announced.
 */
static bool may_be_unannounced(struct end *end, const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_WR_FLUSH_ERR && end->state != IBV_QPS_ERR && !end->sends.failed &&
	    !end->receives.failed && end->sends.watched != end->receives.watched)
		end->failed_unannounced = true;
	return end->failed_unannounced;
}

static struct end *find_end(const struct world *world, const struct watched_cq *watched,
			    const struct ibv_wc *wc)
{
	if (!WR_ID_IS_SHARED(wc->wr_id)) {
		assert_true(WR_ID_END(wc->wr_id) < count_ends(world));
		return end_at(world, WR_ID_END(wc->wr_id));
	}
	for (unsigned int number = 0;; number++) {
		struct end *end;

		assert_true(number < count_ends(world));
		end = end_at(world, number);
		if (end->shared && end->receives.watched == watched &&
		    end->endpoint.qp->qp_num == wc->qp_num)
			return end;
	}
}

static void check_polled(struct world *world, struct watched_cq *watched, const struct ibv_wc *wc,
			 bool silent)
{
	struct end *end = find_end(world, watched, wc);

	assert_ptr_equal(watched,
			 WR_ID_IS_RECEIVE(wc->wr_id) ? end->receives.watched : end->sends.watched);
	/* Where a late arm does not wake, nothing can announce a flush. */
	if (silent && !may_be_unannounced(end, wc) &&
	    WR_ID_SERIAL(wc->wr_id) > watched->owed_after &&
	    (world->late_arms_wake || !end->link->disturbances))
		fail_msg("request %#" PRIx64 " (%s) completed on an armed CQ with no event",
			 wc->wr_id, ibv_wc_status_str(wc->status));
	ledger_complete(end, wc);
}

static int any_batch(struct world *world)
{
	return one_in(world, 3) ? 1 : 1 + (int)below(world, MAX_BATCH);
}

static int poll_and_check(struct world *world, struct watched_cq *watched, int most, bool silent)
{
	struct ibv_wc wcs[MAX_BATCH];
	int count = one_in(world, 2) ? poll_extended(watched->ex, most, wcs)
				     : ibv_poll_cq(watched->cq, most, wcs);

	if (count < 0 || count > most)
		fail_msg("polling a CQ of %u entries, whose queues hold %u requests, gave %d (%s)",
			 watched->asked_entries, watched->requests, count, strerror(-count));
	for (int i = 0; i < count; i++)
		check_polled(world, watched, &wcs[i], silent);
	if (count < most)
		watched->owed_after = 0;
	world->completions += count;
	return count;
}

unsigned int poll_some(struct world *world, struct watched_cq *watched)
{
	return poll_and_check(world, watched, any_batch(world), is_silent(watched));
}

static void poll_while_owed(struct world *world, const struct end *end, const struct ledger *ledger)
{
	unsigned int empty_polls = 0;

	while (ledger_is_owed_now(end, ledger, world->has_error_cqes)) {
		if (empty_polls == PATIENT_POLLS)
			fail_msg("polling one CQ alone never completes the %s of end %u",
				 ledger == &end->sends ? "sends" : "receives", end->number);
		empty_polls = poll_some(world, ledger->watched) ? 0 : empty_polls + 1;
	}
}

void poll_alone(struct world *world, struct watched_cq *watched)
{
	standin_step();
	for (unsigned int number = 0; number < count_ends(world); number++) {
		const struct end *end = end_at(world, number);

		if (end->sends.watched == watched)
			poll_while_owed(world, end, &end->sends);
		if (end->receives.watched == watched)
			poll_while_owed(world, end, &end->receives);
	}
}

/* This holds because the model answers an arm before the store to the doorbell returns. */
void poll_until_short(struct world *world, struct watched_cq *watched)
{
	int most;

	do
		most = any_batch(world);
	while (poll_and_check(world, watched, most, is_silent(watched)) == most);

	for (unsigned int number = 0; number < count_ends(world); number++) {
		const struct end *end = end_at(world, number);

		if (end->sends.watched == watched && !is_stopped(end) &&
		    ledger_is_owed_now(end, &end->sends, false))
			fail_msg("a poll with room to spare left a finished send of end %u",
				 number);
	}
}

void check_sleeper(struct world *world, struct watched_cq *watched)
{
	uint64_t owed_after = watched->owed_after;

	standin_step();
	if (!is_silent(watched))
		return;
	for (unsigned int quiet = 0; quiet < QUIET_POLLS;) {
		quiet = poll_and_check(world, watched, any_batch(world), true) ? 0 : quiet + 1;
		/* The sleeper makes none of these polls, so they cannot add to what it is owed. */
		watched->owed_after = owed_after;
		standin_step();
	}
}

unsigned int poll_every_cq(struct world *world)
{
	unsigned int count = 0;

	for (unsigned int side = 0; side < STANDIN_ADAPTERS; side++)
		for (unsigned int i = 0; i < world->options.cqs_per_adapter; i++)
			for (unsigned int polled = 1; polled; count += polled)
				polled = poll_some(world, &world->sides[side].cqs[i]);
	return count;
}

/* Gives each end the receives that its peer waits for. Returns one that is owed a completion. */
static const struct end *serve_ends(struct world *world)
{
	const struct end *owed = NULL;

	for (unsigned int number = 0; number < count_ends(world); number++) {
		struct end *end = end_at(world, number);

		if (end->shared && end->inbox.received < end->inbox.sent && !is_stopped(end))
			fill_shared_queue(world, end->side);
		if (!end->shared && end->receives.posted < end->inbox.sent && !is_stopped(end))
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
