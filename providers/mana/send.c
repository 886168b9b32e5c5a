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
	case IBV_WR_FLUSH:
	case IBV_WR_BIND_MW:
	case IBV_WR_LOCAL_INV:
	case IBV_WR_SEND_WITH_INV:
		return refuse(qp, EOPNOTSUPP, "the kernel or the adapter lacks this operation");
	default:
		return refuse(qp, EINVAL, "no such opcode on this type of QP");
	}
}

static int stage_rdma(struct mana_qp *qp, const struct ibv_send_wr *wr, const struct ibv_sge *sges,
		      uint32_t count)
{
	enum rdma_wqe_operation operation = RDMA_WQE_SEND;
	int err = find_operation(qp, wr->opcode, &operation);
	struct mana_payload payload = { .sges = sges, .count = count };
	struct mana_cursor at = mana_sq_cursor(&qp->sq);
	uint64_t bytes;

	if (err)
		return err;
	bytes = mana_sges_bytes(sges, count);
	if (bytes > qp->sq.max_bytes)
		return refuse(qp, EINVAL, "the message is longer than max_msg_sz");
	payload.bytes = bytes;
	payload.packets = mana_sq_packets(&qp->sq, bytes);
	if (!mana_sq_admit(&qp->sq, &at, payload.packets))
		return ENOMEM;
	mana_build_rdma(&qp->sq, &at, wr, operation, payload);
	mana_sq_save_cursor(&qp->sq, &at);
	return 0;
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

	data = mana_bounce_slot(&sq->bounce, sq->queue.head & sq->queue.slot_mask);
	if (qp->kind == MANA_QP_RAW)
		data += MANA_RAW_HEADER_ROOM;
	sge = mana_bounce_sge(&sq->bounce, data, bytes);
	for (size_t i = 0; i < count; data += pieces[i++].length)
		if (pieces[i].length)
			memcpy(data, pieces[i].addr, pieces[i].length);

	if (qp->kind == MANA_QP_RAW)
		return mana_stage_raw(qp, wr, &sge, 1);
	return mana_try_stage_one(sq, wr, sge) ? 0 : stage_rdma(qp, wr, &sge, 1);
}

MANA_COLD int mana_sq_commit_to_flush(struct mana_sq *sq)
{
	sq->reads_rung = sq->reads.position;
	mana_queue_request_flush(&sq->queue);
	mana_unlock(&sq->queue.lock);
	return 0;
}
