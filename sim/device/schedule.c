/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/schedule.h"

#include "device/adapter.h"

#define RUN_BUDGET 64

void task_schedule(struct model *model, struct task *task)
{
	if (task->scheduled)
		return;
	task->scheduled = true;
	TAILQ_INSERT_TAIL(&model->tasks, task, link);
}

void task_cancel(struct model *model, struct task *task)
{
	if (!task->scheduled)
		return;
	task->scheduled = false;
	TAILQ_REMOVE(&model->tasks, task, link);
}

void tasks_run(struct model *model)
{
	for (int i = 0; i < RUN_BUDGET && !TAILQ_EMPTY(&model->tasks); i++) {
		struct task *task = TAILQ_FIRST(&model->tasks);

		task_cancel(model, task);
		task->run(model, task);
	}
}

/*
 * Timers form a pairing heap, which needs no allocation and so cannot fail. `previous` is the
 * parent of a first child, and the left sibling of any other.
 */
static struct timer *meld(struct timer *early, struct timer *late)
{
	if (!early || !late)
		return early ? early : late;
	if (late->deadline_ns < early->deadline_ns) {
		struct timer *other = early;

		early = late;
		late = other;
	}
	late->previous = early;
	late->next = early->child;
	if (early->child)
		early->child->previous = late;
	early->child = late;
	return early;
}

static struct timer *pop_sibling(struct timer **list)
{
	struct timer *timer = *list;

	if (timer) {
		*list = timer->next;
		timer->next = NULL;
		timer->previous = NULL;
	}
	return timer;
}

static struct timer *meld_siblings(struct timer *siblings)
{
	struct timer *pairs = NULL;
	struct timer *root = NULL;

	while (siblings) {
		struct timer *first = pop_sibling(&siblings);
		struct timer *pair = meld(first, pop_sibling(&siblings));

		pair->next = pairs;
		pairs = pair;
	}
	while (pairs)
		root = meld(root, pop_sibling(&pairs));
	return root;
}

void timer_stop(struct model *model, struct timer *timer)
{
	if (!timer->running)
		return;
	if (timer == model->timers)
		model->timers = NULL;
	else if (timer->previous->child == timer)
		timer->previous->child = timer->next;
	else
		timer->previous->next = timer->next;
	if (timer->next)
		timer->next->previous = timer->previous;
	model->timers = meld(model->timers, meld_siblings(timer->child));
	*timer = (struct timer){ .run = timer->run };
}

void timer_start(struct model *model, struct timer *timer, uint64_t delay_ns)
{
	timer_stop(model, timer);
	timer->running = true;
	timer->deadline_ns = now_ns(model) + delay_ns;
	model->timers = meld(model->timers, timer);
}

void timers_run(struct model *model)
{
	uint64_t now = model->timers ? now_ns(model) : 0;

	for (int i = 0; i < RUN_BUDGET && model->timers && model->timers->deadline_ns <= now; i++) {
		struct timer *timer = model->timers;

		timer_stop(model, timer);
		timer->run(model, timer);
	}
}
