// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "wire.h"

#define PORTS 3
#define BROADCAST 0xff
#define MANY 10000

struct frame {
	uint8_t to[6], from[6], type[2], padding[2];
	uint32_t serial;
};

struct host {
	struct network *network;
	int port;
	bool echoes;
	size_t count;
	struct frame received[2 * MANY];
};

struct network {
	struct wire *wire;
	uint64_t now;
	size_t captured;
	struct host hosts[PORTS];
};

/* Host n has the address whose bytes are all 2n + 2. */
static struct frame frame_between(int from, int to, uint32_t serial)
{
	struct frame frame = { .serial = serial };

	memset(frame.from, 2 * from + 2, sizeof(frame.from));
	memset(frame.to, to == BROADCAST ? BROADCAST : 2 * to + 2, sizeof(frame.to));
	return frame;
}

static void send_frame(struct network *network, int port, struct frame frame)
{
	wire_send(network->wire, port, (const uint8_t *)&frame, sizeof(frame));
}

static void receive(void *opaque, const uint8_t *frame, size_t length)
{
	struct host *host = opaque;

	assert_int_equal(length, sizeof(struct frame));
	assert_in_range(host->count, 0, 2 * MANY - 1);
	memcpy(&host->received[host->count++], frame, length);
	if (host->echoes)
		send_frame(host->network, host->port, frame_between(host->port, !host->port, 0));
}

static uint64_t now(void *opaque)
{
	return ((struct network *)opaque)->now;
}

static void capture(void *opaque, const uint8_t *frame, size_t length)
{
	((struct network *)opaque)->captured++;
}

static int set_up(void **state)
{
	struct network *network = calloc(1, sizeof(*network));

	*state = network;
	if (!network)
		return -1;
	network->wire = wire_create(&(struct wire_hooks){ now, capture, network });
	for (int i = 0; i < PORTS; i++) {
		network->hosts[i].network = network;
		network->hosts[i].port = wire_attach(network->wire, receive, &network->hosts[i]);
	}
	return 0;
}

static int tear_down(void **state)
{
	struct network *network = *state;

	wire_destroy(network->wire);
	free(network);
	return 0;
}

static void set(struct network *network, const char *name, const char *value)
{
	assert_null(wire_set(network->wire, name, value));
}

static void drain(struct network *network)
{
	while (wire_next_due(network->wire) != WIRE_NEVER) {
		network->now = wire_next_due(network->wire);
		assert_int_not_equal(wire_run(network->wire), 0);
	}
}

/* Returns a bit for each host that the frame reached. */
static unsigned int reach(struct network *network, int port, struct frame frame)
{
	unsigned int reached = 0;

	send_frame(network, port, frame);
	drain(network);
	for (int i = 0; i < PORTS; i++) {
		reached |= network->hosts[i].count << i;
		network->hosts[i].count = 0;
	}
	return reached;
}

static struct host *send_many(struct network *network)
{
	for (int i = 0; i < PORTS; i++)
		network->hosts[i].count = 0;
	for (uint32_t i = 0; i < MANY; i++)
		send_frame(network, 0, frame_between(0, 1, i));
	drain(network);
	return &network->hosts[1];
}

static void a_frame_is_flooded_until_its_destination_has_spoken(void **state)
{
	assert_int_equal(reach(*state, 0, frame_between(0, 1, 0)), 0x6);
	assert_int_equal(reach(*state, 1, frame_between(1, 0, 0)), 0x1);
	assert_int_equal(reach(*state, 0, frame_between(0, 1, 0)), 0x2);
	assert_int_equal(reach(*state, 0, frame_between(0, 0, 0)), 0);
}

static void a_station_that_moves_is_followed(void **state)
{
	reach(*state, 1, frame_between(1, BROADCAST, 0));
	reach(*state, 2, frame_between(1, BROADCAST, 0));
	assert_int_equal(reach(*state, 0, frame_between(0, 1, 0)), 0x4);
}

static void a_group_address_is_never_learned(void **state)
{
	struct frame odd = frame_between(1, 0, 0);

	memset(odd.from, BROADCAST, sizeof(odd.from));
	reach(*state, 1, odd);
	assert_int_equal(reach(*state, 0, frame_between(0, BROADCAST, 0)), 0x6);
}

static void a_detached_port_is_forgotten_and_can_be_taken_again(void **state)
{
	struct network *network = *state;

	reach(network, 1, frame_between(1, BROADCAST, 0));
	wire_detach(network->wire, 1);
	assert_int_equal(reach(network, 0, frame_between(0, 1, 0)), 0x4);
	assert_int_equal(wire_attach(network->wire, receive, NULL), 1);
	for (int port = PORTS; port < WIRE_MAX_PORTS; port++)
		assert_int_equal(wire_attach(network->wire, receive, NULL), port);
	assert_int_equal(wire_attach(network->wire, receive, NULL), -1);
}

static void a_good_network_keeps_every_frame_whole_and_in_order(void **state)
{
	const struct host *host = send_many(*state);

	assert_int_equal(host->count, MANY);
	for (uint32_t i = 0; i < MANY; i++) {
		struct frame sent = frame_between(0, 1, i);

		assert_memory_equal(&host->received[i], &sent, sizeof(sent));
	}
}

static void an_answer_waits_for_the_next_run(void **state)
{
	struct network *network = *state;

	network->hosts[0].echoes = network->hosts[1].echoes = true;
	send_frame(network, 0, frame_between(0, 1, 0));
	assert_int_equal(network->hosts[1].count, 0);
	for (int i = 0; i < 4; i++)
		assert_int_equal(wire_run(network->wire), 1);
	assert_int_equal(network->hosts[0].count, 2);
}

static void lost_frames_are_captured_and_counted(void **state)
{
	struct network *network = *state;

	set(network, "loss", "2.5%");
	assert_in_range(MANY - send_many(network)->count, 190, 310);
	assert_int_equal(wire_counters(network->wire)->lost, MANY - network->hosts[1].count);
	assert_int_equal(network->captured, MANY);
	set(network, "loss", "100");
	assert_int_equal(send_many(network)->count, 0);
}

static void duplicated_frames_arrive_twice(void **state)
{
	struct network *network = *state;
	const struct host *host = &network->hosts[1];
	size_t repeats = 0;

	set(network, "duplicate", "10");
	send_many(network);
	for (size_t i = 1; i < host->count; i++)
		repeats += host->received[i].serial == host->received[i - 1].serial;
	assert_in_range(repeats, 880, 1120);
	assert_int_equal(host->count, MANY + repeats);
	assert_int_equal(wire_counters(network->wire)->duplicated, repeats);
}

static void reordered_frames_are_overtaken_and_arrive_once(void **state)
{
	struct network *network = *state;
	const struct host *host = &network->hosts[1];
	bool seen[MANY] = { false };
	size_t inversions = 0;

	set(network, "reorder", "10");
	assert_int_equal(send_many(network)->count, MANY);
	for (size_t i = 0; i < MANY; i++) {
		assert_false(seen[host->received[i].serial]);
		seen[host->received[i].serial] = true;
		inversions += i && host->received[i].serial < host->received[i - 1].serial;
	}
	assert_in_range(wire_counters(network->wire)->reordered, 880, 1120);
	assert_in_range(inversions, 400, 600);
	assert_in_range(network->now, 1, 1000000);
}

static void corruption_flips_one_bit_after_the_header(void **state)
{
	set(*state, "corrupt", "100");

	const struct host *host = send_many(*state);

	assert_int_equal(host->count, MANY);
	for (uint32_t i = 0; i < MANY; i++) {
		struct frame sent = frame_between(0, 1, i);
		int flipped = 0;

		assert_memory_equal(&host->received[i], &sent, WIRE_MIN_FRAME);
		for (size_t at = 0; at < sizeof(sent); at++)
			flipped += __builtin_popcount(((const uint8_t *)&sent)[at] ^
						      ((const uint8_t *)&host->received[i])[at]);
		assert_int_equal(flipped, 1);
	}
}

static void a_delayed_frame_arrives_when_it_is_due(void **state)
{
	struct network *network = *state;

	set(network, "delay", "250");
	network->now = 1000;
	send_frame(network, 0, frame_between(0, 1, 0));
	assert_int_equal(wire_next_due(network->wire), 251000);
	network->now = 250999;
	assert_int_equal(wire_run(network->wire), 0);
	network->now++;
	assert_int_equal(wire_run(network->wire), 1);
}

static void a_partition_separates_its_two_sides_until_it_ends(void **state)
{
	set(*state, "partition", "0,2");
	assert_int_equal(reach(*state, 0, frame_between(0, BROADCAST, 0)), 0x4);
	assert_int_equal(reach(*state, 1, frame_between(1, BROADCAST, 0)), 0);
	set(*state, "partition", "none");
	assert_int_equal(reach(*state, 1, frame_between(1, BROADCAST, 0)), 0x5);
}

static uint64_t digest_with_seed(struct network *network, const char *seed)
{
	uint64_t digest = 0;

	set(network, "seed", seed);

	const struct host *host = send_many(network);

	for (size_t i = 0; i < host->count; i++)
		digest = digest * 31 + host->received[i].serial;
	return digest;
}

static void the_seed_decides_what_happens(void **state)
{
	set(*state, "loss", "5");
	set(*state, "reorder", "5");
	set(*state, "duplicate", "5");

	uint64_t first = digest_with_seed(*state, "7");

	assert_int_not_equal(digest_with_seed(*state, "18446744073709551615"), first);
	assert_int_equal(digest_with_seed(*state, "7"), first);
}

static void a_bad_value_is_refused_and_changes_nothing(void **state)
{
	static const char *const bad[][2] = {
		{ "loss", "101" },
		{ "loss", "100.1" },
		{ "loss", "50 " },
		{ "corrupt", "nan" },
		{ "delay", "60000001" },
		{ "delay", "5ms" },
		{ "partition", "1,64" },
		{ "partition", "1," },
		{ "partition", "1;2" },
		{ "jitter", "1" },
		{ "seed", "18446744073709551616" },
	};
	struct network *network = *state;

	for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
		assert_non_null(wire_set(network->wire, bad[i][0], bad[i][1]));
	for (const struct wire_setting *setting = wire_settings; setting->name; setting++) {
		assert_non_null(wire_set(network->wire, setting->name, ""));
		assert_non_null(wire_set(network->wire, setting->name, "-1"));
	}
	assert_int_equal(send_many(network)->count, MANY);
	assert_int_equal(network->now, 0);
}

static void what_does_not_fit_is_dropped_and_counted(void **state)
{
	static const uint8_t large[WIRE_MAX_FRAME + 1];
	struct network *network = *state;
	const struct wire_counters *counters = wire_counters(network->wire);

	wire_send(network->wire, 0, large, WIRE_MIN_FRAME - 1);
	wire_send(network->wire, 0, large, WIRE_MAX_FRAME + 1);
	assert_int_equal(counters->malformed, 2);
	assert_int_equal(wire_next_due(network->wire), WIRE_NEVER);
	for (size_t i = 0; i <= WIRE_MAX_QUEUED_BYTES / WIRE_MAX_FRAME; i++)
		wire_send(network->wire, 0, large, WIRE_MAX_FRAME);
	assert_in_range(counters->overflowed, 1, 4);
	wire_run(network->wire);
	assert_int_equal(reach(network, 0, frame_between(0, 1, 0)), 0x6);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_frame_is_flooded_until_its_destination_has_spoken),
		TEST(a_station_that_moves_is_followed),
		TEST(a_group_address_is_never_learned),
		TEST(a_detached_port_is_forgotten_and_can_be_taken_again),
		TEST(a_good_network_keeps_every_frame_whole_and_in_order),
		TEST(an_answer_waits_for_the_next_run),
		TEST(lost_frames_are_captured_and_counted),
		TEST(duplicated_frames_arrive_twice),
		TEST(reordered_frames_are_overtaken_and_arrive_once),
		TEST(corruption_flips_one_bit_after_the_header),
		TEST(a_delayed_frame_arrives_when_it_is_due),
		TEST(a_partition_separates_its_two_sides_until_it_ends),
		TEST(the_seed_decides_what_happens),
		TEST(a_bad_value_is_refused_and_changes_nothing),
		TEST(what_does_not_fit_is_dropped_and_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
