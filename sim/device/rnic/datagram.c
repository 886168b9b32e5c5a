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
#define ADDRESS_ALIGNMENT 64
#define IPV4_MARK_AT 10
#define SMALLEST_MTU 256
/* The most that Linux puts in a UD WQE. */
#define KERNEL_DATA_SGES 2

void datagram_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer,
			 uint8_t wqe_count)
{
	struct qp *qp = qp_of(wq);

	wq_expect_no_count(model, wq, wqe_count);
	if (!qp_takes_doorbell(model, qp, wq))
		return;
	qp->requester.posted.position = wq->producer;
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

static enum vendor_code reject(struct model *model, const struct qp *qp, const struct wqe *wqe,
			       enum vendor_code code, const char *fault)
{
	violation(model, "bad-wqe", "QP %u: the UD send WQE at %#x %s", qp->object.id,
		  wqe->position, fault);
	return code;
}

static uint32_t operation_of(const struct wqe *wqe)
{
	return bits(wqe->raw[WQE_PSN_AT], 4, 0);
}

static uint32_t psn_of(const struct wqe *wqe)
{
	return get_le32(wqe->raw + WQE_PSN_AT) >> 8;
}

/* Holds a driver to what Linux writes. The first SGE is the address, and the others the message. */
static enum vendor_code check_format(struct model *model, const struct qp *qp,
				     const struct wqe *wqe)
{
	uint32_t mtu = bits(wqe->header[1], 29, 16);
	uint32_t padding = bits(wqe->header[0], 4, 0);

	if (operation_of(wqe) > OPERATION_SEND_IMMEDIATE ||
	    bit(wqe->header[0], HEADER_GENERATION_1))
		return reject(model, qp, wqe, VENDOR_UNSUPPORTED_WQE,
			      "has an operation or a format that UD lacks");
	if (wqe->oob_bytes != SEND_OOB_BYTES || padding >= wqe->sge_count ||
	    sgl_bytes(wqe->sges + wqe->sge_count - padding, padding))
		return reject(model, qp, wqe, VENDOR_WQE_SIZE,
			      "has the wrong OOB size, or miscounts its SGEs");
	if (!bit(wqe->header[1], HEADER_METADATA_SGE) || wqe->sges[0].bytes != ADDRESS_BYTES ||
	    wqe->sges[0].address % ADDRESS_ALIGNMENT)
		return reject(model, qp, wqe, VENDOR_WQE_FIELD,
			      "does not start with an address of 48 bytes, aligned to 64");
	if (get_le32(wqe->raw + DESTINATION_QP_AT) > PSN_MASK)
		return reject(model, qp, wqe, VENDOR_WQE_FIELD, "names a QP above 24 bits");
	if (mtu < SMALLEST_MTU || mtu > ROCE_MAX_PAYLOAD || mtu & (mtu - 1))
		return reject(model, qp, wqe, VENDOR_WQE_MTU, "does not carry an MTU");
	if (sgl_bytes(wqe->sges + 1, wqe->sge_count - 1) > mtu)
		return reject(model, qp, wqe, VENDOR_WQE_LENGTH, "is for more than its MTU");
	return VENDOR_OK;
}

/* Linux starts at 0 whatever the modify said, so a QP's first PSN may be any. */
static enum vendor_code check_psn(struct model *model, const struct qp *qp, const struct wqe *wqe)
{
	uint32_t expected = qp->requester.oldest.psn;

	if (!qp->requester.has_posted || psn_of(wqe) == expected)
		return VENDOR_OK;
	violation(model, "wrong-psn", "QP %u: the UD send WQE at %#x has PSN %#x, not %#x",
		  qp->object.id, wqe->position, psn_of(wqe), expected);
	return VENDOR_WQE_FIELD;
}

static bool has_too_many_sges(const struct model *model, unsigned int data_sges)
{
	return data_sges > KERNEL_DATA_SGES && setting(model, SETTING_UD_SGES) == UD_SGES_TWO;
}

/* What Linux never asks of UD, and an adapter may lack. A driver cannot know, so none is at fault.
 */
static enum vendor_code check_abilities(const struct model *model, const struct wqe *wqe)
{
	if (setting(model, SETTING_UD_ADDRESS_KEY) == ADDRESS_KEY_PHYSICAL &&
	    !key_is_physical(model, wqe->sges[0].key))
		return VENDOR_SEND_KEY_SETUP;
	if (operation_of(wqe) == OPERATION_SEND_IMMEDIATE &&
	    setting(model, SETTING_UD_IMMEDIATE) == UD_IMMEDIATE_REFUSED)
		return VENDOR_UNSUPPORTED_WQE;
	if (has_too_many_sges(model, wqe->sge_count - bits(wqe->header[0], 4, 0) - 1))
		return VENDOR_WQE_SIZE;
	return VENDOR_OK;
}

static enum vendor_code transmit(struct model *model, const struct qp *qp, const struct wqe *wqe)
{
	struct accessor reader = qp_accessor(qp, ACCESS_LOCAL_READ);
	uint64_t bytes = sgl_bytes(wqe->sges, wqe->sge_count);
	uint8_t data[ADDRESS_BYTES + ROCE_MAX_PAYLOAD];
	enum mr_fault fault = sgl_read(model, reader, wqe->sges, wqe->sge_count, 0, data, bytes);
	struct roce_path path;

	if (fault)
		return vendor_code_of(fault, KEY_TO_SEND);
	path = path_of(model->rnic, data);
	if (!path.ipv6 && get_le16(data + IPV4_MARK_AT) != 0xffff)
		return reject(model, qp, wqe, VENDOR_WQE_FIELD,
			      "has an IPv4 destination without the two bytes of ones before it");
	if (!qp->is_gsi && rnic_find_gid(model->rnic, path.source_gid) < 0)
		return VENDOR_SOURCE_GID;

	rnic_transmit(model, &path,
		      &(struct roce_packet){
			      .transport = ROCE_UD,
			      .operation = ROCE_SEND,
			      .extra = operation_of(wqe) ? ROCE_IMMEDIATE : ROCE_NO_EXTRA,
			      .first = true,
			      .last = true,
			      .solicited = bit(wqe->raw[WQE_PSN_AT], WQE_SOLICITED),
			      .destination_qp = get_le32(wqe->raw + DESTINATION_QP_AT),
			      .psn = psn_of(wqe),
			      .extra_word = get_le32(wqe->raw + IMMEDIATE_AT),
			      .qkey = get_le32(wqe->raw + QKEY_AT),
			      .source_qp = qp->object.id,
			      .payload = data + ADDRESS_BYTES,
			      .payload_bytes = bytes - ADDRESS_BYTES,
		      });
	return VENDOR_OK;
}

static void set_oldest_psn(struct requester *requester, uint32_t psn)
{
	requester->oldest.psn = requester->unacknowledged_psn = psn;
}

/* Linux never restarts its GSI QP after a failure, so the model lets none stop that one. */
static bool survives_failed_sends(const struct model *model, const struct qp *qp)
{
	return qp->is_gsi || setting(model, SETTING_UD_SEND_ERROR) == UD_ERROR_SURVIVED;
}

static void send_oldest(struct model *model, struct qp *qp)
{
	struct requester *requester = &qp->requester;
	struct wq *sq = &qp->queues[REQUESTER_SQ].wq;
	uint32_t position = sq->released;
	enum vendor_code code = VENDOR_CORRUPT_WQE;
	/* Without a frame there is no telling where the next WQE starts. */
	uint32_t end = sq->producer;
	struct wqe wqe;

	if (wq_fetch(model, sq, position, &wqe)) {
		end = position + wqe.bytes;
		code = check_format(model, qp, &wqe) ?: check_psn(model, qp, &wqe);
		set_oldest_psn(requester, psn_of(&wqe));
		if (!code)
			code = check_abilities(model, &wqe) ?: transmit(model, qp, &wqe);
	}
	if (code && !survives_failed_sends(model, qp)) {
		fail_requester(model, qp, code, 0);
		return;
	}

	sq->released = requester->oldest.position = end;
	requester->has_posted = true;
	requester->oldest.ssn = psn_add(requester->oldest.ssn, 1);
	set_oldest_psn(requester, psn_add(requester->oldest.psn, 1));
	if (code || bit(wqe.raw[WQE_PSN_AT], WQE_SIGNALED))
		complete_send(model, qp, position, code);
}

void datagram_send(struct model *model, struct task *task)
{
	struct qp *qp = CONTAINER_OF(task, struct qp, send_task);
	const struct wq *sq = &qp->queues[REQUESTER_SQ].wq;

	for (unsigned int sent = 0; qp->state == QP_RTS && sq->released != sq->producer; sent++) {
		if (sent == TASK_FRAME_BUDGET) {
			task_schedule(model, task);
			return;
		}
		send_oldest(model, qp);
	}
}

static bool stops_receiver(const struct model *model, const struct qp *qp, enum vendor_code code)
{
	if (qp->is_gsi || code == VENDOR_NO_WQE)
		return false;
	return code != VENDOR_MESSAGE_TOO_LONG ||
	       setting(model, SETTING_UD_LONG_DATAGRAM) == LONG_DATAGRAM_FATAL;
}

bool datagram_receive(struct model *model, struct qp *qp, const uint8_t *frame,
		      const struct roce_packet *packet)
{
	uint8_t data[ROCE_GRH_BYTES + ROCE_MAX_PAYLOAD];
	uint32_t bytes = ROCE_GRH_BYTES + packet->payload_bytes;
	enum vendor_code code;
	struct wqe wqe;

	if (packet->operation != ROCE_SEND || !packet->first || !packet->last ||
	    packet->extra == ROCE_INVALIDATE || packet->qkey != qp->attributes.qkey)
		return false;
	roce_copy_grh(data, frame);
	memcpy(data + ROCE_GRH_BYTES, packet->payload, packet->payload_bytes);
	code = receive_queue_fetch(model, qp, &wqe);
	if (!code)
		code = has_too_many_sges(model, wqe.sge_count)
			       ? VENDOR_MALFORMED_RECEIVE
			       : receive_queue_place(model, qp, &wqe, 0, data, bytes);
	if (!code) {
		receive_queue_release(&qp->queues[RESPONDER_RQ], &wqe);
		complete_receive(model, qp, packet, wqe.position, bytes);
	} else if (stops_receiver(model, qp, code)) {
		qp->responder.fatal_error = code;
		qp->responder.fatal_opcode = roce_opcode(packet);
		fail_responder(model, qp);
	}
	return !code;
}
