/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A raw QP receives through a WQ behind an RSS QP of one entry, which the program never sees. */
#ifndef MANA_ETH_RECEIVER_H
#define MANA_ETH_RECEIVER_H

#include "eth/rss.h"

struct mana_receiver {
	struct mana_wq *wq;
	struct mana_table *table;
	struct mana_qp *rss_qp;
};

/* Each can be called again after a failure. */

/* From here on receives can be posted, if the QP has a CQ and a queue for them. */
int mana_receiver_prepare(struct mana_receiver *receiver, const struct mana_qp *qp);
int mana_receiver_start(struct mana_receiver *receiver, struct ibv_pd *pd);
int mana_receiver_stop(struct mana_receiver *receiver, enum ibv_wq_state state);
int mana_receiver_free(struct mana_receiver *receiver);

#endif
