/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The adapter's queue formats. Documentation/hardware.md gives the evidence for each. */
#ifndef MANA_GDMA_H
#define MANA_GDMA_H

#include <assert.h>
#include <stdint.h>
#include <linux/types.h>
#include <util/util.h>

enum {
	GDMA_PAGE_BYTES = 4096, /* the smallest ring, whatever the system's page size */
	GDMA_UNIT_BYTES = 32,	/* WQEs are whole units; a ring wraps only between two */
	GDMA_SGE_BYTES = 16,
	GDMA_MAX_RECV_SGES = 15,
	GDMA_MAX_RDMA_SEND_SGES = 29,
	GDMA_MAX_RAW_SEND_SGES = 30,
	GDMA_EMPTY_SGE_ADDRESS = 1, /* stands in where a request has no SGE */
};

enum gdma_doorbell {
	GDMA_DOORBELL_SQ = 0x000,
	GDMA_DOORBELL_RQ = 0x400,
	GDMA_DOORBELL_PSN = 0x408,
	GDMA_DOORBELL_CQ = 0x800,
};

#define GDMA_DOORBELL_ONE_WQE (1U << 24)
#define GDMA_DOORBELL_MAX_COUNT 255
#define GDMA_DOORBELL_ARM (1U << 31)

/* A WQE is a header, metadata of one of three sizes, then SGEs. */
enum gdma_oob_code {
	GDMA_OOB_SMALL = 2,
	GDMA_OOB_LARGE = 6,
	GDMA_OOB_HUGE = 7,
};

/* Where the first SGE lies behind each size of metadata */
enum {
	GDMA_SMALL_SGE_OFFSET = 16,
	GDMA_LARGE_SGE_OFFSET = 32,
	GDMA_HUGE_SGE_OFFSET = 48,
};

#define GDMA_WQE_PADDING_SGES GENMASK_ULL(4, 0)
#define GDMA_WQE_HEADER_BYTES GENMASK_ULL(31, 24)
#define GDMA_WQE_SGE_COUNT GENMASK_ULL(39, 32)
#define GDMA_WQE_OOB_CODE GENMASK_ULL(42, 40)
#define GDMA_WQE_HEADER_IN_SGE BIT_ULL(43)
#define GDMA_WQE_SEGMENT_BYTES GENMASK_ULL(61, 48)
#define GDMA_WQE_CHECK_SEQUENCE BIT_ULL(62)

/* The second 64-bit word of an RC or UC send */
#define RDMA_WQE_FLAGS_SHIFT 5 /* fence, signaled, solicited */
#define RDMA_WQE_PSN_SHIFT 8
#define RDMA_WQE_SSN_SHIFT 32

enum rdma_wqe_operation {
	RDMA_WQE_SEND = 2,
	RDMA_WQE_SEND_IMM = 3,
	RDMA_WQE_WRITE = 5,
	RDMA_WQE_WRITE_IMM = 6,
	RDMA_WQE_READ = 7,
};

#define RDMA_SEQUENCE_MASK 0xffffffU
#define RDMA_MAX_OUTSTANDING_PSNS ((1U << 23) - 1) /* more could not be ordered */

/* Follows an RC send ring, and tells the adapter which WQEs it may retransmit. */
struct rdma_trailer {
	__le32 signature;
	__le32 bytes;
	_Atomic(uint32_t) left;
	_Atomic(uint32_t) right;
};
static_assert(sizeof(struct rdma_trailer) == 16, "the trailer states its own size");

#define RDMA_TRAILER_SIGNATURE 0x4b424c52

/* The second 64-bit word of an Ethernet send, and the third of its long form */
#define ETH_WQE_LONG_FORM BIT_ULL(0)
#define ETH_WQE_IPV4 BIT_ULL(2)
#define ETH_WQE_IPV6 BIT_ULL(3)
#define ETH_WQE_IP_CHECKSUM BIT_ULL(4)
#define ETH_WQE_TCP_CHECKSUM BIT_ULL(5)
#define ETH_WQE_UDP_CHECKSUM BIT_ULL(6)
#define ETH_WQE_CQ_ID GENMASK_ULL(31, 8)
#define ETH_WQE_TRANSPORT_OFFSET GENMASK_ULL(41, 32)
#define ETH_WQE_SQ_FRAME GENMASK_ULL(55, 42)
#define ETH_WQE_SQ_FRAME_SHIFT 10
#define ETH_WQE_SHORT_VPORT GENMASK_ULL(63, 56)
#define ETH_WQE_LONG_VPORT GENMASK_ULL(59, 48)

#define GDMA_CQE_WORDS 15

struct gdma_cqe {
	__le32 word[GDMA_CQE_WORDS];
	_Atomic(uint32_t) trailer; /* little-endian; the adapter writes it last */
};
static_assert(sizeof(struct gdma_cqe) == 64, "the adapter steps through a CQ 64 bytes at a time");

#define GDMA_CQE_QUEUE_ID 0xffffffU
#define GDMA_CQE_FROM_SQ (1U << 24)
#define GDMA_CQE_OWNER_ONE (1U << 29) /* the owner bits are the top three */
#define GDMA_CQ_LAPS 8
#define GDMA_NO_QUEUE_ID 0xffffffffU
#define RDMA_QUEUE_SUBTYPE 3U /* the low bits, in which one QP's queue ids differ */

enum rdma_cqe_type {
	RDMA_CQE_UC_SENT = 1,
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
	RDMA_CQE_IMMEDIATE = 3,
	RDMA_CQE_RECV_POSITION = 4,
};

#define RDMA_CQE_TYPE GENMASK(7, 0)
#define RDMA_CQE_VENDOR_ERROR GENMASK(17, 8)
#define RDMA_CQE_UC_VENDOR_ERROR GENMASK(16, 8)
#define RDMA_VENDOR_STOPPED 0x1c7	    /* the queue was stopped while not empty */
#define RDMA_CQE_UC_POSITION GENMASK(31, 5) /* in units, so in bytes where it lies */
#define RDMA_CQE_NOT_AN_ACK GENMASK(31, 29)

enum eth_cqe_type {
	ETH_CQE_RECEIVED = 1,
	ETH_CQE_RECEIVED_SEVERAL = 2,
	ETH_CQE_TRUNCATED = 4,
	ETH_CQE_SENT = 32,
	ETH_CQE_DROPPED_MTU = 34,
	ETH_CQE_SQ_DISABLED = 42,
};

enum eth_cqe_word {
	ETH_CQE_HEADER = 0,
	ETH_CQE_RECV_FLAGS = 1,
	ETH_CQE_FIRST_LENGTH = 2,
};

#define ETH_CQE_WORDS_PER_PACKET 3
#define ETH_CQE_MAX_PACKETS 4
#define ETH_CQE_TYPE GENMASK(5, 0)
#define ETH_CQE_LENGTH GENMASK(15, 0)
#define ETH_CQE_VLAN_ID GENMASK(11, 0)
#define ETH_CQE_HAS_VLAN BIT(12)
#define ETH_CQE_TRANSPORT_GOOD (BIT(27) | BIT(29))
#define ETH_CQE_ANY_CHECKSUM_BAD (BIT(14) | BIT(26) | BIT(28) | BIT(30))

/* A WQE carries one SGE even for a request that has none. */
static inline uint32_t gdma_wqe_bytes(uint32_t sge_offset, uint32_t sges)
{
	uint32_t bytes = sge_offset + GDMA_SGE_BYTES * (sges ? sges : 1);

	return (bytes + GDMA_UNIT_BYTES - 1) & ~(uint32_t)(GDMA_UNIT_BYTES - 1);
}

static inline uint32_t gdma_ring_bytes(uint32_t wqes, uint32_t wqe_bytes)
{
	uint32_t bytes = wqes * wqe_bytes;

	return bytes <= GDMA_PAGE_BYTES ? GDMA_PAGE_BYTES : roundup_pow_of_two(bytes);
}

#endif
