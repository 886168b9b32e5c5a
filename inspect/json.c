// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <inttypes.h>
#include <string.h>
#include <json.h>

#include "phrases.h"
#include "report.h"
#include "basics.h"

static struct json_object *checked(struct json_object *made)
{
	if (!made)
		give_up("out of memory");
	return made;
}

/* `key` must outlive the object. A NULL value is JSON's null. */
static struct json_object *put(struct json_object *object, const char *key,
			       struct json_object *value)
{
	if (json_object_object_add_ex(object, key, value,
				      JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT))
		give_up("out of memory");
	return value;
}

static void append(struct json_object *array, struct json_object *value)
{
	if (json_object_array_add(array, value))
		give_up("out of memory");
}

#define OBJECT() checked(json_object_new_object())
#define ARRAY() checked(json_object_new_array())
#define NUMBER(value) checked(json_object_new_int64(value))
#define FLAG(value) checked(json_object_new_boolean(value))
#define STRING(value) checked(json_object_new_string(value))

static struct json_object *of_request(const struct request_row *request)
{
	struct json_object *object = OBJECT();

	/* A string, because many readers keep only 53 bits of a number */
	put(object, "wr_id", STRING(phrase("0x%" PRIx64, request->wr_id).text));
	put(object, "opcode", STRING(request->opcode));
	put(object, "bytes", NUMBER(request->bytes));
	put(object, "signaled", FLAG(request->signaled));
	put(object, "stage", STRING(stage_name(request->stage)));
	return object;
}

static struct json_object *of_queue(const struct queue *queue)
{
	struct json_object *object, *latest;

	if (!queue->exists)
		return NULL;
	object = OBJECT();
	put(object, "depth", NUMBER(queue->depth));
	put(object, "outstanding", NUMBER(queue->outstanding));
	put(object, "done", NUMBER(queue->finished));
	put(object, "done_is_least", FLAG(finished_is_least(queue)));
	put(object, "cq", queue->cq ? NUMBER(queue->cq->number) : NULL);
	put(object, "oldest", queue->outstanding ? of_request(&queue->oldest) : NULL);
	put(object, "changed", FLAG(queue->changed));
	if (queue->latest) {
		latest = put(object, "latest", ARRAY());
		FOR_EACH(request, queue->latest, queue->latest_count)
			append(latest, of_request(request));
	}
	return object;
}

static struct json_object *of_failure(const struct failure *failure)
{
	struct json_object *object = OBJECT();

	put(object, "cause", STRING(failure_cause(failure)));
	put(object, "status",
	    failure->words ? STRING(ibv_wc_status_str(failure->words->status)) : NULL);
	put(object, "vendor_err", failure->words ? NUMBER(failure->vendor_error) : NULL);
	return object;
}

static struct json_object *of_qp(const struct qp *qp)
{
	struct json_object *object = OBJECT();

	put(object, "number", NUMBER(qp->number));
	put(object, "type", STRING(qp->type));
	put(object, "state", STRING(qp->state));
	put(object, "peer", *qp->peer ? STRING(qp->peer) : NULL);
	put(object, "peer_qp", *qp->peer ? NUMBER(qp->peer_qp) : NULL);
	put(object, "srq", qp->srq ? NUMBER(qp->srq->number) : NULL);
	put(object, "send", of_queue(&qp->sends));
	put(object, "recv", of_queue(&qp->receives));
	put(object, "error", qp->failure.happened ? of_failure(&qp->failure) : NULL);
	return object;
}

static struct json_object *of_cq(const struct cq *cq)
{
	struct json_object *object = OBJECT();

	put(object, "number", NUMBER(cq->number));
	put(object, "size", NUMBER(cq->size));
	put(object, "unpolled", NUMBER(cq->unpolled));
	put(object, "armed", FLAG(cq->armed));
	put(object, "overrun", FLAG(cq->overrun));
	put(object, "manadv", FLAG(cq->direct));
	put(object, "changed", FLAG(cq->changed));
	return object;
}

static struct json_object *of_srq(const struct srq *srq)
{
	struct json_object *object = OBJECT();

	put(object, "number", NUMBER(srq->number));
	put(object, "size", NUMBER(srq->size));
	put(object, "in_pool", NUMBER(srq->pooled));
	put(object, "held", NUMBER(srq->held));
	put(object, "qps", NUMBER(srq->qps));
	put(object, "changed", FLAG(srq->changed));
	return object;
}

static void print(FILE *out, struct json_object *object)
{
	const char *text = json_object_to_json_string_ext(
		object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);

	if (!text)
		give_up("out of memory");
	fprintf(out, "%s\n", text);
	json_object_put(object);
}

/* As text at once, since json-c's objects for 10,000 QPs would take some 100 MB. */
static struct json_object *flattened(struct json_object *object)
{
	const char *text = json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN);
	struct json_object *flat = checked(json_object_new_boolean(false));
	char *copy = text ? strdup(text) : NULL;

	if (!copy)
		give_up("out of memory");
	json_object_set_serializer(flat, json_object_userdata_to_json_string, copy,
				   json_object_free_userdata);
	json_object_put(object);
	return flat;
}

static struct json_object *of_context(const struct snapshot *snapshot,
				      const struct context *context)
{
	struct json_object *object = OBJECT(), *list;

	put(object, "device", STRING(context->device));
	put(object, "version", STRING(snapshot->version));
	put(object, "inherited_from",
	    context->inherited_from ? NUMBER(context->inherited_from) : NULL);
	put(object, "closed", FLAG(context->closed));
	put(object, "incomplete", FLAG(context->incomplete));
	put(object, "pinned_for_queues", NUMBER(context->pinned_for_queues));
	put(object, "pinned_for_mrs", NUMBER(context->pinned_for_mrs));
	list = put(object, "qps", ARRAY());
	FOR_EACH_QP(qp, context)
		append(list, flattened(of_qp(qp)));
	list = put(object, "cqs", ARRAY());
	FOR_EACH_CQ(cq, context)
		append(list, flattened(of_cq(cq)));
	list = put(object, "srqs", ARRAY());
	FOR_EACH_SRQ(srq, context)
		append(list, flattened(of_srq(srq)));
	return object;
}

static struct json_object *of_port(const struct port *port)
{
	struct json_object *object = OBJECT(), *rises;

	put(object, "device", STRING(port->device));
	put(object, "port", NUMBER(port->number));
	rises = put(object, "rises", OBJECT());
	for (int counter = 0; counter < COUNTERS; counter++)
		if (counter_is_known(port, counter))
			put(rises, counter_names[counter], NUMBER(counter_rise(port, counter)));
	return object;
}

static struct json_object *of_finding(const struct snapshot *snapshot,
				      const struct finding *finding)
{
	struct json_object *object = OBJECT();

	put(object, "kind", STRING(finding_names[finding->kind]));
	put(object, "context", NUMBER(finding->context - snapshot->contexts));
	put(object, "qp", finding->qp ? NUMBER(finding->qp->number) : NULL);
	put(object, "cq", finding->cq ? NUMBER(finding->cq->number) : NULL);
	put(object, "hint", FLAG(finding->is_hint));
	put(object, "text", STRING(finding->text));
	put(object, "advice", STRING(finding->advice));
	return object;
}

void report_json(FILE *out, const struct snapshot *snapshot, const struct diagnosis *diagnosis)
{
	struct json_object *object = OBJECT(), *list;

	put(object, "pid", NUMBER(snapshot->pid));
	put(object, "name", STRING(snapshot->name));
	put(object, "stopped", FLAG(snapshot->stopped));
	put(object, "interval_ms", NUMBER((int64_t)(snapshot->ports.seconds * 1000)));
	put(object, "incomplete", FLAG(snapshot->incomplete));
	list = put(object, "contexts", ARRAY());
	FOR_EACH_CONTEXT(context, snapshot)
		append(list, of_context(snapshot, context));
	list = put(object, "ports", ARRAY());
	FOR_EACH(port, snapshot->ports.all, snapshot->ports.count)
		append(list, of_port(port));
	list = put(object, "findings", ARRAY());
	FOR_EACH(finding, diagnosis->findings, diagnosis->count)
		append(list, flattened(of_finding(snapshot, finding)));
	list = put(object, "doubts", ARRAY());
	FOR_EACH(doubt, diagnosis->doubts, diagnosis->doubt_count)
		append(list, flattened(of_finding(snapshot, doubt)));
	print(out, object);
}
