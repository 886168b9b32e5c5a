// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Stages raw Ethernet sends. Offloads need patched headers, which go out from a copy. */
#include <netinet/in.h>
#include <linux/if_ether.h>

#include "cq.h"
#include "packet.h"
#include "send.h"

#define refuse(qp, reason) mana_queue_refuse(&(qp)->sq.queue, EINVAL, reason)

struct frame {
	uint64_t header; /* what the offload adds to the WQE's first two words */
	uint64_t oob;
	uint32_t count;
	struct ibv_sge sges[1 + GDMA_MAX_RAW_SEND_SGES];
};

/* Appends all but the first `skip` bytes, and no empty SGE. */
static void append(struct frame *frame, const struct ibv_sge *sges, uint32_t count, uint32_t skip)
{
	for (uint32_t i = 0; i < count; i++) {
		uint32_t skipped = min(skip, sges[i].length);

		skip -= skipped;
		if (sges[i].length > skipped)
			frame->sges[frame->count++] = (struct ibv_sge){
				.addr = sges[i].addr + skipped,
				.length = sges[i].length - skipped,
				.lkey = sges[i].lkey,
			};
	}
}

static uint64_t checksum_oob(const struct mana_packet *packet)
{
	uint64_t oob = packet->ip_version == 4 ? ETH_WQE_IPV4 | ETH_WQE_IP_CHECKSUM : ETH_WQE_IPV6;

	if (!packet->protocol)
		return oob;
	return oob | FIELD_PREP(ETH_WQE_TRANSPORT_OFFSET, packet->transport_offset) |
	       (packet->protocol == IPPROTO_TCP ? ETH_WQE_TCP_CHECKSUM : ETH_WQE_UDP_CHECKSUM);
}

/* Stops early at memory that this process cannot read, such as a dma-buf's. */
static uint32_t copy_start(struct mana_qp *qp, uint8_t *copy, const struct ibv_sge *sges,
			   uint32_t count)
{
	uint32_t copied = 0;

	for (uint32_t i = 0; i < count && copied < MANA_RAW_HEADER_ROOM; i++) {
		uint32_t bytes = min(sges[i].length, MANA_RAW_HEADER_ROOM - copied);

		if (!bytes)
			continue;
		if (mana_key_is_opaque(qp->pd->context, sges[i].lkey))
			break;
		memcpy(copy + copied, mana_sge_data(&sges[i]), bytes);
		copied += bytes;
	}
	return copied;
}

static int describe_checksummed(struct mana_qp *qp, struct frame *frame, const struct ibv_sge *sges,
				uint32_t count)
{
	uint8_t *headers = mana_sq_next_bounce_slot(&qp->sq);
	struct mana_packet packet;

	if (!mana_packet_parse(&packet, headers, copy_start(qp, headers, sges, count)))
		return refuse(qp,
			      "checksum offload needs well-formed headers that the CPU can read");
	if (!packet.ip_version) {
		append(frame, sges, count, 0);
		return 0;
	}
	mana_packet_prepare_checksums(&packet, headers);
	frame->oob = checksum_oob(&packet);
	frame->sges[frame->count++] = mana_bounce_sge(&qp->sq.bounce, headers, packet.header_bytes);
	append(frame, sges, count, packet.header_bytes);
	return 0;
}

/* The adapter disables the queue on a malformed one, so check all that it might. */
static int describe_tso(struct mana_qp *qp, struct frame *frame, const struct ibv_send_wr *wr,
			const struct ibv_sge *sges, uint32_t count)
{
	uint8_t *headers = mana_sq_next_bounce_slot(&qp->sq);
	uint32_t bytes = wr->tso.hdr_sz;
	struct mana_packet packet;

	if (!wr->tso.hdr || bytes > MANA_MAX_TSO_HEADER_BYTES)
		return refuse(qp, "the TSO header is missing or too long");
	memcpy(headers, wr->tso.hdr, bytes);
	if (!mana_packet_parse(&packet, headers, bytes) || packet.protocol != IPPROTO_TCP ||
	    packet.header_bytes != bytes)
		return refuse(qp, "a TSO header is exactly the Ethernet, IP and TCP headers");
	if (!wr->tso.mss || wr->tso.mss > FIELD_GET(GDMA_WQE_SEGMENT_BYTES, ~0ULL))
		return refuse(qp, "the MSS is out of range");

	mana_packet_prepare_tso(&packet, headers);
	frame->header = GDMA_WQE_HEADER_IN_SGE | FIELD_PREP(GDMA_WQE_HEADER_BYTES, bytes) |
			FIELD_PREP(GDMA_WQE_SEGMENT_BYTES, wr->tso.mss);
	frame->oob = checksum_oob(&packet) | ETH_WQE_IP_CHECKSUM;
	frame->sges[frame->count++] = mana_bounce_sge(&qp->sq.bounce, headers, bytes);
	append(frame, sges, count, 0);
	return frame->count > 1 ? 0 : refuse(qp, "TSO needs a payload");
}

static int describe(struct mana_qp *qp, struct frame *frame, const struct ibv_send_wr *wr,
		    const struct ibv_sge *sges, uint32_t count)
{
	frame->header = frame->oob = frame->count = 0;
	if (wr->opcode == IBV_WR_TSO)
		return describe_tso(qp, frame, wr, sges, count);
	if (wr->send_flags & IBV_SEND_IP_CSUM)
		return describe_checksummed(qp, frame, sges, count);
	append(frame, sges, count, 0);
	return 0;
}

/* A ring of manadv's size may fill before the count does, and so may the CQ beside it. */
static bool has_room(const struct mana_sq *sq, uint32_t wqe_bytes)
{
	const struct mana_queue *queue = &sq->queue;
	uint32_t oldest = load_acquire(&queue->retired);
	const struct mana_send_slot *slot = mana_sq_slot(sq, oldest);

	if (oldest == queue->head)
		return true;
	return queue->head - oldest <= queue->cq->mask &&
	       queue->ring.position + wqe_bytes - slot->start_position <= queue->ring.mask + 1;
}

static int write_wqe(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct frame *frame,
		     uint32_t bytes)
{
	bool long_form = qp->ethernet_oob & ETH_WQE_LONG_FORM;
	uint32_t sge_offset = long_form ? GDMA_LARGE_SGE_OFFSET : GDMA_SMALL_SGE_OFFSET;
	uint32_t wqe_bytes = gdma_wqe_bytes(sge_offset, frame->count);
	enum ibv_wc_opcode opcode = wr->opcode == IBV_WR_TSO ? IBV_WC_TSO : IBV_WC_SEND;
	struct mana_sq *sq = &qp->sq;
	struct mana_ring *ring = &sq->queue.ring;
	struct mana_place at = mana_sq_place(sq);

	/* After a RESET the adapter goes on from the ring's position, so a flush leaves it. */
	if (load_relaxed(&sq->queue.mode) == MANA_QUEUE_FLUSHING) {
		mana_fill_slot(&at, wr->wr_id, mana_wqe_flags(sq, wr), opcode, bytes, 0);
		mana_sq_advance(sq, &at, 0, 0);
		return 0;
	}
	if (!has_room(sq, wqe_bytes))
		return ENOMEM;

	/* Every send asks for a CQE, or a drop could not be matched to its request. */
	mana_put_words(
		at.first_unit,
		frame->header | FIELD_PREP(GDMA_WQE_SGE_COUNT, frame->count) |
			FIELD_PREP(GDMA_WQE_OOB_CODE, long_form ? GDMA_OOB_LARGE : GDMA_OOB_SMALL),
		qp->ethernet_oob | frame->oob);
	if (long_form)
		mana_put_words(at.first_unit + 2, FIELD_PREP(ETH_WQE_LONG_VPORT, qp->vport_offset),
			       0);
	mana_ring_put_sges(ring, long_form ? at.second_unit : at.first_unit + 2,
			   at.position + sge_offset, frame->sges, frame->count);
	at.slot->start_position = at.position;
	mana_fill_slot(&at, wr->wr_id, mana_wqe_flags(sq, wr), opcode, bytes, wqe_bytes);
	mana_sq_advance(sq, &at, wqe_bytes, 0);
	return 0;
}

int mana_stage_raw(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct ibv_sge *sges,
		   uint32_t count)
{
	struct frame frame;
	uint64_t bytes;
	int err;

	if (wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_TSO)
		return refuse(qp, "a raw QP only sends, with or without TSO");
	/* Until there is room, the header's slot belongs to an earlier request. */
	if (mana_queue_is_full(&qp->sq.queue, qp->sq.queue.head))
		return ENOMEM;
	err = describe(qp, &frame, wr, sges, count);
	if (err)
		return err;
	if (frame.count > GDMA_MAX_RAW_SEND_SGES)
		return refuse(qp, "an offload takes one of the 30 SGEs for the headers");
	bytes = mana_sges_bytes(frame.sges, frame.count);
	if (bytes < ETH_HLEN || bytes > MANA_MAX_TSO_BYTES)
		return refuse(qp, "a send has 14 to 65536 bytes");
	return write_wqe(qp, wr, &frame, bytes);
}
