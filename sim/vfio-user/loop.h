/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The listening sockets, their clients, and the wait for any of them or for a signal. */
#ifndef MANASIM_LOOP_H
#define MANASIM_LOOP_H

#include <stdbool.h>
#include <stdint.h>

#include "connection.h"

#define LOOP_FOREVER UINT64_MAX

struct loop;

/* From here on, SIGINT, SIGTERM and SIGHUP end loop_turn() and not the process. */
struct loop *loop_create(void);
/* Hangs up on every client, and removes the sockets. */
void loop_destroy(struct loop *loop);

/* Says why, if it fails. The path must outlive the loop. */
bool loop_listen(struct loop *loop, const char *path, const struct service *service, void *owner);

/* Sends what is queued, waits, and serves whatever is ready. Returns false after a signal. */
bool loop_turn(struct loop *loop, uint64_t timeout_ns);

#endif
