/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A client's socket, cut into messages. Neither direction ever blocks. */
#ifndef MANASIM_CONNECTION_H
#define MANASIM_CONNECTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CONNECTION_MAX_FDS 16
/* No service may wait for a longer message. */
#define CONNECTION_INPUT_BYTES (128 << 10)

struct connection;

/* Whoever keeps a descriptor replaces it with -1; the rest are closed after the message. */
struct passed_fds {
	int fd[CONNECTION_MAX_FDS];
	unsigned int count;
};

struct service {
	unsigned int max_clients;
	/* Optional. */
	void (*connected)(void *owner, struct connection *connection);
	void (*disconnected)(void *owner);
	/* The length of the message that starts here: 0 if unknown as yet, -1 to hang up. */
	ssize_t (*measure)(void *owner, const uint8_t *data, size_t available);
	void (*handle)(void *owner, struct connection *connection, const uint8_t *message,
		       size_t length, struct passed_fds *fds);
};

/* Takes over the socket, unless it returns NULL for want of memory. */
struct connection *connection_open(int fd, const struct service *service, void *owner);
void connection_close(struct connection *connection);

int connection_fd(const struct connection *connection);
/* False once the client has gone, or has been given up on. */
bool connection_alive(const struct connection *connection);
size_t connection_backlog(const struct connection *connection);

/* Reads once, and handles every message that is then whole. */
void connection_receive(struct connection *connection);
/* Only queues. A client that lets a great backlog build up is dropped. */
void connection_send(struct connection *connection, const void *data, size_t length);
void connection_flush(struct connection *connection);

#endif
