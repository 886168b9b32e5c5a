// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/post_wr.h"
#include "rdma/send.h"

MANA_INLINE void set_plain_sge(struct ibv_qp_ex *qp_ex, uint32_t lkey, uint64_t address,
			       uint32_t length, enum ibv_wr_opcode opcode)
{
	const struct ibv_sge sge = { .addr = address, .length = length, .lkey = lkey };
	struct mana_rdma_qp *qp = ex_to_rdma_qp(qp_ex);

	if (likely(qp->base.awaits_data &&
		   mana_try_stage_plain(&qp->sq, &qp->base.request, opcode, &sge)))
		qp->base.awaits_data = false;
	else
		mana_batch_set_sge(qp_ex, lkey, address, length);
}

#define DEFINE_SET_SGE(name, opcode)                                                             \
	static void name(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length) \
	{                                                                                        \
		set_plain_sge(qp, lkey, address, length, opcode);                                \
	}

DEFINE_SET_SGE(set_write_sge, IBV_WR_RDMA_WRITE)
DEFINE_SET_SGE(set_send_sge, IBV_WR_SEND)
DEFINE_SET_SGE(set_read_sge, IBV_WR_RDMA_READ)

/* It also chooses the setter, which then need not look at the opcode. */
MANA_INLINE void open_plain_request(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address,
				    enum ibv_wr_opcode opcode, typeof(qp->wr_set_sge) setter)
{
	if (unlikely(ex_to_mana_sender(qp)->awaits_data)) {
		mana_batch_open_request(qp, rkey, remote_address, opcode);
		return;
	}
	mana_batch_note_request(ex_to_mana_sender(qp), opcode, rkey, remote_address);
	qp->wr_set_sge = setter;
}

static void build_send(struct ibv_qp_ex *qp)
{
	open_plain_request(qp, 0, 0, IBV_WR_SEND, set_send_sge);
}

static void build_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address)
{
	open_plain_request(qp, rkey, remote_address, IBV_WR_RDMA_WRITE, set_write_sge);
}

static void build_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address)
{
	open_plain_request(qp, rkey, remote_address, IBV_WR_RDMA_READ, set_read_sge);
}

MANA_INLINE void start_locked(struct mana_rdma_qp *qp)
{
	mana_begin_staging(&qp->sq);
	mana_batch_check_open(&qp->base, &qp->sq.queue);
}

static MANA_COLD void wait_and_start(struct mana_rdma_qp *qp)
{
	mana_lock_wait(&qp->sq.queue.lock);
	start_locked(qp);
}

static void start_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_rdma_qp *qp = ex_to_rdma_qp(qp_ex);

	if (mana_queue_trylock(&qp->sq.queue))
		start_locked(qp);
	else
		wait_and_start(qp);
}

static void abort_batch(struct ibv_qp_ex *qp)
{
	mana_unstage(&ex_to_rdma_qp(qp)->sq);
	mana_batch_end(ex_to_mana_sender(qp));
}

static MANA_OUTLINE int complete_any_batch(struct mana_rdma_qp *qp)
{
	if (!mana_batch_close_request(&qp->base) && mana_has_staged(&qp->sq))
		return mana_commit(&qp->sq, true);
	mana_unstage(&qp->sq);
	return mana_batch_end(&qp->base);
}

int mana_rdma_complete_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_rdma_qp *qp = ex_to_rdma_qp(qp_ex);

	if (unlikely(qp->base.awaits_data || qp->base.error || !mana_has_staged(&qp->sq)))
		return complete_any_batch(qp);
	return mana_commit(&qp->sq, true);
}

/* A batch holds the lock throughout, so such a QP has pinned its bounce buffer at creation. */
static int stage_pieces(struct mana_sender *qp, const struct ibv_send_wr *wr,
			const struct ibv_data_buf *pieces, size_t count)
{
	return mana_stage_copy(qp, wr, pieces, count, qp->qp.cap.max_inline_data);
}

void mana_rdma_offer_general_batches(struct mana_qp *base)
{
	static const struct mana_stagers stagers = { mana_stage_send, stage_pieces };
	struct ibv_qp_ex *qp_ex = &base->verbs.qp_ex;
	struct mana_rdma_qp *qp = to_rdma_qp(base);

	mana_batch_offer(&qp->base, &qp->sq.queue, &stagers);
	qp_ex->wr_start = start_batch;
	qp_ex->wr_complete = mana_rdma_complete_batch;
	qp_ex->wr_abort = abort_batch;
}

void mana_rdma_offer_send_batches(struct mana_qp *base)
{
	struct ibv_qp_ex *qp_ex = &base->verbs.qp_ex;

	mana_rdma_offer_general_batches(base);
	qp_ex->wr_send = build_send;
	qp_ex->wr_rdma_write = build_write;
	qp_ex->wr_rdma_read = build_read;
}
