// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Which queues a CQ serves, and what becomes of their CQEs when they leave. */
#include "cq.h"
#include "qp.h"

static bool is_failure(const struct gdma_cqe *cqe)
{
	uint32_t header = mana_cqe_word(cqe, RDMA_CQE_HEADER);

	return mana_cqe_stops_qp(cqe) &&
	       FIELD_GET(RDMA_CQE_VENDOR_ERROR, header) != RDMA_VENDOR_STOPPED;
}

/* Software may rewrite a CQE that it has not consumed, if the owner bits stay. */
static void move_cqe(struct gdma_cqe *to, const struct gdma_cqe *from)
{
	uint32_t owner_bits = ~(GDMA_CQE_OWNER_ONE - 1);

	memcpy(to->word, from->word, sizeof(to->word));
	store_relaxed(&to->trailer, htole32((mana_cqe_trailer(to) & owner_bits) |
					    (mana_cqe_trailer(from) & ~owner_bits)));
}

/*
 * Drops the CQEs of a QP that the adapter has stopped, and closes the gaps so that they take no
 * room. Returns whether one of them reported a failure.
 */
bool mana_cq_purge(struct mana_cq *cq, struct mana_qp *qp)
{
	uint32_t head = load_relaxed(&cq->head);
	uint32_t kept = mana_cq_producer(cq, cq->mask + 1);
	bool had_error = false;

	for (uint32_t index = kept; index != head;) {
		struct gdma_cqe *cqe = mana_cqe_at(cq, --index);

		if (mana_cq_find_qp(cq, mana_cqe_trailer(cqe)) == qp)
			had_error |= is_failure(cqe);
		else if (--kept != index)
			move_cqe(mana_cqe_at(cq, kept), cqe);
	}
	if (cq->owes_psn_arm == &qp->sq)
		cq->owes_psn_arm = NULL;
	if (kept != head) {
		cq->rearmed = kept;
		/* If its CQE is still there, reading that again does no harm. */
		cq->draining = NULL;
		store_release(&cq->head, kept);
		mana_cq_restart_flushes(cq);
	}
	mana_cq_keep_alive(cq, kept);
	return had_error;
}

static int map_id(struct mana_cq *cq, struct mana_qp_map *map, uint32_t id, struct mana_qp *qp)
{
	struct mana_qp *previous = mana_qp_map_find(map, id);

	/* The kernel may have reused the id of a QP that another thread is still destroying. */
	if (previous)
		mana_cq_purge(cq, previous);
	return mana_qp_map_put(map, id, qp);
}

int mana_cq_add_qp(struct mana_cq *cq, struct mana_qp *qp)
{
	if (map_id(cq, &cq->by_rq, qp->rq.queue.id, qp) ||
	    map_id(cq, &cq->by_sq, qp->sq.queue.id, qp))
		return ENOMEM;
	mana_cq_check_room(cq);
	return 0;
}

void mana_cq_remove_qp(struct mana_cq *cq, struct mana_qp *qp)
{
	mana_cq_purge(cq, qp);
	if (mana_qp_map_find(&cq->by_rq, qp->rq.queue.id) == qp)
		mana_qp_map_remove(&cq->by_rq, qp->rq.queue.id);
	if (mana_qp_map_find(&cq->by_sq, qp->sq.queue.id) == qp)
		mana_qp_map_remove(&cq->by_sq, qp->sq.queue.id);
}

int mana_cq_claim(struct mana_queue *queue)
{
	struct mana_cq *cq = queue->cq;
	bool taken;

	mana_lock(&cq->lock);
	taken = cq->raw_queue || cq->id != GDMA_NO_QUEUE_ID;
	if (!taken)
		cq->raw_queue = queue;
	mana_unlock(&cq->lock);
	if (taken)
		return mana_refuse(cq->verbs.cq.context, EINVAL,
				   "an Ethernet CQ serves one queue, once");
	return 0;
}

void mana_cq_unclaim(struct mana_queue *queue)
{
	struct mana_cq *cq = queue->cq;

	mana_lock(&cq->lock);
	if (cq->raw_queue == queue)
		cq->raw_queue = NULL;
	mana_queue_cancel_flush(queue);
	mana_unlock(&cq->lock);
}
