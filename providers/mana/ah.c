// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "ah.h"
#include "queue/domain.h"
#include "queue/path.h"
#include "rdma/address.h"

static int find_address(struct ibv_context *context, struct ibv_ah_attr *attr,
			struct rdma_address *address)
{
	struct ibv_gid_entry source;
	int err;

	if (!to_mana_context(context)->has_rdma)
		return mana_refuse(context, EOPNOTSUPP,
				   "the Ethernet device has no address handles: open mana_N");
	if (!attr->is_global)
		return mana_refuse_path(context, EINVAL, "ibv_create_ah", attr);
	err = ibv_query_gid_ex(context, attr->port_num, attr->grh.sgid_index, &source, 0);
	if (err && err != EINVAL && err != ENODATA)
		return mana_kernel_result(context, MANA_QUERY_GID, err);
	if (err || mana_gid_is_ipv4(&source.gid) != mana_gid_is_ipv4(&attr->grh.dgid))
		return mana_refuse_path(context, EINVAL, "ibv_create_ah", attr);
	/* With no UD nothing is ever sent there, so the peer need not answer. */
	if (!to_mana_context(context)->has_datagrams)
		return 0;
	return mana_resolve_address(context, attr, &source.gid, address);
}

struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct rdma_address address = {};
	int err = find_address(pd->context, attr, &address);
	struct mana_ah *ah;

	if (err)
		return mana_fail(err);
	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return mana_fail(ENOMEM);
	ah->address = address;
	mana_pd_hold(pd);
	return &ah->ibv;
}

int mana_destroy_ah(struct ibv_ah *ah)
{
	mana_pd_release(ah->pd);
	free(ah);
	return 0;
}
