/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* UD QPs. The rest of their vocabulary is that of connection.h. */
#ifndef DATAGRAMS_H
#define DATAGRAMS_H

#include "connection.h"

#define UD_MTU 1024 /* the stand-in's ports */
/* RoCE has no service levels. UCX takes `sl` for the kind of IP, which mlx5 reports there. */
#define SL_OF_IPV6 1
#define SL_OF_IPV4 2

/* Each is the other's `peer`, to which its requests go unless the test changes them. */
#define datagram_pair(...) connect_pair(.type = IBV_QPT_UD, __VA_ARGS__)

/* Returns an errno. If that is not 0, the request must be the one that `bad_wr` names. */
int try_post_built(const struct endpoint *endpoint, struct send_wr *send);
#define post_built(endpoint, send) assert_int_equal(try_post_built(endpoint, send), 0)
/* Gives the newest request of a batch the endpoint's peer as its destination. */
void set_peer_address(const struct endpoint *endpoint);

/*
 * Awaits a receive, and checks all that a datagram from that sender gives it. The request names the
 * receive's wr_id and offset, and the message's length, immediate, and offset in the sender's
 * buffer as `remote_offset`.
 */
struct ibv_wc expect_datagram_with(const struct endpoint *receiver, const struct endpoint *sender,
				   struct request request);
#define expect_datagram(receiver, sender, ...) \
	expect_datagram_with(receiver, sender, REQUEST(__VA_ARGS__))

#endif
