// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "ledger.h"

#include <endian.h>
#include <inttypes.h>

#define check_rule(condition, wc, rule)                                                           \
	do {                                                                                      \
		if (!(condition))                                                                 \
			fail_msg("request %#" PRIx64 " (%s, %#x) breaks the rule: " rule,         \
				 (wc)->wr_id, ibv_wc_status_str((wc)->status), (wc)->vendor_err); \
	} while (0)

void ledger_forget(struct end *end)
{
	end->sends.posted = end->sends.completed = 0;
	end->receives.posted = end->receives.completed = 0;
	end->sends.promised = end->sends.signaled_sends = 0;
	end->sends.failed = end->receives.failed = end->failed_unannounced = false;
	end->inbox.sent = end->inbox.received = end->inbox.confirmed = 0;
}

static void add(struct ledger *ledger, const struct entry *entry)
{
	assert_true(ledger->posted - ledger->completed < ledger->slot_count);
	ledger->entries[ledger->posted++ % LEDGER_SLOTS] = *entry;
}

void ledger_add_send(struct end *end, struct entry entry)
{
	struct inbox *inbox = &end->peer->inbox;

	if (takes_receive(entry.opcode) && !entry.astray) {
		/* So long a backlog comes only of flushed messages, which never arrive. */
		if (inbox->sent - inbox->received < MESSAGE_SLOTS)
			inbox->messages[inbox->sent % MESSAGE_SLOTS] = entry;
		entry.message = ++inbox->sent;
	}
	add(&end->sends, &entry);
	end->sends.signaled_sends += entry.signaled;
}

void ledger_add_receive(struct end *end, struct entry entry)
{
	add(&end->receives, &entry);
}

uint64_t ledger_least_held(const struct ledger *ledger)
{
	uint64_t index = ledger->completed;

	while (index != ledger->posted && !ledger->entries[index % LEDGER_SLOTS].signaled)
		index++;
	return ledger->posted - index;
}

enum ibv_qp_state reported_state(const struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(end->endpoint.qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

void ledger_note_disconnect(struct end *end, bool second_arms_count)
{
	struct standin_progress progress = standin_qp_progress(end->endpoint.qp);
	struct ledger *ledger = &end->sends;
	uint64_t past_last_signaled = ledger->completed;
	bool signaled_send_waits = false;

	if (progress.stopped)
		return;
	for (uint64_t index = ledger->completed; index != ledger->posted; index++) {
		if (!ledger->entries[index % LEDGER_SLOTS].signaled)
			continue;
		if (index < progress.finished_sends)
			past_last_signaled = index + 1;
		else
			signaled_send_waits = true;
	}
	/*
	 * The device tells nothing of an unsignaled UC or UD send. Nor can it be asked about an RC
	 * one while an arm for a later send stands, and cannot be replaced.
	 */
	if (!is_rc(end) || (signaled_send_waits && !second_arms_count))
		ledger->promised = past_last_signaled;
	else
		ledger->promised = progress.finished_sends;
}

static bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static void check_failure(const struct end *end, struct ledger *ledger, const struct entry *entry,
			  const struct ibv_wc *wc)
{
	const struct link *link = end->link;

	check_rule(link->disturbances, wc, "nothing fails without a cause");
	check_rule(is_stopped(end) && reported_state(end) == IBV_QPS_ERR, wc,
		   "an error leaves its QP in ERR");
	check_rule(ledger->completed >= ledger->promised, wc,
		   "what was acknowledged before a modify to ERR succeeds");
	if (ledger->failed || entry->posted_in_error)
		check_rule(wc->status == IBV_WC_WR_FLUSH_ERR, wc, "all after an error is flushed");
	else if (ledger == &end->sends && link->disturbances == 1 && link->culprit == end)
		check_rule(wc->status == entry->doom, wc, "the culprit takes its own error");
	ledger->failed = true;
}

static void check_success(const struct ledger *ledger, const struct entry *entry,
			  const struct ibv_wc *wc)
{
	check_rule(!ledger->failed && !entry->posted_in_error, wc,
		   "nothing succeeds after an error");
	check_rule(!entry->doom, wc, "a request with a flaw does not succeed");
}

/* The oldest send has succeeded: `wc` says so, or implies it. */
static void send_succeeded(struct end *end, const struct ibv_wc *wc)
{
	const struct entry *entry = &end->sends.entries[end->sends.completed % LEDGER_SLOTS];
	const uint8_t *landed = ledger_slot(&end->sends, end->sends.completed++);
	struct end *peer = end->peer;

	check_success(&end->sends, entry, wc);
	check_rule(end->sends.completed <= standin_qp_progress(end->endpoint.qp).finished_sends, wc,
		   "only a send that the device has finished succeeds");
	if (!is_send(entry->opcode) && (is_rc(end) || !end->link->disturbances))
		check_rule(!memcmp(landed, entry->source, entry->length), wc,
			   "the bytes are right");
	if (entry->message && is_rc(end) && peer->state != IBV_QPS_RESET) {
		peer->inbox.confirmed = entry->message;
		check_rule(!peer->receives.failed || entry->message <= peer->inbox.received, wc,
			   "a message that succeeded has its receive");
	}
}

static void complete_send(struct end *end, const struct ibv_wc *wc)
{
	struct ledger *ledger = &end->sends;
	const struct entry *entry;

	for (;; send_succeeded(end, wc)) {
		check_rule(ledger->completed != ledger->posted, wc,
			   "only an accepted request, once");
		entry = &ledger->entries[ledger->completed % LEDGER_SLOTS];
		if (entry->wr_id == wc->wr_id)
			break;
		check_rule(!entry->signaled, wc, "sends complete in order, and none is left out");
	}
	ledger->signaled_sends -= entry->signaled;
	if (wc->status) {
		check_failure(end, ledger, entry, wc);
		ledger->completed++;
		return;
	}
	check_rule(entry->signaled, wc, "an unsignaled request succeeds in silence");
	if (entry->opcode == IBV_WR_RDMA_READ)
		check_rule(wc->opcode == IBV_WC_RDMA_READ && wc->byte_len == entry->length, wc,
			   "a READ has its opcode and length");
	else
		check_rule(wc->opcode == (is_send(entry->opcode) ? IBV_WC_SEND : IBV_WC_RDMA_WRITE),
			   wc, "a send has its opcode");
	send_succeeded(end, wc);
}

static void check_message(const struct end *end, const struct entry *message, const uint8_t *landed,
			  const struct ibv_wc *wc)
{
	uint32_t grh = grh_bytes(&end->endpoint);
	bool has_immediate = message->opcode != IBV_WR_SEND;

	check_rule(!message->doom && !message->posted_in_error, wc,
		   "a failed send does not arrive");
	check_rule(wc->opcode ==
			   (is_send(message->opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM),
		   wc, "a receive has the opcode of its message");
	check_rule(wc->byte_len == grh + message->length, wc,
		   "a receive has the length of its message");
	check_rule(!(wc->wc_flags & IBV_WC_GRH) == !grh, wc, "only a datagram has a GRH");
	if (is_ud(end))
		check_rule(wc->src_qp == end->peer->endpoint.qp->qp_num, wc,
			   "a datagram names its sender");
	check_rule((wc->wc_flags & ~IBV_WC_GRH) == (has_immediate ? IBV_WC_WITH_IMM : 0) &&
			   (!has_immediate || be32toh(wc->imm_data) == message->immediate),
		   wc, "a receive has the immediate of its message");
	if (is_send(message->opcode))
		check_rule(!memcmp(landed + grh, message->source, message->length), wc,
			   "the bytes are right");
}

/* Only the message that a receive was taking can give it an error of its own. */
static void check_receive_status(const struct end *end, const struct ibv_wc *wc)
{
	const struct inbox *inbox = &end->inbox;
	const struct link *link = end->link;
	enum ibv_wc_status doom = inbox->received < inbox->sent
					  ? inbox->messages[inbox->received % MESSAGE_SLOTS].doom
					  : IBV_WC_SUCCESS;
	bool too_short = doom == IBV_WC_REM_INV_REQ_ERR;

	if (wc->status == IBV_WC_WR_FLUSH_ERR)
		check_rule(!too_short || end->receives.failed || link->disturbances != 1 ||
				   link->culprit != end->peer,
			   wc, "a receive that is too short takes its own error");
	else if (too_short)
		check_rule(wc->status == IBV_WC_LOC_LEN_ERR, wc,
			   "a short receive is a length error");
	else
		check_rule(doom == IBV_WC_REM_ACCESS_ERR && wc->status == IBV_WC_LOC_ACCESS_ERR, wc,
			   "a receive that no message took is flushed");
}

static void check_receive(struct end *end, const struct entry *entry, const uint8_t *landed,
			  const struct ibv_wc *wc)
{
	struct ledger *ledger = &end->receives;
	struct inbox *inbox = &end->inbox;

	if (wc->status) {
		check_receive_status(end, wc);
		check_failure(end, ledger, entry, wc);
		check_rule(inbox->confirmed <= inbox->received, wc,
			   "a message that succeeded has its receive");
	} else {
		check_success(ledger, entry, wc);
		check_rule(inbox->received < inbox->sent, wc, "only what was sent arrives, once");
		check_message(end, &inbox->messages[inbox->received++ % MESSAGE_SLOTS], landed, wc);
	}
}

static void complete_receive(struct end *end, const struct ibv_wc *wc)
{
	struct ledger *ledger = &end->receives;
	const struct entry *entry = &ledger->entries[ledger->completed % LEDGER_SLOTS];

	check_rule(ledger->completed != ledger->posted, wc, "only an accepted request, once");
	check_rule(entry->wr_id == wc->wr_id, wc, "receives complete in order");
	check_receive(end, entry, ledger_slot(ledger, ledger->completed), wc);
	ledger->completed++;
}

const uint8_t *ledger_take_shared(struct shared_queue *shared, const struct ibv_wc *wc)
{
	uint32_t slot = WR_ID_SLOT(wc->wr_id);

	check_rule(slot < shared->depth && shared->wr_ids[slot] == wc->wr_id, wc,
		   "only an accepted request, once");
	check_rule(wc->status != IBV_WC_WR_FLUSH_ERR, wc, "an SRQ's request is never flushed");
	shared->wr_ids[slot] = 0;
	shared->outstanding--;
	return shared_slot(shared, wc->wr_id);
}

void ledger_complete(struct end *end, const struct ibv_wc *wc)
{
	check_rule(wc->qp_num == end->endpoint.qp->qp_num, wc, "a completion names its QP");
	if (WR_ID_IS_SHARED(wc->wr_id))
		check_receive(end, &(struct entry){ 0 }, ledger_take_shared(end->shared, wc), wc);
	else if (WR_ID_IS_RECEIVE(wc->wr_id))
		complete_receive(end, wc);
	else
		complete_send(end, wc);
}

static bool must_report_a_send(const struct ledger *ledger)
{
	for (uint64_t index = ledger->completed; index != ledger->posted; index++) {
		const struct entry *entry = &ledger->entries[index % LEDGER_SLOTS];

		if (entry->signaled || entry->doom || entry->posted_in_error || ledger->failed)
			return true;
	}
	return false;
}

bool ledger_is_owed(const struct end *end)
{
	const struct inbox *inbox = &end->inbox;

	return must_report_a_send(&end->sends) ||
	       inbox->received < (end->link->disturbances ? inbox->confirmed : inbox->sent) ||
	       ledger_is_owed_now(end, &end->sends, true) ||
	       ledger_is_owed_now(end, &end->receives, true);
}

bool ledger_is_owed_now(const struct end *end, const struct ledger *ledger, bool has_error_cqes)
{
	struct standin_progress progress;

	if (ledger->completed == ledger->posted)
		return false;
	progress = standin_qp_progress(end->endpoint.qp);
	if (progress.stopped && !has_error_cqes && end->state != IBV_QPS_ERR)
		return false;
	if (ledger == &end->receives)
		return progress.stopped;
	for (uint64_t index = ledger->completed; index != ledger->posted; index++)
		if (index < progress.finished_sends ? ledger->entries[index % LEDGER_SLOTS].signaled
						    : progress.stopped)
			return true;
	return false;
}
