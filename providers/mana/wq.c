// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wq.h"
#include "cq.h"
#include "eth/rss.h"

static int check_attributes(struct ibv_context *context, const struct ibv_wq_init_attr *attr)
{
	uint32_t most = to_mana_context(context)->limits.requests;

	if (attr->wq_type != IBV_WQT_RQ ||
	    !check_comp_mask(attr->comp_mask, IBV_WQ_INIT_ATTR_FLAGS))
		return mana_refuse(context, EINVAL,
				   "a WQ's type is IBV_WQT_RQ, and its comp_mask takes only FLAGS");
	/* The adapter strips VLAN tags whether asked or not. */
	if (attr->comp_mask && !check_comp_mask(attr->create_flags, IBV_WQ_FLAGS_CVLAN_STRIPPING))
		return mana_refuse(context, EOPNOTSUPP,
				   "a WQ's flags take only CVLAN_STRIPPING, not %#x",
				   attr->create_flags);
	if (!attr->pd || attr->pd->context != context || !attr->cq || attr->cq->context != context)
		return mana_refuse(context, EINVAL, "a WQ needs a PD and a CQ of its context");
	if (attr->max_wr > most || attr->max_sge > GDMA_MAX_RECV_SGES)
		return mana_refuse(context, EINVAL, "a WQ holds at most %u requests of %d SGEs",
				   most, GDMA_MAX_RECV_SGES);
	return mana_check_ethernet_cq(attr->cq);
}

struct ibv_wq *mana_create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	int err = check_attributes(context, attr);
	struct mana_wq *wq;

	if (!err)
		err = mana_wq_create(attr, &wq);
	if (err)
		return mana_fail(err);
	attr->max_sge = wq->rq.queue.max_sges;
	return &wq->ibv;
}

int mana_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	uint32_t mask = attr->attr_mask;

	if (!check_comp_mask(mask, IBV_WQ_ATTR_RESERVED - 1) ||
	    ((mask & IBV_WQ_ATTR_CURR_STATE) && attr->curr_wq_state != wq->state) ||
	    ((mask & IBV_WQ_ATTR_STATE) && (unsigned int)attr->wq_state > IBV_WQS_ERR))
		return mana_refuse(
			wq->context, EINVAL,
			"ibv_modify_wq has an unknown mask bit or state, or a curr_wq_state that is not the WQ's");
	if ((mask & IBV_WQ_ATTR_FLAGS) &&
	    ((attr->flags ^ IBV_WQ_FLAGS_CVLAN_STRIPPING) & attr->flags_mask))
		return mana_refuse(wq->context, EOPNOTSUPP, "a WQ's flags cannot change");
	return mask & IBV_WQ_ATTR_STATE ? mana_wq_change_state(to_mana_wq(wq), attr->wq_state) : 0;
}

int mana_destroy_wq(struct ibv_wq *wq)
{
	return mana_wq_destroy(to_mana_wq(wq));
}

static int check_table(struct ibv_context *context, const struct ibv_rwq_ind_table_init_attr *attr)
{
	if (attr->log_ind_tbl_size > MANA_MAX_RSS_TABLE_LOG || !attr->ind_tbl)
		return mana_refuse(context, EINVAL, "an indirection table has 1 to %d entries",
				   1 << MANA_MAX_RSS_TABLE_LOG);
	for (uint32_t i = 0; i < 1U << attr->log_ind_tbl_size; i++)
		if (!attr->ind_tbl[i] || attr->ind_tbl[i]->context != context)
			return mana_refuse(
				context, EINVAL,
				"the indirection table's entry %u is no WQ of this context", i);
	return 0;
}

struct ibv_rwq_ind_table *mana_create_rwq_ind_table(struct ibv_context *context,
						    struct ibv_rwq_ind_table_init_attr *attr)
{
	int err = check_table(context, attr);
	struct mana_table *table;

	if (!err)
		err = mana_table_create(context, attr, &table);
	return err ? mana_fail(err) : &table->ibv;
}

int mana_destroy_rwq_ind_table(struct ibv_rwq_ind_table *table)
{
	return mana_table_destroy(to_mana_table(table));
}
