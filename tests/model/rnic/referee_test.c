/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A driver that breaks a rule of the RNIC is reported. One that only looks odd is not. */
#include "rig.h"

static void expect_client_report(struct rig *rig, const char *rule, const char *words)
{
	expect_report(rig->adapters[0].host, rule, words);
}

static void a_wrong_field_is_reported_and_stops_the_qp(void **state)
{
	static const struct {
		uint32_t header[2], oob[8]; /* bits to flip */
		uint16_t code;
		const char *rule, *words;
	} faults[] = {
		{ .oob[0] = 1 << 8, .code = 0x211, "wrong-psn", "has PSN 0xffffff, not 0xfffffe" },
		{ .oob[1] = 3, .code = 0x211, "wrong-ssn", "has SSN 0x2, not 0x1" },
		{ .oob[0] = 8, .code = 0x215, "bad-wqe", "an operation" },
		{ .header[0] = 1 << 5, .code = 0x215, "bad-wqe", "a format" },
		{ .oob[0] = WRITE_IMMEDIATE ^ WRITE, .code = 0x210, "bad-wqe", "OOB size" },
		{ .header[0] = 1, .code = 0x210, "bad-wqe", "padding" },
		{ .header[1] = 1 << 30, .code = 0x211, "bad-wqe", "sequence check" },
		{ .header[1] = 1 << 16, .code = 0x217, "bad-wqe", "path MTU" },
		{ .oob[5] = 1, .code = 0x216, "bad-wqe", "total length" },
		{ .header[1] = 1u << 31, .code = 0x201, "bad-wqe", "inline" },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		struct request request =
			send_request(&rig->client, WORK(WRITE_IMMEDIATE, .bytes = 8));

		for (size_t word = 0; word < COUNT_OF(request.header); word++)
			request.header[word] ^= faults[i].header[word];
		for (size_t word = 0; word < COUNT_OF(request.oob); word++)
			request.oob[word] ^= faults[i].oob[word];
		submit(&rig->client, &request, 8);
		expect_client_report(rig, faults[i].rule, faults[i].words);
		expect_error(&rig->client, &rig->client.sq, faults[i].code, FIRST_PSN);
		connect_qps(&rig->client, &rig->server);
	}
	assert_int_equal(rig->adapters[0].host->sent_count, 0);
}

static void a_message_past_16_mib_is_reported(void **state)
{
	struct rig *rig = *state;

	POST(&rig->client, SEND, .bytes = (16 << 20) + 1);
	expect_client_report(rig, "bad-wqe", "16 MiB");
}

static void half_of_all_psns_outstanding_is_reported(void **state)
{
	struct rig *rig = *state;

	rig->client.sq = allocate_ring(rig->adapters[0].host, 17 * PAGE);
	rig->client.sq.bytes = 16 * PAGE;
	create_qp(&rig->client, &rig->adapters[0], false);
	connect_qps(&rig->client, &rig->server);
	for (unsigned int i = 0; i < (1 << 23) / ((16 << 20) / MTU); i++)
		POST(&rig->client, WRITE, .bytes = 16 << 20);
	expect_client_report(rig, "wrong-psn", "2^23");
}

static void a_wrong_trailer_is_reported_at_the_doorbell(void **state)
{
	static const struct {
		enum trailer_word word;
		uint32_t value;
		const char *words;
	} faults[] = {
		{ SIGNATURE, 0, "no rollback trailer" },
		{ SIZE, 12, "no rollback trailer" },
		{ LEFT, 1 << 27, "no rollback trailer" },
		{ LEFT, 2, "not acknowledged" },
		{ RIGHT, 0, "newest WQE" },
		{ RIGHT, 4, "newest WQE" },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		struct request second;

		connect_qps(&rig->client, &rig->server);
		POST(&rig->client, WRITE);
		second = send_request(&rig->client, WORK(WRITE));
		write_send(&rig->client, &second, 0);
		trailer(&rig->client)[faults[i].word] = faults[i].value;
		ring_sq(&rig->client);
		expect_client_report(rig, "bad-trailer", faults[i].words);
	}
}

static void right_may_be_ahead_of_a_doorbell_that_is_late(void **state)
{
	struct rig *rig = *state;

	for (unsigned int i = 0; i < 3; i++) {
		struct request request = send_request(&rig->client, WORK(WRITE));

		write_send(&rig->client, &request, 0);
	}
	arm(&rig->client, PSN(2));
	for (rig->client.sq.position = 64; rig->client.sq.position <= 192;
	     rig->client.sq.position += 64)
		ring_sq(&rig->client);
	exchange(rig);
	expect_psn(&rig->client, PSN(2));
}

static void reusing_a_slot_before_left_has_moved_is_reported(void **state)
{
	struct rig *rig = *state;

	while (rig->client.sq.position <= rig->client.sq.bytes) {
		POST(&rig->client, WRITE);
		exchange(rig);
	}
	expect_client_report(rig, "bad-trailer", "used again");
}

static void overfilling_the_sq_is_reported(void **state)
{
	struct rig *rig = *state;

	while (rig->client.sq.position <= rig->client.sq.bytes)
		POST(&rig->client, WRITE);
	expect_client_report(rig, "ring-overfilled", "");
}

static void a_retransmission_starts_from_left(void **state)
{
	struct rig *rig = *state;

	for (uint32_t left = 0; left < 2; left++) {
		connect_qps(&rig->client, &rig->server);
		POST(&rig->client, WRITE);
		exchange(rig);
		rig->losses[0] = 1;
		POST(&rig->client, WRITE);
		trailer(&rig->client)[LEFT] = left;
		run_out_timers(rig);
		if (!left)
			expect_all_acknowledged(&rig->client);
	}
	expect_client_report(rig, "bad-trailer", "does not lead");
	expect_error(&rig->client, &rig->client.sq, 0x201, PSN(1));
}

static void a_wqe_that_changes_before_its_ack_is_reported(void **state)
{
	struct rig *rig = *state;

	POST(&rig->client, WRITE);
	*at(rig->adapters[0].host, rig->client.sq.address + 12) = 9;
	exchange(rig);
	expect_client_report(rig, "wrong-ssn", "");
}

static void a_wrong_wqe_count_is_reported(void **state)
{
	struct rig *rig = *state;
	struct qp *client = &rig->client;
	struct request request = read_destination(client, WORK(READ));

	for (unsigned int i = 0; i < 2; i++) {
		post(client->adapter->host, &client->rq, &request);
		post(client->adapter->host, &client->read_rq, &request);
	}
	ring_rq(client, &client->rq, 1);
	expect_client_report(rig, "wqe-count", "count of 1 for 2");
	ring_rq(client, &client->read_rq, 2);
	expect_client_report(rig, "wqe-count", "count of 2 for 2");
}

static void a_read_needs_its_own_destination_rung_first(void **state)
{
	struct rig *rig = *state;
	struct qp *client = &rig->client;
	struct request read = send_request(client, WORK(READ, .bytes = 8));
	struct request destination = read_destination(client, WORK(READ, .bytes = 8));

	submit(client, &read, 8);
	expect_client_report(rig, "read-wqe", "before its destination");
	expect_error(client, &client->read_rq, 0x111, FIRST_PSN);

	connect_qps(client, &rig->server);
	destination.oob[0]++;
	post(client->adapter->host, &client->read_rq, &destination);
	ring_rq(client, &client->read_rq, 1);
	submit(client, &read, 8);
	exchange(rig);
	expect_client_report(rig, "read-wqe", "checked PSN 0xfffffe");
	expect_error(client, &client->read_rq, 0x109, FIRST_PSN);
}

static void a_wrong_psn_arm_is_reported_and_a_repeated_one_is_not(void **state)
{
	struct rig *rig = *state;

	arm(&rig->client, FIRST_PSN);
	arm(&rig->client, 0xff000000 | FIRST_PSN);
	arm(&rig->client, PSN(1));
	expect_client_report(rig, "psn-arm", "past the next unused");
	ring_doorbell(rig->adapters[0].host, PSN_DOORBELL, rig->client.read_rq.id, FIRST_PSN);
	expect_client_report(rig, "psn-arm", "count other than 1");
	assert_int_equal(modify(&rig->client, RESET), MODEL_STATUS_OK);
	arm(&rig->client, FIRST_PSN);
	expect_client_report(rig, "psn-arm", "before the QP was in RTS");
}

static void a_doorbell_in_the_wrong_state_is_reported(void **state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", [ERR] = "ERR" };
	struct rig *rig = *state;

	for (enum state to = RESET; to <= ERR; to++) {
		if (!names[to])
			continue;
		assert_int_equal(modify(&rig->client, to), MODEL_STATUS_OK);
		POST(&rig->client, WRITE);
		expect_client_report(rig, "doorbell-state", names[to]);
		post_receive(&rig->client, 0, 1);
		if (to == RESET || to == ERR)
			expect_client_report(rig, "doorbell-state", names[to]);
	}
	assert_int_equal(rig->adapters[0].host->sent_count, 0);
}

static void ringing_the_responder_sq_is_reported(void **state)
{
	struct rig *rig = *state;

	ring_doorbell(rig->adapters[0].host, SQ_DOORBELL, rig->client.spare_sq.id, 32);
	expect_client_report(rig, "doorbell-queue", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_wrong_field_is_reported_and_stops_the_qp),
		RIG_TEST(a_message_past_16_mib_is_reported),
		RIG_TEST(half_of_all_psns_outstanding_is_reported),
		RIG_TEST(a_wrong_trailer_is_reported_at_the_doorbell),
		RIG_TEST(right_may_be_ahead_of_a_doorbell_that_is_late),
		RIG_TEST_WITH(right_may_be_ahead_of_a_doorbell_that_is_late,
			      "trailer-read=eagerly"),
		RIG_TEST(reusing_a_slot_before_left_has_moved_is_reported),
		RIG_TEST(overfilling_the_sq_is_reported),
		RIG_TEST(a_retransmission_starts_from_left),
		RIG_TEST(a_wqe_that_changes_before_its_ack_is_reported),
		RIG_TEST(a_wrong_wqe_count_is_reported),
		RIG_TEST(a_read_needs_its_own_destination_rung_first),
		RIG_TEST(a_wrong_psn_arm_is_reported_and_a_repeated_one_is_not),
		RIG_TEST(a_doorbell_in_the_wrong_state_is_reported),
		RIG_TEST(ringing_the_responder_sq_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
