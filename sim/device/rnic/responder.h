/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The half of a QP that serves its peer, and the queues that incoming data goes to. */
#ifndef RNIC_RESPONDER_H
#define RNIC_RESPONDER_H

#include "device/rnic/completion.h"

/* receive_queue.c. Each that returns a code has reported any fault of the driver's. */
void receive_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer,
			uint8_t wqe_count);
void read_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count);
/* The oldest WQE of the responder RQ, and that of the requester RQ, for the oldest request. */
enum vendor_code receive_queue_fetch(struct model *model, const struct qp *qp, struct wqe *wqe);
enum vendor_code read_queue_fetch(struct model *model, const struct qp *qp, uint32_t bytes,
				  struct wqe *wqe);
enum vendor_code receive_queue_place(struct model *model, const struct qp *qp,
				     const struct wqe *wqe, uint32_t offset, const uint8_t *data,
				     uint32_t bytes);
void receive_queue_release(struct queue *queue, const struct wqe *wqe);

/* responder.c */
void responder_start(struct qp *qp, uint32_t psn);
void responder_receive(struct model *model, struct qp *qp, const struct roce_packet *packet);

/* reply.c, for RC. Replies wait for a task, so one ACK can answer many packets. */
void reply_owe(struct model *model, struct qp *qp, uint8_t syndrome);
/* Owes the NAK for a fault, after which the QP fails. */
void reply_owe_failure(struct model *model, struct qp *qp, enum vendor_code code, uint8_t opcode);
void reply_owe_read(struct model *model, struct qp *qp, const struct incoming_read *read);
void reply_send(struct model *model, struct task *task);
/* Sends an ACK that is owed, as the application may have seen the message and be leaving. */
void reply_last_ack(struct model *model, struct qp *qp);

#endif
