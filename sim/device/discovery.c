/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The commands by which a driver learns what the adapter has. Layouts: Linux's net/mana/gdma.h. */
#include <stdlib.h>

#include "device/adapter.h"
#include "device/eq.h"
#include "device/mr.h"

#define PROTOCOL_VERSION 1
#define CAPABILITY_HUGE_PAGES (1u << 4)

static uint32_t verify_version(struct model *model, const struct command *command)
{
	if (get_le64(command->request) > PROTOCOL_VERSION ||
	    get_le64(command->request + 8) < PROTOCOL_VERSION)
		return MODEL_STATUS_INVALID;
	put_le64(command->response, PROTOCOL_VERSION);
	put_le64(command->response + 8,
		 setting(model, SETTING_HUGE_PAGES) ? CAPABILITY_HUGE_PAGES : 0);
	return MODEL_STATUS_OK;
}

static uint32_t query_resources(struct model *model, const struct command *command)
{
	put_le32(command->response + 4, setting(model, SETTING_MAX_QUEUES));
	put_le32(command->response + 8, setting(model, SETTING_MAX_QUEUES));
	put_le32(command->response + 12, setting(model, SETTING_MAX_CQS));
	put_le32(command->response + 16, MAX_EQS);
	put_le32(command->response + 20, DOORBELL_PAGES);
	put_le32(command->response + 24, setting(model, SETTING_MAX_MRS));
	put_le32(command->response + 36, MODEL_MSIX_VECTORS);
	return MODEL_STATUS_OK;
}

static uint32_t device_count(const struct model *model)
{
	return setting(model, SETTING_RDMA) ? 2 : 1;
}

static uint32_t list_devices(struct model *model, const struct command *command)
{
	put_le32(command->response, device_count(model));
	for (size_t i = 0; i < device_count(model); i++)
		put_le32(command->response + 8 + 4 * i, DEVICE_ETHERNET + i);
	return MODEL_STATUS_OK;
}

static void destroy_registration(struct model *model, struct object *object)
{
	model->devices[object->id - DEVICE_ETHERNET] = NULL;
	free(object);
}

static const struct object_type registration_type = { "registered device", destroy_registration };

static uint32_t register_device(struct model *model, const struct command *command)
{
	uint32_t index = command->device - DEVICE_ETHERNET;

	if (index >= device_count(model))
		return command_refuse(model, "there is no device %#x", command->device);
	if (model->devices[index])
		return command_refuse(model, "device %#x is registered already", command->device);

	struct object *registration = calloc(1, sizeof(*registration));

	if (!registration || !object_add(model, registration, &registration_type)) {
		free(registration);
		return MODEL_STATUS_NO_RESOURCES;
	}
	registration->id = command->device;
	model->devices[index] = registration;
	put_le32(command->response, KERNEL_PD);
	put_le32(command->response + 4, KERNEL_KEY);
	put_le32(command->response + 8, KERNEL_DOORBELL_PAGE);
	return MODEL_STATUS_OK;
}

static uint32_t deregister_device(struct model *model, const struct command *command)
{
	uint32_t index = command->device - DEVICE_ETHERNET;

	if (index >= device_count(model) || !model->devices[index])
		return command_refuse(model, "device %#x is not registered", command->device);
	object_destroy(model, model->devices[index]);
	return MODEL_STATUS_OK;
}

const struct command_handler discovery_commands[] = {
	{ 0x01, "verify driver version", 16, verify_version },
	{ 0x02, "query resources", 0, query_resources },
	{ 0x03, "list devices", 0, list_devices },
	{ 0x04, "register device", 0, register_device },
	{ 0x05, "deregister device", 0, deregister_device },
	{ 0 },
};
