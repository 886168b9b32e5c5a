/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What only the kernel uses: the RNIC's commands. */
#include "rig.h"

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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
