/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "port.h"

#define QUEUES 4
#define BUFFER_BYTES 10240
#define BUFFERS 16

#define VLAN_PRESENT (1u << 12)
#define IP_GOOD (1u << 25)
#define IP_BAD (1u << 26)
#define TCP_GOOD (1u << 27)
#define TCP_BAD (1u << 28)
#define UDP_GOOD (1u << 29)
#define UDP_BAD (1u << 30)

enum hash_type {
	HASH_IPV4 = 1 << 0,
	HASH_TCP_IPV4 = 1 << 1,
	HASH_IPV6 = 1 << 3,
	HASH_UDP_IPV6_EXTENDED = 1 << 8,
};

/* The key and the results of Microsoft's "Verifying the RSS Hash Calculation". */
static const uint8_t published_key[40] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3,
	0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb, 0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3,
	0x80, 0x30, 0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static const struct vector {
	const char *source, *destination;
	uint16_t source_port, destination_port;
	uint32_t of_addresses, with_ports;
} vectors[] = {
	{ "66.9.149.187", "161.142.100.80", 2794, 1766, 0x323e8fc2, 0x51ccc178 },
	{ "199.92.111.2", "65.69.140.83", 14230, 4739, 0xd718262a, 0xc626b0ea },
	{ "24.19.198.95", "12.22.207.184", 12898, 38024, 0xd2d0a5de, 0x5c2b394a },
	{ "38.27.205.30", "209.142.163.6", 48228, 2217, 0x82989176, 0xafc7327f },
	{ "153.39.163.191", "202.188.127.2", 44251, 1303, 0x5d1809c5, 0x10e828a2 },
	{ "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", 2794, 1766, 0x2cc18cd5, 0x40207d3d },
	{ "3ffe:501:8::260:97ff:fe40:efab", "ff02::1", 14230, 4739, 0x0f0c461c, 0xdde51bbf },
	{ "3ffe:1900:4545:3:200:f8ff:fe21:67cf", "fe80::200:f8ff:fe21:67cf", 44251, 38024,
	  0x4b61e985, 0x02d1feef },
};

struct receiver {
	struct host *host;
	struct port port;
	struct queue rqs[QUEUES];
	uint8_t frame[MODEL_MAX_FRAME_BYTES];
	size_t frame_bytes;
};

/* Every queue gets the same `buffers` buffers. */
static struct receiver open_receiver(struct host *host, struct steering steering, uint32_t buffers)
{
	struct receiver receiver = { .host = host, .port = open_port(host, 0) };

	steering.queues = receiver.rqs;
	steering.queue_count = MAX(steering.queue_count, 1);
	steering.key = published_key;
	for (size_t i = 0; i < steering.queue_count; i++) {
		receiver.rqs[i] = open_queue(&receiver.port, RQ);
		for (uint32_t j = 0; j < buffers; j++)
			give_buffer(&receiver.port, &receiver.rqs[i], j * BUFFER_BYTES,
				    BUFFER_BYTES);
	}
	steer(&receiver.port, steering);
	return receiver;
}

static struct receiver plain_receiver(struct host *host, uint32_t buffers)
{
	return open_receiver(host, (struct steering){ 0 }, buffers);
}

static void prepare(struct receiver *receiver, struct flow flow)
{
	receiver->frame_bytes = build_frame(&flow, receiver->frame);
}

static void arrive(struct receiver *receiver)
{
	model_receive(receiver->host->model, 0, receiver->frame, receiver->frame_bytes);
}

static const uint8_t *receive(struct receiver *receiver, size_t queue, enum cqe_type type)
{
	arrive(receiver);
	settle(receiver->host);
	return expect_cqe(&receiver->rqs[queue], type);
}

static void expect_nothing(struct receiver *receiver)
{
	arrive(receiver);
	settle(receiver->host);
	expect_no_cqe(receiver->rqs);
}

static struct flow flow_of(const struct host *host, const struct vector *vector, uint8_t protocol)
{
	struct flow flow = ipv4_flow(host, protocol, 10);

	flow.source = vector->source;
	flow.destination = vector->destination;
	flow.source_port = vector->source_port;
	flow.destination_port = vector->destination_port;
	return flow;
}

static void expect_hash(struct receiver *receiver, uint32_t type, uint32_t hash)
{
	const uint8_t *cqe = receive(receiver, hash % QUEUES, RECEIVED);

	assert_int_equal(bits(get_le32(cqe + 4), 24, 16), type);
	assert_int_equal(get_le32(cqe + 16), hash);
}

static void the_published_toeplitz_vectors_pick_the_queue(void **state)
{
	struct receiver receiver =
		open_receiver(*state, (struct steering){ .queue_count = QUEUES }, BUFFERS);

	for (const struct vector *vector = vectors; vector < vectors + COUNT_OF(vectors);
	     vector++) {
		struct flow flow = flow_of(receiver.host, vector, IPPROTO_ICMP);
		uint32_t type = is_ipv6(&flow) ? HASH_IPV6 : HASH_IPV4;

		prepare(&receiver, flow);
		expect_hash(&receiver, type, vector->of_addresses);
		prepare(&receiver, flow_of(receiver.host, vector, IPPROTO_TCP));
		expect_hash(&receiver, type << 1, vector->with_ports);
		prepare(&receiver, flow_of(receiver.host, vector, IPPROTO_UDP));
		expect_hash(&receiver, type << 2, vector->with_ports);
	}
}

static void fragments_extensions_and_other_protocols_are_hashed_by_what_they_show(void **state)
{
	struct receiver receiver =
		open_receiver(*state, (struct steering){ .queue_count = QUEUES }, BUFFERS);
	struct flow extended = flow_of(receiver.host, &vectors[5], IPPROTO_UDP);

	extended.has_extension = true;
	prepare(&receiver, extended);
	expect_hash(&receiver, HASH_UDP_IPV6_EXTENDED, vectors[5].with_ports);
	prepare(&receiver, flow_of(receiver.host, vectors, IPPROTO_UDP));
	receiver.frame[20] = 0x20; /* more fragments */
	expect_hash(&receiver, HASH_IPV4, vectors->of_addresses);
	put_be16(receiver.frame + 12, 0x0806);
	expect_hash(&receiver, 0, 0);
}

static void only_the_hash_types_asked_for_are_used(void **state)
{
	const struct steering steering = { .queue_count = QUEUES,
					   .hash_types = HASH_IPV4 | HASH_TCP_IPV4 };
	struct receiver receiver = open_receiver(*state, steering, BUFFERS);

	prepare(&receiver, flow_of(receiver.host, vectors, IPPROTO_UDP));
	expect_hash(&receiver, HASH_IPV4, vectors->of_addresses);
	prepare(&receiver, flow_of(receiver.host, &vectors[5], IPPROTO_TCP));
	expect_hash(&receiver, 0, 0);
}

static void a_jumbo_frame_is_scattered_over_the_sges(void **state)
{
	struct receiver receiver = plain_receiver(*state, 0);
	const uint64_t memory = receiver.port.memory;
	const uint32_t key = receiver.port.mr.id;
	const struct request request = {
		.sges = { { memory + 20000, key, 14 }, { 1, 0, 0 }, { memory + 1, key, 9000 } },
		.sge_count = 3,
	};

	post(receiver.host, &receiver.rqs->wq, &request);
	ring_doorbell(receiver.host, RQ_DOORBELL, receiver.rqs->wq.id, receiver.rqs->wq.position);
	prepare(&receiver, ipv4_flow(receiver.host, IPPROTO_UDP, 9000 - 28));
	assert_int_equal(get_le16(receive(&receiver, 0, RECEIVED) + 8), 9014);
	assert_memory_equal(at(receiver.host, memory + 20000), receiver.frame, 14);
	assert_memory_equal(at(receiver.host, memory + 1), receiver.frame + 14, 9000);
}

static void checksums_are_judged(void **state)
{
	struct receiver receiver = plain_receiver(*state, BUFFERS);
	const struct flow tcp = ipv4_flow(receiver.host, IPPROTO_TCP, 11);
	const struct flow udp = ipv6_flow(receiver.host, IPPROTO_UDP, 11);
	const struct {
		const struct flow *flow;
		size_t damaged_byte;
		uint32_t flags;
	} cases[] = {
		{ &tcp, 6, IP_GOOD | TCP_GOOD }, { &tcp, 22, IP_BAD | TCP_GOOD },
		{ &tcp, 64, IP_GOOD | TCP_BAD }, { &udp, 6, UDP_GOOD },
		{ &udp, 30, UDP_BAD },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		prepare(&receiver, *cases[i].flow);
		receiver.frame[cases[i].damaged_byte] ^= 4;
		/* Padding is no part of any sum. */
		receiver.frame[receiver.frame_bytes++] = 0xee;
		assert_int_equal(get_le32(receive(&receiver, 0, RECEIVED) + 4), cases[i].flags);
	}
}

static void a_tag_is_stripped_and_its_id_reported(void **state)
{
	struct receiver receiver = plain_receiver(*state, 1);
	struct flow flow = ipv4_flow(receiver.host, IPPROTO_UDP, 30);

	prepare(&receiver, flow);
	receiver.frame_bytes = insert_tag(receiver.frame, receiver.frame_bytes, 0xe123);

	const uint8_t *cqe = receive(&receiver, 0, RECEIVED);

	prepare(&receiver, flow);
	assert_int_equal(get_le32(cqe + 4), VLAN_PRESENT | 0x123 | IP_GOOD | UDP_GOOD);
	assert_int_equal(get_le16(cqe + 8), receiver.frame_bytes);
	assert_memory_equal(at(receiver.host, receiver.port.memory), receiver.frame,
			    receiver.frame_bytes);
}

static void only_the_outer_tag_is_stripped_and_the_packet_is_still_judged(void **state)
{
	struct receiver receiver = plain_receiver(*state, 1);

	prepare(&receiver, ipv4_flow(receiver.host, IPPROTO_TCP, 30));
	for (uint16_t tag = 1; tag <= 2; tag++)
		receiver.frame_bytes = insert_tag(receiver.frame, receiver.frame_bytes, tag);
	assert_int_equal(get_le32(receive(&receiver, 0, RECEIVED) + 4),
			 VLAN_PRESENT | 2 | IP_GOOD | TCP_GOOD);
	assert_int_equal(get_be32(at(receiver.host, receiver.port.memory + 12)), 0x81000001);
}

static void a_receive_wqe_with_a_long_oob_stops_its_queue(void **state)
{
	struct receiver receiver = plain_receiver(*state, 0);

	post(receiver.host, &receiver.rqs->wq,
	     &(struct request){ .oob_bytes = 24, .sge_count = 1 });
	give_buffer(&receiver.port, receiver.rqs, 0, PAGE);
	prepare(&receiver, ipv4_flow(receiver.host, IPPROTO_UDP, 30));
	expect_nothing(&receiver);
	expect_report(receiver.host, "bad-wqe", "long OOB");
	expect_nothing(&receiver);
}

/* Frames of 100 bytes, 101 and so on. */
static void arrive_in_a_burst(struct receiver *receiver, uint8_t protocol, size_t frames)
{
	for (size_t i = 0; i < frames; i++) {
		struct flow flow = ipv4_flow(receiver->host, protocol, 0);

		flow.payload_bytes = 100 + i - header_bytes(&flow);
		prepare(receiver, flow);
		arrive(receiver);
	}
}

static void a_burst_shares_cqes_of_four_while_its_flags_agree(void **state)
{
	struct receiver receiver =
		open_receiver(*state, (struct steering){ .packets_per_cqe = 4 }, BUFFERS);
	static const uint16_t lengths[2][4] = { { 100, 101, 102, 103 }, { 104, 105 } };

	arrive_in_a_burst(&receiver, IPPROTO_UDP, 6);
	arrive_in_a_burst(&receiver, IPPROTO_TCP, 1);
	settle(receiver.host);
	for (size_t i = 0; i < 2; i++) {
		const uint8_t *cqe = expect_cqe(receiver.rqs, RECEIVED_FOUR);

		assert_int_equal(get_le32(cqe + 56), i * 4 * 32);
		for (size_t k = 0; k < 4; k++)
			assert_int_equal(get_le16(cqe + 8 + 12 * k), lengths[i][k]);
	}
	expect_cqe(receiver.rqs, RECEIVED);
	assert_memory_equal(at(receiver.host, receiver.port.memory + 6 * BUFFER_BYTES),
			    receiver.frame, 100);
}

static void eight_packets_share_a_cqe_on_request(void **state)
{
	const struct steering steering = { .packets_per_cqe = 8, .hash_types = HASH_IPV4 };
	struct receiver receiver = open_receiver(*state, steering, BUFFERS);

	arrive_in_a_burst(&receiver, IPPROTO_UDP, 8);
	settle(receiver.host);

	const uint8_t *cqe = expect_cqe(receiver.rqs, RECEIVED_EIGHT);

	for (size_t k = 0; k < 8; k++)
		assert_int_equal(get_le16(cqe + 12 + k / 2 * 12 + k % 2 * 2), 100 + k);
}

static void coalescing_can_be_switched_off(void **state)
{
	struct receiver receiver =
		open_receiver(*state, (struct steering){ .packets_per_cqe = 4 }, BUFFERS);

	arrive_in_a_burst(&receiver, IPPROTO_UDP, 2);
	settle(receiver.host);
	expect_cqe(receiver.rqs, RECEIVED);
	expect_cqe(receiver.rqs, RECEIVED);
}

static void a_frame_too_long_for_its_buffer_takes_it_and_stays_inside(void **state)
{
	struct receiver receiver = plain_receiver(*state, 0);

	prepare(&receiver, ipv4_flow(receiver.host, IPPROTO_UDP, 100));
	give_buffer(&receiver.port, receiver.rqs, 0, receiver.frame_bytes - 1);
	give_buffer(&receiver.port, receiver.rqs, PAGE, receiver.frame_bytes);
	receive(&receiver, 0, TRUNCATED);
	assert_int_equal(*at(receiver.host, receiver.port.memory + receiver.frame_bytes - 1), 0);
	assert_int_equal(get_le32(receive(&receiver, 0, RECEIVED) + 56), 32);
}

static void a_port_takes_its_own_address_and_groups_and_counts_them(void **state)
{
	struct receiver receiver = plain_receiver(*state, 3);

	prepare(&receiver, ipv4_flow(receiver.host, IPPROTO_UDP, 58));
	receive(&receiver, 0, RECEIVED);
	receiver.frame[5] ^= 0x40;
	expect_nothing(&receiver);
	receiver.frame[0] = 1;
	receive(&receiver, 0, RECEIVED);
	memset(receiver.frame, 0xff, MODEL_MAC_BYTES);
	receive(&receiver, 0, RECEIVED);
	expect_nothing(&receiver);
	RUN(receiver.host, QUERY_STATISTICS, WIDE(0x1ff));

	/* Which were asked for; no WQE; port disabled; bytes; three kinds of packets and bytes. */
	static const uint64_t expected[] = { 0x1ff, 1, 0, 300, 1, 100, 1, 100, 1, 100 };

	assert_memory_equal(receiver.host->response, expected, sizeof(expected));
}

static void nothing_arrives_without_a_link_a_running_port_or_a_queue(void **state)
{
	struct receiver receiver = plain_receiver(*state, BUFFERS);
	struct host *host = receiver.host;
	uint8_t request[80] = { 0 };

	prepare(&receiver, ipv4_flow(host, IPPROTO_UDP, 30));
	model_set_link(host->model, false);
	expect_nothing(&receiver);
	model_set_link(host->model, true);
	receive(&receiver, 0, RECEIVED);

	put_le64(request, receiver.port.handle);
	assert_int_equal(execute(host, CONFIGURE_RX, 2, request, sizeof(request)), 0);
	expect_nothing(&receiver);
	RUN(host, FENCE_RQ, WIDE(receiver.rqs->handle));
	expect_cqe(receiver.rqs, FENCED);

	steer(&receiver.port, (struct steering){ .queues = receiver.rqs, .queue_count = 1 });
	RUN(host, DESTROY_ETHERNET_QUEUE, RQ, 0, WIDE(receiver.rqs->handle));
	expect_nothing(&receiver);
	assert_int_equal(counter(host, "eth_rx_port_disabled"), 2);
}

static void a_flood_is_dropped_past_a_bound(void **state)
{
	struct receiver receiver = plain_receiver(*state, 0);

	prepare(&receiver, ipv4_flow(receiver.host, IPPROTO_UDP, 0));
	for (int i = 0; i < 20000; i++)
		arrive(&receiver);
	assert_int_equal(counter(receiver.host, "wire_rx_drops"), 20000 - 16384);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(the_published_toeplitz_vectors_pick_the_queue),
		HOST_TEST(fragments_extensions_and_other_protocols_are_hashed_by_what_they_show),
		HOST_TEST(only_the_hash_types_asked_for_are_used),
		HOST_TEST(a_jumbo_frame_is_scattered_over_the_sges),
		HOST_TEST(checksums_are_judged),
		HOST_TEST(a_tag_is_stripped_and_its_id_reported),
		HOST_TEST(only_the_outer_tag_is_stripped_and_the_packet_is_still_judged),
		HOST_TEST(a_receive_wqe_with_a_long_oob_stops_its_queue),
		HOST_TEST(a_burst_shares_cqes_of_four_while_its_flags_agree),
		HOST_TEST(eight_packets_share_a_cqe_on_request),
		HOST_TEST_WITH(coalescing_can_be_switched_off, "receive-coalescing=never"),
		HOST_TEST(a_frame_too_long_for_its_buffer_takes_it_and_stays_inside),
		HOST_TEST(a_port_takes_its_own_address_and_groups_and_counts_them),
		HOST_TEST(nothing_arrives_without_a_link_a_running_port_or_a_queue),
		HOST_TEST(a_flood_is_dropped_past_a_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
