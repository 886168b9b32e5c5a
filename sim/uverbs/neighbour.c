// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "neighbour.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "context.h"
#include "machine.h"

#define NO_VLAN 0xffff

const uint8_t *neighbour_mac(const union ibv_gid *gid)
{
	for (unsigned int i = 0; i < STANDIN_ADAPTERS; i++)
		for (unsigned int j = 0; j < ADAPTER_GIDS; j++)
			if (!memcmp(&machine.adapters[i].gids[j], gid, sizeof(*gid)))
				return machine.adapters[i].ports[0].mac;
	return NULL;
}

void neighbour_insist_on_own_lookup(void)
{
	Dl_info found, own;

	if (dladdr(dlsym(RTLD_DEFAULT, "ibv_resolve_eth_l2_from_gid"), &found) &&
	    dladdr((void *)neighbour_mac, &own) && found.dli_fbase != own.dli_fbase)
		machine_die(
			"%s would look for peers on the host's network: link the stand-in before it",
			found.dli_fname);
}

static int resolve(const struct device *device, const struct ibv_ah_attr *attr, uint8_t *mac)
{
	const struct ibv_global_route *route = &attr->grh;
	const uint8_t *found = neighbour_mac(&route->dgid);

	if (!device->is_rnic || attr->port_num != 1 || route->sgid_index >= ADAPTER_GIDS)
		return -EINVAL;
	if (!found ||
	    gid_is_ipv4(&route->dgid) != gid_is_ipv4(&device->adapter->gids[route->sgid_index]))
		return -EHOSTUNREACH;
	memcpy(mac, found, MODEL_MAC_BYTES);
	return 0;
}

/* In place of libibverbs' own, which would look for the peer on the host's network. */
__attribute__((visibility("default"))) int
ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
			    uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	int result;

	machine_enter();
	result = resolve(context_of(context)->device, attr, eth_mac);
	machine_leave();
	if (!result && vid)
		*vid = NO_VLAN;
	return result;
}
