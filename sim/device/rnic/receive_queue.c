// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The two RQs: the responder's, for receives, and the requester's, for the data of READs. */
#include "device/rnic/responder.h"
#include "device/rnic/wqe_format.h"

#define RECEIVE_OOB_BYTES 8
#define READ_PSN_AT 8

static bool fetch(struct model *model, const struct queue *queue, uint32_t position,
		  struct wqe *wqe)
{
	if (!wq_fetch(model, &queue->wq, position, wqe))
		return false;
	if (wqe->oob_bytes != RECEIVE_OOB_BYTES)
		violation(model, "bad-wqe", "QP %u: the WQE at %#x of RQ %u has an OOB of %u bytes",
			  queue->qp->object.id, position, queue->wq.id, wqe->oob_bytes);
	return wqe->oob_bytes == RECEIVE_OOB_BYTES;
}

/* A malformed WQE is the last that counts: the QP fails when its turn comes. */
static uint32_t count_new_wqes(struct model *model, const struct queue *queue, uint32_t position)
{
	uint32_t wqes = 0;
	struct wqe wqe;

	for (; position != queue->wq.producer; position += wqe.bytes) {
		wqes++;
		if (!fetch(model, queue, position, &wqe))
			break;
	}
	return wqes;
}

static void report_count(struct model *model, const struct queue *queue, uint32_t wqes,
			 uint8_t wqe_count)
{
	violation(model, "wqe-count", "QP %u: RQ %u was rung with a count of %u for %u WQEs",
		  queue->qp->object.id, queue->wq.id, wqe_count, wqes);
}

void receive_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer,
			uint8_t wqe_count)
{
	struct queue *queue = CONTAINER_OF(wq, struct queue, wq);
	bool datagrams = queue->qp->transport == ROCE_UD;
	bool counted = !datagrams && setting(model, SETTING_RECEIVE_CREDITS) == CREDITS_COUNTED;
	uint32_t wqes;

	if (!qp_takes_doorbell(model, queue->qp, wq))
		return;
	wqes = count_new_wqes(model, queue, old_producer);
	if (wqe_count != (datagrams ? 0 : wqes))
		report_count(model, queue, wqes, wqe_count);
	queue->wqes += counted ? wqe_count : wqes;
}

/* No driver is known to announce several READs with one doorbell, so the model allows only one. */
void read_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count)
{
	struct queue *queue = CONTAINER_OF(wq, struct queue, wq);
	uint32_t wqes;

	if (!qp_takes_doorbell(model, queue->qp, wq))
		return;
	wqes = count_new_wqes(model, queue, old_producer);
	if (wqe_count != 1 || wqes != 1)
		report_count(model, queue, wqes, wqe_count);
	queue->wqes += wqes;
}

static enum vendor_code fetch_oldest(struct model *model, const struct queue *queue,
				     struct wqe *wqe)
{
	if (!queue->wqes || queue->wq.released == queue->wq.producer)
		return VENDOR_NO_WQE;
	return fetch(model, queue, queue->wq.released, wqe) ? VENDOR_OK : VENDOR_MALFORMED_RECEIVE;
}

enum vendor_code receive_queue_fetch(struct model *model, const struct qp *qp, struct wqe *wqe)
{
	return fetch_oldest(model, &qp->queues[RESPONDER_RQ], wqe);
}

enum vendor_code read_queue_fetch(struct model *model, const struct qp *qp, uint32_t bytes,
				  struct wqe *wqe)
{
	enum vendor_code code = fetch_oldest(model, &qp->queues[REQUESTER_RQ], wqe);
	uint32_t psn = qp->requester.oldest.psn;

	if (code || (bit(wqe->header[1], HEADER_CHECK_SEQUENCE) &&
		     get_le64(wqe->raw + READ_PSN_AT) == psn &&
		     sgl_bytes(wqe->sges, wqe->sge_count) == bytes))
		return code;
	violation(model, "read-wqe",
		  "QP %u: the requester RQ's WQE at %#x is not for %u bytes with a checked PSN %#x",
		  qp->object.id, wqe->position, bytes, psn);
	return VENDOR_MALFORMED_RECEIVE;
}

enum vendor_code receive_queue_place(struct model *model, const struct qp *qp,
				     const struct wqe *wqe, uint32_t offset, const uint8_t *data,
				     uint32_t bytes)
{
	enum mr_fault fault;

	if ((uint64_t)offset + bytes > sgl_bytes(wqe->sges, wqe->sge_count))
		return VENDOR_MESSAGE_TOO_LONG;
	fault = sgl_write(model, qp_accessor(qp, ACCESS_LOCAL_WRITE), wqe->sges, wqe->sge_count,
			  offset, data, bytes);
	if (!fault)
		count(model, received_bytes_counter(qp->transport), bytes);
	return vendor_code_of(fault, KEY_TO_RECEIVE);
}

void receive_queue_release(struct queue *queue, const struct wqe *wqe)
{
	queue->wq.released += wqe->bytes;
	queue->wqes--;
}
