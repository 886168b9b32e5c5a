// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The stand-in's kernel, where tests/guest/test_standin.py cannot compare it with a real one:
 * features mixed as in a backport, the limit on locked memory, and several CQs behind one ibv_cq.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "support/wire_format.h"
#include "uverbs_call.h"

#define RING_BYTES 4096

static struct ib_uverbs_query_device_resp ask_the_kernel(void)
{
	struct ibv_context *context = open_rnic(0);
	struct ib_uverbs_query_device request = { 0 };
	struct ib_uverbs_query_device_resp device;
	struct call call = write_call(IB_USER_VERBS_CMD_QUERY_DEVICE, &request, sizeof(request),
				      &device, sizeof(device));

	assert_int_equal(make_call(context, &call), 0);
	destroy(context);
	return device;
}

static void a_feature_changes_alone_until_a_kernel_is_chosen_again(void **state)
{
	struct ib_uverbs_query_device_resp device;

	set("kernel", "6.17");
	set("kernel-read-limits", "no");
	set("kernel-mem-mgt-extensions", "yes");
	device = ask_the_kernel();
	assert_int_equal(device.max_qp_rd_atom + device.max_qp_init_rd_atom, 0);
	assert_true(device.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS);
	assert_int_equal(device.vendor_part_id, 3);
	assert_true(setting_is("kernel", "6.17") && setting_is("kernel-read-limits", "no"));

	set("kernel", "6.17");
	device = ask_the_kernel();
	assert_int_equal(device.max_qp_rd_atom, 16);
	assert_false(device.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS);
}

static void a_wrong_kernel_or_feature_is_refused(void **state)
{
	assert_non_null(strstr(standin_set("kernel", "6.1"), "6.17"));
	assert_non_null(standin_set("kernel-atomics", "yes"));
	assert_non_null(standin_set("kernel-uc", "maybe"));
	assert_null(standin_get("kernel-atomics"));
	assert_true(setting_is("kernel-uc", "yes"));
}

static void a_peers_mac_is_found_without_the_hosts_network(void **state)
{
	struct ibv_context *context = open_rnic(0), *peer = open_rnic(1);
	struct ibv_ah_attr attr = { .port_num = 1 };
	uint8_t by_ipv4[ETHERNET_LL_SIZE], by_ipv6[ETHERNET_LL_SIZE];

	assert_int_equal(ibv_query_gid(peer, 1, 0, &attr.grh.dgid), 0);
	assert_int_equal(ibv_resolve_eth_l2_from_gid(context, &attr, by_ipv6, NULL), 0);
	/* A link-local address ends as its MAC does. */
	assert_memory_equal(by_ipv6 + 3, attr.grh.dgid.raw + 13, 3);
	attr.grh.sgid_index = 1;
	assert_int_equal(ibv_query_gid(peer, 1, 1, &attr.grh.dgid), 0);
	assert_int_equal(ibv_resolve_eth_l2_from_gid(context, &attr, by_ipv4, NULL), 0);
	assert_memory_equal(by_ipv4, by_ipv6, sizeof(by_ipv4));
	attr.grh.dgid.raw[15] = 99;
	assert_int_equal(ibv_resolve_eth_l2_from_gid(context, &attr, by_ipv4, NULL), -EHOSTUNREACH);
}

static void a_buffer_counts_with_each_page_that_it_touches_until_it_is_freed(void **state)
{
	const size_t page = getpagesize();
	uint8_t *pages = allocate(2 * page);
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_mr *across = own(ibv_reg_mr(pd, pages + page - 1, 2, 0));

	assert_int_equal(standin_pinned_bytes(), 2 * page);
	own(ibv_reg_mr(pd, pages, page, 0));
	assert_int_equal(standin_pinned_bytes(), 3 * page);
	destroy(across);
	assert_int_equal(standin_pinned_bytes(), page);
}

static void pinning_stops_at_the_limit_and_a_refusal_counts_nothing(void **state)
{
	const size_t page = getpagesize();
	uint8_t *pages = allocate(3 * page);
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));

	standin_limit_locked_memory(0);
	expect_refusal(ibv_reg_mr(pd, pages, 1, 0), EPERM);
	standin_limit_locked_memory(3 * page - 1);
	expect_refusal(ibv_reg_mr(pd, pages, 2 * page + 1, 0), ENOMEM);
	expect_refusal(ibv_reg_mr(pd, NULL, 1, 0), EFAULT);
	expect_refusal(ibv_reg_mr_iova(pd, pages, 1, 1, 0), EINVAL);
	own(ibv_reg_mr(pd, pages, 2 * page, 0));
	expect_refusal(ibv_reg_mr(pd, pages, 1, 0), ENOMEM);
	expect_refusal(ibv_create_cq(pd->context, 1, NULL, NULL, 0), ENOMEM);
	assert_int_equal(standin_pinned_bytes(), 2 * page);
}

static void a_dmabuf_counts_nothing(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	int fd = memfd_create("dma-buf", 0);

	assert_int_equal(ftruncate(fd, RING_BYTES), 0);
	own(ibv_reg_dmabuf_mr(pd, 0, RING_BYTES, 0, fd, 0));
	close(fd);
	assert_int_equal(standin_pinned_bytes(), 0);
}

static uintptr_t new_ring(void)
{
	return (uintptr_t)allocate(RING_BYTES + TRAILER_BYTES);
}

/* Another kernel CQ that answers to the same ibv_cq. Only its context and handle are filled in. */
static struct ibv_cq add_ring(struct ibv_cq *cq)
{
	uint64_t payload[] = { new_ring(), 1 };
	struct call call = cq_call(RING_BYTES / CQE_BYTES, cq);

	add_handle(&call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, cq->channel->fd);
	add_input(&call, UVERBS_ATTR_UHW_IN, payload, sizeof(payload));
	assert_int_equal(make_call(cq->context, &call), 0);
	return (struct ibv_cq){ .context = cq->context, .handle = call.attrs[0].data };
}

static struct ibv_qp create_qp_on(struct ibv_pd *pd, uint32_t send_cq, uint32_t recv_cq)
{
	struct {
		uint64_t rings[4];
		uint32_t bytes[4];
	} payload = { { new_ring(), new_ring(), new_ring(), new_ring() },
		      { RING_BYTES + TRAILER_BYTES, RING_BYTES, RING_BYTES, RING_BYTES } };
	struct call call = qp_call(IBV_QPT_RC, pd->handle, send_cq, recv_cq);

	add_input(&call, UVERBS_ATTR_UHW_IN, &payload, sizeof(payload));
	assert_int_equal(make_call(pd->context, &call), 0);
	return (struct ibv_qp){ .context = pd->context, .handle = call.attrs[0].data };
}

/* Returns how many of the object's events the kernel says were read. */
static uint32_t destroy_directly(struct ibv_context *context, struct call call, uint32_t handle)
{
	uint32_t events[2] = { 0 };

	add_handle(&call, 0, handle);
	add_output(&call, 1, events, sizeof(events));
	assert_int_equal(make_call(context, &call), 0);
	return events[0];
}

static void inject(struct ibv_cq *cq, uint32_t queue_id, uint32_t mark)
{
	standin_inject_cqe(cq, queue_id, false, (uint32_t[STANDIN_CQE_WORDS]){ mark });
}

static void an_injected_cqe_goes_to_the_ring_that_its_queue_was_created_on(void **state)
{
	struct ibv_pd *pd = own(ibv_alloc_pd(open_rnic(0)));
	struct ibv_cq *cq = create_cq(pd->context, 1), *unrelated = create_cq(pd->context, 1);
	struct ibv_cq sends = add_ring(cq), receives = add_ring(cq);
	struct ibv_qp qp = create_qp_on(pd, sends.handle, receives.handle);
	uint32_t requester = standin_qp_queue(&qp, STANDIN_REQUESTER_RQ).id;
	uint32_t responder = standin_qp_queue(&qp, STANDIN_RESPONDER_RQ).id;

	assert_ptr_equal(standin_qp_cq_queue(&qp, true).buffer, standin_cq_queue(&sends).buffer);
	inject(cq, requester, 1);
	inject(cq, responder, 2);
	inject(cq, responder + 4, 3);
	inject(unrelated, responder, 4);
	assert_int_equal(ring_word(standin_qp_cq_queue(&qp, true), 0), 1);
	assert_int_equal(ring_word(standin_qp_cq_queue(&qp, false), 0), 2);
	assert_int_equal(ring_word(standin_cq_queue(cq), 0), 3);
	assert_int_equal(ring_word(standin_cq_queue(unrelated), 0), 4);
	destroy_directly(pd->context, CALL(QP, QP_DESTROY), qp.handle);
	destroy_directly(pd->context, CALL(CQ, CQ_DESTROY), sends.handle);
	destroy_directly(pd->context, CALL(CQ, CQ_DESTROY), receives.handle);
}

/* Arms a ring that has had `earlier` CQEs, and adds one. */
static void raise_event(struct ibv_cq *ring, uint64_t earlier)
{
	const uint64_t entries = RING_BYTES / CQE_BYTES, arm = 1ull << 63;

	standin_ring(ring->context, STANDIN_DOORBELL_CQ,
		     arm | (entries + earlier) << 32 | standin_cq_queue(ring).id);
	inject(ring, 0, 0);
}

static unsigned int read_events(const struct ibv_cq *cq)
{
	struct ib_uverbs_comp_event_desc event;
	unsigned int count = 0;

	while (read(cq->channel->fd, &event, sizeof(event)) > 0)
		count++;
	return count;
}

static void destroying_one_ring_withdraws_only_its_own_unread_events(void **state)
{
	const unsigned int many = 100;
	struct ibv_cq *cq = create_cq(open_rnic(0), 1);
	struct ibv_cq first = add_ring(cq), second = add_ring(cq);

	raise_event(&first, 0);
	assert_int_equal(read_events(cq), 1);
	for (unsigned int i = 0; i < many; i++) {
		raise_event(&second, i);
		raise_event(&first, 1 + i);
	}
	assert_int_equal(destroy_directly(cq->context, CALL(CQ, CQ_DESTROY), first.handle), 1);
	assert_int_equal(read_events(cq), many);
	assert_int_equal(destroy_directly(cq->context, CALL(CQ, CQ_DESTROY), second.handle), many);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_feature_changes_alone_until_a_kernel_is_chosen_again),
		TEST(a_wrong_kernel_or_feature_is_refused),
		TEST(a_peers_mac_is_found_without_the_hosts_network),
		TEST(a_buffer_counts_with_each_page_that_it_touches_until_it_is_freed),
		TEST(pinning_stops_at_the_limit_and_a_refusal_counts_nothing),
		TEST(a_dmabuf_counts_nothing),
		TEST(an_injected_cqe_goes_to_the_ring_that_its_queue_was_created_on),
		TEST(destroying_one_ring_withdraws_only_its_own_unread_events),
	};

	return RUN(tests, argv);
}
