// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What an RC requester does with ACKs, NAKs and READ responses, and when none comes. */
#include "device/rnic/requester.h"
#include "device/rnic/responder.h"

#define TIMEOUT_UNIT_NS 4096ULL
#define RNR_RETRY_FOR_EVER 7

void requester_start_timer(struct model *model, struct qp *qp)
{
	const struct requester *requester = &qp->requester;

	if (qp->attributes.timeout && requester->unacknowledged_psn != requester->sending_psn)
		timer_start(model, &qp->retry_timer, TIMEOUT_UNIT_NS << qp->attributes.timeout);
	else
		timer_stop(model, &qp->retry_timer);
}

/* InfiniBand's table runs 10, 20, 30, 40, 60, 80, 120 microseconds and so on; code 0 is its end. */
static uint64_t rnr_delay_ns(uint8_t syndrome)
{
	unsigned int code = syndrome & ~SYNDROME_KIND;

	if (!code)
		code = 32;
	return (code % 2 && code > 1 ? 15000ULL : 10000ULL) << (code / 2);
}

static void roll_back(struct model *model, struct qp *qp)
{
	struct cursor oldest;

	if (!trailer_find_oldest(model, qp, &oldest)) {
		fail_requester(model, qp, VENDOR_CORRUPT_WQE, 0);
		return;
	}
	count(model, COUNTER_ROLLBACKS, 1);
	requester_rewind(qp, &oldest);
	qp->requester.rolled_back = true;
	qp->requester.waiting_for_receiver = false;
	timer_stop(model, &qp->retry_timer);
	task_schedule(model, &qp->send_task);
}

static void retry(struct model *model, struct qp *qp)
{
	if (qp->requester.retries_used++ < qp->attributes.retries) {
		roll_back(model, qp);
		return;
	}
	count(model, COUNTER_RETRIES_EXHAUSTED, 1);
	fail_requester(model, qp, VENDOR_RETRIES, 0);
}

/* One loss shows in every packet that was already on its way. It costs one retry. */
static void retry_after_gap(struct model *model, struct qp *qp, enum rnic_counter counter)
{
	if (qp->requester.rolled_back || qp->requester.waiting_for_receiver)
		return;
	count(model, counter, 1);
	retry(model, qp);
}

void requester_time_out(struct model *model, struct timer *timer)
{
	struct qp *qp = CONTAINER_OF(timer, struct qp, retry_timer);

	if (qp->requester.waiting_for_receiver) {
		roll_back(model, qp);
		return;
	}
	count(model, COUNTER_TIMEOUTS, 1);
	retry(model, qp);
}

static void wait_for_receiver(struct model *model, struct qp *qp, uint8_t syndrome)
{
	struct requester *requester = &qp->requester;

	if (requester->waiting_for_receiver)
		return;
	count(model, COUNTER_RX_RNR_NAKS, 1);
	if (qp->attributes.rnr_retries != RNR_RETRY_FOR_EVER &&
	    requester->rnr_retries_used++ >= qp->attributes.rnr_retries) {
		count(model, COUNTER_RNR_RETRIES_EXHAUSTED, 1);
		fail_requester(model, qp, VENDOR_RNR_RETRIES, syndrome);
		return;
	}
	psn_arm_tell_of_nak(model, qp, syndrome);
	requester->retries_used = 0;
	requester->waiting_for_receiver = true;
	timer_start(model, &qp->retry_timer, rnr_delay_ns(syndrome));
}

/* Records that the oldest request is done up to, but not including, `psn`. */
static void advance(struct qp *qp, const struct request *oldest, uint32_t psn)
{
	struct requester *requester = &qp->requester;

	requester->unacknowledged_psn = psn;
	if (psn == oldest->end.psn)
		requester->oldest = oldest->end;
	if (requester->reads_in_flight && !psn_before(psn, requester->read_ends[0]))
		memmove(requester->read_ends, requester->read_ends + 1,
			--requester->reads_in_flight * sizeof(*requester->read_ends));
	if (psn_before(requester->sending_psn, psn))
		requester_rewind(qp, &requester->oldest);
}

/* Acknowledges the packets before `psn`, but stops at a READ, which only its data completes. */
static enum vendor_code acknowledge_before(struct model *model, struct qp *qp, uint32_t psn)
{
	const struct requester *requester = &qp->requester;

	while (psn_before(requester->unacknowledged_psn, psn)) {
		struct request oldest;
		enum vendor_code code = request_read(model, qp, &requester->oldest, &oldest);

		if (code || oldest.message.operation == ROCE_READ_REQUEST)
			return code;
		advance(qp, &oldest, psn_before(psn, oldest.end.psn) ? psn : oldest.end.psn);
	}
	return VENDOR_OK;
}

static enum vendor_code take_read_response(struct model *model, struct qp *qp,
					   const struct roce_packet *packet)
{
	struct requester *requester = &qp->requester;
	uint32_t offset = psn_distance(requester->oldest.psn, packet->psn) * qp->attributes.mtu;
	struct request read;
	struct wqe destination;
	enum vendor_code code = request_read(model, qp, &requester->oldest, &read);

	/* A response to something that is no READ is left over from an earlier connection. */
	if (code || read.message.operation != ROCE_READ_REQUEST)
		return code;
	if (packet->payload_bytes != MIN(read.message.total_bytes - offset, qp->attributes.mtu))
		return VENDOR_READ_RESPONSE_LENGTH;
	code = read_queue_fetch(model, qp, read.message.total_bytes, &destination);
	if (!code)
		code = receive_queue_place(model, qp, &destination, offset, packet->payload,
					   packet->payload_bytes);
	if (code)
		return code;

	if (psn_add(packet->psn, 1) == read.end.psn) {
		receive_queue_release(&qp->queues[REQUESTER_RQ], &destination);
		requester->reads_posted--;
	}
	advance(qp, &read, psn_add(packet->psn, 1));
	return VENDOR_OK;
}

static void note_progress(struct model *model, struct qp *qp)
{
	struct requester *requester = &qp->requester;

	/* The receiver took a late copy of what it had refused, and dropped all that followed. */
	if (requester->waiting_for_receiver)
		requester_rewind(qp, &requester->oldest);
	requester->retries_used = requester->rnr_retries_used = 0;
	requester->rolled_back = requester->waiting_for_receiver = false;
	send_queue_release(qp);
	psn_arm_fire_if_reached(model, qp);
	requester_start_timer(model, qp);
	task_schedule(model, &qp->send_task);
}

static void take_nak(struct model *model, struct qp *qp, uint8_t syndrome)
{
	if ((syndrome & SYNDROME_KIND) == SYNDROME_RNR) {
		wait_for_receiver(model, qp, syndrome);
	} else if (syndrome == SYNDROME_NAK_SEQUENCE) {
		psn_arm_tell_of_nak(model, qp, syndrome);
		retry_after_gap(model, qp, COUNTER_RX_SEQUENCE_NAKS);
	} else if (syndrome == SYNDROME_NAK_INVALID_REQUEST) {
		fail_requester(model, qp, VENDOR_NAK_INVALID_REQUEST, syndrome);
	} else if (syndrome == SYNDROME_NAK_REMOTE_ACCESS) {
		fail_requester(model, qp, VENDOR_NAK_REMOTE_ACCESS, syndrome);
	} else if (syndrome == SYNDROME_NAK_REMOTE_OPERATION) {
		fail_requester(model, qp, VENDOR_NAK_REMOTE_OPERATION, syndrome);
	}
}

void requester_receive(struct model *model, struct qp *qp, const struct roce_packet *packet)
{
	struct requester *requester = &qp->requester;
	uint32_t before = requester->unacknowledged_psn;
	bool is_data = packet->operation == ROCE_READ_RESPONSE;
	bool is_ack = !is_data && (packet->syndrome & SYNDROME_KIND) == SYNDROME_ACK;
	/* Any response vouches for all that was sent before the packet that it names. */
	uint32_t vouched = psn_add(packet->psn, is_ack);
	enum vendor_code code;
	bool in_order;

	if (psn_distance(before, packet->psn) >= psn_distance(before, requester->unsent_psn))
		return;
	if (is_ack)
		requester->ack_syndrome = packet->syndrome;

	code = acknowledge_before(model, qp, vouched);
	in_order = requester->unacknowledged_psn == vouched;
	if (!code && in_order && is_data)
		code = take_read_response(model, qp, packet);
	if (requester->unacknowledged_psn != before)
		note_progress(model, qp);

	if (code)
		fail_requester(model, qp, code, 0);
	else if (!in_order)
		retry_after_gap(model, qp, COUNTER_IMPLICIT_NAKS);
	else if (!is_data && !is_ack)
		take_nak(model, qp, packet->syndrome);
}
