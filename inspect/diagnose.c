// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "phrases.h"
#include "basics.h"

/*
 * The adapter reports only the end of a signaled request, so a long transfer looks like a stall. No
 * working link is taken to be slower than this.
 */
#define LEAST_PACKETS_PER_SECOND 1000

const char *const finding_names[FINDING_KINDS] = {
	[FINDING_DEVICE_GONE] = "device-gone",
	[FINDING_CQ_OVERRUN] = "cq-overrun",
	[FINDING_FAILED] = "failed",
	[FINDING_NO_RECEIVE] = "no-receive",
	[FINDING_PEER_NOT_READY] = "peer-not-ready",
	[FINDING_NO_ANSWER] = "no-answer",
	[FINDING_STALLED] = "stalled",
	[FINDING_UNSIGNALED] = "unsignaled",
	[FINDING_NOT_POLLED] = "not-polled",
};

struct examination {
	struct diagnosis diagnosis;
	size_t room;
	struct lookup earlier_qps, earlier_cqs;
	uint64_t packets_in_flight; /* of the whole process */
	const struct context *context;
};

__attribute__((format(printf, 3, 4))) static void
add(struct examination *exam, struct finding finding, const char *format, ...)
{
	struct diagnosis *diagnosis = &exam->diagnosis;
	va_list arguments;

	if (diagnosis->count == exam->room) {
		exam->room = 2 * exam->room + 8;
		diagnosis->findings =
			reallocarray(diagnosis->findings, exam->room, sizeof(finding));
		if (!diagnosis->findings)
			give_up("out of memory");
	}
	finding.context = exam->context;
	va_start(arguments, format);
	vsnprintf(finding.text, sizeof(finding.text), format, arguments);
	va_end(arguments);
	diagnosis->findings[diagnosis->count++] = finding;
}

static bool nothing_polled(const struct queue *before, const struct queue *now)
{
	return now->exists && !before->changed && !now->changed && before->retired == now->retired;
}

static bool stood_still(const struct queue *before, const struct queue *now)
{
	return nothing_polled(before, now) && before->posted == now->posted;
}

static void check_failure(struct examination *exam, const struct qp *qp)
{
	if (qp->failure.happened && !exam->context->device_gone)
		add(exam,
		    (struct finding){
			    .kind = FINDING_FAILED, .qp = qp, .advice = qp->failure.cure },
		    "it has failed: %s", failure_phrase(qp).text);
}

static bool has_no_receive(const struct qp *qp)
{
	return qp->can_receive && qp->receives.depth &&
	       qp->receives.finished == qp->receives.outstanding;
}

/* Having none is healthy, unless something is sent. Only RC answers that, and so counts it. */
static void check_receives(struct examination *exam, const struct qp *before, const struct qp *qp)
{
	uint64_t refused = counter_rise(qp->port, COUNTER_RNR_NAKS_SENT);
	struct finding finding = { .kind = FINDING_NO_RECEIVE, .qp = qp, .is_hint = true };

	if (qp->is_one_sided || !has_no_receive(before) || !has_no_receive(qp) ||
	    !stood_still(&before->receives, &qp->receives) ||
	    (qp->receives.cq && qp->receives.cq->direct))
		return;
	if (!counter_is_known(qp->port, COUNTER_RNR_NAKS_SENT))
		exam->diagnosis.unjudged_empty_queues++;
	if (!refused)
		return;
	finding.advice =
		qp->srq ? "post more receives to its SRQ" : "post receives before the peer sends";
	add(exam, finding,
	    "no receive is posted%s, and the port turned messages away (%s +%" PRIu64 ")",
	    qp->receives.finished ? " but those that are filled and unpolled" : "",
	    counter_names[COUNTER_RNR_NAKS_SENT], refused);
}

static bool awaits_acknowledgement(const struct queue *sends)
{
	return sends->live && sends->outstanding && !sends->finished &&
	       (!sends->awaits_poll || sends->was_refused);
}

static void check_acknowledgements(struct examination *exam, const struct qp *before,
				   const struct qp *qp)
{
	uint64_t not_ready = counter_rise(qp->port, COUNTER_RNR_NAKS_RECEIVED);
	uint64_t timeouts = counter_rise(qp->port, COUNTER_TIMEOUTS);
	struct finding finding = { .qp = qp, .is_hint = true };
	struct phrase request;

	if (!qp->reliable || !awaits_acknowledgement(&before->sends) ||
	    !awaits_acknowledgement(&qp->sends) || !nothing_polled(&before->sends, &qp->sends))
		return;
	/* A NAK that has lain unread since the first snapshot may have been overcome. */
	if (qp->sends.was_refused && !not_ready &&
	    before->sends.cq->progress == qp->sends.cq->progress)
		return;
	request = request_phrase(&qp->sends.awaited);

	if (not_ready && !timeouts) {
		finding.kind = FINDING_PEER_NOT_READY;
		finding.advice = "the peer has no receive posted: run mana-inspect there";
		add(exam, finding, "the peer is not ready (RNR) for %s (%s +%" PRIu64 ")",
		    request.text, counter_names[COUNTER_RNR_NAKS_RECEIVED], not_ready);
		return;
	}
	finding.kind = FINDING_NO_ANSWER;
	finding.advice =
		"check that the peer's QP is alive and in RTR or RTS, both ends' GIDs, QP numbers and PSNs, and that UDP port 4791 gets through";
	if (timeouts && !not_ready) {
		add(exam, finding, "the peer does not answer %s (%s +%" PRIu64 ")", request.text,
		    counter_names[COUNTER_TIMEOUTS], timeouts);
		return;
	}
	/* The QP's timeout may be longer than the time between the snapshots, or infinite. */
	if (!not_ready && counter_is_known(qp->port, COUNTER_PACKETS_RECEIVED) &&
	    !counter_rise(qp->port, COUNTER_PACKETS_RECEIVED)) {
		add(exam, finding, "the peer does not answer %s (%s +0)", request.text,
		    counter_names[COUNTER_PACKETS_RECEIVED]);
		return;
	}
	finding.kind = FINDING_STALLED;
	finding.is_hint = false;
	finding.advice =
		"the peer has no receive posted, or does not answer: run mana-inspect there";
	if (not_ready || (double)exam->packets_in_flight <=
				 1 + exam->diagnosis.seconds * LEAST_PACKETS_PER_SECOND)
		add(exam, finding,
		    "nothing is acknowledged, from %s on, and the port's counters %s", request.text,
		    not_ready ? "show both RNR and timeouts" : "do not tell why");
}

static void check_signaling(struct examination *exam, const struct qp *before, const struct qp *qp)
{
	/* An RC queue that still waits for the adapter would be as full with every send signaled.
	 */
	if (!qp->sends.full_of_unsignaled || !qp->sends.live ||
	    !stood_still(&before->sends, &qp->sends) ||
	    (qp->reliable && awaits_acknowledgement(&qp->sends)))
		return;
	add(exam,
	    (struct finding){
		    .kind = FINDING_UNSIGNALED,
		    .qp = qp,
		    .advice = "signal at least one send in each queue's worth, and poll for it" },
	    "the send queue is full of %u unsignaled requests, so every post fails with ENOMEM",
	    qp->sends.outstanding);
}

/* A program may leave the flushes that it asked for, and poll for sends only when it needs room. */
static bool is_neglected(const struct qp *qp, const struct queue *before, const struct queue *now)
{
	return before->completions && now->completions &&
	       (!qp->moved_to_error || qp->failure.happened) &&
	       (now == &qp->sends ? stood_still(before, now) : nothing_polled(before, now));
}

static void check_cq(struct examination *exam, const struct cq *cq, const struct qp *neglected)
{
	const struct cq *before = lookup_find(&exam->earlier_cqs, cq->address);

	if (!before || before->changed || cq->changed)
		return;
	if (before->overrun && cq->overrun)
		add(exam,
		    (struct finding){ .kind = FINDING_CQ_OVERRUN,
				      .cq = cq,
				      .advice = "make it as large as all its queues together" },
		    "it has overrun, and completions are lost");
	else if (neglected && before->progress == cq->progress)
		add(exam,
		    (struct finding){
			    .kind = FINDING_NOT_POLLED,
			    .cq = cq,
			    .advice =
				    cq->armed
					    ? "it is armed, but older completions raise no event: poll once more after arming"
					    : "see what the thread that should poll it is doing" },
		    "%u completion%s and nobody polls; %s %#x has some", cq->unpolled,
		    cq->unpolled == 1 ? " waits" : "s wait", qp_noun(neglected), neglected->number);
}

static void examine(struct examination *exam, const struct context *context)
{
	const struct qp **neglected = allocate_array(context->cq_count, sizeof(void *));

	exam->context = context;
	if (context->device_gone && !context->closed && !context->inherited_from)
		add(exam,
		    (struct finding){
			    .kind = FINDING_DEVICE_GONE,
			    .advice = "close the device and open it again; dmesg tells why" },
		    "the device is gone, and its QPs have failed");
	FOR_EACH_QP(qp, context) {
		const struct qp *before = lookup_find(&exam->earlier_qps, qp->address);

		if (!before || before->number != qp->number)
			continue;
		/* A program that is busy replacing failed QPs has a new one each time. */
		if (before->failure.happened)
			check_failure(exam, qp);
		check_receives(exam, before, qp);
		check_acknowledgements(exam, before, qp);
		check_signaling(exam, before, qp);
		if (is_neglected(qp, &before->sends, &qp->sends))
			neglected[qp->sends.cq - context->cqs] = qp;
		if (is_neglected(qp, &before->receives, &qp->receives))
			neglected[qp->receives.cq - context->cqs] = qp;
	}
	FOR_EACH_CQ(cq, context)
		check_cq(exam, cq, neglected[cq - context->cqs]);
	free(neglected);
}

static void index_earlier(struct examination *exam, const struct snapshot *before)
{
	size_t qps = 0, cqs = 0;

	FOR_EACH_CONTEXT(context, before) {
		qps += context->qp_count;
		cqs += context->cq_count;
	}
	lookup_init(&exam->earlier_qps, qps);
	lookup_init(&exam->earlier_cqs, cqs);
	FOR_EACH_CONTEXT(context, before) {
		FOR_EACH_QP(qp, context) {
			lookup_add(&exam->earlier_qps, qp->address, qp);
			if (qp->reliable && awaits_acknowledgement(&qp->sends))
				exam->packets_in_flight += qp->sends.unacknowledged_packets;
		}
		FOR_EACH_CQ(cq, context)
			lookup_add(&exam->earlier_cqs, cq->address, cq);
	}
	lookup_sort(&exam->earlier_qps);
	lookup_sort(&exam->earlier_cqs);
}

static void group_by_kind(struct diagnosis *diagnosis)
{
	struct finding *grouped, *next = NEW_ARRAY(grouped, diagnosis->count);

	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
		for (size_t i = 0; i < diagnosis->count; i++)
			if (diagnosis->findings[i].kind == kind)
				*next++ = diagnosis->findings[i];
	free(diagnosis->findings);
	diagnosis->findings = grouped;
}

struct diagnosis diagnose(const struct snapshot *before, struct snapshot *now)
{
	struct examination exam = { .diagnosis.seconds = now->time - before->time };

	ports_compare(&now->ports, &before->ports);
	index_earlier(&exam, before);
	FOR_EACH_CONTEXT(context, now)
		examine(&exam, context);
	group_by_kind(&exam.diagnosis);
	lookup_free(&exam.earlier_qps);
	lookup_free(&exam.earlier_cqs);
	return exam.diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	free(diagnosis->findings);
}
