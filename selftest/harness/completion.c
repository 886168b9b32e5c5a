// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "completion.h"

#include <endian.h>
#include <errno.h>

struct traits traits;

static const char *const side_names[SIDE_COUNT] = { "send", "receive" };

struct ibv_wc read_current(struct ibv_cq_ex *cq)
{
	struct ibv_wc wc = {
		.wr_id = cq->wr_id,
		.status = cq->status,
		.vendor_err = ibv_wc_read_vendor_err(cq),
		.qp_num = ibv_wc_read_qp_num(cq),
	};

	if (wc.status != IBV_WC_SUCCESS)
		return wc;
	wc.opcode = ibv_wc_read_opcode(cq);
	wc.byte_len = ibv_wc_read_byte_len(cq);
	wc.wc_flags = ibv_wc_read_wc_flags(cq);
	if (wc.wc_flags & IBV_WC_WITH_IMM)
		wc.imm_data = ibv_wc_read_imm_data(cq);
	/* Only the CQ of a UD end was asked for it. */
	if ((wc.wc_flags & IBV_WC_GRH) && cq->read_src_qp)
		wc.src_qp = ibv_wc_read_src_qp(cq);
	return wc;
}

static bool poll_extended(struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
	struct ibv_poll_cq_attr attr = {};
	int err = ibv_start_poll(cq, &attr);

	if (err == ENOENT)
		return false;
	check_errno(err, 0, "ibv_start_poll");
	*wc = read_current(cq);
	ibv_end_poll(cq);
	return true;
}

bool poll_once(struct pair_end *end, enum side side, struct ibv_wc *wc)
{
	int polled;

	if (end->cq_ex[side])
		return poll_extended(end->cq_ex[side], wc);
	polled = ibv_poll_cq(end->cq[side], 1, wc);
	if (polled < 0 || polled > 1)
		fail("ibv_poll_cq of one entry gave %d", polled);
	return polled;
}

void read_fatal_events_if_needed(void)
{
	if (traits.no_error_cqes)
		read_async_events(IBV_EVENT_QP_FATAL);
}

struct ibv_wc next_completion(struct pair_end *end, enum side side)
{
	struct wait wait = start_wait();
	struct ibv_wc wc;

	while (!poll_once(end, side, &wc)) {
		if (!keep_waiting(&wait))
			fail("no completion came on the %s CQ", side_names[side]);
		read_fatal_events_if_needed();
	}
	return wc;
}

static void check_status(const struct ibv_wc *wc, const struct expectation *wanted)
{
	bool any_error = wanted->options & (ANY_ERROR | NO_SUCCESS);
	bool failure_is_near =
		any_error || wanted->status != IBV_WC_SUCCESS || (wanted->options & BEFORE_FAILURE);

	if ((wanted->options & NO_SUCCESS) && wc->status != IBV_WC_SUCCESS)
		return;
	if (any_error ? wc->status != IBV_WC_SUCCESS && wc->status != IBV_WC_WR_FLUSH_ERR
		      : wc->status == wanted->status)
		return;
	if (traits.no_error_cqes && failure_is_near && wc->status == IBV_WC_WR_FLUSH_ERR) {
		accept_weaker(NO_ERROR_CQES_PROMISE);
		return;
	}
	fail("request %llu ended with '%s' (vendor error %#x), not '%s'",
	     (unsigned long long)wc->wr_id, ibv_wc_status_str(wc->status), wc->vendor_err,
	     any_error ? "an error" : ibv_wc_status_str(wanted->status));
}

void check_completion(const struct pair_end *end, const struct ibv_wc *wc,
		      struct expectation wanted)
{
	if (wc->wr_id != wanted.wr_id)
		fail("request %llu completed ('%s') where %llu was due",
		     (unsigned long long)wc->wr_id, ibv_wc_status_str(wc->status),
		     (unsigned long long)wanted.wr_id);
	check_status(wc, &wanted);
	check_equal(wc->qp_num, end->self.qp_num);
	if (wc->status != IBV_WC_SUCCESS)
		return;
	check_equal(wc->opcode, wanted.opcode);
	if (is_ud(end) && wc->opcode == IBV_WC_RECV) {
		check(wc->wc_flags & IBV_WC_GRH);
		check_equal(wc->src_qp, end->other.qp_num);
		wanted.length += sizeof(struct ibv_grh);
	}
	if (wc->opcode == IBV_WC_RDMA_READ || (wc->opcode & IBV_WC_RECV))
		check_equal(wc->byte_len, wanted.length);
	if (!(wc->opcode & IBV_WC_RECV))
		return;
	check_equal(wc->wc_flags & IBV_WC_WITH_IMM, wanted.immediate ? IBV_WC_WITH_IMM : 0);
	if (wanted.immediate)
		check_equal(be32toh(wc->imm_data), wanted.immediate);
}

void await_completions(struct pair_end *end, struct expectation wanted)
{
	enum side side = wanted.opcode & IBV_WC_RECV ? RECV_SIDE : SEND_SIDE;
	uint64_t stop = wanted.wr_id + (wanted.count ? wanted.count : 1);

	for (; wanted.wr_id != stop; wanted.wr_id++) {
		struct ibv_wc wc = next_completion(end, side);

		check_completion(end, &wc, wanted);
	}
}

void arm(struct pair_end *end, enum side side)
{
	check_ok(ibv_req_notify_cq(end->cq[side], 0));
}

bool take_events(struct pair_end *end, enum side side)
{
	unsigned *events = end->cq[side]->cq_context;
	bool any;

	while (is_readable(end->channel->fd)) {
		struct ibv_cq *cq;
		void *counter;

		check_ok(ibv_get_cq_event(end->channel, &cq, &counter));
		ibv_ack_cq_events(cq, 1);
		++*(unsigned *)counter;
	}
	any = *events > 0;
	*events = 0;
	return any;
}

void await_event(struct pair_end *end, enum side side)
{
	struct wait wait = start_wait();

	while (!take_events(end, side)) {
		if (!keep_waiting(&wait))
			fail("the armed %s CQ raised no event", side_names[side]);
		read_fatal_events_if_needed();
	}
}

struct ibv_wc sleep_until_completion(struct pair_end *end, enum side side)
{
	struct ibv_wc wc;

	do {
		await_event(end, side);
		arm(end, side);
	} while (!poll_once(end, side, &wc));
	return wc;
}
