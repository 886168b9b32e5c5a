/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The send operations, and the one place that knows where an RDMA WQE has its fields. */
#ifndef MANA_RDMA_WQE_H
#define MANA_RDMA_WQE_H

#include <string.h>
#include <ccan/array_size.h>

#include "queue/sge.h"

#define RDMA_MAX_SEND_SGES 29
#define RDMA_SEQUENCE_MASK 0xffffffU
#define RDMA_MAX_OUTSTANDING_PSNS ((1U << 23) - 1) /* more could not be ordered */
/* What a request of one SGE takes, whatever its operation */
#define RDMA_PLAIN_WQE_BYTES (2 * GDMA_UNIT_BYTES)
#define RDMA_MEMORY_COMMAND_BYTES 64

struct rdma_operation {
	uint8_t code;	 /* the adapter's; 0 if there is no such operation here */
	bool is_lacking; /* the verbs define it for RC, but no format for it is public */
	bool is_remote;	 /* it names memory of the peer */
	bool is_read;
	bool has_immediate;
	enum ibv_wc_opcode completes_as;
	enum ibv_qp_create_send_ops_flags flag;
};

/* By the verbs' opcode. It is here so that a constant index folds away. */
static const struct rdma_operation rdma_operations[] = {
	[IBV_WR_SEND] = { .code = 2, .completes_as = IBV_WC_SEND, .flag = IBV_QP_EX_WITH_SEND },
	[IBV_WR_SEND_WITH_IMM] = { .code = 3,
				   .has_immediate = true,
				   .completes_as = IBV_WC_SEND,
				   .flag = IBV_QP_EX_WITH_SEND_WITH_IMM },
	[IBV_WR_RDMA_WRITE] = { .code = 5,
				.is_remote = true,
				.completes_as = IBV_WC_RDMA_WRITE,
				.flag = IBV_QP_EX_WITH_RDMA_WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { .code = 6,
					 .is_remote = true,
					 .has_immediate = true,
					 .completes_as = IBV_WC_RDMA_WRITE,
					 .flag = IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM },
	[IBV_WR_RDMA_READ] = { .code = 7,
			       .is_remote = true,
			       .is_read = true,
			       .completes_as = IBV_WC_RDMA_READ,
			       .flag = IBV_QP_EX_WITH_RDMA_READ },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { .is_lacking = true },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { .is_lacking = true },
	[IBV_WR_ATOMIC_WRITE] = { .is_lacking = true },
	[IBV_WR_FLUSH] = { .is_lacking = true },
	[IBV_WR_BIND_MW] = { .is_lacking = true },
	[IBV_WR_LOCAL_INV] = { .is_lacking = true },
	[IBV_WR_SEND_WITH_INV] = { .is_lacking = true },
};

/* UD has only these, under codes of its own. */
static const struct rdma_operation rdma_datagram_operations[] = {
	[IBV_WR_SEND] = { .code = 0, .completes_as = IBV_WC_SEND, .flag = IBV_QP_EX_WITH_SEND },
	[IBV_WR_SEND_WITH_IMM] = { .code = 1,
				   .has_immediate = true,
				   .completes_as = IBV_WC_SEND,
				   .flag = IBV_QP_EX_WITH_SEND_WITH_IMM },
};

/* Follows an RC send ring, and tells the adapter which WQEs it may retransmit. */
struct rdma_trailer {
	__le32 signature;
	__le32 bytes;
	_Atomic(uint32_t) left;	 /* past the newest WQE that has completed */
	_Atomic(uint32_t) right; /* where the newest WQE starts */
};
static_assert(sizeof(struct rdma_trailer) == 16, "the trailer states its own size");

static inline void rdma_trailer_init(struct rdma_trailer *trailer)
{
	trailer->signature = htole32(0x4b424c52);
	trailer->bytes = htole32(sizeof(*trailer));
}

MANA_INLINE uint32_t rdma_trailer_position(uint32_t position)
{
	return htole32(position / GDMA_UNIT_BYTES);
}

/*
 * A WQE's "request word" has the PSN in its top 24 bits, over the flags and the operation. Software
 * keeps all PSNs shifted so: they then wrap by themselves.
 */
#define RDMA_PSN_SHIFT 8
#define RDMA_FLAGS_SHIFT 5
static_assert(IBV_SEND_FENCE == 1 && IBV_SEND_SIGNALED == 2 && IBV_SEND_SOLICITED == 4,
	      "a WQE has these three flags in the same order");

MANA_INLINE uint32_t rdma_psn(uint32_t number)
{
	return number << RDMA_PSN_SHIFT;
}

MANA_INLINE uint32_t rdma_psn_number(uint32_t psn)
{
	return psn >> RDMA_PSN_SHIFT;
}

MANA_INLINE uint32_t rdma_request_word(const struct rdma_operation *operation, uint32_t send_flags,
				       uint32_t psn)
{
	return psn + (uint8_t)(send_flags << RDMA_FLAGS_SHIFT) + operation->code;
}

MANA_INLINE uint32_t rdma_request_psn(uint32_t request_word)
{
	return rdma_psn(rdma_psn_number(request_word));
}

MANA_INLINE bool rdma_request_is_signaled(uint32_t request_word)
{
	return request_word & IBV_SEND_SIGNALED << RDMA_FLAGS_SHIFT;
}

/* For UD too, whose address takes as much room as the huge metadata adds */
static inline uint32_t rdma_largest_wqe_bytes(uint32_t sges)
{
	return gdma_wqe_bytes(GDMA_HUGE_SGE_OFFSET, sges);
}

/* Only a WRITE with an immediate has more metadata than the first unit holds. */
MANA_INLINE bool rdma_has_huge_oob(const struct rdma_operation *operation)
{
	return operation->is_remote && operation->has_immediate;
}

MANA_INLINE uint32_t rdma_sge_offset(const struct rdma_operation *operation)
{
	return rdma_has_huge_oob(operation) ? GDMA_HUGE_SGE_OFFSET : GDMA_LARGE_SGE_OFFSET;
}

/* A READ's SGEs go to the requester RQ instead. */
MANA_INLINE uint32_t rdma_wqe_bytes(const struct rdma_operation *operation, uint32_t sges)
{
	return gdma_wqe_bytes(rdma_sge_offset(operation), operation->is_read ? 0 : sges);
}

/* What every WQE of a connection has in its header */
static inline uint64_t rdma_path_header(uint32_t mtu_bytes)
{
	return FIELD_PREP(GDMA_WQE_SEGMENT_BYTES, mtu_bytes);
}

/* Where a WQE goes. The ring may wrap between its units. */
struct rdma_wqe_place {
	__le64 *first_unit;
	__le64 *second_unit;
	uint32_t position;
};

struct rdma_payload {
	const struct ibv_sge *sges;
	uint32_t count;
	uint32_t bytes;
};

/* `number` counts the connection's requests from 1. Constant arguments fold most of this away. */
MANA_INLINE void rdma_put_wqe(const struct gdma_ring *ring, struct rdma_wqe_place at,
			      const struct rdma_operation *operation, const struct ibv_send_wr *wr,
			      struct rdma_payload payload, uint64_t path_header,
			      uint32_t request_word, uint32_t number)
{
	bool huge = rdma_has_huge_oob(operation);
	bool takes_a_receive = !operation->is_remote || operation->has_immediate;
	uint32_t immediate = operation->has_immediate ? be32toh(wr->imm_data) : 0;
	uint32_t gathered = operation->is_read ? 0 : payload.count;
	uint32_t wqe_bytes = rdma_wqe_bytes(operation, payload.count);
	/* The count covers the WQE to its end, so a half-empty last unit adds a padding SGE. */
	uint32_t sge_slots = (wqe_bytes - rdma_sge_offset(operation)) / GDMA_SGE_BYTES;
	uint32_t padding = sge_slots - (gathered ? gathered : 1);
	__le64 *last_unit = at.second_unit;

	gdma_put_halves(at.first_unit + 1, request_word, number & RDMA_SEQUENCE_MASK);
	at.first_unit[0] =
		htole64(path_header | FIELD_PREP(GDMA_WQE_PADDING_SGES, padding) |
			gdma_wqe_header(huge ? GDMA_OOB_HUGE : GDMA_OOB_LARGE, sge_slots) |
			(takes_a_receive ? GDMA_WQE_CHECK_SEQUENCE : 0));
	if (operation->is_remote) {
		uint64_t address = wr->wr.rdma.remote_addr;

		at.first_unit[2] = htole64(address << 32 | address >> 32);
		gdma_put_halves(at.first_unit + 3, wr->wr.rdma.rkey, payload.bytes);
	} else {
		gdma_put_words(at.first_unit + 2, immediate, 0);
	}

	if (huge)
		gdma_put_words(at.second_unit, immediate, 0);
	mana_put_sges(ring, at.second_unit + (huge ? 2 : 0),
		      at.position + rdma_sge_offset(operation), payload.sges, gathered);
	if (padding && gathered > 1)
		last_unit = gdma_ring_at(ring, at.position + wqe_bytes - GDMA_UNIT_BYTES);
	if (padding)
		memset(last_unit + 2, 0, GDMA_SGE_BYTES);
}

/* The first SGE of a UD send names its address. */
MANA_INLINE uint32_t rdma_datagram_wqe_bytes(uint32_t sges)
{
	return gdma_wqe_bytes(GDMA_LARGE_SGE_OFFSET, 1 + sges);
}

/* As the kernel builds one, with no padding SGE. rdma_put_destination() must follow. */
MANA_INLINE void rdma_put_datagram_wqe(const struct gdma_ring *ring, struct rdma_wqe_place at,
				       const struct rdma_operation *operation,
				       const struct ibv_send_wr *wr, const struct ibv_sge *address,
				       struct rdma_payload payload, uint64_t path_header,
				       uint32_t request_word)
{
	uint64_t immediate = operation->has_immediate ? be32toh(wr->imm_data) : 0;

	gdma_put_words(at.first_unit,
		       path_header | GDMA_WQE_HEADER_IN_SGE |
			       gdma_wqe_header(GDMA_OOB_LARGE, 1 + payload.count),
		       request_word);
	gdma_put_words(at.first_unit + 2, immediate << 32, 0);
	gdma_put_sge(at.second_unit, address->addr, address->lkey, address->length);
	if (payload.count)
		mana_put_sges(ring, at.second_unit + 2,
			      at.position + GDMA_LARGE_SGE_OFFSET + GDMA_SGE_BYTES, payload.sges,
			      payload.count);
}

MANA_INLINE void rdma_put_destination(__le64 *first_unit, uint32_t qp_num, uint32_t qkey)
{
	gdma_put_half(first_unit, 3, qp_num);
	gdma_put_half(first_unit, 4, qkey);
}

/* Appends to the requester RQ where a READ's data goes. */
MANA_INLINE void rdma_push_read_wqe(struct gdma_ring *reads, uint32_t psn,
				    struct rdma_payload payload)
{
	mana_push_scatter_wqe(reads, GDMA_WQE_CHECK_SEQUENCE, rdma_psn_number(psn), payload.sges,
			      payload.count);
}

/* The position past the WQE of the requester RQ that is at `position` */
MANA_INLINE uint32_t rdma_past_read_wqe(const struct gdma_ring *reads, uint32_t position)
{
	uint32_t sges = FIELD_GET(GDMA_WQE_SGE_COUNT, le64toh(*gdma_ring_at(reads, position)));

	/* With a branch, the processor can go on to the next WQE before this load is done. */
	if (likely(sges == 1))
		return position + GDMA_UNIT_BYTES;
	return position + gdma_scatter_wqe_bytes(sges);
}

#endif
