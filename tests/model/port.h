/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* An Ethernet port of the test driver, with its queues. */
#ifndef TESTS_MODEL_PORT_H
#define TESTS_MODEL_PORT_H

#include "frames.h"

#define PORT_MEMORY_BYTES (256u << 10)
#define CQ_ENTRIES 64

enum queue_type {
	SQ = 1,
	RQ = 2,
};

enum cqe_type {
	RECEIVED = 1,
	RECEIVED_FOUR = 2,
	FENCED = 3,
	TRUNCATED = 4,
	RECEIVED_EIGHT = 7,
	SENT = 32,
	WRONG_SOURCE = 33,
	TOO_LONG = 34,
	INVALID_OOB = 35,
	BAD_HEADERS = 37,
	WRONG_VPORT = 39,
	QUEUE_ERROR = 42,
};

/* The first word of a send's OOB. */
#define LONG_FORM (1u << 0)
#define IS_IPV4 (1u << 2)
#define IS_IPV6 (1u << 3)
#define FILL_IP_CHECKSUM (1u << 4)
#define FILL_TCP_CHECKSUM (1u << 5)
#define FILL_UDP_CHECKSUM (1u << 6)
#define SUPPRESS_CQE (1u << 7)

struct port {
	struct host *host;
	uint64_t handle;
	uint32_t offset;
	struct named pd, mr;
	uint64_t memory; /* what the MR covers */
};

struct queue {
	struct host *host;
	uint64_t handle;
	struct ring wq, cq;
};

struct steering {
	const struct queue *queues; /* the first is the default, and all repeat through the table */
	size_t queue_count;	    /* RSS is on if there are several */
	const uint8_t *key;
	unsigned int packets_per_cqe;
	uint16_t hash_types; /* if set, the request is of version 5 */
};

struct port open_port(struct host *host, unsigned int index);
/* Each ring is one page. Events go to the host's EQ. */
struct queue open_queue(const struct port *port, enum queue_type type);
void steer(const struct port *port, struct steering steering);

/* A send of the first `bytes` of the port's memory, in the short form. */
struct request send_request(const struct port *port, const struct queue *sq, uint32_t bytes);
/* Posts and rings. */
void submit(struct queue *sq, const struct request *request);
void give_buffer(const struct port *port, struct queue *rq, uint32_t offset, uint32_t bytes);
/* Takes the next CQE, which must be of this type and from this queue. */
const uint8_t *expect_cqe(struct queue *queue, enum cqe_type type);
void expect_no_cqe(struct queue *queue);

#endif
