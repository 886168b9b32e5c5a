/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include <stdlib.h>

#include "driver.h"

#include "device/schedule.h"

#define TIMERS 500

/* With what a plain array says that it should do. */
static struct watched {
	struct timer timer;
	uint64_t due_ns;
} watched[TIMERS];

static uint64_t last_fired_ns;

static void fire(struct model *model, struct timer *timer)
{
	struct watched *owner = CONTAINER_OF(timer, struct watched, timer);

	assert_in_range(owner->due_ns, last_fired_ns, MODEL_NEVER - 1);
	last_fired_ns = owner->due_ns;
	owner->due_ns = MODEL_NEVER;
}

static uint64_t earliest_due(void)
{
	uint64_t earliest = MODEL_NEVER;

	for (size_t i = 0; i < TIMERS; i++)
		earliest = MIN(earliest, watched[i].due_ns);
	return earliest;
}

static void timers_fire_once_and_in_order_through_random_starts_and_stops(void **state)
{
	struct host *host = *state;
	unsigned int seed = 1;

	for (size_t i = 0; i < TIMERS; i++)
		watched[i] = (struct watched){ .timer.run = fire, .due_ns = MODEL_NEVER };
	for (int step = 0; step < 20000; step++) {
		struct watched *chosen = &watched[rand_r(&seed) % TIMERS];
		uint64_t delay_ns = rand_r(&seed) % 3000;

		if (rand_r(&seed) % 4) {
			timer_start(host->model, &chosen->timer, delay_ns);
			chosen->due_ns = host->now_ns + delay_ns;
		} else {
			timer_stop(host->model, &chosen->timer);
			chosen->due_ns = MODEL_NEVER;
		}
		host->now_ns += rand_r(&seed) % 4;
		settle(host);
		assert_true(last_fired_ns <= host->now_ns);
		assert_int_equal(model_deadline(host->model), earliest_due());
	}
}

static unsigned int runs;

static void run_for_ever(struct model *model, struct task *task)
{
	runs++;
	task_schedule(model, task);
}

static void a_run_returns_though_a_task_never_ends(void **state)
{
	struct host *host = *state;
	struct task task = { .run = run_for_ever };

	task_schedule(host->model, &task);
	model_run(host->model);
	assert_in_range(runs, 1, 1000);
	assert_int_equal(model_deadline(host->model), 0);
	task_cancel(host->model, &task);
	assert_int_equal(model_deadline(host->model), MODEL_NEVER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOST_TEST(timers_fire_once_and_in_order_through_random_starts_and_stops),
		HOST_TEST(a_run_returns_though_a_task_never_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
