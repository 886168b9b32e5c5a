/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Orders over TCP. Each step has a connection of its own, and a process of its own at each end. */
#ifndef SELFTEST_PEER_H
#define SELFTEST_PEER_H

#include "order.h"

struct peer_choice {
	const char *host; /* NULL for loopback */
	const char *service;
};

/* Each of these runs inside a step, and ends it if the peer fails, skips or is gone. */
void connect_to_peer(const struct peer_choice *peer);
bool have_peer(void);
struct pair_end *create_remote_end(struct spec spec);
void send_order(const struct pair_end *end, struct order order);
void dismiss_peer(const struct peer_choice *peer);

/* Serves one run. False, after a message, if it could not listen or the run was abandoned. */
bool serve_peer(const struct peer_choice *peer, const struct adapter_choice *choice,
		unsigned timeout_s);

#endif
