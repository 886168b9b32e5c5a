/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include <stdlib.h>

#include "device/adapter.h"
#include "device/mr.h"

#define PD_ALLOWS_PHYSICAL (1u << 0)
#define PD_SHORT_NUMBER (1u << 2)

static void destroy_pd_object(struct model *model, struct object *object)
{
	if (object->id)
		id_release(object->id > UINT16_MAX ? &model->long_pds : &model->short_pds,
			   object->id);
	free(CONTAINER_OF(object, struct pd, object));
}

const struct object_type pd_type = { "PD", destroy_pd_object };

struct pd *pd_find(struct model *model, uint64_t handle)
{
	struct object *object = object_find(model, handle, &pd_type);

	return object ? CONTAINER_OF(object, struct pd, object) : NULL;
}

/* A number fits 16 bits only on request, so that a driver cannot get by without asking. */
static uint32_t create_pd(struct model *model, const struct command *command)
{
	uint32_t flags = get_le32(command->request);

	if (flags & ~(PD_ALLOWS_PHYSICAL | PD_SHORT_NUMBER))
		return command_refuse(model, "flags %#x are unknown", flags);

	struct id_table *numbers = flags & PD_SHORT_NUMBER ? &model->short_pds : &model->long_pds;
	struct pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return MODEL_STATUS_NO_RESOURCES;
	if (!id_alloc(numbers, pd, &pd->object.id) || !object_add(model, &pd->object, &pd_type)) {
		destroy_pd_object(model, &pd->object);
		return MODEL_STATUS_NO_RESOURCES;
	}
	pd->allows_physical = flags & PD_ALLOWS_PHYSICAL;
	put_le64(command->response, pd->object.handle);
	put_le32(command->response + 8, pd->object.id);
	return MODEL_STATUS_OK;
}

static uint32_t destroy_pd(struct model *model, const struct command *command)
{
	return object_destroy_by_handle(model, get_le64(command->request), &pd_type);
}

const struct command_handler pd_commands[] = {
	{ 0x1d, "create PD", 4, create_pd },
	{ 0x1e, "destroy PD", 8, destroy_pd },
	{ 0 },
};
