// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rows.h"

#define WRITE .opcode = IBV_WR_RDMA_WRITE
#define SEND .opcode = IBV_WR_SEND
#define READ .opcode = IBV_WR_RDMA_READ
#define EACH .sends_per_cqe = 1
#define PAIRS .sends_per_cqe = 2
#define QPS(count) .shape.qps = (count)
#define EXTENDED .shape.extended = true
#define UNLOCKED .shape.thread_domain = true
#define SRQ .shape.srq = true
#define UD .shape.datagrams = true
#define RAW .shape.raw = true
/* One CQ for all sends and one for all receives, each with room for every request. */
#define COLD(count)                                                 \
	QPS(count), .shape.cold = true, .shape.separate_cqs = true, \
		    .shape.completions = COLD_DEPTH * (count)
#define BARE .shape.bare = true

const struct row rows[] = {
	{ "write", POST_SENDS, post_sends, 1, WRITE },
	{ "send", POST_SENDS, post_sends, 1, SEND },
	{ "read", POST_SENDS, post_sends, 1, READ },
	{ "write-32", POST_SENDS, post_sends, 32, WRITE },
	{ "read-32", POST_SENDS, post_sends, 32, READ },
	{ "recv", POST_RECEIVES, post_receives, 1, QPS(1) },
	{ "recv-32", POST_RECEIVES, post_receives, 32, QPS(1) },
	{ "empty", NO_REQUESTS, poll_nothing, 16, QPS(1) },
	{ "empty-64qp", NO_REQUESTS, poll_nothing, 16, QPS(64) },
	{ "empty-2cq", NO_REQUESTS, poll_nothing, 16, .shape.separate_cqs = true },
	{ "acked", POLL_SENDS, poll_sends, 1, WRITE },
	{ "acked-16", POLL_SENDS, poll_sends, 16, WRITE },
	{ "each", POLL_SENDS, poll_sends, 1, EACH },
	{ "each-16", POLL_SENDS, poll_sends, 16, EACH },
	{ "pairs", POLL_SENDS, poll_sends, 1, PAIRS },
	{ "pairs-16", POLL_SENDS, poll_sends, 16, PAIRS },
	{ "received", POLL_RECEIVES, poll_receives, 1, QPS(1) },
	{ "received-16", POLL_RECEIVES, poll_receives, 16, QPS(1) },
	{ "received-16-64qp", POLL_RECEIVES, poll_receives, 16, QPS(64) },

	{ "request-reply", REQUEST_AND_REPLY, request_and_reply, 16, SEND,
	  .shape.completions = 2 * DEPTH },
	{ "one-core", POST_AND_POLL, post_burst, 1, WRITE },
	{ "two-cores", POST_AND_POLL, post_burst, 1, WRITE, .two_cores = true },

	{ "cold-write-128qp", POST_SENDS, WRITE, COLD(128) },
	{ "cold-recv-128qp", POST_RECEIVES, WRITE, COLD(128) },
	{ "cold-each-16-128qp", POLL_SENDS, WRITE, COLD(128) },
	{ "cold-received-16-128qp", POLL_RECEIVES, WRITE, COLD(128) },
	{ "cold-write-4096qp", POST_SENDS, WRITE, COLD(4096) },
	{ "cold-recv-4096qp", POST_RECEIVES, WRITE, COLD(4096) },
	{ "cold-each-16-4096qp", POLL_SENDS, WRITE, COLD(4096) },
	{ "cold-received-16-4096qp", POLL_RECEIVES, WRITE, COLD(4096) },

	{ "ex-write", POST_SENDS, post_sends_ex, 1, WRITE, EXTENDED },
	{ "ex-read", POST_SENDS, post_sends_ex, 1, READ, EXTENDED },
	{ "ex-write-32", POST_SENDS, post_sends_ex, 32, WRITE, EXTENDED },
	{ "ex-empty", NO_REQUESTS, poll_nothing_ex, 1, EXTENDED },
	{ "ex-acked", POLL_SENDS, poll_all_ex, 1, EXTENDED },
	{ "ex-acked-16", POLL_SENDS, poll_all_ex, 16, EXTENDED },
	{ "ex-received", POLL_RECEIVES, poll_all_ex, 1, EXTENDED },
	{ "ex-received-16", POLL_RECEIVES, poll_all_ex, 16, EXTENDED },

	{ "inline", POST_SENDS, post_sends, 1, SEND, .shape.inline_data = true },
	{ "td-write", POST_SENDS, post_sends, 1, WRITE, UNLOCKED },
	{ "td-received", POLL_RECEIVES, poll_receives, 1, UNLOCKED },
	{ "reposted", POLL_AND_REPOST, poll_and_repost, 1, QPS(1) },
	{ "srq-reposted", POLL_AND_REPOST, poll_and_repost, 1, SRQ },
	{ "reposted-16", POLL_AND_REPOST, poll_and_repost, 16, QPS(1) },
	{ "srq-reposted-16", POLL_AND_REPOST, poll_and_repost, 16, SRQ },
	{ "ud-send", POST_SENDS, post_sends, 1, SEND, UD },
	{ "ud-sent-16", POLL_SENDS, poll_sends, 16, SEND, UD },
	{ "ud-received-16", POLL_RECEIVES, poll_receives, 16, SEND, UD },
	{ "raw-send", POST_SENDS, post_sends, 1, SEND, RAW },
	{ "raw-recv", POST_RECEIVES, post_receives, 1, RAW },
	{ "raw-sent-16", POLL_SENDS, poll_sends, 16, SEND, RAW },
	{ "raw-received-16", POLL_RECEIVES, poll_receives, 16, RAW },

	{ "write-6400qp", POST_SENDS, post_sends, 1, QPS(6400) },
	{ "empty-6400qp", NO_REQUESTS, poll_nothing, 16, QPS(6400) },
	{ "each-6400qp", POLL_SENDS, poll_sends, 1, EACH, QPS(6400) },
	{ "received-16-6400qp", POLL_RECEIVES, poll_receives, 16, QPS(6400) },

	{ "floor", NO_REQUESTS, floor_lock_free, 1, WRITE },
	{ "floor-calls", NO_REQUESTS, floor_of_post_calls, 1, WRITE },
	{ "floor-calls-32", NO_REQUESTS, floor_of_post_calls, 32, WRITE },
	{ "floor-poll-calls", NO_REQUESTS, floor_of_poll_calls, 1, WRITE },
	{ "floor-poll-calls-16", NO_REQUESTS, floor_of_poll_calls, 16, WRITE },
	{ "floor-locked", NO_REQUESTS, floor_locked, 1, WRITE },
	{ "floor-cold-write-128qp", POST_SENDS, WRITE, COLD(128), BARE },
	{ "floor-cold-recv-128qp", POST_RECEIVES, WRITE, COLD(128), BARE },
	{ "floor-cold-each-16-128qp", POLL_SENDS, WRITE, COLD(128), BARE },
	{ "floor-cold-received-16-128qp", POLL_RECEIVES, WRITE, COLD(128), BARE },
	{ "floor-cold-write-4096qp", POST_SENDS, WRITE, COLD(4096), BARE },
	{ "floor-cold-recv-4096qp", POST_RECEIVES, WRITE, COLD(4096), BARE },
	{ "floor-cold-each-16-4096qp", POLL_SENDS, WRITE, COLD(4096), BARE },
	{ "floor-cold-received-16-4096qp", POLL_RECEIVES, WRITE, COLD(4096), BARE },
	{},
};
