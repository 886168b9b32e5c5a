// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The parts of standin.h that look into the machine or break it. */
#include "device/bytes.h"
#include "machine.h"
#include "object.h"

#define CQE_FROM_SQ (1u << 24)
#define CQE_QUEUE_ID 0xffffff

static struct adapter *adapter_at(unsigned int index)
{
	if (index >= STANDIN_ADAPTERS)
		machine_die("there is no adapter %u", index);
	return &machine.adapters[index];
}

static void *object_of(const struct ibv_context *verbs, enum object_kind kind, uint32_t handle)
{
	void *object = uobject_find(context_of(verbs), kind, handle);

	if (!object)
		machine_die("the kernel has no such object: handle %u", handle);
	return object;
}

/* Takes the lock over from its caller. */
static struct standin_queue describe_and_leave(const struct queue *queue)
{
	struct standin_queue description = { (uint8_t *)queue->address, queue->size, queue->id };

	machine_leave();
	return description;
}

struct standin_queue standin_qp_queue(struct ibv_qp *verbs, enum standin_queue_kind kind)
{
	const struct qp *qp;

	machine_enter();
	qp = object_of(verbs->context, OBJECT_QP, verbs->handle);
	return describe_and_leave(&qp->queues[kind]);
}

struct standin_queue standin_cq_queue(struct ibv_cq *verbs)
{
	const struct cq *cq;

	machine_enter();
	cq = object_of(verbs->context, OBJECT_CQ, verbs->handle);
	return describe_and_leave(&cq->queue);
}

struct standin_queue standin_qp_cq_queue(struct ibv_qp *verbs, bool send_side)
{
	static const struct queue none;
	const struct qp *qp;
	const struct cq *cq;

	machine_enter();
	qp = object_of(verbs->context, OBJECT_QP, verbs->handle);
	cq = send_side ? qp->send_cq : qp->recv_cq;
	return describe_and_leave(cq ? &cq->queue : &none);
}

struct standin_queue standin_wq_queue(struct ibv_wq *verbs)
{
	const struct wq *wq;

	machine_enter();
	wq = object_of(verbs->context, OBJECT_WQ, verbs->handle);
	return describe_and_leave(&wq->queue);
}

/* The CQ that the device would use for this queue of the QP. NULL if the QP has no such queue. */
static const struct cq *cq_of_queue(const struct qp *qp, uint32_t queue_id, bool is_sq)
{
	for (enum standin_queue_kind kind = 0; kind < STANDIN_QUEUE_KINDS; kind++) {
		bool is_rq = kind == STANDIN_REQUESTER_RQ || kind == STANDIN_RESPONDER_RQ;
		bool is_responder = kind == STANDIN_RESPONDER_SQ || kind == STANDIN_RESPONDER_RQ;

		if (qp->queues[kind].size && qp->queues[kind].id == queue_id && is_rq != is_sq)
			return is_responder ? qp->recv_cq : qp->send_cq;
	}
	return NULL;
}

/* The rings of one ibv_cq are the kernel's CQs that have the same user handle. */
static const struct cq *ring_for_queue(const struct cq *own, uint32_t queue_id, bool is_sq)
{
	const struct context *context = own->object.context;

	for (uint32_t handle = 0; handle < context->handles; handle++) {
		const struct qp *qp = uobject_find(context, OBJECT_QP, handle);
		const struct cq *cq = qp ? cq_of_queue(qp, queue_id, is_sq) : NULL;

		if (cq && cq->object.events.user_handle == own->object.events.user_handle)
			return cq;
	}
	return own;
}

struct standin_progress standin_qp_progress(struct ibv_qp *verbs)
{
	struct model_qp_progress progress;
	const struct qp *qp;

	machine_enter();
	qp = object_of(verbs->context, OBJECT_QP, verbs->handle);
	if (!model_qp_progress(qp->object.context->adapter->model, qp->number, &progress))
		machine_die("the device has no such QP: number %#x", qp->number);
	machine_leave();
	return (struct standin_progress){ progress.stopped, progress.finished_sends };
}

static void inject_and_leave(const struct cq *cq, uint32_t queue_id, bool from_sq,
			     const uint32_t payload[STANDIN_CQE_WORDS])
{
	uint8_t cqe[MODEL_CQE_BYTES];

	memcpy(cqe, payload, 4 * STANDIN_CQE_WORDS);
	put_le32(cqe + 4 * STANDIN_CQE_WORDS, queue_id | (from_sq ? CQE_FROM_SQ : 0));
	if (!model_inject_cqe(cq->object.context->adapter->model, cq->queue.id, cqe))
		machine_die("the device has no such CQ: id %#x", cq->queue.id);
	machine_leave();
}

void standin_inject_cqe(struct ibv_cq *verbs, uint32_t queue_id, bool from_sq,
			const uint32_t payload[STANDIN_CQE_WORDS])
{
	const struct cq *cq;

	machine_enter();
	cq = ring_for_queue(object_of(verbs->context, OBJECT_CQ, verbs->handle),
			    queue_id & CQE_QUEUE_ID, from_sq);
	inject_and_leave(cq, queue_id, from_sq, payload);
}

void standin_inject_qp_cqe(struct ibv_qp *verbs, enum standin_queue_kind kind,
			   const uint32_t payload[STANDIN_CQE_WORDS])
{
	bool from_sq = kind != STANDIN_REQUESTER_RQ && kind != STANDIN_RESPONDER_RQ;
	const struct qp *qp;

	machine_enter();
	qp = object_of(verbs->context, OBJECT_QP, verbs->handle);
	if (!qp->queues[kind].size)
		machine_die("QP %#x has no queue of kind %d", qp->number, kind);
	inject_and_leave(cq_of_queue(qp, qp->queues[kind].id, from_sq), qp->queues[kind].id,
			 from_sq, payload);
}

void standin_inject_qp_event(struct ibv_qp *verbs, enum ibv_event_type type)
{
	struct qp *qp;

	machine_enter();
	qp = object_of(verbs->context, OBJECT_QP, verbs->handle);
	event_source_raise_async(&qp->object.events, type);
	machine_leave();
}

void standin_unbind(unsigned int number)
{
	struct adapter *adapter = adapter_at(number);

	machine_enter();
	contexts_disassociate(adapter);
	adapter->rnic.exists = adapter->ethernet.exists = false;
	model_set_link(adapter->model, false);
	machine_leave();
}

void standin_set_netdev_up(unsigned int adapter, bool up)
{
	machine_enter();
	adapter_at(adapter)->netdev_is_up = up;
	machine_leave();
}

void standin_fail_command(unsigned int nth, int error)
{
	machine_enter();
	machine.failing_command = machine.commands + nth;
	machine.failing_error = error;
	machine_leave();
}

uint64_t standin_commands(void)
{
	uint64_t commands;

	machine_enter();
	commands = machine.commands;
	machine_leave();
	return commands;
}

void standin_send_frame(const void *frame, size_t length)
{
	machine_enter();
	wire_send(machine.wire, machine.spare_port, frame, length);
	machine_leave();
}

void standin_capture(void (*see)(void *opaque, const uint8_t *frame, size_t length), void *opaque)
{
	machine_enter();
	machine.capture = see;
	machine.capture_opaque = opaque;
	machine_leave();
}

unsigned int standin_objects(void)
{
	unsigned int objects;

	machine_enter();
	objects = machine.objects;
	machine_leave();
	return objects;
}

unsigned int standin_leaks(void)
{
	unsigned int leaks;

	machine_enter();
	leaks = machine.abandoned_objects;
	for (unsigned int i = 0; i < STANDIN_ADAPTERS && !machine.objects; i++)
		leaks += model_live_objects(machine.adapters[i].model, NULL, NULL) -
			 machine.adapters[i].kernel_objects;
	machine_leave();
	return leaks;
}

uint64_t standin_counter(unsigned int adapter, const char *name)
{
	uint64_t value;

	machine_enter();
	if (!model_counter_by_name(adapter_at(adapter)->model, name, &value))
		machine_die("the model has no counter '%s'", name);
	machine_leave();
	return value;
}
