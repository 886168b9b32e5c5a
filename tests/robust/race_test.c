// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * QPs fail, are reset and are destroyed while other threads post to them, poll and arm their CQs,
 * sleep on those, and read asynchronous events. The device runs by itself. Also run under TSan.
 */
#include <poll.h>
#include <time.h>
#include <unistd.h>

#include "polls.h"
#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"
#include "support/threads.h"

#define MAX_REQUESTS (1 << 20)
#define ROUNDS 60
#define OWNERS 3
#define BURST 4
#define POSTS_PER_STAGE 2048
#define DEADLINE_SECONDS 60

enum fate {
	PENDING,
	REFUSED,
	SUCCEEDED,
	FAILED,
};

static struct race {
	struct endpoint *base;
	struct ibv_cq_ex *cqs[2];
	atomic_uint requests, allowed_requests, seeds, finished, device_gone, stop;
	atomic_uchar fates[MAX_REQUESTS];
} * race;

/* TSan does not see the kernel order a QP's creation before its events. This lock stands for it. */
static pthread_mutex_t kernel_order = PTHREAD_MUTEX_INITIALIZER;

#define wait_until(condition)                                                  \
	for (time_t deadline = time(NULL) + DEADLINE_SECONDS; !(condition);) { \
		require(time(NULL) < deadline);                                \
		usleep(50);                                                    \
	}

static void seal(uint64_t id, enum fate fate)
{
	require(id < load(&race->requests));
	require(add(&race->fates[id], fate) == PENDING);
}

static int poll_once(struct ibv_cq_ex *cq, uint32_t manner)
{
	int most = 1 + manner / 2 % BURST;
	struct ibv_wc wcs[BURST];
	int count = manner % 2 ? poll_extended(cq, most, wcs)
			       : ibv_poll_cq(ibv_cq_ex_to_cq(cq), most, wcs);

	require(count >= 0);
	for (int i = 0; i < count; i++)
		seal(wcs[i].wr_id, wcs[i].status ? FAILED : SUCCEEDED);
	return count;
}

static void *poll_and_arm(void *unused)
{
	uint64_t seed = add(&race->seeds, 1);

	while (!load(&race->stop)) {
		struct ibv_cq_ex *cq = race->cqs[random_below(&seed, 2)];

		if (!random_below(&seed, 16)) {
			take_cq_events(ibv_cq_ex_to_cq(cq));
			require(!ibv_req_notify_cq(ibv_cq_ex_to_cq(cq), 0));
		} else if (!poll_once(cq, random_below(&seed, 256)) && !random_below(&seed, 8)) {
			usleep(1);
		}
	}
	return NULL;
}

/* A device that is gone raises no events, so from then on a program has to poll. */
static bool wakes(int fd)
{
	struct pollfd file = { .fd = fd, .events = POLLIN };

	while (!load(&race->stop))
		if ((poll(&file, 1, 10) == 1 && (file.revents & POLLIN)) ||
		    load(&race->device_gone))
			return true;
	return false;
}

/* Polls only after an event, so a lost one leaves a request pending until the deadline. */
static void *sleep_and_drain(void *argument)
{
	struct ibv_cq *cq = ibv_cq_ex_to_cq(argument);
	uint32_t manner = 0;

	do {
		take_cq_events(cq);
		require(!ibv_req_notify_cq(cq, 0));
		while (poll_once(argument, manner++))
			;
	} while (wakes(cq->channel->fd));
	return NULL;
}

static void *read_async_events(void *unused)
{
	while (!load(&race->device_gone) && wakes(race->base->context->async_fd)) {
		pthread_mutex_lock(&kernel_order);
		add(&race->device_gone,
		    take_async_events(race->base->context, IBV_EVENT_DEVICE_FATAL));
		pthread_mutex_unlock(&kernel_order);
	}
	return NULL;
}

static int write_extended(const struct endpoint *endpoint, uint32_t id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(endpoint->qp);

	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, endpoint->mr->rkey, (uintptr_t)endpoint->buffer);
	ibv_wr_set_inline_data(qp, &id, sizeof(id));
	return ibv_wr_complete(qp);
}

enum kind {
	RECEIVE,
	READ,
	EXTENDED_WRITE,
	SEND,
	BAD_WRITE,
	CHECKSUMMED_FRAME,
};

static uint32_t post(const struct endpoint *endpoint, enum kind kind)
{
	static const enum ibv_wr_opcode opcodes[] = {
		[READ] = IBV_WR_RDMA_READ, [SEND] = IBV_WR_SEND, [BAD_WRITE] = IBV_WR_RDMA_WRITE
	};
	uint32_t id = add(&race->requests, 1);
	int error;

	require(id < MAX_REQUESTS);
	if (kind == RECEIVE)
		error = try_post_recv(endpoint, .wr_id = id);
	else if (kind == EXTENDED_WRITE)
		error = write_extended(endpoint, id);
	else if (kind == CHECKSUMMED_FRAME)
		error = try_post_send(endpoint, .wr_id = id,
				      .flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM);
	else
		error = try_post_send(endpoint, .wr_id = id, .opcode = opcodes[kind],
				      .bad_rkey = kind == BAD_WRITE);
	require(!error || error == ENOMEM || error == EINVAL);
	if (error)
		seal(id, REFUSED);
	return id;
}

static enum fate await_fate(uint32_t id)
{
	wait_until(load(&race->fates[id]));
	return load(&race->fates[id]);
}

static void connect_to_itself(struct endpoint *endpoint)
{
	endpoint->peer = endpoint;
	endpoint->options.psn += 1000;
	for (enum ibv_qp_state state = IBV_QPS_RESET; state <= IBV_QPS_RTS; state++)
		require(!try_move_to_state(endpoint, state));
}

/* The fixture's list of what a test owns is for the main thread alone. */
static void create_unowned_qp(struct endpoint *endpoint, uint32_t cq_choice)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(race->cqs[cq_choice % 2]),
		.recv_cq = ibv_cq_ex_to_cq(race->cqs[cq_choice / 2 % 2]),
		.cap = { 4 * BURST, 4 * BURST, 1, 1, sizeof(uint32_t) },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = race->base->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	*endpoint = *race->base;
	endpoint->qp = ibv_create_qp_ex(endpoint->context, &attr);
	require(endpoint->qp);
	pthread_mutex_lock(&kernel_order);
	pthread_mutex_unlock(&kernel_order);
	connect_to_itself(endpoint);
}

static void start_race(struct endpoint *base, bool with_sleepers)
{
	standin_tolerate("memory-key");
	race = allocate(sizeof(*race));
	race->base = base;
	for (size_t i = 0; i < COUNT_OF(race->cqs); i++)
		race->cqs[i] = create_extended_cq(race->base->context, 8 * BURST * OWNERS, 0);
	for (size_t i = 0; i < COUNT_OF(race->cqs); i++)
		start_threads(with_sleepers ? sleep_and_drain : poll_and_arm, race->cqs[i], 1);
	start_threads(read_async_events, NULL, 1);
}

static void stop_race(void)
{
	add(&race->stop, 1);
	join_threads();
}

/* Without error CQEs, the QP_FATAL of an earlier connection may fail this one. */
static void require_sound(enum fate fate)
{
	require(fate == SUCCEEDED || (fate == FAILED && !has_error_cqes()));
}

static void use_connection(struct endpoint *endpoint, uint64_t *seed)
{
	uint32_t ids[2 * BURST], marker;

	for (size_t i = 0; i < COUNT_OF(ids); i++)
		ids[i] = post(endpoint, i < BURST ? RECEIVE : SEND);
	for (size_t i = 0; i < COUNT_OF(ids); i++)
		require_sound(await_fate(ids[i]));

	ids[0] = post(endpoint, RECEIVE);
	ids[1] = post(endpoint, random_below(seed, 2) ? READ : EXTENDED_WRITE);
	if (random_below(seed, 2))
		post(endpoint, BAD_WRITE);
	else
		require(!try_move_to_state(endpoint, IBV_QPS_ERR));
	if (random_below(seed, 2))
		return;
	marker = post(endpoint, SEND);
	require(await_fate(ids[0]) == FAILED && await_fate(marker) == FAILED);
	require(await_fate(ids[1]) != REFUSED);
}

static void *own_qps(void *unused)
{
	uint64_t seed = add(&race->seeds, 1);
	struct endpoint endpoint;

	for (int round = 0; round < ROUNDS; round++) {
		create_unowned_qp(&endpoint, round);
		use_connection(&endpoint, &seed);
		for (int resets = 0; resets < 2 && kernel_has("error-cqes"); resets++) {
			connect_to_itself(&endpoint);
			use_connection(&endpoint, &seed);
		}
		require(!ibv_destroy_qp(endpoint.qp));
	}
	add(&race->finished, 1);
	return NULL;
}

static void race_owners(bool with_sleepers)
{
	start_race(prepare_endpoint(open_rnic(0), QP_OPTIONS()), with_sleepers);
	start_threads(own_qps, NULL, OWNERS);
	while (load(&race->finished) < OWNERS)
		usleep(1000);
	stop_race();
}

static void qps_come_fail_and_go_among_pollers_armers_and_an_event_reader(void **state)
{
	race_owners(false);
}

static void sleepers_miss_no_event_while_qps_come_fail_and_go(void **state)
{
	race_owners(true);
}

static uint32_t post_any(const struct endpoint *endpoint, uint64_t *seed)
{
	struct frame frame;

	if (endpoint->qp->qp_type == IBV_QPT_RC)
		return post(endpoint, random_below(seed, SEND));
	if (random_below(seed, 2))
		return post(endpoint, CHECKSUMMED_FRAME);
	frame = make_frame(.payload_bytes = 20);
	standin_send_frame(frame.bytes, frame.length);
	return post(endpoint, RECEIVE);
}

static void *keep_posting(void *endpoint)
{
	uint64_t seed = add(&race->seeds, 1);

	while (!load(&race->stop))
		if (load(&race->requests) >= load(&race->allowed_requests) ||
		    load(&race->fates[post_any(endpoint, &seed)]) == REFUSED)
			usleep(100);
	return NULL;
}

/* The allowance keeps posters from using up the ids while this thread has no processor. */
static uint32_t await_posts(uint32_t count)
{
	uint32_t first = load(&race->requests);

	atomic_store_explicit(&race->allowed_requests, first + POSTS_PER_STAGE,
			      memory_order_relaxed);
	wait_until(load(&race->requests) >= first + count);
	return first;
}

/* Whatever the posters get accepted around the blow must complete. */
static void strike_amid_posts(struct endpoint *endpoint, void (*strike)(struct endpoint *))
{
	uint32_t first = await_posts(8 * BURST), end;

	strike(endpoint);
	end = await_posts(BURST) + BURST;
	for (uint32_t id = first; id < end; id++)
		await_fate(id);
}

static void move_to_error(struct endpoint *endpoint)
{
	require(!try_move_to_state(endpoint, IBV_QPS_ERR));
}

static void post_a_bad_request(struct endpoint *endpoint)
{
	wait_until(await_fate(post(endpoint, BAD_WRITE)) == FAILED);
}

static void unbind_the_driver(struct endpoint *endpoint)
{
	standin_unbind(0);
}

static void race_posters(bool with_sleepers)
{
	struct endpoint endpoint;

	start_race(prepare_endpoint(open_rnic(0), QP_OPTIONS()), with_sleepers);
	create_unowned_qp(&endpoint, 1);
	start_threads(keep_posting, &endpoint, 2);
	for (int round = 0; round < ROUNDS; round++) {
		strike_amid_posts(&endpoint, round % 2 ? move_to_error : post_a_bad_request);
		/* Every other RESET meets live queues. */
		for (int resets = 0; resets < 2; resets++)
			for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_RTS; to++)
				require(!try_move_to_state(&endpoint, to));
	}
	strike_amid_posts(&endpoint, unbind_the_driver);
	stop_race();
	assert_int_equal(ibv_destroy_qp(endpoint.qp), 0);
}

static void posts_that_race_with_errors_resets_and_an_unbind_complete_once(void **state)
{
	race_posters(false);
}

static void sleepers_miss_no_flush_of_a_post_that_races_with_an_error(void **state)
{
	race_posters(true);
}

/* An Ethernet CQ serves once, so each round needs all anew. */
static void race_on_a_raw_qp(const struct raw_port *port, void (*strike)(struct endpoint *))
{
	struct endpoint endpoint = {
		.context = port->context, .buffer = port->buffer, .mr = port->mr, .peer = &endpoint
	};
	struct ibv_qp_init_attr attr;

	start_race(&endpoint, false);
	attr = raw_qp_attr(ibv_cq_ex_to_cq(race->cqs[0]), 4 * BURST, 1);
	attr.recv_cq = ibv_cq_ex_to_cq(race->cqs[1]);
	attr.cap.max_recv_wr = 4 * BURST;
	endpoint.qp = own(ibv_create_qp(port->domain, &attr));
	start_threads(keep_posting, &endpoint, 2);
	start_threads(poll_and_arm, NULL, 1);
	await_posts(1);
	start_raw_qp(endpoint.qp);
	strike_amid_posts(&endpoint, strike);
	require(!try_move_raw_qp(endpoint.qp, IBV_QPS_RESET));
	stop_race();
	destroy(endpoint.qp);
	destroy_with_channel(attr.send_cq);
	destroy_with_channel(attr.recv_cq);
}

static void raw_posts_that_race_with_an_error_or_an_unbind_complete_once(void **state)
{
	const struct raw_port *port = open_plain_port(0);

	for (int round = 0; round < ROUNDS / 2; round++)
		race_on_a_raw_qp(port, move_to_error);
	race_on_a_raw_qp(port, unbind_the_driver);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(qps_come_fail_and_go_among_pollers_armers_and_an_event_reader),
		TEST(sleepers_miss_no_event_while_qps_come_fail_and_go),
		TEST(posts_that_race_with_errors_resets_and_an_unbind_complete_once),
		TEST(sleepers_miss_no_flush_of_a_post_that_races_with_an_error),
		TEST(raw_posts_that_race_with_an_error_or_an_unbind_complete_once),
	};

	/* After a failed check, cmocka would free what the threads still use. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	return RUN(tests, argv);
}
