/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Asynchronous events, which on some kernels are the only sign of an error. */
#ifndef MANA_ASYNC_H
#define MANA_ASYNC_H

#include "queue/context.h"

void mana_async_event(struct ibv_context *context, struct ibv_async_event *event);

#endif
