// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <netinet/in.h>
#include <linux/if_ether.h>

#include "eth/formats.h"
#include "eth/packet.h"
#include "eth/send.h"
#include "queue/sge.h"

#define refuse(qp, reason) mana_queue_refuse(&(qp)->sq.queue, EINVAL, reason)

struct frame {
	uint64_t header; /* what the offload adds to the WQE's first two words */
	uint64_t oob;
	uint32_t count;
	struct ibv_sge sges[1 + GDMA_MAX_SEND_SGES];
};

static uint8_t *next_bounce_slot(const struct mana_eth_sq *sq)
{
	return mana_bounce_slot(&sq->bounce, sq->head & sq->queue.slot_mask);
}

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
static uint32_t copy_start(struct mana_eth_qp *qp, uint8_t *copy, const struct ibv_sge *sges,
			   uint32_t count)
{
	uint32_t copied = 0;

	for (uint32_t i = 0; i < count && copied < MANA_ETH_HEADER_ROOM; i++) {
		uint32_t bytes = min(sges[i].length, MANA_ETH_HEADER_ROOM - copied);

		if (!bytes)
			continue;
		if (mana_key_is_opaque(qp->base.qp.pd->context, &qp->sq.keys, sges[i].lkey))
			break;
		memcpy(copy + copied, mana_sge_data(&sges[i]), bytes);
		copied += bytes;
	}
	return copied;
}

static int describe_checksummed(struct mana_eth_qp *qp, struct frame *frame,
				const struct ibv_sge *sges, uint32_t count)
{
	uint8_t *headers = next_bounce_slot(&qp->sq);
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
static int describe_tso(struct mana_eth_qp *qp, struct frame *frame, const struct ibv_send_wr *wr,
			const struct ibv_sge *sges, uint32_t count)
{
	uint8_t *headers = next_bounce_slot(&qp->sq);
	uint32_t bytes = wr->tso.hdr_sz;
	struct mana_packet packet;

	if (!wr->tso.hdr || bytes > MANA_MAX_TSO_HEADER_BYTES)
		return refuse(qp, "the TSO header is missing, or over 255 bytes");
	memcpy(headers, wr->tso.hdr, bytes);
	if (!mana_packet_parse(&packet, headers, bytes) || packet.protocol != IPPROTO_TCP ||
	    packet.header_bytes != bytes)
		return refuse(qp, "a TSO header is exactly the Ethernet, IP and TCP headers");
	if (!wr->tso.mss || wr->tso.mss > FIELD_GET(GDMA_WQE_SEGMENT_BYTES, ~0ULL))
		return refuse(qp, "the MSS of a TSO send is 1 to 16383");

	mana_packet_prepare_tso(&packet, headers);
	frame->header = GDMA_WQE_HEADER_IN_SGE | FIELD_PREP(GDMA_WQE_HEADER_BYTES, bytes) |
			FIELD_PREP(GDMA_WQE_SEGMENT_BYTES, wr->tso.mss);
	frame->oob = checksum_oob(&packet) | ETH_WQE_IP_CHECKSUM;
	frame->sges[frame->count++] = mana_bounce_sge(&qp->sq.bounce, headers, bytes);
	append(frame, sges, count, 0);
	return frame->count > 1 ? 0 : refuse(qp, "TSO needs a payload");
}

static int describe(struct mana_eth_qp *qp, struct frame *frame, const struct ibv_send_wr *wr,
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

/* Until there is room, the next bounce slot too belongs to an earlier request. */
MANA_INLINE bool is_full(const struct mana_eth_sq *sq)
{
	return sq->head - load_acquire(&sq->queue.retired) >= sq->queue.depth;
}

/* A ring of manadv's size may fill before the count does, and so may the CQ beside it. */
MANA_INLINE bool has_room(const struct mana_eth_sq *sq, uint32_t wqe_bytes)
{
	const struct gdma_ring *ring = &sq->queue.ring;

	return sq->head - load_relaxed(&sq->queue.retired) < sq->max_unread &&
	       ring->position + wqe_bytes - load_acquire(&sq->retired_position) <= ring->mask + 1;
}

/* Every send asks for a CQE, or a drop could not be matched to its request. */
MANA_INLINE int put_wqe(struct mana_eth_sq *sq, uint64_t header, uint64_t oob,
			const struct ibv_sge *sges, uint32_t count)
{
	bool long_form = sq->oob & ETH_WQE_LONG_FORM;
	uint32_t sge_offset = long_form ? GDMA_LARGE_SGE_OFFSET : GDMA_SMALL_SGE_OFFSET;
	uint32_t wqe_bytes = gdma_wqe_bytes(sge_offset, count);
	struct gdma_ring *ring = &sq->queue.ring;
	uint32_t first_sge = ring->position + sge_offset;
	__le64 *wqe = gdma_ring_at(ring, ring->position);

	if (unlikely(!has_room(sq, wqe_bytes)))
		return ENOMEM;
	gdma_put_words(wqe,
		       header | gdma_wqe_header(long_form ? GDMA_OOB_LARGE : GDMA_OOB_SMALL, count),
		       sq->oob | oob);
	if (long_form)
		gdma_put_words(wqe + 2, FIELD_PREP(ETH_WQE_LONG_VPORT, sq->vport_offset), 0);
	mana_put_sges(ring, gdma_ring_at(ring, first_sge), first_sge, sges, count);
	ring->position += wqe_bytes;
	return 0;
}

MANA_INLINE int stage_frame(struct mana_eth_qp *qp, const struct ibv_send_wr *wr, uint64_t header,
			    uint64_t oob, const struct ibv_sge *sges, uint32_t count)
{
	uint64_t bytes = mana_sges_bytes(sges, count);
	struct mana_eth_sq *sq = &qp->sq;

	if (unlikely(bytes < ETH_HLEN || bytes > MANA_MAX_TSO_BYTES))
		return refuse(qp, "a send has 14 to 65536 bytes");
	/* The adapter keeps its position over a RESET, so a flushed send must not move ours. */
	if (likely(mana_queue_mode(&sq->queue) != MANA_QUEUE_FLUSHING) &&
	    put_wqe(sq, header, oob, sges, count))
		return ENOMEM;
	*mana_send_slot(&sq->queue, sq->head++) = (struct mana_send_slot){
		.wr_id = wr->wr_id,
		.note = wr->send_flags | sq->forced_flags,
		.opcode = wr->opcode == IBV_WR_TSO ? IBV_WC_TSO : IBV_WC_SEND,
		.end_position = sq->queue.ring.position,
		.bytes = bytes,
	};
	return 0;
}

static MANA_OUTLINE int stage_any(struct mana_eth_qp *qp, const struct ibv_send_wr *wr,
				  const struct ibv_sge *sges, size_t count)
{
	struct frame frame;
	int err;

	if (count > qp->sq.queue.max_sges)
		return refuse(qp, "a send has more SGEs than max_send_sge");
	if (wr->opcode != IBV_WR_SEND && wr->opcode != IBV_WR_TSO)
		return refuse(qp, "a raw QP only sends, with or without TSO");
	if (is_full(&qp->sq))
		return ENOMEM;
	err = describe(qp, &frame, wr, sges, count);
	if (err)
		return err;
	if (frame.count > GDMA_MAX_SEND_SGES)
		return refuse(qp, "an offload takes one of the 30 SGEs for the headers");
	return stage_frame(qp, wr, frame.header, frame.oob, frame.sges, frame.count);
}

int mana_eth_stage_send(struct mana_sender *sender, const struct ibv_send_wr *wr,
			const struct ibv_sge *sges, size_t count)
{
	struct mana_eth_qp *qp = to_eth_qp(&sender->qp);

	/* One SGE with no offload is the frame as it stands. */
	if (count == 1 && wr->opcode == IBV_WR_SEND && !(wr->send_flags & IBV_SEND_IP_CSUM) &&
	    !is_full(&qp->sq))
		return stage_frame(qp, wr, 0, 0, sges, 1);
	return stage_any(qp, wr, sges, count);
}

int mana_eth_stage_copy(struct mana_sender *sender, const struct ibv_send_wr *wr,
			const struct ibv_data_buf *pieces, size_t count)
{
	struct mana_eth_qp *qp = to_eth_qp(&sender->qp);
	uint32_t bytes = mana_pieces_bytes(pieces, count);
	struct ibv_sge copy;

	if (bytes > sender->qp.cap.max_inline_data)
		return refuse(qp,
			      "more inline data than max_inline_data: ask for more at creation");
	if (is_full(&qp->sq))
		return ENOMEM;
	copy = mana_bounce_gather(&qp->sq.bounce, next_bounce_slot(&qp->sq) + MANA_ETH_HEADER_ROOM,
				  pieces, count);
	return mana_eth_stage_send(sender, wr, &copy, 1);
}
