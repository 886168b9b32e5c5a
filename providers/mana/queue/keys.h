/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The context's MRs by their local keys, for the posts that must know what a key stands for. */
#ifndef MANA_QUEUE_KEYS_H
#define MANA_QUEUE_KEYS_H

#include "queue/context.h"

struct mana_mr {
	struct verbs_mr verbs;
	uint32_t pd_handle;
	uint64_t iova;
	size_t bytes;
	size_t pinned_bytes; /* whole pages; 0 for memory that is not the process's */
	uint64_t asked_iova; /* with the next, what a re-registration keeps */
	int access;
	bool opaque; /* its SGEs hold no address of this process, as with a dma-buf */
};

enum mana_key_kind {
	MANA_KEY_BAD, /* no MR of the PD covers the SGE */
	MANA_KEY_OPAQUE,
	MANA_KEY_READABLE,
};

/* Remembers some keys that are not opaque, until the next opaque MR might have taken one. */
struct mana_key_memo {
	uint64_t readable[8];
};

int mana_keys_add(struct mana_mr *mr);
void mana_keys_remove(struct mana_mr *mr);
/* Overwrites `mr` with `successor`, in the table too. Both must be there. */
void mana_keys_move(struct mana_mr *mr, const struct mana_mr *successor);
/* The worst kind among the SGEs that are not empty */
enum mana_key_kind mana_keys_judge(struct ibv_pd *pd, const struct ibv_sge *sges, uint32_t count);
/* Copies the first bytes that the SGEs name. Returns false unless all of them are readable. */
bool mana_keys_read(struct ibv_pd *pd, const struct ibv_sge *sges, uint32_t count, uint8_t *to,
		    uint32_t bytes);
/* It takes no lock if the memo has the key, or the context never had an opaque MR. */
bool mana_key_is_opaque(struct ibv_context *context, struct mana_key_memo *memo, uint32_t lkey);

#endif
