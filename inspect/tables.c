// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "tables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "basics.h"
#include "phrases.h"

static struct phrase size_phrase(uint64_t bytes)
{
	if (bytes < 10 << 20)
		return phrase("%" PRIu64 " KiB", bytes >> 10);
	return phrase("%" PRIu64 " MiB", bytes >> 20);
}

bool shows(const struct page *page, const void *row)
{
	return !page->summarises || lookup_find(&page->kept, (uintptr_t)row);
}

static char change_mark(struct page *page, bool changed)
{
	page->has_changed_row |= changed;
	return changed ? '*' : ' ';
}

static struct phrase peer_phrase(const struct qp *qp)
{
	return *qp->peer ? phrase("%s QP %#x", qp->peer, qp->peer_qp) : phrase("-");
}

#define QP_COLUMNS "%c %-8s %-10s %-5s %-*s"
#define QUEUE_COLUMNS "  %-7s %11s %6s %5s  %s\n"

/* Only a QP's first line has its own columns filled. */
static void print_queue(struct page *page, const struct qp *qp, const struct queue *queue,
			bool first, int peer_width)
{
	bool open_count = finished_is_least(queue);
	struct phrase name = phrase("%s", queue == &qp->sends ? "send" : "recv");

	fprintf(page->out, QP_COLUMNS, change_mark(page, queue->changed),
		first ? phrase("0x%x", qp->number).text : "", first ? qp->type : "",
		first ? qp->state : "", peer_width, first ? peer_phrase(qp).text : "");
	if (!queue->exists) {
		fputs("  -\n", page->out);
		return;
	}
	if (queue == &qp->receives && qp->srq)
		name = phrase("SRQ %u", qp->srq->number);
	page->has_open_count |= open_count;
	fprintf(page->out, QUEUE_COLUMNS, name.text,
		phrase("%u/%u", queue->outstanding, queue->depth).text,
		phrase("%u%s", queue->finished, open_count ? "+" : "").text,
		queue->cq ? phrase("%u", queue->cq->number).text : "?",
		queue->outstanding ? request_phrase(&queue->oldest).text : "-");
}

static void print_qps(struct page *page, const struct context *context)
{
	int peer_width = 0;

	FOR_EACH_QP(qp, context) {
		int width = shows(page, qp) ? (int)strlen(peer_phrase(qp).text) : 0;

		if (width > peer_width)
			peer_width = width < 4 ? 4 : width;
	}
	if (!peer_width)
		return;
	fprintf(page->out, "\n" QP_COLUMNS QUEUE_COLUMNS, ' ', "QP", "Type", "State", peer_width,
		"Peer", "Queue", "Outstanding", "Done", "CQ", "Oldest");
	FOR_EACH_QP(qp, context) {
		if (!shows(page, qp))
			continue;
		if (qp->sends.exists)
			print_queue(page, qp, &qp->sends, true, peer_width);
		if (qp->receives.exists || !qp->sends.exists)
			print_queue(page, qp, &qp->receives, !qp->sends.exists, peer_width);
		if (qp->failure.happened)
			fprintf(page->out, "%11sFirst error: %s\n", "",
				failure_phrase(&qp->failure).text);
	}
}

static void print_cqs(struct page *page, const struct context *context)
{
	bool headed = false;

	FOR_EACH_CQ(cq, context) {
		if (!shows(page, cq))
			continue;
		if (!headed)
			fprintf(page->out, "\n  %-8s %8s %8s  %s\n", "CQ", "Size", "Unpolled",
				"Armed");
		headed = true;
		fprintf(page->out, "%c %-8u %8u %8u  %s%s%s\n", change_mark(page, cq->changed),
			cq->number, cq->size, cq->unpolled, cq->armed ? "yes" : "no",
			cq->overrun ? ", overrun" : "",
			cq->direct ? " (manadv: what the program does with the rings is not seen)"
				   : "");
	}
}

static void print_srqs(struct page *page, const struct context *context)
{
	bool headed = false;

	FOR_EACH_SRQ(srq, context) {
		if (!shows(page, srq))
			continue;
		if (!headed)
			fprintf(page->out, "\n  %-8s %8s %8s %8s %8s\n", "SRQ", "Size", "In pool",
				"Held", "By QPs");
		headed = true;
		fprintf(page->out, "%c %-8u %8u %8u %8u %8u\n", change_mark(page, srq->changed),
			srq->number, srq->size, srq->pooled, srq->held, srq->qps);
	}
}

static int compare_kinds(const void *left, const void *right)
{
	const struct qp *a = left, *b = right;
	int order = strcmp(a->type, b->type);

	return order ? order : strcmp(a->state, b->state);
}

static void print_summary(struct page *page, const struct context *context)
{
	size_t count = 0, sends = 0, receives = 0, unpolled = 0, armed = 0;
	struct qp *sorted = NEW_ARRAY(sorted, context->qp_count);

	memcpy(sorted, context->qps, context->qp_count * sizeof(*sorted));
	qsort(sorted, context->qp_count, sizeof(*sorted), compare_kinds);
	FOR_EACH(qp, sorted, context->qp_count) {
		count++;
		sends += qp->sends.outstanding;
		receives += qp->receives.outstanding;
		if (qp + 1 != sorted + context->qp_count && !compare_kinds(qp, qp + 1))
			continue;
		fprintf(page->out,
			"  %zu %s in %s, with %zu send%s and %zu receive%s outstanding\n", count,
			qp->type, qp->state, sends, plural(sends), receives, plural(receives));
		count = sends = receives = 0;
	}
	free(sorted);
	FOR_EACH_CQ(cq, context) {
		unpolled += cq->unpolled;
		armed += cq->armed;
	}
	fprintf(page->out, "  %zu CQ%s, %zu armed, with %zu completion%s unpolled; %zu SRQ%s\n",
		context->cq_count, plural(context->cq_count), armed, unpolled, plural(unpolled),
		context->srq_count, plural(context->srq_count));
}

static void print_latest(struct page *page, const struct qp *qp, const struct queue *queue)
{
	if (!queue->exists)
		return;
	fprintf(page->out, "\n%c Latest %s of %s %#x, the oldest first%s\n",
		change_mark(page, queue->changed), queue == &qp->sends ? "sends" : "receives",
		qp_noun(qp), qp->number, queue->latest_count ? ":" : ": none");
	for (size_t i = 0; i < queue->latest_count; i++)
		fprintf(page->out, "    %-8s %s\n", stage_name(queue->latest[i].stage),
			request_phrase(&queue->latest[i]).text);
}

void print_context(struct page *page, const struct snapshot *snapshot,
		   const struct context *context)
{
	fprintf(page->out, "\n%s: libmana %s, ", context->device, snapshot->version);
	if (context->inherited_from) {
		fprintf(page->out, "a copy from the fork of process %d, which has the queues\n",
			context->inherited_from);
		return;
	}
	if (context->closed) {
		fputs("closed before its objects were destroyed\n", page->out);
		return;
	}
	fprintf(page->out, "%s pinned for queues and %s for MRs\n",
		size_phrase(context->pinned_for_queues).text,
		size_phrase(context->pinned_for_mrs).text);
	if (context->incomplete)
		fputs("  Some objects are missing: they came or went while they were read.\n",
		      page->out);
	if (page->summarises)
		print_summary(page, context);
	print_qps(page, context);
	print_cqs(page, context);
	print_srqs(page, context);
	FOR_EACH_QP(qp, context) {
		if (qp->is_detailed) {
			print_latest(page, qp, &qp->sends);
			print_latest(page, qp, &qp->receives);
		}
	}
}
