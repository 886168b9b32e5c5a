// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pair.h"

#include "peer.h"

#define SHARED_FEATURES (USE_UC | USE_UD | NO_REMOTE_ACCESS)
#define USABLE_WR_ID 0x5afe00000000
#define USABLE_BYTES 100
#define USABLE_PATTERN 99

uint32_t variant_features;

void give_order(struct pair_end *end, struct order order)
{
	if (end->is_remote)
		send_order(end, order);
	else
		carry_out(end, &order);
}

static uint32_t larger(uint32_t a, uint32_t b)
{
	return a > b ? a : b;
}

/* The far end uses only the plainest verbs, and has room for all that the near end can do. */
static struct spec far_spec(const struct pair_end *near)
{
	return (struct spec){
		.features = near->spec.features & SHARED_FEATURES,
		.sends = larger(near->cap.max_recv_wr, DEFAULT_DEPTH),
		.receives = larger(near->cap.max_send_wr, DEFAULT_DEPTH),
		.bytes = near->spec.bytes,
		.psn = near->spec.psn,
		.reads = near->spec.reads,
	};
}

static struct pair create_exact_pair(struct spec spec, struct borrowed borrowed)
{
	struct pair pair = { .near = create_end(spec, borrowed) };

	if (have_peer() && !(spec.features & LOOPBACK))
		pair.far = create_remote_end(far_spec(pair.near));
	else
		pair.far = create_end(far_spec(pair.near), (struct borrowed){});
	ORDER(pair.near, .kind = ORDER_AIM, .address = pair.far->self);
	ORDER(pair.far, .kind = ORDER_AIM, .address = pair.near->self);
	return pair;
}

struct pair create_pair(struct spec spec, struct borrowed borrowed)
{
	spec.features |= variant_features;
	return create_exact_pair(spec, borrowed);
}

struct pair start_pair(struct pair pair)
{
	static const enum ibv_qp_state path[] = { IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS };

	for (size_t i = 0; i < COUNT_OF(path); i++) {
		move_to(pair.near, path[i]);
		move_to(pair.far, path[i]);
	}
	return pair;
}

void reconnect_pair(struct pair pair)
{
	move_to(pair.near, IBV_QPS_RESET);
	move_to(pair.far, IBV_QPS_RESET);
	/* The PSNs start over, so a packet that is still on its way would pass for a new one. */
	settle();
	start_pair(pair);
}

struct pair_end *open_looped_end(struct spec spec, struct borrowed borrowed)
{
	struct pair_end *end;

	spec.features |= variant_features;
	end = create_end(spec, borrowed);
	end->other = end->self;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		modify_to(end, state);
	return end;
}

void deliver(struct pair_end *from, struct pair_end *to, uint32_t count)
{
	order_recv(to, .count = count);
	order_send(from, .count = count);
	expect_recv(to, .count = count);
	expect_send(from, .count = count);
}

void leave_receives_unpolled(struct pair pair, uint32_t count)
{
	order_recv(pair.near, .count = count);
	order_send(pair.far, .count = count);
	expect_send(pair.far, .count = count);
	settle();
}

void settle(void)
{
	static struct pair witness;

	if (!witness.near)
		witness = start_pair(create_exact_pair((struct spec){}, (struct borrowed){}));
	deliver(witness.near, witness.far, 1);
	take_events(witness.near, RECV_SIDE);
	arm(witness.near, RECV_SIDE);
	deliver(witness.far, witness.near, 1);
	await_event(witness.near, RECV_SIDE);
}

void check_idle(struct pair_end *end)
{
	/* Twice, as on a MANA one poll asks for the send completions that the next one finds. */
	for (int round = 0; round < 2; round++) {
		struct ibv_wc wc;

		settle();
		if (poll_once(end, SEND_SIDE, &wc) || poll_once(end, RECV_SIDE, &wc))
			fail("request %llu completed ('%s') where none was due",
			     (unsigned long long)wc.wr_id, ibv_wc_status_str(wc.status));
	}
}

static void send_checked(struct pair_end *from, struct pair_end *to, uint32_t pattern)
{
	fill(from, .length = USABLE_BYTES, .pattern = pattern);
	order_recv(to, .wr_id = USABLE_WR_ID, .length = USABLE_BYTES);
	order_send(from, .wr_id = USABLE_WR_ID + 1, .length = USABLE_BYTES);
	expect_send(from, .wr_id = USABLE_WR_ID + 1);
	expect_recv(to, .wr_id = USABLE_WR_ID, .length = USABLE_BYTES);
	expect_bytes(to, .length = USABLE_BYTES, .pattern = pattern);
}

void check_usable(struct pair pair)
{
	send_checked(pair.near, pair.far, USABLE_PATTERN);
	send_checked(pair.far, pair.near, USABLE_PATTERN + 1);
	check_idle(pair.near);
}

void use_up_first_events(struct pair pair)
{
	deliver(pair.near, pair.far, 1);
	deliver(pair.far, pair.near, 1);
	settle();
	take_events(pair.near, SEND_SIDE);
	take_events(pair.near, RECV_SIDE);
}
