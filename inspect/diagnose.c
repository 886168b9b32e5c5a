// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "diagnose.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "basics.h"
#include "lookup.h"
#include "phrases.h"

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
	double seconds; /* between the snapshots */
	struct lookup earlier_qps, earlier_cqs;
	uint64_t awaited_packets; /* of the whole process */
	const struct context *context;
};

__attribute__((format(printf, 3, 4))) static void
add(struct examination *exam, struct finding finding, const char *format, ...)
{
	va_list arguments;

	finding.context = exam->context;
	va_start(arguments, format);
	vsnprintf(finding.text, sizeof(finding.text), format, arguments);
	va_end(arguments);
	APPEND(exam->diagnosis.findings, exam->diagnosis.count, finding);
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
	const struct failure *failure = &qp->failure;
	struct finding finding = { .kind = FINDING_FAILED, .qp = qp };

	finding.advice = failure->words ? failure->words->cure : "see dmesg, and the peer's log";
	if (failure->happened)
		add(exam, finding, "it has failed: %s", failure_phrase(failure).text);
}

static bool has_no_receive(const struct qp *qp)
{
	return qp->can_receive && qp->receives.depth &&
	       qp->receives.finished == qp->receives.outstanding;
}

static const char *advice_on_receives(const struct qp *qp)
{
	if (qp->srq && qp->srq->pooled)
		return "poll its CQ: the SRQ has receives, and deals them to a QP as that is polled";
	if (qp->srq)
		return "post more receives to its SRQ";
	return qp->receives.finished ? "poll its CQ, and post more receives"
				     : "post receives before the peer sends";
}

/* Having none is healthy, unless something is sent. Only RC answers that, and so counts it. */
static void check_receives(struct examination *exam, const struct qp *before, const struct qp *qp)
{
	uint64_t refused = counter_rise(qp->port, COUNTER_RNR_NAKS_SENT);
	struct finding finding = { .kind = FINDING_NO_RECEIVE, .qp = qp };
	const char *lack = qp->receives.finished ? "every receive is filled and unpolled"
			   : qp->receives.posted ? "no receive is posted any more"
						 : "no receive was ever posted";

	if (qp->is_one_sided || !has_no_receive(before) || !has_no_receive(qp) ||
	    !stood_still(&before->receives, &qp->receives) || qp->receives.cq->direct)
		return;
	finding.advice = advice_on_receives(qp);
	finding.is_hint = refused;
	finding.is_doubt = !counter_is_known(qp->port, COUNTER_RNR_NAKS_SENT);
	if (refused)
		add(exam, finding, "%s, and the port turned messages away (%s +%" PRIu64 ")", lack,
		    counter_names[COUNTER_RNR_NAKS_SENT], refused);
	else if (finding.is_doubt)
		add(exam, finding, "%s, and no counter tells whether anything is sent to it", lack);
}

static bool awaits_acknowledgement(const struct queue *sends)
{
	return sends->live && sends->outstanding && !sends->finished &&
	       (!sends->awaits_poll || sends->was_refused);
}

static bool has_stalled(const struct qp *before, const struct qp *qp)
{
	if (!qp->reliable || !awaits_acknowledgement(&before->sends) ||
	    !awaits_acknowledgement(&qp->sends) || !nothing_polled(&before->sends, &qp->sends))
		return false;
	/* A NAK that has lain unread since the first snapshot may have been overcome. */
	return !qp->sends.was_refused || counter_rise(qp->port, COUNTER_RNR_NAKS_RECEIVED) ||
	       before->sends.cq->progress != qp->sends.cq->progress;
}

/* For when the counters show no one cause */
static void add_stall(struct examination *exam, const struct qp *qp, bool show_both)
{
	struct finding finding = {
		.kind = FINDING_STALLED,
		.qp = qp,
		.is_doubt = !show_both && (double)exam->awaited_packets >
						  1 + exam->seconds * LEAST_PACKETS_PER_SECOND,
	};

	finding.advice =
		finding.is_doubt
			? "give a longer --interval, and run mana-inspect at the peer"
			: "the peer has no receive posted, or does not answer: run mana-inspect there";
	add(exam, finding, "nothing is acknowledged, from %s on, %s",
	    request_phrase(&qp->sends.awaited).text,
	    show_both	       ? "and the port's counters show both RNR and timeouts"
	    : finding.is_doubt ? "but a long transfer looks the same"
			       : "and the port's counters do not tell why");
}

static void explain_stall(struct examination *exam, const struct qp *qp)
{
	uint64_t not_ready = counter_rise(qp->port, COUNTER_RNR_NAKS_RECEIVED);
	uint64_t timeouts = counter_rise(qp->port, COUNTER_TIMEOUTS);
	/* The QP's timeout may be longer than the time between the snapshots, or infinite. */
	bool is_silent = counter_is_known(qp->port, COUNTER_PACKETS_RECEIVED) &&
			 !counter_rise(qp->port, COUNTER_PACKETS_RECEIVED);
	struct phrase request = request_phrase(&qp->sends.awaited);
	struct finding finding = { .qp = qp, .is_hint = true };

	if (not_ready && !timeouts) {
		finding.kind = FINDING_PEER_NOT_READY;
		finding.advice = "the peer has no receive posted: run mana-inspect there";
		add(exam, finding, "the peer is not ready (RNR) for %s (%s +%" PRIu64 ")",
		    request.text, counter_names[COUNTER_RNR_NAKS_RECEIVED], not_ready);
	} else if (!not_ready && (timeouts || is_silent)) {
		finding.kind = FINDING_NO_ANSWER;
		finding.advice =
			"check that the peer's QP is alive and in RTR or RTS, both ends' GIDs, QP numbers and PSNs, and that UDP port 4791 gets through";
		add(exam, finding, "the peer does not answer %s (%s +%" PRIu64 ")", request.text,
		    counter_names[timeouts ? COUNTER_TIMEOUTS : COUNTER_PACKETS_RECEIVED],
		    timeouts);
	} else {
		add_stall(exam, qp, not_ready);
	}
}

static void check_signaling(struct examination *exam, const struct qp *before, const struct qp *qp)
{
	/* An RC queue that waits for the adapter would be as full with every send signaled. */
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

/* Behind an unread acknowledgement of unsignaled sends, a signaled one may have finished. */
static bool wants_poll(const struct queue *queue)
{
	return queue->completions || (queue->live && queue->awaits_poll && queue->awaits_signaled);
}

/* A program may leave the flushes that it asked for, and poll for sends only when it needs room. */
static bool is_neglected(const struct qp *qp, const struct queue *before, const struct queue *now)
{
	return wants_poll(before) && wants_poll(now) &&
	       (!qp->moved_to_error || qp->failure.happened) &&
	       (now == &qp->sends ? stood_still(before, now) : nothing_polled(before, now));
}

/* Of a CQ: a QP whose sends wait for a poll, and one whose receives do. Either may be NULL. */
struct neglect {
	const struct qp *sender, *receiver;
};

static void add_neglect(struct examination *exam, const struct cq *cq, struct neglect neglect)
{
	const struct qp *qp = neglect.receiver ? neglect.receiver : neglect.sender;
	struct finding finding = { .kind = FINDING_NOT_POLLED, .cq = cq, .example = qp };

	if (cq->armed)
		finding.advice =
			"it is armed, but older completions raise no event: poll once more after arming";
	else if (neglect.receiver)
		finding.advice = "see what the thread that should poll it is doing";
	else
		finding.advice =
			"see what the thread that should poll it is doing. This is harmless if the program is idle, and polls for sends only when it needs room";
	if (cq->unpolled)
		add(exam, finding, "%u completion%s and nobody polls; %s %#x has some",
		    cq->unpolled, cq->unpolled == 1 ? " waits" : "s wait", qp_noun(qp), qp->number);
	else
		add(exam, finding,
		    "nobody polls, and until then the sends of QP %#x cannot complete", qp->number);
}

static void check_cq(struct examination *exam, const struct cq *cq, struct neglect neglect)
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
	else if ((neglect.sender || neglect.receiver) && before->progress == cq->progress)
		add_neglect(exam, cq, neglect);
}

static void examine_queues(struct examination *exam, const struct context *context)
{
	struct neglect *neglect = NEW_ARRAY(neglect, context->cq_count);

	FOR_EACH_QP(qp, context) {
		const struct qp *before = lookup_find(&exam->earlier_qps, qp->address);

		/* A program that is busy replacing its connections has a new one each time. */
		if (!before || before->number != qp->number ||
		    before->incarnation != qp->incarnation)
			continue;
		if (before->failure.happened)
			check_failure(exam, qp);
		check_receives(exam, before, qp);
		check_signaling(exam, before, qp);
		if (has_stalled(before, qp))
			explain_stall(exam, qp);
		else if (is_neglected(qp, &before->sends, &qp->sends))
			neglect[qp->sends.cq - context->cqs].sender = qp;
		if (is_neglected(qp, &before->receives, &qp->receives))
			neglect[qp->receives.cq - context->cqs].receiver = qp;
	}
	FOR_EACH_CQ(cq, context)
		check_cq(exam, cq, neglect[cq - context->cqs]);
	free(neglect);
}

static void examine(struct examination *exam, const struct context *context)
{
	exam->context = context;
	if (!context->device_gone)
		examine_queues(exam, context);
	else if (!context->closed && !context->inherited_from)
		add(exam,
		    (struct finding){
			    .kind = FINDING_DEVICE_GONE,
			    .advice = "close the device and open it again; dmesg tells why" },
		    "the device is gone, and its QPs have failed");
}

static void index_earlier(struct examination *exam, const struct snapshot *before)
{
	FOR_EACH_CONTEXT(context, before) {
		FOR_EACH_QP(qp, context) {
			lookup_add(&exam->earlier_qps, qp->address, qp);
			if (qp->reliable && awaits_acknowledgement(&qp->sends))
				exam->awaited_packets += qp->sends.awaited_packets;
		}
		FOR_EACH_CQ(cq, context)
			lookup_add(&exam->earlier_cqs, cq->address, cq);
	}
	lookup_sort(&exam->earlier_qps);
	lookup_sort(&exam->earlier_cqs);
}

#define RANKS (4 * FINDING_KINDS)

/* A QP that has never had a receive may be only the target of WRITEs, so the others come first. */
static unsigned int rank_of(const struct finding *finding)
{
	return 2 * (finding->is_doubt * FINDING_KINDS + finding->kind) +
	       (finding->kind == FINDING_NO_RECEIVE && !finding->qp->receives.posted);
}

static void sort_findings(struct diagnosis *diagnosis)
{
	struct finding *sorted, *next = NEW_ARRAY(sorted, diagnosis->count);

	for (unsigned int rank = 0; rank < RANKS; rank++) {
		for (size_t i = 0; i < diagnosis->count; i++) {
			if (rank_of(&diagnosis->findings[i]) != rank)
				continue;
			diagnosis->doubt_count += diagnosis->findings[i].is_doubt;
			*next++ = diagnosis->findings[i];
		}
	}
	free(diagnosis->findings);
	diagnosis->findings = sorted;
	diagnosis->count -= diagnosis->doubt_count;
	diagnosis->doubts = sorted + diagnosis->count;
}

struct diagnosis diagnose(const struct snapshot *before, struct snapshot *now)
{
	struct examination exam = { .seconds = now->time - before->time };

	ports_compare(&now->ports, &before->ports);
	index_earlier(&exam, before);
	FOR_EACH_CONTEXT(context, now)
		examine(&exam, context);
	sort_findings(&exam.diagnosis);
	lookup_free(&exam.earlier_qps);
	lookup_free(&exam.earlier_cqs);
	return exam.diagnosis;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	free(diagnosis->findings);
}
