// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * mana-bench ns|doorbells ROUNDS ROW...
 * mana-bench lives QPS
 *
 * Prints the provider's file, then a line for each row: its name and its figure for one request,
 * or "-" if the provider lacks the feature. Under callgrind, collect in measured_part() and dump
 * after row_done(). The rows of `lives` are for callgrind alone, and their figure is the QPs.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lives.h"
#include "rows.h"
#include "uverbs/standin.h"

#define MOST_QPS 1000000

void measured_part(const struct row *row, struct rig *rig);
void row_done(void);

typedef double meter_fn(const struct row *row, struct rig *rig);

__attribute__((noinline)) void measured_part(const struct row *row, struct rig *rig)
{
	row->work(rig, row->batch);
	__asm__ volatile(""); /* a tail call would leave the function that callgrind watches */
}

__attribute__((noinline)) void row_done(void)
{
	fflush(stdout);
	__asm__ volatile("");
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)(time.tv_sec % 1000) * 1e9 + (double)time.tv_nsec;
}

static double clock_overhead;

static double meter_nanoseconds(const struct row *row, struct rig *rig)
{
	double start = now();
	double elapsed;

	measured_part(row, rig);
	elapsed = now() - start;
	return elapsed < 0 ? INFINITY : elapsed - clock_overhead;
}

static double meter_doorbells(const struct row *row, struct rig *rig)
{
	static struct standin_doorbell doorbells[4 * ROUND];
	size_t count;

	standin_trap_doorbells(rig->context, true);
	standin_log_doorbells(true);
	measured_part(row, rig);
	count = standin_take_doorbells(doorbells, sizeof(doorbells) / sizeof(*doorbells));
	standin_trap_doorbells(rig->context, false);
	return (double)count;
}

static double meter_nothing(const struct row *row, struct rig *rig)
{
	row->work(rig, row->batch);
	return 0;
}

static void check_completions(const struct rig *rig, uint64_t count, int chain)
{
	for (uint64_t i = 0; i < count; i++)
		stop_unless(rig->completions[i].wr_id == i % chain && !rig->completions[i].status,
			    "a request");
}

static double play_bursts(const struct row *row, struct rig *rig, meter_fn *meter)
{
	double figure = 0;

	for (int i = 0; i < ROUND; i += BURST) {
		memset(rig->completions, 0xff, BURST * sizeof(*rig->completions));
		rig_deliver(rig, BURST);
		figure += meter(row, rig);
		check_completions(rig, BURST, row->batch);
	}
	return figure;
}

static double play_round(const struct row *row, struct rig *rig, meter_fn *meter)
{
	bool sends = row->step == POST_SENDS || row->step == POLL_SENDS;
	bool posts = row->step == POST_SENDS || row->step == POST_RECEIVES;
	int chain = posts ? row->batch : 1;
	double figure = 0;

	if (row->step == POLL_AND_REPOST)
		return play_bursts(row, rig, meter);
	rig_deal(rig, row->opcode, chain);
	if (row->step == NO_REQUESTS)
		return meter(row, rig);

	if (posts)
		figure = meter(row, rig);
	else
		(sends ? post_sends : post_receives)(rig, 1);
	memset(rig->completions, 0xff, sizeof(rig->completions));
	if (sends)
		rig_acknowledge(rig, row->one_cqe_each);
	else
		rig_deliver(rig, ROUND);
	if (posts)
		(sends ? poll_sends : poll_receives)(rig, ROUND);
	else
		figure = meter(row, rig);

	check_completions(rig, ROUND, chain);
	return figure;
}

static void run_row(const struct row *row, meter_fn *meter, long rounds)
{
	static struct rig rig;
	double least = INFINITY;

	if (rig_open(&rig, row->shape)) {
		/* A QP's first inline send registers its buffer. */
		if (row->shape.inline_data)
			play_round(row, &rig, meter_nothing);
		if (row->step == POLL_AND_REPOST)
			fill_receive_queue(&rig, row->batch);
		while (rounds--)
			least = fmin(least, play_round(row, &rig, meter));
		printf("%s %.4f\n", row->name, least / ROUND);
	} else {
		printf("%s -\n", row->name);
	}
	rig_close(&rig);
	row_done();
}

static void run_step(struct rig *rig, const char *name, work_fn *work, int qps)
{
	measured_part(&(struct row){ .work = work, .batch = qps }, rig);
	printf("%s %d\n", name, qps);
	row_done();
}

static void run_lives(int qps)
{
	static struct rig rig;

	stop_unless(rig_open(&rig, (struct shape){ .completions = CROWD_DEPTH * qps }), "opening");
	run_step(&rig, "create", create_crowd, qps);
	burden_crowd(&rig, qps);
	run_step(&rig, "err", fail_crowd, qps);
	run_step(&rig, "destroy", destroy_crowd, qps);
	rig_close(&rig);
}

static void print_provider(void)
{
	struct ibv_context *context = open_device("mana_0");
	Dl_info library;

	stop_unless(dladdr((void *)context->ops.post_send, &library), "finding the provider");
	puts(library.dli_fname);
	ibv_close_device(context);
}

int main(int argc, char **argv)
{
	bool lives = argc == 3 && !strcmp(argv[1], "lives");
	bool metered = argc > 3 && (!strcmp(argv[1], "ns") || !strcmp(argv[1], "doorbells"));
	long count = lives || metered ? strtol(argv[2], NULL, 10) : 0;

	if (count < 1 || (lives && count > MOST_QPS)) {
		fputs("usage: mana-bench ns|doorbells ROUNDS ROW... | lives QPS\n", stderr);
		return 2;
	}
	/* The model sees at most some of the doorbells, so its judgement of them means nothing. */
	standin_tolerate("all");
	standin_hold(true);
	setenv("MANA_SRQ", "1", true);
	print_provider();
	if (lives) {
		run_lives((int)count);
		return 0;
	}

	clock_overhead = INFINITY;
	for (int i = 0; i < 1000; i++) {
		double start = now();

		clock_overhead = fmin(clock_overhead, fabs(now() - start));
	}
	for (int i = 3; i < argc; i++) {
		const struct row *row = rows;

		while (row->name && strcmp(row->name, argv[i]))
			row++;
		if (!row->name) {
			fprintf(stderr, "mana-bench: there is no row %s\n", argv[i]);
			return 2;
		}
		run_row(row, strcmp(argv[1], "ns") ? meter_doorbells : meter_nanoseconds, count);
	}
	return 0;
}
