// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The stand-in itself: the checks that every other test relies on can fail. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/wire_format.h"

static int contested;
static atomic_bool first_is_done;

static void *write_then_post(void *client)
{
	contested = 1;
	try_post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	atomic_store_explicit(&first_is_done, true, memory_order_relaxed);
	return NULL;
}

static void race_across_doorbells(void *argument)
{
	struct endpoint *client = argument;
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, write_then_post, client), 0);
	while (!atomic_load_explicit(&first_is_done, memory_order_relaxed))
		sched_yield();
	post_send(client->peer, .opcode = IBV_WR_RDMA_WRITE);
	contested++;
	pthread_join(thread, NULL);
}

/* First, because ThreadSanitizer lets a child start threads only if its parent has none. */
static void a_doorbell_orders_no_threads_in_the_eyes_of_tsan(void **state)
{
	const int race_was_found = 66;

	skip_if(!dlsym(RTLD_DEFAULT, "__tsan_init"), "this build has no ThreadSanitizer");
	assert_int_equal(WEXITSTATUS(run_child(race_across_doorbells, connect_pair())),
			 race_was_found);
}

static void overfill_the_send_queue(const struct endpoint *client)
{
	struct standin_queue sq = standin_qp_queue(client->qp, STANDIN_REQUESTER_SQ);

	standin_ring(client->context, STANDIN_DOORBELL_SQ,
		     2ull * (sq.size - TRAILER_BYTES) << 32 | sq.id);
}

static void a_violation_is_reported_unless_its_rule_is_tolerated(void **state)
{
	struct endpoint *client = connect_pair();

	standin_tolerate("ring,ring-overfilled-too");
	overfill_the_send_queue(client);
	expect_violation("ring-overfilled");
	standin_tolerate("leak,ring-overfilled");
	overfill_the_send_queue(client);
	assert_int_equal(standin_take_violations(NULL, 0), 0);
}

static void exit_after_a_violation(void *client)
{
	overfill_the_send_queue(client);
	exit(0);
}

static void a_program_that_exits_after_a_violation_fails(void **state)
{
	assert_int_equal(WEXITSTATUS(run_child(exit_after_a_violation, connect_pair())),
			 STANDIN_EXIT_VIOLATION);
}

static void close_with_a_pd(void *unused)
{
	struct ibv_context *context = open_rnic(0);

	own(ibv_alloc_pd(context));
	destroy(context);
	assert_int_equal(standin_objects(), 0);
	assert_int_equal(standin_leaks(), 1);
}

static void an_object_that_outlives_its_context_is_a_leak(void **state)
{
	assert_int_equal(run_child(close_with_a_pd, NULL), 0);
}

static void a_bad_setting_or_one_that_comes_too_late_is_refused(void **state)
{
	assert_non_null(standin_set("kernel", "5.4"));
	assert_non_null(standin_set("no-such-setting", "1"));
	assert_non_null(standin_set("loss", "200"));
	open_rnic(0);
	assert_string_equal(standin_set("error-cqes", "off"), "a device is open");
	assert_true(setting_is("error-cqes", "on"));
}

static void an_adapter_without_rdma_shows_only_its_ethernet_device(void **state)
{
	set("rdma", "no");
	assert_null(try_open("mana_0"));
	open_ethernet(0);
}

static void a_held_device_moves_no_data_and_sees_no_time_until_it_is_told(void **state)
{
	struct endpoint *client = connect_pair();

	post_send(client);
	assert_int_equal(standin_counter(0, "roce_tx_packets"), 0);
	standin_step();
	standin_step();
	assert_int_equal(standin_counter(0, "rc_rx_rnr_naks"), 1);
	standin_advance(MICROSECONDS(35));
	assert_int_equal(standin_counter(0, "rc_rx_rnr_naks"), 4);
	assert_false(standin_settle());
	post_recv(client->peer);
	assert_true(standin_settle());
	assert_int_equal(standin_counter(1, "rc_rx_bytes"), 64);
}

static void a_running_device_serves_its_timers_while_the_program_blocks(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_cq *cq = client->peer->recv_cq;
	void *user_context;

	set("delay", "2000");
	standin_hold(false);
	assert_int_equal(fcntl(cq->channel->fd, F_SETFL, 0), 0);
	assert_int_equal(ibv_req_notify_cq(cq, 0), 0);
	post_recv(client->peer);
	post_send(client);
	assert_int_equal(ibv_get_cq_event(cq->channel, &cq, &user_context), 0);
	ibv_ack_cq_events(cq, 1);
	expect_success(cq, 0);
}

static void untrapped_doorbells_reach_the_device_only_when_handed_over(void **state)
{
	struct endpoint *client = connect_pair();

	standin_trap_doorbells(client->context, false);
	post_send(client, .wr_id = 0, .opcode = IBV_WR_RDMA_WRITE);
	post_send(client, .wr_id = 1, .opcode = IBV_WR_RDMA_WRITE);
	standin_step();
	assert_int_equal(standin_counter(1, "rdma_rx_writes"), 0);
	standin_hand_over(client->context);
	standin_trap_doorbells(client->context, true);
	expect_run(client->send_cq, 0, 2, IBV_WC_SUCCESS);
}

/* Each form stores its own index at an offset of 8 times that. */
static size_t store_in_every_form(uint8_t *page)
{
#if defined(__x86_64__)
	asm volatile("movq $0, (%0)\n"
		     "mov $1, %%eax; mov %%rax, 8(%0)\n"
		     "lea 16(%0), %%r13; mov $2, %%r9d; mov %%r9, (%%r13)\n"
		     "lea 24(%0), %%r12; mov $3, %%r9d; mov %%r9, (%%r12)\n"
		     "mov $4, %%eax; mov %%rax, (%0,%%rax,8)\n"
		     "lea -960(%0), %%r12; movq $5, 1000(%%r12)\n"
		     "lea 48(%0), %%r12; mov $6, %%eax; mov %%rax, 0(,%%r12,1)"
		     :
		     : "r"(page)
		     : "rax", "r9", "r12", "r13", "memory");
#else
	asm volatile("str xzr, [%0]\n"
		     "mov x9, 1; str x9, [%0, 8]\n"
		     "add x10, %0, 24; mov x9, 2; stur x9, [x10, -8]\n"
		     "mov x9, 3; stlr x9, [x10]\n"
		     "mov x9, 4; str x9, [%0, x9, lsl 3]\n"
		     "mov x9, 5; str x9, [x10, 16]!\n"
		     "add x10, x10, 8; mov x9, 6; str x9, [x10], -8"
		     :
		     : "r"(page)
		     : "x9", "x10", "memory");
#endif
	return 7;
}

static void *map_doorbells(struct ibv_context *context, size_t length, off_t offset)
{
	return mmap(NULL, length, PROT_WRITE, MAP_SHARED, context->cmd_fd, offset);
}

static void a_doorbell_is_trapped_in_each_form_of_store(void **state)
{
	uint8_t *page = map_doorbells(open_rnic(0), getpagesize(), 0);
	struct standin_doorbell doorbells[8];
	size_t count;

	standin_tolerate("bad-doorbell");
	standin_log_doorbells(true);
	count = store_in_every_form(page);
	munmap(page, getpagesize());
	assert_int_equal(standin_take_doorbells(doorbells, COUNT_OF(doorbells)), count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(doorbells[i].offset, 8 * i);
		assert_int_equal(doorbells[i].value, i);
	}
}

static void only_one_page_at_offset_0_can_be_mapped(void **state)
{
	struct ibv_context *context = open_rnic(0);

	assert_ptr_equal(map_doorbells(context, 2 * getpagesize(), 0), MAP_FAILED);
	assert_ptr_equal(map_doorbells(context, getpagesize(), getpagesize()), MAP_FAILED);
	assert_int_equal(errno, EINVAL);
}

static void exit_on_fault(int number)
{
	_exit(number);
}

static void ring_an_unmapped_page(void *context)
{
	volatile uint64_t *page = map_doorbells(context, getpagesize(), 0);

	munmap((void *)page, getpagesize());
	signal(SIGSEGV, exit_on_fault);
	*page = 1;
}

static void store_beyond_the_end_of_a_file(void *unused)
{
	int file = memfd_create("emptied", 0);
	volatile uint64_t *page;

	assert_int_equal(ftruncate(file, getpagesize()), 0);
	page = mmap(NULL, getpagesize(), PROT_WRITE, MAP_SHARED, file, 0);
	assert_int_equal(ftruncate(file, 0), 0);
	signal(SIGBUS, exit_on_fault);
	*page = 1;
}

static void a_fault_that_is_no_doorbell_reaches_the_handler_of_the_program(void **state)
{
	assert_int_equal(WEXITSTATUS(run_child(ring_an_unmapped_page, open_rnic(0))), SIGSEGV);
	assert_int_equal(WEXITSTATUS(run_child(store_beyond_the_end_of_a_file, NULL)), SIGBUS);
}

static void the_progress_of_a_qp_is_known_before_any_poll(void **state)
{
	struct endpoint *client = connect_pair();

	post_recvs(client->peer, 2);
	post_sends(client, 3);
	assert_int_equal(standin_qp_progress(client->qp).finished_sends, 0);
	standin_step();
	assert_int_equal(standin_qp_progress(client->qp).finished_sends, 2);
	assert_false(standin_qp_progress(client->qp).stopped);

	post_send(client->peer, .opcode = IBV_WR_RDMA_WRITE, .bad_rkey = true);
	standin_step();
	assert_int_equal(standin_qp_progress(client->qp).finished_sends, 2);
	assert_true(standin_qp_progress(client->qp).stopped);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(the_progress_of_a_qp_is_known_before_any_poll),
		TEST(a_doorbell_orders_no_threads_in_the_eyes_of_tsan),
		TEST(a_violation_is_reported_unless_its_rule_is_tolerated),
		TEST(a_program_that_exits_after_a_violation_fails),
		TEST(an_object_that_outlives_its_context_is_a_leak),
		TEST(a_bad_setting_or_one_that_comes_too_late_is_refused),
		TEST(an_adapter_without_rdma_shows_only_its_ethernet_device),
		TEST(a_held_device_moves_no_data_and_sees_no_time_until_it_is_told),
		TEST(a_running_device_serves_its_timers_while_the_program_blocks),
		TEST(untrapped_doorbells_reach_the_device_only_when_handed_over),
		TEST(a_doorbell_is_trapped_in_each_form_of_store),
		TEST(only_one_page_at_offset_0_can_be_mapped),
		TEST(a_fault_that_is_no_doorbell_reaches_the_handler_of_the_program),
	};

	return RUN(tests, argv);
}
