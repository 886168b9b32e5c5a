// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Indirection tables, and the RSS QP that gives their WQs to a port. */
#include <stdlib.h>

#include "qp.h"
#include "wq.h"

DECLARE_DRV_CMD(mana_rss_cmd, IB_USER_VERBS_EX_CMD_CREATE_QP, mana_ib_create_qp_rss,
		mana_ib_create_qp_rss_resp);

struct mana_table {
	struct ibv_rwq_ind_table ibv;
	uint32_t size;
	struct ibv_wq *wqs[1 << MANA_MAX_RSS_TABLE_LOG];
};

static struct mana_table *to_mana_table(struct ibv_rwq_ind_table *table)
{
	return container_of(table, struct mana_table, ibv);
}

/* The kernel repeats a table to fill the adapter's, but cannot take one WQ twice. */
static uint32_t log_of_period(struct ibv_wq *const *wqs, uint32_t log)
{
	while (log && !memcmp(wqs, wqs + (1U << (log - 1)), sizeof(void *) << (log - 1)))
		log--;
	return log;
}

struct ibv_rwq_ind_table *mana_create_rwq_ind_table(struct ibv_context *context,
						    struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = {};
	struct ibv_rwq_ind_table_init_attr shortest = *attr;
	struct mana_table *table;
	int err;

	if (attr->log_ind_tbl_size > MANA_MAX_RSS_TABLE_LOG || !attr->ind_tbl)
		return mana_fail(mana_refuse(context, EINVAL, "a table has 1 to %d entries",
					     1 << MANA_MAX_RSS_TABLE_LOG));
	for (uint32_t i = 0; i < 1U << attr->log_ind_tbl_size; i++)
		if (!attr->ind_tbl[i] || attr->ind_tbl[i]->context != context)
			return mana_fail(mana_refuse(context, EINVAL,
						     "entry %u is no WQ of this context", i));

	table = calloc(1, sizeof(*table));
	if (!table)
		return mana_fail(ENOMEM);
	shortest.log_ind_tbl_size = log_of_period(attr->ind_tbl, attr->log_ind_tbl_size);
	table->size = 1U << shortest.log_ind_tbl_size;
	memcpy(table->wqs, attr->ind_tbl, table->size * sizeof(void *));

	err = ibv_cmd_create_rwq_ind_table(context, &shortest, &table->ibv, &resp, sizeof(resp));
	if (err) {
		free(table);
		return mana_fail(err);
	}
	return &table->ibv;
}

int mana_destroy_rwq_ind_table(struct ibv_rwq_ind_table *table)
{
	int err = mana_destroy_result(table->context, ibv_cmd_destroy_rwq_ind_table(table));

	if (!err)
		free(to_mana_table(table));
	return err;
}

/* The kernel would find these faults only after it had consumed the rings of earlier entries. */
static int check_wqs(const struct mana_table *table)
{
	for (uint32_t i = 0; i < table->size; i++) {
		if (to_mana_wq(table->wqs[i])->binding != MANA_WQ_FRESH)
			return mana_refuse(table->ibv.context, EINVAL,
					   "a WQ serves one RSS QP, once");
		for (uint32_t earlier = 0; earlier < i; earlier++)
			if (table->wqs[earlier] == table->wqs[i])
				return mana_refuse(table->ibv.context, EINVAL,
						   "a table must repeat a list of distinct WQs");
	}
	return 0;
}

static int check_attributes(struct ibv_context *context, const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;
	const size_t key_room = sizeof(((struct mana_ib_create_qp_rss *)NULL)->rx_hash_key);

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE) ||
	    !(attr->comp_mask & IBV_QP_INIT_ATTR_RX_HASH) || !attr->rwq_ind_tbl ||
	    attr->rwq_ind_tbl->context != context)
		return mana_refuse(context, EINVAL, "RSS needs a hash and a table of this context");
	if (hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ ||
	    hash->rx_hash_key_len > key_room || (hash->rx_hash_key_len && !hash->rx_hash_key))
		return mana_refuse(context, EINVAL,
				   "the hash is Toeplitz, with a key of 0 to %zu bytes", key_room);
	if (attr->cap.max_recv_wr || attr->cap.max_recv_sge || attr->recv_cq ||
	    (attr->cap.max_send_wr && !attr->send_cq))
		return mana_refuse(context, EINVAL, "an RSS QP has no queues of its own");
	return check_wqs(to_mana_table(attr->rwq_ind_tbl));
}

int mana_rss_qp_create(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;
	struct ibv_context *context = qp->pd->context;
	struct mana_rss_cmd_resp resp = {};
	struct mana_rss_cmd cmd = {};
	struct mana_table *table;
	int err;

	err = check_attributes(context, attr);
	if (!err)
		err = mana_pd_port(qp->pd, &qp->port);
	if (err)
		return err;

	cmd.rx_hash_fields_mask = hash->rx_hash_fields_mask;
	cmd.rx_hash_function = MANA_IB_RX_HASH_FUNC_TOEPLITZ;
	cmd.rx_hash_key_len = hash->rx_hash_key_len;
	if (hash->rx_hash_key_len)
		memcpy(cmd.rx_hash_key, hash->rx_hash_key, hash->rx_hash_key_len);
	cmd.port = qp->port;
	err = ibv_cmd_create_qp_ex2(context, &qp->verbs, attr, &cmd.ibv_cmd, sizeof(cmd),
				    &resp.ibv_resp, sizeof(resp), NULL);
	if (err)
		return mana_refuse(
			context, err,
			"the kernel refused the RSS QP: a port has one, and its PD needs a raw send QP first");

	qp->cap = (struct ibv_qp_cap){};
	qp->table = attr->rwq_ind_tbl;
	table = to_mana_table(qp->table);
	for (uint32_t i = 0; i < table->size; i++)
		mana_wq_bind(to_mana_wq(table->wqs[i]), resp.entries[i].wqid, resp.entries[i].cqid);
	return 0;
}

int mana_rss_qp_destroy(struct mana_qp *qp)
{
	struct mana_table *table = to_mana_table(qp->table);
	int err;

	for (uint32_t i = 0; i < table->size; i++)
		mana_wq_begin_unbind(to_mana_wq(table->wqs[i]));
	err = mana_qp_destroy_in_kernel(qp);
	for (uint32_t i = 0; i < table->size; i++)
		mana_wq_end_unbind(to_mana_wq(table->wqs[i]), !err);
	return err;
}
