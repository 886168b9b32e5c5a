// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a QP enters ERR. No source says which CQEs that gives, so most of this is under switches. */
#include "device/eq.h"
#include "device/rnic/completion.h"
#include "device/rnic/requester.h"
#include "device/rnic/responder.h"

static bool has_sends(const struct qp *qp)
{
	return qp->requester.oldest.position != qp->requester.posted.position;
}

static bool has_receives(const struct qp *qp)
{
	const struct wq *rq = &qp->queues[RESPONDER_RQ].wq;

	return rq->released != rq->producer;
}

static enum queue_role send_error_queue(const struct model *model, const struct qp *qp,
					enum vendor_code code)
{
	uint32_t choice = setting(model, SETTING_SEND_ERROR_QUEUE);
	bool from_response = code < VENDOR_CORRUPT_WQE && code != VENDOR_RETRIES;

	if (qp->transport != ROCE_RC || choice == SEND_ERROR_ON_SQ)
		return REQUESTER_SQ;
	return choice == SEND_ERROR_ON_RQ || from_response ? REQUESTER_RQ : REQUESTER_SQ;
}

static uint32_t failed_psn(struct model *model, struct qp *qp)
{
	const struct requester *requester = &qp->requester;
	uint32_t choice = setting(model, SETTING_ERROR_PSN);
	struct request request;

	if (choice == ERROR_PSN_PACKET)
		return requester->unacknowledged_psn;
	if (choice == ERROR_PSN_LAST && qp->transport != ROCE_UD && has_sends(qp) &&
	    !request_read(model, qp, &requester->oldest, &request))
		return psn_previous(request.end.psn);
	return requester->oldest.psn;
}

static void report_stopped(struct model *model, struct qp *qp, enum queue_role role)
{
	const struct failure failure = {
		.queue = role,
		.code = VENDOR_NOT_EMPTY,
		.psn = is_receive_side(role) ? qp->responder.expected_psn : failed_psn(model, qp),
	};

	complete_in_error(model, qp, &failure);
}

static void report_side_stopped(struct model *model, struct qp *qp, bool receive_side)
{
	report_stopped(model, qp,
		       receive_side ? RESPONDER_RQ : send_error_queue(model, qp, VENDOR_NOT_EMPTY));
}

static void spread(struct model *model, struct qp *qp, const struct failure *failure)
{
	switch (setting(model, SETTING_ERROR_SPREAD)) {
	case SPREAD_TWICE:
		complete_in_error(model, qp, failure);
		break;
	case SPREAD_BOTH_SIDES:
		report_side_stopped(model, qp, !is_receive_side(failure->queue));
		break;
	case SPREAD_EVERY_QUEUE:
		for (enum queue_role role = 0; role < QUEUE_ROLES; role++)
			if (role != failure->queue && qp->queues[role].wq.region)
				report_stopped(model, qp, role);
		break;
	default:
		break;
	}
}

static bool fails_by_send_cqe(const struct model *model, const struct qp *qp)
{
	if (qp->transport == ROCE_UD)
		return setting(model, SETTING_UD_SEND_ERROR) == UD_SEND_CQE;
	return qp->transport == ROCE_UC && setting(model, SETTING_UC_SEND_ERROR) == UC_SEND_CQE;
}

static void fail(struct model *model, struct qp *qp, const struct failure *failure)
{
	bool error_cqes = model->rnic->error_cqes;

	reply_last_ack(model, qp);
	qp_stop(model, qp);
	qp->state = QP_ERROR;
	count(model, COUNTER_QP_FAILURES, 1);

	if (failure->queue == REQUESTER_SQ && fails_by_send_cqe(model, qp)) {
		complete_send(model, qp, qp->requester.oldest.position, failure->code);
	} else if (error_cqes) {
		complete_in_error(model, qp, failure);
		spread(model, qp, failure);
	}
	if (!error_cqes || setting(model, SETTING_QP_FATAL) == QP_FATAL_ALWAYS)
		eq_post(model, model->rnic->fatal_eq, MODEL_EVENT_QP_FATAL, qp->object.id);
}

void fail_requester(struct model *model, struct qp *qp, enum vendor_code code, uint8_t syndrome)
{
	const struct failure failure = {
		.queue = send_error_queue(model, qp, code),
		.code = code,
		.psn = failed_psn(model, qp),
		.syndrome = syndrome,
	};

	fail(model, qp, &failure);
}

void fail_responder(struct model *model, struct qp *qp)
{
	const struct failure failure = {
		.queue = RESPONDER_RQ,
		.code = qp->responder.fatal_error,
		.psn = qp->responder.expected_psn,
		.syndrome = qp->responder.owed_syndrome,
		.opcode = qp->responder.fatal_opcode,
	};

	fail(model, qp, &failure);
}

void fail_by_driver(struct model *model, struct qp *qp)
{
	uint32_t choice = setting(model, SETTING_FLUSH_CQES);
	bool always = choice == FLUSH_ALWAYS;
	bool reports = model->rnic->error_cqes && !qp->is_gsi && choice != FLUSH_NEVER &&
		       (always ? !qp->driver_stopped : qp->state != QP_ERROR);

	qp_stop(model, qp);
	qp->state = QP_ERROR;
	qp->driver_stopped = true;
	if (reports && (always || (choice == FLUSH_BUSY_QUEUES && has_sends(qp))))
		report_side_stopped(model, qp, false);
	if (reports && (always || has_receives(qp)))
		report_side_stopped(model, qp, true);
}
