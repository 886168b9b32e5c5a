/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Work queues: their creation, their doorbells, and the frame of a WQE. */
#include "port.h"

#define DOORBELL_RESOURCE 27

static void a_ring_may_be_filled_but_not_overfilled(void **state)
{
	struct port port = open_port(*state, 0);
	struct queue rq = open_queue(&port, RQ);

	ring_doorbell(port.host, RQ_DOORBELL, rq.wq.id, PAGE);
	assert_int_equal(port.host->report_count, 0);
	ring_doorbell(port.host, RQ_DOORBELL, rq.wq.id, PAGE + 32);
	expect_report(port.host, "ring-overfilled", "4128 bytes, and holds 4096");
}

static void each_wrong_doorbell_is_reported_and_sends_nothing(void **state)
{
	struct port port = open_port(*state, 0);
	struct queue sq = open_queue(&port, SQ), rq = open_queue(&port, RQ);
	struct request request = send_request(&port, &sq, 60);
	const uint64_t next = 64ull << 32;
	const struct {
		uint32_t page, offset;
		uint64_t value;
		unsigned int bytes;
		const char *words;
	} faults[] = {
		{ 0, SQ_DOORBELL, sq.wq.id, 8, "from position 0x20 to 0," },
		{ 0, SQ_DOORBELL, 48ull << 32 | sq.wq.id, 8, "whole units" },
		{ 0, SQ_DOORBELL, next | 0xffffff, 8, "names no queue" },
		{ 0, SQ_DOORBELL, next | 1 << 24 | sq.wq.id, 8, "reserved bits" },
		{ 0, SQ_DOORBELL, sq.wq.id, 4, "one store" },
		{ 9, SQ_DOORBELL, next | sq.wq.id, 8, "not allocated" },
		{ 0, 0x008, next | sq.wq.id, 8, "does not exist" },
		{ 0, RQ_DOORBELL, 1 << 24 | rq.wq.id, 8, "takes no WQE count" },
		{ 0, PSN_DOORBELL, 1 << 24 | rq.wq.id, 8, "no requester RQ" },
		{ 0, CQ_DOORBELL, 0xffffff, 8, "names no queue" },
		{ 0, EQ_DOORBELL, 0xffff, 8, "names no queue" },
	};

	submit(&sq, &request);
	post(port.host, &sq.wq, &request);
	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		model_doorbell(port.host->model, faults[i].page, faults[i].offset, faults[i].value,
			       faults[i].bytes);
		settle(port.host);
		expect_report(port.host, "bad-doorbell", faults[i].words);
	}
	assert_int_equal(port.host->sent_count, 1);
}

static void short_doorbells_add_to_the_position(void **state)
{
	struct port port = open_port(*state, 0);
	struct queue sq = open_queue(&port, SQ), rq = open_queue(&port, RQ);
	struct request request = send_request(&port, &sq, 60);

	for (size_t sent = 1; sent <= 3; sent++) {
		post(port.host, &sq.wq, &request);
		model_doorbell(port.host->model, 0, 0x010, sq.wq.id << 16 | 32, 4);
		settle(port.host);
		assert_int_equal(port.host->sent_count, sent);
		model_doorbell(port.host->model, 0, 0x410, rq.wq.id << 16 | PAGE / 2, 4);
	}
	expect_report(port.host, "ring-overfilled", "6144 bytes");
}

static void doorbell_pages_are_aligned_on_request_and_run_out(void **state)
{
	struct host *host = *state;
	uint32_t pages = 0;

	while (TRY(host, ALLOCATE_PAGE, DOORBELL_RESOURCE, 1, 16, 0) == MODEL_STATUS_OK)
		assert_int_equal(get_le32(host->response), 16 * ++pages);
	assert_int_equal(pages, (MODEL_BAR0_BYTES - MODEL_DOORBELL_BASE) / (16 * PAGE) - 1);
	RUN(host, FREE_PAGE, DOORBELL_RESOURCE, 1, 32);
	EXPECT_REFUSAL(host, "not allocated", FREE_PAGE, DOORBELL_RESOURCE, 1, 32);
	RUN(host, ALLOCATE_PAGE, DOORBELL_RESOURCE, 1, 16, 0);
	host->doorbell_page = get_le32(host->response);
	ring_doorbell(host, EQ_DOORBELL, host->eq_id, 0);
	expect_report(host, "bad-doorbell", "not on that queue's page");
}

static void a_malformed_wqe_is_reported_and_stops_its_queue(void **state)
{
	static const struct {
		uint32_t header; /* its second word */
		const char *words;
	} faults[] = {
		{ 0x301, "unknown OOB size" }, { 0x200, "no SGE" },
		{ 0x80000201, "inline data" }, { 0x220, "too many SGEs" },
		{ 0x61f, "too many SGEs" },    { 0x202, "runs past" },
	};
	struct port port = open_port(*state, 0);

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		struct queue sq = open_queue(&port, SQ);

		put_le32(at(port.host, sq.wq.address + 4), faults[i].header);
		ring_doorbell(port.host, SQ_DOORBELL, sq.wq.id, 32);
		expect_report(port.host, "bad-wqe", faults[i].words);
		expect_cqe(&sq, QUEUE_ERROR);
		ring_doorbell(port.host, SQ_DOORBELL, sq.wq.id, 64);
		expect_no_cqe(&sq);
	}
}

static void a_refused_queue_leaves_its_regions_to_the_driver(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	uint64_t wq = create_region(host, allocate(host, 4 * PAGE), 4 * PAGE);
	uint64_t cq = create_region(host, allocate(host, PAGE), PAGE);
	uint64_t unaligned = create_region(host, allocate(host, 2 * PAGE) + 64, PAGE);
	const struct {
		uint64_t vport, wq;
		uint32_t type, bytes, eq;
		const char *words;
	} faults[] = {
		{ 7, wq, SQ, PAGE, host->eq_id, "no vport" },
		{ port.handle, wq, 3, PAGE, host->eq_id, "neither SQ nor RQ" },
		{ port.handle, wq, SQ, 3 * PAGE, host->eq_id, "power of two" },
		{ port.handle, wq, SQ, PAGE / 2, host->eq_id, "power of two" },
		{ port.handle, wq, SQ, 8 * PAGE, host->eq_id, "within its region" },
		{ port.handle, unaligned, SQ, PAGE, host->eq_id, "page-aligned" },
		{ port.handle, cq, SQ, PAGE, host->eq_id, "one region" },
		{ port.handle, port.mr.handle, SQ, PAGE, host->eq_id, "no DMA region" },
		{ port.handle, wq, SQ, PAGE, 99, "no EQ" },
	};

	for (size_t i = 0; i < COUNT_OF(faults); i++)
		EXPECT_REFUSAL(host, faults[i].words, CREATE_ETHERNET_QUEUE, WIDE(faults[i].vport),
			       faults[i].type, 0, WIDE(faults[i].wq), WIDE(cq), faults[i].bytes,
			       PAGE, 0, faults[i].eq);
	RUN(host, DESTROY_REGION, WIDE(wq));
	RUN(host, DESTROY_REGION, WIDE(cq));
}

static void a_cq_ring_that_was_not_cleared_is_reported(void **state)
{
	struct port port = open_port(*state, 0);

	/* The last byte of the second ring that open_queue() will allocate. */
	*at(port.host, allocate(port.host, 0) + 2 * PAGE - 1) = 0x20;
	open_queue(&port, SQ);
	expect_report(port.host, "cq-not-cleared", "entry 63");
}

static void queues_run_out_at_the_limit_and_their_ids_are_reused(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	struct queue last;

	for (int i = 0; i < 4; i++)
		last = open_queue(&port, SQ);

	uint64_t wq = create_region(host, allocate(host, PAGE), PAGE);
	uint64_t cq = create_region(host, allocate(host, PAGE), PAGE);

	assert_int_equal(TRY(host, CREATE_ETHERNET_QUEUE, WIDE(port.handle), SQ, 0, WIDE(wq),
			     WIDE(cq), PAGE, PAGE, 0, host->eq_id),
			 MODEL_STATUS_NO_RESOURCES);
	EXPECT_REFUSAL(host, "no Ethernet RQ", DESTROY_ETHERNET_QUEUE, RQ, 0, WIDE(last.handle));
	RUN(host, DESTROY_ETHERNET_QUEUE, SQ, 0, WIDE(last.handle));
	assert_int_equal(open_queue(&port, SQ).wq.id, last.wq.id);
	EXPECT_REFUSAL(host, "no Ethernet SQ", DESTROY_ETHERNET_QUEUE, SQ, 0, WIDE(last.handle));
}

static void a_queue_destroyed_with_work_pending_sends_nothing(void **state)
{
	struct port port = open_port(*state, 0);
	struct queue sq = open_queue(&port, SQ);
	struct request request = send_request(&port, &sq, 60);

	post(port.host, &sq.wq, &request);
	model_doorbell(port.host->model, 0, SQ_DOORBELL, 32ull << 32 | sq.wq.id, 8);
	assert_int_equal(model_deadline(port.host->model), 0);
	RUN(port.host, DESTROY_ETHERNET_QUEUE, SQ, 0, WIDE(sq.handle));
	assert_int_equal(model_deadline(port.host->model), MODEL_NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(a_ring_may_be_filled_but_not_overfilled),
		HOST_TEST(each_wrong_doorbell_is_reported_and_sends_nothing),
		HOST_TEST(short_doorbells_add_to_the_position),
		HOST_TEST(doorbell_pages_are_aligned_on_request_and_run_out),
		HOST_TEST(a_malformed_wqe_is_reported_and_stops_its_queue),
		HOST_TEST(a_refused_queue_leaves_its_regions_to_the_driver),
		HOST_TEST(a_cq_ring_that_was_not_cleared_is_reported),
		HOST_TEST_WITH(queues_run_out_at_the_limit_and_their_ids_are_reused,
			       "max-queues=4"),
		HOST_TEST(a_queue_destroyed_with_work_pending_sends_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
