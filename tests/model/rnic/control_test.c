/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What only the kernel uses: the RNIC's commands, and the GSI QP. */
#include "rig.h"

#define GSI 1
#define GSI_QKEY 0x80010000
#define GRH_BYTES 40
#define MAD_BYTES 256
#define ADDRESS_AT 4096

static uint32_t try_rc_qp(struct adapter *adapter, uint32_t sq_bytes, uint32_t rq_bytes,
			  uint32_t requests, uint32_t sges)
{
	const uint32_t bytes[] = { sq_bytes, PAGE, PAGE, rq_bytes };
	struct host *host = adapter->host;
	uint64_t regions[4];

	for (size_t i = 0; i < COUNT_OF(regions); i++)
		regions[i] = create_region(host, adapter->buffer.address, bytes[i]);
	return TRY(host, CREATE_RC_QP, WIDE(adapter->rnic), WIDE(adapter->pd.handle),
		   WIDE(adapter->send_cq_handle), WIDE(adapter->send_cq_handle), WIDE(regions[0]),
		   WIDE(regions[1]), 0, 0, WIDE(regions[2]), WIDE(regions[3]), 0, 0, 0, 0, 2, 0, 0,
		   requests, 0, 1, sges, 0);
}

static void a_qp_past_a_limit_is_refused_without_a_report(void **state)
{
	struct adapter *adapter = &((struct rig *)*state)->adapters[0];

	RUN(adapter->host, QUERY_LIMITS, 0);
	assert_int_equal(get_le32(adapter->host->response + 44) / 512, 2048);
	assert_int_equal(try_rc_qp(adapter, PAGE + 16, PAGE, 2048, 15), MODEL_STATUS_OK);
	assert_int_equal(try_rc_qp(adapter, PAGE + 16, PAGE, 2049, 15), MODEL_STATUS_INVALID);
	assert_int_equal(try_rc_qp(adapter, PAGE + 16, PAGE, 2048, 16), MODEL_STATUS_INVALID);
	assert_int_equal(try_rc_qp(adapter, (4 << 20) + 16, PAGE, 1, 1), MODEL_STATUS_INVALID);
}

static void a_qp_of_any_depth_is_held_to_the_reported_bytes(void **state)
{
	struct adapter *adapter = &((struct rig *)*state)->adapters[0];
	uint32_t sq, rq;

	RUN(adapter->host, QUERY_LIMITS, 0);
	sq = get_le32(adapter->host->response + 44);
	rq = get_le32(adapter->host->response + 56);
	assert_int_equal(try_rc_qp(adapter, sq + 16, rq, 16384, 1), MODEL_STATUS_OK);
	assert_int_equal(try_rc_qp(adapter, 2 * sq + 16, rq, 1, 1), MODEL_STATUS_INVALID);
	assert_int_equal(try_rc_qp(adapter, sq + 16, 2 * rq, 1, 1), MODEL_STATUS_INVALID);
	assert_int_equal(try_rc_qp(adapter, sq + 16, rq, 1, 16), MODEL_STATUS_INVALID);
}

static uint32_t try_cq(struct adapter *adapter, uint32_t entries)
{
	struct host *host = adapter->host;
	uint64_t region = create_region(host, adapter->buffer.address, entries * MODEL_CQE_BYTES);

	return TRY(host, CREATE_CQ, WIDE(adapter->rnic), WIDE(region), host->eq_id, 0);
}

static void a_cq_past_the_max_cqe_that_linux_reports_can_be_refused(void **state)
{
	struct adapter *adapter = &((struct rig *)*state)->adapters[0];
	uint32_t max_cqe;

	RUN(adapter->host, QUERY_LIMITS, 0);
	max_cqe = get_le32(adapter->host->response + 44) / 512;
	assert_int_equal(try_cq(adapter, max_cqe), MODEL_STATUS_OK);
	assert_int_equal(try_cq(adapter, 2 * max_cqe), MODEL_STATUS_NO_RESOURCES);
}

static void running_out_of_qps_is_refused_without_a_report(void **state)
{
	struct adapter *adapter = &((struct rig *)*state)->adapters[0];

	for (unsigned int qps = 1; qps < 4; qps++)
		assert_int_equal(try_rc_qp(adapter, PAGE + 16, PAGE, 1, 1), MODEL_STATUS_OK);
	assert_int_equal(try_rc_qp(adapter, PAGE + 16, PAGE, 1, 1), MODEL_STATUS_NO_RESOURCES);
}

static void an_rc_sq_without_a_trailer_is_reported(void **state)
{
	struct adapter *adapter = &((struct rig *)*state)->adapters[0];

	assert_int_equal(try_rc_qp(adapter, PAGE, PAGE, 1, 1), MODEL_STATUS_INVALID);
	expect_report(adapter->host, "bad-command", "16 bytes of trailer");
}

static void the_low_bits_of_an_id_tell_the_queue(void **state)
{
	struct rig *rig = *state;
	const struct qp *qp = &rig->client;

	assert_int_equal(qp->sq.id % 4 + qp->rq.id % 4, 0);
	assert_int_equal(qp->spare_sq.id, qp->sq.id + 1);
	assert_int_equal(qp->read_rq.id, qp->rq.id + 1);
	switch_to_uc(rig);
	assert_int_equal(qp->spare_sq.id, qp->sq.id + 2);
}

static void an_attribute_out_of_range_changes_nothing(void **state)
{
	struct rig *rig = *state;

	rig->client.attributes.reads_out = 17;
	assert_int_equal(modify(&rig->client, RTS), MODEL_STATUS_INVALID);
	POST(&rig->client, READ);
	exchange(rig);
	expect_all_acknowledged(&rig->client);
}

static void objects_go_in_order_and_take_their_regions_along(void **state)
{
	struct rig *rig = *state;
	struct adapter *adapter = &rig->adapters[0];
	struct host *host = adapter->host;

	POST(&rig->client, WRITE);
	EXPECT_REFUSAL(host, "", DESTROY_CQ, WIDE(adapter->rnic), WIDE(adapter->send_cq_handle));
	RUN(host, DESTROY_QP, WIDE(adapter->rnic), WIDE(rig->client.handle));
	RUN(host, DESTROY_CQ, WIDE(adapter->rnic), WIDE(adapter->send_cq_handle));
	EXPECT_REFUSAL(host, "", DESTROY_RNIC, WIDE(adapter->rnic));
	RUN(host, DESTROY_CQ, WIDE(adapter->rnic), WIDE(adapter->receive_cq_handle));
	RUN(host, DESTROY_RNIC, WIDE(adapter->rnic));
	assert_int_equal(model_live_objects(host->model, NULL, NULL), 2); /* the PD and the MR */
	assert_false(wait_for_timer(rig));
}

static void create_gsi_qp(struct qp *qp, bool tells_qkey)
{
	struct adapter *adapter = qp->adapter;
	struct host *host = adapter->host;
	uint64_t sq = create_region(host, qp->sq.address, qp->sq.bytes);
	uint64_t rq = create_region(host, qp->rq.address, qp->rq.bytes);
	uint8_t request[144] = { 0 };

	RUN(host, CREATE_UD_QP, WIDE(adapter->rnic), WIDE(adapter->pd.handle),
	    WIDE(adapter->send_cq_handle), WIDE(adapter->receive_cq_handle), WIDE(sq), WIDE(rq),
	    GSI, 0, 128, 128, 2, 1);
	qp->handle = created(host).handle;
	qp->sq.id = created(host).id;
	qp->rq.id = get_le32(host->response + 12);
	put_le32(request + 128, GSI_QKEY);
	for (enum state state = INIT; state <= RTS; state++) {
		PUT_WORDS(request, WIDE(adapter->rnic), WIDE(qp->handle), 0x10041, 0, state);
		assert_int_equal(execute(host, MODIFY_QP, tells_qkey ? 3 : 1, request,
					 tells_qkey ? sizeof(request) : 120),
				 0);
	}
}

static void send_mad(struct qp *qp, bool ipv6, uint32_t qkey)
{
	const struct adapter *from = qp->adapter, *to = qp->peer->adapter;
	uint8_t *address = data(qp, ADDRESS_AT);
	size_t skipped = ipv6 ? 0 : 12;
	const struct request request = {
		.header = { 0, MTU << 16 | 1 << 11 },
		.oob = { qp->psn++ << 8 | SIGNALED, GSI, qkey },
		.oob_bytes = 24,
		.sges = { { from->buffer.address + ADDRESS_AT, from->buffer.key, 48 },
			  { from->buffer.address, from->buffer.key, MAD_BYTES } },
		.sge_count = 2,
	};

	memset(address + 10, 0xff, 2);
	reverse(address + skipped, to->gids[ipv6] + skipped, 16 - skipped);
	reverse(address + 16, to->host->mac[0], MODEL_MAC_BYTES);
	reverse(address + 24 + skipped, from->gids[ipv6] + skipped, 16 - skipped);
	put_le32(address + 40, (uint32_t)ipv6 << 31 | 64);
	post(from->host, &qp->sq, &request);
	ring_sq(qp);
	assert_int_equal(get_le32(expect_cqe(qp, &qp->sq, 1)), 1);
}

static void exchange_mads(struct rig *rig, bool tells_qkey)
{
	struct qp *server = &rig->server;
	const struct request receive = { .sges = { server->adapter->buffer }, .sge_count = 1 };

	create_gsi_qp(&rig->client, tells_qkey);
	create_gsi_qp(server, tells_qkey);
	assert_int_equal(server->rq.id, GSI);
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		const uint8_t *cqe;

		fill(data(&rig->client, 0), MAD_BYTES, ipv6);
		post(server->adapter->host, &server->rq, &receive);
		ring_rq(server, &server->rq, 0);
		send_mad(&rig->client, ipv6, 0);
		exchange(rig);
		expect_no_cqe(server);
		send_mad(&rig->client, ipv6, GSI_QKEY);
		exchange(rig);

		cqe = expect_cqe(server, &server->rq, 1);
		assert_int_equal(get_le32(cqe + 4), GRH_BYTES + MAD_BYTES);
		assert_int_equal(get_le32(cqe + 8), GSI);
		assert_int_equal(*data(server, ipv6 ? 0 : 20) >> 4, ipv6 ? 6 : 4);
		assert_memory_equal(data(server, GRH_BYTES - 4), server->adapter->gids[ipv6] + 12,
				    4);
		assert_memory_equal(data(server, GRH_BYTES), data(&rig->client, 0), MAD_BYTES);
	}
}

static void a_mad_with_the_right_qkey_arrives_after_its_ip_header(void **state)
{
	exchange_mads(*state, true);
}

static void the_gsi_qp_has_its_qkey_although_linux_6_17_never_tells_it(void **state)
{
	exchange_mads(*state, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_qp_past_a_limit_is_refused_without_a_report),
		RIG_TEST_WITH(a_qp_of_any_depth_is_held_to_the_reported_bytes,
			      "qp-limit=ring-bytes"),
		RIG_TEST_WITH(a_cq_past_the_max_cqe_that_linux_reports_can_be_refused,
			      "max-qp-wr=16384,max-cq-entries=16384"),
		RIG_TEST_WITH(running_out_of_qps_is_refused_without_a_report, "max-queues=4"),
		RIG_TEST(an_rc_sq_without_a_trailer_is_reported),
		RIG_TEST(the_low_bits_of_an_id_tell_the_queue),
		RIG_TEST(an_attribute_out_of_range_changes_nothing),
		RIG_TEST(objects_go_in_order_and_take_their_regions_along),
		RIG_TEST(a_mad_with_the_right_qkey_arrives_after_its_ip_header),
		RIG_TEST(the_gsi_qp_has_its_qkey_although_linux_6_17_never_tells_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
