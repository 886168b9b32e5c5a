/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Deferred work. Tasks and timers are embedded in their owners; set `run` and zero the rest. */
#ifndef DEVICE_SCHEDULE_H
#define DEVICE_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct model;

/* A task or timer sends about this many frames at most, then schedules itself again. */
#define TASK_FRAME_BUDGET 32

struct task {
	void (*run)(struct model *model, struct task *task);
	bool scheduled;
	TAILQ_ENTRY(task) link;
};

struct timer {
	void (*run)(struct model *model, struct timer *timer);
	bool running;
	uint64_t deadline_ns;
	struct timer *child, *next, *previous;
};

/* Each is harmless when repeated. An owner cancels and stops before it is freed. */
void task_schedule(struct model *model, struct task *task);
void task_cancel(struct model *model, struct task *task);
void timer_start(struct model *model, struct timer *timer, uint64_t delay_ns); /* or restart */
void timer_stop(struct model *model, struct timer *timer);

/* For model_run(): each runs a bounded number. */
void timers_run(struct model *model);
void tasks_run(struct model *model);

#endif
