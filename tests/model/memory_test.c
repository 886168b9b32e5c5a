/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Regions, PDs and keys, seen through what an Ethernet queue can reach. */
#include <stdlib.h>

#include "port.h"

#define FRAME_BYTES 64
#define ALLOW_PHYSICAL 1
#define SHORT_NUMBER 4
#define READ_WRITE (LOCAL_READ | LOCAL_WRITE)

enum mr_type {
	PHYSICAL = 1,
	VIRTUAL = 2,
	ZERO_BASED = 4,
	ON_DEVICE = 5,
	WINDOW_1 = 6,
	WINDOW_2 = 7,
};

/* Returns what was sent from there, or NULL if the adapter would not read it. */
static const uint8_t *send_from(const struct port *port, uint32_t key, uint64_t address)
{
	struct queue sq = open_queue(port, SQ);
	struct request request = send_request(port, &sq, FRAME_BYTES);

	request.sges[0] = (struct buffer){ address, key, FRAME_BYTES };
	port->host->sent_count = 0;
	submit(&sq, &request);
	expect_cqe(&sq, port->host->sent_count ? SENT : QUEUE_ERROR);
	return port->host->sent_count ? port->host->sent->data : NULL;
}

static void receive_to(const struct port *port, uint32_t key, uint64_t address,
		       const uint8_t *frame, enum cqe_type outcome)
{
	struct queue rq = open_queue(port, RQ);
	const struct request request = { .sges = { { address, key, FRAME_BYTES } },
					 .sge_count = 1 };

	steer(port, (struct steering){ .queues = &rq, .queue_count = 1 });
	post(port->host, &rq.wq, &request);
	model_receive(port->host->model, 0, frame, FRAME_BYTES);
	ring_doorbell(port->host, RQ_DOORBELL, rq.wq.id, rq.wq.position);
	expect_cqe(&rq, outcome);
}

static void expect_key_fault(const struct port *port, uint32_t key, uint64_t address,
			     const char *words)
{
	assert_null(send_from(port, key, address));
	expect_report(port->host, "memory-key", words);
}

static const uint8_t *broadcast_frame(void)
{
	static uint8_t frame[FRAME_BYTES];

	for (size_t i = 0; i < FRAME_BYTES; i++)
		frame[i] = i < MODEL_MAC_BYTES ? 0xff : i;
	return frame;
}

static void an_access_crosses_scattered_pages_of_every_size(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	const uint8_t *frame = broadcast_frame();
	const uint64_t base = MEMORY_BASE + MEMORY_BYTES / 2, virtual = 0x7f0000001234;

	for (uint32_t type = 0; type <= 10; type++) {
		uint64_t page_bytes = (uint64_t)PAGE << type;
		uint64_t first = base + 2 * page_bytes;

		RUN(host, CREATE_REGION, WIDE(FRAME_BYTES), page_bytes - 20, type, 2, 2,
		    WIDE(first), WIDE(base));

		uint64_t region = created(host).handle;

		RUN(host, CREATE_MR, WIDE(port.pd.handle), VIRTUAL, 0, WIDE(region), WIDE(virtual),
		    READ_WRITE);

		uint32_t key = created(host).id;

		memset(at(host, base), 0, FRAME_BYTES);
		receive_to(&port, key, virtual, frame, RECEIVED);
		assert_memory_equal(at(host, first + page_bytes - 20), frame, 20);
		assert_memory_equal(at(host, base), frame + 20, FRAME_BYTES - 20);
		assert_memory_equal(send_from(&port, key, virtual), frame, FRAME_BYTES);
	}
}

static void gigabyte_pages_are_addressed_past_four_gigabytes(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;

	memcpy(at(host, port.memory), broadcast_frame(), FRAME_BYTES);
	for (uint32_t type = 18; type <= 19; type++) {
		uint64_t page_bytes = (uint64_t)PAGE << type;

		RUN(host, CREATE_REGION, WIDE(5 * page_bytes), 0, type, 5, 5, WIDE(0), WIDE(0),
		    WIDE(0), WIDE(0), WIDE(MEMORY_BASE));

		uint64_t region = created(host).handle;

		RUN(host, CREATE_MR, WIDE(port.pd.handle), ZERO_BASED, 0, WIDE(region), LOCAL_READ);

		uint32_t key = created(host).id;

		assert_memory_equal(
			send_from(&port, key, 4 * page_bytes + port.memory - MEMORY_BASE),
			broadcast_frame(), FRAME_BYTES);
		assert_null(send_from(&port, key, 0));
		expect_report(host, "dma-fault", "bus address 0 cannot be read");
	}
}

static void each_wrong_region_is_refused_and_leaves_nothing(void **state)
{
	struct host *host = *state;

	EXPECT_REFUSAL(host, "no page type 10", CREATE_REGION, WIDE(1), 0, 10, 1, 1, WIDE(0));
	EXPECT_REFUSAL(host, "do not fit", CREATE_REGION, WIDE(0), 0, 0, 1, 1, WIDE(0));
	EXPECT_REFUSAL(host, "do not fit", CREATE_REGION, WIDE(PAGE), 1, 0, 1, 1, WIDE(0));
	EXPECT_REFUSAL(host, "do not fit", CREATE_REGION, WIDE(1), PAGE, 0, 2, 1, WIDE(0));
	EXPECT_REFUSAL(host, "not aligned", CREATE_REGION, WIDE(1), 0, 1, 1, 1, WIDE(PAGE));
	EXPECT_REFUSAL(host, "too short", CREATE_REGION, WIDE(1), 0, 0, 2, 2, WIDE(0));
	EXPECT_REFUSAL(host, "1 are missing", CREATE_REGION, WIDE(1), 0, 0, 1, 2, WIDE(0), WIDE(0));
	EXPECT_REFUSAL(host, "the body has 4 bytes", CREATE_REGION, 1);
	assert_int_equal(TRY(host, CREATE_REGION, WIDE(1), 0, 0, UINT32_MAX, 0),
			 MODEL_STATUS_NO_RESOURCES);
	assert_int_equal(model_live_objects(host->model, NULL, NULL), 0);
}

static void a_region_serves_once_and_only_when_complete(void **state)
{
	struct host *host = *state;
	struct named pd = create_pd(host, 0);

	assert_int_equal(TRY(host, CREATE_REGION, WIDE(2 * PAGE), 0, 0, 2, 1, WIDE(0)),
			 MODEL_STATUS_MORE_PAGES);

	uint64_t region = created(host).handle;

	EXPECT_REFUSAL(host, "only 1 of its 2 pages", CREATE_MR, WIDE(pd.handle), ZERO_BASED, 0,
		       WIDE(region), LOCAL_READ);
	RUN(host, EXTEND_REGION, WIDE(region), 1, 0, WIDE(PAGE));
	RUN(host, CREATE_MR, WIDE(pd.handle), ZERO_BASED, 0, WIDE(region), LOCAL_READ);
	EXPECT_REFUSAL(host, "no DMA region", DESTROY_REGION, WIDE(region));
}

static void a_key_reaches_exactly_its_range(void **state)
{
	struct port port = open_port(*state, 0);
	uint64_t start = port.memory + 100;
	struct named mr = create_mr(port.host, port.pd, start, 3 * PAGE, LOCAL_READ);

	assert_non_null(send_from(&port, mr.id, start));
	assert_non_null(send_from(&port, mr.id, start + 3 * PAGE - FRAME_BYTES));
	expect_key_fault(&port, mr.id, start - 1, "outside the MR");
	expect_key_fault(&port, mr.id, start + 3 * PAGE - FRAME_BYTES + 1, "outside the MR");
	expect_key_fault(&port, mr.id, UINT64_MAX - 3, "outside the MR");
}

static void a_key_needs_its_pd_its_rights_and_a_live_mr(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	struct named foreign = create_mr(host, create_pd(host, 0), port.memory, PAGE, READ_WRITE);
	struct named read_only = create_mr(host, port.pd, port.memory, PAGE, LOCAL_READ);

	expect_key_fault(&port, foreign.id, port.memory, "another PD");
	receive_to(&port, read_only.id, port.memory, broadcast_frame(), TRUNCATED);
	expect_report(host, "memory-key", "does not allow it");
	assert_int_equal(*at(host, port.memory), 0);
	RUN(host, DESTROY_MR, WIDE(read_only.handle));
	create_mr(host, port.pd, port.memory, PAGE, LOCAL_READ);
	expect_key_fault(&port, read_only.id, port.memory, "no MR has that key");
	expect_key_fault(&port, 0, port.memory, "no MR has that key");
}

static void a_physical_mr_needs_a_pd_that_allows_it(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	struct named pd = create_pd(host, ALLOW_PHYSICAL);

	EXPECT_REFUSAL(host, "allows no physical MR", CREATE_MR, WIDE(port.pd.handle), PHYSICAL, 0);
	RUN(host, CONFIGURE_TX, WIDE(port.handle), pd.id, 0);
	RUN(host, CREATE_MR, WIDE(pd.handle), PHYSICAL, 0);
	receive_to(&port, created(host).id, port.memory + PAGE - 9, broadcast_frame(), RECEIVED);
	assert_memory_equal(at(host, port.memory + PAGE - 9), broadcast_frame(), FRAME_BYTES);
}

static void device_memory_is_shared_by_its_mrs_and_is_limited(void **state)
{
	struct port port = open_port(*state, 0);
	struct host *host = port.host;
	struct named mrs[2];

	RUN(host, ALLOCATE_DEVICE_MEMORY, WIDE(1000), 0, 0);

	uint64_t memory = created(host).handle;

	assert_int_equal(TRY(host, ALLOCATE_DEVICE_MEMORY, WIDE(25), 0, 0),
			 MODEL_STATUS_NO_RESOURCES);
	assert_int_equal(TRY(host, CREATE_MR, WIDE(port.pd.handle), ON_DEVICE, 0, WIDE(memory),
			     WIDE(501), READ_WRITE, 0, WIDE(500)),
			 MODEL_STATUS_INVALID);
	for (uint32_t i = 0; i < 2; i++) {
		RUN(host, CREATE_MR, WIDE(port.pd.handle), ON_DEVICE, 0, WIDE(memory),
		    WIDE(400 + 100 * i), READ_WRITE, 0, WIDE(500));
		mrs[i] = created(host);
	}
	receive_to(&port, mrs[0].id, 107, broadcast_frame(), RECEIVED);
	assert_memory_equal(send_from(&port, mrs[1].id, 7), broadcast_frame(), FRAME_BYTES);
	for (size_t i = 0; i < 2; i++) {
		EXPECT_REFUSAL(host, "still in use", FREE_DEVICE_MEMORY, WIDE(memory));
		RUN(host, DESTROY_MR, WIDE(mrs[i].handle));
	}
	RUN(host, FREE_DEVICE_MEMORY, WIDE(memory));
	RUN(host, ALLOCATE_DEVICE_MEMORY, WIDE(1024), 0, 0);
}

static void a_window_has_a_key_that_reaches_nothing(void **state)
{
	struct port port = open_port(*state, 0);

	for (uint32_t type = WINDOW_1; type <= WINDOW_2; type++) {
		RUN(port.host, CREATE_MR, WIDE(port.pd.handle), type, 0);

		struct named window = created(port.host);

		expect_key_fault(&port, window.id, 0, "no MR has that key");
		RUN(port.host, DESTROY_MR, WIDE(window.handle));
	}
}

static void a_pd_number_is_short_only_on_request(void **state)
{
	struct host *host = *state;

	assert_true(create_pd(host, 0).id > UINT16_MAX);
	assert_in_range(create_pd(host, SHORT_NUMBER).id, 1, UINT16_MAX);
	EXPECT_REFUSAL(host, "unknown", CREATE_PD, 2, 0);
}

static void mrs_fill_their_limit_and_pin_their_pd(void **state)
{
	enum {
		LIMIT = 100000
	};
	struct host *host = *state;
	struct named pd = create_pd(host, 0);
	uint64_t *handles = calloc(LIMIT, sizeof(*handles));

	for (size_t i = 0; i < LIMIT; i++)
		handles[i] = create_mr(host, pd, MEMORY_BASE, PAGE, LOCAL_READ).handle;
	assert_int_equal(TRY(host, CREATE_MR, WIDE(pd.handle), WINDOW_1, 0),
			 MODEL_STATUS_NO_RESOURCES);
	EXPECT_REFUSAL(host, "still in use", DESTROY_PD, WIDE(pd.handle));
	for (size_t i = 0; i < LIMIT; i++)
		RUN(host, DESTROY_MR, WIDE(handles[i]));
	RUN(host, DESTROY_PD, WIDE(pd.handle));
	assert_int_equal(model_live_objects(host->model, NULL, NULL), 0);
	free(handles);
}

static void the_page_limit_is_given_back(void **state)
{
	struct host *host = *state;

	for (int i = 0; i < 3; i++) {
		uint64_t region = create_paged_region(host, MEMORY_BASE, 1200 * PAGE, 0);

		assert_int_equal(TRY(host, CREATE_REGION, WIDE(1), 0, 0, 1, 1, WIDE(0)),
				 MODEL_STATUS_NO_RESOURCES);
		RUN(host, DESTROY_REGION, WIDE(region));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(an_access_crosses_scattered_pages_of_every_size),
		HOST_TEST(gigabyte_pages_are_addressed_past_four_gigabytes),
		HOST_TEST_WITH(each_wrong_region_is_refused_and_leaves_nothing, "huge-pages=no"),
		HOST_TEST(a_region_serves_once_and_only_when_complete),
		HOST_TEST(a_key_reaches_exactly_its_range),
		HOST_TEST(a_key_needs_its_pd_its_rights_and_a_live_mr),
		HOST_TEST(a_physical_mr_needs_a_pd_that_allows_it),
		HOST_TEST_WITH(device_memory_is_shared_by_its_mrs_and_is_limited,
			       "device-memory=1024"),
		HOST_TEST(a_window_has_a_key_that_reaches_nothing),
		HOST_TEST(a_pd_number_is_short_only_on_request),
		HOST_TEST_WITH(mrs_fill_their_limit_and_pin_their_pd, "max-mrs=100000"),
		HOST_TEST_WITH(the_page_limit_is_given_back, "max-pages=1200"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
