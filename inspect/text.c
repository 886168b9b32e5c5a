// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <inttypes.h>

#include "basics.h"
#include "phrases.h"
#include "report.h"
#include "tables.h"

/* A process with more than this is summarised. */
#define MOST_CONTEXTS 16
#define MOST_QPS 32
#define MOST_CQS 64
#define MOST_SRQS 32
#define MOST_FINDINGS_OF_A_KIND 5

static void print_port(struct page *page, const struct port *port, double seconds)
{
	bool any = false;

	fprintf(page->out, "Port %s/%u in %.1f s:", port->device, port->number, seconds);
	for (int counter = 0; counter < COUNTERS; counter++) {
		if (!counter_is_known(port, counter))
			continue;
		fprintf(page->out, "%s %s +%" PRIu64, any ? "," : "", counter_names[counter],
			counter_rise(port, counter));
		any = true;
	}
	fputs(any ? "\n" : " the kernel shows no counters here\n", page->out);
}

static void print_notes(struct page *page, const struct snapshot *snapshot)
{
	fputc('\n', page->out);
	if (page->summarises)
		fputs("This is a summary. --all shows every row.\n", page->out);
	if (page->has_changed_row)
		fputs("* It changed while it was read, so its figures may not agree.\n", page->out);
	if (page->has_open_count)
		fputs("+ At least: the adapter tells of no more until the CQ is polled.\n",
		      page->out);
	if (snapshot->incomplete)
		fputs("Some contexts are missing: they came or went while they were read.\n",
		      page->out);
	FOR_EACH(port, snapshot->ports.all, snapshot->ports.count)
		print_port(page, port, snapshot->ports.seconds);
}

/* `first` begins the findings or the doubts, whichever this is one of. */
static bool is_printed(const struct page *page, const struct finding *first,
		       const struct finding *finding)
{
	return page->all || finding - first < MOST_FINDINGS_OF_A_KIND ||
	       finding[-MOST_FINDINGS_OF_A_KIND].kind != finding->kind;
}

static void print_finding(struct page *page, const struct finding *finding)
{
	fprintf(page->out, "  %s", finding->context->device);
	if (finding->qp)
		fprintf(page->out, " %s %#x", qp_noun(finding->qp), finding->qp->number);
	if (finding->cq)
		fprintf(page->out, " CQ %u", finding->cq->number);
	fprintf(page->out, ": %s.\n", finding->text);
}

/* Neighbours with the same advice share it. */
static void print_findings(struct page *page, const char *heading, const struct finding *first,
			   size_t count)
{
	const struct finding *end = first + count;
	size_t unprinted = 0;

	if (count)
		fprintf(page->out, "%s:\n", heading);
	FOR_EACH(finding, first, count) {
		const struct finding *next = finding + 1;
		bool ends_kind = next == end || next->kind != finding->kind;

		if (!is_printed(page, first, finding)) {
			unprinted++;
			if (ends_kind)
				fprintf(page->out, "  And %zu more of that kind.\n", unprinted);
			continue;
		}
		unprinted = 0;
		print_finding(page, finding);
		if (!ends_kind && next->advice == finding->advice && is_printed(page, first, next))
			continue;
		if (finding->is_hint)
			fputs("    Only a hint: that counter is the port's, and every QP adds to it.\n",
			      page->out);
		fprintf(page->out, "    Advice: %s.\n", finding->advice);
	}
}

static void keep(struct page *page, const void *row)
{
	if (row)
		lookup_add(&page->kept, (uintptr_t)row, page);
}

static void keep_qp(struct page *page, const struct qp *qp)
{
	keep(page, qp);
	keep(page, qp->sends.cq);
	keep(page, qp->receives.cq);
	keep(page, qp->srq);
}

static void keep_findings(struct page *page, const struct finding *first, size_t count)
{
	FOR_EACH(finding, first, count) {
		if (!is_printed(page, first, finding))
			continue;
		keep(page, finding->context);
		keep(page, finding->cq);
		if (finding->qp)
			keep_qp(page, finding->qp);
		if (finding->example)
			keep_qp(page, finding->example);
	}
}

/* A summary keeps what the findings and --qp name, and the first contexts and SRQs. */
static void choose_rows(struct page *page, const struct snapshot *snapshot,
			const struct diagnosis *diagnosis)
{
	size_t qps = 0, cqs = 0, srqs = 0;

	FOR_EACH_CONTEXT(context, snapshot) {
		if (context - snapshot->contexts < MOST_CONTEXTS)
			keep(page, context);
		qps += context->qp_count;
		cqs += context->cq_count;
		FOR_EACH_SRQ(srq, context)
			if (++srqs <= MOST_SRQS)
				keep(page, srq);
		FOR_EACH_QP(qp, context) {
			if (qp->is_detailed) {
				keep(page, context);
				keep_qp(page, qp);
			}
		}
	}
	keep_findings(page, diagnosis->findings, diagnosis->count);
	keep_findings(page, diagnosis->doubts, diagnosis->doubt_count);
	lookup_sort(&page->kept);
	page->summarises = !page->all && (snapshot->context_count > MOST_CONTEXTS ||
					  qps > MOST_QPS || cqs > MOST_CQS || srqs > MOST_SRQS);
}

static void print_contexts(struct page *page, const struct snapshot *snapshot)
{
	size_t contexts = 0, qps = 0;

	FOR_EACH_CONTEXT(context, snapshot) {
		if (shows(page, context)) {
			print_context(page, snapshot, context);
		} else {
			contexts++;
			qps += context->qp_count;
		}
	}
	if (contexts)
		fprintf(page->out, "\nAnd %zu more context%s, with %zu QP%s.\n", contexts,
			plural(contexts), qps, plural(qps));
}

void report_text(FILE *out, const struct snapshot *snapshot, const struct diagnosis *diagnosis,
		 bool all)
{
	struct page page = { .out = out, .all = all };

	fprintf(out, "Process %d (%s)%s%s\n", snapshot->pid, snapshot->name,
		snapshot->stopped ? ", stopped by a signal or a debugger" : "",
		snapshot->context_count || snapshot->incomplete ? "" : " has no MANA device open.");
	if (!snapshot->context_count && !snapshot->incomplete)
		return;
	choose_rows(&page, snapshot, diagnosis);
	print_contexts(&page, snapshot);
	print_notes(&page, snapshot);
	print_findings(&page, "What may be harmless", diagnosis->doubts, diagnosis->doubt_count);
	print_findings(&page, "What looks wrong", diagnosis->findings, diagnosis->count);
	if (!diagnosis->count)
		fprintf(out, "Nothing %slooks wrong.\n", diagnosis->doubt_count ? "else " : "");
	lookup_free(&page.kept);
}
