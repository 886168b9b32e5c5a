/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Doorbell pages: who has them, and what a store to one means. */
#include <stdlib.h>

#include "device/adapter.h"
#include "device/cq.h"
#include "device/eq.h"

#define RESOURCE_DOORBELL_PAGE 27

enum doorbell_offset {
	DOORBELL_SQ = 0x000,
	DOORBELL_SHORT_SQ = 0x010,
	DOORBELL_RQ = 0x400,
	DOORBELL_PSN = 0x408,
	DOORBELL_SHORT_RQ = 0x410,
	DOORBELL_CQ = 0x800,
	DOORBELL_SHORT_CQ = 0x810,
	DOORBELL_EQ = 0xff8,
};

struct doorbell {
	uint32_t page;
	uint32_t offset;
	bool is_short;
	uint32_t id;
	uint8_t count;
	uint32_t position; /* an increment, in a short doorbell */
	bool arm;
};

bool doorbell_page_exists(const struct model *model, uint32_t page)
{
	return page == KERNEL_DOORBELL_PAGE ||
	       (page < DOORBELL_PAGES && model->doorbell_pages[page]);
}

static void destroy_page_object(struct model *model, struct object *object)
{
	model->doorbell_pages[object->id] = NULL;
	free(object);
}

static const struct object_type page_type = { "doorbell page", destroy_page_object };

static bool names_one_page(const struct command *command)
{
	return get_le32(command->request) == RESOURCE_DOORBELL_PAGE &&
	       get_le32(command->request + 4) == 1;
}

static uint32_t allocate_page(struct model *model, const struct command *command)
{
	/* A kernel with larger pages asks for one that starts on its own boundary. */
	uint32_t alignment = MAX(get_le32(command->request + 8), 1);
	uint64_t page = alignment;

	if (!names_one_page(command))
		return command_refuse(model, "only single doorbell pages are known");
	while (page < DOORBELL_PAGES && model->doorbell_pages[page])
		page += alignment;
	if (page >= DOORBELL_PAGES)
		return MODEL_STATUS_NO_RESOURCES;

	struct object *object = calloc(1, sizeof(*object));

	if (!object || !object_add(model, object, &page_type)) {
		free(object);
		return MODEL_STATUS_NO_RESOURCES;
	}
	object->id = page;
	model->doorbell_pages[page] = object;
	put_le32(command->response, page);
	return MODEL_STATUS_OK;
}

static uint32_t free_page(struct model *model, const struct command *command)
{
	uint32_t page = get_le32(command->request + 8);

	if (!names_one_page(command) || page >= DOORBELL_PAGES || !model->doorbell_pages[page])
		return command_refuse(model, "doorbell page %u was not allocated", page);
	object_destroy(model, model->doorbell_pages[page]);
	return MODEL_STATUS_OK;
}

const struct command_handler doorbell_commands[] = {
	{ 0x16, "allocate resource", 12, allocate_page },
	{ 0x18, "free resource", 12, free_page },
	{ 0 },
};

static void refuse(struct model *model, const struct doorbell *bell, const char *reason)
{
	violation(model, "bad-doorbell", "the doorbell at %#x of page %u, for queue %#x, %s",
		  bell->offset, bell->page, bell->id, reason);
}

/* `queue_page` is NULL if there is no such queue. */
static bool reaches(struct model *model, const struct doorbell *bell, const uint32_t *queue_page)
{
	if (!queue_page)
		refuse(model, bell, "names no queue");
	else if (*queue_page != bell->page && *queue_page != ANY_DOORBELL_PAGE)
		refuse(model, bell, "is not on that queue's page");
	else
		return true;
	return false;
}

static void ring_work_queue(struct model *model, const struct doorbell *bell, bool is_send)
{
	struct wq *wq = wq_find(model, is_send, bell->id);

	count(model, is_send ? COUNTER_SQ_DOORBELLS : COUNTER_RQ_DOORBELLS, 1);
	if (!reaches(model, bell, wq ? &wq->doorbell_page : NULL))
		return;
	if (is_send && bell->count)
		refuse(model, bell, "has reserved bits set");
	else
		wq_ring(model, wq, bell->position + (bell->is_short ? wq->producer : 0),
			bell->count);
}

static void arm_psn(struct model *model, const struct doorbell *bell)
{
	struct wq *wq = wq_find(model, false, bell->id);

	count(model, COUNTER_PSN_DOORBELLS, 1);
	if (!reaches(model, bell, wq ? &wq->doorbell_page : NULL))
		return;
	if (wq->psn_armed)
		wq->psn_armed(model, wq, bell->position, bell->count);
	else
		refuse(model, bell, "arms a PSN on what is no requester RQ");
}

static void ring_cq(struct model *model, const struct doorbell *bell)
{
	struct cq *cq = id_find(&model->cqs, bell->id);

	count(model, COUNTER_CQ_DOORBELLS, 1);
	if (!reaches(model, bell, cq ? &cq->doorbell_page : NULL))
		return;
	if (bell->count)
		refuse(model, bell, "has reserved bits set");
	else if (bell->is_short)
		cq_ring_short(model, cq, bell->position, bell->arm);
	else
		cq_ring(model, cq, bits(bell->position, 30, 0), bell->arm);
}

static void ring_eq(struct model *model, const struct doorbell *bell)
{
	struct eq *eq = eq_find(model, bell->id);
	uint32_t page = eq ? eq_doorbell_page(eq) : 0;

	if (reaches(model, bell, eq ? &page : NULL))
		eq_ring(model, eq, bits(bell->position, 30, 0), bell->arm);
}

/*
 * Linux's interrupt handler wakes the sender of a command, and only then arms the hardware
 * channel's CQ and EQ again. After the last command, that sender may close the channel first.
 * The handler arms the CQ once for each event that it finds, so the arms are not counted.
 */
static bool trails_the_channel(const struct model *model, const struct doorbell *bell)
{
	if (bell->page != KERNEL_DOORBELL_PAGE || !bell->id || !bell->arm || bell->count)
		return false;
	return (bell->offset == DOORBELL_CQ && bell->id == model->former_channel.cq) ||
	       (bell->offset == DOORBELL_EQ && bell->id == model->former_channel.eq);
}

void model_doorbell(struct model *model, uint32_t page, uint32_t offset, uint64_t value,
		    unsigned int bytes)
{
	bool is_short = offset == DOORBELL_SHORT_SQ || offset == DOORBELL_SHORT_RQ ||
			offset == DOORBELL_SHORT_CQ;
	const struct doorbell bell = {
		.page = page,
		.offset = offset,
		.is_short = is_short,
		.id = is_short ? bits(value, 27, 16) : bits(value, 23, 0),
		.count = is_short ? 0 : bits(value, 31, 24),
		.position = is_short ? bits(value, 15, 0) : bits(value, 63, 32),
		.arm = bit(value, is_short ? 31 : 63),
	};

	if (!doorbell_page_exists(model, page)) {
		refuse(model, &bell, "is on a page that was not allocated");
		return;
	}
	if (bytes != (is_short ? 4 : 8)) {
		refuse(model, &bell, "was not rung by one store of its whole width");
		return;
	}
	if (trails_the_channel(model, &bell))
		return;
	switch (offset) {
	case DOORBELL_SQ:
	case DOORBELL_SHORT_SQ:
		ring_work_queue(model, &bell, true);
		break;
	case DOORBELL_RQ:
	case DOORBELL_SHORT_RQ:
		ring_work_queue(model, &bell, false);
		break;
	case DOORBELL_PSN:
		arm_psn(model, &bell);
		break;
	case DOORBELL_CQ:
	case DOORBELL_SHORT_CQ:
		ring_cq(model, &bell);
		break;
	case DOORBELL_EQ:
		ring_eq(model, &bell);
		break;
	default:
		refuse(model, &bell, "does not exist");
	}
}
