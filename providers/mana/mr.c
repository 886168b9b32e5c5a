// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions, memory windows and device memory. */
#include <stdlib.h>

#include "mana.h"

struct mana_mr {
	struct verbs_mr verbs;
	bool opaque; /* its SGEs hold no address of this process */
	struct list_node opaque_link;
};

/* These two are how a kernel says that it lacks an ioctl method. */
static int unsupported_if_unknown(int err)
{
	return err == EPROTONOSUPPORT || err == ENOTTY ? EOPNOTSUPP : err;
}

static struct ibv_mr *finish_registration(struct ibv_pd *pd, struct mana_mr *mr, int err,
					  bool opaque)
{
	struct mana_context *context = to_mana_context(pd->context);

	if (err) {
		free(mr);
		return mana_fail(unsupported_if_unknown(err));
	}
	mana_pd_hold(pd);
	mr->opaque = opaque;
	if (opaque) {
		pthread_mutex_lock(&context->mutex);
		list_add(&context->opaque_mrs, &mr->opaque_link);
		atomic_fetch_add(&context->opaque_mr_count, 1);
		pthread_mutex_unlock(&context->mutex);
	}
	return &mr->verbs.ibv_mr;
}

struct ibv_mr *mana_reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			   int access)
{
	struct mana_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp = {};
	struct ibv_reg_mr cmd = {};
	int err;

	if (!mr)
		return mana_fail(ENOMEM);
	err = ibv_cmd_reg_mr(pd, address, length, iova, access, &mr->verbs, &cmd, sizeof(cmd),
			     &resp, sizeof(resp));
	return finish_registration(pd, mr, err,
				   iova != (uintptr_t)address || (access & IBV_ACCESS_ZERO_BASED));
}

struct ibv_mr *mana_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access)
{
	struct mana_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return mana_fail(ENOMEM);
	err = ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, &mr->verbs, NULL);
	return finish_registration(pd, mr, err, true);
}

struct ibv_mr *mana_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned int access)
{
	struct mana_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return mana_fail(ENOMEM);
	err = ibv_cmd_reg_dm_mr(pd, container_of(dm, struct verbs_dm, dm), offset, length, access,
				&mr->verbs, NULL);
	return finish_registration(pd, mr, err, true);
}

int mana_dereg_mr(struct verbs_mr *verbs_mr)
{
	struct mana_mr *mr = container_of(verbs_mr, struct mana_mr, verbs);
	struct ibv_pd *pd = verbs_mr->ibv_mr.pd;
	struct mana_context *context = to_mana_context(pd->context);
	int err = mana_destroy_result(pd->context, ibv_cmd_dereg_mr(verbs_mr));

	if (err)
		return err;
	if (mr->opaque) {
		pthread_mutex_lock(&context->mutex);
		list_del(&mr->opaque_link);
		atomic_fetch_sub(&context->opaque_mr_count, 1);
		pthread_mutex_unlock(&context->mutex);
	}
	mana_pd_release(pd);
	free(mr);
	return 0;
}

bool mana_key_is_opaque(struct ibv_context *ibv_context, uint32_t lkey)
{
	struct mana_context *context = to_mana_context(ibv_context);
	bool found = false;
	struct mana_mr *mr;

	if (!load_relaxed(&context->opaque_mr_count))
		return false;
	pthread_mutex_lock(&context->mutex);
	list_for_each(&context->opaque_mrs, mr, opaque_link)
		found |= mr->verbs.ibv_mr.lkey == lkey;
	pthread_mutex_unlock(&context->mutex);
	return found;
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
		return mana_fail(unsupported_if_unknown(err));
	}
	mana_pd_hold(pd);
	return mw;
}

int mana_dealloc_mw(struct ibv_mw *mw)
{
	int err = mana_destroy_result(mw->context, ibv_cmd_dealloc_mw(mw));

	if (err)
		return err;
	mana_pd_release(mw->pd);
	free(mw);
	return 0;
}

static int refuse_copy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *host, size_t length)
{
	return mana_refuse(dm->context, EOPNOTSUPP, "the kernel cannot map device memory");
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
		return mana_fail(unsupported_if_unknown(err));
	}
	dm->dm.memcpy_to_dm = refuse_copy_to_dm;
	dm->dm.memcpy_from_dm = refuse_copy_from_dm;
	return &dm->dm;
}

int mana_free_dm(struct ibv_dm *ibv_dm)
{
	struct verbs_dm *dm = container_of(ibv_dm, struct verbs_dm, dm);
	int err = mana_destroy_result(ibv_dm->context, ibv_cmd_free_dm(dm));

	if (!err)
		free(dm);
	return err;
}
