/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The words that cases are written in. The near end of a pair is the one under test, and is always
 * in this process. The far end may be the peer's, so only the calls in this file may touch it.
 */
#ifndef SELFTEST_PAIR_H
#define SELFTEST_PAIR_H

#include <errno.h>

#include "order.h"

struct pair {
	struct endpoint *near;
	struct endpoint *far;
};

/* Features that every near end of the running step gets: one case serves several APIs. */
extern uint32_t variant_features;

/* Both ends are left in RESET, knowing each other. */
struct pair create_pair(struct spec spec, struct borrowed borrowed);
struct pair connect_pair(struct pair pair);
void reconnect_pair(struct pair pair);

#define open_pair_with(borrowed, ...) \
	(HERE(), connect_pair(create_pair((struct spec){ __VA_ARGS__ }, borrowed)))
#define open_pair(...) open_pair_with((struct borrowed){}, __VA_ARGS__)
#define open_pair_on_cqs_of(owner, ...) \
	open_pair_with((struct borrowed){ .cqs_of = (owner) }, __VA_ARGS__)
#define unconnected_pair(...) \
	(HERE(), create_pair((struct spec){ __VA_ARGS__ }, (struct borrowed){}))

void give_order(struct endpoint *endpoint, struct order order);
#define ORDER(endpoint, ...) (HERE(), give_order(endpoint, (struct order){ __VA_ARGS__ }))

#define move_to(endpoint, to) ORDER(endpoint, .kind = ORDER_MODIFY, .state = (to))

/* The arguments of these are members of struct request. */
#define post(endpoint, ...) ORDER(endpoint, .kind = ORDER_POST_SENDS, .request = { __VA_ARGS__ })
#define post_send(endpoint, ...) post(endpoint, .opcode = IBV_WR_SEND, __VA_ARGS__)
#define post_write(endpoint, ...) post(endpoint, .opcode = IBV_WR_RDMA_WRITE, __VA_ARGS__)
#define post_read(endpoint, ...) post(endpoint, .opcode = IBV_WR_RDMA_READ, __VA_ARGS__)
#define post_recv(endpoint, ...) \
	ORDER(endpoint, .kind = ORDER_POST_RECEIVES, .request = { __VA_ARGS__ })
/* These only build, for a case that alters the requests or expects a refusal. */
#define sends(endpoint, ...) \
	(HERE(), build_sends(endpoint, (struct request){ .opcode = IBV_WR_SEND, __VA_ARGS__ }))
#define receives(endpoint, ...) (HERE(), build_receives(endpoint, (struct request){ __VA_ARGS__ }))

/* The arguments of these are members of struct expectation. */
#define expect(endpoint, ...) ORDER(endpoint, .kind = ORDER_EXPECT, .expectation = { __VA_ARGS__ })
#define expect_send(endpoint, ...) expect(endpoint, .opcode = IBV_WC_SEND, __VA_ARGS__)
#define expect_write(endpoint, ...) expect(endpoint, .opcode = IBV_WC_RDMA_WRITE, __VA_ARGS__)
#define expect_read(endpoint, ...) expect(endpoint, .opcode = IBV_WC_RDMA_READ, __VA_ARGS__)
#define expect_recv(endpoint, ...) expect(endpoint, .opcode = IBV_WC_RECV, __VA_ARGS__)
#define FLUSHED .status = IBV_WC_WR_FLUSH_ERR

/* The arguments of these are members of struct span. */
#define fill(endpoint, ...) ORDER(endpoint, .kind = ORDER_FILL, .span = { __VA_ARGS__ })
#define expect_bytes(endpoint, ...) ORDER(endpoint, .kind = ORDER_COMPARE, .span = { __VA_ARGS__ })

/*
 * Sends messages back and forth on another pair. What the device was going to do at once, events
 * included, it has then done: a check that nothing happened needs no guess at the machine's speed.
 */
void settle(void);
/* Neither CQ of this near end gives a completion. */
void check_idle(struct endpoint *endpoint);
#define expect_idle(endpoint) (HERE(), check_idle(endpoint))

/* `count` empty SENDs, each received and completed, with wr_id from 0 at both ends. */
void deliver(struct endpoint *from, struct endpoint *to, uint32_t count);
/* A checked SEND goes each way, and nothing else completes. */
void check_usable(struct pair pair);
#define expect_usable(pair) (HERE(), check_usable(pair))

/* One message each way, and its events read: a new CQ may be armed without being asked. */
void use_up_first_events(struct pair pair);

#endif
