// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "look.h"

#include <ftw.h>
#include <unistd.h>

#include "eth/wq.h"
#include "queue/qp.h"

static char sysfs[] = "/tmp/inspect-test-XXXXXX";
static struct snapshot *before, *now;
static struct diagnosis diagnosis;
static char *report;

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_sysfs(void)
{
	nftw(sysfs, remove_file, 16, FTW_DEPTH | FTW_PHYS);
}

void prepare_to_look(void)
{
	assert_non_null(mkdtemp(sysfs));
	atexit(remove_sysfs);
	setenv("MANASIM_SYSFS", sysfs, true);
	setenv("MANA_SRQ", "1", true);
}

const struct snapshot *look_at_requests(uint32_t qp_num, uint32_t most)
{
	const struct snapshot_options options = { (int32_t)qp_num, most };
	static struct providers providers;
	struct process process;

	standin_step();
	if (before)
		snapshot_free(before);
	before = now;
	process_open(&process, getpid());
	if (!providers.count)
		providers = locate_providers(&process);
	now = snapshot_take(&process, &providers, &options);
	process_close(&process);
	return now;
}

const struct snapshot *look(void)
{
	return look_at_requests(NO_QP, 0);
}

const struct diagnosis *look_again(void)
{
	look();
	now->time = before->time + 0.7;
	diagnosis_free(&diagnosis);
	diagnosis = diagnose(before, now);
	return &diagnosis;
}

static FILE *start_report(void)
{
	static size_t length;

	free(report);
	return open_memstream(&report, &length);
}

const char *kinds(const struct diagnosis *found)
{
	FILE *out = start_report();

	for (size_t i = 0; i < found->count; i++)
		fprintf(out, "%s%s", i ? " " : "", finding_names[found->findings[i].kind]);
	fclose(out);
	return report;
}

const char *as_text(bool all)
{
	FILE *out = start_report();

	report_text(out, now, &diagnosis, all);
	fclose(out);
	return report;
}

const char *as_json(void)
{
	FILE *out = start_report();

	report_json(out, now, &diagnosis);
	fclose(out);
	return report;
}

const struct context *context_row(const struct ibv_context *wanted)
{
	FOR_EACH_CONTEXT(context, now)
		if (context->address == (uintptr_t)to_mana_context((struct ibv_context *)wanted))
			return context;
	fail_msg("the context has no row");
	abort();
}

static const struct qp *row_at(const struct context *context, const void *address)
{
	FOR_EACH_QP(qp, context)
		if (qp->address == (uintptr_t)address)
			return qp;
	fail_msg("the queue has no row");
	abort();
}

const struct qp *qp_row(const struct ibv_qp *qp)
{
	return row_at(context_row(qp->context), to_mana_qp((struct ibv_qp *)qp));
}

const struct qp *wq_row(const struct ibv_wq *wq)
{
	return row_at(context_row(wq->context), to_mana_wq((struct ibv_wq *)wq));
}

const struct cq *cq_row(const struct ibv_cq *wanted)
{
	const struct context *context = context_row(wanted->context);

	FOR_EACH_CQ(cq, context)
		if (cq->address == (uintptr_t)to_mana_cq((struct ibv_cq *)wanted))
			return cq;
	fail_msg("the CQ has no row");
	abort();
}
