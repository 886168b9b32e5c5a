// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Carries out the peer's requests, on RC and UC. */
#include "device/rnic/responder.h"

void responder_start(struct qp *qp, uint32_t psn)
{
	qp->responder =
		(struct responder){ .expected_psn = psn, .acknowledged_psn = psn_previous(psn) };
}

static struct sge remote_range(const struct roce_packet *packet)
{
	return (struct sge){ packet->address, packet->rkey, packet->total_bytes };
}

static enum vendor_code check_range(struct model *model, const struct qp *qp,
				    const struct sge *range, enum access access)
{
	if (!(qp->attributes.remote_access & access) || range->bytes > RNIC_MAX_MESSAGE_BYTES)
		return VENDOR_INVALID_REQUEST;
	return vendor_code_of(sgl_check(model, qp_accessor(qp, access), range, 1), KEY_OF_PEER);
}

static enum vendor_code check_shape(const struct qp *qp, const struct roce_packet *packet)
{
	const struct responder *responder = &qp->responder;
	uint32_t mtu = qp->attributes.mtu;

	/* No key of this device can be invalidated, as none can be bound or fast-registered. */
	if (packet->operation == ROCE_UNSUPPORTED || packet->extra == ROCE_INVALIDATE ||
	    (packet->operation == ROCE_READ_REQUEST && qp->transport != ROCE_RC) ||
	    packet->first == responder->in_message ||
	    (!packet->first && packet->operation != responder->operation))
		return VENDOR_INVALID_REQUEST;
	if (packet->last ? packet->payload_bytes > mtu : packet->payload_bytes != mtu)
		return VENDOR_PACKET_LENGTH;
	return VENDOR_OK;
}

static enum vendor_code place_write(struct model *model, struct qp *qp,
				    const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	uint32_t end = responder->received_bytes + packet->payload_bytes;
	enum vendor_code code = VENDOR_OK;

	if (packet->first) {
		responder->target = remote_range(packet);
		code = check_range(model, qp, &responder->target, ACCESS_REMOTE_WRITE);
	}
	if (!code &&
	    (packet->last ? end != responder->target.bytes : end >= responder->target.bytes))
		code = VENDOR_PACKET_LENGTH;
	if (!code)
		code = vendor_code_of(sgl_write(model, qp_accessor(qp, ACCESS_REMOTE_WRITE),
						&responder->target, 1, responder->received_bytes,
						packet->payload, packet->payload_bytes),
				      KEY_OF_PEER);
	if (!code)
		count(model, received_bytes_counter(qp->transport), packet->payload_bytes);
	return code;
}

/* Gives VENDOR_NO_WQE, having changed nothing, if the packet needs a receive and there is none. */
static enum vendor_code take_data(struct model *model, struct qp *qp,
				  const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	bool is_send = packet->operation == ROCE_SEND;
	bool takes_receive = is_send || packet->extra == ROCE_IMMEDIATE;
	enum vendor_code code = VENDOR_OK;
	struct wqe wqe;

	if (packet->first)
		responder->received_bytes = 0;
	if (responder->received_bytes + packet->payload_bytes > RNIC_MAX_MESSAGE_BYTES)
		return VENDOR_MESSAGE_TOO_LONG;
	if (takes_receive)
		code = receive_queue_fetch(model, qp, &wqe);
	if (!code)
		code = is_send ? receive_queue_place(model, qp, &wqe, responder->received_bytes,
						     packet->payload, packet->payload_bytes)
			       : place_write(model, qp, packet);
	if (code)
		return code;

	responder->received_bytes += packet->payload_bytes;
	responder->operation = packet->operation;
	responder->in_message = !packet->last;
	responder->acknowledged_psn = packet->psn;
	responder->expected_psn = psn_add(packet->psn, 1);
	if (!packet->last)
		return VENDOR_OK;

	responder->msn = psn_add(responder->msn, 1);
	count(model, is_send ? COUNTER_RX_SENDS : COUNTER_RX_WRITES, 1);
	if (takes_receive) {
		receive_queue_release(&qp->queues[RESPONDER_RQ], &wqe);
		complete_receive(model, qp, packet, wqe.position, responder->received_bytes);
	}
	return VENDOR_OK;
}

static unsigned int unanswered_reads(const struct responder *responder)
{
	unsigned int reads = 0;

	for (unsigned int i = 0; i < responder->read_count; i++)
		reads += !responder->reads[i].repeated;
	return reads;
}

static enum vendor_code take_read(struct model *model, struct qp *qp,
				  const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	const struct incoming_read read = { .source = remote_range(packet),
					    .psn = packet->psn,
					    .msn = psn_add(responder->msn, 1) };
	enum vendor_code code = check_range(model, qp, &read.source, ACCESS_REMOTE_READ);

	if (unanswered_reads(responder) >= qp->attributes.max_reads_in)
		return VENDOR_INVALID_REQUEST;
	if (code)
		return code;

	count(model, COUNTER_RX_READS, 1);
	responder->msn = read.msn;
	responder->expected_psn =
		psn_add(packet->psn, roce_packet_count(packet->total_bytes, qp->attributes.mtu));
	/* The response acknowledges all that came before. */
	responder->owes_reply = false;
	reply_owe_read(model, qp, &read);
	return VENDOR_OK;
}

/* The requester may have lost the reply. A READ is carried out again; nothing else is. */
static void take_duplicate(struct model *model, struct qp *qp, const struct roce_packet *packet)
{
	const struct responder *responder = &qp->responder;
	const struct incoming_read read = { .source = remote_range(packet),
					    .psn = packet->psn,
					    .msn = responder->msn,
					    .repeated = true };

	count(model, COUNTER_RX_DUPLICATES, 1);
	if (packet->operation != ROCE_READ_REQUEST) {
		if (!responder->owes_reply)
			reply_owe(model, qp, SYNDROME_ACK);
	} else if (!check_range(model, qp, &read.source, ACCESS_REMOTE_READ) &&
		   roce_packet_count(packet->total_bytes, qp->attributes.mtu) <=
			   psn_distance(packet->psn, responder->expected_psn)) {
		reply_owe_read(model, qp, &read);
	}
}

static void receive_reliably(struct model *model, struct qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	bool is_read = packet->operation == ROCE_READ_REQUEST;
	enum vendor_code code;

	if (psn_before(packet->psn, responder->expected_psn)) {
		take_duplicate(model, qp, packet);
		return;
	}
	if (packet->psn != responder->expected_psn) {
		if (!responder->awaits_retry)
			reply_owe(model, qp, SYNDROME_NAK_SEQUENCE);
		return;
	}

	code = check_shape(qp, packet);
	if (!code)
		code = is_read ? take_read(model, qp, packet) : take_data(model, qp, packet);
	if (code == VENDOR_NO_WQE) {
		reply_owe(model, qp, SYNDROME_RNR | qp->attributes.rnr_timer);
	} else if (code) {
		reply_owe_failure(model, qp, code, roce_opcode(packet));
	} else {
		responder->awaits_retry = false;
		if (!is_read && (packet->ack_request || responder->owes_reply))
			reply_owe(model, qp, SYNDROME_ACK);
	}
}

static bool stops_uc_qp(const struct model *model, enum vendor_code code)
{
	switch (code) {
	case VENDOR_NO_WQE:
	case VENDOR_INVALID_REQUEST:
	case VENDOR_PACKET_LENGTH:
		return false;
	case VENDOR_MESSAGE_TOO_LONG:
	case VENDOR_RKEY_SETUP:
	case VENDOR_RKEY_RIGHTS:
	case VENDOR_RKEY_RANGE:
		return setting(model, SETTING_UC_BAD_REQUEST) == UC_REQUEST_FATAL;
	default:
		return true;
	}
}

/* A gap loses the rest of a message. Its receive serves the next one, whatever that one's PSN. */
static void receive_unreliably(struct model *model, struct qp *qp, const struct roce_packet *packet)
{
	struct responder *responder = &qp->responder;
	enum vendor_code code;

	if (packet->first || packet->psn != responder->expected_psn)
		responder->in_message = false;
	code = check_shape(qp, packet);
	if (!code)
		code = take_data(model, qp, packet);
	if (!code)
		return;

	responder->in_message = false;
	count(model, COUNTER_ROCE_DROPPED, 1);
	if (stops_uc_qp(model, code)) {
		responder->fatal_error = code;
		responder->fatal_opcode = roce_opcode(packet);
		fail_responder(model, qp);
	}
}

void responder_receive(struct model *model, struct qp *qp, const struct roce_packet *packet)
{
	if (qp->responder.fatal_error)
		count(model, COUNTER_ROCE_DROPPED, 1);
	else if (qp->transport == ROCE_RC)
		receive_reliably(model, qp, packet);
	else
		receive_unreliably(model, qp, packet);
}
