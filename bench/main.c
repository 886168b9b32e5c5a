// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * mana-bench ns|doorbells ROUNDS ROW...
 * mana-bench lives QPS
 *
 * Prints the provider's file, then a line for each row: its name and its figure for one request,
 * or "-" if the provider lacks the feature or the machine a second core. Under callgrind, collect
 * in measured_part() and dump after row_done(). The rows of `lives` are for callgrind alone, and
 * their figure is the QPs.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lives.h"
#include "play.h"
#include "uverbs/standin.h"

#define MOST_QPS 1000000

void row_done(void);

__attribute__((noinline)) void row_done(void)
{
	fflush(stdout);
	__asm__ volatile("");
}

static int compare_figures(const void *one, const void *other)
{
	double a = *(const double *)one, b = *(const double *)other;

	return (a > b) - (a < b);
}

/*
 * Warm rounds are all alike, so the best is the least disturbed. Where lines miss or travel, the
 * best is merely the luckiest, and the median is taken.
 */
static double play_row(const struct row *row, struct rig *rig, meter_fn *meter, long rounds)
{
	play_fn *play = row->shape.cold		     ? play_cold
			: row->step == POST_AND_POLL ? play_relay
						     : play_warm;
	long plays = row->shape.cold ? 1 + (rounds * ROUND - 1) / row->shape.qps : rounds;
	double *figures = calloc(plays, sizeof(*figures));
	double figure;

	stop_unless(figures, "allocating the figures");
	if (row->step == POST_AND_POLL)
		rig_deal(rig, row->opcode, 1);
	if (row->step == POLL_AND_REPOST)
		fill_receive_queue(rig, row->batch);
	/* A QP's first send may do more than the others: an inline one registers a buffer. */
	if (row->shape.inline_data || row->shape.cold)
		play(row, rig, meter_nothing);
	for (long i = 0; i < plays; i++)
		figures[i] = play(row, rig, meter);
	qsort(figures, plays, sizeof(*figures), compare_figures);
	figure = figures[play == play_warm ? 0 : plays / 2];
	free(figures);
	return figure;
}

static void run_row(const struct row *row, meter_fn *meter, long rounds)
{
	static struct rig rig;

	if (rig_open(&rig, row->shape) && (!row->two_cores || start_poller()))
		printf("%s %.4f\n", row->name, play_row(row, &rig, meter, rounds));
	else
		printf("%s -\n", row->name);
	stop_poller();
	rig_close(&rig);
	row_done();
}

static void run_step(struct rig *rig, const char *name, work_fn *work, int qps)
{
	measured_part(work, rig, qps);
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

	calibrate_clock();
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
