/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What a QP tells its driver: CQEs, vendor codes and the fatal event. */
#ifndef RNIC_COMPLETION_H
#define RNIC_COMPLETION_H

#include "device/rnic/qp.h"

enum vendor_code {
	VENDOR_OK = 0x000,
	VENDOR_INVALID_REQUEST = 0x003,
	VENDOR_PACKET_LENGTH = 0x005,
	VENDOR_RKEY_SETUP = 0x043,
	VENDOR_RKEY_RIGHTS = 0x083,
	VENDOR_RKEY_RANGE = 0x0c3,
	VENDOR_MESSAGE_TOO_LONG = 0x102,
	VENDOR_MALFORMED_RECEIVE = 0x109,
	VENDOR_RECEIVE_PCIE = 0x10c,
	VENDOR_READ_RESPONSE_LENGTH = 0x10f,
	VENDOR_NO_WQE = 0x111,
	VENDOR_RECEIVE_KEY_SETUP = 0x143,
	VENDOR_NAK_INVALID_REQUEST = 0x161,
	VENDOR_NAK_REMOTE_ACCESS = 0x162,
	VENDOR_NAK_REMOTE_OPERATION = 0x163,
	VENDOR_RNR_RETRIES = 0x164,
	VENDOR_RECEIVE_KEY_RIGHTS = 0x183,
	VENDOR_RECEIVE_KEY_RANGE = 0x1c3,
	VENDOR_RETRIES = 0x1c6,
	VENDOR_NOT_EMPTY = 0x1c7,
	VENDOR_CORRUPT_WQE = 0x201,
	VENDOR_SEND_KEY_RIGHTS = 0x206,
	VENDOR_SEND_KEY_RANGE = 0x207,
	VENDOR_SEND_KEY_SETUP = 0x208,
	VENDOR_SEND_PCIE = 0x209,
	VENDOR_WQE_SIZE = 0x210,
	VENDOR_WQE_FIELD = 0x211,
	VENDOR_SOURCE_GID = 0x214,
	VENDOR_UNSUPPORTED_WQE = 0x215,
	VENDOR_WQE_LENGTH = 0x216,
	VENDOR_WQE_MTU = 0x217,
};

enum key_use {
	KEY_TO_SEND,
	KEY_TO_RECEIVE,
	KEY_OF_PEER,
};

struct failure {
	enum queue_role queue;
	enum vendor_code code;
	uint32_t psn;
	uint8_t syndrome;
	uint8_t opcode;
};

/* completion.c */
enum vendor_code vendor_code_of(enum mr_fault fault, enum key_use use);
void complete_send(struct model *model, struct qp *qp, uint32_t position, enum vendor_code code);
void complete_receive(struct model *model, struct qp *qp, const struct roce_packet *last,
		      uint32_t position, uint32_t bytes);
void complete_psn(struct model *model, struct qp *qp, uint32_t psn, uint8_t syndrome);
void complete_in_error(struct model *model, struct qp *qp, const struct failure *failure);

/* failure.c. Each moves the QP to ERR; a send-side failure is that of the oldest request. */
void fail_requester(struct model *model, struct qp *qp, enum vendor_code code, uint8_t syndrome);
void fail_responder(struct model *model, struct qp *qp);
void fail_by_driver(struct model *model, struct qp *qp);

#endif
