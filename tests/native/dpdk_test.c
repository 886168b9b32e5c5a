// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What DPDK's net/mana relies on. Like it, these tests write WQEs and ring doorbells themselves. */
#include <sys/mman.h>
#include <unistd.h>

#include <infiniband/manadv.h>

#include "support/frames.h"
#include "support/raw.h"
#include "support/wire_format.h"

#define DESCRIPTORS 64
#define SMALL_OOB (2 << 8)
#define CQE_RECEIVED 1
#define CQE_SENT 32

struct queues {
	struct raw_port *port;
	struct ibv_qp *send_qp, *rss_qp;
	struct ibv_wq *wqs[2];
	struct ibv_rwq_ind_table *table;
	struct manadv_qp sq;
	struct manadv_rwq rqs[2];
	struct manadv_cq send_cq, recv_cqs[2];
};

static struct queues start(struct raw_port *port, uint32_t descriptors)
{
	struct queues queues = { .port = port };
	struct manadv_obj objects;
	struct ibv_wq **table = allocate(sizeof(queues.wqs));

	queues.send_qp = create_raw_qp(port, descriptors, MAX_SGE);
	objects = (struct manadv_obj){ .qp = { queues.send_qp, &queues.sq },
				       .cq = { queues.send_qp->send_cq, &queues.send_cq } };
	assert_int_equal(manadv_init_obj(&objects, MANADV_OBJ_QP | MANADV_OBJ_CQ), 0);

	for (int i = 0; i < 2; i++)
		table[i] = queues.wqs[i] = create_wq(port, descriptors, 1);
	queues.table = own(try_create_table(table, 1));
	destroy(table); /* DPDK's is on the stack */
	queues.rss_qp = create_rss_qp(port, queues.table);
	for (int i = 0; i < 2; i++) {
		objects = (struct manadv_obj){ .cq = { queues.wqs[i]->cq, &queues.recv_cqs[i] },
					       .rwq = { queues.wqs[i], &queues.rqs[i] } };
		assert_int_equal(manadv_init_obj(&objects, MANADV_OBJ_CQ | MANADV_OBJ_RWQ), 0);
	}
	return queues;
}

static void destroy_with_cq(void *queue, struct ibv_cq *cq)
{
	struct ibv_comp_channel *channel = cq->channel;

	destroy(queue);
	destroy(cq);
	destroy(channel);
}

static void stop(const struct queues *queues)
{
	destroy_with_cq(queues->send_qp, queues->send_qp->send_cq);
	destroy(queues->rss_qp);
	destroy(queues->table);
	for (int i = 0; i < 2; i++)
		destroy_with_cq(queues->wqs[i], queues->wqs[i]->cq);
}

static void ring(void *page, uint32_t offset, uint32_t id, uint32_t position)
{
	__atomic_store_n((uint64_t *)((uint8_t *)page + offset), (uint64_t)position << 32 | id,
			 __ATOMIC_RELEASE);
}

static void write_first_wqe(void *ring, uint32_t oob0, uint32_t oob1, const struct raw_port *port,
			    uint32_t length)
{
	uint64_t address = (uintptr_t)port->buffer;
	const uint32_t wqe[] = { 0,	  SMALL_OOB | 1, oob0,		 oob1,
				 address, address >> 32, port->mr->lkey, length };

	memcpy(ring, wqe, sizeof(wqe));
}

static uint32_t first_cqe_type(const struct manadv_cq *cq)
{
	const uint32_t *cqe = cq->buf;

	return cqe[15] >> 29 == 1 ? cqe[0] & 0x3f : 0;
}

static void expect_a_frame_is_sent(const struct queues *queues, void *doorbell_page)
{
	struct frame frame = make_frame(.to_adapter = 1);

	memcpy(queues->port->buffer, frame.bytes, frame.length);
	write_first_wqe(queues->sq.sq_buf, queues->send_cq.cq_id << 8,
			queues->sq.tx_vp_offset << 24 | (queues->sq.sq_id & 0xfffc00), queues->port,
			frame.length);
	capture_frames();
	ring(doorbell_page, STANDIN_DOORBELL_SQ, queues->sq.sq_id, UNIT_BYTES);
	run_device();
	expect_captured(0, &frame);
	assert_int_equal(first_cqe_type(&queues->send_cq), CQE_SENT);
}

/* Returns the queue that took it. */
static int expect_a_frame_is_received(const struct queues *queues, unsigned int port_number)
{
	struct frame frame = make_frame(.to_port = port_number);
	int queue = (int)(frame_hash(&frame, hash_key) % 2);

	for (int i = 0; i < 2; i++) {
		write_first_wqe(queues->rqs[i].buf, 0, 0, queues->port, 2048);
		ring(queues->rqs[i].db_page, STANDIN_DOORBELL_RQ, queues->rqs[i].wq_id, UNIT_BYTES);
	}
	standin_send_frame(frame.bytes, frame.length);
	run_device();
	assert_int_equal(first_cqe_type(&queues->recv_cqs[!queue]), 0);
	assert_in_range(first_cqe_type(&queues->recv_cqs[queue]), CQE_RECEIVED, CQE_RECEIVED + 1);
	assert_memory_equal(queues->port->buffer, frame.bytes, frame.length);
	return queue;
}

static void queues_are_live_at_creation_with_the_keys_of_the_plain_pd(void **state)
{
	struct queues queues = start(open_port_like_dpdk(0, 1), DESCRIPTORS);

	expect_a_frame_is_sent(&queues, queues.sq.db_page);
	expect_a_frame_is_received(&queues, 1);
}

static void the_parent_domain_chooses_the_port(void **state)
{
	struct queues first = start(open_port_like_dpdk(0, 1), DESCRIPTORS);
	struct queues second = start(open_port_like_dpdk(0, 2), DESCRIPTORS);

	assert_int_equal(second.sq.tx_vp_offset, first.sq.tx_vp_offset + 1);
	expect_a_frame_is_received(&second, 2);
	expect_a_frame_is_sent(&second, second.sq.db_page);
}

static void expect_ring(const struct raw_port *port, void *buffer, uint32_t size, uint32_t id,
			struct standin_queue as_registered)
{
	assert_ptr_equal(buffer, as_registered.buffer);
	assert_int_equal(size, as_registered.size);
	assert_int_equal(id, as_registered.id);
	assert_int_equal(size & (size - 1), 0);
	assert_true(allocator_made(port->allocator, buffer, size));
}

static void rings_come_from_the_allocators_and_are_described_as_the_device_has_them(void **state)
{
	static const uint32_t counts[] = { 64, 192, 256, 1984, 2048 };
	struct raw_port *port = open_port_like_dpdk(0, 1);

	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		struct queues queues = start(port, counts[i]);
		const struct manadv_cq *cq = &queues.recv_cqs[1];
		const struct manadv_rwq *rq = &queues.rqs[1];

		expect_ring(port, queues.sq.sq_buf, queues.sq.sq_size, queues.sq.sq_id,
			    standin_qp_queue(queues.send_qp, STANDIN_REQUESTER_SQ));
		expect_ring(port, rq->buf, rq->size, rq->wq_id, standin_wq_queue(queues.wqs[1]));
		expect_ring(port, cq->buf, cq->count * CQE_BYTES, cq->cq_id,
			    standin_cq_queue(queues.wqs[1]->cq));
		expect_ring(port, queues.send_cq.buf, queues.send_cq.count * CQE_BYTES,
			    queues.send_cq.cq_id, standin_cq_queue(queues.send_qp->send_cq));

		/* DPDK takes a count as a capacity in units, and fills a WQ up to it. */
		assert_int_equal(queues.sq.sq_count, counts[i]);
		assert_int_equal(rq->count, counts[i]);
		assert_in_range(queues.sq.sq_size / 256, counts[i], 2 * counts[i] - 1);
		assert_true(rq->size >= counts[i] * UNIT_BYTES);
		assert_in_range(cq->count, counts[i], 2 * counts[i] - 1);
		stop(&queues);
	}
}

static void the_provider_rings_nothing_and_writes_nothing_on_queues_of_dpdk(void **state)
{
	static const uint8_t zeros[4096];
	struct queues queues;

	standin_log_doorbells(true);
	queues = start(open_port_like_dpdk(0, 1), DESCRIPTORS);
	assert_memory_equal(queues.sq.sq_buf, zeros, sizeof(zeros));
	assert_memory_equal(queues.rqs[0].buf, zeros, sizeof(zeros));
	assert_int_equal(take_all_doorbells(), 0);

	expect_a_frame_is_sent(&queues, queues.sq.db_page);
	expect_a_frame_is_received(&queues, 1);
	take_all_doorbells();
	stop(&queues);
	assert_int_equal(take_all_doorbells(), 0);
}

static void an_arm_that_dpdk_rings_itself_reaches_the_channel(void **state)
{
	struct queues queues = start(open_port_like_dpdk(0, 1), DESCRIPTORS);
	int queue;

	for (int i = 0; i < 2; i++)
		ring(queues.rqs[i].db_page, STANDIN_DOORBELL_CQ, queues.recv_cqs[i].cq_id,
		     1u << 31 | queues.recv_cqs[i].count);
	queue = expect_a_frame_is_received(&queues, 1);
	standin_log_doorbells(true);
	assert_int_equal(take_cq_events(queues.wqs[queue]->cq), 1);
	assert_int_equal(take_cq_events(queues.wqs[!queue]->cq), 0);
	assert_int_equal(take_all_doorbells(), 0);
}

static void the_doorbell_page_can_be_mapped_again_as_a_secondary_process_does(void **state)
{
	struct queues queues = start(open_port_like_dpdk(0, 1), DESCRIPTORS);
	void *page =
		mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, queues.port->context->cmd_fd, 0);

	assert_ptr_not_equal(page, MAP_FAILED);
	expect_a_frame_is_sent(&queues, page);
	munmap(page, getpagesize());
}

static void a_port_that_stopped_in_the_order_of_dpdk_starts_again(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);

	for (int round = 0; round < 3; round++) {
		struct queues queues = start(port, DESCRIPTORS << round);

		expect_a_frame_is_sent(&queues, queues.sq.db_page);
		expect_a_frame_is_received(&queues, 1);
		stop(&queues);
		assert_int_equal(port->allocator->live, 0);
	}
}

static void after_device_fatal_a_port_is_torn_down_without_a_doorbell(void **state)
{
	struct queues queues = start(open_port_like_dpdk(0, 1), DESCRIPTORS);

	standin_log_doorbells(true);
	standin_unbind(0);
	assert_int_equal(take_async_events(queues.port->context, IBV_EVENT_DEVICE_FATAL), 1);
	stop(&queues);
	assert_int_equal(queues.port->allocator->live, 0);
	assert_int_equal(take_all_doorbells(), 0);
}

static void a_port_that_the_netdev_holds_is_refused_with_the_errno_of_the_kernel(void **state)
{
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(port->context, 64), 64, 1);

	standin_set_netdev_up(0, true);
	expect_refusal(ibv_create_qp(port->domain, &attr),
		       kernel_has("port-checks") ? EBUSY : ENODEV);
	standin_set_netdev_up(0, false);
	own(ibv_create_qp(port->domain, &attr));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(queues_are_live_at_creation_with_the_keys_of_the_plain_pd),
		TEST(the_parent_domain_chooses_the_port),
		TEST(rings_come_from_the_allocators_and_are_described_as_the_device_has_them),
		TEST(the_provider_rings_nothing_and_writes_nothing_on_queues_of_dpdk),
		TEST(an_arm_that_dpdk_rings_itself_reaches_the_channel),
		TEST(the_doorbell_page_can_be_mapped_again_as_a_secondary_process_does),
		TEST(a_port_that_stopped_in_the_order_of_dpdk_starts_again),
		TEST(after_device_fatal_a_port_is_torn_down_without_a_doorbell),
		TEST(a_port_that_the_netdev_holds_is_refused_with_the_errno_of_the_kernel),
	};

	return RUN(tests, argv);
}
