// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * How many connections fit into the 8 MiB that a user who is not root may lock, with stock 65.0 and
 * with our provider. Each runs in a process of its own. The test prints both counts.
 */
#include <sys/mman.h>

#include "support/connection.h"

#define LOCKED_BYTES (8 << 20)

enum cq_use {
	CQ_FOR_EACH_QP,
	CQ_FOR_EACH_QUEUE,
	CQ_FOR_ALL,
};

struct shape {
	enum cq_use cqs;
	int cq_entries;
	uint32_t depth, sges, inline_bytes;
	enum ibv_qp_type type;
};

#define SHAPE(...) ((struct shape){ .sges = 1, .type = IBV_QPT_RC, __VA_ARGS__ })

struct count {
	const char *provider;
	struct shape shape;
	unsigned int connections;
	uint64_t bytes;
};

static bool add_connection(struct ibv_pd *pd, const struct shape *shape, struct ibv_cq *shared)
{
	struct ibv_qp_init_attr attr = {
		.cap = { shape->depth, shape->depth, shape->sges, shape->sges,
			 shape->inline_bytes },
		.qp_type = shape->type,
	};

	attr.send_cq =
		shared ? shared : ibv_create_cq(pd->context, shape->cq_entries, NULL, NULL, 0);
	attr.recv_cq = attr.send_cq;
	if (attr.send_cq && shape->cqs == CQ_FOR_EACH_QUEUE)
		attr.recv_cq = ibv_create_cq(pd->context, shape->cq_entries, NULL, NULL, 0);
	return attr.recv_cq && ibv_create_qp(pd, &attr);
}

static void count_connections(void *argument)
{
	struct count *count = argument;
	struct ibv_cq *shared = NULL;
	struct ibv_pd *pd;

	load_provider(count->provider);
	standin_limit_locked_memory(LOCKED_BYTES);
	pd = own(ibv_alloc_pd(open_rnic(0)));
	if (count->shape.cqs == CQ_FOR_ALL)
		shared = create_cq(pd->context, count->shape.cq_entries);
	while (add_connection(pd, &count->shape, shared)) {
		count->connections++;
		count->bytes = standin_pinned_bytes();
	}
	assert_int_equal(errno, ENOMEM);
}

static struct count count_on(const char *provider, struct shape shape)
{
	struct count *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct count count = { .provider = provider, .shape = shape };

	assert_ptr_not_equal(shared, MAP_FAILED);
	*shared = count;
	assert_int_equal(run_child(count_connections, shared), 0);
	count = *shared;
	munmap(shared, sizeof(*shared));
	assert_true(count.connections);
	return count;
}

static void expect_share_of_stock(unsigned int percent, struct shape shape)
{
	struct count ours = count_on(OUR_PROVIDER, shape), stock = count_on(STOCK_PROVIDER, shape);

	print_message("Ours fits %u connections of %.0f KiB, and stock %u of %.0f KiB.\n",
		      ours.connections, ours.bytes / 1024.0 / ours.connections, stock.connections,
		      stock.bytes / 1024.0 / stock.connections);
	assert_true(100 * ours.connections >= percent * stock.connections);
}

static void cqs_of_1024_and_qps_of_512_reach_80_percent_of_stocks_connections(void **state)
{
	expect_share_of_stock(80, SHAPE(.cq_entries = 1024, .depth = 512));
}

static void asking_for_inline_data_and_sending_none_costs_no_connection(void **state)
{
	struct shape plain = SHAPE(.cq_entries = 1024, .depth = 512);
	struct shape with_inline = SHAPE(.cq_entries = 1024, .depth = 512, .inline_bytes = 256);

	assert_int_equal(count_on(OUR_PROVIDER, with_inline).connections,
			 count_on(OUR_PROVIDER, plain).connections);
}

static void small_qps_pin_no_more_than_stocks(void **state)
{
	expect_share_of_stock(100, SHAPE(.cq_entries = 32, .depth = 16));
}

static void qps_of_512_on_one_cq_of_1024_reach_80_percent(void **state)
{
	expect_share_of_stock(80, SHAPE(.cqs = CQ_FOR_ALL, .cq_entries = 1024, .depth = 512));
}

/* Each of the rest pays for room that stock does without. */

static void a_cq_that_its_queue_can_fill_pays_for_a_larger_ring(void **state)
{
	expect_share_of_stock(70, SHAPE(.cqs = CQ_FOR_EACH_QUEUE, .cq_entries = 512, .depth = 512));
	expect_share_of_stock(65, SHAPE(.cq_entries = 1024, .depth = 512, .type = IBV_QPT_UC));
}

static void more_sges_pay_for_a_larger_ring_of_reads(void **state)
{
	expect_share_of_stock(75, SHAPE(.cq_entries = 1024, .depth = 512, .sges = 4));
}

static void a_large_cq_that_its_qps_can_fill_pays_for_further_rings(void **state)
{
	expect_share_of_stock(55, SHAPE(.cqs = CQ_FOR_ALL, .cq_entries = 16384, .depth = 512));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(cqs_of_1024_and_qps_of_512_reach_80_percent_of_stocks_connections),
		TEST(asking_for_inline_data_and_sending_none_costs_no_connection),
		TEST(small_qps_pin_no_more_than_stocks),
		TEST(qps_of_512_on_one_cq_of_1024_reach_80_percent),
		TEST(a_cq_that_its_queue_can_fill_pays_for_a_larger_ring),
		TEST(more_sges_pay_for_a_larger_ring_of_reads),
		TEST(a_large_cq_that_its_qps_can_fill_pays_for_further_rings),
	};

	return RUN(tests, argv);
}
