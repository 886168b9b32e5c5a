// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/sort.h"
#include "rdma/acks.h"
#include "rdma/failure.h"
#include "rdma/line.h"
#include "rdma/origin.h"
#include "rdma/receives.h"
#include "rdma/status.h"

#define VENDOR_MESSAGE_TOO_LONG 0x102

static void sort_receive(struct mana_cq_ring *ring, struct mana_rdma_rq *rq,
			 const struct gdma_cqe *cqe)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ring->cq);
	struct mana_queue *queue = &rq->base.queue;
	uint32_t bytes = gdma_cqe_word(cqe, RDMA_CQE_RECV_BYTES);
	uint32_t index = load_relaxed(&queue->retired) + rq->sorted, type = rdma_cqe_type(cqe);
	struct mana_recv_slot *slot = mana_recv_slot(queue, index);

	if (!mana_awaits_receive(queue, ring, index) ||
	    !mana_cqe_names(cqe, slot, rq->share.srq ? MANA_SLOT_DEALT : 0))
		return;
	if (rq->sorted_origins)
		type = rdma_datagram_receive_type(cqe);
	if (!mana_receive_holds(slot, type, bytes) ||
	    (rq->sorted_origins && bytes < MANA_GRH_BYTES)) {
		mana_fail_side(&rq->side, cq,
			       (struct mana_failure){ .vendor_error = VENDOR_MESSAGE_TOO_LONG,
						      .status = IBV_WC_LOC_LEN_ERR });
		return;
	}
	if (rq->sorted_origins)
		rq->sorted_origins[index & queue->slot_mask] = mana_read_origin(cqe, slot);
	slot->position = gdma_cqe_word(cqe, RDMA_CQE_IMMEDIATE);
	slot->capacity = bytes;
	rq->sorted_types[index & queue->slot_mask] = type;
	rq->sorted++;
	mana_line_join(cq, &rq->side);
}

/* A failed send may be unsignaled. If the position names none, the oldest takes the error. */
static struct mana_failure read_uc_failure(const struct mana_rdma_sq *sq,
					   const struct gdma_cqe *cqe)
{
	struct mana_failure failure = { .vendor_error = rdma_cqe_vendor_error(cqe) };
	uint32_t posted = load_acquire(&sq->queue.posted);
	uint32_t position = le32toh(load_relaxed(sq->trailer_left)) * GDMA_UNIT_BYTES;

	failure.vendor_error = mana_widen_send_error(failure.vendor_error);
	failure.status = mana_status_of(failure.vendor_error);

	for (uint32_t index = load_relaxed(&sq->queue.retired); index != posted; index++) {
		if (!((position ^ gdma_cqe_word(cqe, RDMA_CQE_UC_WQE)) &
		      RDMA_CQE_UC_POSITION_BITS)) {
			failure.psn = mana_end_psn(sq, index) - rdma_psn(1);
			failure.names_psn = true;
			break;
		}
		position = mana_send_slot(&sq->queue, index)->end_position;
	}
	return failure;
}

static bool is_from_responder(const struct mana_rdma_qp *qp, uint32_t trailer)
{
	return (trailer & GDMA_QUEUE_ID) ==
	       (trailer & GDMA_CQE_FROM_SQ ? qp->responder_sq_id : qp->rq.base.queue.id);
}

static void sort_error(struct mana_rdma_cq *cq, struct mana_rdma_qp *qp, const struct gdma_cqe *cqe)
{
	struct mana_failure failure = { .vendor_error = rdma_cqe_vendor_error(cqe) };
	uint32_t psn_and_opcode = gdma_cqe_word(cqe, RDMA_CQE_PSN);

	if (is_from_responder(qp, gdma_cqe_trailer(cqe))) {
		failure.status = mana_receive_status_of(
			failure.vendor_error, FIELD_GET(RDMA_CQE_PACKET_OPCODE, psn_and_opcode));
		mana_fail_side(&qp->rq.side, cq, failure);
		return;
	}
	failure.status = mana_status_of(failure.vendor_error);
	failure.psn = rdma_psn(psn_and_opcode);
	/* A queue that never opened has no PSNs yet. */
	failure.names_psn = load_acquire(&qp->sq.queue.accepts_from);
	mana_fail_side(&qp->sq.side, cq, failure);
}

/*
 * Counts a failure whose QP_FATAL may still be read, even one of a connection that has been reset
 * since: see mana_rdma_take_fatal_event(). A modify to ERR raises no such event.
 */
static void expect_fatal_event(struct mana_rdma_qp *qp, const struct gdma_cqe *cqe)
{
	if (rdma_cqe_stops_qp(cqe) && rdma_cqe_vendor_error(cqe) != RDMA_VENDOR_STOPPED &&
	    !atomic_exchange(&qp->failure_counted, true))
		atomic_fetch_add(&qp->awaited_fatal_events, 1);
}

static bool sort_send(struct mana_cq_ring *ring, struct mana_rdma_sq *sq,
		      const struct gdma_cqe *cqe)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ring->cq);
	uint32_t acked_psn;

	if (load_acquire(&sq->queue.accepts_from) != ring)
		return true;
	acked_psn = sq->acked_psn;
	if (sq->psn_doorbell) {
		if (rdma_cqe_type(cqe) != RDMA_CQE_PSN_REACHED ||
		    (gdma_cqe_trailer(cqe) & GDMA_CQE_FROM_SQ))
			return true;
		mana_read_psn_cqe(sq, cqe);
		mana_arm_psn(sq);
	} else if (rdma_cqe_stops_qp(cqe)) {
		mana_fail_side(&sq->side, cq, read_uc_failure(sq, cqe));
	} else if (rdma_cqe_is_uc_send(cqe)) {
		mana_read_sent_cqe(sq);
	}
	if (mana_has_acked(sq))
		mana_line_join(cq, &sq->side);
	return !sq->psn_doorbell || sq->acked_psn != acked_psn;
}

bool mana_sort_cqe(struct mana_cq_ring *ring, const struct gdma_cqe *cqe)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ring->cq);
	uint32_t trailer = gdma_cqe_trailer(cqe), type = rdma_cqe_type(cqe);
	bool from_sq = trailer & GDMA_CQE_FROM_SQ;
	struct mana_rdma_qp *qp =
		mana_id_map_find(from_sq ? &cq->qps_by_sq : &cq->qps_by_rq, rdma_qp_key(trailer));

	if (!qp)
		qp = mana_datagram_qp_by_rq(cq, trailer);
	/* In another ring than its own, a QP's id is that of an earlier QP. */
	if (!qp || (ring != qp->sq.queue.cq_ring && ring != qp->rq.base.queue.cq_ring))
		return true;
	expect_fatal_event(qp, cqe);
	if (type == RDMA_CQE_ERROR)
		sort_error(cq, qp, cqe);
	else if (from_sq || type == RDMA_CQE_PSN_REACHED)
		return sort_send(ring, &qp->sq, cqe);
	/* As in stock, any other type from the responder RQ is a receive. */
	else if (is_from_responder(qp, trailer) ||
		 (type >= RDMA_CQE_RECV && type <= RDMA_CQE_WRITE_IMM))
		sort_receive(ring, &qp->rq, cqe);
	return true;
}

/* A lap covers all that was there at the start, however the adapter answers the arms. */
void mana_sort_ring(struct mana_cq_ring *ring)
{
	const struct gdma_cqe *cqe;

	for (int left = ring->hw.entries; left && (cqe = mana_cq_peek(ring)); left--) {
		if (!mana_sort_cqe(ring, cqe))
			left = min(left, mana_patience(ring));
		mana_rdma_consume(ring, cqe + 1);
	}
	store_relaxed(&to_rdma_ring(ring)->screened, gdma_cq_head(&ring->hw));
}

void mana_sort_rings(struct mana_rdma_cq *cq)
{
	struct mana_cq_ring *ring;

	mana_for_each_ring(&cq->base, ring)
		mana_sort_ring(ring);
}

void mana_lock_and_sort_ring(struct mana_cq_ring *ring)
{
	if (gdma_cq_is_empty(&ring->hw))
		return;
	mana_lock(&ring->cq->lock);
	mana_sort_ring(ring);
	mana_unlock(&ring->cq->lock);
}

/* A CQ that is never found empty looks at the rings that it watches from here. */
MANA_COLD void mana_rdma_pass_milestone(struct mana_cq_ring *ring)
{
	if (load_relaxed(&ring->cq->attention) & MANA_CQ_WATCHES)
		atomic_fetch_or(&ring->cq->attention, MANA_CQ_WATCH_DUE);
	mana_cq_pass_milestone(ring);
}
