// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A garbage collector frees objects in any order, their context included. Each call must give an
 * errno or success. The sanitizers see to it that none touches freed memory, or leaks.
 */
#include <infiniband/manadv.h>

#include "support/connection.h"
#include "support/raw.h"

#define ORDERS 60
#define MAX_OBJECTS 40

/* What a program has made on one context, and not yet freed */
struct garbage {
	void *objects[MAX_OBJECTS];
	size_t count;
	struct ibv_pd *parent_domain; /* with the allocator below; NULL once it is freed */
	struct allocator allocator;
};

#define keep(garbage, call) ((typeof(call))keep_object(garbage, own(call)))

static void *keep_object(struct garbage *garbage, void *object)
{
	assert_true(garbage->count < MAX_OBJECTS);
	return garbage->objects[garbage->count++] = object;
}

static void *take(struct ibv_pd *domain, void *opaque, size_t size, size_t alignment, uint64_t type)
{
	struct garbage *garbage = opaque;

	assert_non_null(garbage->parent_domain);
	return allocator_take(size, &garbage->allocator);
}

static void give_back(struct ibv_pd *domain, void *opaque, void *start, uint64_t type)
{
	struct garbage *garbage = opaque;

	assert_non_null(garbage->parent_domain);
	allocator_give_back(start, &garbage->allocator);
}

static struct ibv_pd *make_parent_domain(struct garbage *garbage, struct ibv_pd *pd)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd,
		.td = keep(garbage, ibv_alloc_td(pd->context, &(struct ibv_td_init_attr){ 0 })),
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = take,
		.free = give_back,
		.pd_context = garbage,
	};

	return garbage->parent_domain = keep(garbage, ibv_alloc_parent_domain(pd->context, &attr));
}

static void make_memory_objects(struct garbage *garbage, struct ibv_pd *pd)
{
	struct ibv_dm *dm;

	if (kernel_has("windows"))
		keep(garbage, ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	if (!kernel_has("device-memory"))
		return;
	dm = keep(garbage,
		  ibv_alloc_dm(pd->context, &(struct ibv_alloc_dm_attr){ .length = 4096 }));
	keep(garbage, ibv_reg_dm_mr(pd, dm, 0, 4096, IBV_ACCESS_ZERO_BASED));
}

/* Connected to itself, and left with receives and an inline send outstanding */
static void make_busy_qp(struct garbage *garbage, struct endpoint end, uint64_t *seed)
{
	struct ibv_qp_init_attr attr;

	if (kernel_has("uc") && random_below(seed, 2))
		end.options.type = IBV_QPT_UC;
	if (kernel_has("ud") && random_below(seed, 2))
		end.options.type = IBV_QPT_UD;
	attr = qp_init_attr(&end);
	end.qp = keep(garbage, ibv_create_qp(end.pd, &attr));
	connect_endpoints(&end, &end);
	if (end.ah)
		keep_object(garbage, end.ah);
	post_recvs(&end, 2, .length = 200);
	post_send(&end, .flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED);
	if (!random_below(seed, 4))
		move_to_state(&end, IBV_QPS_ERR);
}

static void make_rdma_objects(struct garbage *garbage, uint64_t *seed)
{
	static uint8_t buffer[4096];
	struct ibv_context *context = keep_object(garbage, open_rnic(0));
	struct ibv_pd *pd = keep(garbage, ibv_alloc_pd(context));
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 64, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD };
	/* Deep enough that the CQs need further rings */
	struct endpoint end = { .options = QP_OPTIONS(.recv_wr = 64, .inline_bytes = 64),
				.context = context };

	cq_attr.parent_domain = make_parent_domain(garbage, pd);
	cq_attr.channel = keep(garbage, ibv_create_comp_channel(context));
	end.buffer = buffer;
	end.mr = keep(garbage,
		      ibv_reg_mr(cq_attr.parent_domain, buffer, sizeof(buffer), ALL_ACCESS));
	end.send_cq = keep(garbage, ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &cq_attr)));
	end.recv_cq = keep(garbage, ibv_create_cq(context, 64, NULL, cq_attr.channel, 0));
	make_memory_objects(garbage, random_below(seed, 2) ? pd : cq_attr.parent_domain);
	for (int i = 0; i < 3; i++) {
		end.pd = random_below(seed, 2) ? pd : cq_attr.parent_domain;
		make_busy_qp(garbage, end, seed);
	}
	assert_int_equal(ibv_req_notify_cq(end.recv_cq, 0), 0);
	standin_step();
}

static struct ibv_cq *make_cq(struct garbage *garbage, struct ibv_context *context)
{
	return keep(garbage, ibv_create_cq(context, 64, NULL, NULL, 0));
}

static void make_ethernet_objects(struct garbage *garbage, uint64_t *seed)
{
	struct ibv_context *context = keep_object(garbage, open_ethernet(0));
	struct raw_port port = { .context = context };
	struct ibv_qp_init_attr_ex rss_attr;
	struct ibv_qp_init_attr attr;
	struct ibv_wq *wqs[2];
	bool has_rss = random_below(seed, 2);

	if (!kernel_has("ethernet-device") || random_below(seed, 2))
		use_allocator(context, &garbage->allocator);
	port.domain = port.pd = keep(garbage, ibv_alloc_pd(context));
	if (random_below(seed, 2))
		port.domain = keep(garbage, try_alloc_port_domain(port.pd, 1));
	attr = raw_qp_attr(make_cq(garbage, context), 16, 1);
	if (!has_rss) {
		attr.recv_cq = make_cq(garbage, context);
		attr.cap.max_recv_wr = attr.cap.max_recv_sge = 4;
	}
	start_raw_qp(keep(garbage, ibv_create_qp(port.domain, &attr)));
	if (!has_rss)
		return;
	for (size_t i = 0; i < COUNT_OF(wqs); i++) {
		struct ibv_wq_init_attr wq = wq_attr(&port, make_cq(garbage, context), 16, 1);

		wqs[i] = keep(garbage, ibv_create_wq(context, &wq));
	}
	rss_attr = rss_qp_attr(&port, keep(garbage, try_create_table(wqs, 1)));
	keep(garbage, ibv_create_qp_ex(context, &rss_attr));
}

static bool try_collect(struct garbage *garbage, size_t index)
{
	void *object = garbage->objects[index];
	int error = try_destroy(object);

	if (error) {
		assert_int_equal(error, EBUSY);
		return false;
	}
	if (object == garbage->parent_domain)
		garbage->parent_domain = NULL;
	garbage->objects[index] = garbage->objects[--garbage->count];
	return true;
}

/* Each pass tries every object once, in a new order, and must free at least one. */
static void collect(struct garbage *garbage, uint64_t *seed, bool context_last)
{
	void *context = garbage->objects[0];

	if (context_last)
		garbage->objects[0] = garbage->objects[--garbage->count];
	while (garbage->count) {
		size_t before = garbage->count;

		for (size_t left = before; left > 0; left--) {
			size_t chosen = random_below(seed, left);
			void *object = garbage->objects[chosen];

			garbage->objects[chosen] = garbage->objects[left - 1];
			garbage->objects[left - 1] = object;
			try_collect(garbage, left - 1);
			standin_step();
		}
		assert_true(garbage->count < before);
	}
	if (context_last)
		destroy(context);
}

static void collect_in_many_orders(void (*make)(struct garbage *, uint64_t *), bool context_last)
{
	for (uint64_t order = 0; order < ORDERS; order++) {
		struct garbage *garbage = allocate(sizeof(*garbage));
		struct allocator *allocator = &garbage->allocator;
		char violation[512];
		uint64_t seed = order;

		make(garbage, &seed);
		collect(garbage, &seed, context_last);
		/* What a freed parent domain had handed out stays the program's. */
		while (allocator->live)
			allocator_give_back(allocator->blocks[0].start, allocator);
		assert_int_equal(standin_objects(), 0);
		assert_int_equal(standin_pinned_bytes(), 0);
		if (standin_take_violations(violation, sizeof(violation)))
			fail_msg("the referee says: %s", violation);
		if (context_last)
			assert_int_equal(standin_leaks(), 0);
		set_up_machine(NULL);
	}
}

static void rdma_objects_can_be_freed_in_any_order(void **state)
{
	collect_in_many_orders(make_rdma_objects, true);
}

static void rdma_objects_can_be_freed_after_their_context(void **state)
{
	collect_in_many_orders(make_rdma_objects, false);
}

static void ethernet_objects_can_be_freed_in_any_order(void **state)
{
	collect_in_many_orders(make_ethernet_objects, true);
}

static void ethernet_objects_can_be_freed_after_their_context(void **state)
{
	collect_in_many_orders(make_ethernet_objects, false);
}

static void a_parent_domain_in_use_can_be_freed_and_its_allocator_then_rests(void **state)
{
	struct garbage *garbage = allocate(sizeof(*garbage));
	struct endpoint *end = prepare_endpoint(open_rnic(0), QP_OPTIONS(.inline_bytes = 64));
	struct allocator *allocator = &garbage->allocator;

	end->pd = make_parent_domain(garbage, end->pd);
	add_qp(end);
	connect_endpoints(end, end);
	destroy(end->pd);
	garbage->parent_domain = NULL;

	/* The first inline send needs new memory. */
	post_recv(end, .offset = 64);
	post_send(end, .flags = IBV_SEND_INLINE | IBV_SEND_SIGNALED);
	expect_success(end->send_cq, 0);
	assert_memory_equal(end->buffer + 64, end->buffer, 64);
	destroy(end->qp);
	assert_int_equal(allocator->live, 1);
	allocator_give_back(allocator->blocks[0].start, allocator);
}

static void closing_a_context_unpins_its_objects_and_late_calls_do_no_harm(void **state)
{
	struct endpoint *end = create_endpoint(0, .one_cq = true);
	void *objects[] = { end->qp, end->send_cq, end->send_cq->channel, end->mr, end->pd };
	struct ibv_wc wc;

	connect_endpoints(end, end);
	destroy(end->context);
	assert_int_equal(standin_pinned_bytes(), 0);

	try_post_recv(end);
	try_post_send(end);
	ibv_req_notify_cq(end->send_cq, 0);
	standin_step();
	assert_true(ibv_poll_cq(end->send_cq, 1, &wc) < 1 || wc.status != IBV_WC_SUCCESS);
	assert_null(ibv_reg_mr(end->pd, end->buffer, 1, 0));
	assert_int_not_equal(try_move_to_state(end, IBV_QPS_RESET), 0);
	for (size_t i = 0; i < COUNT_OF(objects); i++)
		destroy(objects[i]);
	assert_null(ibv_create_cq(end->context, 1, NULL, NULL, 0));
	set_up_machine(NULL);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(rdma_objects_can_be_freed_in_any_order),
		TEST(rdma_objects_can_be_freed_after_their_context),
		TEST(ethernet_objects_can_be_freed_in_any_order),
		TEST(ethernet_objects_can_be_freed_after_their_context),
		TEST(a_parent_domain_in_use_can_be_freed_and_its_allocator_then_rests),
		TEST(closing_a_context_unpins_its_objects_and_late_calls_do_no_harm),
	};

	return RUN(tests, argv);
}
