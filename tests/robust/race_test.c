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
#include "support/threads.h"

#define MAX_REQUESTS (1 << 20)
#define ROUNDS 60
#define OWNERS 3
#define BURST 4
#define DEADLINE_SECONDS 10

enum fate {
	PENDING,
	REFUSED,
	SUCCEEDED,
	FAILED,
};

static struct race {
	struct endpoint *base;
	struct ibv_cq_ex *cqs[2];
	atomic_uint requests, seeds, finished, stop;
	atomic_uchar fates[MAX_REQUESTS];
} *race;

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

static bool becomes_readable(int fd)
{
	struct pollfd file = { .fd = fd, .events = POLLIN };

	while (!load(&race->stop))
		if (poll(&file, 1, 10) == 1 && (file.revents & POLLIN))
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
	} while (becomes_readable(cq->channel->fd));
	return NULL;
}

static void *read_async_events(void *unused)
{
	while (becomes_readable(race->base->context->async_fd)) {
		pthread_mutex_lock(&kernel_order);
		take_async_events(race->base->context, IBV_EVENT_QP_FATAL);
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

static void start_race(bool with_sleepers)
{
	standin_tolerate("memory-key");
	race = allocate(sizeof(*race));
	race->base = prepare_endpoint(open_rnic(0), QP_OPTIONS());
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
	require(fate == SUCCEEDED ||
		(fate == FAILED && (on_6_12() || setting_is("error-cqes", "off"))));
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
		for (int resets = 0; resets < 2 && !on_6_12(); resets++) {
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
	start_race(with_sleepers);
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

static void *post_without_pause(void *endpoint)
{
	uint64_t seed = add(&race->seeds, 1);

	while (!load(&race->stop) && load(&race->requests) < MAX_REQUESTS / 2)
		if (load(&race->fates[post(endpoint, random_below(&seed, SEND))]) == REFUSED)
			usleep(100);
	return NULL;
}

/* Whatever the posters get accepted around the blow must complete. */
static void strike_amid_posts(struct endpoint *endpoint, void (*strike)(struct endpoint *))
{
	uint32_t first = load(&race->requests), end;

	wait_until(load(&race->requests) > first + 8 * BURST);
	strike(endpoint);
	end = load(&race->requests) + BURST;
	wait_until(load(&race->requests) >= end);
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

	start_race(with_sleepers);
	create_unowned_qp(&endpoint, 1);
	start_threads(post_without_pause, &endpoint, 2);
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

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(qps_come_fail_and_go_among_pollers_armers_and_an_event_reader),
		TEST(sleepers_miss_no_event_while_qps_come_fail_and_go),
		TEST(posts_that_race_with_errors_resets_and_an_unbind_complete_once),
		TEST(sleepers_miss_no_flush_of_a_post_that_races_with_an_error),
	};

	return RUN(tests, argv);
}
