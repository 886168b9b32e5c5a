// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Past each limit comes a refusal, within a cap on memory and on processor time. */
#include <sys/resource.h>

#include "heap.h"
#include "support/connection.h"
#include "support/raw.h"

#define CAP_BYTES 4096
#define CAP_SECONDS 60
#define MAX_COMPLETIONS (1 << 22)
#define MAX_INLINE 4096
/* Between the device's own limits and these, the firmware decides. */
#define MAX_DEPTH 65536
#define MAX_SEND_SGES 29
#define FIRMWARE_LIMIT 8
#define TEXT(number) STRINGIFY(number)
#define STRINGIFY(number) #number

/* Memory past the cap would be denied, and the errno would be ENOMEM. */
#define expect_quick_refusal(call)                              \
	do {                                                    \
		uint64_t commands = standin_commands();         \
                                                                \
		heap.most_bytes = heap.bytes + CAP_BYTES;       \
		expect_refusal(call, EINVAL);                   \
		heap.most_bytes = 0;                            \
		assert_int_equal(standin_commands(), commands); \
	} while (0)

/* Steps from just past a limit to the largest value. Returns 0 after that. */
static uint32_t further(uint32_t value)
{
	return value == UINT32_MAX ? 0 : value > INT32_MAX ? UINT32_MAX : 2 * value;
}

static void a_qp_past_any_of_its_limits_is_refused_at_once(void **state)
{
	struct endpoint *endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_qp_init_attr attr;
	uint32_t *caps[] = { &attr.cap.max_send_wr, &attr.cap.max_recv_wr, &attr.cap.max_send_sge,
			     &attr.cap.max_recv_sge, &attr.cap.max_inline_data };
	struct ibv_device_attr device;

	assert_int_equal(ibv_query_device(endpoint->context, &device), 0);
	const uint32_t limits[] = { MAX_DEPTH, MAX_DEPTH, MAX_SEND_SGES, MAX_SGE, MAX_INLINE };
	const uint32_t granted[] = { device.max_qp_wr, device.max_qp_wr, device.max_sge,
				     device.max_sge, MAX_INLINE };

	for (size_t i = 0; i < COUNT_OF(caps); i++) {
		attr = qp_init_attr(endpoint);
		for (*caps[i] = limits[i] + 1; *caps[i]; *caps[i] = further(*caps[i]))
			expect_quick_refusal(ibv_create_qp(endpoint->pd, &attr));
		*caps[i] = granted[i];
		own(ibv_create_qp(endpoint->pd, &attr));
	}
}

static void a_cq_or_wq_past_its_limit_is_refused_at_once(void **state)
{
	struct ibv_context *rnic = open_rnic(1);
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq_init_attr attr = wq_attr(port, create_cq(port->context, 64), 0, 1);
	struct ibv_device_attr device;

	for (uint32_t size = MAX_COMPLETIONS + 1; size; size = further(size))
		expect_quick_refusal(ibv_create_cq(rnic, (int)size, NULL, NULL, 0));
	assert_int_equal(ibv_query_device(port->context, &device), 0);
	for (uint32_t size = device.max_qp_wr + 1; size; size = further(size)) {
		attr.max_wr = size;
		expect_quick_refusal(ibv_create_wq(port->context, &attr));
		expect_quick_refusal(ibv_create_cq(port->context, (int)size, NULL, NULL, 0));
	}
}

static void a_cq_too_large_for_the_firmware_keeps_only_the_largest_ring(void **state)
{
	struct ibv_context *context;
	int64_t mapped;

	set("max-cq-entries", "4096");
	context = open_rnic(0);
	mapped = heap.mapped_bytes;
	assert_true(own(ibv_create_cq(context, 20000, NULL, NULL, 0))->cqe >= 20000);
	assert_int_equal(heap.mapped_bytes - mapped, 4096 * 64);
}

static void a_queue_whose_completions_no_ring_could_hold_is_refused(void **state)
{
	struct ibv_qp_init_attr attr;
	struct endpoint *endpoint;

	set("max-cq-entries", "2048");
	set("qp-limit", "ring-bytes");
	endpoint = prepare_endpoint(open_rnic(0), QP_OPTIONS(.recv_wr = 2100, .cq_entries = 4096));
	attr = qp_init_attr(endpoint);
	expect_refusal(ibv_create_qp(endpoint->pd, &attr), EINVAL);
	attr.cap.max_recv_wr = 2048;
	own(ibv_create_qp(endpoint->pd, &attr));
}

/* The kernel has a few objects of its own, so fewer than the limit may be left. */
#define expect_exhaustion(call)                               \
	do {                                                  \
		typeof(call) newest = own(call), next;        \
                                                              \
		for (int made = 1; (next = (call)); made++) { \
			newest = own(next);                   \
			assert_true(made < FIRMWARE_LIMIT);   \
		}                                             \
		expect_refusal(call, EPROTO);                 \
		destroy(newest);                              \
		own(call);                                    \
	} while (0)

static void when_the_firmware_has_no_more_objects_a_destroy_makes_room(void **state)
{
	static const char *const limits[] = { "max-queues", "max-cqs", "max-mrs", "max-pds" };
	struct ibv_qp_init_attr attr;
	struct endpoint *client;

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		set(limits[i], TEXT(FIRMWARE_LIMIT));
	standin_hold(true);
	client = connect_pair();
	attr = qp_init_attr(client);
	expect_exhaustion(ibv_create_qp(client->pd, &attr));
	expect_exhaustion(ibv_create_cq(client->context, 1, NULL, NULL, 0));
	expect_exhaustion(ibv_reg_mr(client->pd, client->buffer, 64, 0));
	expect_exhaustion(ibv_alloc_pd(client->context));
	expect_traffic(client);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_qp_past_any_of_its_limits_is_refused_at_once),
		TEST(a_cq_or_wq_past_its_limit_is_refused_at_once),
		TEST(a_cq_too_large_for_the_firmware_keeps_only_the_largest_ring),
		TEST(a_queue_whose_completions_no_ring_could_hold_is_refused),
		TEST(when_the_firmware_has_no_more_objects_a_destroy_makes_room),
	};

	if (setrlimit(RLIMIT_CPU, &(struct rlimit){ CAP_SECONDS, CAP_SECONDS }))
		return EXIT_FAILURE;
	watch_heap();
	return RUN(tests, argv);
}
