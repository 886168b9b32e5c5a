// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/status.h"
#include "rdma/cqe.h"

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
	switch (vendor_error) {
	case 0x005: /* packet length */
	case 0x102: /* the message exceeds the buffer */
	case 0x10f: /* length of a READ response */
		return IBV_WC_LOC_LEN_ERR;
	case 0x109:	      /* malformed receive WQE */
	case 0x201:	      /* corrupt send WQE */
	case 0x205:	      /* PCIe failure on a WQE */
	case 0x209:	      /* PCIe failure on data */
	case 0x20a:	      /* queue state */
	case 0x20b:	      /* misbehaving sender */
	case 0x210:	      /* WQE size */
	case 0x211:	      /* WQE field */
	case 0x215 ... 0x217: /* unsupported WQE, length, MTU */
		return IBV_WC_LOC_QP_OP_ERR;
	case 0x143:	      /* a receive SGE's key */
	case 0x183:	      /* its rights */
	case 0x1c3:	      /* its range */
	case 0x202 ... 0x204: /* fetching a send WQE: rights, range, key */
	case 0x206 ... 0x208: /* fetching send data: the same */
	case 0x220 ... 0x227: /* key commands */
		return IBV_WC_LOC_PROT_ERR;
	case 0x10b: /* function id */
		return IBV_WC_LOC_ACCESS_ERR;
	case 0x003: /* invalid incoming request */
	case 0x161: /* invalid-request NAK */
		return IBV_WC_REM_INV_REQ_ERR;
	case 0x043: /* an incoming rkey */
	case 0x083: /* its rights */
	case 0x0c3: /* its range */
	case 0x162: /* remote-access NAK */
		return IBV_WC_REM_ACCESS_ERR;
	case 0x163: /* remote-operation NAK */
		return IBV_WC_REM_OP_ERR;
	case 0x1c6:
		return IBV_WC_RETRY_EXC_ERR;
	case 0x164:
		return IBV_WC_RNR_RETRY_EXC_ERR;
	case 0x108:	      /* misbehaving client */
	case 0x10a:	      /* client id */
	case 0x10c:	      /* PCIe */
	case 0x111:	      /* no WQE */
	case 0x145:	      /* fetching a receive WQE: key */
	case 0x185:	      /* rights */
	case 0x1c5:	      /* range */
	case 0x212 ... 0x214: /* QP state, translation table, source GID */
	case 0x218:	      /* function mismatch */
		return IBV_WC_FATAL_ERR;
	case RDMA_VENDOR_STOPPED:
		return IBV_WC_WR_FLUSH_ERR;
	default: /* 0 too: an error CQE is never a success */
		return IBV_WC_GENERAL_ERR;
	}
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
