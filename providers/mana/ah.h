/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Address handles. Even where there is no UD, programs such as UCX make them to try a GID. */
#ifndef MANA_AH_H
#define MANA_AH_H

#include "queue/context.h"

struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int mana_destroy_ah(struct ibv_ah *ah);

#endif
