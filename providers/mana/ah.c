// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "ah.h"
#include "queue/domain.h"

static bool is_ipv4(const union ibv_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return IN6_IS_ADDR_V4MAPPED(&address);
}

static int check_attributes(struct ibv_context *context, const struct ibv_ah_attr *attr)
{
	struct ibv_gid_entry source;
	int err;

	if (!to_mana_context(context)->has_rdma)
		return mana_refuse(context, EOPNOTSUPP, "the Ethernet device has no addresses");
	if (!attr->is_global)
		return mana_refuse(context, EINVAL, "RoCE needs a GID, not a LID");
	err = ibv_query_gid_ex(context, attr->port_num, attr->grh.sgid_index, &source, 0);
	if (err == EINVAL || err == ENODATA)
		return mana_refuse(context, EINVAL, "port %u has no GID %u", attr->port_num,
				   attr->grh.sgid_index);
	if (err)
		return err;
	if (is_ipv4(&source.gid) != is_ipv4(&attr->grh.dgid))
		return mana_refuse(context, EINVAL, "one GID is of IPv4 and the other of IPv6");
	return 0;
}

struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	int err = check_attributes(pd->context, attr);
	struct ibv_ah *ah;

	if (err)
		return mana_fail(err);
	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return mana_fail(ENOMEM);
	mana_pd_hold(pd);
	return ah;
}

int mana_destroy_ah(struct ibv_ah *ah)
{
	mana_pd_release(ah->pd);
	free(ah);
	return 0;
}
