/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Dispatch of the hardware channel's commands. */
#ifndef DEVICE_COMMAND_H
#define DEVICE_COMMAND_H

#include "device/model.h"

enum device_type {
	DEVICE_ETHERNET = 2,
	DEVICE_RNIC = 3,
};

/* Both bodies are as long as a message can be, and zero past their end: any field can be read. */
struct command {
	const uint8_t *request;
	size_t request_bytes;
	uint8_t *response;
	uint16_t version;
	uint32_t device;
};

/* A table of these ends with a row of zeros. */
struct command_handler {
	uint32_t code;
	const char *name;
	size_t min_request_bytes;
	uint32_t (*run)(struct model *model, const struct command *command); /* MODEL_STATUS_* */
};

/* Driver version, resources, and the list of devices. */
extern const struct command_handler discovery_commands[];
extern const struct command_handler doorbell_commands[];

/*
 * Reports a driver's fault in the running command, as rule "bad-command", and returns
 * MODEL_STATUS_INVALID. For a limit, or a value that the kernel takes from an application
 * unchecked, just return a status.
 */
uint32_t command_refuse(struct model *model, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
