// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>

#include "eth/port.h"
#include "eth/rss.h"

DECLARE_DRV_CMD(mana_rss_cmd, IB_USER_VERBS_EX_CMD_CREATE_QP, mana_ib_create_qp_rss,
		mana_ib_create_qp_rss_resp);

/* It has no queues of its own, and no states. */
struct rss_qp {
	struct mana_qp base;
	struct mana_table *table;
};

/* The kernel repeats a table to fill the adapter's, but cannot take one WQ twice. */
static uint32_t log_of_period(struct ibv_wq *const *wqs, uint32_t log)
{
	while (log && !memcmp(wqs, wqs + (1U << (log - 1)), sizeof(void *) << (log - 1)))
		log--;
	return log;
}

int mana_table_create(struct ibv_context *context, const struct ibv_rwq_ind_table_init_attr *attr,
		      struct mana_table **created)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = {};
	struct ibv_rwq_ind_table_init_attr shortest = *attr;
	struct mana_table *table = calloc(1, sizeof(*table));
	int err;

	if (!table)
		return ENOMEM;
	shortest.log_ind_tbl_size = log_of_period(attr->ind_tbl, attr->log_ind_tbl_size);
	err = ibv_cmd_create_rwq_ind_table(context, &shortest, &table->ibv, &resp, sizeof(resp));
	if (err) {
		free(table);
		return mana_kernel_result(context, MANA_CREATE_TABLE, err);
	}
	table->size = 1U << shortest.log_ind_tbl_size;
	for (uint32_t i = 0; i < table->size; i++) {
		table->wqs[i] = to_mana_wq(attr->ind_tbl[i]);
		atomic_fetch_add(&table->wqs[i]->table_entries, 1);
	}
	*created = table;
	return 0;
}

int mana_table_destroy(struct mana_table *table)
{
	struct ibv_context *context = table->ibv.context;
	int err;

	/* The kernel checks this too, but not once the device is gone. */
	if (atomic_load(&table->qps))
		return mana_refuse(context, EBUSY,
				   "an RSS QP still uses the table: destroy that first");
	err = mana_destroy_result(context, MANA_DESTROY_TABLE,
				  ibv_cmd_destroy_rwq_ind_table(&table->ibv));
	if (err)
		return err;
	for (uint32_t i = 0; i < table->size; i++)
		atomic_fetch_sub(&table->wqs[i]->table_entries, 1);
	free(table);
	return 0;
}

/* The kernel would find these faults only after it had consumed the rings of earlier entries. */
static int check_wqs(const struct mana_table *table)
{
	for (uint32_t i = 0; i < table->size; i++) {
		if (table->wqs[i]->binding != MANA_WQ_FRESH)
			return mana_refuse(table->ibv.context, EINVAL,
					   "a WQ serves one RSS QP, once: create new WQs and CQs");
		for (uint32_t earlier = 0; earlier < i; earlier++)
			if (table->wqs[earlier] == table->wqs[i])
				return mana_refuse(
					table->ibv.context, EINVAL,
					"an indirection table must repeat a list of distinct WQs");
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
				   "an RSS hash must be Toeplitz, with a key of 0 to %zu bytes",
				   key_room);
	if (attr->cap.max_recv_wr || attr->cap.max_recv_sge || attr->recv_cq ||
	    (attr->cap.max_send_wr && !attr->send_cq))
		return mana_refuse(
			context, EINVAL,
			"an RSS QP has no queues of its own: leave its caps 0, and recv_cq NULL");
	return check_wqs(to_mana_table(attr->rwq_ind_tbl));
}

static int create_in_kernel(struct rss_qp *qp, const struct ibv_qp_init_attr_ex *attr, uint8_t port)
{
	struct ibv_qp_init_attr_ex for_kernel = mana_qp_attr_for_kernel(attr);
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;
	struct mana_rss_cmd_resp resp = {};
	struct mana_rss_cmd cmd = {};
	int err;

	for_kernel.comp_mask |= MANA_RSS_ATTRIBUTES;
	for_kernel.rwq_ind_tbl = attr->rwq_ind_tbl;
	cmd.rx_hash_fields_mask = hash->rx_hash_fields_mask;
	cmd.rx_hash_function = MANA_IB_RX_HASH_FUNC_TOEPLITZ;
	cmd.rx_hash_key_len = hash->rx_hash_key_len;
	if (hash->rx_hash_key_len)
		memcpy(cmd.rx_hash_key, hash->rx_hash_key, hash->rx_hash_key_len);
	cmd.port = port;
	err = ibv_cmd_create_qp_ex2(attr->pd->context, &qp->base.verbs, &for_kernel, &cmd.ibv_cmd,
				    sizeof(cmd), &resp.ibv_resp, sizeof(resp), NULL);
	if (err)
		return mana_kernel_result(attr->pd->context, MANA_CREATE_RSS_QP, err);

	for (uint32_t i = 0; i < qp->table->size; i++)
		mana_wq_bind(qp->table->wqs[i], resp.entries[i].wqid, resp.entries[i].cqid);
	return 0;
}

int mana_rss_qp_destroy(struct mana_qp *qp)
{
	struct mana_table *table = container_of(qp, struct rss_qp, base)->table;
	int err;

	for (uint32_t i = 0; i < table->size; i++)
		mana_wq_begin_unbind(table->wqs[i]);
	err = mana_qp_destroy_in_kernel(qp);
	for (uint32_t i = 0; i < table->size; i++)
		mana_wq_end_unbind(table->wqs[i], !err);
	if (!err)
		atomic_fetch_sub(&table->qps, 1);
	return err;
}

static int refuse_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	if (bad_wr)
		*bad_wr = wr;
	return mana_refuse(qp->context, EINVAL, "an RSS QP cannot send: use a raw QP");
}

static int refuse_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (bad_wr)
		*bad_wr = wr;
	return mana_refuse(qp->context, EINVAL,
			   "an RSS QP receives through its WQs: use ibv_post_wq_recv");
}

static const struct mana_qp_ops rss_qp_ops = {
	.post_send = refuse_send,
	.post_recv = refuse_recv,
	.destroy = mana_rss_qp_destroy,
	.free = mana_qp_free,
};

int mana_rss_qp_create(const struct ibv_qp_init_attr_ex *attr, struct mana_qp **created)
{
	int err = check_attributes(attr->pd->context, attr);
	struct rss_qp *qp;
	uint8_t port;

	if (!err)
		err = mana_pd_port(attr->pd, &port);
	if (err)
		return err;
	qp = mana_qp_alloc(sizeof(*qp), &rss_qp_ops, attr);
	if (!qp)
		return ENOMEM;
	qp->base.cap = (struct ibv_qp_cap){};
	qp->table = to_mana_table(attr->rwq_ind_tbl);
	err = create_in_kernel(qp, attr, port);
	if (err) {
		mana_qp_free(&qp->base);
		return err;
	}
	atomic_fetch_add(&qp->table->qps, 1);
	*created = &qp->base;
	return 0;
}
