/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Each test runs under every choice of one switch, and expects that choice's behaviour. */
#include <stdio.h>

#include "rig.h"

static const char *current_choice;

static bool chosen(const char *choice)
{
	return !strcmp(current_choice, choice);
}

/* The client's request of three packets is refused at its second. */
static void overflow_a_receive(struct rig *rig)
{
	post_receive(&rig->server, 0, MTU);
	POST(&rig->client, SEND, .bytes = 3 * MTU);
	exchange(rig);
}

static void expect_fatal_events(struct qp *qp, size_t events)
{
	const struct host *host = qp->adapter->host;
	size_t found = 0;

	for (size_t i = 0; i < host->event_count; i++)
		found += host->events[i].type == MODEL_EVENT_QP_FATAL &&
			 host->events[i].data[0] == qp->rq.id;
	assert_int_equal(found, events);
}

static void error_cqes(struct rig *rig, struct qp *client)
{
	overflow_a_receive(rig);
	assert_int_equal(modify(client, ERR), MODEL_STATUS_OK);
	if (chosen("on"))
		expect_error(client, &client->read_rq, 0x161, PSN(1));
	expect_fatal_events(client, 1);
}

static void error_spread(struct rig *rig, struct qp *client)
{
	overflow_a_receive(rig);
	expect_error(client, &client->read_rq, 0x161, PSN(1));
	if (chosen("twice"))
		expect_error(client, &client->read_rq, 0x161, PSN(1));
	if (chosen("every-queue")) {
		expect_error(client, &client->sq, 0x1c7, PSN(1));
		expect_error(client, &client->spare_sq, 0x1c7, FIRST_PSN);
	}
	if (chosen("every-queue") || chosen("both-sides"))
		expect_error(client, &client->rq, 0x1c7, FIRST_PSN);
}

static void send_error_queue(struct rig *rig, struct qp *client)
{
	overflow_a_receive(rig);
	expect_error(client, chosen("sq") ? &client->sq : &client->read_rq, 0x161, PSN(1));
	connect_qps(client, &rig->server);
	rig->losses[0] = UINT64_MAX;
	POST(client, WRITE);
	run_out_timers(rig);
	expect_error(client, chosen("rq") ? &client->read_rq : &client->sq, 0x1c6, FIRST_PSN);
}

static void error_psn(struct rig *rig, struct qp *client)
{
	overflow_a_receive(rig);
	expect_error(client, &client->read_rq, 0x161, PSN(chosen("packet") + 2 * chosen("last")));
}

static void qp_fatal(struct rig *rig, struct qp *client)
{
	overflow_a_receive(rig);
	expect_error(client, &client->read_rq, 0x161, PSN(1));
	expect_fatal_events(client, chosen("always"));
}

static void flush_cqes(struct rig *rig, struct qp *client)
{
	for (int busy = 0; busy < 2; busy++) {
		connect_qps(client, &rig->server);
		if (busy) {
			post_receive(client, 0, 1);
			POST(client, SEND);
		}
		assert_int_equal(modify(client, ERR), MODEL_STATUS_OK);
		assert_int_equal(modify(client, ERR), MODEL_STATUS_OK);
		if (chosen("always") || (busy && chosen("busy-queues")))
			expect_error(client, &client->read_rq, 0x1c7, FIRST_PSN);
		if (chosen("always") || (busy && !chosen("never")))
			expect_error(client, &client->rq, 0x1c7, FIRST_PSN);
		expect_no_cqe(client);
	}
	expect_fatal_events(client, 0);
}

static void armed_psn(struct rig *rig, struct qp *client)
{
	arm(client, FIRST_PSN);
	POST(client, WRITE);
	POST(client, WRITE);
	expect_no_cqe(client);
	exchange(rig);
	expect_psn(client, PSN(chosen("cumulative")));
	POST(client, WRITE);
	exchange(rig);
}

static void second_psn_arm(struct rig *rig, struct qp *client)
{
	POST(client, WRITE);
	arm(client, PSN(0));
	arm(client, PSN(1));
	exchange(rig);
	if (chosen("ignored"))
		expect_psn(client, PSN(0));
}

static void psn_arm_in_error(struct rig *rig, struct qp *client)
{
	POST(client, WRITE);
	exchange(rig);
	assert_int_equal(modify(client, ERR), MODEL_STATUS_OK);
	arm(client, FIRST_PSN);
	if (chosen("fires"))
		expect_psn(client, FIRST_PSN);
}

static void nak_cqes(struct rig *rig, struct qp *client)
{
	arm(client, FIRST_PSN);
	POST(client, SEND);
	wait_for_timer(rig);
	if (!chosen("never"))
		assert_int_equal(expect_psn(client, PSN(-chosen("spend-arm"))), 0x20 | 12);
	post_receive(&rig->server, 0, 0);
	run_out_timers(rig);
	if (!chosen("spend-arm"))
		assert_int_equal(expect_psn(client, FIRST_PSN), 0x1f);
}

static void trailer_read(struct rig *rig, struct qp *client)
{
	struct request unrung;

	POST(client, WRITE);
	unrung = send_request(client, WORK(WRITE, .bytes = 1));
	write_send(client, &unrung, 1);
	exchange(rig);
	assert_int_equal(counter(rig->adapters[1].host, "rc_rx_bytes"), chosen("eagerly"));
	ring_sq(client);
	exchange(rig);
	expect_all_acknowledged(client);
	assert_int_equal(counter(rig->adapters[1].host, "rc_rx_bytes"), 1);
}

static void receive_credits(struct rig *rig, struct qp *client)
{
	for (unsigned int i = 0; i < 14; i++)
		post_receive(&rig->server, 0, 0);
	arm(client, FIRST_PSN);
	POST(client, SEND);
	exchange(rig);
	assert_int_equal(expect_psn(client, FIRST_PSN), chosen("none") ? 0x1f : 7); /* 12 to 15 */
}

static void uc_send_error(struct rig *rig, struct qp *client)
{
	switch_to_uc(rig);
	POST(client, WRITE);
	rig->adapters[0].buffer.key = 0xbad00;
	POST(client, WRITE, .bytes = 1);
	expect_report(rig->adapters[0].host, "memory-key", "");
	if (chosen("error-cqe"))
		expect_error(client, &client->sq, 0x208, PSN(1));
	else
		assert_int_equal(get_le64(expect_cqe(client, &client->sq, 1)),
				 64ull << 32 | 0x20801);
}

static void uc_bad_request(struct rig *rig, struct qp *client)
{
	switch_to_uc(rig);
	overflow_a_receive(rig);
	POST(client, SEND);
	exchange(rig);
	if (chosen("fatal"))
		expect_error(&rig->server, &rig->server.rq, 0x102, PSN(1));
	else
		expect_cqe(&rig->server, &rig->server.rq, 3);
}

static void illegal_modify(struct rig *rig, struct qp *client)
{
	assert_int_equal(modify(client, RESET), MODEL_STATUS_OK);
	assert_int_equal(modify(client, RTS),
			 chosen("refused") ? MODEL_STATUS_INVALID : MODEL_STATUS_OK);
	assert_int_equal(modify(client, SQD), MODEL_STATUS_INVALID);
}

static const uint8_t *receive_a_send(struct rig *rig, enum operation operation, uint8_t type)
{
	post_receive(&rig->server, 0, 0);
	POST(&rig->client, operation);
	exchange(rig);
	return expect_cqe(&rig->server, &rig->server.rq, type);
}

static void receive_position(struct rig *rig, struct qp *client)
{
	assert_int_equal(get_le32(receive_a_send(rig, SEND, 3) + 16), chosen("exact") ? 0 : 31);
	assert_int_equal(get_le32(receive_a_send(rig, SEND, 3) + 16), chosen("exact") ? 32 : 63);
}

static void receive_type(struct rig *rig, struct qp *client)
{
	receive_a_send(rig, SEND, chosen("send") ? 3 : chosen("datagram") ? 1 : 31);
	receive_a_send(rig, SEND_IMMEDIATE, 4);
}

static void uc_send_position(struct rig *rig, struct qp *client)
{
	switch_to_uc(rig);
	POST(client, WRITE);
	POST(client, WRITE, .flags = SIGNALED);
	exchange(rig);
	assert_int_equal(get_le32(expect_cqe(client, &client->sq, 1) + 4) >> 5,
			 chosen("full") ? 2 : 0x7000002);
}

struct switch_case {
	const char *name;
	void (*check)(struct rig *rig, struct qp *client);
};

static void every_choice_has_its_own_behaviour(void **state)
{
	const struct switch_case *test = *state;
	const struct model_setting *row = model_setting(model_setting_index(test->name));

	assert_non_null(row);
	for (const char *const *choice = row->choices; *choice; choice++) {
		char settings[80];
		void *rig = settings;

		snprintf(settings, sizeof(settings), "%s=%s", row->name, *choice);
		print_message("%s\n", settings);
		current_choice = *choice;
		rig_setup(&rig);
		test->check(rig, &((struct rig *)rig)->client);
		expect_no_cqe(&((struct rig *)rig)->client);
		rig_teardown(&rig);
	}
}

#define SWITCH_TEST(name, check)                                                            \
	{                                                                                   \
		name, every_choice_has_its_own_behaviour, NULL, NULL, &(struct switch_case) \
		{                                                                           \
			name, check                                                         \
		}                                                                           \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SWITCH_TEST("error-cqes", error_cqes),
		SWITCH_TEST("error-spread", error_spread),
		SWITCH_TEST("send-error-queue", send_error_queue),
		SWITCH_TEST("error-psn", error_psn),
		SWITCH_TEST("qp-fatal", qp_fatal),
		SWITCH_TEST("flush-cqes", flush_cqes),
		SWITCH_TEST("armed-psn", armed_psn),
		SWITCH_TEST("second-psn-arm", second_psn_arm),
		SWITCH_TEST("psn-arm-in-error", psn_arm_in_error),
		SWITCH_TEST("nak-cqes", nak_cqes),
		SWITCH_TEST("trailer-read", trailer_read),
		SWITCH_TEST("receive-credits", receive_credits),
		SWITCH_TEST("uc-send-error", uc_send_error),
		SWITCH_TEST("uc-bad-request", uc_bad_request),
		SWITCH_TEST("illegal-modify", illegal_modify),
		SWITCH_TEST("receive-position", receive_position),
		SWITCH_TEST("receive-type", receive_type),
		SWITCH_TEST("uc-send-position", uc_send_position),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
