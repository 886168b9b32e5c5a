// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/port.h"

/* The kernel judges the number: some take any of the adapter's ports, though they report one. */
int mana_pd_port(struct ibv_pd *pd, uint8_t *port)
{
	const struct ibv_parent_domain_init_attr *parent = &to_mana_pd(pd)->parent;
	uintptr_t number = (uintptr_t)parent->pd_context;

	if (parent->alloc && number > to_mana_context(pd->context)->limits.ports)
		number = 0; /* it is the allocators' pointer */
	if (number > UINT8_MAX)
		return mana_refuse(pd->context, EINVAL,
				   "a parent domain's pd_context is a port's number, not %p",
				   parent->pd_context);
	*port = number ? number : 1;
	return 0;
}
