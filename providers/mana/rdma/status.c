// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/status.h"
#include "queue/words.h"

#define VENDOR_SEND_SIDE 0x200

/* InfiniBand's opcodes, less the three bits that tell RC from UC */
enum {
	PACKET_OPERATION = 0x1f,
	PACKET_WRITE_FIRST = 0x06,
	PACKET_WRITE_LAST_WITH_IMM = 0x09,
	PACKET_WRITE_ONLY_WITH_IMM = 0x0b,
	PACKET_FETCH_ADD = 0x14,
};

enum ibv_wc_status mana_status_of(uint32_t vendor_error)
{
	return mana_vendor_error(vendor_error)->status;
}

/*
 * That an error CQE's opcode is that of the packet is inferred from the field's name. If it is some
 * other number, a refused rkey may blame a receive wrongly, but only for the two operations below.
 */
enum ibv_wc_status mana_receive_status_of(uint32_t vendor_error, uint8_t packet_opcode)
{
	enum ibv_wc_status status = mana_status_of(vendor_error);
	unsigned int operation = packet_opcode & PACKET_OPERATION;

	if (operation == PACKET_WRITE_LAST_WITH_IMM || operation == PACKET_WRITE_ONLY_WITH_IMM)
		return status == IBV_WC_REM_ACCESS_ERR ? IBV_WC_LOC_ACCESS_ERR : status;
	if (status == IBV_WC_REM_ACCESS_ERR ||
	    (operation >= PACKET_WRITE_FIRST && operation <= PACKET_FETCH_ADD))
		return IBV_WC_WR_FLUSH_ERR;
	return status;
}

/* Inferred: this CQE's field is one bit too narrow for the codes of the send side. */
uint32_t mana_widen_send_error(uint32_t vendor_error)
{
	if (mana_status_of(vendor_error) == IBV_WC_GENERAL_ERR &&
	    mana_status_of(vendor_error | VENDOR_SEND_SIDE) != IBV_WC_GENERAL_ERR)
		return vendor_error | VENDOR_SEND_SIDE;
	return vendor_error;
}
