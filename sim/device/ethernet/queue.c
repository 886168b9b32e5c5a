/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The commands that create, fence and destroy Ethernet queues. */
#include <stdlib.h>

#include "device/eq.h"
#include "device/ethernet/ethernet.h"
#include "device/ethernet/vport.h"

#define QUEUE_TYPE_SQ 1
#define QUEUE_TYPE_RQ 2

static void close_queue(struct model *model, struct ethernet_queue *queue)
{
	task_cancel(model, &queue->task);
	wq_close(model, &queue->wq);
	cq_close(model, &queue->cq);
	free(queue);
}

static void destroy_queue_object(struct model *model, struct object *object)
{
	struct ethernet_queue *queue = CONTAINER_OF(object, struct ethernet_queue, object);

	region_free(model, queue->wq.region);
	region_free(model, queue->cq.region);
	close_queue(model, queue);
}

const struct object_type ethernet_sq_type = { "Ethernet SQ", destroy_queue_object };
const struct object_type ethernet_rq_type = { "Ethernet RQ", destroy_queue_object };

static const struct object_type *find_type(struct model *model, uint32_t queue_type)
{
	if (queue_type == QUEUE_TYPE_SQ)
		return &ethernet_sq_type;
	if (queue_type == QUEUE_TYPE_RQ)
		return &ethernet_rq_type;
	command_refuse(model, "queue type %u is neither SQ nor RQ", queue_type);
	return NULL;
}

static void rung(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count)
{
	wq_expect_no_count(model, wq, wqe_count);
	if (wq->is_send && wq->producer != old_producer)
		task_schedule(model, &CONTAINER_OF(wq, struct ethernet_queue, wq)->task);
}

static struct region *find_ring(struct model *model, uint64_t handle, uint32_t bytes,
				const char *kind)
{
	struct region *region = region_find(model, handle);

	if (!region || is_ring(region, bytes))
		return region;
	command_refuse(model, "a %s of %u bytes is no page-aligned power of two within its region",
		       kind, bytes);
	return NULL;
}

/* Fills `queue` from mana_create_wqobj_req of Linux, and takes hold of nothing yet. */
static bool describe_queue(struct model *model, struct ethernet_queue *queue,
			   const uint8_t *request)
{
	struct wq *wq = &queue->wq;
	struct cq *cq = &queue->cq;

	wq->is_send = get_le32(request + 8) == QUEUE_TYPE_SQ;
	wq->bytes = get_le32(request + 32);
	wq->rung = rung;
	cq->bytes = get_le32(request + 36);
	cq->eq_id = get_le32(request + 44);
	/* Linux 6.12 can create an RQ before its port has a doorbell page. */
	wq->doorbell_page = ANY_DOORBELL_PAGE;
	cq->doorbell_page = ANY_DOORBELL_PAGE;
	queue->task.run = wq->is_send ? transmit_pending : receive_flush;

	queue->vport = vport_find(model, get_le64(request));
	if (!queue->vport)
		return false;
	wq->region = find_ring(model, get_le64(request + 16), wq->bytes, "work queue");
	if (!wq->region)
		return false;
	cq->region = find_ring(model, get_le64(request + 24), cq->bytes, "CQ");
	if (!cq->region)
		return false;
	if (cq->region == wq->region)
		command_refuse(model, "the work queue and its CQ are one region");
	else if (cq->eq_id != NO_EQ && !eq_find(model, cq->eq_id))
		command_refuse(model, "there is no EQ %#x", cq->eq_id);
	else
		return true;
	return false;
}

static uint32_t create_queue(struct model *model, const struct command *command)
{
	const struct object_type *type = find_type(model, get_le32(command->request + 8));
	struct ethernet_queue described = { 0 };

	if (!type || !describe_queue(model, &described, command->request))
		return MODEL_STATUS_INVALID;

	struct ethernet_queue *queue = malloc(sizeof(*queue));

	if (!queue)
		return MODEL_STATUS_NO_RESOURCES;
	*queue = described;
	/* The low bits of an Ethernet queue's id mean nothing, so they vary. */
	if (!cq_open(model, &queue->cq) || !wq_open(model, &queue->wq, NULL, queue->cq.id % 4) ||
	    !object_add(model, &queue->object, type)) {
		close_queue(model, queue);
		return MODEL_STATUS_NO_RESOURCES;
	}
	queue->object.id = queue->wq.id;
	region_consume(model, queue->wq.region);
	region_consume(model, queue->cq.region);
	put_le32(command->response, queue->wq.id);
	put_le32(command->response + 4, queue->cq.id);
	put_le64(command->response + 8, queue->object.handle);
	return MODEL_STATUS_OK;
}

static uint32_t destroy_queue(struct model *model, const struct command *command)
{
	const struct object_type *type = find_type(model, get_le32(command->request));

	if (!type)
		return MODEL_STATUS_INVALID;
	return object_destroy_by_handle(model, get_le64(command->request + 8), type);
}

static uint32_t fence_queue(struct model *model, const struct command *command)
{
	struct object *object = object_find(model, get_le64(command->request), &ethernet_rq_type);

	if (!object)
		return MODEL_STATUS_INVALID;
	receive_fence(model, CONTAINER_OF(object, struct ethernet_queue, object));
	return MODEL_STATUS_OK;
}

const struct command_handler ethernet_queue_commands[] = {
	{ 0x20004, "create Ethernet queue", 48, create_queue },
	{ 0x20005, "destroy Ethernet queue", 16, destroy_queue },
	{ 0x20006, "fence RQ", 8, fence_queue },
	{ 0 },
};
