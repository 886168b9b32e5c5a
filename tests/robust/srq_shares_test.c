// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * No QP starves among idle ones, and the busy ones seldom find their shares empty. IDLE_QPS sets
 * the size of the crowd.
 */
#include "srq_server.h"

#define REQUESTS 4095
#define CQ_ENTRIES 4096
#define BUSY_QPS 4
#define BUSY_BURST 16
#define BUSY_ROUNDS 250

static struct srq_server *server;
static uint32_t idle_qps = 300;

static void send_and_receive(struct endpoint **clients, uint32_t count, uint32_t burst)
{
	for (uint32_t i = 0; i < count; i++)
		send_burst(server, clients[i], burst);
	receive(server, count * burst);
}

static struct endpoint **accept_clients(uint32_t count)
{
	struct endpoint **clients = allocate(count * sizeof(struct endpoint *));

	for (uint32_t i = 0; i < count; i++)
		clients[i] = accept_client(server);
	return clients;
}

static uint64_t naks(void)
{
	return standin_counter(1, "rc_tx_rnr_naks");
}

/* Every one has a request waiting in the adapter. */
static void expect_all_to_receive_at_once(struct endpoint **clients, uint32_t count)
{
	uint64_t before = naks();

	send_and_receive(clients, count, 1);
	assert_int_equal(naks(), before);
}

static void expect_few_naks(struct endpoint **busy)
{
	uint64_t before = naks(), messages = BUSY_ROUNDS * BUSY_QPS * BUSY_BURST;

	for (uint32_t round = 0; round < BUSY_ROUNDS; round++)
		send_and_receive(busy, BUSY_QPS, BUSY_BURST);
	print_message("%u RNR NAKs in %u messages\n", (unsigned int)(naks() - before),
		      (unsigned int)messages);
	assert_true((naks() - before) * 100 < messages);
}

/* The first `talkers` of the idle QPs have had a burst each, before the busy ones connect. */
static void run_crowd(uint32_t talkers, uint32_t burst, uint32_t uncounted_rounds)
{
	struct endpoint **idle, **busy;

	server = start_server(IBV_QPT_RC, REQUESTS, CQ_ENTRIES);
	idle = accept_clients(idle_qps);
	for (uint32_t i = 0; i < talkers; i++)
		send_and_receive(&idle[i], 1, burst);
	busy = accept_clients(BUSY_QPS);
	while (uncounted_rounds--)
		send_and_receive(busy, BUSY_QPS, BUSY_BURST);
	expect_few_naks(busy);
	expect_all_to_receive_at_once(idle, idle_qps);
	expect_all_to_receive_at_once(busy, BUSY_QPS);
}

static void busy_qps_among_silent_ones_meet_few_naks(void **state)
{
	run_crowd(0, 0, 0);
}

static void nor_do_short_bursts_of_all_the_others_hurt_them(void **state)
{
	run_crowd(idle_qps, 8, 0);
}

/* The busy ones get room once they have had a few times as many messages as those. */
static void nor_do_long_bursts_of_many(void **state)
{
	run_crowd(idle_qps / 5, LONGEST_BURST, 4 * LONGEST_BURST / BUSY_BURST);
}

/* The CQ is twice as large as the firmware's largest ring, and all shares fill between two polls.
 */
static void small_rings_do_not_overrun(void **state)
{
	struct endpoint **clients;

	set("max-cq-entries", "2048");
	server = start_server(IBV_QPT_RC, REQUESTS, CQ_ENTRIES);
	clients = accept_clients(idle_qps);
	send_and_receive(clients, idle_qps / 10, LONGEST_BURST);
	send_and_receive(clients, idle_qps, 16);
	expect_all_to_receive_at_once(clients, idle_qps);
}

/* The shares are larger than the CQ, but the clients keep within it, as on any adapter. */
static void a_small_cq_holds_what_it_was_made_for(void **state)
{
	struct endpoint **clients;

	server = start_server(IBV_QPT_RC, REQUESTS, 16);
	clients = accept_clients(16);
	for (uint32_t round = 0; round < 16; round++) {
		send_and_receive(clients, 16, 1);
		send_and_receive(&clients[round], 1, 16);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(busy_qps_among_silent_ones_meet_few_naks),
		TEST(nor_do_short_bursts_of_all_the_others_hurt_them),
		TEST(nor_do_long_bursts_of_many),
		TEST(small_rings_do_not_overrun),
		TEST(a_small_cq_holds_what_it_was_made_for),
	};
	const char *crowd = getenv("IDLE_QPS");

	if (crowd)
		idle_qps = strtoul(crowd, NULL, 10);
	return RUN(tests, argv);
}
