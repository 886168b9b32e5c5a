/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A server whose QPs share an SRQ and a CQ, with a book of the requests that it has posted. Every
 * message carries a serial number, which must be found in the buffer of the request it completes.
 */
#ifndef SRQ_SERVER_H
#define SRQ_SERVER_H

#include "support/connection.h"

#define MESSAGE_BYTES 4
#define LONGEST_BURST 128

struct srq_server {
	struct endpoint *base;	      /* with no QP, on adapter 1 */
	struct endpoint *client_base; /* likewise, on adapter 0 */
	bool *is_posted;	      /* by wr_id */
	uint32_t posted;
	bool reposts; /* each request, when it completes */
	uint32_t sent, received, failed;
};

/* Its SRQ is full. */
struct srq_server *start_server(enum ibv_qp_type type, uint32_t requests, int cq_entries);
/* Returns a new client, whose peer is the server's new QP. */
struct endpoint *accept_client(struct srq_server *server);
void send_burst(struct srq_server *server, const struct endpoint *client, uint32_t messages);
/* Polls until the server's CQ is empty, and empties the clients' too. */
void poll_server(struct srq_server *server, int batch);
/* Runs the device and the clock, and polls, until `messages` more have been received. */
void receive(struct srq_server *server, uint32_t messages);
/* For when no QP of the server can receive: a new one must get each posted request, and no more. */
void expect_every_request_back(struct srq_server *server);

#endif
