// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/receiver.h"

int mana_receiver_prepare(struct mana_receiver *receiver, const struct mana_qp *qp)
{
	const struct ibv_qp *ibv_qp = &qp->verbs.qp;
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = qp->cap.max_recv_wr,
		.max_sge = qp->cap.max_recv_sge,
		.pd = qp->pd,
		.cq = ibv_qp->recv_cq,
	};
	struct ibv_wq *entry;
	int err;

	if (!attr.max_wr || attr.cq == ibv_qp->send_cq)
		return 0;
	if (receiver->wq && receiver->wq->binding == MANA_WQ_SPENT)
		return mana_refuse(
			ibv_qp->context, EOPNOTSUPP,
			"a raw QP cannot receive again: its CQ serves once, so create a new QP and CQs");
	err = receiver->wq ? 0 : mana_wq_create(&attr, &receiver->wq);
	if (err || receiver->table)
		return err;
	entry = &receiver->wq->ibv;
	return mana_table_create(ibv_qp->context,
				 &(struct ibv_rwq_ind_table_init_attr){ .ind_tbl = &entry },
				 &receiver->table);
}

int mana_receiver_start(struct mana_receiver *receiver, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | MANA_RSS_ATTRIBUTES,
		.pd = pd,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
	};

	if (!receiver->table)
		return 0;
	attr.rwq_ind_tbl = &receiver->table->ibv;
	return mana_rss_qp_create(&attr, &receiver->rss_qp);
}

static int destroy_rss_qp(struct mana_receiver *receiver)
{
	int err = receiver->rss_qp ? mana_rss_qp_destroy(receiver->rss_qp) : 0;

	if (!err && receiver->rss_qp) {
		mana_qp_free(receiver->rss_qp);
		receiver->rss_qp = NULL;
	}
	return err;
}

int mana_receiver_stop(struct mana_receiver *receiver, enum ibv_wq_state state)
{
	int err = destroy_rss_qp(receiver);

	return err || !receiver->wq ? err : mana_wq_change_state(receiver->wq, state);
}

int mana_receiver_free(struct mana_receiver *receiver)
{
	int err = destroy_rss_qp(receiver);

	if (!err && receiver->table)
		err = mana_table_destroy(receiver->table);
	if (err)
		return err;
	receiver->table = NULL;
	if (receiver->wq)
		err = mana_wq_destroy(receiver->wq);
	if (!err)
		receiver->wq = NULL;
	return err;
}
