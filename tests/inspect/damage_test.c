// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What is read may be half changed or freed. Whatever it holds, there is a report. */
#include <json.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "eth/wq.h"
#include "look.h"
#include "rdma/qp.h"
#include "support/raw.h"

#define ROUNDS 500
#define WORDS_PER_ROUND 24

struct span {
	void *start;
	size_t bytes;
};

static struct mana_rdma_qp *provider_qp(const struct endpoint *endpoint)
{
	return to_rdma_qp(to_mana_qp(endpoint->qp));
}

static void expect_a_report(void)
{
	struct json_object *parsed;

	look_again();
	for (const char *next = as_text(true); *next; next++)
		assert_true(*next == '\n' || (*next >= ' ' && *next <= '~'));
	parsed = json_tokener_parse(as_json());
	assert_non_null(parsed);
	json_object_put(parsed);
}

static uint64_t wrong_value(uint64_t *seed, uint64_t right, const struct span *other)
{
	uint64_t value;

	switch (random_below(seed, 5)) {
	case 0:
		return -(uint64_t)random_below(seed, 2);
	case 1:
		return right ^ 1ULL << random_below(seed, 64);
	case 2:
		return right + ((uint64_t)random_below(seed, 9) << 32) + random_below(seed, 9);
	case 3:
		return (uintptr_t)other->start + 8 * random_below(seed, other->bytes / 8);
	default:
		fill_randomly(&value, sizeof(value), ++*seed);
		return value;
	}
}

static void random_damage_to_the_structures_still_gives_a_report(void **state)
{
	struct endpoint *client = connect_pair(.srq_wr = 16, .one_cq = true);
	struct raw_port *port = open_plain_port(1);
	struct ibv_wq *wq = create_wq(port, 8, 1);
	struct mana_rdma_qp *qp = provider_qp(client);
	struct mana_cq_ring *ring = qp->sq.queue.cq_ring;
	const struct span spans[] = {
		{ to_mana_context(client->context), sizeof(struct mana_context) },
		{ client->context->device, sizeof(struct ibv_device) },
		{ qp, sizeof(*qp) },
		{ qp, sizeof(*qp) },
		{ qp->sq.queue.slots, 4 * sizeof(struct mana_send_slot) },
		{ ring->cq, sizeof(*ring->cq) },
		{ ring, sizeof(*ring) },
		{ ring->hw.cqes, 4 * sizeof(struct gdma_cqe) },
		{ client->srq, sizeof(struct mana_srq) },
		{ wq, sizeof(struct mana_wq) },
	};
	uint32_t number = client->qp->qp_num;
	uint64_t seed = 1;

	post_recvs(client, 4);
	post_recvs(client->peer, 2);
	post_sends(client, 4);
	post_sends(client->peer, 2);
	look();
	for (int round = 0; round < ROUNDS; round++) {
		uint64_t *words[WORDS_PER_ROUND], right[WORDS_PER_ROUND];

		for (int i = 0; i < WORDS_PER_ROUND; i++) {
			const struct span *span = &spans[random_below(&seed, COUNT_OF(spans))];

			words[i] = (uint64_t *)span->start + random_below(&seed, span->bytes / 8);
			right[i] = *words[i];
			*words[i] = wrong_value(&seed, right[i],
						&spans[random_below(&seed, COUNT_OF(spans))]);
		}
		look_at_requests(number, UINT32_MAX);
		expect_a_report();
		for (int i = WORDS_PER_ROUND - 1; i >= 0; i--)
			*words[i] = right[i];
	}
}

static void a_list_that_loops_is_marked_incomplete(void **state)
{
	struct endpoint *first = create_endpoint(0), *second = create_sibling(first);
	struct list_node *link = &to_mana_qp(second->qp)->context_link, *right = link->next;

	link->next = &to_mana_qp(first->qp)->context_link;
	look();
	look_again();
	link->next = right;
	assert_true(context_row(first->context)->incomplete);
	assert_int_equal(context_row(first->context)->qp_count, 2);
	assert_non_null(strstr(as_text(false), "Some objects are missing"));
}

/* So it looks when a poller overtakes the copy between the two counters. */
static void a_queue_whose_counters_cross_is_marked_and_not_judged(void **state)
{
	struct endpoint *client = connect_pair();
	struct mana_queue *queue = &provider_qp(client)->sq.queue;

	post_send(client, .opcode = IBV_WR_RDMA_WRITE);
	queue->retired += 2;
	look();
	assert_string_equal(kinds(look_again()), "");
	queue->retired -= 2;
	assert_true(qp_row(client->qp)->sends.changed);
	assert_non_null(strstr(as_text(false), "\n* 0x"));
}

static void *choose_this_thread(void *opaque)
{
	struct process *process = opaque;

	process->thread = syscall(SYS_gettid);
	return NULL;
}

static void the_provider_is_found_though_the_chosen_thread_has_ended(void **state)
{
	struct process process;
	pthread_t thread;

	connect_pair();
	process_open(&process, getpid());
	assert_int_equal(pthread_create(&thread, NULL, choose_this_thread, &process), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(locate_providers(&process).count, 1);
	process_close(&process);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(random_damage_to_the_structures_still_gives_a_report),
		TEST(a_list_that_loops_is_marked_incomplete),
		TEST(a_queue_whose_counters_cross_is_marked_and_not_judged),
		TEST(the_provider_is_found_though_the_chosen_thread_has_ended),
	};

	prepare_to_look();
	return RUN(tests, argv);
}
