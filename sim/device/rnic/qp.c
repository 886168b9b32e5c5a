// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating, finding and destroying QPs. */
#include "device/rnic/qp.h"

#include <stdlib.h>

#include "device/rnic/datagram.h"
#include "device/rnic/requester.h"
#include "device/rnic/responder.h"

#define FIRST_REGION_AT 32
#define NO_HANDLE UINT64_MAX
#define UD_TYPE_AT 48
#define UD_TYPE_GSI 1

/* Where the three create commands differ. */
struct layout {
	enum roce_transport transport;
	unsigned int queue_count;
	/* In the order of the command's regions and the response's ids. */
	enum queue_role roles[QUEUE_ROLES];
	size_t doorbell_page_at; /* the four limits follow it */
};

static const struct layout rc_layout = {
	ROCE_RC, 5, { REQUESTER_SQ, RESPONDER_SQ, MM_QUEUE, REQUESTER_RQ, RESPONDER_RQ }, 96
};
static const struct layout uc_layout = { ROCE_UC, 3, { REQUESTER_SQ, RESPONDER_RQ, MM_QUEUE }, 64 };
static const struct layout ud_layout = { ROCE_UD, 2, { REQUESTER_SQ, RESPONDER_RQ }, 52 };

static void close_queues(struct model *model, struct qp *qp)
{
	for (int role = QUEUE_ROLES - 1; role >= 0; role--)
		wq_close(model, &qp->queues[role].wq);
}

static void destroy_qp(struct model *model, struct object *object)
{
	struct qp *qp = CONTAINER_OF(object, struct qp, object);

	qp_stop(model, qp);
	close_queues(model, qp);
	for (enum queue_role role = 0; role < QUEUE_ROLES; role++)
		region_free(model, qp->queues[role].wq.region);
	qp->pd->object.users--;
	qp->send_cq->object.users--;
	qp->receive_cq->object.users--;
	free(qp);
}

static const struct object_type qp_type = { "QP", destroy_qp };

struct qp *qp_named_by(struct model *model, const struct command *command)
{
	struct object *object = NULL;

	if (names_rnic(model, command))
		object = object_find(model, get_le64(command->request + 8), &qp_type);
	return object ? CONTAINER_OF(object, struct qp, object) : NULL;
}

struct qp *qp_find(const struct model *model, uint32_t number)
{
	struct wq *wq = wq_find(model, false, number);

	/* Ethernet's RQs and requester RQs have ids from the same space. */
	return wq && wq->rung == receive_queue_rung ? qp_of(wq) : NULL;
}

bool model_qp_progress(const struct model *model, uint32_t number,
		       struct model_qp_progress *progress)
{
	const struct qp *qp = qp_find(model, number);

	if (!qp)
		return false;
	progress->stopped = qp->state == QP_ERROR;
	progress->finished_sends = psn_previous(qp->requester.oldest.ssn);
	return true;
}

static void unused_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer,
			      uint8_t wqe_count)
{
	violation(model, "doorbell-queue", "QP %u: SQ %u is not one that a driver posts to",
		  qp_of(wq)->object.id, wq->id);
}

static struct rnic_cq *find_cq(struct model *model, uint64_t handle)
{
	/* Linux 6.12 lets an application name an Ethernet CQ, which has no handle. */
	struct object *object =
		handle == NO_HANDLE ? NULL : object_find(model, handle, &rnic_cq_type);

	return object ? CONTAINER_OF(object, struct rnic_cq, object) : NULL;
}

static bool has_allowed_depth(const struct model *model, const struct qp *qp, const uint8_t *limits)
{
	uint32_t requests = setting(model, SETTING_MAX_QP_WR);
	/* Twice what Linux derives max_qp_wr from, as a driver rounds a ring up. */
	uint64_t ring_bytes = MAX(2ULL * requests * WQE_MAX_SEND_BYTES, PAGE_BYTES);

	for (enum queue_role role = 0; role < QUEUE_ROLES; role++)
		if (qp->queues[role].wq.bytes > ring_bytes)
			return false;
	return get_le32(limits) <= requests && get_le32(limits + 4) <= requests;
}

/* The sizes that the firmware reports, rounded up as a ring is. */
static bool has_allowed_rings(const struct model *model, const struct qp *qp)
{
	for (enum queue_role role = 0; role < QUEUE_ROLES; role++) {
		uint32_t wqe = role < RESPONDER_RQ ? WQE_MAX_SEND_BYTES : WQE_MAX_RECEIVE_BYTES;
		uint32_t bytes = qp->queues[role].wq.bytes;

		if (bytes > PAGE_BYTES && bytes / 2 >= setting(model, SETTING_MAX_QP_WR) * wqe)
			return false;
	}
	return true;
}

/* The kernel's own QP is not held to limits that are meant for applications. */
static bool within_limits(const struct model *model, const struct qp *qp, const uint8_t *limits)
{
	if (qp->is_gsi)
		return true;
	if (get_le32(limits + 8) > setting(model, SETTING_MAX_SEND_SGE) ||
	    get_le32(limits + 12) > setting(model, SETTING_MAX_RECEIVE_SGE))
		return false;
	return setting(model, SETTING_QP_LIMIT) == QP_LIMIT_RING_BYTES
		       ? has_allowed_rings(model, qp)
		       : has_allowed_depth(model, qp, limits);
}

static uint32_t attach_ring(struct model *model, struct qp *qp, enum queue_role role,
			    uint64_t handle)
{
	size_t trailer = qp->transport == ROCE_RC && role == REQUESTER_SQ ? TRAILER_BYTES : 0;
	struct region *region = region_find(model, handle);

	if (!region)
		return MODEL_STATUS_INVALID;
	for (enum queue_role other = 0; other < QUEUE_ROLES; other++)
		if (qp->queues[other].wq.region == region)
			return command_refuse(model, "two queues share a region");
	if (!is_ring(region, region->bytes - trailer))
		return command_refuse(model, "%llu bytes are not a ring and %zu bytes of trailer",
				      (unsigned long long)region->bytes, trailer);
	qp->queues[role].wq.region = region;
	qp->queues[role].wq.bytes = region->bytes - trailer;
	return MODEL_STATUS_OK;
}

static uint32_t read_request(struct model *model, struct qp *qp, const struct layout *layout,
			     const uint8_t *request)
{
	qp->pd = pd_find(model, get_le64(request + 8));
	qp->send_cq = find_cq(model, get_le64(request + 16));
	qp->receive_cq = find_cq(model, get_le64(request + 24));
	if (!qp->pd || !qp->send_cq || !qp->receive_cq)
		return MODEL_STATUS_INVALID;

	for (size_t i = 0; i < layout->queue_count; i++) {
		uint64_t handle = get_le64(request + FIRST_REGION_AT + 8 * i);
		uint32_t status;

		if (qp->transport == ROCE_RC && layout->roles[i] == MM_QUEUE && !handle)
			continue;
		status = attach_ring(model, qp, layout->roles[i], handle);
		if (status)
			return status;
	}
	return within_limits(model, qp, request + layout->doorbell_page_at + 4)
		       ? MODEL_STATUS_OK
		       : MODEL_STATUS_INVALID;
}

static bool open_queues(struct model *model, struct qp *qp, uint32_t doorbell_page)
{
	for (enum queue_role role = 0; role < QUEUE_ROLES; role++) {
		enum queue_role first = role < RESPONDER_RQ ? REQUESTER_SQ : RESPONDER_RQ;
		const struct wq *sibling = role == first ? NULL : &qp->queues[first].wq;
		struct wq *wq = &qp->queues[role].wq;

		qp->queues[role].qp = qp;
		wq->is_send = first == REQUESTER_SQ;
		wq->doorbell_page = doorbell_page;
		if (wq->region && !(qp->is_gsi && role == RESPONDER_RQ
					    ? wq_open_gsi(model, wq)
					    : wq_open(model, wq, sibling, role - first)))
			return false;
	}
	return true;
}

static void set_handlers(struct qp *qp)
{
	bool datagrams = qp->transport == ROCE_UD;

	qp->queues[REQUESTER_SQ].wq.rung = datagrams ? datagram_queue_rung : send_queue_rung;
	qp->queues[RESPONDER_SQ].wq.rung = unused_queue_rung;
	qp->queues[MM_QUEUE].wq.rung = unused_queue_rung;
	qp->queues[RESPONDER_RQ].wq.rung = receive_queue_rung;
	qp->queues[REQUESTER_RQ].wq.rung = read_queue_rung;
	qp->queues[REQUESTER_RQ].wq.psn_armed = psn_arm_rung;
	qp->send_task.run = datagrams ? datagram_send : requester_send;
	qp->reply_task.run = reply_send;
	qp->retry_timer.run = requester_time_out;
}

static uint32_t create(struct model *model, const struct command *command,
		       const struct layout *layout, bool is_gsi)
{
	uint32_t page = get_le32(command->request + layout->doorbell_page_at);
	uint32_t status;
	struct qp *qp;

	if (!names_rnic(model, command))
		return MODEL_STATUS_INVALID;
	if (!doorbell_page_exists(model, page))
		return command_refuse(model, "there is no doorbell page %u", page);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return MODEL_STATUS_NO_RESOURCES;
	qp->transport = layout->transport;
	qp->is_gsi = is_gsi;
	set_handlers(qp);

	status = read_request(model, qp, layout, command->request);
	if (!status && (!open_queues(model, qp, page) || !object_add(model, &qp->object, &qp_type)))
		status = MODEL_STATUS_NO_RESOURCES;
	if (status) {
		close_queues(model, qp);
		free(qp);
		return status;
	}

	qp->object.id = qp->queues[RESPONDER_RQ].wq.id;
	qp->pd->object.users++;
	qp->send_cq->object.users++;
	qp->receive_cq->object.users++;
	qp_reset(model, qp);
	put_le64(command->response, qp->object.handle);
	for (size_t i = 0; i < layout->queue_count; i++) {
		struct wq *wq = &qp->queues[layout->roles[i]].wq;

		if (wq->region)
			region_consume(model, wq->region);
		put_le32(command->response + 8 + 4 * i, wq->id);
	}
	return MODEL_STATUS_OK;
}

uint32_t qp_create_rc(struct model *model, const struct command *command)
{
	return create(model, command, &rc_layout, false);
}

uint32_t qp_create_uc(struct model *model, const struct command *command)
{
	return create(model, command, &uc_layout, false);
}

uint32_t qp_create_ud(struct model *model, const struct command *command)
{
	if (setting(model, SETTING_UD_USER_DOORBELL) == USER_DOORBELL_REFUSED &&
	    get_le32(command->request + ud_layout.doorbell_page_at) != KERNEL_DOORBELL_PAGE)
		return MODEL_STATUS_INVALID;
	return create(model, command, &ud_layout,
		      get_le32(command->request + UD_TYPE_AT) == UD_TYPE_GSI);
}

uint32_t qp_destroy(struct model *model, const struct command *command)
{
	struct qp *qp = qp_named_by(model, command);

	if (!qp)
		return MODEL_STATUS_INVALID;
	reply_last_ack(model, qp);
	object_destroy(model, &qp->object);
	return MODEL_STATUS_OK;
}
