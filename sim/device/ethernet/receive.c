/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/checksum.h"
#include "device/ethernet/ethernet.h"
#include "device/ethernet/vport.h"

enum receive_cqe_type {
	CQE_ONE_PACKET = 1,
	CQE_FOUR_PACKETS = 2,
	CQE_FENCE = 3,
	CQE_TRUNCATED = 4,
	CQE_EIGHT_PACKETS = 7,
};

/* The second word of a CQE. The bit for a bad checksum follows that for a good one. */
#define FLAG_VLAN_ID 0xfffu
#define FLAG_VLAN_PRESENT (1u << 12)
#define FLAG_HASH_TYPE_SHIFT 16
#define FLAG_IP_GOOD (1u << 25)
#define FLAG_TCP_GOOD (1u << 27)
#define FLAG_UDP_GOOD (1u << 29)

static void post_batch(struct model *model, struct ethernet_queue *queue,
		       enum receive_cqe_type type)
{
	const struct receive_batch *batch = &queue->batch;
	uint8_t cqe[CQE_PAYLOAD_BYTES] = { 0 };

	put_le32(cqe, type | CQE_CLIENT_ETHERNET);
	put_le32(cqe + 4, batch->flags);
	for (size_t i = 0; i < batch->count; i++) {
		const struct received_packet *packet = &batch->packets[i];

		if (type == CQE_EIGHT_PACKETS) {
			uint8_t *pair = cqe + 8 + 12 * (i / 2);

			put_le32(pair + 8 * (i % 2), packet->hash);
			put_le16(pair + 4 + 2 * (i % 2), packet->bytes);
		} else {
			put_le16(cqe + 8 + 12 * i, packet->bytes);
			put_le32(cqe + 16 + 12 * i, packet->hash);
		}
	}
	put_le32(cqe + 56, batch->position);
	queue->batch = (struct receive_batch){ 0 };
	cq_post(model, &queue->cq, &queue->wq, cqe);
}

void receive_flush(struct model *model, struct task *task)
{
	struct ethernet_queue *queue = CONTAINER_OF(task, struct ethernet_queue, task);
	unsigned int packets = queue->batch.count;

	task_cancel(model, task);
	if (packets == 1) {
		post_batch(model, queue, CQE_ONE_PACKET);
	} else if (packets) {
		count(model, COUNTER_ETH_RX_COALESCED_CQES, 1);
		post_batch(model, queue, packets > 4 ? CQE_EIGHT_PACKETS : CQE_FOUR_PACKETS);
	}
}

void receive_fence(struct model *model, struct ethernet_queue *queue)
{
	receive_flush(model, &queue->task);
	post_batch(model, queue, CQE_FENCE);
}

static void add_to_batch(struct receive_batch *batch, uint32_t position, uint32_t flags,
			 struct received_packet packet)
{
	if (!batch->count)
		batch->position = position;
	batch->flags = flags;
	batch->packets[batch->count++] = packet;
}

static uint32_t verdict(uint32_t good, uint32_t sum)
{
	return checksum_finish(sum) ? good << 1 : good;
}

static uint32_t checksum_flags(const uint8_t *frame, const struct packet *packet)
{
	const uint8_t *transport = frame + packet->transport;
	size_t transport_bytes = packet->end - packet->transport;
	bool is_udp = packet->protocol == IPPROTO_UDP;
	uint32_t flags = 0;

	if (packet->ip_version == 4)
		flags = verdict(FLAG_IP_GOOD, checksum_add(0, frame + packet->ip,
							   packet->transport - packet->ip));
	/* A UDP checksum of 0 is none, and a routing header changes the pseudo-header. */
	if (!packet->protocol || packet->has_extensions ||
	    (is_udp && !get_be16(transport + UDP_CHECKSUM_OFFSET)))
		return flags;

	uint32_t pseudo_header = checksum_add(packet->protocol + transport_bytes,
					      frame + packet->addresses, packet->address_bytes);

	return flags | verdict(is_udp ? FLAG_UDP_GOOD : FLAG_TCP_GOOD,
			       checksum_add(pseudo_header, transport, transport_bytes));
}

static bool take_wqe(struct model *model, struct ethernet_queue *queue, struct wqe *wqe)
{
	struct wq *wq = &queue->wq;

	if (queue->disabled || wq->released == wq->producer)
		return false;
	queue->disabled = !wq_fetch(model, wq, wq->released, wqe);
	if (!queue->disabled && wqe->oob_bytes != 8) {
		violation(model, "bad-wqe", "the WQE at %#x of Ethernet RQ %#x has a long OOB",
			  wqe->position, wq->id);
		queue->disabled = true;
	}
	if (queue->disabled)
		return false;
	wq->released += wqe->bytes;
	return true;
}

static void deliver(struct model *model, struct ethernet_queue *queue, const uint8_t *frame,
		    struct received_packet packet, uint32_t flags)
{
	const struct accessor writer = { queue->vport->pd, ACCESS_LOCAL_WRITE };
	struct wqe wqe;

	if (!take_wqe(model, queue, &wqe)) {
		count(model, COUNTER_ETH_RX_NO_WQE, 1);
		return;
	}

	/* No CQE is known for a bad key; this one at least gives the buffer back. */
	bool stored =
		sgl_write(model, writer, wqe.sges, wqe.sge_count, 0, frame, packet.bytes) == MR_OK;

	/* The packets of a CQE share its flags. */
	if (!stored || flags != queue->batch.flags)
		receive_flush(model, &queue->task);
	add_to_batch(&queue->batch, wqe.position, flags, packet);
	if (!stored) {
		count(model, COUNTER_ETH_RX_TRUNCATED, 1);
		post_batch(model, queue, CQE_TRUNCATED);
		return;
	}
	count_frame(model, COUNTER_ETH_RX_UNICAST_PACKETS, frame, packet.bytes);
	if (queue->batch.count >= queue->vport->steering.packets_per_cqe ||
	    setting(model, SETTING_RECEIVE_COALESCING))
		receive_flush(model, &queue->task);
	else
		task_schedule(model, &queue->task);
}

void ethernet_receive(struct model *model, unsigned int port, uint8_t *frame, size_t bytes)
{
	const struct steering *steering = &model->vports[port].steering;
	struct rss_hash hash = { 0 };
	uint32_t flags = 0;

	if (!(frame[0] & 1) && memcmp(frame, model->mac[port], MODEL_MAC_BYTES) != 0)
		return;
	if (get_be16(frame + ETHERTYPE_OFFSET) == ETHERTYPE_VLAN &&
	    bytes >= ETH_HLEN + VLAN_TAG_BYTES) {
		flags = FLAG_VLAN_PRESENT | (get_be16(frame + ETH_HLEN) & FLAG_VLAN_ID);
		frame = memmove(frame + VLAN_TAG_BYTES, frame, ETHERTYPE_OFFSET);
		bytes -= VLAN_TAG_BYTES;
	}

	const struct packet packet = packet_parse(frame, bytes);

	if (steering->hashing)
		hash = rss_hash(steering->key, steering->hash_types, frame, &packet);

	uint64_t handle = hash.type ? steering->table[hash.value % INDIRECTION_ENTRIES]
				    : steering->default_queue;
	struct object *queue = object_lookup(model, handle, &ethernet_rq_type);

	if (!steering->receiving || !queue) {
		count(model, COUNTER_ETH_RX_PORT_DISABLED, 1);
		return;
	}
	flags |= (uint32_t)hash.type << FLAG_HASH_TYPE_SHIFT | checksum_flags(frame, &packet);
	deliver(model, CONTAINER_OF(queue, struct ethernet_queue, object), frame,
		(struct received_packet){ bytes, hash.value }, flags);
}
