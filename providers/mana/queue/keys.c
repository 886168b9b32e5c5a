// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ccan/array_size.h>

#include "queue/keys.h"
#include "queue/sge.h"

int mana_keys_add(struct mana_mr *mr)
{
	struct mana_context *context = to_mana_context(mr->verbs.ibv_mr.context);
	int err;

	pthread_mutex_lock(&context->mutex);
	err = mana_id_map_reserve(&context->keys, &context->keys_lock);
	if (!err) {
		mana_lock(&context->keys_lock);
		mana_id_map_put(&context->keys, mr->verbs.ibv_mr.lkey, mr);
		if (mr->opaque)
			atomic_fetch_add(&context->opaque_registrations, 1);
		mana_unlock(&context->keys_lock);
		atomic_fetch_add(&context->pinned_for_mrs, mr->pinned_bytes);
	}
	pthread_mutex_unlock(&context->mutex);
	return err;
}

void mana_keys_remove(struct mana_mr *mr)
{
	struct mana_context *context = to_mana_context(mr->verbs.ibv_mr.context);

	atomic_fetch_sub(&context->pinned_for_mrs, mr->pinned_bytes);
	pthread_mutex_lock(&context->mutex);
	mana_lock(&context->keys_lock);
	mana_id_map_remove(&context->keys, mr->verbs.ibv_mr.lkey, mr);
	mana_unlock(&context->keys_lock);
	pthread_mutex_unlock(&context->mutex);
}

void mana_keys_move(struct mana_mr *mr, const struct mana_mr *successor)
{
	struct mana_context *context = to_mana_context(mr->verbs.ibv_mr.context);

	atomic_fetch_sub(&context->pinned_for_mrs, mr->pinned_bytes);
	pthread_mutex_lock(&context->mutex);
	mana_lock(&context->keys_lock);
	mana_id_map_remove(&context->keys, mr->verbs.ibv_mr.lkey, mr);
	*mr = *successor;
	mana_id_map_put(&context->keys, mr->verbs.ibv_mr.lkey, mr);
	mana_unlock(&context->keys_lock);
	pthread_mutex_unlock(&context->mutex);
}

/* A parent domain has the handle of its PD. */
static enum mana_key_kind judge(const struct mana_mr *mr, const struct ibv_pd *pd,
				const struct ibv_sge *sge)
{
	if (!mr || mr->pd_handle != pd->handle || sge->length > mr->bytes ||
	    sge->addr - mr->iova > mr->bytes - sge->length)
		return MANA_KEY_BAD;
	return mr->opaque ? MANA_KEY_OPAQUE : MANA_KEY_READABLE;
}

enum mana_key_kind mana_keys_judge(struct ibv_pd *pd, const struct ibv_sge *sges, uint32_t count)
{
	struct mana_context *context = to_mana_context(pd->context);
	enum mana_key_kind worst = MANA_KEY_READABLE;

	mana_lock(&context->keys_lock);
	for (const struct ibv_sge *sge = sges; sge != sges + count; sge++)
		if (sge->length)
			worst = min(worst,
				    judge(mana_id_map_find(&context->keys, sge->lkey), pd, sge));
	mana_unlock(&context->keys_lock);
	return worst;
}

/* The lock keeps each MR registered, and so its memory there, for the time of the copy. */
bool mana_keys_read(struct ibv_pd *pd, const struct ibv_sge *sges, uint32_t count, uint8_t *to,
		    uint32_t bytes)
{
	struct mana_context *context = to_mana_context(pd->context);

	mana_lock(&context->keys_lock);
	for (const struct ibv_sge *sge = sges; bytes && sge != sges + count; sge++) {
		uint32_t part = min(sge->length, bytes);

		if (!part)
			continue;
		if (judge(mana_id_map_find(&context->keys, sge->lkey), pd, sge) !=
		    MANA_KEY_READABLE)
			break;
		memcpy(to, mana_sge_data(sge), part);
		to += part;
		bytes -= part;
	}
	mana_unlock(&context->keys_lock);
	return !bytes;
}

bool mana_key_is_opaque(struct ibv_context *ibv_context, struct mana_key_memo *memo, uint32_t lkey)
{
	struct mana_context *context = to_mana_context(ibv_context);
	uint64_t registrations = load_relaxed(&context->opaque_registrations);
	/* Keys may differ in either of their two low bytes alone. */
	uint64_t *note = &memo->readable[(lkey ^ lkey >> 8) % ARRAY_SIZE(memo->readable)];
	const struct mana_mr *mr;
	bool opaque;

	if (!registrations || *note == (registrations << 32 | lkey))
		return false;
	mana_lock(&context->keys_lock);
	mr = mana_id_map_find(&context->keys, lkey);
	opaque = mr && mr->opaque;
	mana_unlock(&context->keys_lock);
	if (!opaque)
		*note = registrations << 32 | lkey;
	return opaque;
}
