// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kinds of RNIC CQE that the polling loop does not handle inline. */
#include "rdma_cqe.h"

static void add_immediate(struct ibv_wc *wc, const struct gdma_cqe *cqe, uint32_t type)
{
	uint32_t value = mana_cqe_word(cqe, RDMA_CQE_IMMEDIATE);

	if (type == RDMA_CQE_RECV_INVALIDATE) {
		wc->wc_flags = IBV_WC_WITH_INV;
		wc->invalidated_rkey = value;
		return;
	}
	wc->wc_flags = IBV_WC_WITH_IMM;
	wc->imm_data = htobe32(value);
	if (type == RDMA_CQE_WRITE_IMM)
		wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
}

static struct ibv_wc *take_any_recv(struct mana_cq *cq, struct mana_qp *qp,
				    const struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	uint32_t type = mana_cqe_type(cqe);
	uint32_t index;

	if (mana_take_recv(cq, &qp->rq, cqe, type, wc)) {
		if (type != RDMA_CQE_RECV)
			add_immediate(wc, cqe, type);
		return wc + 1;
	}
	if (mana_named_recv(cq, &qp->rq, cqe, &index))
		mana_take_overlong_recv(cq, qp);
	return wc;
}

/* A UC CQE names one WQE, and so acknowledges the unsignaled ones before it too. */
static void note_uc_send(struct mana_cq *cq, struct mana_qp *qp, const struct gdma_cqe *cqe)
{
	uint32_t error = FIELD_GET(RDMA_CQE_UC_VENDOR_ERROR, mana_cqe_word(cqe, RDMA_CQE_HEADER));
	uint32_t named = mana_cqe_word(cqe, RDMA_CQE_UC_WQE) & RDMA_CQE_UC_POSITION;
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t position = sq->retired_position;

	for (uint32_t index = load_relaxed(&sq->queue.retired); index != posted; index++) {
		const struct mana_send_slot *slot = mana_sq_slot(sq, index);

		if (position == named) {
			if (unlikely(error))
				mana_take_uc_error(cq, qp, error,
						   mana_slot_end_psn(slot) - mana_psn(1));
			else
				mana_sq_acknowledge(sq, mana_slot_end_psn(slot));
			return;
		}
		position = slot->end_position;
	}
}

struct ibv_wc *mana_take_other_cqe(struct mana_cq *cq, const struct gdma_cqe *cqe,
				   struct ibv_wc *wc, const struct ibv_wc *end)
{
	uint32_t trailer = mana_cqe_trailer(cqe);
	struct mana_qp *qp = mana_cq_find_qp(cq, trailer);
	uint32_t type = mana_cqe_type(cqe);

	if (!qp)
		return wc;
	if (type == RDMA_CQE_ERROR) {
		mana_take_error_cqe(cq, qp, cqe);
	} else if (!(trailer & GDMA_CQE_FROM_SQ)) {
		if (type >= RDMA_CQE_RECV && type <= RDMA_CQE_WRITE_IMM)
			return take_any_recv(cq, qp, cqe, wc);
	} else if (type == RDMA_CQE_UC_SENT && qp->verbs.qp.qp_type == IBV_QPT_UC &&
		   load_acquire(&qp->sq.queue.accepts_from) == cq) {
		note_uc_send(cq, qp, cqe);
		return mana_report_acked(cq, &qp->sq, wc, end);
	}
	return wc;
}
