/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The half of an RC or UC QP that carries out the driver's send requests. */
#ifndef RNIC_REQUESTER_H
#define RNIC_REQUESTER_H

#include "device/rnic/completion.h"

#define TRAILER_BYTES 16

/* A send WQE, decoded. */
struct request {
	struct wqe wqe;
	struct cursor end; /* where the next one starts */
	/* All that its packets have in common, or that the first or the last one carries. */
	struct roce_packet message;
	unsigned int sge_count;
	bool signaled;
	bool fenced;
};

/* send_queue.c */
void send_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count);
/* Takes in the WQEs that the trailer announces, if this device does so. */
void send_queue_look_ahead(struct model *model, struct qp *qp);
/* True if the driver has written, though perhaps not rung, the WQE after the last one taken. */
bool send_queue_has_more(struct model *model, const struct qp *qp);
/* Hands the slots of complete requests back to the driver. */
void send_queue_release(struct qp *qp);
/* Reports what is wrong with the WQE, if it returns a code. */
enum vendor_code request_read(struct model *model, const struct qp *qp, const struct cursor *at,
			      struct request *request);
/* Reads only a WQE's first unit, and reports nothing. Returns its size, or 0 if it is no WQE. */
uint32_t request_peek(struct model *model, const struct qp *qp, struct cursor *at);

/* trailer.c */
struct trailer {
	uint32_t left; /* in bytes, as all positions are */
	uint32_t right;
};

/* Each reports what is wrong with the trailer, if it returns false. */
bool trailer_read(struct model *model, const struct qp *qp, struct trailer *trailer);
bool trailer_check(struct model *model, const struct qp *qp);
bool trailer_find_oldest(struct model *model, const struct qp *qp, struct cursor *oldest);

/* requester.c */
void requester_start(struct qp *qp, uint32_t psn);
void requester_send(struct model *model, struct task *task);
void requester_halt(struct qp *qp, uint32_t position, enum vendor_code code);
/* Sends on from the oldest packet that is not acknowledged, which is in the request at `from`. */
void requester_rewind(struct qp *qp, const struct cursor *from);

/* acknowledgement.c */
void requester_receive(struct model *model, struct qp *qp, const struct roce_packet *packet);
void requester_start_timer(struct model *model, struct qp *qp);
void requester_time_out(struct model *model, struct timer *timer);

/* psn_arm.c */
void psn_arm_rung(struct model *model, struct wq *wq, uint32_t value, uint8_t arms);
void psn_arm_fire_if_reached(struct model *model, struct qp *qp);
void psn_arm_tell_of_nak(struct model *model, struct qp *qp, uint8_t syndrome);

#endif
