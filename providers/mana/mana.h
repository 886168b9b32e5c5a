/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Registers the provider, and opens and closes contexts. */
#ifndef MANA_MANA_H
#define MANA_MANA_H

#include "queue/context.h"

bool mana_owns_context(struct ibv_context *context);

#endif
