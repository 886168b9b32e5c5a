// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/unusual.h"
#include "rdma/dealt.h"
#include "rdma/line.h"
#include "rdma/origin.h"
#include "rdma/sort.h"
#include "rdma/usual.h"

static MANA_OUTLINE struct ibv_wc *sort_and_serve(struct mana_cq_ring *ring,
						  const struct gdma_cqe *cqe, struct ibv_wc *wc,
						  const struct ibv_wc *end)
{
	mana_sort_cqe(ring, cqe);
	return mana_line_serve(to_rdma_cq(ring->cq), wc, end);
}

/* An RC CQE may stand for any number of sends. What there is no room for waits in the line. */
MANA_INLINE struct ibv_wc *take_psn_cqe(struct mana_cq_ring *ring, struct mana_rdma_sq *sq,
					const struct gdma_cqe *cqe, struct ibv_wc *wc,
					const struct ibv_wc *end)
{
	mana_read_psn_cqe(sq, cqe);
	if (unlikely(!mana_has_acked(sq)))
		return wc;
	wc = mana_take_acked(sq, wc, end);
	if (mana_has_acked(sq))
		mana_line_begin_draining(to_rdma_cq(ring->cq), sq);
	return wc;
}

/* Takes a run of those from `*cqe` on, moves that past them, and arms the next PSN once. */
static MANA_OUTLINE struct ibv_wc *take_psn_run(struct mana_cq_ring *ring, struct mana_rdma_sq *sq,
						const struct gdma_cqe **cqe, struct ibv_wc *wc,
						const struct ibv_wc *end)
{
	const struct gdma_cqe *next = *cqe;
	uint32_t trailer = gdma_cqe_trailer(next);

	do
		wc = take_psn_cqe(ring, sq, next++, wc, end);
	while (wc != end && next != ring->hw.fenced && gdma_cqe_trailer(next) == trailer &&
	       rdma_cqe_type(next) == RDMA_CQE_PSN_REACHED);
	*cqe = next;
	mana_arm_psn(sq);
	return wc;
}

/* Takes the success of a UC or UD send, as mana_read_sent_cqe() reads it. */
MANA_INLINE bool take_sent(const struct mana_cq_ring *ring, const struct gdma_cqe *cqe,
			   struct ibv_wc *wc)
{
	struct mana_rdma_qp *qp = mana_id_map_find(&to_rdma_cq(ring->cq)->qps_by_sq,
						   rdma_qp_key(gdma_cqe_trailer(cqe)));
	const struct mana_send_slot *slot;
	struct mana_open_sends open;

	if (unlikely(!qp || !rdma_cqe_is_uc_send(cqe) || rdma_cqe_vendor_error(cqe) ||
		     load_acquire(&qp->sq.queue.accepts_from) != ring || qp->sq.psn_doorbell))
		return false;
	open = mana_open_sends(&qp->sq);
	slot = mana_next_signaled(&open);
	if (unlikely(!slot))
		return false;
	mana_complete_send(wc, qp->sq.queue.qp_num, slot);
	mana_acknowledge_and_retire(&qp->sq, slot, open.index + 1);
	return true;
}

static MANA_OUTLINE bool take_datagram(const struct mana_cq_ring *ring, const struct gdma_cqe *cqe,
				       struct ibv_wc *wc)
{
	uint32_t trailer = gdma_cqe_trailer(cqe), index;
	struct mana_rdma_qp *qp = mana_datagram_qp_by_rq(to_rdma_cq(ring->cq), trailer);
	struct mana_queue *queue;

	if (unlikely(!qp || !rdma_cqe_is_datagram(cqe) ||
		     gdma_cqe_word(cqe, RDMA_CQE_RECV_BYTES) < MANA_GRH_BYTES))
		return false;
	queue = &qp->rq.base.queue;
	index = load_relaxed(&queue->retired);
	if (unlikely((trailer & GDMA_QUEUE_ID) != queue->id) ||
	    !mana_awaits_receive(queue, ring, index) ||
	    !mana_fill_receive(queue, index, cqe, rdma_datagram_receive_type(cqe), 0, wc))
		return false;
	mana_add_origin(wc, qp, mana_read_origin(cqe, mana_recv_slot(queue, index)));
	store_release(&queue->retired, index + 1);
	if (qp->rq.base.window)
		mana_rq_move_window(&qp->rq.base);
	return true;
}

static MANA_OUTLINE uint32_t take_dealt_run(struct mana_cq_ring *ring, struct mana_rdma_qp *qp,
					    const struct gdma_cqe *cqe, struct ibv_wc *wc,
					    size_t room)
{
	return mana_take_dealt(&qp->rq, ring, mana_fenced_span(&ring->hw, cqe, wc, room));
}

/* Takes up to `room` CQEs that give one completion each. Returns how many, which may be none. */
MANA_INLINE uint32_t take_successes(struct mana_cq_ring *ring, struct mana_rdma_qp *qp,
				    const struct gdma_cqe *cqe, struct ibv_wc *wc, size_t room)
{
	uint32_t type = rdma_cqe_type(cqe);

	if (!qp)
		return gdma_cqe_trailer(cqe) & GDMA_CQE_FROM_SQ ? take_sent(ring, cqe, wc)
								: take_datagram(ring, cqe, wc);
	if (type != RDMA_CQE_RECV && !rdma_cqe_has_immediate(type))
		return 0;
	return qp->rq.share.srq ? take_dealt_run(ring, qp, cqe, wc, room)
				: mana_take_receive(&qp->rq.base.queue, ring, cqe, type, 0, wc);
}

MANA_INLINE bool is_psn_cqe_of(const struct mana_rdma_qp *qp, const struct mana_cq_ring *ring,
			       const struct gdma_cqe *cqe)
{
	return qp && rdma_cqe_type(cqe) == RDMA_CQE_PSN_REACHED &&
	       mana_takes_psn_cqes(&qp->sq, ring);
}

struct ibv_wc *mana_take_cqe(struct mana_cq_ring *ring, struct mana_rdma_qp *qp,
			     const struct gdma_cqe *cqe, struct ibv_wc *wc,
			     const struct ibv_wc *end)
{
	if (!is_psn_cqe_of(qp, ring, cqe))
		return take_successes(ring, qp, cqe, wc, 1) ? wc + 1
							    : sort_and_serve(ring, cqe, wc, end);
	wc = take_psn_cqe(ring, &qp->sq, cqe, wc, end);
	mana_arm_psn(&qp->sq);
	return wc;
}

struct ibv_wc *mana_take_fenced(struct mana_cq_ring *ring, const struct gdma_cqe *cqe,
				struct ibv_wc *wc, const struct ibv_wc *end)
{
	do {
		struct mana_rdma_qp *qp =
			mana_qp_by_rq(to_rdma_cq(ring->cq), gdma_cqe_trailer(cqe));
		uint32_t taken = take_successes(ring, qp, cqe, wc, end - wc);

		if (taken) {
			wc += taken;
			cqe += taken;
		} else if (is_psn_cqe_of(qp, ring, cqe)) {
			wc = take_psn_run(ring, &qp->sq, &cqe, wc, end);
		} else {
			wc = sort_and_serve(ring, cqe++, wc, end);
		}
	} while (cqe != ring->hw.fenced && wc != end);
	mana_rdma_consume(ring, cqe);
	return wc;
}
