// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Random scripts for a bad device, and bad frames. They are the fuzzers' seeds too. */
#include "forgery/script.h"
#include "seed.h"
#include "support/frames.h"

#define SCRIPTS 100
#define SCRIPT_BYTES 1000

static struct script random_script(uint64_t seed)
{
	static uint8_t bytes[SCRIPT_BYTES];

	fill_randomly(bytes, sizeof(bytes), seed);
	save_seed(bytes, sizeof(bytes));
	return (struct script){ bytes, sizeof(bytes) };
}

static void forged_rdma_cqes_give_no_false_success_and_lose_no_request(void **state)
{
	const struct endpoint *stage = set_rdma_stage();
	unsigned int successes = 0;

	for (uint64_t seed = 1; seed <= SCRIPTS; seed++)
		successes += play_rdma_script(stage, random_script(seed));
	assert_true(successes > SCRIPTS);
}

static void forged_ethernet_cqes_give_no_false_success_and_lose_no_request(void **state)
{
	const struct raw_port *stage = set_ethernet_stage();
	unsigned int successes = 0;

	for (uint64_t seed = 1; seed <= SCRIPTS; seed++)
		successes += play_ethernet_script(stage, random_script(seed));
	assert_true(successes > SCRIPTS);
}

static bool parses(const uint8_t *bytes, size_t length)
{
	uint8_t *exact = memcpy(malloc(length), bytes, length);
	bool taken = check_packet_parser(exact, length);

	free(exact);
	return taken;
}

static void a_packet_header_that_is_cut_short_or_changed_is_never_read_past(void **state)
{
	for (unsigned int kind = 0; kind < 8; kind++) {
		struct frame frame = make_frame(.ipv6 = kind & 1, .vlan = kind & 2,
						.protocol = kind & 4 ? IPPROTO_UDP : IPPROTO_TCP);

		save_seed(frame.bytes, frame.length);
		for (size_t length = 1; length <= frame.length; length++)
			assert_int_equal(parses(frame.bytes, length),
					 length >= frame.payload_offset);
		for (size_t at = 0; at < frame.payload_offset; at++) {
			for (unsigned int i = 0; i <= UINT8_MAX; i++) {
				frame.bytes[at]++;
				parses(frame.bytes, frame.payload_offset);
			}
		}
	}
}

static void a_chain_of_ipv6_extension_headers_is_never_read_past(void **state)
{
	const size_t next_header_at = 6, unit = 8;
	struct frame frame = make_frame(.ipv6 = true);
	size_t headers = frame.transport_offset + 4 * unit;

	/* Zeros are hop-by-hop headers of one unit, each of which announces another. */
	frame.bytes[frame.ip_offset + next_header_at] = IPPROTO_HOPOPTS;
	memset(frame.bytes + frame.transport_offset, 0, 4 * unit);
	frame.bytes[headers - 2 * unit] = IPPROTO_UDP;
	save_seed(frame.bytes, frame.length);
	for (size_t length = 1; length <= frame.length; length++)
		assert_int_equal(parses(frame.bytes, length), length >= headers);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(forged_rdma_cqes_give_no_false_success_and_lose_no_request),
		TEST(forged_ethernet_cqes_give_no_false_success_and_lose_no_request),
		TEST(a_packet_header_that_is_cut_short_or_changed_is_never_read_past),
		TEST(a_chain_of_ipv6_extension_headers_is_never_read_past),
	};

	return RUN(tests, argv);
}
