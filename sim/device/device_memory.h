/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory on the adapter, which only an MR can reach. */
#ifndef DEVICE_DEVICE_MEMORY_H
#define DEVICE_DEVICE_MEMORY_H

#include "device/command.h"
#include "device/object.h"

struct device_memory {
	struct object object;
	uint64_t bytes;
	uint8_t data[];
};

extern const struct object_type device_memory_type;
extern const struct command_handler device_memory_commands[];

#endif
