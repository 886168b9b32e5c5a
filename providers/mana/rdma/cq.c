// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/cq.h"
#include "queue/events.h"
#include "rdma/cqe.h"
#include "rdma/line.h"
#include "rdma/poll.h"
#include "rdma/rings.h"
#include "rdma/sort.h"

/* With more unread CQEs than this, an arm raises an event rather than look at them all. */
#define ARM_LOOKAHEAD 16

/*
 * Whether a program that now goes to sleep could miss an event for want of reading this ring. A QP
 * gives no CQE for later sends until its PSN is armed again, and none at all after a failure.
 */
static bool holds_up_events(const struct gdma_cq *ring)
{
	uint32_t index = gdma_cq_head(ring), end = index + ARM_LOOKAHEAD;

	for (; gdma_cq_age_at(ring, index) == GDMA_CQE_NEW; index++) {
		const struct gdma_cqe *cqe = gdma_cq_at(ring, index);

		udma_from_device_barrier();
		if (index == end || rdma_cqe_type(cqe) == RDMA_CQE_PSN_REACHED ||
		    rdma_cqe_stops_qp(cqe))
			return true;
	}
	return false;
}

static bool needs_sorting(struct mana_cq *cq)
{
	struct mana_cq_ring *ring;
	bool held_up = false, fires = false;

	mana_lock(&cq->event_lock);
	mana_for_each_ring(cq, ring) {
		fires |= gdma_cq_arm_would_fire(&ring->hw);
		held_up |= holds_up_events(&ring->hw);
	}
	mana_unlock(&cq->event_lock);
	return held_up && !fires;
}

static void arm(struct mana_cq *base)
{
	struct mana_rdma_cq *cq = to_rdma_cq(base);
	bool due;

	mana_lock(&base->lock);
	mana_line_review_doubts(cq, UINT32_MAX);
	due = load_relaxed(&base->has_backlog) || mana_line_has_busy_doubt(cq);
	if (needs_sorting(base))
		mana_sort_rings(cq);
	mana_cq_arm(base, due);
	mana_unlock(&base->lock);
}

static void uninit(struct mana_cq *base)
{
	struct mana_rdma_cq *cq = to_rdma_cq(base);

	mana_cq_ring_release(cq->outgrown);
	mana_cq_ring_release(cq->first_watched);
	mana_id_map_free(&cq->qps_by_rq);
	mana_id_map_free(&cq->qps_by_sq);
	mana_id_map_free(&cq->watches_by_ring);
	pthread_mutex_destroy(&cq->mutex);
}

static const struct mana_cq_ops rdma_cq_ops = {
	.poll = mana_rdma_poll,
	.poll_elsewhere = mana_rdma_poll_elsewhere,
	.offer_batches = mana_rdma_offer_poll_batches,
	.arm = arm,
	.resize = mana_rings_resize,
	.prepare_destroy = mana_rings_destroy_further,
	.uninit = uninit,
};

bool mana_is_rdma_cq(struct ibv_cq *cq)
{
	return to_mana_cq(cq)->ops == &rdma_cq_ops;
}

void mana_rdma_cq_init(struct mana_cq *base, uint32_t vector)
{
	struct mana_rdma_cq *cq = to_rdma_cq(base);

	base->ops = &rdma_cq_ops;
	to_rdma_ring(base->rings)->linked = true;
	cq->vector = vector;
	list_head_init(&cq->line);
	list_head_init(&cq->doubts);
	list_head_init(&cq->untold);
	list_head_init(&cq->watches);
	mana_id_map_init(&cq->qps_by_rq);
	mana_id_map_init(&cq->qps_by_sq);
	mana_id_map_init(&cq->watches_by_ring);
	pthread_mutex_init(&cq->mutex, NULL);
}
