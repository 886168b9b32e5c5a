/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The kernel's account of the device, corrected to what works through this provider. */
#ifndef MANA_QUERY_H
#define MANA_QUERY_H

#include "queue/context.h"

int mana_read_limits(struct mana_context *context);
int mana_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_size);
int mana_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr);

#endif
