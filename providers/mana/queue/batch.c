// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/batch.h"

MANA_COLD void mana_batch_refuse(struct mana_sender *qp, int err, const char *reason)
{
	if (!qp->error)
		qp->error = mana_queue_refuse(qp->sq, err, reason);
}

/* Whether a setter has a request to stage. Once it returns, there is none. */
static bool take_request(struct mana_sender *qp)
{
	if (!qp->awaits_data)
		mana_batch_refuse(
			qp, EINVAL,
			"data was set with no request to take it: call a builder such as ibv_wr_send first");
	qp->awaits_data = false;
	return !qp->error;
}

static void set_sge_list(struct ibv_qp_ex *qp_ex, size_t count, const struct ibv_sge *sges)
{
	struct mana_sender *qp = ex_to_mana_sender(qp_ex);

	if (take_request(qp))
		qp->error = qp->stagers->from_sges(qp, &qp->request, sges, count);
}

void mana_batch_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
	set_sge_list(qp, 1, &(struct ibv_sge){ .addr = address, .length = length, .lkey = lkey });
}

static void set_inline_data_list(struct ibv_qp_ex *qp_ex, size_t count,
				 const struct ibv_data_buf *pieces)
{
	struct mana_sender *qp = ex_to_mana_sender(qp_ex);

	if (take_request(qp))
		qp->error = qp->stagers->from_pieces(qp, &qp->request, pieces, count);
}

static void set_inline_data(struct ibv_qp_ex *qp, void *data, size_t length)
{
	set_inline_data_list(qp, 1, &(struct ibv_data_buf){ .addr = data, .length = length });
}

int mana_batch_close_request(struct mana_sender *qp)
{
	if (qp->awaits_data)
		set_sge_list(&qp->qp.verbs.qp_ex, 0, NULL);
	return qp->error;
}

int mana_batch_end(struct mana_sender *qp)
{
	int err = qp->error;

	qp->awaits_data = false;
	qp->error = 0;
	return mana_queue_unlock_refusing(qp->sq, err);
}

/* A transport's own builder may have chosen a setter for its opcode alone. */
void mana_batch_open_request(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address,
			     enum ibv_wr_opcode opcode)
{
	mana_batch_close_request(ex_to_mana_sender(qp));
	mana_batch_note_request(ex_to_mana_sender(qp), opcode, rkey, remote_address);
	qp->wr_set_sge = mana_batch_set_sge;
}

static void build_send(struct ibv_qp_ex *qp)
{
	mana_batch_open_request(qp, 0, 0, IBV_WR_SEND);
}

static void build_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	mana_batch_open_request(qp, 0, 0, IBV_WR_SEND_WITH_IMM);
	ex_to_mana_sender(qp)->request.imm_data = immediate;
}

static void build_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address)
{
	mana_batch_open_request(qp, rkey, remote_address, IBV_WR_RDMA_WRITE);
}

static void build_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address,
			    __be32 immediate)
{
	mana_batch_open_request(qp, rkey, remote_address, IBV_WR_RDMA_WRITE_WITH_IMM);
	ex_to_mana_sender(qp)->request.imm_data = immediate;
}

static void build_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t remote_address)
{
	mana_batch_open_request(qp, rkey, remote_address, IBV_WR_RDMA_READ);
}

static void build_tso(struct ibv_qp_ex *qp, void *header, uint16_t header_bytes, uint16_t mss)
{
	struct ibv_send_wr *request = &ex_to_mana_sender(qp)->request;

	mana_batch_open_request(qp, 0, 0, IBV_WR_TSO);
	request->tso.hdr = header;
	request->tso.hdr_sz = header_bytes;
	request->tso.mss = mss;
}

/* No QP can be created with these, but calling one must not be a NULL call. */
#define DEFINE_UNSUPPORTED(name, ...)                                               \
	static void refuse_##name(struct ibv_qp_ex *qp, __VA_ARGS__)                \
	{                                                                           \
		mana_batch_refuse(ex_to_mana_sender(qp), EOPNOTSUPP,                \
				  "the kernel or the adapter lacks ibv_wr_" #name); \
	}

DEFINE_UNSUPPORTED(atomic_cmp_swp, uint32_t rkey, uint64_t address, uint64_t old, uint64_t new)
DEFINE_UNSUPPORTED(atomic_fetch_add, uint32_t rkey, uint64_t address, uint64_t addend)
DEFINE_UNSUPPORTED(atomic_write, uint32_t rkey, uint64_t address, const void *value)
DEFINE_UNSUPPORTED(flush, uint32_t rkey, uint64_t address, size_t bytes, uint8_t type,
		   uint8_t level)
DEFINE_UNSUPPORTED(bind_mw, struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info)
DEFINE_UNSUPPORTED(local_inv, uint32_t rkey)
DEFINE_UNSUPPORTED(send_inv, uint32_t rkey)
DEFINE_UNSUPPORTED(set_ud_addr, struct ibv_ah *ah, uint32_t qp_num, uint32_t qkey)
DEFINE_UNSUPPORTED(set_xrc_srqn, uint32_t srq_num)

void mana_batch_offer(struct mana_sender *sender, struct mana_queue *sq,
		      const struct mana_stagers *stagers)
{
	struct ibv_qp_ex *qp = &sender->qp.verbs.qp_ex;

	sender->sq = sq;
	sender->stagers = stagers;
	sender->qp.verbs.comp_mask |= VERBS_QP_EX;

	qp->wr_send = build_send;
	qp->wr_send_imm = build_send_imm;
	qp->wr_rdma_write = build_write;
	qp->wr_rdma_write_imm = build_write_imm;
	qp->wr_rdma_read = build_read;
	qp->wr_send_tso = build_tso;

	qp->wr_set_sge = mana_batch_set_sge;
	qp->wr_set_sge_list = set_sge_list;
	qp->wr_set_inline_data = set_inline_data;
	qp->wr_set_inline_data_list = set_inline_data_list;

	qp->wr_atomic_cmp_swp = refuse_atomic_cmp_swp;
	qp->wr_atomic_fetch_add = refuse_atomic_fetch_add;
	qp->wr_atomic_write = refuse_atomic_write;
	qp->wr_flush = refuse_flush;
	qp->wr_bind_mw = refuse_bind_mw;
	qp->wr_local_inv = refuse_local_inv;
	qp->wr_send_inv = refuse_send_inv;
	qp->wr_set_ud_addr = refuse_set_ud_addr;
	qp->wr_set_xrc_srqn = refuse_set_xrc_srqn;
}
