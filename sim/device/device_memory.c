/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/device_memory.h"

#include <stdlib.h>

#include "device/adapter.h"

static void destroy_memory_object(struct model *model, struct object *object)
{
	struct device_memory *memory = CONTAINER_OF(object, struct device_memory, object);

	model->device_memory_held -= memory->bytes;
	free(memory);
}

const struct object_type device_memory_type = { "device memory", destroy_memory_object };

static uint32_t allocate_memory(struct model *model, const struct command *command)
{
	uint64_t bytes = get_le64(command->request);

	if (!bytes)
		return MODEL_STATUS_INVALID;
	if (bytes > setting(model, SETTING_DEVICE_MEMORY) - model->device_memory_held)
		return MODEL_STATUS_NO_RESOURCES;

	struct device_memory *memory = calloc(1, sizeof(*memory) + bytes);

	if (!memory || !object_add(model, &memory->object, &device_memory_type)) {
		free(memory);
		return MODEL_STATUS_NO_RESOURCES;
	}
	memory->object.id = (uint32_t)memory->object.handle;
	memory->bytes = bytes;
	model->device_memory_held += bytes;
	put_le64(command->response, memory->object.handle);
	return MODEL_STATUS_OK;
}

static uint32_t free_memory(struct model *model, const struct command *command)
{
	return object_destroy_by_handle(model, get_le64(command->request), &device_memory_type);
}

const struct command_handler device_memory_commands[] = {
	{ 0x60, "allocate device memory", 16, allocate_memory },
	{ 0x61, "free device memory", 8, free_memory },
	{ 0 },
};
