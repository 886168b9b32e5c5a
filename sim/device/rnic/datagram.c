// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "device/rnic/datagram.h"

#include "device/rnic/responder.h"
#include "device/rnic/wqe_format.h"

#define SEND_OOB_BYTES 24
#define DESTINATION_QP_AT 12
#define QKEY_AT 16
#define IMMEDIATE_AT 20
#define OPERATION_SEND_IMMEDIATE 1
#define ADDRESS_BYTES 48

void datagram_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer,
			 uint8_t wqe_count)
{
	struct qp *qp = qp_of(wq);

	wq_expect_no_count(model, wq, wqe_count);
	if (qp_takes_doorbell(model, qp, wq))
		task_schedule(model, &qp->send_task);
}

static void read_gid(uint8_t gid[ROCE_GID_BYTES], const uint8_t *field, bool ipv6)
{
	uint8_t ipv4[4];

	if (ipv6) {
		copy_reversed(gid, field, ROCE_GID_BYTES);
		return;
	}
	copy_reversed(ipv4, field + 12, sizeof(ipv4));
	roce_gid_from_ipv4(gid, ipv4);
}

static struct roce_path path_of(const struct rnic *rnic, const uint8_t address[ADDRESS_BYTES])
{
	uint32_t route = get_le32(address + 40);
	struct roce_path path = {
		.ipv6 = bit(route, 31),
		.hop_limit = bits(route, 7, 0),
		.dscp = bits(route, 25, 20),
		.source_port = get_le16(address + 22),
	};

	read_gid(path.destination_gid, address, path.ipv6);
	read_gid(path.source_gid, address + 24, path.ipv6);
	copy_reversed(path.destination_mac, address + 16, ROCE_MAC_BYTES);
	memcpy(path.source_mac, rnic->mac, ROCE_MAC_BYTES);
	return path;
}

/* The first SGE points at the address, and the others at the message. */
static enum vendor_code send_one(struct model *model, struct qp *qp, const struct wqe *wqe)
{
	struct accessor reader = qp_accessor(qp, ACCESS_LOCAL_READ);
	uint32_t control = get_le32(wqe->raw + WQE_PSN_AT);
	uint64_t bytes = sgl_bytes(wqe->sges, wqe->sge_count);
	uint8_t data[ADDRESS_BYTES + ROCE_MAX_PAYLOAD];
	enum mr_fault fault;
	struct roce_path path;

	if (wqe->oob_bytes != SEND_OOB_BYTES || bits(control, 4, 0) > OPERATION_SEND_IMMEDIATE ||
	    !bit(wqe->header[1], HEADER_METADATA_SGE) || wqe->sges[0].bytes != ADDRESS_BYTES ||
	    bytes - ADDRESS_BYTES > MIN(bits(wqe->header[1], 29, 16), ROCE_MAX_PAYLOAD)) {
		violation(model, "bad-wqe", "QP %u: the WQE at %#x is no UD send that fits its MTU",
			  qp->object.id, wqe->position);
		return VENDOR_WQE_FIELD;
	}
	fault = sgl_read(model, reader, wqe->sges, wqe->sge_count, 0, data, bytes);
	if (fault)
		return vendor_code_of(fault, KEY_TO_SEND);

	path = path_of(model->rnic, data);
	rnic_transmit(model, &path,
		      &(struct roce_packet){
			      .transport = ROCE_UD,
			      .operation = ROCE_SEND,
			      .extra = bits(control, 4, 0) ? ROCE_IMMEDIATE : ROCE_NO_EXTRA,
			      .first = true,
			      .last = true,
			      .solicited = bit(control, WQE_SOLICITED),
			      .destination_qp = get_le32(wqe->raw + DESTINATION_QP_AT),
			      .psn = control >> 8,
			      .extra_word = get_le32(wqe->raw + IMMEDIATE_AT),
			      .qkey = get_le32(wqe->raw + QKEY_AT),
			      .source_qp = qp->object.id,
			      .payload = data + ADDRESS_BYTES,
			      .payload_bytes = bytes - ADDRESS_BYTES,
		      });
	return VENDOR_OK;
}

void datagram_send(struct model *model, struct task *task)
{
	struct qp *qp = CONTAINER_OF(task, struct qp, send_task);
	struct wq *sq = &qp->queues[REQUESTER_SQ].wq;

	for (unsigned int sent = 0; sq->released != sq->producer; sent++) {
		enum vendor_code code;
		struct wqe wqe;

		if (sent == TASK_FRAME_BUDGET) {
			task_schedule(model, task);
			return;
		}
		/* Without a frame there is no telling where the next WQE starts. */
		if (!wq_fetch(model, sq, sq->released, &wqe)) {
			complete_send(model, qp, sq->released, VENDOR_CORRUPT_WQE);
			sq->released = sq->producer;
			return;
		}
		code = send_one(model, qp, &wqe);
		sq->released += wqe.bytes;
		if (code || bit(wqe.raw[WQE_PSN_AT], WQE_SIGNALED))
			complete_send(model, qp, wqe.position, code);
	}
}

bool datagram_receive(struct model *model, struct qp *qp, const uint8_t *frame,
		      const struct roce_packet *packet)
{
	uint8_t data[ROCE_GRH_BYTES + ROCE_MAX_PAYLOAD];
	uint32_t bytes = ROCE_GRH_BYTES + packet->payload_bytes;
	struct wqe wqe;

	if (packet->operation != ROCE_SEND || !packet->first || !packet->last ||
	    packet->extra == ROCE_INVALIDATE || packet->qkey != qp->attributes.qkey)
		return false;
	roce_copy_grh(data, frame);
	memcpy(data + ROCE_GRH_BYTES, packet->payload, packet->payload_bytes);
	if (receive_queue_fetch(model, qp, &wqe) ||
	    receive_queue_place(model, qp, &wqe, 0, data, bytes))
		return false;
	receive_queue_release(&qp->queues[RESPONDER_RQ], &wqe);
	complete_receive(model, qp, packet, wqe.position, bytes);
	return true;
}
