// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Stages any send, or says why not. */
#include "send.h"

#define refuse(qp, err, reason) mana_queue_refuse(&(qp)->sq.queue, err, reason)

static int find_operation(struct mana_qp *qp, enum ibv_wr_opcode opcode,
			  enum rdma_wqe_operation *operation)
{
	switch (opcode) {
	case IBV_WR_SEND:
		*operation = RDMA_WQE_SEND;
		return 0;
	case IBV_WR_SEND_WITH_IMM:
		*operation = RDMA_WQE_SEND_IMM;
		return 0;
	case IBV_WR_RDMA_WRITE:
		*operation = RDMA_WQE_WRITE;
		return 0;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		*operation = RDMA_WQE_WRITE_IMM;
		return 0;
	case IBV_WR_RDMA_READ:
		*operation = RDMA_WQE_READ;
		return qp->sq.reads.base ? 0 : refuse(qp, EINVAL, "UC has no READ");
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
	case IBV_WR_ATOMIC_WRITE:
#ifndef VERBS_LACK_FLUSH
	case IBV_WR_FLUSH:
#endif
	case IBV_WR_BIND_MW:
	case IBV_WR_LOCAL_INV:
	case IBV_WR_SEND_WITH_INV:
		return refuse(qp, EOPNOTSUPP, "the kernel or the adapter lacks this operation");
	default:
		return refuse(qp, EINVAL, "no such opcode on this type of QP");
	}
}

static MANA_OUTLINE int stage_any_rdma(struct mana_qp *qp, const struct ibv_send_wr *wr,
				       const struct ibv_sge *sges, uint32_t count)
{
	enum rdma_wqe_operation operation = RDMA_WQE_SEND;
	int err = find_operation(qp, wr->opcode, &operation);
	struct mana_sq *sq = &qp->sq;
	struct mana_place at = mana_sq_place(sq);
	uint32_t packets, wqe_bytes;
	uint64_t bytes;

	if (err)
		return err;
	bytes = mana_sges_bytes(sges, count);
	if (bytes > sq->max_bytes)
		return refuse(qp, EINVAL, "the message is longer than max_msg_sz");
	packets = mana_sq_packets(sq, bytes);
	if (mana_sq_has_credit(sq))
		sq->credits--;
	else if (!mana_sq_free_slots(sq) || packets > mana_sq_free_psns(sq))
		return ENOMEM;
	wqe_bytes = mana_build_rdma(sq, &at, wr, operation,
				    (struct mana_payload){ sges, count, bytes, mana_psn(packets) });
	mana_sq_advance(sq, &at, wqe_bytes, mana_psn(packets));
	return 0;
}

static int stage_rdma(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct ibv_sge *sges,
		      uint32_t count)
{
	if (count == 1 && mana_try_stage_one(&qp->sq, wr, wr->opcode, sges))
		return 0;
	return stage_any_rdma(qp, wr, sges, count);
}

int mana_stage_send(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct ibv_sge *sges,
		    size_t count)
{
	if (count > qp->sq.queue.max_sges)
		return refuse(qp, EINVAL, "too many SGEs in a send");
	if (qp->kind == MANA_QP_RAW)
		return mana_stage_raw(qp, wr, sges, count);
	return stage_rdma(qp, wr, sges, count);
}

int mana_stage_inline(struct mana_qp *qp, const struct ibv_send_wr *wr,
		      const struct ibv_data_buf *pieces, size_t count)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t bytes = 0;
	struct ibv_sge sge;
	uint8_t *data;

	if (wr->opcode == IBV_WR_RDMA_READ)
		return refuse(qp, EINVAL, "a READ cannot be inline");
	for (size_t i = 0; i < count; i++) {
		if (pieces[i].length > sq->max_inline - bytes)
			return refuse(qp, EINVAL, "more inline data than max_inline_data");
		bytes += pieces[i].length;
	}
	if (!bytes)
		return mana_stage_send(qp, wr, NULL, 0);
	/* Until there is room, the slot still holds the data of an earlier request. */
	if (mana_queue_is_full(&sq->queue, sq->queue.head))
		return ENOMEM;

	data = mana_sq_next_bounce_slot(sq);
	if (qp->kind == MANA_QP_RAW)
		data += MANA_RAW_HEADER_ROOM;
	sge = mana_bounce_sge(&sq->bounce, data, bytes);
	for (size_t i = 0; i < count; data += pieces[i++].length)
		if (pieces[i].length)
			memcpy(data, pieces[i].addr, pieces[i].length);

	if (qp->kind == MANA_QP_RAW)
		return mana_stage_raw(qp, wr, &sge, 1);
	return stage_rdma(qp, wr, &sge, 1);
}

MANA_COLD int mana_sq_commit_to_flush(struct mana_sq *sq)
{
	sq->reads_rung = sq->reads.position;
	mana_queue_request_flush(&sq->queue);
	mana_unlock(&sq->queue.lock);
	return 0;
}
