// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "ah.h"
#include "async.h"
#include "cq.h"
#include "mana.h"
#include "mr.h"
#include "pd.h"
#include "qp.h"
#include "qp_state.h"
#include "query.h"
#include "rdma/ud_abi.h"
#include "srq.h"
#include "wq.h"

DECLARE_DRV_CMD(mana_context_cmd, IB_USER_VERBS_CMD_GET_CONTEXT, empty,
		mana_ib_alloc_ucontext_resp);

static void free_context(struct ibv_context *context)
{
	mana_context_close(to_mana_context(context));
}

static const struct verbs_context_ops context_ops = {
	.alloc_dm = mana_alloc_dm,
	.alloc_mw = mana_alloc_mw,
	.alloc_parent_domain = mana_alloc_parent_domain,
	.alloc_pd = mana_alloc_pd,
	.alloc_td = mana_alloc_td,
	.async_event = mana_async_event,
	.create_ah = mana_create_ah,
	.create_cq = mana_create_cq,
	.create_cq_ex = mana_create_cq_ex,
	.create_qp = mana_create_qp,
	.create_qp_ex = mana_create_qp_ex,
	.create_rwq_ind_table = mana_create_rwq_ind_table,
	.create_srq = mana_create_srq,
	.create_wq = mana_create_wq,
	.dealloc_mw = mana_dealloc_mw,
	.dealloc_pd = mana_dealloc_pd,
	.dealloc_td = mana_dealloc_td,
	.dereg_mr = mana_dereg_mr,
	.destroy_ah = mana_destroy_ah,
	.destroy_cq = mana_destroy_cq,
	.destroy_qp = mana_destroy_qp,
	.destroy_rwq_ind_table = mana_destroy_rwq_ind_table,
	.destroy_srq = mana_destroy_srq,
	.destroy_wq = mana_destroy_wq,
	.free_context = free_context,
	.free_dm = mana_free_dm,
	.modify_qp = mana_modify_qp,
	.modify_srq = mana_modify_srq,
	.modify_wq = mana_modify_wq,
	.poll_cq = mana_poll_cq,
	.post_recv = mana_post_recv,
	.post_send = mana_post_send,
	.post_srq_recv = mana_post_srq_recv,
	.query_device_ex = mana_query_device_ex,
	.query_port = mana_query_port,
	.query_qp = mana_query_qp,
	.query_srq = mana_query_srq,
	.reg_dm_mr = mana_reg_dm_mr,
	.reg_dmabuf_mr = mana_reg_dmabuf_mr,
	.reg_mr = mana_reg_mr,
	.req_notify_cq = mana_req_notify_cq,
	.rereg_mr = mana_rereg_mr,
	.resize_cq = mana_resize_cq,
};

static bool environment_asks_for_srqs(struct ibv_context *context)
{
	const char *value = getenv("MANA_SRQ");

	if (!value || !*value || !strcmp(value, "0"))
		return false;
	if (!strcmp(value, "1"))
		return true;
	mana_log(context, "MANA_SRQ is neither 0 nor 1, so SRQs stay off");
	return false;
}

static int open_context(struct mana_context *context)
{
	/* Older kernels leave the response untouched. */
	struct mana_context_cmd_resp resp = {};
	struct mana_context_cmd cmd = {};
	void *doorbells;
	int err;

	err = ibv_cmd_get_context(&context->verbs, &cmd.ibv_cmd, sizeof(cmd), NULL, &resp.ibv_resp,
				  sizeof(resp));
	if (err)
		return mana_kernel_result(&context->verbs.context, MANA_OPEN_DEVICE, err);
	context->reports_pdn = resp.comp_mask & MANA_IB_UCNTX_ALLOC_PDN_SUPPORT;

	context->has_datagrams = resp.comp_mask & MANA_CONTEXT_HAS_UD;
	context->offers_srqs = environment_asks_for_srqs(&context->verbs.context);

	err = mana_read_limits(context);
	if (err)
		return err;

	doorbells = mmap(NULL, context->page_bytes, PROT_WRITE, MAP_SHARED,
			 context->verbs.context.cmd_fd, 0);
	if (doorbells == MAP_FAILED)
		return mana_kernel_result(&context->verbs.context, MANA_MAP_DOORBELLS, errno);
	context->doorbells = doorbells;
	return 0;
}

/* libibverbs' macro takes a member's offset from a null pointer, at which clang's UBSan stops. */
__attribute__((no_sanitize("undefined"))) static struct verbs_context *
alloc_context(struct ibv_device *device, int cmd_fd, void *private_data)
{
	struct mana_context *context;
	int err;

	context = verbs_init_and_alloc_context(device, cmd_fd, context, verbs, RDMA_DRIVER_MANA);
	if (!context)
		return NULL;
	mana_context_init(context);
	err = open_context(context);
	if (err) {
		mana_context_close(context);
		return mana_fail(err);
	}
	verbs_set_ops(&context->verbs, &context_ops);
	return &context->verbs;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs_dev)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent match_table[] = {
	VERBS_DRIVER_ID(RDMA_DRIVER_MANA),
	{},
};

static const struct verbs_device_ops mana_device_ops = {
	.name = "mana",
	.match_min_abi_version = MANA_IB_UVERBS_ABI_VERSION,
	.match_max_abi_version = MANA_IB_UVERBS_ABI_VERSION,
	.match_table = match_table,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
	.alloc_context = alloc_context,
};

bool mana_owns_context(struct ibv_context *context)
{
	return verbs_get_device(context->device)->ops == &mana_device_ops;
}

PROVIDER_DRIVER(mana, mana_device_ops);
