// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/events.h"
#include "queue/flush.h"

void mana_cq_arm(struct mana_cq *cq, bool due)
{
	struct mana_cq_ring *ring;

	mana_lock(&cq->event_lock);
	cq->wants_event = cq->may_be_armed = true;
	due = due || mana_cq_may_owe_flushes(cq);
	mana_for_each_ring(cq, ring) {
		gdma_cq_arm(&ring->hw, due);
		due = false;
	}
	mana_unlock(&cq->event_lock);
}

void mana_cq_link_ring(struct mana_cq_ring *ring, _Atomic(struct mana_cq_ring *) *link)
{
	struct mana_cq *cq = ring->cq;

	mana_lock(&cq->event_lock);
	store_release(link, ring);
	if (cq->may_be_armed)
		gdma_cq_arm(&ring->hw, false);
	mana_unlock(&cq->event_lock);
}

void mana_cq_attach_ring(struct mana_cq_ring *ring, uint32_t id)
{
	struct mana_cq *cq = ring->cq;

	mana_lock(&cq->event_lock);
	ring->hw.id = id;
	ring->hw.doorbells = to_mana_context(cq->verbs.cq.context)->doorbells;
	if (cq->may_be_armed)
		gdma_cq_arm(&ring->hw, false);
	mana_unlock(&cq->event_lock);
}

void mana_cq_detach_ring(struct mana_cq_ring *ring, bool wake)
{
	mana_lock(&ring->cq->event_lock);
	if (wake)
		mana_cq_wake(ring);
	ring->hw.doorbells = NULL;
	mana_unlock(&ring->cq->event_lock);
}
