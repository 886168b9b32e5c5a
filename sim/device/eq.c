/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/eq.h"

#include <stdlib.h>

#include "device/adapter.h"
#include "device/wq.h"

#define EQE_BYTES 16
#define EQE_DATA_BYTES 12
#define QUEUE_TYPE_EQ 4
#define EVENT_TEST 64

struct eq {
	struct object object; /* has a handle only if a command made it */
	/* Either a host's function, or a ring. */
	model_event_fn *deliver;
	void *context;
	struct region *region;
	uint32_t entries;
	uint32_t produced, consumed;
	uint32_t doorbell_page;
	unsigned int vector;
	bool armed;
};

struct eq *eq_find(const struct model *model, uint32_t id)
{
	return id_find(&model->eqs, id);
}

uint32_t eq_doorbell_page(const struct eq *eq)
{
	return eq->doorbell_page;
}

static struct eq *eq_alloc(struct model *model)
{
	struct eq *eq = calloc(1, sizeof(*eq));

	if (eq && id_alloc(&model->eqs, eq, &eq->object.id))
		return eq;
	free(eq);
	return NULL;
}

static void destroy_eq_object(struct model *model, struct object *object)
{
	struct eq *eq = CONTAINER_OF(object, struct eq, object);

	id_release(&model->eqs, object->id);
	region_free(model, eq->region);
	free(eq);
}

static const struct object_type eq_type = { "EQ", destroy_eq_object };

/* Linux never arms a new EQ. */
static void attach_ring(struct eq *eq, struct region *region, uint32_t bytes, unsigned int vector)
{
	eq->region = region;
	eq->entries = bytes / EQE_BYTES;
	eq->produced = eq->entries;
	eq->consumed = eq->entries;
	eq->vector = vector;
	eq->armed = true;
}

bool eq_open(struct model *model, struct region *region, unsigned int vector, uint32_t *id)
{
	struct eq *eq = eq_alloc(model);

	if (!eq)
		return false;
	attach_ring(eq, region, region->bytes, vector);
	eq->doorbell_page = KERNEL_DOORBELL_PAGE;
	*id = eq->object.id;
	return true;
}

int model_open_eq(struct model *model, model_event_fn *deliver, void *context)
{
	struct eq *eq = eq_alloc(model);

	if (!eq)
		return -1;
	eq->deliver = deliver;
	eq->context = context;
	return (int)eq->object.id;
}

void eqs_close_all(struct model *model)
{
	for (uint32_t id = FIRST_EQ_ID; id < FIRST_EQ_ID + MAX_EQS; id++) {
		struct eq *eq = eq_find(model, id);

		if (eq && !eq->object.handle)
			destroy_eq_object(model, &eq->object);
	}
}

static void interrupt_if_due(struct model *model, struct eq *eq)
{
	if (!eq->armed || eq->produced == eq->consumed)
		return;
	eq->armed = false;
	count(model, COUNTER_INTERRUPTS, 1);
	model->host.interrupt(model->host.context, eq->vector);
}

static void produce(struct model *model, struct eq *eq, const struct model_event *event)
{
	uint64_t offset = (uint64_t)(eq->produced % eq->entries) * EQE_BYTES;
	uint8_t data[EQE_DATA_BYTES];

	if (eq->produced - eq->consumed == eq->entries) {
		violation(model, "eq-overrun", "EQ %#x is full, so an event of type %u is lost",
			  eq->object.id, event->type);
		return;
	}
	for (size_t i = 0; i < COUNT_OF(event->data); i++)
		put_le32(data + 4 * i, event->data[i]);
	if (region_write(model, eq->region, offset, data, sizeof(data)))
		region_publish(model, eq->region, offset + sizeof(data),
			       event->type | eq->produced / eq->entries << OWNER_SHIFT);
	eq->produced++;
	interrupt_if_due(model, eq);
}

void eq_post(struct model *model, uint32_t id, uint8_t type, uint32_t data)
{
	const struct model_event event = { type, { data } };
	struct eq *eq = eq_find(model, id);

	if (!eq)
		return;
	if (eq->deliver)
		eq->deliver(eq->context, &event);
	else
		produce(model, eq, &event);
}

/* Linux takes five entries an interrupt, so an arm that leaves some must interrupt again. */
void eq_ring(struct model *model, struct eq *eq, uint32_t index, bool arm)
{
	uint32_t behind = (eq->produced - index) & (eq->entries * OWNER_LAPS - 1);

	if (eq->deliver || behind > eq->produced - eq->consumed) {
		violation(model, "bad-doorbell", "index %u of EQ %#x is not among its entries",
			  index, eq->object.id);
		return;
	}
	eq->consumed = eq->produced - behind;
	eq->armed = arm;
	interrupt_if_due(model, eq);
}

static uint32_t create_eq(struct model *model, const struct command *command)
{
	uint32_t doorbell_page = get_le32(command->request + 12);
	uint32_t bytes = get_le32(command->request + 28);
	uint32_t vector = get_le32(command->request + 36);

	if (get_le32(command->request) != QUEUE_TYPE_EQ)
		return command_refuse(model, "only an EQ is made this way");
	if (vector >= MODEL_MSIX_VECTORS)
		return command_refuse(model, "there is no MSI-X vector %u", vector);
	if (!doorbell_page_exists(model, doorbell_page))
		return command_refuse(model, "there is no doorbell page %u", doorbell_page);

	struct region *region = region_find(model, get_le64(command->request + 16));

	if (!region)
		return MODEL_STATUS_INVALID;
	if (!is_ring(region, bytes))
		return command_refuse(model, "the region is no ring of %u bytes", bytes);

	struct eq *eq = eq_alloc(model);

	if (!eq)
		return MODEL_STATUS_NO_RESOURCES;
	if (!object_add(model, &eq->object, &eq_type)) {
		destroy_eq_object(model, &eq->object);
		return MODEL_STATUS_NO_RESOURCES;
	}
	region_consume(model, region);
	attach_ring(eq, region, bytes, vector);
	eq->doorbell_page = doorbell_page;
	put_le32(command->response, eq->object.id);
	return MODEL_STATUS_OK;
}

static uint32_t disable_eq(struct model *model, const struct command *command)
{
	uint32_t id = get_le32(command->request + 4);
	struct eq *eq = eq_find(model, id);

	if (get_le32(command->request) != QUEUE_TYPE_EQ || !eq || !eq->object.handle)
		return command_refuse(model, "no command made an EQ %#x", id);
	object_destroy(model, &eq->object);
	return MODEL_STATUS_OK;
}

static uint32_t test_eq(struct model *model, const struct command *command)
{
	uint32_t id = get_le32(command->request);

	if (!eq_find(model, id))
		return command_refuse(model, "there is no EQ %#x", id);
	eq_post(model, id, EVENT_TEST, 0);
	return MODEL_STATUS_OK;
}

const struct command_handler eq_commands[] = {
	{ 0x0a, "test EQ", 4, test_eq },
	{ 0x0c, "create queue", 40, create_eq },
	{ 0x0d, "disable queue", 8, disable_eq },
	{ 0 },
};
