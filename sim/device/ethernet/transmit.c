/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/ethernet/offload.h"
#include "device/ethernet/vport.h"

/* Twice what Linux's BIG TCP can send. The hardware's limit is not known. */
#define MAX_LSO_BYTES (1u << 20)

/* But for the first, these are CQE types. */
enum outcome {
	MORE_SEGMENTS = 0,
	SENT = 32,
	WRONG_SOURCE = 33,
	TOO_LONG = 34,
	INVALID_OOB = 35,
	BAD_HEADERS = 37,
	WRONG_VPORT = 39,
	QUEUE_ERROR = 42,
};

/* A descriptor's reserved and unused fields are not checked: DPDK leaves them uninitialised. */
struct send {
	struct ethernet_queue *queue;
	struct wqe wqe;
	struct offloads offloads;
	bool suppress_cqe;
	bool insert_tag;
	uint16_t tag;
	uint8_t buffer[VLAN_TAG_BYTES + MODEL_MAX_FRAME_BYTES];
};

/* The room before the frame is for a tag. */
static uint8_t *frame_of(struct send *send)
{
	return send->buffer + VLAN_TAG_BYTES;
}

static enum outcome refuse(struct model *model, const struct send *send, enum outcome outcome,
			   const char *reason)
{
	violation(model, "bad-wqe", "the WQE at %#x of Ethernet SQ %#x %s", send->wqe.position,
		  send->queue->wq.id, reason);
	return outcome;
}

static enum outcome read_descriptor(struct model *model, struct send *send)
{
	const struct ethernet_queue *queue = send->queue;
	const uint8_t *raw = send->wqe.raw;
	uint32_t flags = get_le32(raw + 8);
	uint32_t places = get_le32(raw + 12);
	uint32_t tagging = get_le32(raw + 16);
	uint32_t format = bits(flags, 1, 0);
	bool is_long = format == 1;
	uint32_t offset = vport_offset(model, queue->vport);
	bool long_field =
		is_long && (offset > UINT8_MAX || setting(model, SETTING_LONG_VPORT_FIELD));

	send->offloads = (struct offloads){
		.is_ipv4 = bit(flags, 2),
		.is_ipv6 = bit(flags, 3),
		.ip_checksum = bit(flags, 4),
		.tcp_checksum = bit(flags, 5),
		.udp_checksum = bit(flags, 6),
		.transport = bits(places, 9, 0),
	};
	send->suppress_cqe = bit(flags, 7);
	send->insert_tag = is_long && bit(tagging, 3);
	send->tag =
		bits(tagging, 18, 16) << 13 | bits(tagging, 19, 19) << 12 | bits(tagging, 31, 20);
	if (format > 1 || send->wqe.oob_bytes != (is_long ? 24 : 8))
		return refuse(model, send, INVALID_OOB, "has a format that is not its OOB's size");
	if (bits(flags, 31, 8) != queue->cq.id)
		return refuse(model, send, INVALID_OOB, "names another CQ than its queue's");
	if (bits(places, 23, 10) != bits(queue->wq.id, 23, 10))
		return refuse(model, send, INVALID_OOB, "names another SQ than its own");
	if ((long_field ? bits(get_le32(raw + 20), 27, 16) : bits(places, 31, 24)) != offset)
		return refuse(model, send, WRONG_VPORT, "does not carry its port's tx_vp_offset");
	return SENT;
}

static bool gather(struct model *model, const struct send *send, uint64_t offset, uint8_t *to,
		   size_t bytes)
{
	const struct accessor reader = { send->queue->vport->pd, ACCESS_LOCAL_READ };

	return sgl_read(model, reader, send->wqe.sges, send->wqe.sge_count, offset, to, bytes) ==
	       MR_OK;
}

static bool fits_mtu(const struct model *model, const struct send *send, uint64_t bytes)
{
	return bytes <=
	       setting(model, SETTING_MAX_MTU) + ETH_HLEN + (send->insert_tag ? 0 : VLAN_TAG_BYTES);
}

static enum outcome emit(struct model *model, struct send *send, size_t bytes)
{
	unsigned int port = send->queue->vport->index;
	uint8_t *frame = frame_of(send);

	if (setting(model, SETTING_SOURCE_CHECK) &&
	    memcmp(frame + MODEL_MAC_BYTES, model->mac[port], MODEL_MAC_BYTES) != 0)
		return WRONG_SOURCE;
	if (send->insert_tag) {
		frame = memmove(send->buffer, frame, ETHERTYPE_OFFSET);
		put_be16(frame + ETHERTYPE_OFFSET, ETHERTYPE_VLAN);
		put_be16(frame + ETH_HLEN, send->tag);
		bytes += VLAN_TAG_BYTES;
	}
	count_frame(model, COUNTER_ETH_TX_UNICAST_PACKETS, frame, bytes);
	wire_transmit(model, port, frame, bytes);
	return SENT;
}

static enum outcome send_whole(struct model *model, struct send *send)
{
	uint64_t bytes = sgl_bytes(send->wqe.sges, send->wqe.sge_count);

	if (bytes < ETH_HLEN)
		return BAD_HEADERS;
	if (!fits_mtu(model, send, bytes))
		return TOO_LONG;
	if (!gather(model, send, 0, frame_of(send), bytes))
		return QUEUE_ERROR;

	const char *mismatch = offload_checksums(&send->offloads, frame_of(send), bytes);

	return mismatch ? refuse(model, send, INVALID_OOB, mismatch) : emit(model, send, bytes);
}

/* The WQE is fetched and checked again for each segment, as the guest can rewrite it. */
static enum outcome send_segment(struct model *model, struct send *send)
{
	const struct wqe *wqe = &send->wqe;
	uint32_t done = send->queue->segmented_bytes;
	uint32_t header_bytes = bits(wqe->header[0], 31, 24);
	uint32_t mss = bits(wqe->header[1], 29, 16);
	uint64_t payload_bytes = sgl_bytes(wqe->sges + 1, wqe->sge_count - 1);
	uint8_t *frame = frame_of(send);

	if (header_bytes != wqe->sges[0].bytes || header_bytes < ETH_HLEN)
		return refuse(model, send, QUEUE_ERROR, "has a wrong LSO header length");
	if (!mss || payload_bytes <= done || payload_bytes > MAX_LSO_BYTES)
		return refuse(model, send, QUEUE_ERROR, "has an impossible MSS or LSO payload");

	uint32_t piece = MIN(mss, payload_bytes - done);
	const struct segment segment = { done / mss, done, done + piece == payload_bytes };

	if (!fits_mtu(model, send, header_bytes + piece))
		return TOO_LONG;
	if (!gather(model, send, 0, frame, header_bytes) ||
	    !gather(model, send, header_bytes + done, frame + header_bytes, piece))
		return QUEUE_ERROR;

	const char *mismatch = offload_segment(&send->offloads, segment, frame, header_bytes,
					       header_bytes + piece);

	if (mismatch)
		return refuse(model, send, QUEUE_ERROR, mismatch);
	if (!done)
		count(model, COUNTER_ETH_TX_LSO_WQES, 1);
	send->queue->segmented_bytes += piece;

	enum outcome outcome = emit(model, send, header_bytes + piece);

	return outcome == SENT && !segment.is_last ? MORE_SEGMENTS : outcome;
}

static enum outcome send_frame(struct model *model, struct send *send)
{
	const struct wq *wq = &send->queue->wq;

	if (!wq_fetch(model, wq, wq->released, &send->wqe))
		return QUEUE_ERROR;

	enum outcome outcome = read_descriptor(model, send);

	if (outcome != SENT)
		return outcome;
	return bit(send->wqe.header[1], 11) ? send_segment(model, send) : send_whole(model, send);
}

static void complete(struct model *model, const struct send *send, enum outcome outcome)
{
	static const enum core_counter drop_counters[] = {
		[WRONG_SOURCE] = COUNTER_ETH_TX_WRONG_SOURCE,
		[TOO_LONG] = COUNTER_ETH_TX_TOO_LONG,
		[INVALID_OOB] = COUNTER_ETH_TX_INVALID_OOB,
		[BAD_HEADERS] = COUNTER_ETH_TX_INVALID_OOB,
		[WRONG_VPORT] = COUNTER_ETH_TX_WRONG_VPORT,
		[QUEUE_ERROR] = COUNTER_ETH_TX_QUEUE_ERRORS,
	};
	struct ethernet_queue *queue = send->queue;
	uint8_t cqe[CQE_PAYLOAD_BYTES] = { 0 };

	put_le32(cqe, outcome | CQE_CLIENT_ETHERNET);
	put_le32(cqe + 8, queue->wq.released / WQE_UNIT_BYTES << 5);
	queue->segmented_bytes = 0;
	if (outcome == QUEUE_ERROR)
		queue->disabled = true;
	else
		queue->wq.released += send->wqe.bytes;
	if (outcome != SENT)
		count(model, drop_counters[outcome], 1);
	if (outcome != SENT || !send->suppress_cqe)
		cq_post(model, &queue->cq, &queue->wq, cqe);
}

void transmit_pending(struct model *model, struct task *task)
{
	struct ethernet_queue *queue = CONTAINER_OF(task, struct ethernet_queue, task);
	struct send send;

	send.queue = queue;
	for (int frames = 0; !queue->disabled && queue->wq.released != queue->wq.producer;
	     frames++) {
		if (frames == TASK_FRAME_BUDGET) {
			task_schedule(model, task);
			return;
		}

		enum outcome outcome = send_frame(model, &send);

		if (outcome != MORE_SEGMENTS)
			complete(model, &send, outcome);
	}
}
