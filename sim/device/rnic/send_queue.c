// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The requester SQ of an RC or UC QP: decoding its WQEs, and holding the driver to their format. */
#include "device/rnic/requester.h"
#include "device/rnic/wqe_format.h"

#define FIRST_SGE_AT(oob_bytes) ((8 + (oob_bytes) + 15) & ~15U)
#define SGE_BYTES 16

struct format {
	enum roce_operation operation;
	enum roce_extra extra;
	uint32_t oob_bytes; /* 0 for a code that is not of this queue */
	uint32_t extra_at;
	bool takes_receive;
};

static const struct format formats[32] = {
	[2] = { ROCE_SEND, ROCE_NO_EXTRA, 24, 0, true },
	[3] = { ROCE_SEND, ROCE_IMMEDIATE, 24, 16, true },
	[4] = { ROCE_SEND, ROCE_INVALIDATE, 24, 16, true },
	[5] = { ROCE_WRITE, ROCE_NO_EXTRA, 24, 0, false },
	[6] = { ROCE_WRITE, ROCE_IMMEDIATE, 32, 32, true },
	[7] = { ROCE_READ_REQUEST, ROCE_NO_EXTRA, 24, 0, false },
};

static enum vendor_code reject(struct model *model, const struct qp *qp, const struct wqe *wqe,
			       enum vendor_code code, const char *fault)
{
	violation(model, "bad-wqe", "QP %u: the send WQE at %#x %s", qp->object.id, wqe->position,
		  fault);
	return code;
}

static enum vendor_code check_frame(struct model *model, const struct qp *qp, const struct wqe *wqe,
				    const struct format *format)
{
	if (!format->oob_bytes ||
	    (format->operation == ROCE_READ_REQUEST && qp->transport != ROCE_RC))
		return reject(model, qp, wqe, VENDOR_UNSUPPORTED_WQE,
			      "has an operation that this QP lacks");
	if (bit(wqe->header[0], HEADER_GENERATION_1) || bit(wqe->header[1], HEADER_METADATA_SGE))
		return reject(model, qp, wqe, VENDOR_UNSUPPORTED_WQE,
			      "is in a format that this QP lacks");
	if (wqe->oob_bytes != format->oob_bytes)
		return reject(model, qp, wqe, VENDOR_WQE_SIZE,
			      "has the wrong OOB size for its operation");
	if (FIRST_SGE_AT(wqe->oob_bytes) + SGE_BYTES * wqe->sge_count != wqe->bytes ||
	    bits(wqe->header[0], 4, 0) >= wqe->sge_count)
		return reject(model, qp, wqe, VENDOR_WQE_SIZE,
			      "miscounts its SGEs or their padding");
	if (format->takes_receive && !bit(wqe->header[1], HEADER_CHECK_SEQUENCE))
		return reject(model, qp, wqe, VENDOR_WQE_FIELD, "lacks the sequence check bit");
	if (bits(wqe->header[1], 29, 16) != qp->attributes.mtu)
		return reject(model, qp, wqe, VENDOR_WQE_MTU, "does not carry the path MTU");
	return VENDOR_OK;
}

static struct cursor numbers_of(const uint8_t *raw, uint32_t position)
{
	return (struct cursor){ position, get_le32(raw + WQE_PSN_AT) >> 8,
				get_le32(raw + WQE_SSN_AT) & PSN_MASK };
}

static enum vendor_code check_numbers(struct model *model, const struct qp *qp,
				      const struct wqe *wqe, const struct cursor *expected)
{
	struct cursor found = numbers_of(wqe->raw, wqe->position);

	if (found.psn != expected->psn)
		violation(model, "wrong-psn", "QP %u: the send WQE at %#x has PSN %#x, not %#x",
			  qp->object.id, wqe->position, found.psn, expected->psn);
	else if (found.ssn != expected->ssn)
		violation(model, "wrong-ssn", "QP %u: the send WQE at %#x has SSN %#x, not %#x",
			  qp->object.id, wqe->position, found.ssn, expected->ssn);
	else
		return VENDOR_OK;
	return VENDOR_WQE_FIELD;
}

static enum vendor_code decode(struct model *model, const struct qp *qp, struct request *request,
			       const struct format *format)
{
	const struct wqe *wqe = &request->wqe;
	struct roce_packet *message = &request->message;
	uint8_t flags = wqe->raw[WQE_PSN_AT];
	uint64_t sge_bytes;
	uint64_t bytes;

	request->signaled = bit(flags, WQE_SIGNALED);
	request->fenced = bit(flags, WQE_FENCED);
	request->sge_count = wqe->sge_count - bits(wqe->header[0], 4, 0);
	*message = (struct roce_packet){
		.transport = qp->transport,
		.operation = format->operation,
		.extra = format->extra,
		.extra_word = format->extra_at ? get_le32(wqe->raw + format->extra_at) : 0,
		.solicited = format->takes_receive && bit(flags, WQE_SOLICITED),
		.destination_qp = qp->attributes.destination_qp,
	};
	bytes = sge_bytes = sgl_bytes(wqe->sges, request->sge_count);
	if (format->operation != ROCE_SEND) {
		message->address =
			(uint64_t)get_le32(wqe->raw + 16) << 32 | get_le32(wqe->raw + 20);
		message->rkey = get_le32(wqe->raw + 24);
		bytes = get_le32(wqe->raw + 28);
	}
	if (sge_bytes != (format->operation == ROCE_READ_REQUEST ? 0 : bytes))
		return reject(model, qp, wqe, VENDOR_WQE_LENGTH,
			      "has SGEs of the wrong total length");
	if (bytes > RNIC_MAX_MESSAGE_BYTES)
		return reject(model, qp, wqe, VENDOR_WQE_LENGTH, "is for more than 16 MiB");
	message->total_bytes = bytes;
	return VENDOR_OK;
}

enum vendor_code request_read(struct model *model, const struct qp *qp, const struct cursor *at,
			      struct request *request)
{
	struct wq ring = qp->queues[REQUESTER_SQ].wq;
	struct wqe *wqe = &request->wqe;
	const struct format *format;
	enum vendor_code code;

	/* The trailer, and not a doorbell, may be what announced it. */
	if (!position_before(at->position, ring.producer))
		ring.producer = at->position + WQE_MAX_SEND_BYTES;
	if (!wq_fetch(model, &ring, at->position, wqe))
		return VENDOR_CORRUPT_WQE;

	format = &formats[bits(wqe->raw[WQE_PSN_AT], 4, 0)];
	code = check_frame(model, qp, wqe, format);
	if (!code)
		code = check_numbers(model, qp, wqe, at);
	if (!code)
		code = decode(model, qp, request, format);
	if (code)
		return code;

	request->end = (struct cursor){
		at->position + wqe->bytes,
		psn_add(at->psn,
			roce_packet_count(request->message.total_bytes, qp->attributes.mtu)),
		psn_add(at->ssn, 1),
	};
	return VENDOR_OK;
}

uint32_t request_peek(struct model *model, const struct qp *qp, struct cursor *at)
{
	const struct wq *ring = &qp->queues[REQUESTER_SQ].wq;
	uint8_t raw[WQE_UNIT_BYTES];
	uint32_t oob_bytes;

	dma_fence();
	if (!region_read(model, ring->region, at->position % ring->bytes, raw, sizeof(raw)))
		return 0;
	*at = numbers_of(raw, at->position);
	oob_bytes = formats[bits(raw[WQE_PSN_AT], 4, 0)].oob_bytes;
	return oob_bytes ? roundup(FIRST_SGE_AT(oob_bytes) + SGE_BYTES * raw[4], WQE_UNIT_BYTES)
			 : 0;
}

bool send_queue_has_more(struct model *model, const struct qp *qp)
{
	const struct cursor *expected = &qp->requester.posted;
	struct cursor found = *expected;

	return request_peek(model, qp, &found) && found.psn == expected->psn &&
	       found.ssn == expected->ssn;
}

/* False if the WQE at the posted cursor cannot be taken, now or ever. */
static bool take_request(struct model *model, struct qp *qp, bool rung)
{
	struct requester *requester = &qp->requester;
	struct request request;
	enum vendor_code code = request_read(model, qp, &requester->posted, &request);
	bool is_read = !code && request.message.operation == ROCE_READ_REQUEST;

	if (is_read && requester->reads_posted >= qp->queues[REQUESTER_RQ].wqes) {
		if (!rung)
			return false;
		violation(model, "read-wqe",
			  "QP %u: the READ at %#x was rung before its destination", qp->object.id,
			  requester->posted.position);
		code = VENDOR_NO_WQE;
	}
	if (!code && psn_before(request.end.psn, requester->unacknowledged_psn)) {
		violation(model, "wrong-psn", "QP %u: 2^23 PSNs or more are outstanding",
			  qp->object.id);
		code = VENDOR_WQE_FIELD;
	}
	if (code) {
		requester_halt(qp, requester->posted.position, code);
		return false;
	}

	requester->reads_posted += is_read;
	requester->newest_position = requester->posted.position;
	requester->has_posted = true;
	requester->posted = request.end;
	return true;
}

void send_queue_look_ahead(struct model *model, struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct trailer trailer;

	/* Right is 0 before the first WQE is posted, and after. */
	if (qp->transport != ROCE_RC || setting(model, SETTING_TRAILER_READ) != TRAILER_EAGERLY ||
	    !trailer_read(model, qp, &trailer) || (!requester->has_posted && !trailer.right))
		return;
	while (!requester->halt_error &&
	       trailer.right - requester->posted.position < qp->queues[REQUESTER_SQ].wq.bytes)
		if (!take_request(model, qp, false))
			break;
}

void send_queue_release(struct qp *qp)
{
	struct wq *wq = &qp->queues[REQUESTER_SQ].wq;
	uint32_t oldest = qp->requester.oldest.position;

	wq->released = position_before(oldest, wq->producer) ? oldest : wq->producer;
}

void send_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count)
{
	struct qp *qp = qp_of(wq);
	struct requester *requester = &qp->requester;

	wq_expect_no_count(model, wq, wqe_count);
	if (!qp_takes_doorbell(model, qp, wq))
		return;
	while (!requester->halt_error && position_before(requester->posted.position, wq->producer))
		take_request(model, qp, true);
	send_queue_release(qp);
	if (qp->transport == ROCE_RC && !requester->halt_error)
		trailer_check(model, qp);
	task_schedule(model, &qp->send_task);
}
