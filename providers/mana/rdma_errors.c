// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A CQE that reports an error is only recorded. The flush gives it to its request, in order. */
#include "rdma_cqe.h"

#define VENDOR_MESSAGE_TOO_LONG 0x102
#define VENDOR_SEND_SIDE 0x200

static void fail_queue(struct mana_cq *cq, struct mana_qp *qp, struct mana_queue *queue,
		       struct mana_failure failure)
{
	struct mana_failure none = {};

	if (load_relaxed(&qp->state) == IBV_QPS_RESET)
		return;
	failure.reported = true;
	atomic_compare_exchange_strong(&queue->failure, &none, failure);
	if (queue->cq == cq)
		store_relaxed(&queue->accepts_from, NULL);
	mana_qp_fail_from_poll(qp);
}

static bool concerns_sends(const struct mana_qp *qp, uint32_t trailer)
{
	uint32_t id = trailer & GDMA_CQE_QUEUE_ID;

	if (trailer & GDMA_CQE_FROM_SQ)
		return id != qp->responder_sq_id;
	return id != qp->rq.queue.id;
}

MANA_COLD void mana_take_error_cqe(struct mana_cq *cq, struct mana_qp *qp,
				   const struct gdma_cqe *cqe)
{
	bool sends = concerns_sends(qp, mana_cqe_trailer(cqe));
	struct mana_failure failure = {
		.vendor_error =
			FIELD_GET(RDMA_CQE_VENDOR_ERROR, mana_cqe_word(cqe, RDMA_CQE_HEADER)),
		.psn = mana_psn(mana_cqe_word(cqe, RDMA_CQE_PSN)),
		/* A queue that never opened has no PSNs yet. */
		.names_psn = sends && load_acquire(&qp->sq.queue.accepts_from),
	};

	fail_queue(cq, qp, sends ? &qp->sq.queue : &qp->rq.queue, failure);
}

MANA_COLD void mana_take_overlong_recv(struct mana_cq *cq, struct mana_qp *qp)
{
	fail_queue(cq, qp, &qp->rq.queue,
		   (struct mana_failure){ .vendor_error = VENDOR_MESSAGE_TOO_LONG });
}

MANA_COLD void mana_take_uc_error(struct mana_cq *cq, struct mana_qp *qp, uint32_t vendor_error,
				  uint32_t psn)
{
	struct mana_failure failure = { .vendor_error = vendor_error,
					.psn = psn,
					.names_psn = true };

	/* Inferred: this CQE's field is one bit too narrow for the codes of the send side. */
	if (mana_status_of(vendor_error) == IBV_WC_GENERAL_ERR &&
	    mana_status_of(vendor_error | VENDOR_SEND_SIDE) != IBV_WC_GENERAL_ERR)
		failure.vendor_error |= VENDOR_SEND_SIDE;

	fail_queue(cq, qp, &qp->sq.queue, failure);
}
