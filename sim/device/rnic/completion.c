// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "device/rnic/completion.h"

enum cqe_type {
	CQE_SENT = 1,
	CQE_DATAGRAM = 1,
	CQE_DATAGRAM_IMMEDIATE = 2,
	CQE_SEND = 3,
	CQE_SEND_IMMEDIATE = 4,
	CQE_WRITE_IMMEDIATE = 6,
	CQE_PSN_REACHED = 7,
	CQE_UNLISTED = 31,
	CQE_ERROR = 34,
};

#define CQE_WORDS 5
/* Of a position in bytes: the bits below its unit, and those above 24 bits of units. */
#define POSITION_LOW_BITS 0x1fu
#define POSITION_TOP_BITS 0xe0000000u

enum vendor_code vendor_code_of(enum mr_fault fault, enum key_use use)
{
	static const enum vendor_code codes[][3] = {
		[MR_OK] = { VENDOR_OK, VENDOR_OK, VENDOR_OK },
		[MR_BAD_KEY] = { VENDOR_SEND_KEY_SETUP, VENDOR_RECEIVE_KEY_SETUP,
				 VENDOR_RKEY_SETUP },
		[MR_WRONG_PD] = { VENDOR_SEND_KEY_SETUP, VENDOR_RECEIVE_KEY_SETUP,
				  VENDOR_RKEY_SETUP },
		[MR_NO_RIGHTS] = { VENDOR_SEND_KEY_RIGHTS, VENDOR_RECEIVE_KEY_RIGHTS,
				   VENDOR_RKEY_RIGHTS },
		[MR_OUT_OF_RANGE] = { VENDOR_SEND_KEY_RANGE, VENDOR_RECEIVE_KEY_RANGE,
				      VENDOR_RKEY_RANGE },
		[MR_DMA_FAULT] = { VENDOR_SEND_PCIE, VENDOR_RECEIVE_PCIE, VENDOR_RECEIVE_PCIE },
	};

	return codes[fault][use];
}

static void post(struct model *model, struct qp *qp, enum queue_role role,
		 const uint32_t words[CQE_WORDS])
{
	struct rnic_cq *cq = is_receive_side(role) ? qp->receive_cq : qp->send_cq;
	uint8_t payload[CQE_PAYLOAD_BYTES] = { 0 };

	for (size_t i = 0; i < CQE_WORDS; i++)
		put_le32(payload + 4 * i, words[i]);
	cq_post(model, &cq->cq, &qp->queues[role].wq, payload);
}

void complete_send(struct model *model, struct qp *qp, uint32_t position, enum vendor_code code)
{
	bool is_cut = setting(model, SETTING_UC_SEND_POSITION) == SEND_POSITION_24_BITS;
	/*
	 * A count of units from bit 5 on is the position in bytes. Bits that are not valid are
	 * inverted, as zeros would be right for the first 512 MiB of WQEs.
	 */
	const uint32_t words[CQE_WORDS] = { CQE_SENT | code << 8,
					    is_cut ? position ^ POSITION_TOP_BITS : position };

	post(model, qp, REQUESTER_SQ, words);
}

static enum cqe_type receive_type(const struct model *model, const struct roce_packet *last)
{
	static const enum cqe_type plain_send[] = {
		[RECEIVE_TYPE_SEND] = CQE_SEND,
		[RECEIVE_TYPE_DATAGRAM] = CQE_DATAGRAM,
		[RECEIVE_TYPE_UNLISTED] = CQE_UNLISTED,
	};
	bool immediate = last->extra == ROCE_IMMEDIATE;

	if (last->transport == ROCE_UD)
		return immediate ? CQE_DATAGRAM_IMMEDIATE : CQE_DATAGRAM;
	if (last->operation == ROCE_WRITE)
		return CQE_WRITE_IMMEDIATE;
	return immediate ? CQE_SEND_IMMEDIATE : plain_send[setting(model, SETTING_RECEIVE_TYPE)];
}

void complete_receive(struct model *model, struct qp *qp, const struct roce_packet *last,
		      uint32_t position, uint32_t bytes)
{
	bool sets_low_bits = setting(model, SETTING_RECEIVE_POSITION) == RECEIVE_POSITION_LOW_BITS;
	const uint32_t words[CQE_WORDS] = {
		receive_type(model, last),
		bytes,
		last->transport == ROCE_UD ? last->source_qp : last->psn,
		last->extra_word,
		sets_low_bits ? position | POSITION_LOW_BITS : position,
	};

	post(model, qp, RESPONDER_RQ, words);
}

static uint32_t syndrome_and_msn(const struct qp *qp, uint8_t syndrome)
{
	return (uint32_t)syndrome << 24 | psn_previous(qp->requester.oldest.ssn);
}

void complete_psn(struct model *model, struct qp *qp, uint32_t psn, uint8_t syndrome)
{
	const uint32_t words[CQE_WORDS] = { CQE_PSN_REACHED, syndrome_and_msn(qp, syndrome), psn };

	count(model, COUNTER_PSN_CQES, 1);
	post(model, qp, REQUESTER_RQ, words);
}

void complete_in_error(struct model *model, struct qp *qp, const struct failure *failure)
{
	const uint32_t words[CQE_WORDS] = {
		CQE_ERROR | failure->code << 8,
		syndrome_and_msn(qp, failure->syndrome),
		(uint32_t)failure->opcode << 24 | failure->psn,
		qp->responder.msn,
		qp->responder.expected_psn,
	};

	count(model, COUNTER_ERROR_CQES, 1);
	post(model, qp, failure->queue, words);
}
