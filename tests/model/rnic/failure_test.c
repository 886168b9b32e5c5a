/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What an application's mistakes do to a QP, with every switch at its default. */
#include "rig.h"

#define ALL_RIGHTS (LOCAL_READ | LOCAL_WRITE | REMOTE_READ | REMOTE_WRITE)

enum key_fault {
	UNKNOWN_KEY,
	OTHER_PD,
	NO_RIGHTS,
	TOO_SHORT,
	KEY_FAULTS
};

/* A key to the start of the buffer that will not do for an access of 2 * MTU bytes. */
static uint32_t faulty_key(struct adapter *adapter, enum key_fault fault)
{
	struct host *host = adapter->host;

	if (fault == UNKNOWN_KEY)
		return 0xbad00;
	return create_mr(host, fault == OTHER_PD ? create_pd(host, 0) : adapter->pd,
			 adapter->buffer.address, 2 * MTU - (fault == TOO_SHORT),
			 fault == NO_RIGHTS ? LOCAL_READ : ALL_RIGHTS)
		.id;
}

static void expect_refusal(struct rig *rig, uint16_t client_code, uint16_t server_code,
			   uint32_t psn)
{
	exchange(rig);
	expect_error(&rig->client, &rig->client.read_rq, client_code, psn);
	expect_error(&rig->server, &rig->server.rq, server_code, psn);
	expect_no_cqe(&rig->client);
	expect_no_cqe(&rig->server);
	connect_qps(&rig->client, &rig->server);
}

static void a_bad_rkey_stops_both_qps_and_moves_no_byte(void **state)
{
	static const uint16_t codes[KEY_FAULTS] = { 0x043, 0x043, 0x083, 0x0c3 };
	struct rig *rig = *state;
	struct adapter *server = &rig->adapters[1];

	*data(&rig->client, 0) = 1;
	for (enum key_fault fault = 0; fault < KEY_FAULTS; fault++) {
		server->buffer.key = faulty_key(server, fault);
		POST(&rig->client, WRITE, .bytes = 2 * MTU);
		expect_refusal(rig, 0x162, codes[fault], FIRST_PSN);
		POST(&rig->client, READ, .bytes = 2 * MTU);
		expect_refusal(rig, 0x162, codes[fault], FIRST_PSN);
	}
	assert_int_equal(*data(&rig->client, 0), 1);
	assert_int_equal(*data(&rig->server, 0), 0);
}

static void an_access_of_no_bytes_needs_no_rkey(void **state)
{
	struct rig *rig = *state;

	rig->adapters[1].buffer.key = 0;
	POST(&rig->client, WRITE);
	POST(&rig->client, READ);
	exchange(rig);
	expect_all_acknowledged(&rig->client);
}

static void a_bad_receive_key_is_a_remote_operation_error(void **state)
{
	static const uint16_t codes[KEY_FAULTS] = { 0x143, 0x143, 0x183, 0x1c3 };
	struct rig *rig = *state;
	struct adapter *server = &rig->adapters[1];

	for (enum key_fault fault = 0; fault < KEY_FAULTS; fault++) {
		server->buffer.key = faulty_key(server, fault);
		post_receive(&rig->server, MTU, MTU);
		POST(&rig->client, SEND, .bytes = MTU);
		expect_refusal(rig, 0x163, codes[fault], FIRST_PSN);
		expect_report(server->host, "memory-key", "");
	}
}

static void a_bad_lkey_fails_only_after_earlier_requests_are_done(void **state)
{
	struct rig *rig = *state;
	struct adapter *client = &rig->adapters[0];

	POST(&rig->client, WRITE, .bytes = 1);
	client->buffer.key = faulty_key(client, TOO_SHORT);
	POST(&rig->client, WRITE, .bytes = 2 * MTU);
	POST(&rig->client, WRITE, .bytes = 1);
	expect_no_cqe(&rig->client);
	exchange(rig);
	expect_error(&rig->client, &rig->client.sq, 0x207, PSN(1));
	expect_report(client->host, "memory-key", "");
	assert_int_equal(counter(rig->adapters[1].host, "rc_rx_bytes"), 1);
}

static void a_read_into_memory_that_is_not_writable_fails(void **state)
{
	struct rig *rig = *state;
	struct adapter *client = &rig->adapters[0];

	client->buffer.key = faulty_key(client, NO_RIGHTS);
	POST(&rig->client, READ, .bytes = 1);
	exchange(rig);
	expect_error(&rig->client, &rig->client.read_rq, 0x183, FIRST_PSN);
	expect_report(client->host, "memory-key", "");
}

static void what_the_responder_cannot_do_is_an_invalid_request(void **state)
{
	struct rig *rig = *state;

	post_receive(&rig->server, 0, MTU);
	POST(&rig->client, SEND, .bytes = MTU + 1);
	expect_refusal(rig, 0x161, 0x102, PSN(1));

	post_receive(&rig->server, 0, MTU);
	POST(&rig->client, SEND_INVALIDATE);
	rig->server.attributes.access = 4; /* READ alone */
	rig->server.attributes.reads_in = 1;
	expect_refusal(rig, 0x161, 0x003, FIRST_PSN);

	POST(&rig->client, WRITE, .bytes = 1);
	expect_refusal(rig, 0x161, 0x003, FIRST_PSN);

	POST(&rig->client, READ, .bytes = 1);
	POST(&rig->client, READ, .bytes = 1);
	expect_refusal(rig, 0x161, 0x003, PSN(1));
}

static void a_qp_whose_gid_is_gone_cannot_send(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(configure_gid(&rig->adapters[0], rig->adapters[0].gids[0], false), 0);
	POST(&rig->client, WRITE);
	expect_error(&rig->client, &rig->client.sq, 0x214, FIRST_PSN);
}

static void packets_from_another_address_are_dropped(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.ipv6 = true;
	connect_qps(&rig->client, &rig->server);
	POST(&rig->client, WRITE);
	exchange(rig);
	assert_int_equal(counter(rig->adapters[1].host, "roce_rx_dropped"), 1);
}

static void a_failed_qp_ignores_doorbells_without_a_report(void **state)
{
	struct rig *rig = *state;

	rig->adapters[1].buffer.key = 0;
	POST(&rig->client, WRITE, .bytes = 1);
	exchange(rig);
	POST(&rig->client, READ);
	post_receive(&rig->client, 0, 1);
	assert_int_equal(rig->adapters[0].host->sent_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_bad_rkey_stops_both_qps_and_moves_no_byte),
		RIG_TEST(an_access_of_no_bytes_needs_no_rkey),
		RIG_TEST(a_bad_receive_key_is_a_remote_operation_error),
		RIG_TEST(a_bad_lkey_fails_only_after_earlier_requests_are_done),
		RIG_TEST(a_read_into_memory_that_is_not_writable_fails),
		RIG_TEST(what_the_responder_cannot_do_is_an_invalid_request),
		RIG_TEST(a_qp_whose_gid_is_gone_cannot_send),
		RIG_TEST(packets_from_another_address_are_dropped),
		RIG_TEST(a_failed_qp_ignores_doorbells_without_a_report),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
