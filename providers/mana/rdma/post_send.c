// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/post_send.h"
#include "queue/keys.h"
#include "rdma/datagram.h"

/* No errno: the chain can go on once the QP has a bounce buffer. */
#define NEEDS_BOUNCE (-1)

/*
 * Stock ignores the inline flag and sends by the key. So on a QP that asked for no inline data the
 * flag works too, if the keys are good, and the data is copied where that can be done. A program
 * that did ask relies on the copy, and is refused rather than sent from a buffer that it reuses.
 */
static int stage_inline(struct mana_rdma_qp *qp, const struct ibv_send_wr *wr)
{
	uint64_t bytes = mana_sges_bytes(wr->sg_list, wr->num_sge);
	uint32_t limit = qp->base.qp.cap.max_inline_data;
	struct ibv_data_buf pieces[RDMA_MAX_SEND_SGES];
	bool is_read = wr->opcode == IBV_WR_RDMA_READ;

	if (!limit) {
		enum mana_key_kind keys = mana_keys_judge(qp->base.qp.pd, wr->sg_list, wr->num_sge);

		if (keys == MANA_KEY_READABLE && !is_read && bytes <= qp->sq.copy_limit)
			limit = qp->sq.copy_limit;
		else if (keys != MANA_KEY_BAD)
			return mana_stage_send(&qp->base, wr, wr->sg_list, wr->num_sge);
	}
	if (!qp->sq.bounce.slot_bytes && bytes && bytes <= limit && !is_read) {
		/* What will only be flushed needs no copy, and so cannot fail for want of one. */
		if (mana_queue_mode(&qp->sq.queue) == MANA_QUEUE_FLUSHING)
			return mana_stage_send(&qp->base, wr, wr->sg_list, wr->num_sge);
		return NEEDS_BOUNCE;
	}
	mana_sges_to_pieces(pieces, wr->sg_list, wr->num_sge);
	return mana_stage_copy(&qp->base, wr, pieces, wr->num_sge, limit);
}

static MANA_OUTLINE int stage(struct mana_rdma_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_queue *queue = &qp->sq.queue;

	if (mana_queue_mode(queue) == MANA_QUEUE_CLOSED)
		return mana_queue_refuse(queue, EINVAL, "sends need RTS");
	if ((wr->send_flags & IBV_SEND_INLINE) && (uint32_t)wr->num_sge <= queue->max_sges)
		return stage_inline(qp, wr);
	return mana_stage_send(&qp->base, wr, wr->sg_list, wr->num_sge);
}

MANA_INLINE bool may_be_plain(const struct ibv_send_wr *wr)
{
	return likely(wr->num_sge == 1 && !(wr->send_flags & IBV_SEND_INLINE));
}

MANA_INLINE int stage_datagram(struct mana_rdma_qp *qp, const struct ibv_send_wr *wr)
{
	int err;

	if (may_be_plain(wr) && mana_try_stage_plain_datagram(qp, wr))
		return 0;
	/* The address of another operation is no AH, and stage() refuses those. */
	err = wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM
		      ? mana_check_destination(qp, wr)
		      : 0;
	if (!err)
		err = stage(qp, wr);
	if (!err)
		mana_address_newest(qp, wr);
	return err;
}

static MANA_OUTLINE int stage_datagrams(struct mana_rdma_qp *qp, struct ibv_send_wr **wr)
{
	int err = 0;

	while (*wr && !(err = stage_datagram(qp, *wr)))
		*wr = (*wr)->next;
	return err;
}

/* Stages plain requests while neither the ring nor the slots wrap. Returns the first it left. */
static MANA_OUTLINE struct ibv_send_wr *stage_run(struct mana_rdma_sq *sq, struct ibv_send_wr *wr)
{
	const struct gdma_ring *ring = &sq->queue.ring;
	struct mana_place at = mana_next_place(sq);
	uint32_t wqes = (ring->mask + 1 - (ring->position & ring->mask)) / RDMA_PLAIN_WQE_BYTES;
	uint32_t slots = sq->queue.slot_mask + 1 - (at.index & sq->queue.slot_mask);
	uint32_t until_wrap = min(wqes, slots);
	const struct mana_send_slot *end = at.slot + min(sq->credit_end - sq->head, until_wrap);
	uint32_t staged;

	for (; at.slot != end && wr && may_be_plain(wr); wr = wr->next) {
		struct rdma_payload payload = { wr->sg_list, 1, wr->sg_list->length };
		uint32_t psns = mana_plain_psns(sq, wr->opcode, payload.bytes);

		if (unlikely(!psns))
			break;
		at.wqe.second_unit = at.wqe.first_unit + GDMA_UNIT_BYTES / sizeof(__le64);
		mana_build_plain(sq, &at, wr, wr->opcode, payload, psns);
		at.wqe.first_unit += RDMA_PLAIN_WQE_BYTES / sizeof(__le64);
		at.wqe.position += RDMA_PLAIN_WQE_BYTES;
		at.slot++;
		at.index++;
		at.psn += psns;
	}
	staged = at.slot - mana_send_slot(&sq->queue, sq->head);
	if (staged) {
		at.index = sq->head + staged - 1;
		at.wqe.position = ring->position + (staged - 1) * RDMA_PLAIN_WQE_BYTES;
		mana_advance(sq, &at, RDMA_PLAIN_WQE_BYTES, 0);
	}
	return wr;
}

/* Leaves `*wr` at the first request that it could not stage. */
MANA_INLINE int stage_chain(struct mana_rdma_qp *qp, struct ibv_send_wr **wr)
{
	int err = 0;

	mana_begin_staging(&qp->sq);
	if (unlikely(qp->sq.is_datagram))
		return stage_datagrams(qp, wr);
	while (*wr) {
		if ((*wr)->next && mana_has_credit(&qp->sq))
			*wr = stage_run(&qp->sq, *wr);
		if (!*wr || (err = stage(qp, *wr)))
			break;
		*wr = (*wr)->next;
	}
	return err;
}

/* The chain starts over, so that no other thread's requests come between its own. */
static MANA_COLD int pin_and_stage_again(struct mana_rdma_qp *qp, struct ibv_send_wr **wr)
{
	struct mana_queue *queue = &qp->sq.queue;
	int pin_error, err;

	mana_unstage(&qp->sq);
	mana_queue_unlock(queue);
	pin_error = mana_pin_bounce(qp);
	mana_queue_lock(queue);
	err = stage_chain(qp, wr);
	if (err != NEEDS_BOUNCE)
		return err;
	return mana_queue_refuse(queue, pin_error, MANA_REASON_LOGGED);
}

/* Commits the requests before the one that was refused. */
static MANA_COLD int end_refused(struct mana_rdma_sq *sq, int err)
{
	const char *reason = mana_queue_take_refusal(&sq->queue);

	if (mana_has_staged(sq))
		mana_commit(sq, true);
	else
		mana_queue_unlock(&sq->queue);
	return mana_queue_log_refusal(&sq->queue, err, reason);
}

/* Posts any chain, or says why not. It releases the lock. */
static MANA_OUTLINE int post_chain(struct mana_rdma_qp *qp, struct ibv_send_wr *first,
				   struct ibv_send_wr **bad_wr)
{
	struct ibv_send_wr *wr = first;
	int err = stage_chain(qp, &wr);

	if (unlikely(err == NEEDS_BOUNCE)) {
		wr = first;
		err = pin_and_stage_again(qp, &wr);
	}
	if (likely(!err && first))
		return mana_commit(&qp->sq, true);
	if (err && bad_wr)
		*bad_wr = wr;
	return end_refused(&qp->sq, err);
}

static MANA_COLD int wait_and_post(struct mana_rdma_qp *qp, struct ibv_send_wr *wr,
				   struct ibv_send_wr **bad_wr)
{
	mana_lock_wait(&qp->sq.queue.lock);
	return post_chain(qp, wr, bad_wr);
}

MANA_INLINE int post_lone(struct mana_rdma_qp *qp, struct ibv_send_wr *wr,
			  struct ibv_send_wr **bad_wr, enum ibv_wr_opcode opcode)
{
	if (!mana_queue_trylock(&qp->sq.queue))
		return wait_and_post(qp, wr, bad_wr);
	if (!mana_try_stage_plain(&qp->sq, wr, opcode, wr->sg_list))
		return post_chain(qp, wr, bad_wr);
	return mana_commit(&qp->sq, opcode == IBV_WR_RDMA_READ);
}

/* The data is copied last, when few values are still needed across that call. */
static MANA_OUTLINE int post_lone_inline(struct mana_rdma_qp *qp, struct ibv_send_wr *wr,
					 struct ibv_send_wr **bad_wr)
{
	struct mana_rdma_sq *sq = &qp->sq;
	struct ibv_sge copy;

	if (!mana_queue_trylock(&sq->queue))
		return wait_and_post(qp, wr, bad_wr);
	copy = mana_bounce_sge(&sq->bounce, mana_next_bounce_slot(sq), wr->sg_list->length);
	if (unlikely(copy.length - 1 >= sq->pinned_inline) ||
	    !(wr->opcode == IBV_WR_SEND
		      ? mana_try_stage_plain(sq, wr, IBV_WR_SEND, &copy)
		      : wr->opcode == IBV_WR_RDMA_WRITE &&
				mana_try_stage_plain(sq, wr, IBV_WR_RDMA_WRITE, &copy)))
		return post_chain(qp, wr, bad_wr);
	memcpy(mana_sge_data(&copy), mana_sge_data(wr->sg_list), copy.length);
	return mana_commit(sq, false);
}

/* A function each, so that none saves registers for another's sake. */
#define DEFINE_POST_LONE(name, opcode)                                                \
	static MANA_OUTLINE int name(struct mana_rdma_qp *qp, struct ibv_send_wr *wr, \
				     struct ibv_send_wr **bad_wr)                     \
	{                                                                             \
		return post_lone(qp, wr, bad_wr, opcode);                             \
	}

DEFINE_POST_LONE(post_lone_write, IBV_WR_RDMA_WRITE)
DEFINE_POST_LONE(post_lone_send, IBV_WR_SEND)
DEFINE_POST_LONE(post_lone_read, IBV_WR_RDMA_READ)

int mana_rdma_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_rdma_qp *qp = to_rdma_qp(to_mana_qp(ibv_qp));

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
	if (!mana_queue_trylock(&qp->sq.queue))
		return wait_and_post(qp, wr, bad_wr);
	return post_chain(qp, wr, bad_wr);
}

int mana_rdma_post_datagrams(struct ibv_qp *ibv_qp, struct ibv_send_wr *wr,
			     struct ibv_send_wr **bad_wr)
{
	struct mana_rdma_qp *qp = to_rdma_qp(to_mana_qp(ibv_qp));

	if (!mana_queue_trylock(&qp->sq.queue))
		return wait_and_post(qp, wr, bad_wr);
	if (likely(wr && !wr->next) && may_be_plain(wr) && mana_try_stage_plain_datagram(qp, wr))
		return mana_commit(&qp->sq, false);
	return post_chain(qp, wr, bad_wr);
}
