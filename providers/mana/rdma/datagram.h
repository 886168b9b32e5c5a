/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Staging a UD send. It is built first and *addressed* afterwards, because ibv_wr_*() may name the
 * destination after the data. All of this needs the send queue's lock.
 */
#ifndef MANA_RDMA_DATAGRAM_H
#define MANA_RDMA_DATAGRAM_H

#include "rdma/address.h"
#include "rdma/send.h"

/* A request's Q_Key with this bit stands for the QP's own. */
#define MANA_OWN_QKEY (1U << 31)

MANA_INLINE bool mana_has_destination(const struct mana_rdma_qp *qp, const struct ibv_send_wr *wr)
{
	return likely(wr->wr.ud.ah && wr->wr.ud.ah->context == qp->base.qp.verbs.qp.context &&
		      wr->wr.ud.remote_qpn <= GDMA_QUEUE_ID);
}

static inline int mana_check_destination(struct mana_rdma_qp *qp, const struct ibv_send_wr *wr)
{
	if (mana_has_destination(qp, wr))
		return 0;
	return mana_queue_refuse(
		&qp->sq.queue, EINVAL,
		"a UD send needs an AH of its context, and a QP number of 24 bits");
}

MANA_INLINE struct rdma_address *mana_address_slot(const struct mana_rdma_qp *qp, uint32_t index)
{
	return (struct rdma_address *)mana_bounce_slot(&qp->addresses,
						       index & qp->sq.queue.slot_mask);
}

/* Writes a request's slot and its WQE, but for the destination, and moves the queue past it. */
MANA_INLINE void mana_build_datagram(struct mana_rdma_qp *qp, const struct ibv_send_wr *wr,
				     enum ibv_wr_opcode opcode, struct rdma_payload payload)
{
	const struct rdma_operation *operation = &rdma_datagram_operations[opcode];
	struct mana_rdma_sq *sq = &qp->sq;
	struct mana_place at = mana_next_place(sq);
	uint32_t request = rdma_request_word(operation, wr->send_flags | sq->forced_flags, at.psn);
	uint32_t wqe_bytes = rdma_datagram_wqe_bytes(payload.count);
	struct ibv_sge address = mana_bounce_sge(&qp->addresses, mana_address_slot(qp, at.index),
						 sizeof(struct rdma_address));

	mana_prefetch_next_request(at.wqe.first_unit, at.slot);
	mana_advance(sq, &at, wqe_bytes, rdma_psn(1));
	mana_fill_slot(&at, wr, operation, request + rdma_psn(1), wqe_bytes, payload.bytes);
	rdma_put_datagram_wqe(&sq->queue.ring, at.wqe, operation, wr, &address, payload,
			      sq->path_header, request);
}

/* For the request that was built last. `wr` must have a destination. */
MANA_INLINE void mana_address_newest(struct mana_rdma_qp *qp, const struct ibv_send_wr *wr)
{
	struct rdma_address *address = mana_address_slot(qp, qp->sq.head - 1);
	uint32_t qkey = wr->wr.ud.remote_qkey;

	rdma_put_destination(gdma_ring_at(&qp->sq.queue.ring, qp->sq.newest_position),
			     wr->wr.ud.remote_qpn,
			     unlikely(qkey & MANA_OWN_QKEY) ? load_relaxed(&qp->qkey) : qkey);
	*address = to_mana_ah(wr->wr.ud.ah)->address;
}

/* For one SGE that is not inline. Returns false if the request is no SEND, or must be refused. */
MANA_INLINE bool mana_try_stage_plain_datagram(struct mana_rdma_qp *qp,
					       const struct ibv_send_wr *wr)
{
	struct rdma_payload payload = { wr->sg_list, 1, wr->sg_list->length };

	if (unlikely(wr->opcode != IBV_WR_SEND || payload.bytes > qp->sq.mtu) ||
	    !mana_has_destination(qp, wr) || !mana_has_credit(&qp->sq))
		return false;
	mana_build_datagram(qp, wr, IBV_WR_SEND, payload);
	mana_address_newest(qp, wr);
	return true;
}

#endif
