// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The ibv_wr_*() API. A builder notes a request and its setter stages it. The first error is kept
 * for ibv_wr_complete(), which then takes the whole batch back.
 */
#include "send.h"

static void latch(struct mana_qp *qp, int err)
{
	if (!qp->batch.error)
		qp->batch.error = err;
}

static MANA_COLD void refuse(struct ibv_qp_ex *qp_ex, int err, const char *reason)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);

	latch(qp, mana_queue_refuse(&qp->sq.queue, err, reason));
}

/* Whether a setter has a request to stage. Once it returns, there is none. */
MANA_INLINE bool take_request(struct mana_qp *qp)
{
	if (unlikely(!qp->batch.awaits_data)) {
		refuse(&qp->verbs.qp_ex, EINVAL, "data was set with no request to take it");
		return false;
	}
	qp->batch.awaits_data = false;
	return likely(!qp->batch.error);
}

static MANA_OUTLINE void set_sge_list(struct ibv_qp_ex *qp_ex, size_t count,
				      const struct ibv_sge *sges)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);

	if (take_request(qp))
		qp->batch.error = mana_stage_send(qp, &qp->batch.request, sges, count);
}

static MANA_OUTLINE void set_any_sge(struct ibv_qp_ex *qp_ex, uint32_t lkey, uint64_t address,
				     uint32_t length)
{
	set_sge_list(qp_ex, 1,
		     &(struct ibv_sge){ .addr = address, .length = length, .lkey = lkey });
}

MANA_INLINE void set_plain_sge(struct ibv_qp_ex *qp_ex, uint32_t lkey, uint64_t address,
			       uint32_t length, enum ibv_wr_opcode opcode)
{
	const struct ibv_sge sge = { .addr = address, .length = length, .lkey = lkey };
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);

	if (likely(qp->batch.awaits_data &&
		   mana_try_stage_one(&qp->sq, &qp->batch.request, opcode, &sge)))
		qp->batch.awaits_data = false;
	else
		set_any_sge(qp_ex, lkey, address, length);
}

#define DEFINE_SET_SGE(name, opcode)                                                            \
	static MANA_OUTLINE void name(struct ibv_qp_ex *qp_ex, uint32_t lkey, uint64_t address, \
				      uint32_t length)                                          \
	{                                                                                       \
		set_plain_sge(qp_ex, lkey, address, length, opcode);                            \
	}

DEFINE_SET_SGE(set_write_sge, IBV_WR_RDMA_WRITE)
DEFINE_SET_SGE(set_send_sge, IBV_WR_SEND)
DEFINE_SET_SGE(set_read_sge, IBV_WR_RDMA_READ)

static void set_inline_data_list(struct ibv_qp_ex *qp_ex, size_t count,
				 const struct ibv_data_buf *pieces)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);

	if (take_request(qp))
		qp->batch.error = mana_stage_inline(qp, &qp->batch.request, pieces, count);
}

static void set_inline_data(struct ibv_qp_ex *qp_ex, void *data, size_t length)
{
	set_inline_data_list(qp_ex, 1, &(struct ibv_data_buf){ .addr = data, .length = length });
}

/* A request that no setter followed has no data. */
MANA_INLINE void close_request(struct mana_qp *qp)
{
	if (unlikely(qp->batch.awaits_data))
		set_sge_list(&qp->verbs.qp_ex, 0, NULL);
}

/* It also chooses the setter, which then need not look at the opcode. */
MANA_INLINE void note_request(struct ibv_qp_ex *qp_ex, uint32_t rkey, uint64_t remote_address,
			      __be32 immediate, enum ibv_wr_opcode opcode)
{
	struct mana_batch *batch = &ex_to_mana_qp(qp_ex)->batch;

	batch->awaits_data = true;
	batch->request.wr_id = qp_ex->wr_id;
	batch->request.opcode = opcode;
	batch->request.send_flags = qp_ex->wr_flags;
	batch->request.imm_data = immediate;
	batch->request.wr.rdma.remote_addr = remote_address;
	batch->request.wr.rdma.rkey = rkey;
	qp_ex->wr_set_sge = opcode == IBV_WR_RDMA_WRITE	 ? set_write_sge
			    : opcode == IBV_WR_SEND	 ? set_send_sge
			    : opcode == IBV_WR_RDMA_READ ? set_read_sge
							 : set_any_sge;
}

static MANA_COLD void close_and_note_request(struct ibv_qp_ex *qp, uint32_t rkey,
					     uint64_t remote_address, __be32 immediate,
					     enum ibv_wr_opcode opcode)
{
	close_request(ex_to_mana_qp(qp));
	note_request(qp, rkey, remote_address, immediate, opcode);
}

MANA_INLINE void open_request(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address,
			      __be32 immediate, enum ibv_wr_opcode opcode)
{
	if (unlikely(ex_to_mana_qp(qp)->batch.awaits_data))
		close_and_note_request(qp, rkey, remote_address, immediate, opcode);
	else
		note_request(qp, rkey, remote_address, immediate, opcode);
}

static void build_send(struct ibv_qp_ex *qp)
{
	open_request(qp, 0, 0, 0, IBV_WR_SEND);
}

static void build_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	open_request(qp, 0, 0, immediate, IBV_WR_SEND_WITH_IMM);
}

static void build_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address)
{
	open_request(qp, rkey, remote_address, 0, IBV_WR_RDMA_WRITE);
}

static void build_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address,
			    __be32 immediate)
{
	open_request(qp, rkey, remote_address, immediate, IBV_WR_RDMA_WRITE_WITH_IMM);
}

static void build_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address)
{
	open_request(qp, rkey, remote_address, 0, IBV_WR_RDMA_READ);
}

static void build_tso(struct ibv_qp_ex *qp, void *header, uint16_t header_bytes, uint16_t mss)
{
	struct ibv_send_wr *request = &ex_to_mana_qp(qp)->batch.request;

	open_request(qp, 0, 0, 0, IBV_WR_TSO);
	request->tso.hdr = header;
	request->tso.hdr_sz = header_bytes;
	request->tso.mss = mss;
}

MANA_INLINE void start_locked(struct mana_qp *qp)
{
	qp->batch.first_position = qp->sq.queue.ring.position;
	qp->batch.first_psn = qp->sq.psn;
	if (unlikely(load_relaxed(&qp->sq.queue.mode) == MANA_QUEUE_CLOSED))
		refuse(&qp->verbs.qp_ex, EINVAL, "sends need RTS");
}

static MANA_COLD void wait_and_start(struct mana_qp *qp)
{
	mana_lock_wait(&qp->sq.queue.lock);
	start_locked(qp);
}

static void start_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);

	if (mana_trylock(&qp->sq.queue.lock))
		start_locked(qp);
	else
		wait_and_start(qp);
}

static void abort_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);
	struct mana_sq *sq = &qp->sq;

	sq->queue.head = load_relaxed(&sq->queue.posted);
	sq->queue.ring.position = qp->batch.first_position;
	sq->psn = qp->batch.first_psn;
	sq->reads.position = sq->reads_rung;
	qp->batch.awaits_data = false;
	qp->batch.error = 0;
	mana_unlock(&sq->queue.lock);
}

static MANA_OUTLINE int complete_any_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);
	int err;

	close_request(qp);
	err = qp->batch.error;
	if (!err && mana_sq_has_staged(&qp->sq))
		return mana_sq_commit(&qp->sq, true);
	abort_batch(qp_ex);
	return err;
}

static int complete_batch(struct ibv_qp_ex *qp_ex)
{
	struct mana_qp *qp = ex_to_mana_qp(qp_ex);

	if (unlikely(qp->batch.awaits_data || qp->batch.error || !mana_sq_has_staged(&qp->sq)))
		return complete_any_batch(qp_ex);
	return mana_sq_commit(&qp->sq, true);
}

/* No QP can be created with these, but calling one must not be a NULL call. */
#define DEFINE_UNSUPPORTED(name, ...)                                                    \
	static void refuse_##name(struct ibv_qp_ex *qp, __VA_ARGS__)                     \
	{                                                                                \
		refuse(qp, EOPNOTSUPP, "the kernel or the adapter lacks ibv_wr_" #name); \
	}

DEFINE_UNSUPPORTED(atomic_cmp_swp, uint32_t rkey, uint64_t address, uint64_t old, uint64_t new)
DEFINE_UNSUPPORTED(atomic_fetch_add, uint32_t rkey, uint64_t address, uint64_t addend)
DEFINE_UNSUPPORTED(atomic_write, uint32_t rkey, uint64_t address, const void *value)
#ifndef VERBS_LACK_FLUSH
DEFINE_UNSUPPORTED(flush, uint32_t rkey, uint64_t address, size_t bytes, uint8_t type,
		   uint8_t level)
#endif
DEFINE_UNSUPPORTED(bind_mw, struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info)
DEFINE_UNSUPPORTED(local_inv, uint32_t rkey)
DEFINE_UNSUPPORTED(send_inv, uint32_t rkey)
DEFINE_UNSUPPORTED(set_ud_addr, struct ibv_ah *ah, uint32_t qp_num, uint32_t qkey)
DEFINE_UNSUPPORTED(set_xrc_srqn, uint32_t srq_num)

void mana_qp_set_wr_ops(struct ibv_qp_ex *qp)
{
	qp->wr_start = start_batch;
	qp->wr_complete = complete_batch;
	qp->wr_abort = abort_batch;

	qp->wr_send = build_send;
	qp->wr_send_imm = build_send_imm;
	qp->wr_rdma_write = build_write;
	qp->wr_rdma_write_imm = build_write_imm;
	qp->wr_rdma_read = build_read;
	qp->wr_send_tso = build_tso;

	qp->wr_set_sge = set_any_sge;
	qp->wr_set_sge_list = set_sge_list;
	qp->wr_set_inline_data = set_inline_data;
	qp->wr_set_inline_data_list = set_inline_data_list;

	qp->wr_atomic_cmp_swp = refuse_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = refuse_atomic_fetch_add;
	qp->wr_atomic_write = refuse_atomic_write;
#ifndef VERBS_LACK_FLUSH
	qp->wr_flush = refuse_flush;
#endif
	qp->wr_bind_mw = refuse_bind_mw;
	qp->wr_local_inv = refuse_local_inv;
	qp->wr_send_inv = refuse_send_inv;
	qp->wr_set_ud_addr = refuse_set_ud_addr;
	qp->wr_set_xrc_srqn = refuse_set_xrc_srqn;
}
