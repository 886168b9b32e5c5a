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
	struct pair_end *near;
	struct pair_end *far;
};

/* Features that every near end of the running step gets: one case serves several APIs. */
extern uint32_t variant_features;

/* Both ends are left in RESET, knowing each other. */
struct pair create_pair(struct spec spec, struct borrowed borrowed);
struct pair start_pair(struct pair pair);
void reconnect_pair(struct pair pair);
/* A near end in RTS that is its own far end. */
struct pair_end *open_looped_end(struct spec spec, struct borrowed borrowed);

#define open_pair_with(borrowed, ...) \
	(HERE(), start_pair(create_pair((struct spec){ __VA_ARGS__ }, borrowed)))
#define open_pair(...) open_pair_with((struct borrowed){}, __VA_ARGS__)
#define open_pair_on_cqs_of(owner, ...) \
	open_pair_with((struct borrowed){ .cqs_of = (owner) }, __VA_ARGS__)
#define unconnected_pair(...) \
	(HERE(), create_pair((struct spec){ __VA_ARGS__ }, (struct borrowed){}))

void give_order(struct pair_end *end, struct order order);
#define ORDER(end, ...) (HERE(), give_order(end, (struct order){ __VA_ARGS__ }))

#define move_to(end, to) ORDER(end, .kind = ORDER_MODIFY, .state = (to))

/* The arguments of these are members of struct posting. */
#define order_post(end, ...) ORDER(end, .kind = ORDER_POST_SENDS, .posting = { __VA_ARGS__ })
#define order_send(end, ...) order_post(end, .opcode = IBV_WR_SEND, __VA_ARGS__)
#define order_write(end, ...) order_post(end, .opcode = IBV_WR_RDMA_WRITE, __VA_ARGS__)
#define order_read(end, ...) order_post(end, .opcode = IBV_WR_RDMA_READ, __VA_ARGS__)
#define order_recv(end, ...) ORDER(end, .kind = ORDER_POST_RECEIVES, .posting = { __VA_ARGS__ })
/* These only build, for a case that alters the requests or expects a refusal. */
#define sends(end, ...) \
	(HERE(), build_sends(end, (struct posting){ .opcode = IBV_WR_SEND, __VA_ARGS__ }))
#define receives(end, ...) (HERE(), build_receives(end, (struct posting){ __VA_ARGS__ }))

/* The arguments of these are members of struct expectation. */
#define expect(end, ...) ORDER(end, .kind = ORDER_EXPECT, .expectation = { __VA_ARGS__ })
#define expect_send(end, ...) expect(end, .opcode = IBV_WC_SEND, __VA_ARGS__)
#define expect_write(end, ...) expect(end, .opcode = IBV_WC_RDMA_WRITE, __VA_ARGS__)
#define expect_read(end, ...) expect(end, .opcode = IBV_WC_RDMA_READ, __VA_ARGS__)
#define expect_recv(end, ...) expect(end, .opcode = IBV_WC_RECV, __VA_ARGS__)
#define FLUSHED .status = IBV_WC_WR_FLUSH_ERR

/* The arguments of these are members of struct span. */
#define fill(end, ...) ORDER(end, .kind = ORDER_FILL, .span = { __VA_ARGS__ })
#define expect_bytes(end, ...) ORDER(end, .kind = ORDER_COMPARE, .span = { __VA_ARGS__ })

/*
 * Sends messages back and forth on another pair. What the device was going to do at once, events
 * included, it has then done: a check that nothing happened needs no guess at the machine's speed.
 */
void settle(void);
/* Neither CQ of this near end gives a completion. */
void check_idle(struct pair_end *end);
#define expect_idle(end) (HERE(), check_idle(end))

/* `count` empty SENDs, each received and completed, with wr_id from 0 at both ends. */
void deliver(struct pair_end *from, struct pair_end *to, uint32_t count);
/* The same from the far end, but the near end's completions are left in its CQ. */
void leave_receives_unpolled(struct pair pair, uint32_t count);
/* A checked SEND goes each way, and nothing else completes. */
void check_usable(struct pair pair);
#define expect_usable(pair) (HERE(), check_usable(pair))

/* One message each way, and its events read: a new CQ may be armed without being asked. */
void use_up_first_events(struct pair pair);

#endif
