// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "queue/domain.h"

void mana_pd_hold(struct ibv_pd *pd)
{
	atomic_fetch_add(&to_mana_pd(pd)->users, 1);
}

void mana_pd_release(struct ibv_pd *ibv_pd)
{
	while (ibv_pd && atomic_fetch_sub(&to_mana_pd(ibv_pd)->users, 1) == 1) {
		struct mana_pd *pd = to_mana_pd(ibv_pd);

		if (pd->parent.td)
			atomic_fetch_sub(&to_mana_td(pd->parent.td)->users, 1);
		if (!pd->parent.pd)
			mana_context_release(ibv_pd->context);
		ibv_pd = pd->parent.pd;
		free(pd);
	}
}
