/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* When a CQ raises an event, and when an EQ interrupts. */
#include "port.h"

#include "device/adapter.h"
#include "device/cq.h"

#define N CQ_ENTRIES
#define EQ_ENTRIES (PAGE / 16)
#define VECTOR 3

static struct queue open_cq(struct host *host)
{
	struct port port = open_port(host, 0);

	return open_queue(&port, SQ);
}

static void produce(struct queue *queue, unsigned int entries)
{
	const uint8_t cqe[MODEL_CQE_BYTES] = { 0 };

	while (entries--)
		assert_true(model_inject_cqe(queue->host->model, queue->cq.id, cqe));
}

static void ring(struct queue *queue, uint32_t index)
{
	ring_doorbell(queue->host, CQ_DOORBELL, queue->cq.id, index);
}

/* Since the last call. */
static size_t events(struct queue *queue)
{
	struct host *host = queue->host;
	size_t raised = host->event_count;

	for (size_t i = 0; i < raised; i++) {
		assert_int_equal(host->events[i].type, MODEL_EVENT_COMPLETION);
		assert_int_equal(host->events[i].data[0], queue->cq.id);
	}
	host->event_count = 0;
	return raised;
}

static void an_arm_at_the_producer_gives_one_event_on_every_lap(void **state)
{
	struct queue queue = open_cq(*state);

	for (uint32_t index = N; index < 20 * N; index += 3) {
		ring(&queue, ARM | index % (8 * N));
		assert_int_equal(events(&queue), 0);
		produce(&queue, 3);
		assert_int_equal(events(&queue), 1);
		while (poll_cq(queue.host, &queue.cq))
			continue;
		assert_int_equal(queue.cq.position, index + 3 - N);
	}
}

static void an_arm_up_to_a_lap_behind_fires_at_once(void **state)
{
	struct queue queue = open_cq(*state);

	produce(&queue, N);
	assert_int_equal(events(&queue), 0);
	ring(&queue, ARM | N);
	assert_int_equal(events(&queue), 1);
	ring(&queue, ARM | (2 * N - 1));
	assert_int_equal(events(&queue), 1);
	produce(&queue, 1);
	assert_int_equal(events(&queue), 0);
}

static void an_arm_over_a_lap_behind_is_an_overrun(void **state)
{
	struct queue queue = open_cq(*state);

	produce(&queue, N + 1);
	ring(&queue, ARM | N);
	expect_report(queue.host, "cq-overrun", "65 entries behind");
	produce(&queue, 1);
	assert_int_equal(events(&queue), 0);
}

static void an_arm_ahead_or_out_of_range_is_dropped_whole(void **state)
{
	struct queue queue = open_cq(*state);

	ring(&queue, ARM | (N + 1));
	expect_report(queue.host, "cq-index-ahead", "index 65, ahead of its 64");
	ring(&queue, ARM | 9 * N);
	expect_report(queue.host, "bad-doorbell", "modulo 512");
	produce(&queue, 1);
	assert_int_equal(events(&queue), 0);
	ring(&queue, ARM | (N + 1));
	produce(&queue, 1);
	assert_int_equal(events(&queue), 1);
}

static void a_doorbell_without_the_arm_bit_disarms(void **state)
{
	struct queue queue = open_cq(*state);

	produce(&queue, 1);
	ring(&queue, ARM | (N + 1));
	ring(&queue, N);
	produce(&queue, 1);
	assert_int_equal(events(&queue), 0);
}

static void a_short_doorbell_adds_to_the_index(void **state)
{
	struct queue queue = open_cq(*state);

	for (int i = 0; i < 3; i++) {
		produce(&queue, 5);
		model_doorbell(queue.host->model, 0, 0x810, ARM | queue.cq.id << 16 | 5, 4);
		assert_int_equal(events(&queue), i > 0);
	}
}

/* Runs a script under one reading of a switch, and returns the events that it ends with. */
static size_t events_under(const char *settings, void (*script)(struct queue *queue))
{
	struct queue queue = open_cq(host_create(settings));

	script(&queue);

	size_t raised = events(&queue);

	host_destroy(queue.host);
	return raised;
}

static void never_arm(struct queue *queue)
{
	produce(queue, 2);
}

static void repeat_an_index(struct queue *queue)
{
	ring(queue, N);
	ring(queue, ARM | N);
	produce(queue, 1);
}

static void arm_backward(struct queue *queue)
{
	produce(queue, 2);
	ring(queue, N + 2);
	ring(queue, ARM | (N + 1));
}

static void arm_after_eight_silent_laps(struct queue *queue)
{
	produce(queue, 8 * N + 1);
	ring(queue, ARM | (N + 1));
	produce(queue, 1);
}

static void each_guess_about_arming_is_a_switch(void **state)
{
	assert_int_equal(events_under("", never_arm), 0);
	assert_int_equal(events_under("new-cq=armed", never_arm), 1);
	assert_int_equal(events_under("", repeat_an_index), 0);
	assert_int_equal(events_under("repeated-cq-index=honoured", repeat_an_index), 1);
	assert_int_equal(events_under("", arm_backward), 1);
	assert_int_equal(events_under("backward-cq-arm=ignored", arm_backward), 0);
	assert_int_equal(events_under("", arm_after_eight_silent_laps), 1);
	assert_int_equal(events_under("unrung-cq=loses-arm", arm_after_eight_silent_laps), 0);
}

static void a_late_arm_that_moves_forward_fires_under_every_switch(void **state)
{
	struct queue queue = open_cq(*state);

	for (uint32_t index = N; index < 20 * N; index += N / 2) {
		produce(&queue, N / 2);
		ring(&queue, ARM | index % (8 * N));
		assert_int_equal(events(&queue), 1);
	}
}

static void eight_silent_laps_are_a_violation_on_an_rnic_cq(void **state)
{
	struct queue queue = open_cq(*state);
	struct cq *cq = id_find(&queue.host->model->cqs, queue.cq.id);

	cq->is_rnic = true;
	arm_after_eight_silent_laps(&queue);
	expect_report(queue.host, "cq-unrung", "eight laps");
}

static void an_injected_cqe_keeps_its_bytes_and_can_have_wrong_owner_bits(void **state)
{
	struct queue queue = open_cq(*state);
	uint8_t cqe[MODEL_CQE_BYTES];

	memset(cqe, 0x5a, sizeof(cqe));
	assert_true(model_inject_cqe(queue.host->model, queue.cq.id, cqe));
	cqe[63] += 1 << 5;
	assert_memory_equal(at(queue.host, queue.cq.address), cqe, sizeof(cqe));
	assert_false(model_inject_cqe(queue.host->model, queue.cq.id + 1, cqe));
}

static struct ring open_eq(struct host *host)
{
	struct ring eq = allocate_ring(host, PAGE);
	uint64_t region = create_region(host, eq.address, PAGE);

	RUN(host, CREATE_EQ, 4, 0, 0, 0, WIDE(region), 0, PAGE, 0, VECTOR);
	eq.id = get_le32(host->response);
	return eq;
}

static void an_eq_interrupts_once_an_arm_until_it_is_drained(void **state)
{
	struct host *host = *state;
	struct ring eq = open_eq(host);

	for (unsigned int round = 0; round < 5 * EQ_ENTRIES; round++) {
		RUN(host, TEST_EQ, eq.id);
		RUN(host, TEST_EQ, eq.id);
		for (unsigned int taken = 1; taken <= 2; taken++) {
			assert_int_equal(host->interrupts[VECTOR], 2 * round + taken);
			assert_int_equal(poll_eq(host, &eq)[12], 64);
			ring_doorbell(host, EQ_DOORBELL, eq.id,
				      ARM | (EQ_ENTRIES + eq.position) % (8 * EQ_ENTRIES));
		}
	}
	RUN(host, DISABLE_EQ, 4, eq.id, 1);
	assert_int_equal(model_live_objects(host->model, NULL, NULL), 0);
}

static void a_full_eq_and_a_wrong_eq_index_are_reported(void **state)
{
	struct host *host = *state;
	struct ring eq = open_eq(host);

	ring_doorbell(host, EQ_DOORBELL, eq.id, ARM | (EQ_ENTRIES + 1));
	expect_report(host, "bad-doorbell", "not among its entries");
	for (unsigned int i = 0; i <= EQ_ENTRIES; i++)
		RUN(host, TEST_EQ, eq.id);
	expect_report(host, "eq-overrun", "is full");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(an_arm_at_the_producer_gives_one_event_on_every_lap),
		HOST_TEST(an_arm_up_to_a_lap_behind_fires_at_once),
		HOST_TEST(an_arm_over_a_lap_behind_is_an_overrun),
		HOST_TEST(an_arm_ahead_or_out_of_range_is_dropped_whole),
		HOST_TEST(a_doorbell_without_the_arm_bit_disarms),
		HOST_TEST(a_short_doorbell_adds_to_the_index),
		cmocka_unit_test(each_guess_about_arming_is_a_switch),
		HOST_TEST_WITH(a_late_arm_that_moves_forward_fires_under_every_switch,
			       "backward-cq-arm=ignored,unrung-cq=loses-arm"),
		HOST_TEST(eight_silent_laps_are_a_violation_on_an_rnic_cq),
		HOST_TEST(an_injected_cqe_keeps_its_bytes_and_can_have_wrong_owner_bits),
		HOST_TEST(an_eq_interrupts_once_an_arm_until_it_is_drained),
		HOST_TEST(a_full_eq_and_a_wrong_eq_index_are_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
