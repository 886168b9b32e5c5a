/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A queue pair: its queues, its attributes, and the state of its two halves. */
#ifndef RNIC_QP_H
#define RNIC_QP_H

#include "device/rnic/rnic.h"

/* The numbers are those of the verbs. */
enum qp_state {
	QP_RESET = 0,
	QP_INIT = 1,
	QP_RTR = 2,
	QP_RTS = 3,
	QP_ERROR = 6,
};

/* In each direction the first queue lends the second its id, but for the low bits. */
enum queue_role {
	REQUESTER_SQ,
	RESPONDER_SQ,
	MM_QUEUE,
	RESPONDER_RQ,
	REQUESTER_RQ,
	QUEUE_ROLES,
};

struct queue {
	struct wq wq; /* has no region if this kind of QP lacks the queue */
	struct qp *qp;
	uint32_t wqes; /* of an RQ: rung and not yet used up */
};

struct qp_attributes {
	struct roce_path path;
	uint32_t destination_qp;
	uint32_t qkey;
	uint32_t mtu;
	uint32_t remote_access; /* enum access */
	uint8_t timeout;
	uint8_t retries;
	uint8_t rnr_retries;
	uint8_t rnr_timer;
	uint8_t max_reads_out;
	uint8_t max_reads_in;
};

/* A place in the requester SQ, with the numbers that the WQE there must carry. */
struct cursor {
	uint32_t position;
	uint32_t psn;
	uint32_t ssn;
};

struct psn_arm {
	bool standing;
	bool told_of_nak;
	uint32_t psn;
};

/* The device keeps no copy of a WQE: it reads the ring again whenever it needs one. */
struct requester {
	struct cursor oldest;  /* the first request that is not complete */
	struct cursor sending; /* goes back for a retransmission */
	struct cursor posted;  /* past the last WQE that has been checked */
	uint32_t newest_position;
	bool has_posted;
	uint32_t reads_posted; /* and not complete */

	uint32_t unacknowledged_psn;
	uint32_t sending_psn;
	uint32_t unsent_psn;
	uint8_t ack_syndrome;

	/* The PSN past each READ request in flight, oldest first. */
	uint32_t read_ends[RNIC_MAX_READS];
	unsigned int reads_in_flight;

	uint8_t retries_used;
	uint8_t rnr_retries_used;
	bool rolled_back; /* and nothing has been acknowledged since */
	bool waiting_for_receiver;

	/* A request that cannot be sent fails once all before it are complete. */
	uint16_t halt_error;
	uint32_t halt_position;

	struct psn_arm arm;
};

struct incoming_read {
	struct sge source; /* what is left to send */
	uint32_t psn;
	uint32_t msn;
	bool started;
	bool repeated;
};

struct responder {
	uint32_t expected_psn;
	uint32_t acknowledged_psn; /* the newest that no READ response stands for */
	uint32_t msn;

	bool in_message;
	enum roce_operation operation;
	struct sge target; /* of a WRITE */
	uint32_t received_bytes;

	/* Replies leave in PSN order: the READ responses, then at most one ACK or NAK. */
	struct incoming_read reads[2 * RNIC_MAX_READS];
	unsigned int read_count;
	bool owes_reply;
	uint8_t owed_syndrome;
	bool awaits_retry; /* a NAK has named expected_psn */
	uint16_t fatal_error;
	uint8_t fatal_opcode;
};

struct qp {
	struct object object; /* its id is the QP number */
	enum roce_transport transport;
	bool is_gsi; /* the UD QP of the kernel's connection manager */
	enum qp_state state;
	bool driver_stopped; /* by a modify to ERR */
	struct pd *pd;
	struct rnic_cq *send_cq;
	struct rnic_cq *receive_cq;
	struct queue queues[QUEUE_ROLES];
	struct qp_attributes attributes;
	struct requester requester;
	struct responder responder;
	struct task send_task;
	struct task reply_task;
	struct timer retry_timer;
};

static inline bool is_receive_side(enum queue_role role)
{
	return role == RESPONDER_RQ || role == RESPONDER_SQ;
}

static inline struct qp *qp_of(struct wq *wq)
{
	return CONTAINER_OF(wq, struct queue, wq)->qp;
}

static inline struct accessor qp_accessor(const struct qp *qp, enum access access)
{
	return (struct accessor){ .pd = qp->pd->object.id, .access = access };
}

static inline bool position_before(uint32_t position, uint32_t other)
{
	return (int32_t)(position - other) < 0;
}

/* qp.c */
uint32_t qp_create_rc(struct model *model, const struct command *command);
uint32_t qp_create_uc(struct model *model, const struct command *command);
uint32_t qp_create_ud(struct model *model, const struct command *command);
uint32_t qp_destroy(struct model *model, const struct command *command);
/* Each gives NULL if there is none. */
struct qp *qp_named_by(struct model *model, const struct command *command);
struct qp *qp_find(const struct model *model, uint32_t number);

/* qp_state.c */
uint32_t qp_modify(struct model *model, const struct command *command);
void qp_reset(struct model *model, struct qp *qp);
void qp_stop(struct model *model, struct qp *qp);
/* False if a doorbell has no effect in this state. Reports one that the driver should not ring. */
bool qp_takes_doorbell(struct model *model, const struct qp *qp, const struct wq *wq);

#endif
