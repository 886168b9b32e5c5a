/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The list of a process's contexts, from which all their queues can be reached. mana-inspect reads
 * it from outside. It has no symbol to go by, so it searches the library's data for the mark.
 */
#ifndef MANA_QUEUE_REGISTRY_H
#define MANA_QUEUE_REGISTRY_H

#include "queue/context.h"

#define MANA_REGISTRY_MARK "libmana registry"

/* One build recognises another by this, so it never changes. */
struct mana_registry_label {
	char mark[24];
	const void *self; /* tells the label from a copy of its bytes */
	char version[32];
	char header_digest[72]; /* of the provider's headers: see stamp.cmake */
	uint64_t verbs_layout;
};

/* libibverbs' structures are parts of ours, and their sizes differ between its releases. */
#define MANA_VERBS_LAYOUT                                                                         \
	((uint64_t)sizeof(struct verbs_context) << 48 | (uint64_t)sizeof(struct verbs_qp) << 36 | \
	 (uint64_t)sizeof(struct verbs_cq) << 24 | sizeof(struct ibv_qp_attr) << 12 |             \
	 (sizeof(struct verbs_mr) + sizeof(struct ibv_srq) + sizeof(struct ibv_wq)))

struct mana_registry {
	struct mana_registry_label label;
	struct list_head contexts;
};

void mana_registry_add(struct mana_context *context);
void mana_registry_remove(struct mana_context *context);

#endif
