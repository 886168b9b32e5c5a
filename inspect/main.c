// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* mana-inspect: see mana-inspect.1.md. */
#include <errno.h>
#include <string.h>
#include <time.h>

#include "options.h"
#include "report.h"
#include "basics.h"

static void sleep_until(double seconds)
{
	struct timespec end = { .tv_sec = (time_t)seconds };

	end.tv_nsec = (long)((seconds - (double)end.tv_sec) * 1e9);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
		;
}

static void check_qp_exists(const struct snapshot *snapshot, int32_t number)
{
	if (number == NO_QP)
		return;
	FOR_EACH_CONTEXT(context, snapshot)
		FOR_EACH_QP(qp, context)
			if (qp->number == (uint32_t)number)
				return;
	give_up("process %d has no QP 0x%x (%d)", snapshot->pid, number, number);
}

/* Returns whether anything looks wrong. */
static bool report(const struct options *options, const struct snapshot *before,
		   struct snapshot *now)
{
	struct diagnosis diagnosis = diagnose(before, now);
	bool looks_wrong = diagnosis.count;

	if (options->json)
		report_json(stdout, now, &diagnosis);
	else
		report_text(stdout, now, &diagnosis, options->all, options->snapshot.detailed_qp);
	if (options->watch && !options->json)
		putchar('\n');
	if (fflush(stdout) || ferror(stdout))
		give_up("cannot write the report: %s", strerror(errno));
	diagnosis_free(&diagnosis);
	return looks_wrong;
}

int main(int argc, char **argv)
{
	const struct options options = parse_options(argc, argv);
	struct snapshot *before, *now;
	struct providers providers;
	struct process process;
	bool looks_wrong;

	process_open(&process, options.pid);
	providers = locate_providers(&process);
	now = snapshot_take(&process, &providers, &options.snapshot);
	check_qp_exists(now, options.snapshot.detailed_qp);
	do {
		before = now;
		sleep_until(before->time + options.interval);
		now = snapshot_take(&process, &providers, &options.snapshot);
		looks_wrong = report(&options, before, now);
		snapshot_free(before);
	} while (options.watch);
	snapshot_free(now);
	process_close(&process);
	return looks_wrong ? EXIT_LOOKS_WRONG : 0;
}
