// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "rdma/cqe.h"
#include "rdma/sort.h"
#include "rdma/watch.h"

#define RINGS_PER_POLL 4

struct watch {
	struct list_node link;
	struct mana_cq_ring *ring;
	uint32_t qps;
};

int mana_watch_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring)
{
	struct watch *watch = mana_id_map_find(&cq->watches_by_ring, ring->hw.id);

	if (ring->cq == &cq->base)
		return 0;
	if (!watch) {
		if (mana_id_map_reserve(&cq->watches_by_ring, &cq->watch_lock))
			return ENOMEM;
		watch = calloc(1, sizeof(*watch));
		if (!watch)
			return ENOMEM;
		watch->ring = ring;
		mana_id_map_put(&cq->watches_by_ring, ring->hw.id, watch);
		mana_lock(&cq->watch_lock);
		list_add_tail(&cq->watches, &watch->link);
		mana_unlock(&cq->watch_lock);
		atomic_fetch_or(&cq->base.attention, MANA_CQ_WATCHES);
	}
	watch->qps++;
	return 0;
}

void mana_unwatch_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring)
{
	struct watch *watch = mana_id_map_find(&cq->watches_by_ring, ring->hw.id);

	if (!watch || --watch->qps)
		return;
	mana_id_map_remove(&cq->watches_by_ring, ring->hw.id, watch);
	if (!cq->watches_by_ring.used)
		atomic_fetch_and(&cq->base.attention, ~MANA_CQ_WATCHES);
	mana_lock(&cq->watch_lock);
	list_del(&watch->link);
	mana_unlock(&cq->watch_lock);
	free(watch);
}

/*
 * It takes no lock and reads nothing that the ring's poller often writes, so it does not slow that
 * one down. Each CQE is looked at once: `screened` is where the last look ended. The poller is
 * less than a lap past its last milestone, and the adapter at most one lap ahead of the poller.
 */
MANA_INLINE bool holds_an_error(struct mana_rdma_ring *ring)
{
	const struct gdma_cq *hw = &ring->base.hw;
	uint32_t index = load_relaxed(&ring->screened);
	uint32_t passed = load_relaxed(&hw->passed);
	uint32_t start, age;

	if (index - passed > 2 * hw->entries)
		index = passed;
	for (start = index; (age = gdma_cq_age_at(hw, index)) != GDMA_CQE_AWAITED; index++) {
		if (index - passed > 2 * hw->entries)
			return true;
		udma_from_device_barrier();
		if (age == GDMA_CQE_NEW && rdma_cqe_stops_qp(gdma_cq_at(hw, index)))
			return true;
	}
	if (index != start)
		store_relaxed(&ring->screened, index);
	return false;
}

void mana_screen_ring(struct mana_cq_ring *ring)
{
	if (!holds_an_error(to_rdma_ring(ring)))
		return;
	mana_lock(&ring->cq->lock);
	mana_sort_ring(ring);
	mana_unlock(&ring->cq->lock);
}

void mana_screen_watched_rings(struct mana_rdma_cq *cq)
{
	unsigned int left = RINGS_PER_POLL;
	struct watch *watch;

	/* Another poller is doing the same. */
	if (!mana_trylock(&cq->watch_lock))
		return;
	list_for_each(&cq->watches, watch, link) {
		if (!left--) {
			/* The next poll begins with this one. */
			list_del(&cq->watches.n);
			list_add_before(&cq->watches, &watch->link, &cq->watches.n);
			break;
		}
		mana_screen_ring(watch->ring);
	}
	mana_unlock(&cq->watch_lock);
}
