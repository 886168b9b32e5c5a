// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <util/util.h>

#include "mr.h"
#include "queue/domain.h"
#include "queue/keys.h"

/* These two are how a kernel says that it lacks an ioctl method. */
static int unsupported_if_unknown(int err)
{
	return err == EPROTONOSUPPORT || err == ENOTTY ? EOPNOTSUPP : err;
}

/*
 * Programs ask for the atomic right out of habit, and some kernels refuse it. With no atomics it
 * grants nothing. Without LOCAL_WRITE it is an error in any case, which is left to the kernel.
 */
static int access_for_kernel(int access)
{
	return access & IBV_ACCESS_LOCAL_WRITE ? access & ~IBV_ACCESS_REMOTE_ATOMIC : access;
}

static struct mana_mr *alloc_mr(struct ibv_pd *pd, uint64_t iova, size_t bytes, bool opaque)
{
	struct mana_mr *mr = malloc(sizeof(*mr));

	if (mr)
		*mr = (struct mana_mr){
			.pd_handle = pd->handle, .iova = iova, .bytes = bytes, .opaque = opaque
		};
	return mr;
}

/* `err` is the kernel's answer. */
static struct ibv_mr *finish_registration(struct ibv_pd *pd, struct mana_mr *mr,
					  enum mana_command command, int err)
{
	err = mana_pinning_result(pd->context, command, mr->pinned_bytes,
				  unsupported_if_unknown(err));
	if (!err) {
		err = mana_keys_add(mr);
		/* If even this fails, the pages stay pinned until the context closes. */
		if (err)
			ibv_cmd_dereg_mr(&mr->verbs);
	}
	if (err) {
		free(mr);
		return mana_fail(err);
	}
	mana_pd_hold(pd);
	return &mr->verbs.ibv_mr;
}

struct ibv_mr *mana_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access)
{
	size_t page_bytes = to_mana_context(pd->context)->page_bytes;
	uint64_t start = access & IBV_ACCESS_ZERO_BASED ? 0 : iova;
	struct mana_mr *mr = alloc_mr(pd, start, length, start != (uintptr_t)address);
	struct ib_uverbs_reg_mr_resp resp = {};
	struct ibv_reg_mr cmd = {};

	if (!mr)
		return mana_fail(ENOMEM);
	mr->pinned_bytes = align((uintptr_t)address % page_bytes + length, page_bytes);
	mr->asked_iova = iova;
	mr->access = access;
	return finish_registration(pd, mr, MANA_REG_MR,
				   ibv_cmd_reg_mr(pd, address, length, iova,
						  access_for_kernel(access), &mr->verbs, &cmd,
						  sizeof(cmd), &resp, sizeof(resp)));
}

struct ibv_mr *mana_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access)
{
	struct mana_mr *mr = alloc_mr(pd, iova, length, true);

	if (!mr)
		return mana_fail(ENOMEM);
	return finish_registration(pd, mr, MANA_REG_DMABUF_MR,
				   ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd,
							 access_for_kernel(access), &mr->verbs,
							 NULL));
}

struct ibv_mr *mana_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access)
{
	struct mana_mr *mr = alloc_mr(pd, 0, length, true);

	if (!mr)
		return mana_fail(ENOMEM);
	return finish_registration(pd, mr, MANA_REG_DM_MR,
				   ibv_cmd_reg_dm_mr(pd, container_of(dm, struct verbs_dm, dm),
						     offset, length, access_for_kernel(access),
						     &mr->verbs, NULL));
}

int mana_dereg_mr(struct verbs_mr *verbs_mr)
{
	struct mana_mr *mr = container_of(verbs_mr, struct mana_mr, verbs);
	struct ibv_pd *pd = verbs_mr->ibv_mr.pd;
	int err = mana_destroy_result(pd->context, MANA_DEREG_MR, ibv_cmd_dereg_mr(verbs_mr));

	if (err)
		return err;
	mana_keys_remove(mr);
	mana_pd_release(pd);
	free(mr);
	return 0;
}

/*
 * The kernel has no such command, but the verb lets the keys change. The new MR comes first, so
 * that a failure leaves the old one as it was.
 */
int mana_rereg_mr(struct verbs_mr *verbs_mr, int flags, struct ibv_pd *pd, void *address,
		  size_t length, int access)
{
	struct mana_mr *mr = container_of(verbs_mr, struct mana_mr, verbs);
	const struct ibv_mr old = verbs_mr->ibv_mr;
	bool moves = flags & IBV_REREG_MR_CHANGE_TRANSLATION;
	struct mana_mr *successor;
	struct ibv_mr *made;
	int err;

	if (mr->opaque && !old.addr)
		return mana_refuse(
			old.context, EOPNOTSUPP,
			"an MR of device memory cannot be registered again: deregister it, and make a new one");
	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = old.pd;
	if (!pd || pd->context != old.context)
		return mana_refuse(old.context, EINVAL, "an MR needs a PD of its context");
	if (!moves) {
		address = old.addr;
		length = old.length;
	}
	made = mana_reg_mr(pd, address, length, moves ? (uintptr_t)address : mr->asked_iova,
			   flags & IBV_REREG_MR_CHANGE_ACCESS ? access : mr->access);
	if (!made)
		return errno;
	/* libibverbs fills these in for the MRs that it asked for. */
	made->pd = pd;
	made->addr = address;
	made->length = length;
	successor = container_of(made, struct mana_mr, verbs.ibv_mr);

	err = mana_destroy_result(old.context, MANA_DEREG_MR, ibv_cmd_dereg_mr(verbs_mr));
	if (err) {
		mana_dereg_mr(&successor->verbs);
		return mana_result(err);
	}
	mana_keys_move(mr, successor);
	free(successor);
	mana_pd_release(old.pd);
	return 0;
}

struct ibv_mw *mana_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp = {};
	struct ibv_alloc_mw cmd = {};
	int err;

	if (!mw)
		return mana_fail(ENOMEM);
	err = ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		free(mw);
		return mana_fail(mana_kernel_result(pd->context, MANA_ALLOC_MW,
						    unsupported_if_unknown(err)));
	}
	mana_pd_hold(pd);
	return mw;
}

int mana_dealloc_mw(struct ibv_mw *mw)
{
	int err = mana_destroy_result(mw->context, MANA_DEALLOC_MW, ibv_cmd_dealloc_mw(mw));

	if (err)
		return err;
	mana_pd_release(mw->pd);
	free(mw);
	return 0;
}

static int refuse_copy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *host, size_t length)
{
	return mana_refuse(dm->context, EOPNOTSUPP,
			   "the kernel cannot map device memory: reach it by RDMA, through an MR");
}

static int refuse_copy_from_dm(void *host, struct ibv_dm *dm, uint64_t offset, size_t length)
{
	return refuse_copy_to_dm(dm, offset, host, length);
}

struct ibv_dm *mana_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	struct verbs_dm *dm = calloc(1, sizeof(*dm));
	int err;

	if (!dm)
		return mana_fail(ENOMEM);
	err = ibv_cmd_alloc_dm(context, attr, dm, NULL);
	if (err) {
		free(dm);
		return mana_fail(
			mana_kernel_result(context, MANA_ALLOC_DM, unsupported_if_unknown(err)));
	}
	mana_context_hold(context);
	dm->dm.memcpy_to_dm = refuse_copy_to_dm;
	dm->dm.memcpy_from_dm = refuse_copy_from_dm;
	return &dm->dm;
}

int mana_free_dm(struct ibv_dm *ibv_dm)
{
	struct verbs_dm *dm = container_of(ibv_dm, struct verbs_dm, dm);
	int err = mana_destroy_result(ibv_dm->context, MANA_FREE_DM, ibv_cmd_free_dm(dm));

	if (err)
		return err;
	mana_context_release(ibv_dm->context);
	free(dm);
	return 0;
}
