// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* ibv_post_send() */
#include "send.h"

static int stage_inline(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[GDMA_MAX_RAW_SEND_SGES];

	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){
			.addr = mana_sge_data(&wr->sg_list[i]),
			.length = wr->sg_list[i].length,
		};
	return mana_stage_inline(qp, wr, pieces, wr->num_sge);
}

static MANA_OUTLINE int stage(struct mana_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_queue *queue = &qp->sq.queue;

	if (qp->kind == MANA_QP_RSS)
		return mana_refuse(qp->pd->context, EINVAL, "an RSS QP cannot send");
	if (load_relaxed(&queue->mode) == MANA_QUEUE_CLOSED)
		return mana_queue_refuse(queue, EINVAL, "sends need RTS");
	if ((wr->send_flags & IBV_SEND_INLINE) && (uint32_t)wr->num_sge <= queue->max_sges)
		return stage_inline(qp, wr);
	return mana_stage_send(qp, wr, wr->sg_list, wr->num_sge);
}

MANA_INLINE bool is_plain(const struct ibv_send_wr *wr)
{
	return likely(wr->num_sge == 1 && !(wr->send_flags & IBV_SEND_INLINE));
}

/* Stages plain requests while neither ring wraps. Returns the first that it left. */
static MANA_OUTLINE struct ibv_send_wr *stage_run(struct mana_sq *sq, struct ibv_send_wr *wr)
{
	const struct mana_ring *ring = &sq->queue.ring;
	struct mana_place at = mana_sq_place(sq);
	uint32_t wqes = (ring->mask + 1 - (at.position & ring->mask)) / MANA_PLAIN_WQE_BYTES;
	uint32_t slots = sq->queue.slot_mask + 1 - (at.index & sq->queue.slot_mask);
	uint32_t until_wrap = min(wqes, slots);
	const struct mana_send_slot *end = at.slot + min(sq->credits, until_wrap);
	uint32_t staged;

	for (; at.slot != end && wr && is_plain(wr); wr = wr->next) {
		struct mana_payload payload = { wr->sg_list, 1, wr->sg_list->length, 0 };

		payload.psns = mana_plain_psns(sq, wr->opcode, payload.bytes);
		if (unlikely(!payload.psns))
			break;
		at.second_unit = at.first_unit + GDMA_UNIT_BYTES / sizeof(__le64);
		mana_build_plain(sq, &at, wr, wr->opcode, payload);
		at.first_unit += MANA_PLAIN_WQE_BYTES / sizeof(__le64);
		at.slot++;
		at.index++;
		at.position += MANA_PLAIN_WQE_BYTES;
		at.psn += payload.psns;
	}
	staged = at.slot - mana_sq_slot(sq, sq->queue.head);
	if (staged) {
		sq->credits -= staged;
		at.index = sq->queue.head + staged - 1;
		at.position = ring->position + (staged - 1) * MANA_PLAIN_WQE_BYTES;
		mana_sq_advance(sq, &at, MANA_PLAIN_WQE_BYTES, 0);
	}
	return wr;
}

/* Posts any chain, or says why not. It releases the lock. */
static MANA_OUTLINE int post_chain(struct mana_qp *qp, struct ibv_send_wr *wr,
				   struct ibv_send_wr **bad_wr)
{
	int err = 0;

	for (; wr; wr = wr->next) {
		if (wr->next && mana_sq_has_credit(&qp->sq))
			wr = stage_run(&qp->sq, wr);
		if (!wr)
			break;
		err = stage(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	if (mana_sq_has_staged(&qp->sq))
		mana_sq_commit(&qp->sq, true);
	else
		mana_unlock(&qp->sq.queue.lock);
	return err;
}

static MANA_COLD int wait_and_post(struct mana_qp *qp, struct ibv_send_wr *wr,
				   struct ibv_send_wr **bad_wr)
{
	mana_lock_wait(&qp->sq.queue.lock);
	return post_chain(qp, wr, bad_wr);
}

MANA_INLINE int post_lone(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr,
			  enum ibv_wr_opcode opcode)
{
	if (!mana_trylock(&qp->sq.queue.lock))
		return wait_and_post(qp, wr, bad_wr);
	if (!mana_try_stage_one(&qp->sq, wr, opcode, wr->sg_list))
		return post_chain(qp, wr, bad_wr);
	return mana_sq_commit(&qp->sq, opcode == IBV_WR_RDMA_READ);
}

/* A credit also means that the request's bounce slot is free. */
static MANA_OUTLINE int post_lone_inline(struct mana_qp *qp, struct ibv_send_wr *wr,
					 struct ibv_send_wr **bad_wr)
{
	uint32_t bytes = wr->sg_list->length;
	struct mana_sq *sq = &qp->sq;
	struct ibv_sge copy;

	mana_lock(&sq->queue.lock);
	if (!mana_sq_has_credit(sq) ||
	    unlikely(bytes - 1 >= sq->max_inline || wr->opcode == IBV_WR_RDMA_READ))
		return post_chain(qp, wr, bad_wr);
	copy = mana_bounce_sge(
		&sq->bounce,
		memcpy(mana_sq_next_bounce_slot(sq), mana_sge_data(wr->sg_list), bytes), bytes);
	if (!mana_try_stage_one(sq, wr, wr->opcode, &copy))
		return post_chain(qp, wr, bad_wr);
	return mana_sq_commit(sq, false);
}

/* A function each, so that none saves registers for another's sake. */
#define DEFINE_POST_LONE(name, opcode)                                           \
	static MANA_OUTLINE int name(struct mana_qp *qp, struct ibv_send_wr *wr, \
				     struct ibv_send_wr **bad_wr)                \
	{                                                                        \
		return post_lone(qp, wr, bad_wr, opcode);                        \
	}

DEFINE_POST_LONE(post_lone_write, IBV_WR_RDMA_WRITE)
DEFINE_POST_LONE(post_lone_send, IBV_WR_SEND)
DEFINE_POST_LONE(post_lone_read, IBV_WR_RDMA_READ)

int mana_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);

	if (likely(wr) && likely(!wr->next) && likely(wr->num_sge == 1)) {
		if (unlikely(wr->send_flags & IBV_SEND_INLINE))
			return post_lone_inline(qp, wr, bad_wr);
		if (wr->opcode == IBV_WR_RDMA_WRITE)
			return post_lone_write(qp, wr, bad_wr);
		if (wr->opcode == IBV_WR_SEND)
			return post_lone_send(qp, wr, bad_wr);
		if (wr->opcode == IBV_WR_RDMA_READ)
			return post_lone_read(qp, wr, bad_wr);
	}
	if (!mana_trylock(&qp->sq.queue.lock))
		return wait_and_post(qp, wr, bad_wr);
	return post_chain(qp, wr, bad_wr);
}
