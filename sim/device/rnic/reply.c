// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What an RC responder sends: READ responses, ACKs and NAKs. */
#include "device/rnic/responder.h"

#define LARGEST_CREDIT_CODE 30

void reply_owe(struct model *model, struct qp *qp, uint8_t syndrome)
{
	qp->responder.owes_reply = true;
	qp->responder.owed_syndrome = syndrome;
	qp->responder.awaits_retry |= syndrome != SYNDROME_ACK;
	task_schedule(model, &qp->reply_task);
}

static uint8_t nak_for(enum vendor_code code)
{
	switch (code) {
	case VENDOR_INVALID_REQUEST:
	case VENDOR_PACKET_LENGTH:
	case VENDOR_MESSAGE_TOO_LONG:
		return SYNDROME_NAK_INVALID_REQUEST;
	case VENDOR_RKEY_SETUP:
	case VENDOR_RKEY_RIGHTS:
	case VENDOR_RKEY_RANGE:
		return SYNDROME_NAK_REMOTE_ACCESS;
	default:
		return SYNDROME_NAK_REMOTE_OPERATION;
	}
}

void reply_owe_failure(struct model *model, struct qp *qp, enum vendor_code code, uint8_t opcode)
{
	qp->responder.fatal_error = code;
	qp->responder.fatal_opcode = opcode;
	reply_owe(model, qp, nak_for(code));
}

void reply_owe_read(struct model *model, struct qp *qp, const struct incoming_read *read)
{
	struct responder *responder = &qp->responder;
	unsigned int place = responder->read_count;

	/* Repeats leave room for as many new requests as the peer may make. */
	if (read->repeated && responder->read_count >= RNIC_MAX_READS)
		return;
	while (place && psn_before(read->psn, responder->reads[place - 1].psn))
		place--;
	memmove(&responder->reads[place + 1], &responder->reads[place],
		(responder->read_count++ - place) * sizeof(*read));
	responder->reads[place] = *read;
	task_schedule(model, &qp->reply_task);
}

/* InfiniBand's credit codes stand for 0, 1, 2, 3, 4, 6, 8, 12, 16 receives and so on. */
static uint8_t ack_syndrome(const struct model *model, const struct qp *qp)
{
	uint32_t receives = qp->queues[RESPONDER_RQ].wqes;
	uint8_t code = LARGEST_CREDIT_CODE;

	if (setting(model, SETTING_RECEIVE_CREDITS) == CREDITS_NONE)
		return SYNDROME_ACK_NO_CREDITS;
	if (receives < 2)
		return receives;
	while ((2U + code % 2) << (code / 2 - 1) > receives)
		code--;
	return code;
}

static void send_acknowledgement(struct model *model, struct qp *qp)
{
	struct responder *responder = &qp->responder;
	uint8_t syndrome = responder->owed_syndrome;
	bool is_ack = syndrome == SYNDROME_ACK;
	const struct roce_packet packet = {
		.transport = ROCE_RC,
		.operation = ROCE_ACKNOWLEDGE,
		.first = true,
		.last = true,
		.destination_qp = qp->attributes.destination_qp,
		.psn = is_ack ? responder->acknowledged_psn : responder->expected_psn,
		.syndrome = is_ack ? ack_syndrome(model, qp) : syndrome,
		.msn = responder->msn,
	};

	count(model, COUNTER_TX_SEQUENCE_NAKS, syndrome == SYNDROME_NAK_SEQUENCE);
	count(model, COUNTER_TX_RNR_NAKS, (syndrome & SYNDROME_KIND) == SYNDROME_RNR);
	responder->owes_reply = false;
	rnic_transmit(model, &qp->attributes.path, &packet);
}

/* Sends one packet of the oldest READ's response. */
static void send_read_response(struct model *model, struct qp *qp)
{
	struct responder *responder = &qp->responder;
	struct incoming_read *read = &responder->reads[0];
	uint8_t payload[ROCE_MAX_PAYLOAD];
	const struct roce_packet packet = {
		.transport = ROCE_RC,
		.operation = ROCE_READ_RESPONSE,
		.first = !read->started,
		.last = read->source.bytes <= qp->attributes.mtu,
		.destination_qp = qp->attributes.destination_qp,
		.psn = read->psn,
		.syndrome = ack_syndrome(model, qp),
		.msn = read->msn,
		.payload = payload,
		.payload_bytes = MIN(read->source.bytes, qp->attributes.mtu),
	};
	enum mr_fault fault = sgl_read(model, qp_accessor(qp, ACCESS_REMOTE_READ), &read->source, 1,
				       0, payload, packet.payload_bytes);

	/* The memory has been deregistered since the request came. */
	if (fault && !read->repeated) {
		responder->expected_psn = read->psn;
		responder->read_count = 0;
		reply_owe_failure(model, qp, vendor_code_of(fault, KEY_OF_PEER),
				  roce_opcode(&packet));
		return;
	}
	if (!fault)
		rnic_transmit(model, &qp->attributes.path, &packet);
	read->started = true;
	read->psn = psn_add(read->psn, 1);
	read->source.address += packet.payload_bytes;
	read->source.bytes -= packet.payload_bytes;
	if (fault || packet.last)
		memmove(read, read + 1, --responder->read_count * sizeof(*read));
}

void reply_send(struct model *model, struct task *task)
{
	struct qp *qp = CONTAINER_OF(task, struct qp, reply_task);
	const struct responder *responder = &qp->responder;

	for (unsigned int sent = 0; responder->read_count; sent++) {
		if (sent == TASK_FRAME_BUDGET) {
			task_schedule(model, task);
			return;
		}
		send_read_response(model, qp);
	}
	if (responder->owes_reply)
		send_acknowledgement(model, qp);
	if (responder->fatal_error)
		fail_responder(model, qp);
}

void reply_last_ack(struct model *model, struct qp *qp)
{
	if (qp->responder.owes_reply)
		send_acknowledgement(model, qp);
}
