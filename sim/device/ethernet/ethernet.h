/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the rest of the model asks of Ethernet. */
#ifndef DEVICE_ETHERNET_H
#define DEVICE_ETHERNET_H

#include "device/command.h"

extern const struct command_handler vport_commands[], ethernet_queue_commands[],
	statistics_commands[];

/* Allocates model->vports. */
bool ethernet_init(struct model *model);
void ethernet_reset(struct model *model);
/* Strips a VLAN tag in place. */
void ethernet_receive(struct model *model, unsigned int port, uint8_t *frame, size_t bytes);

#endif
