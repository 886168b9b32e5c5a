/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The formats of an RNIC's CQEs. Documentation/hardware.md gives the evidence for each. */
#ifndef MANA_RDMA_CQE_H
#define MANA_RDMA_CQE_H

#include "hw/gdma.h"

enum rdma_cqe_type {
	RDMA_CQE_UC_SENT = 1,  /* from an SQ, of UD too */
	RDMA_CQE_DATAGRAM = 1, /* from an RQ */
	RDMA_CQE_DATAGRAM_IMM = 2,
	RDMA_CQE_RECV = 3,
	RDMA_CQE_RECV_IMM = 4,
	RDMA_CQE_RECV_INVALIDATE = 5,
	RDMA_CQE_WRITE_IMM = 6,
	RDMA_CQE_PSN_REACHED = 7,
	RDMA_CQE_ERROR = 34,
};

enum rdma_cqe_word {
	RDMA_CQE_HEADER = 0,
	RDMA_CQE_RECV_BYTES = 1,
	RDMA_CQE_ACK = 1,
	RDMA_CQE_UC_WQE = 1,
	RDMA_CQE_PSN = 2,
	RDMA_CQE_SOURCE_QP = 2,
	RDMA_CQE_IMMEDIATE = 3,
	RDMA_CQE_RECV_POSITION = 4,
};

#define RDMA_CQE_TYPE GENMASK(7, 0)
#define RDMA_CQE_VENDOR_ERROR GENMASK(17, 8)
#define RDMA_CQE_UC_VENDOR_ERROR GENMASK(16, 8)
#define RDMA_CQE_NOT_AN_ACK GENMASK(31, 29)
#define RDMA_CQE_PACKET_OPCODE GENMASK(31, 24) /* of an error, above its PSN */
/* The bits of a WQE's position that Microsoft's drivers compare. The others may hold anything. */
#define RDMA_CQE_RECV_POSITION_BITS ((uint32_t)GENMASK(31, 5))
#define RDMA_CQE_UC_POSITION_BITS ((uint32_t)GENMASK(28, 5))

#define RDMA_VENDOR_STOPPED 0x1c7 /* the queue was stopped while not empty */

/* The ids of a QP's SQs differ only in their two low bits, as do those of its RQs. */
MANA_INLINE uint32_t rdma_qp_key(uint32_t id_or_trailer)
{
	return id_or_trailer & (GDMA_CQE_FROM_SQ | GDMA_QUEUE_ID) & ~3U;
}

MANA_INLINE uint32_t rdma_cqe_type(const struct gdma_cqe *cqe)
{
	return FIELD_GET(RDMA_CQE_TYPE, gdma_cqe_word(cqe, RDMA_CQE_HEADER));
}

MANA_INLINE bool rdma_cqe_has_immediate(uint32_t type)
{
	return type == RDMA_CQE_RECV_IMM || type == RDMA_CQE_WRITE_IMM;
}

/* For a CQE from an RQ */
MANA_INLINE bool rdma_cqe_is_datagram(const struct gdma_cqe *cqe)
{
	return rdma_cqe_type(cqe) == RDMA_CQE_DATAGRAM ||
	       rdma_cqe_type(cqe) == RDMA_CQE_DATAGRAM_IMM;
}

/* The type of RC's CQE for the same kind of message */
MANA_INLINE uint32_t rdma_datagram_receive_type(const struct gdma_cqe *cqe)
{
	return rdma_cqe_type(cqe) == RDMA_CQE_DATAGRAM_IMM ? RDMA_CQE_RECV_IMM : RDMA_CQE_RECV;
}

/* A PSN's CQE may also tell of a NAK. */
MANA_INLINE bool rdma_cqe_is_ack(const struct gdma_cqe *cqe)
{
	return rdma_cqe_type(cqe) == RDMA_CQE_PSN_REACHED &&
	       !(gdma_cqe_word(cqe, RDMA_CQE_ACK) & RDMA_CQE_NOT_AN_ACK);
}

static inline bool rdma_cqe_is_uc_send(const struct gdma_cqe *cqe)
{
	return rdma_cqe_type(cqe) == RDMA_CQE_UC_SENT && (gdma_cqe_trailer(cqe) & GDMA_CQE_FROM_SQ);
}

/* For an error CQE or that of a UC send */
static inline uint32_t rdma_cqe_vendor_error(const struct gdma_cqe *cqe)
{
	uint32_t header = gdma_cqe_word(cqe, RDMA_CQE_HEADER);

	return rdma_cqe_is_uc_send(cqe) ? FIELD_GET(RDMA_CQE_UC_VENDOR_ERROR, header)
					: FIELD_GET(RDMA_CQE_VENDOR_ERROR, header);
}

static inline bool rdma_cqe_stops_qp(const struct gdma_cqe *cqe)
{
	return rdma_cqe_type(cqe) == RDMA_CQE_ERROR ||
	       (rdma_cqe_is_uc_send(cqe) && rdma_cqe_vendor_error(cqe));
}

#endif
