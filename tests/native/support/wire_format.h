/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The device's formats, as far as tests read them or forge them. */
#ifndef WIRE_FORMAT_H
#define WIRE_FORMAT_H

#include "connection.h"

#define UNIT_BYTES 32
#define CQE_BYTES 64
#define TRAILER_BYTES 16
#define POSITION_MASK 0x7ffffffu /* in units */

enum cqe_type {
	CQE_UC_SENT = 1,
	CQE_DATAGRAM = 1,
	CQE_RECEIVED_SEND = 3,
	CQE_RECEIVED_WRITE_IMM = 6,
	CQE_PSN_REACHED = 7,
	CQE_ERROR = 34,
};

struct trailer {
	uint32_t signature, size, left, right;
};

struct trailer read_trailer(struct ibv_qp *qp);
/* The word at a free-running byte position of a ring. */
uint32_t ring_word(struct standin_queue queue, uint32_t position);

#define DOORBELL_QUEUE(doorbell) ((uint32_t)(doorbell).value & 0xffffff)
#define DOORBELL_COUNT(doorbell) ((uint8_t)((doorbell).value >> 24))
#define DOORBELL_POSITION(doorbell) ((uint32_t)((doorbell).value >> 32))

/* Empties the log, and returns how many doorbells were at that offset. `last` may be NULL. */
unsigned int take_doorbells_at(uint32_t offset, struct standin_doorbell *last);
unsigned int take_all_doorbells(void);

/* The device reports that everything up to a PSN is acknowledged. */
void inject_ack(const struct endpoint *endpoint, uint32_t psn);
/* The device reports an error on one of the QP's queues. */
void inject_error(const struct endpoint *endpoint, enum standin_queue_kind queue,
		  uint32_t vendor_error, uint32_t psn);

#endif
