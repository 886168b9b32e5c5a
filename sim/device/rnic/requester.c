// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Cuts send requests into packets. */
#include "device/rnic/requester.h"

/* An RC QP has at most this many PSNs in flight, those of READ responses included. */
#define WINDOW_PACKETS 64
#define PACKETS_PER_ACK 16
/*
 * Nothing slows a READ response down, so a long READ goes out as several requests. Their borders
 * are fixed, as a responder replays only what lies within one request that it has seen.
 */
#define PACKETS_PER_READ 32

void requester_start(struct qp *qp, uint32_t psn)
{
	struct requester *requester = &qp->requester;

	requester->posted.psn = psn;
	requester->posted.ssn = 1;
	requester->oldest = requester->posted;
	requester->unacknowledged_psn = requester->unsent_psn = psn;
	requester->ack_syndrome = SYNDROME_ACK_NO_CREDITS;
	requester_rewind(qp, &requester->oldest);
}

void requester_rewind(struct qp *qp, const struct cursor *from)
{
	struct requester *requester = &qp->requester;

	requester->sending = *from;
	requester->sending_psn = requester->unacknowledged_psn;
	requester->reads_in_flight = 0;
}

void requester_halt(struct qp *qp, uint32_t position, enum vendor_code code)
{
	qp->requester.halt_position = position;
	qp->requester.halt_error = code;
}

static bool is_halted(const struct requester *requester, const struct cursor *at)
{
	return requester->halt_error && !position_before(at->position, requester->halt_position);
}

static uint32_t packets_sent(const struct requester *requester)
{
	return psn_distance(requester->sending.psn, requester->sending_psn);
}

/* How many PSNs the request's next packet takes, or 0 if it has to wait. */
static uint32_t next_span(const struct qp *qp, const struct request *request)
{
	const struct requester *requester = &qp->requester;
	uint32_t in_flight = psn_distance(requester->unacknowledged_psn, requester->sending_psn);
	uint32_t span = 1;

	if (qp->transport != ROCE_RC)
		return span;
	if (request->fenced && !packets_sent(requester) && requester->reads_in_flight)
		return 0;
	if (request->message.operation == ROCE_READ_REQUEST) {
		if (requester->reads_in_flight >= qp->attributes.max_reads_out)
			return 0;
		span = MIN(PACKETS_PER_READ - packets_sent(requester) % PACKETS_PER_READ,
			   psn_distance(requester->sending_psn, request->end.psn));
	}
	return in_flight + span <= WINDOW_PACKETS ? span : 0;
}

static void send_read(struct model *model, struct qp *qp, const struct request *request,
		      uint32_t span)
{
	struct requester *requester = &qp->requester;
	uint32_t offset = packets_sent(requester) * qp->attributes.mtu;
	struct roce_packet packet = request->message;

	packet.first = packet.last = packet.ack_request = true;
	packet.psn = requester->sending_psn;
	packet.address += offset;
	packet.total_bytes = MIN(packet.total_bytes - offset, span * qp->attributes.mtu);
	requester->read_ends[requester->reads_in_flight++] = psn_add(packet.psn, span);
	rnic_transmit(model, &qp->attributes.path, &packet);
}

static enum mr_fault send_data(struct model *model, struct qp *qp, const struct request *request)
{
	const struct requester *requester = &qp->requester;
	struct accessor reader = qp_accessor(qp, ACCESS_LOCAL_READ);
	uint32_t offset = packets_sent(requester) * qp->attributes.mtu;
	struct roce_packet packet = request->message;
	uint8_t payload[ROCE_MAX_PAYLOAD];
	enum mr_fault fault = MR_OK;

	packet.psn = requester->sending_psn;
	packet.first = !offset;
	packet.last = psn_add(packet.psn, 1) == request->end.psn;
	packet.payload = payload;
	packet.payload_bytes = MIN(packet.total_bytes - offset, qp->attributes.mtu);
	if (!packet.last) {
		packet.extra = ROCE_NO_EXTRA;
		packet.solicited = false;
	}
	/* The first packet of a retransmission asks too, so that each try can make progress. */
	packet.ack_request =
		qp->transport == ROCE_RC &&
		(packet.last || packet.psn % PACKETS_PER_ACK == 0 ||
		 (requester->rolled_back && packet.psn == requester->unacknowledged_psn));

	if (packet.first)
		fault = sgl_check(model, reader, request->wqe.sges, request->sge_count);
	if (!fault)
		fault = sgl_read(model, reader, request->wqe.sges, request->sge_count, offset,
				 payload, packet.payload_bytes);
	if (!fault)
		rnic_transmit(model, &qp->attributes.path, &packet);
	return fault;
}

static enum vendor_code send_packet(struct model *model, struct qp *qp,
				    const struct request *request, uint32_t span)
{
	if (rnic_find_gid(model->rnic, qp->attributes.path.source_gid) < 0)
		return VENDOR_SOURCE_GID;
	if (request->message.operation != ROCE_READ_REQUEST)
		return vendor_code_of(send_data(model, qp, request), KEY_TO_SEND);
	send_read(model, qp, request, span);
	return VENDOR_OK;
}

static void advance(struct model *model, struct qp *qp, const struct request *request,
		    uint32_t span)
{
	struct requester *requester = &qp->requester;

	requester->sending_psn = psn_add(requester->sending_psn, span);
	if (psn_before(requester->unsent_psn, requester->sending_psn))
		requester->unsent_psn = requester->sending_psn;
	if (requester->sending_psn == request->end.psn)
		requester->sending = request->end;
	if (qp->transport == ROCE_RC)
		return;

	/* On UC, what is sent is done. */
	requester->unacknowledged_psn = requester->sending_psn;
	requester->oldest = requester->sending;
	send_queue_release(qp);
	if (requester->sending_psn == request->end.psn && request->signaled)
		complete_send(model, qp, request->wqe.position, VENDOR_OK);
}

/* Sends what it can of one request. False if the next one must not be tried yet. */
static bool send_request(struct model *model, struct qp *qp, unsigned int *budget)
{
	struct requester *requester = &qp->requester;
	struct request request;
	enum vendor_code code = request_read(model, qp, &requester->sending, &request);

	while (!code && requester->sending.position == request.wqe.position) {
		uint32_t span = next_span(qp, &request);

		if (!span || !*budget)
			return false;
		--*budget;
		code = send_packet(model, qp, &request, span);
		if (!code)
			advance(model, qp, &request, span);
	}
	if (code)
		requester_halt(qp, requester->sending.position, code);
	return !code;
}

void requester_send(struct model *model, struct task *task)
{
	struct qp *qp = CONTAINER_OF(task, struct qp, send_task);
	struct requester *requester = &qp->requester;
	unsigned int budget = TASK_FRAME_BUDGET;

	send_queue_look_ahead(model, qp);
	while (!requester->waiting_for_receiver && !is_halted(requester, &requester->sending) &&
	       position_before(requester->sending.position, requester->posted.position))
		if (!send_request(model, qp, &budget))
			break;

	if (is_halted(requester, &requester->oldest)) {
		fail_requester(model, qp, requester->halt_error, 0);
		return;
	}
	if (!qp->retry_timer.running)
		requester_start_timer(model, qp);
	if (!budget)
		task_schedule(model, task);
}
