/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "port.h"

#define LSO (1u << 11)
#define INSERT_TAG (1u << 3)
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_ACK 0x10
#define TCP_CWR 0x80

struct sender {
	struct host *host;
	struct port port;
	struct queue sq;
};

static struct sender open_sender(struct host *host)
{
	struct sender sender = { .host = host, .port = open_port(host, 0) };

	sender.sq = open_queue(&sender.port, SQ);
	return sender;
}

/* Writes the flow's frame to memory, and asks for the offloads that it was built for. */
static struct request request_for(const struct sender *sender, struct flow flow,
				  enum checksums checksums)
{
	flow.checksums = checksums;

	size_t bytes = build_frame(&flow, at(sender->host, sender->port.memory));
	struct request request = send_request(&sender->port, &sender->sq, bytes);

	if (checksums == COMPLETE)
		return request;
	request.oob[0] |= FILL_IP_CHECKSUM | (is_ipv6(&flow) ? IS_IPV6 : IS_IPV4);
	request.oob[0] |= flow.protocol == IPPROTO_TCP ? FILL_TCP_CHECKSUM : FILL_UDP_CHECKSUM;
	request.oob[1] |= flow.protocol == IPPROTO_TCP ? transport_offset(&flow) : 0;
	return request;
}

static struct request lso_request(const struct sender *sender, struct flow flow, uint32_t mss)
{
	struct request request = request_for(sender, flow, FOR_LSO);

	request.header[0] = header_bytes(&flow) << 24;
	request.header[1] = LSO | mss << 16;
	request.sges[0].bytes = header_bytes(&flow);
	request.sges[1] = (struct buffer){ sender->port.memory + header_bytes(&flow),
					   sender->port.mr.id, flow.payload_bytes };
	request.sge_count = 2;
	return request;
}

static void make_long(struct request *request)
{
	request->oob[0] |= LONG_FORM;
	request->oob_bytes = 24;
}

static void expect_outcome(struct sender *sender, const struct request *request, enum cqe_type type)
{
	sender->host->sent_count = 0;
	submit(&sender->sq, request);
	expect_cqe(&sender->sq, type);
	assert_int_equal(sender->host->sent_count > 0, type == SENT);
}

/* A tag of 0 is none. */
static void expect_frame(const struct frame *frame, struct flow flow, uint16_t tag)
{
	uint8_t expected[MODEL_MAX_FRAME_BYTES];
	size_t bytes = build_frame(&flow, expected);

	if (tag)
		bytes = insert_tag(expected, bytes, tag);
	assert_int_equal(frame->bytes, bytes);
	assert_memory_equal(frame->data, expected, bytes);
}

static void a_frame_is_gathered_from_any_number_of_sges_across_the_rings_end(void **state)
{
	struct sender sender = open_sender(*state);
	struct flow flow = ipv4_flow(sender.host, IPPROTO_UDP, 200);

	for (unsigned int sges = 1; sges <= 31; sges++) {
		struct request request = request_for(&sender, flow, COMPLETE);
		struct buffer rest = request.sges[0];

		for (request.sge_count = 0; request.sge_count < sges - 1; rest.address += 5) {
			request.sges[request.sge_count++] =
				(struct buffer){ rest.address, rest.key, 5 };
			rest.bytes -= 5;
		}
		request.sges[request.sge_count++] = rest;
		expect_outcome(&sender, &request, SENT);
		expect_frame(sender.host->sent, flow, 0);
	}
	assert_true(sender.sq.wq.position > 2 * PAGE);
}

static void each_port_sends_on_its_own_wire(void **state)
{
	struct sender sender = { .host = *state, .port = open_port(*state, 1) };

	sender.sq = open_queue(&sender.port, SQ);

	struct request request = send_request(&sender.port, &sender.sq, 60);

	expect_outcome(&sender, &request, SENT);
	assert_int_equal(sender.host->sent->port, 1);
}

static void checksums_are_filled_in_for_each_protocol(void **state)
{
	struct sender sender = open_sender(*state);
	struct flow flows[] = {
		ipv4_flow(sender.host, IPPROTO_TCP, 101),  ipv4_flow(sender.host, IPPROTO_UDP, 0),
		ipv6_flow(sender.host, IPPROTO_TCP, 1400), ipv6_flow(sender.host, IPPROTO_UDP, 33),
		ipv6_flow(sender.host, IPPROTO_UDP, 7),
	};

	flows[4].has_extension = true;
	for (size_t i = 0; i < COUNT_OF(flows); i++) {
		struct request request = request_for(&sender, flows[i], FOR_OFFLOAD);

		expect_outcome(&sender, &request, SENT);
		expect_frame(sender.host->sent, flows[i], 0);
	}
}

static void a_udp_checksum_of_zero_is_sent_as_all_ones(void **state)
{
	struct sender sender = open_sender(*state);
	struct flow flow = ipv4_flow(sender.host, IPPROTO_UDP, 0);
	uint8_t frame[64];

	/* A port that equals the checksum without it makes the sum come to nothing. */
	flow.source_port = 0;
	build_frame(&flow, frame);
	flow.source_port = get_be16(frame + 40);

	struct request request = request_for(&sender, flow, FOR_OFFLOAD);

	expect_outcome(&sender, &request, SENT);
	assert_int_equal(get_be16(sender.host->sent->data + 40), 0xffff);
}

static void a_large_send_is_cut_into_tagged_tcp_segments(void **state)
{
	struct sender sender = open_sender(*state);
	const uint32_t mss = 1000, payload_bytes = 70001, segments = 71;
	struct flow flows[] = { ipv4_flow(sender.host, IPPROTO_TCP, payload_bytes),
				ipv6_flow(sender.host, IPPROTO_TCP, payload_bytes) };

	for (struct flow *flow = flows; flow < flows + COUNT_OF(flows); flow++) {
		flow->sequence = 0xffff0000; /* wraps within the send */
		flow->ip_id = 0xfff0;
		flow->tcp_flags = TCP_ACK | TCP_CWR | TCP_PSH | TCP_FIN;

		struct request request = lso_request(&sender, *flow, mss);

		make_long(&request);
		request.oob[2] = INSERT_TAG | 7 << 20;
		expect_outcome(&sender, &request, SENT);
		expect_no_cqe(&sender.sq);
		assert_int_equal(sender.host->sent_count, segments);
		for (uint32_t i = 0; i < segments; i++) {
			bool is_last = i == segments - 1;

			flow->payload_bytes = is_last ? payload_bytes % mss : mss;
			flow->tcp_flags =
				TCP_ACK | (i ? 0 : TCP_CWR) | (is_last ? TCP_PSH | TCP_FIN : 0);
			expect_frame(&sender.host->sent[i], *flow, 7);
			flow->sequence += mss;
			flow->ip_id++;
		}
	}
	assert_int_equal(counter(sender.host, "eth_tx_lso_wqes"), 2);
}

static void a_malformed_large_send_disables_the_queue(void **state)
{
	static const struct {
		uint32_t header[2], oob, frame_byte; /* bits to flip, and a byte to set */
		const char *words;
	} faults[] = {
		{ .header = { 1 << 24 }, .words = "header length" },
		{ .header = { 0, 100 << 16 }, .words = "impossible MSS" },
		{ .oob = FILL_TCP_CHECKSUM, .words = "without the IP and TCP checksums" },
		{ .oob = IS_IPV6, .words = "IP version" },
		{ .frame_byte = 17, .words = "not 0" },
		{ .frame_byte = 46, .words = "exactly the headers" },
	};

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		struct sender sender = open_sender(*state);
		struct flow flow = ipv4_flow(sender.host, IPPROTO_TCP, 300);
		struct request request = lso_request(&sender, flow, 100);

		request.header[0] ^= faults[i].header[0];
		request.header[1] ^= faults[i].header[1];
		request.oob[0] ^= faults[i].oob;
		*at(sender.host, sender.port.memory + faults[i].frame_byte) = 0x60;
		expect_outcome(&sender, &request, QUEUE_ERROR);
		expect_report(sender.host, "bad-wqe", faults[i].words);
		request = request_for(&sender, flow, COMPLETE);
		submit(&sender.sq, &request);
		expect_no_cqe(&sender.sq);
	}
}

static void a_tag_is_inserted_with_its_priority(void **state)
{
	struct sender sender = open_sender(*state);
	struct flow flow = ipv4_flow(sender.host, IPPROTO_TCP, 10);
	struct request request = request_for(&sender, flow, FOR_OFFLOAD);

	make_long(&request);
	request.oob[2] = INSERT_TAG | 5 << 16 | 1 << 19 | 0xabcu << 20;
	expect_outcome(&sender, &request, SENT);
	expect_frame(sender.host->sent, flow, 5 << 13 | 1 << 12 | 0xabc);
}

static void the_long_form_takes_its_vport_offset_from_the_long_field(void **state)
{
	struct sender sender = open_sender(*state);
	struct request request = send_request(&sender.port, &sender.sq, 60);

	make_long(&request);
	expect_outcome(&sender, &request, WRONG_VPORT);
	expect_report(sender.host, "bad-wqe", "tx_vp_offset");
	request.oob[3] = sender.port.offset << 16;
	expect_outcome(&sender, &request, SENT);
}

static void a_wrong_descriptor_is_dropped_and_the_queue_runs_on(void **state)
{
	static const struct {
		uint32_t flipped[2];
		enum cqe_type type;
		const char *words;
	} faults[] = {
		{ { LONG_FORM }, INVALID_OOB, "format" },
		{ { 1 << 8 }, INVALID_OOB, "another CQ" },
		{ { 0, 1 << 10 }, INVALID_OOB, "another SQ" },
		{ { 0, 1 << 24 }, WRONG_VPORT, "tx_vp_offset" },
		{ { IS_IPV4 | IS_IPV6 }, INVALID_OOB, "IP version" },
		{ { FILL_UDP_CHECKSUM }, INVALID_OOB, "not UDP" },
		{ { 0, 4 }, INVALID_OOB, "transport offset" },
	};
	struct sender sender = open_sender(*state);
	const struct request good =
		request_for(&sender, ipv4_flow(sender.host, IPPROTO_TCP, 10), FOR_OFFLOAD);

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		struct request bad = good;

		bad.oob[0] ^= faults[i].flipped[0] | SUPPRESS_CQE;
		bad.oob[1] ^= faults[i].flipped[1];
		expect_outcome(&sender, &bad, faults[i].type);
		expect_report(sender.host, "bad-wqe", faults[i].words);
		expect_outcome(&sender, &good, SENT);
	}
}

static void a_suppressed_send_has_no_cqe(void **state)
{
	struct sender sender = open_sender(*state);
	struct request request = send_request(&sender.port, &sender.sq, 60);

	request.oob[0] |= SUPPRESS_CQE;
	submit(&sender.sq, &request);
	expect_no_cqe(&sender.sq);
	assert_int_equal(sender.host->sent_count, 1);
	request.oob[0] &= ~SUPPRESS_CQE;
	submit(&sender.sq, &request);
	assert_int_equal(get_le32(expect_cqe(&sender.sq, SENT) + 8) >> 5, 1);
}

static void frames_go_up_to_the_jumbo_limit_and_are_counted(void **state)
{
	static const struct {
		uint32_t bytes;
		enum cqe_type type;
	} sizes[] = { { 13, BAD_HEADERS }, { 14, SENT }, { 9018, SENT }, { 9019, TOO_LONG } };
	struct sender sender = open_sender(*state);

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		struct request request = send_request(&sender.port, &sender.sq, sizes[i].bytes);

		expect_outcome(&sender, &request, sizes[i].type);
	}
	RUN(sender.host, QUERY_STATISTICS, WIDE(0x7ffffff));
	assert_int_equal(get_le64(sender.host->response + 144), 1);
	assert_int_equal(get_le64(sender.host->response + 160), 14 + 9018);
	assert_int_equal(get_le64(sender.host->response + 168), 2);
}

static void a_foreign_source_address_is_dropped_if_the_port_checks(void **state)
{
	struct sender sender = open_sender(*state);
	struct flow flow = ipv4_flow(sender.host, IPPROTO_UDP, 20);
	struct request request = request_for(&sender, flow, COMPLETE);

	expect_outcome(&sender, &request, SENT);
	flow.mac = sender.host->mac[1];
	request = request_for(&sender, flow, COMPLETE);
	expect_outcome(&sender, &request, WRONG_SOURCE);
}

static void a_send_completes_but_goes_nowhere_while_the_link_is_down(void **state)
{
	struct sender sender = open_sender(*state);
	struct request request = send_request(&sender.port, &sender.sq, 60);

	model_set_link(sender.host->model, false);
	submit(&sender.sq, &request);
	expect_cqe(&sender.sq, SENT);
	assert_int_equal(sender.host->sent_count, 0);
	model_set_link(sender.host->model, true);
	expect_outcome(&sender, &request, SENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_frame_is_gathered_from_any_number_of_sges_across_the_rings_end),
		HOST_TEST(each_port_sends_on_its_own_wire),
		HOST_TEST(checksums_are_filled_in_for_each_protocol),
		HOST_TEST(a_udp_checksum_of_zero_is_sent_as_all_ones),
		HOST_TEST(a_large_send_is_cut_into_tagged_tcp_segments),
		HOST_TEST(a_malformed_large_send_disables_the_queue),
		HOST_TEST(a_tag_is_inserted_with_its_priority),
		HOST_TEST_WITH(the_long_form_takes_its_vport_offset_from_the_long_field,
			       "vport-offset=300"),
		HOST_TEST_WITH(the_long_form_takes_its_vport_offset_from_the_long_field,
			       "small-vport-field=long"),
		HOST_TEST(a_wrong_descriptor_is_dropped_and_the_queue_runs_on),
		HOST_TEST(a_suppressed_send_has_no_cqe),
		HOST_TEST(frames_go_up_to_the_jumbo_limit_and_are_counted),
		HOST_TEST_WITH(a_foreign_source_address_is_dropped_if_the_port_checks,
			       "source-check=yes"),
		HOST_TEST(a_send_completes_but_goes_nowhere_while_the_link_is_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
