/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/command.h"

#include <stdarg.h>
#include <stdio.h>

#include "device/adapter.h"
#include "device/device_memory.h"
#include "device/eq.h"
#include "device/ethernet/ethernet.h"
#include "device/mr.h"
#include "device/rnic_hooks.h"

uint32_t command_refuse(struct model *model, const char *format, ...)
{
	char text[240];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	violation(model, "bad-command", "%s: %s", model->running_command, text);
	return MODEL_STATUS_INVALID;
}

static const struct command_handler *find_handler(const struct model *model, uint32_t code)
{
	static const struct command_handler *const tables[] = {
		region_commands,     mr_commands,	pd_commands,
		eq_commands,	     doorbell_commands, device_memory_commands,
		discovery_commands,  vport_commands,	ethernet_queue_commands,
		statistics_commands, rnic_commands,
	};

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		if (tables[i] == rnic_commands && !setting(model, SETTING_RDMA))
			continue;
		for (const struct command_handler *handler = tables[i]; handler->run; handler++)
			if (handler->code == code)
				return handler;
	}
	return NULL;
}

static uint32_t dispatch(struct model *model, const struct model_command *outer, uint8_t *response)
{
	const struct command_handler *handler = find_handler(model, outer->code);
	uint8_t request[MODEL_MAX_REQUEST_BYTES] = { 0 };
	const struct command command = {
		.request = request,
		.request_bytes = outer->request_bytes,
		.response = response,
		.version = outer->version,
		.device = outer->device,
	};

	/* Linux asks for things that older firmware lacks, so this is no violation. */
	if (!handler)
		return MODEL_STATUS_UNSUPPORTED;
	model->running_command = handler->name;
	if (outer->request_bytes < handler->min_request_bytes ||
	    outer->request_bytes > sizeof(request))
		return command_refuse(model, "the body has %zu bytes, not %zu to %zu",
				      outer->request_bytes, handler->min_request_bytes,
				      sizeof(request));
	if (outer->request_bytes)
		memcpy(request, outer->request, outer->request_bytes);
	return handler->run(model, &command);
}

uint32_t model_execute(struct model *model, const struct model_command *command)
{
	uint8_t response[MODEL_MAX_RESPONSE_BYTES] = { 0 };
	uint32_t status = dispatch(model, command, response);

	count(model, COUNTER_COMMANDS, 1);
	if (command->response_bytes) {
		memset(command->response, 0, command->response_bytes);
		memcpy(command->response, response, MIN(command->response_bytes, sizeof(response)));
	}
	return status;
}
