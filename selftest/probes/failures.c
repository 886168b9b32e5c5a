// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How the device tells of a failed request, and of a QP that is stopped. */
#include "probes.h"
#include "rnic.h"

#define VENDOR_NOT_EMPTY 0x1c7
#define PACKET_BYTES 256

struct error_tally {
	unsigned failures;
	unsigned not_empty;
};

static void need_error_cqes(const char *probe)
{
	if (traits.no_error_cqes)
		skip("%s cannot be observed without error CQEs", probe);
}

static struct error_tally tally_errors(struct raw_cq *cq)
{
	struct error_tally tally = {};
	struct cqe cqe;

	while (find_type(cq, CQE_ERROR, &cqe)) {
		if (field(cqe.word[0], 17, 8) == VENDOR_NOT_EMPTY)
			tally.not_empty++;
		else
			tally.failures++;
	}
	return tally;
}

/* Only the near end fails, so any CQE or event is its own. Returns once there is either. */
static struct watched fail_locally(uint32_t features)
{
	struct watched watched = open_watched(.features = features);
	struct raw_cq peek = watched.cq[SEND_SIDE];
	struct wait wait = start_wait();
	struct cqe cqe;

	order_write(watched.near, .length = 8, .options = BAD_LKEY);
	while (!read_cqe(&peek, &cqe) && !is_readable(adapter.context->async_fd))
		if (!keep_waiting(&wait))
			fail("a bad lkey gave neither a CQE nor an event");
	settle();
	return watched;
}

void probe_error_cqes(void)
{
	struct watched watched = fail_locally(0);

	observe(tally_errors(&watched.cq[SEND_SIDE]).failures ? "on" : "off");
}

void probe_error_spread(void)
{
	struct error_tally send, receive;
	struct watched watched;

	need_error_cqes("error-spread");
	watched = fail_locally(0);
	send = tally_errors(&watched.cq[SEND_SIDE]);
	receive = tally_errors(&watched.cq[RECV_SIDE]);
	if (send.failures == 1 && !send.not_empty && !receive.failures && receive.not_empty <= 1)
		observe(receive.not_empty ? "both-sides" : "failed-queue");
	else if (send.failures == 2 && !send.not_empty && !receive.failures && !receive.not_empty)
		observe("twice");
	else if (send.failures == 1 && send.not_empty && !receive.failures && receive.not_empty)
		observe("every-queue");
	else
		observe("other: send CQ %u + %u of 0x1c7, receive CQ %u + %u of 0x1c7",
			send.failures, send.not_empty, receive.failures, receive.not_empty);
}

/*
 * A request waits on one side while the other side fails. Nothing is polled, so only a CQE that the
 * device writes for the waiting side can raise the event. An event that a NAK raised does not
 * count.
 */
static void observe_sleeper(enum side waiting)
{
	struct watched watched = open_watched();
	struct cqe cqe;

	if (waiting == RECV_SIDE)
		order_recv(watched.near, .wr_id = 0);
	else
		order_send(watched.near, .wr_id = 0);
	arm(watched.near, waiting);
	if (waiting == RECV_SIDE)
		order_write(watched.near, .length = 8, .options = BAD_LKEY);
	else
		order_write(watched.far, .length = 8, .options = BAD_RKEY);
	await_type(&watched.cq[waiting == RECV_SIDE ? SEND_SIDE : RECV_SIDE], CQE_ERROR);

	if (find_type(&watched.cq[waiting], CQE_ERROR, &cqe)) {
		await_event(watched.near, waiting);
		observe("woken");
	} else {
		observe("left-asleep");
	}
}

void probe_receive_sleeper(void)
{
	need_error_cqes("receive-sleeper");
	observe_sleeper(RECV_SIDE);
}

void probe_send_sleeper(void)
{
	need_error_cqes("send-sleeper");
	observe_sleeper(SEND_SIDE);
}

void probe_qp_fatal(void)
{
	need_error_cqes("qp-fatal");
	fail_locally(0);
	observe(read_async_events(IBV_EVENT_QP_FATAL) ? "always" : "without-cqes");
}

static bool error_names_sq(uint32_t fault)
{
	struct watched watched = open_watched();
	struct cqe cqe;

	order_write(watched.near, .length = 8, .options = fault);
	cqe = await_type(&watched.cq[SEND_SIDE], CQE_ERROR);
	return cqe_is_from_sq(&cqe);
}

void probe_send_error_queue(void)
{
	bool local_on_sq, remote_on_sq;

	need_error_cqes("send-error-queue");
	local_on_sq = error_names_sq(BAD_LKEY);
	remote_on_sq = error_names_sq(BAD_RKEY);
	if (local_on_sq)
		observe(remote_on_sq ? "sq" : "by-origin");
	else
		observe(remote_on_sq ? "other: local on the RQ, remote on the SQ" : "rq");
}

void probe_error_psn(void)
{
	static const char *const readings[] = { [0] = "first", [2] = "packet", [4] = "last" };
	struct watched watched;
	struct cqe cqe;
	uint32_t packet;

	need_error_cqes("error-psn");
	watched = open_watched(.mtu = IBV_MTU_256);
	/* The third of five packets is the first that does not fit. */
	order_recv(watched.far, .length = 2 * PACKET_BYTES + 1);
	order_send(watched.near, .length = 5 * PACKET_BYTES);
	cqe = await_type(&watched.cq[SEND_SIDE], CQE_ERROR);
	packet = cqe_psn(&cqe) - FIRST_PSN;
	if (packet < COUNT_OF(readings) && readings[packet])
		observe("%s", readings[packet]);
	else
		observe("other: %d past the first of 5 PSNs", (int)packet);
}

/* A bit for each side that gets a 0x1c7 CQE. */
static unsigned sides_told_of_a_stop(bool busy)
{
	struct watched watched = open_watched();
	unsigned sides = 0;

	if (busy) {
		order_send(watched.near, .wr_id = 0);
		order_recv(watched.near, .wr_id = 0);
		settle();
	}
	move_to(watched.near, IBV_QPS_ERR);
	for (int side = 0; side < SIDE_COUNT; side++)
		if (tally_errors(&watched.cq[side]).not_empty)
			sides |= 1U << side;
	return sides;
}

void probe_flush_cqes(void)
{
	const unsigned receive_side = 1U << RECV_SIDE;
	const unsigned both_sides = receive_side | 1U << SEND_SIDE;
	unsigned busy, idle;

	need_error_cqes("flush-cqes");
	busy = sides_told_of_a_stop(true);
	idle = sides_told_of_a_stop(false);
	if (busy == both_sides && (!idle || idle == both_sides))
		observe(idle ? "always" : "busy-queues");
	else if (!idle && (!busy || busy == receive_side))
		observe(busy ? "busy-rq" : "never");
	else
		observe("other: %u when busy, %u when idle (1 send, 2 receive)", busy, idle);
}

void probe_uc_send_error(void)
{
	struct watched watched = fail_locally(USE_UC);
	struct cqe cqe;

	if (!read_cqe(&watched.cq[SEND_SIDE], &cqe))
		skip("uc-send-error cannot be observed without error CQEs");
	if (cqe_type(&cqe) == CQE_ERROR)
		observe("error-cqe");
	else if (cqe_type(&cqe) == CQE_UC_SENT && field(cqe.word[0], 16, 8))
		observe("send-cqe");
	else
		observe("other: a CQE that starts with %#x", cqe.word[0]);
}

void probe_uc_bad_request(void)
{
	struct watched watched = open_watched(.features = USE_UC);
	struct cqe cqe;

	order_recv(watched.near, .wr_id = 0);
	order_write(watched.far, .wr_id = 0, .length = 8, .options = BAD_RKEY);
	order_send(watched.far, .wr_id = 1);
	expect_write(watched.far, .wr_id = 0);
	expect_send(watched.far, .wr_id = 1);
	settle();
	/* The type of a receive's CQE is itself in doubt. */
	observe(read_cqe(&watched.cq[RECV_SIDE], &cqe) && cqe_type(&cqe) != CQE_ERROR ? "dropped"
										      : "fatal");
}

void probe_illegal_modify(void)
{
	/* From RESET, past INIT and with no path. The kernel does not check that. */
	int err = modify_state_directly(unconnected_pair().near->qp, IBV_QPS_RTR);

	if (err && err != EPROTO)
		skip("illegal-modify cannot be observed, as the kernel refuses it first");
	observe(err ? "refused" : "accepted");
}
