// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* mana-inspect: see mana-inspect.1.md. */
#include "basics.h"
#include "options.h"
#include "report.h"

static void check_qp_exists(const struct snapshot *snapshot, int32_t number)
{
	if (number == NO_QP)
		return;
	FOR_EACH_CONTEXT(context, snapshot)
		FOR_EACH_QP(qp, context)
			if (qp->is_detailed)
				return;
	give_up("process %d has no QP 0x%x (%d)", snapshot->pid, number, number);
}

/*
 * Only the counters need the whole interval. So a large process is read early, to be done as that
 * ends, but not before half of it has passed.
 */
static struct snapshot *take_next(struct process *process, const struct providers *providers,
				  const struct options *options, const struct snapshot *before)
{
	double half = options->interval / 2, end = before->ports.time + options->interval;
	struct snapshot *now;

	sleep_until(end - (before->duration < half ? before->duration : half));
	now = snapshot_take(process, providers, &options->snapshot);
	sleep_until(end);
	ports_read_again(&now->ports, process);
	return now;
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
		report_text(stdout, now, &diagnosis, options->all);
	if (options->watch && !options->json)
		putchar('\n');
	finish_output();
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
		now = take_next(&process, &providers, &options, before);
		looks_wrong = report(&options, before, now);
		snapshot_free(before);
	} while (options.watch);
	snapshot_free(now);
	process_close(&process);
	return looks_wrong ? EXIT_LOOKS_WRONG : 0;
}
