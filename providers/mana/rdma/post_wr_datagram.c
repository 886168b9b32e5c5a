// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/post_wr_datagram.h"
#include "rdma/datagram.h"
#include "rdma/post_wr.h"

/* The setters may come in either order, so a request is addressed only when the next begins. */
static void finish_request(struct mana_rdma_qp *qp)
{
	struct mana_sender *sender = &qp->base;

	if (mana_batch_close_request(sender) || !mana_has_staged(&qp->sq))
		return;
	sender->error = mana_check_destination(qp, &sender->request);
	if (!sender->error)
		mana_address_newest(qp, &sender->request);
}

static struct ibv_send_wr *open_request(struct ibv_qp_ex *qp_ex, enum ibv_wr_opcode opcode)
{
	struct mana_rdma_qp *qp = ex_to_rdma_qp(qp_ex);

	finish_request(qp);
	mana_batch_note_request(&qp->base, opcode, 0, 0);
	qp->base.request.wr.ud.ah = NULL;
	return &qp->base.request;
}

static void build_send(struct ibv_qp_ex *qp)
{
	open_request(qp, IBV_WR_SEND);
}

static void build_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	open_request(qp, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void set_address(struct ibv_qp_ex *qp_ex, struct ibv_ah *ah, uint32_t qp_num, uint32_t qkey)
{
	struct mana_rdma_qp *qp = ex_to_rdma_qp(qp_ex);
	struct ibv_send_wr *request = &qp->base.request;

	if (!qp->base.awaits_data && !mana_has_staged(&qp->sq))
		mana_batch_refuse(&qp->base, EINVAL,
				  "an address was set with no request to take it");
	request->wr.ud.ah = ah;
	request->wr.ud.remote_qpn = qp_num;
	request->wr.ud.remote_qkey = qkey;
}

static int complete_batch(struct ibv_qp_ex *qp)
{
	finish_request(ex_to_rdma_qp(qp));
	return mana_rdma_complete_batch(qp);
}

void mana_rdma_offer_datagram_batches(struct mana_qp *base)
{
	struct ibv_qp_ex *qp = &base->verbs.qp_ex;

	mana_rdma_offer_general_batches(base);
	qp->wr_send = build_send;
	qp->wr_send_imm = build_send_imm;
	qp->wr_set_ud_addr = set_address;
	qp->wr_complete = complete_batch;
}
