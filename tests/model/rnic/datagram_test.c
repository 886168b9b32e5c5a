/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* UD: the kernel's GSI QP, a program's QPs, and each choice of their switches. */
#include "rig.h"

#define GSI 1
#define UD 4
#define GSI_QKEY 0x80010000
#define QKEY 0x11223344
#define GRH_BYTES 40
#define ADDRESS_AT 8192
#define WQE_BYTES 64
#define WITH_IMMEDIATE 1
#define CQE_DONE 1
#define CQE_IMMEDIATE 2
#define DOORBELL_PAGE_RESOURCE 27
#define PD_ALLOWS_PHYSICAL 1
#define MR_PHYSICAL 1

/* Returns the status. */
static uint32_t try_qp(struct qp *qp, uint32_t type, uint32_t depth)
{
	struct adapter *adapter = qp->adapter;
	struct host *host = adapter->host;
	uint64_t sq = create_region(host, qp->sq.address, qp->sq.bytes);
	uint64_t rq = create_region(host, qp->rq.address, qp->rq.bytes);

	return TRY(host, CREATE_UD_QP, WIDE(adapter->rnic), WIDE(adapter->pd.handle),
		   WIDE(adapter->send_cq_handle), WIDE(adapter->receive_cq_handle), WIDE(sq),
		   WIDE(rq), type, host->doorbell_page, depth, depth, 2, 1);
}

/* A Q_Key of 0 is left untold, as by Linux 6.17. */
static void start_qp(struct qp *qp, uint32_t type, uint32_t qkey)
{
	struct host *host = qp->adapter->host;
	uint8_t request[144] = { 0 };

	assert_int_equal(try_qp(qp, type, 128), MODEL_STATUS_OK);
	qp->is_uc = true; /* in that it has no trailer */
	qp->handle = created(host).handle;
	qp->sq.id = created(host).id;
	qp->rq.id = get_le32(host->response + 12);
	put_le32(request + 128, qkey);
	for (enum state state = INIT; state <= RTS; state++) {
		PUT_WORDS(request, WIDE(qp->adapter->rnic), WIDE(qp->handle), 0x10041, 0, state);
		assert_int_equal(execute(host, MODIFY_QP, qkey ? 3 : 1, request,
					 qkey ? sizeof(request) : 120),
				 0);
	}
}

static void take_a_doorbell_page(struct host *host)
{
	RUN(host, ALLOCATE_PAGE, DOORBELL_PAGE_RESOURCE, 1, 1, 0);
	host->doorbell_page = get_le32(host->response);
}

/* Returns the client. Each end is on a doorbell page of its own, as a program's is. */
static struct qp *switch_to_ud(struct rig *rig)
{
	for (int i = 0; i < 2; i++)
		take_a_doorbell_page(rig->adapters[i].host);
	start_qp(&rig->client, UD, QKEY);
	start_qp(&rig->server, UD, QKEY);
	return &rig->client;
}

static struct buffer piece(const struct qp *qp, uint32_t offset, uint32_t bytes)
{
	return (struct buffer){ qp->adapter->buffer.address + offset, qp->adapter->buffer.key,
				bytes };
}

/* A signaled send to the peer, from the start of the buffer. This also writes its address. */
static struct request datagram(struct qp *qp, uint32_t bytes)
{
	const struct adapter *from = qp->adapter, *to = qp->peer->adapter;
	uint8_t *address = data(qp, ADDRESS_AT);
	bool ipv6 = qp->attributes.ipv6;
	size_t skipped = ipv6 ? 0 : 12;

	memset(address + 10, 0xff, 2);
	reverse(address + skipped, to->gids[ipv6] + skipped, 16 - skipped);
	reverse(address + 16, to->host->mac[0], MODEL_MAC_BYTES);
	reverse(address + 24 + skipped, from->gids[ipv6] + skipped, 16 - skipped);
	put_le32(address + 40, (uint32_t)ipv6 << 31 | 64);
	return (struct request){
		.header = { 0, MTU << 16 | 1 << 11 },
		.oob = { qp->psn << 8 | SIGNALED, qp->peer->rq.id, QKEY },
		.oob_bytes = 24,
		.sges = { piece(qp, ADDRESS_AT, 48), piece(qp, 0, bytes) },
		.sge_count = 2,
	};
}

static void send_request_now(struct rig *rig, struct request request)
{
	submit(&rig->client, &request, 0);
	exchange(rig);
}

static void expect_sent(struct qp *qp, uint16_t code)
{
	assert_int_equal(get_le32(expect_cqe(qp, &qp->sq, CQE_DONE)) >> 8, code);
}

static void send_successfully(struct rig *rig, struct request request)
{
	send_request_now(rig, request);
	expect_sent(&rig->client, 0);
}

static void expect_send_to_fail(struct rig *rig, struct request request, uint16_t code)
{
	send_request_now(rig, request);
	expect_error(&rig->client, &rig->client.sq, code, request.oob[0] >> 8);
}

static void offer(struct qp *qp, struct request receive)
{
	post(qp->adapter->host, &qp->rq, &receive);
	ring_rq(qp, &qp->rq, 0);
}

static void offer_room(struct qp *qp, uint32_t bytes)
{
	offer(qp, (struct request){ .sges = { piece(qp, 0, GRH_BYTES + bytes) }, .sge_count = 1 });
}

static const uint8_t *expect_datagram(struct qp *qp, uint8_t type, uint32_t bytes)
{
	const uint8_t *cqe = expect_cqe(qp, &qp->rq, type);

	assert_int_equal(get_le32(cqe + 4), GRH_BYTES + bytes);
	assert_int_equal(get_le32(cqe + 8), qp->peer->rq.id);
	assert_memory_equal(data(qp, GRH_BYTES), data(qp->peer, 0), bytes);
	return cqe;
}

static void exchange_under_qkey(struct rig *rig, uint32_t qkey)
{
	struct qp *client = &rig->client, *server = &rig->server;

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		client->attributes.ipv6 = ipv6;
		fill(data(client, 0), MTU, ipv6);
		offer_room(server, MTU);
		for (int damage = 1; damage >= 0; damage--) {
			struct request request = datagram(client, MTU);

			expect_no_cqe(server);
			request.oob[2] = qkey ^ damage;
			send_successfully(rig, request);
		}
		expect_datagram(server, CQE_DONE, MTU);
		assert_int_equal(*data(server, ipv6 ? 0 : 20) >> 4, ipv6 ? 6 : 4);
		assert_memory_equal(data(server, GRH_BYTES - 4), server->adapter->gids[ipv6] + 12,
				    4);
	}
}

static struct qp *switch_to_gsi(struct rig *rig, uint32_t qkey)
{
	start_qp(&rig->client, GSI, qkey);
	start_qp(&rig->server, GSI, qkey);
	assert_int_equal(rig->server.rq.id, GSI);
	return &rig->client;
}

static void a_mad_with_the_right_qkey_arrives_after_its_ip_header(void **state)
{
	switch_to_gsi(*state, GSI_QKEY);
	exchange_under_qkey(*state, GSI_QKEY);
}

static void the_gsi_qp_has_its_qkey_although_linux_6_17_never_tells_it(void **state)
{
	switch_to_gsi(*state, 0);
	exchange_under_qkey(*state, GSI_QKEY);
}

static void no_failure_stops_the_gsi_qp(void **state)
{
	struct qp *client = switch_to_gsi(*state, QKEY);
	struct request request = datagram(client, 8);

	request.sges[1].key++;
	send_request_now(*state, request);
	expect_report(client->adapter->host, "memory-key", "");
	expect_sent(client, 0x208);
	offer_room(client->peer, 8);
	send_successfully(*state, datagram(client, 9));
	send_successfully(*state, datagram(client, 8));
	expect_datagram(client->peer, CQE_DONE, 8);
}

static void a_programs_datagram_with_the_right_qkey_arrives_after_its_ip_header(void **state)
{
	switch_to_ud(*state);
	exchange_under_qkey(*state, QKEY);
}

static void a_datagram_that_finds_no_receive_is_lost_and_an_unsignaled_one_has_no_cqe(void **state)
{
	struct qp *client = switch_to_ud(*state);
	struct request request = datagram(client, 8);

	request.oob[0] &= ~SIGNALED;
	send_request_now(*state, request);
	offer_room(client->peer, 8);
	request = datagram(client, 0);
	request.sge_count = 1;
	send_request_now(*state, request);
	assert_int_equal(get_le32(expect_cqe(client, &client->sq, CQE_DONE) + 4), WQE_BYTES);
	expect_datagram(client->peer, CQE_DONE, 0);
	expect_no_cqe(client->peer);
}

static void only_the_gsi_qp_may_be_deeper_than_the_limit(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(try_qp(&rig->client, UD, 2049), MODEL_STATUS_INVALID);
	assert_int_equal(try_qp(&rig->client, UD, 2048), MODEL_STATUS_OK);
	assert_int_equal(try_qp(&rig->client, GSI, 2049), MODEL_STATUS_OK);
}

#define EXPECT_REPORT_OF(damage, rule, words, code)                \
	do {                                                       \
		struct request wqe = datagram(client, 8);          \
                                                                   \
		damage;                                            \
		send_request_now(*state, wqe);                     \
		expect_report(client->adapter->host, rule, words); \
		expect_sent(client, code);                         \
	} while (0)

static void each_way_in_which_a_send_differs_from_linuxs_is_reported(void **state)
{
	struct qp *client = switch_to_ud(*state);

	EXPECT_REPORT_OF(wqe.oob[0] |= SEND, "bad-wqe", "operation", 0x215);
	EXPECT_REPORT_OF(wqe.header[0] = 1 << 5, "bad-wqe", "format", 0x215);
	EXPECT_REPORT_OF(wqe.oob_bytes = 32, "bad-wqe", "OOB size", 0x210);
	EXPECT_REPORT_OF(wqe.header[0] = 1, "bad-wqe", "miscounts", 0x210);
	EXPECT_REPORT_OF(wqe.header[1] = MTU << 16, "bad-wqe", "an address", 0x211);
	EXPECT_REPORT_OF(wqe.sges[0].bytes = 64, "bad-wqe", "48 bytes", 0x211);
	EXPECT_REPORT_OF(wqe.sges[0].address += 32, "bad-wqe", "aligned", 0x211);
	EXPECT_REPORT_OF(wqe.oob[1] |= 1 << 24, "bad-wqe", "24 bits", 0x211);
	EXPECT_REPORT_OF(wqe.header[1] += 1 << 16, "bad-wqe", "an MTU", 0x217);
	EXPECT_REPORT_OF(wqe.sges[1].bytes = MTU + 1, "bad-wqe", "more than its MTU", 0x216);
	EXPECT_REPORT_OF(*data(client, ADDRESS_AT + 10) = 0, "bad-wqe", "IPv4", 0x211);
	EXPECT_REPORT_OF(wqe.sges[0].key++, "memory-key", "48 bytes", 0x208);
	EXPECT_REPORT_OF(wqe.oob[0] += 1 << 8, "wrong-psn", "PSN", 0x211);
}

static void a_source_address_that_the_port_lacks_fails_the_send(void **state)
{
	struct qp *client = switch_to_ud(*state);
	struct request request = datagram(client, 8);

	*data(client, ADDRESS_AT + 36) ^= 0x80;
	expect_send_to_fail(*state, request, 0x214);
}

static void a_receive_with_a_bad_key_stops_the_qp(void **state)
{
	struct qp *client = switch_to_ud(*state), *server = client->peer;
	struct request receive = { .sges = { piece(server, 0, MTU) }, .sge_count = 1 };

	receive.sges[0].key++;
	offer(server, receive);
	send_successfully(*state, datagram(client, 8));
	expect_report(server->adapter->host, "memory-key", "writing");
	expect_error(server, &server->rq, 0x143, 0);
}

static void a_modify_to_err_tells_of_waiting_receives(void **state)
{
	struct qp *client = switch_to_ud(*state);

	offer_room(client, 8);
	assert_int_equal(modify(client, ERR), MODEL_STATUS_OK);
	expect_error(client, &client->rq, 0x1c7, 0);
	expect_no_cqe(client);
}

static void a_qp_can_be_refused_on_a_users_doorbell_page_alone(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(try_qp(&rig->client, UD, 1), MODEL_STATUS_OK);
	take_a_doorbell_page(rig->client.adapter->host);
	assert_int_equal(try_qp(&rig->client, UD, 1), MODEL_STATUS_INVALID);
}

static void an_address_can_need_a_physical_mr(void **state)
{
	struct rig *rig = *state;
	struct adapter *adapter = rig->client.adapter;
	struct buffer *buffer = &adapter->buffer;
	struct request request;
	uint32_t physical_key;

	adapter->pd = create_pd(adapter->host, PD_ALLOWS_PHYSICAL);
	buffer->key =
		create_mr(adapter->host, adapter->pd, buffer->address, buffer->bytes, LOCAL_READ)
			.id;
	RUN(adapter->host, CREATE_MR, WIDE(adapter->pd.handle), MR_PHYSICAL, 0);
	physical_key = created(adapter->host).id;

	request = datagram(switch_to_ud(rig), 8);
	request.sges[0].key = physical_key;
	send_successfully(rig, request);
	expect_send_to_fail(rig, datagram(&rig->client, 8), 0x208);
}

static struct request with_immediate(struct qp *qp)
{
	struct request request = datagram(qp, 8);

	request.oob[0] |= WITH_IMMEDIATE;
	request.oob[3] = 0xfeedf00d;
	return request;
}

static void an_immediate_arrives_in_the_cqe(void **state)
{
	struct qp *client = switch_to_ud(*state);

	offer_room(client->peer, 8);
	send_successfully(*state, with_immediate(client));
	assert_int_equal(get_le32(expect_datagram(client->peer, CQE_IMMEDIATE, 8) + 12),
			 0xfeedf00d);
}

static void an_immediate_can_fail_its_send(void **state)
{
	struct qp *client = switch_to_ud(*state);

	send_successfully(*state, datagram(client, 8));
	expect_send_to_fail(*state, with_immediate(client), 0x215);
}

/* Of 8 bytes each, in order. */
static struct request in_pieces(struct qp *qp, unsigned int pieces)
{
	struct request request = datagram(qp, 8);

	fill(data(qp, 0), 8UL * pieces, pieces);
	for (unsigned int i = 0; i < pieces; i++)
		request.sges[1 + i] = piece(qp, 8 * i, 8);
	request.sge_count = 1 + pieces;
	return request;
}

/* Of 32 bytes each, so that the header is cut too. */
static void offer_pieces(struct qp *qp, unsigned int pieces)
{
	struct request receive = { .sge_count = pieces };

	for (unsigned int i = 0; i < pieces; i++)
		receive.sges[i] = piece(qp, 32 * i, 32);
	offer(qp, receive);
}

static void a_datagram_may_have_all_the_sges_that_fit_a_wqe(void **state)
{
	struct qp *client = switch_to_ud(*state);

	offer_pieces(client->peer, 15);
	send_successfully(*state, in_pieces(client, 29));
	expect_datagram(client->peer, CQE_DONE, 8 * 29);
}

static void a_third_sge_can_fail_a_send_or_a_receive(void **state)
{
	struct qp *client = switch_to_ud(*state), *server = client->peer;
	struct request padded = in_pieces(client, 2);

	padded.header[0] = 1;
	padded.sge_count++;
	offer_pieces(server, 2);
	send_successfully(*state, padded);
	expect_datagram(server, CQE_DONE, 16);
	offer_pieces(server, 3);
	send_successfully(*state, datagram(client, 8));
	expect_error(server, &server->rq, 0x109, 0);
	expect_send_to_fail(*state, in_pieces(client, 3), 0x210);
}

/* Returns the server, whose one receive fits only the second of the two datagrams. */
static struct qp *send_long_then_short(struct rig *rig)
{
	struct qp *client = switch_to_ud(rig);

	offer_room(client->peer, 8);
	send_successfully(rig, datagram(client, 9));
	send_successfully(rig, datagram(client, 8));
	return client->peer;
}

static void a_long_datagram_leaves_the_receive_to_the_next(void **state)
{
	expect_datagram(send_long_then_short(*state), CQE_DONE, 8);
}

static void a_long_datagram_can_stop_its_receiver(void **state)
{
	struct qp *server = send_long_then_short(*state);

	expect_error(server, &server->rq, 0x102, 0);
	expect_no_cqe(server);
}

/* Returns the client, whose second of three sends had a bad key. The first one's CQE is taken. */
static struct qp *fail_between_two_sends(struct rig *rig)
{
	struct qp *client = switch_to_ud(rig);

	for (int i = 0; i < 3; i++) {
		struct request request = datagram(client, 8);

		request.sges[1].key += i == 1;
		write_send(client, &request, 0);
	}
	ring_sq(client);
	expect_report(client->adapter->host, "memory-key", "reading");
	expect_sent(client, 0);
	return client;
}

static void expect_datagrams_and_fatal_events(struct qp *qp, size_t datagrams, size_t events)
{
	const struct host *host = qp->adapter->host;
	size_t found = 0;

	for (size_t i = 0; i < host->event_count; i++)
		found += host->events[i].type == MODEL_EVENT_QP_FATAL;
	assert_int_equal(found, events);
	assert_int_equal(host->sent_count, datagrams);
	expect_no_cqe(qp);
}

static void a_failed_send_stops_the_qp_with_an_error_cqe_that_has_its_psn(void **state)
{
	struct qp *client = fail_between_two_sends(*state);

	expect_error(client, &client->sq, 0x208, PSN(1));
	expect_datagrams_and_fatal_events(client, 1, 1);
}

static void a_failed_send_can_stop_the_qp_with_a_send_cqe(void **state)
{
	struct qp *client = fail_between_two_sends(*state);
	const uint8_t *cqe = expect_cqe(client, &client->sq, CQE_DONE);

	assert_int_equal(get_le32(cqe) >> 8, 0x208);
	assert_int_equal(get_le32(cqe + 4), WQE_BYTES);
	expect_datagrams_and_fatal_events(client, 1, 1);
}

static void a_qp_can_survive_a_failed_send(void **state)
{
	struct qp *client = fail_between_two_sends(*state);

	expect_sent(client, 0x208);
	expect_sent(client, 0);
	expect_datagrams_and_fatal_events(client, 2, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_mad_with_the_right_qkey_arrives_after_its_ip_header),
		RIG_TEST(the_gsi_qp_has_its_qkey_although_linux_6_17_never_tells_it),
		RIG_TEST_WITH(no_failure_stops_the_gsi_qp, "ud-long-datagram=fatal"),
		RIG_TEST(a_programs_datagram_with_the_right_qkey_arrives_after_its_ip_header),
		RIG_TEST(a_datagram_that_finds_no_receive_is_lost_and_an_unsignaled_one_has_no_cqe),
		RIG_TEST(only_the_gsi_qp_may_be_deeper_than_the_limit),
		RIG_TEST_WITH(each_way_in_which_a_send_differs_from_linuxs_is_reported,
			      "ud-send-error=survived"),
		RIG_TEST(a_source_address_that_the_port_lacks_fails_the_send),
		RIG_TEST(a_receive_with_a_bad_key_stops_the_qp),
		RIG_TEST(a_modify_to_err_tells_of_waiting_receives),
		RIG_TEST_WITH(a_qp_can_be_refused_on_a_users_doorbell_page_alone,
			      "ud-user-doorbell=refused"),
		RIG_TEST_WITH(an_address_can_need_a_physical_mr, "ud-address-key=physical"),
		RIG_TEST(an_immediate_arrives_in_the_cqe),
		RIG_TEST_WITH(an_immediate_can_fail_its_send, "ud-immediate=refused"),
		RIG_TEST(a_datagram_may_have_all_the_sges_that_fit_a_wqe),
		RIG_TEST_WITH(a_third_sge_can_fail_a_send_or_a_receive, "ud-sges=two"),
		RIG_TEST(a_long_datagram_leaves_the_receive_to_the_next),
		RIG_TEST_WITH(a_long_datagram_can_stop_its_receiver, "ud-long-datagram=fatal"),
		RIG_TEST(a_failed_send_stops_the_qp_with_an_error_cqe_that_has_its_psn),
		RIG_TEST_WITH(a_failed_send_stops_the_qp_with_an_error_cqe_that_has_its_psn,
			      "error-psn=last"),
		RIG_TEST_WITH(a_failed_send_can_stop_the_qp_with_a_send_cqe,
			      "ud-send-error=send-cqe"),
		RIG_TEST_WITH(a_qp_can_survive_a_failed_send, "ud-send-error=survived"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
