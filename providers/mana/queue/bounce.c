// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/bounce.h"

int mana_bounce_init(struct mana_bounce *bounce, struct ibv_pd *pd, uint32_t slots,
		     uint32_t slot_bytes)
{
	struct mana_buf *buf = &bounce->buf;
	struct ib_uverbs_reg_mr_resp resp = {};
	struct ibv_reg_mr cmd = {};
	int err;

	err = mana_buf_alloc(buf, to_mana_context(pd->context), NULL, pd, MANA_RESOURCE_BOUNCE,
			     (size_t)slots * slot_bytes);
	if (err)
		return err;

	/* The adapter only reads, but a read-only pin could be left on a page that we then copy. */
	err = ibv_cmd_reg_mr(pd, buf->address, buf->bytes, (uintptr_t)buf->address,
			     IBV_ACCESS_LOCAL_WRITE, &bounce->mr, &cmd, sizeof(cmd), &resp,
			     sizeof(resp));
	if (err) {
		mana_buf_free(buf);
		return mana_pinning_result(pd->context, MANA_REG_BOUNCE, buf->bytes, err);
	}
	bounce->slot_bytes = slot_bytes;
	return 0;
}

int mana_bounce_free(struct mana_bounce *bounce)
{
	int err;

	if (!bounce->buf.address)
		return 0;
	err = mana_destroy_result(bounce->mr.ibv_mr.context, MANA_DEREG_BOUNCE,
				  ibv_cmd_dereg_mr(&bounce->mr));
	if (!err)
		mana_buf_free(&bounce->buf);
	return err;
}
