// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "pd.h"
#include "queue/domain.h"

DECLARE_DRV_CMD(mana_pd_cmd, IB_USER_VERBS_CMD_ALLOC_PD, mana_ib_alloc_pd, mana_ib_alloc_pd_resp);

struct ibv_pd *mana_alloc_pd_with(struct ibv_context *context, uint32_t kernel_flags)
{
	bool extended = to_mana_context(context)->reports_pdn;
	struct mana_pd_cmd_resp resp = {};
	struct mana_pd_cmd cmd = {};
	struct mana_pd *pd;
	int err;

	/* An older kernel would ignore the flags and seem to grant them. */
	if (kernel_flags && !extended)
		return mana_fail(mana_refuse(
			context, EOPNOTSUPP,
			"this kernel has no short PD numbers: leave out MANADV_PD_FLAGS_SHORT_PDN"));

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return mana_fail(ENOMEM);
	cmd.comp_mask = kernel_flags;
	err = ibv_cmd_alloc_pd(context, &pd->ibv, &cmd.ibv_cmd,
			       extended ? sizeof(cmd) : sizeof(cmd.ibv_cmd), &resp.ibv_resp,
			       extended ? sizeof(resp) : sizeof(resp.ibv_resp));
	if (err) {
		free(pd);
		return mana_fail(mana_kernel_result(context, MANA_ALLOC_PD, err));
	}
	pd->number = resp.pdn;
	pd->users = 1;
	mana_context_hold(context);
	return &pd->ibv;
}

struct ibv_pd *mana_alloc_pd(struct ibv_context *context)
{
	return mana_alloc_pd_with(context, 0);
}

static int check_parent_domain(struct ibv_context *context,
			       const struct ibv_parent_domain_init_attr *attr)
{
	if (!attr->pd || attr->pd->context != context || (attr->td && attr->td->context != context))
		return mana_refuse(context, EINVAL, "a parent domain needs a PD of its context");
	if (!check_comp_mask(attr->comp_mask, IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
						      IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		return mana_refuse(
			context, EINVAL,
			"a parent domain's comp_mask takes only ALLOCATORS and PD_CONTEXT, not %#x",
			attr->comp_mask);
	if ((attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) &&
	    !attr->alloc != !attr->free)
		return mana_refuse(context, EINVAL,
				   "a parent domain's alloc and free must be given together");
	return 0;
}

struct ibv_pd *mana_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr)
{
	int err = check_parent_domain(context, attr);
	struct mana_pd *domain;

	if (err)
		return mana_fail(err);
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return mana_fail(ENOMEM);

	ibv_initialize_parent_domain(&domain->ibv, attr->pd);
	domain->number = to_mana_pd(attr->pd)->number;
	domain->users = 1;
	domain->parent.pd = attr->pd;
	domain->parent.td = attr->td;
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) {
		domain->parent.alloc = attr->alloc;
		domain->parent.free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		domain->parent.pd_context = attr->pd_context;

	mana_pd_hold(attr->pd);
	if (attr->td)
		atomic_fetch_add(&to_mana_td(attr->td)->users, 1);
	return &domain->ibv;
}

/*
 * As with stock, a parent domain can be freed while in use: a garbage collector may do that first.
 * Its memory then stays for the objects in it, and its allocator is not called again.
 */
int mana_dealloc_pd(struct ibv_pd *ibv_pd)
{
	struct mana_pd *pd = to_mana_pd(ibv_pd);

	if (!pd->parent.pd) {
		int err;

		/* The kernel knows no parent domains, and nothing once the device is gone. */
		if (atomic_load(&pd->users) > 1)
			return mana_refuse(
				ibv_pd->context, EBUSY,
				"the domain is still in use: destroy its QPs, WQs, SRQs, MRs, windows, address handles and parent domains first");
		err = mana_destroy_result(ibv_pd->context, MANA_DEALLOC_PD,
					  ibv_cmd_dealloc_pd(ibv_pd));
		if (err)
			return err;
	}
	atomic_store(&pd->freed, true);
	mana_pd_release(ibv_pd);
	return 0;
}

struct ibv_td *mana_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct mana_td *td;

	if (attr->comp_mask)
		return mana_fail(mana_refuse(context, EINVAL,
					     "a thread domain's comp_mask is 0, not %#x",
					     attr->comp_mask));
	td = calloc(1, sizeof(*td));
	if (!td)
		return mana_fail(ENOMEM);
	td->ibv.context = context;
	mana_context_hold(context);
	return &td->ibv;
}

int mana_dealloc_td(struct ibv_td *ibv_td)
{
	struct mana_td *td = to_mana_td(ibv_td);

	if (atomic_load(&td->users))
		return mana_refuse(ibv_td->context, EBUSY,
				   "a parent domain still uses the thread domain: free that first");
	mana_context_release(ibv_td->context);
	free(td);
	return 0;
}
