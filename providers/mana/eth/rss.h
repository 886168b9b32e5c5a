/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Indirection tables, and the RSS QP that gives their WQs to a port. */
#ifndef MANA_ETH_RSS_H
#define MANA_ETH_RSS_H

#include "eth/formats.h"
#include "eth/wq.h"
#include "queue/qp.h"

#define MANA_RSS_ATTRIBUTES (IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)

struct mana_table {
	struct ibv_rwq_ind_table ibv;
	atomic_uint qps;
	uint32_t size;
	struct mana_wq *wqs[1 << MANA_MAX_RSS_TABLE_LOG];
};

static inline struct mana_table *to_mana_table(struct ibv_rwq_ind_table *table)
{
	return container_of(table, struct mana_table, ibv);
}

int mana_table_create(struct ibv_context *context, const struct ibv_rwq_ind_table_init_attr *attr,
		      struct mana_table **created);
int mana_table_destroy(struct mana_table *table);

int mana_rss_qp_create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created);
/* mana_qp_free() follows. */
int mana_rss_qp_destroy(struct mana_qp *qp);

#endif
