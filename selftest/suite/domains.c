// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Protection, parent and thread domains. */
#include <stdlib.h>
#include <string.h>

#include "suite.h"

struct allocations {
	bool decline;
	unsigned calls;
	unsigned live;
};

static void *allocate(struct ibv_pd *pd, void *pd_context, size_t size, size_t alignment,
		      uint64_t resource_type)
{
	struct allocations *allocations = pd_context;
	void *memory;

	allocations->calls++;
	if (allocations->decline)
		return IBV_ALLOCATOR_USE_DEFAULT;
	if (posix_memalign(&memory, alignment < sizeof(void *) ? sizeof(void *) : alignment, size))
		return NULL;
	allocations->live++;
	return memset(memory, 0, size);
}

static void release(struct ibv_pd *pd, void *pd_context, void *memory, uint64_t resource_type)
{
	struct allocations *allocations = pd_context;

	allocations->live--;
	free(memory);
}

static int all_memory_came_back(void *pd_context)
{
	const struct allocations *allocations = pd_context;

	check_equal(allocations->live, 0);
	return 0;
}

static void check_traffic_with_allocators(bool decline)
{
	struct allocations *allocations = scratch(sizeof(*allocations));
	struct ibv_parent_domain_init_attr attr = {
		.pd = adapter.pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = allocate,
		.free = release,
		.pd_context = allocations,
	};
	struct ibv_pd *parent = ibv_alloc_parent_domain(adapter.context, &attr);

	if (!parent && (errno == EOPNOTSUPP || errno == EINVAL))
		skip("parent domains with allocators are not supported");
	check_created(parent, "ibv_alloc_parent_domain");
	allocations->decline = decline;
	defer(all_memory_came_back, allocations);
	defer(release_pd, parent);
	expect_usable(open_pair_with((struct borrowed){ .pd = parent }));
	check(allocations->calls > 0);
}

static void a_parent_domains_allocator_serves_its_qps_and_gets_all_back(void)
{
	check_traffic_with_allocators(false);
}

static void an_allocator_may_leave_it_to_the_provider(void)
{
	check_traffic_with_allocators(true);
}

static void a_qp_in_a_thread_domain_carries_traffic(void)
{
	expect_usable(open_pair(.features = USE_THREAD_DOMAIN));
}

static void a_thread_domain_in_use_is_not_freed(void)
{
	struct ibv_td_init_attr td_attr = {};
	struct ibv_parent_domain_init_attr attr = { .pd = adapter.pd };
	struct ibv_pd *parent;

	attr.td = offered(ibv_alloc_td, adapter.context, &td_attr);
	parent = offered(ibv_alloc_parent_domain, adapter.context, &attr);
	check_refused(ibv_dealloc_td(attr.td), EBUSY);
	check_ok(ibv_dealloc_pd(parent));
	check_ok(ibv_dealloc_td(attr.td));
}

static void a_pd_in_use_is_not_freed(void)
{
	struct pair pair = open_pair();

	check_refused(ibv_dealloc_pd(adapter.pd), EBUSY);
	expect_usable(pair);
}

static void a_pd_is_held_by_its_address_handle(void)
{
	struct ibv_qp_attr attr = attributes_for(unconnected_pair().near, IBV_QPS_RTR);
	struct ibv_pd *pd = created(ibv_alloc_pd(adapter.context));
	struct ibv_ah *ah;

	defer(release_pd, pd);
	ah = offered(ibv_create_ah, pd, &attr.ah_attr);
	check_refused(ibv_dealloc_pd(pd), EBUSY);
	check_ok(ibv_destroy_ah(ah));
}

static void a_region_registered_anew_covers_only_its_new_memory(void)
{
	uint8_t *new_buffer = scratch(DEFAULT_BYTES);
	struct pair pair = open_pair();
	uint8_t *old_buffer = pair.near->buffer;
	int result = ibv_rereg_mr(pair.near->mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, new_buffer,
				  DEFAULT_BYTES, 0);

	if (result && errno == EOPNOTSUPP)
		skip("ibv_rereg_mr is not supported");
	check_equal(result, 0);
	pair.near->buffer = new_buffer;
	expect_usable(pair);
	pair.near->buffer = old_buffer;
	order_recv(pair.far, .length = 8);
	order_send(pair.near, .length = 8);
	expect_send(pair.near, .status = IBV_WC_LOC_PROT_ERR);
}

static void a_key_of_another_pd_gives_loc_prot_err(void)
{
	struct ibv_pd *other = created(ibv_alloc_pd(adapter.context));
	struct ibv_send_wr *wr;
	struct pair pair;

	defer(release_pd, other);
	pair = open_pair_with((struct borrowed){ .pd = other });
	wr = sends(pair.near, .length = 8);
	*wr->sg_list = sge_at(unconnected_pair().near, 0, 8);
	order_recv(pair.far, .length = 8);
	submit_sends(pair.near, wr);
	expect_send(pair.near, .status = IBV_WC_LOC_PROT_ERR);
}

const struct test_case domain_cases[] = {
	CASE(a_parent_domains_allocator_serves_its_qps_and_gets_all_back),
	CASE(an_allocator_may_leave_it_to_the_provider),
	CASE(a_qp_in_a_thread_domain_carries_traffic),
	CASE(a_thread_domain_in_use_is_not_freed),
	CASE(a_pd_in_use_is_not_freed),
	CASE(a_pd_is_held_by_its_address_handle),
	CASE(a_region_registered_anew_covers_only_its_new_memory),
	CASE(a_key_of_another_pd_gives_loc_prot_err),
	{},
};
