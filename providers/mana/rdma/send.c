// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ccan/ilog.h>

#include "queue/flush.h"
#include "rdma/datagram.h"

static struct mana_rdma_sq *sq_of(struct mana_sender *qp)
{
	return &container_of(qp, struct mana_rdma_qp, base)->sq;
}

static int check_request(struct mana_rdma_sq *sq, enum ibv_wr_opcode opcode, size_t count)
{
	static const struct rdma_operation unknown;
	const struct rdma_operation *operation =
		opcode < ARRAY_SIZE(rdma_operations) ? &rdma_operations[opcode] : &unknown;
	struct mana_queue *queue = &sq->queue;

	if (count > queue->max_sges || (operation->is_read && count > GDMA_MAX_RECV_SGES))
		return mana_queue_refuse(
			queue, EINVAL,
			"a send has more SGEs than max_send_sge, or a READ more than max_sge_rd");
	if (operation->is_lacking)
		return mana_queue_refuse(
			queue, EOPNOTSUPP,
			"the kernel or the adapter lacks this operation: there are no atomics, binds, invalidations or FLUSH");
	if (!operation->code)
		return mana_queue_refuse(queue, EINVAL, "no such opcode on this type of QP");
	if (operation->is_remote && sq->is_datagram)
		return mana_queue_refuse(queue, EINVAL, "UD has no WRITE and no READ");
	if (operation->is_read && !sq->is_reliable)
		return mana_queue_refuse(queue, EINVAL, "UC has no READ");
	return 0;
}

int mana_stage_send(struct mana_sender *qp, const struct ibv_send_wr *wr,
		    const struct ibv_sge *sges, size_t count)
{
	struct mana_rdma_sq *sq = sq_of(qp);
	struct mana_place at = mana_next_place(sq);
	struct rdma_payload payload;
	int err = check_request(sq, wr->opcode, count);
	uint32_t packets;
	uint64_t bytes;

	if (err)
		return err;
	bytes = mana_sges_bytes(sges, count);
	if (bytes > sq->max_bytes)
		return mana_queue_refuse(&sq->queue, EINVAL,
					 sq->is_datagram
						 ? "a datagram is longer than the port's MTU"
						 : "the message is longer than max_msg_sz");
	packets = mana_packets(sq, bytes);
	if (!mana_has_credit(sq)) {
		if (!mana_queue_room(&sq->queue, sq->head) || packets > mana_free_psns(sq))
			return ENOMEM;
		sq->credit_end++;
	}
	payload = (struct rdma_payload){ sges, count, bytes };
	if (sq->is_datagram) {
		mana_build_datagram(to_rdma_qp(&qp->qp), wr, wr->opcode, payload);
		return 0;
	}
	mana_build(sq, &at, wr, wr->opcode, payload, rdma_psn(packets));
	mana_advance(sq, &at, at.slot->end_position - at.wqe.position, rdma_psn(packets));
	return 0;
}

int mana_stage_copy(struct mana_sender *qp, const struct ibv_send_wr *wr,
		    const struct ibv_data_buf *pieces, size_t count, uint32_t limit)
{
	uint32_t bytes = mana_pieces_bytes(pieces, count);
	struct mana_rdma_sq *sq = sq_of(qp);
	struct ibv_sge copy;

	if (wr->opcode == IBV_WR_RDMA_READ)
		return mana_queue_refuse(&sq->queue, EINVAL, "a READ cannot be inline");
	if (bytes > limit)
		return mana_queue_refuse(
			&sq->queue, EINVAL,
			"more inline data than max_inline_data: ask for more at creation");
	if (!bytes)
		return mana_stage_send(qp, wr, NULL, 0);
	/* Until there is room, the slot still holds the data of an earlier request. */
	if (!mana_queue_room(&sq->queue, sq->head))
		return ENOMEM;
	copy = mana_bounce_gather(&sq->bounce, mana_next_bounce_slot(sq), pieces, count);
	return mana_stage_send(qp, wr, &copy, 1);
}

void mana_unstage(struct mana_rdma_sq *sq)
{
	sq->head = sq->credit_end = load_relaxed(&sq->queue.posted);
	sq->queue.ring.position = sq->unstaged_position;
	sq->newest_position = sq->withheld_newest;
	sq->psn = sq->unstaged_psn;
	sq->reads.position = sq->queue.withheld ? sq->withheld_reads : sq->reads_rung;
}

MANA_COLD int mana_commit_withheld(struct mana_rdma_sq *sq)
{
	uint32_t requests = sq->head - load_relaxed(&sq->queue.posted);

	sq->withheld_newest = sq->newest_position;
	sq->withheld_reads = sq->reads.position;
	store_release(&sq->queue.posted, sq->head);
	mana_queue_withhold(&sq->queue, requests);
	mana_queue_unlock(&sq->queue);
	return 0;
}

int mana_pin_bounce(struct mana_rdma_qp *qp)
{
	struct mana_rdma_sq *sq = &qp->sq;
	struct mana_bounce bounce = {};
	int err = 0;

	/* Of several posters that need it at once, one makes it. */
	pthread_mutex_lock(&qp->base.qp.control);
	if (!sq->bounce.slot_bytes && sq->copy_limit) {
		err = mana_bounce_init(&bounce, qp->base.qp.pd, sq->queue.slot_mask + 1,
				       sq->copy_limit);
		mana_queue_lock(&sq->queue);
		if (err) {
			/* What the program did not ask for is not tried again. */
			sq->copy_limit = qp->base.qp.cap.max_inline_data;
		} else {
			sq->bounce = bounce;
			sq->pinned_inline = qp->base.qp.cap.max_inline_data;
		}
		mana_queue_unlock(&sq->queue);
	}
	pthread_mutex_unlock(&qp->base.qp.control);
	return err;
}

int mana_free_bounces(struct mana_rdma_qp *qp)
{
	int inline_error = mana_bounce_free(&qp->sq.bounce);
	int address_error = mana_bounce_free(&qp->addresses);

	return inline_error ? inline_error : address_error;
}

void mana_set_path_mtu(struct mana_rdma_sq *sq, enum ibv_mtu mtu)
{
	sq->mtu_log = 7 + mtu;
	sq->mtu = 1U << sq->mtu_log;
	sq->path_header = rdma_path_header(sq->mtu);
	if (sq->is_datagram)
		sq->max_bytes = sq->mtu;
	sq->max_psns_log = sq->max_bytes > sq->mtu ? ilog32((sq->max_bytes - 1) >> sq->mtu_log) : 0;
}

void mana_rewind_sends(struct mana_rdma_sq *sq)
{
	sq->head = sq->acked = sq->credit_end = 0;
	sq->reads.position = sq->reads_rung = 0;
	sq->psn = sq->acked_psn = 0;
	store_relaxed(&sq->retired_psn, 0);
	store_relaxed(sq->trailer_left, 0);
	store_relaxed(sq->trailer_right, 0);
}
