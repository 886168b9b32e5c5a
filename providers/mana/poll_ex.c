// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The extended polling API. The CQ's lock is held from a successful start to the end. */
#include "rdma_cqe.h"

MANA_INLINE int show_current(struct mana_cq *cq)
{
	cq->verbs.cq_ex.wr_id = cq->current.wr_id;
	cq->verbs.cq_ex.status = cq->current.status;
	return 0;
}

/* A start that finds nothing is followed by no end, so it releases the lock. */
static MANA_OUTLINE int next_from_ring(struct mana_cq *cq, bool starting)
{
	int err;

	if (likely(mana_cq_take(cq, &cq->current, &cq->current + 1) != &cq->current))
		return show_current(cq);
	/* The caller may wait for more without ending the batch. */
	mana_cq_pay_psn_arm(cq);
	err = mana_cq_has_overrun(cq) ? EOVERFLOW : ENOENT;
	if (starting)
		mana_unlock(&cq->lock);
	return err;
}

static MANA_OUTLINE int next_while_draining(struct mana_cq *cq, bool starting)
{
	if (mana_cq_drain(cq, &cq->current, &cq->current + 1) != &cq->current)
		return show_current(cq);
	return next_from_ring(cq, starting);
}

/* A receive behind an earlier fence needs none of the polling loop. */
static int next_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_cq *cq = ex_to_mana_cq(cq_ex);
	uint32_t index = load_relaxed(&cq->head);
	const struct gdma_cqe *cqe = mana_cqe_at(cq, index);

	if (cq->draining)
		return next_while_draining(cq, false);
	if (index == cq->fenced || load_relaxed(&cq->attention) ||
	    mana_cq_age_at(cq, index) != MANA_CQE_NEW ||
	    !mana_take_plain_recv(cq, mana_find_qp_by_rq(cq, cqe), cqe, &cq->current))
		return next_from_ring(cq, false);
	store_release(&cq->head, index + 1);
	return show_current(cq);
}

MANA_INLINE int start_locked(struct mana_cq *cq)
{
	return cq->draining ? next_while_draining(cq, true) : next_from_ring(cq, true);
}

static MANA_COLD int wait_and_start(struct mana_cq *cq)
{
	mana_lock_wait(&cq->lock);
	return start_locked(cq);
}

static int start_poll(struct ibv_cq_ex *cq_ex, struct ibv_poll_cq_attr *attr)
{
	struct mana_cq *cq = ex_to_mana_cq(cq_ex);

	if (unlikely(attr && attr->comp_mask))
		return EINVAL;
	if (mana_cq_is_idle(cq))
		return ENOENT;
	return mana_trylock(&cq->lock) ? start_locked(cq) : wait_and_start(cq);
}

static void end_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_cq *cq = ex_to_mana_cq(cq_ex);

	mana_cq_pay_psn_arm(cq);
	mana_unlock(&cq->lock);
}

#define DEFINE_READER(type, field)                       \
	static type read_##field(struct ibv_cq_ex *cq)   \
	{                                                \
		return ex_to_mana_cq(cq)->current.field; \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode)
DEFINE_READER(uint32_t, vendor_err)
DEFINE_READER(uint32_t, byte_len)
DEFINE_READER(__be32, imm_data)
DEFINE_READER(uint32_t, qp_num)
DEFINE_READER(unsigned int, wc_flags)

static uint16_t read_cvlan(struct ibv_cq_ex *cq)
{
	return ex_to_mana_cq(cq)->vlan;
}

/* Fields that mean nothing here read as zero, so that no reader is a NULL call. */
static uint8_t read_zero8(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint32_t read_zero32(struct ibv_cq_ex *cq)
{
	return 0;
}

static uint64_t read_zero64(struct ibv_cq_ex *cq)
{
	return 0;
}

static void read_no_tag(struct ibv_cq_ex *cq, struct ibv_wc_tm_info *info)
{
	*info = (struct ibv_wc_tm_info){};
}

void mana_cq_set_ex_ops(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_wc_flags = read_wc_flags;
	cq->read_cvlan = read_cvlan;
	cq->read_sl = cq->read_dlid_path_bits = read_zero8;
	cq->read_src_qp = cq->read_slid = cq->read_flow_tag = read_zero32;
	cq->read_completion_ts = cq->read_completion_wallclock_ns = read_zero64;
	cq->read_tm_info = read_no_tag;
}
