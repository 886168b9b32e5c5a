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

static void note_sole_watch(struct mana_rdma_cq *cq)
{
	const struct watch *watch = list_top(&cq->watches, struct watch, link);
	bool is_sole = cq->watches_by_ring.used == 1 && watch->ring == cq->first_watched;

	store_release(&cq->sole_watch, is_sole ? to_rdma_ring(watch->ring) : NULL);
}

void mana_confirm_watch(struct mana_rdma_cq *cq, struct mana_cq_ring *ring)
{
	/* Memory from the program's allocator must go back with its own CQ. */
	if (cq->first_watched || ring->cq == &cq->base || !mana_buf_is_system(&ring->buf))
		return;
	cq->first_watched = ring;
	mana_cq_ring_hold(ring);
	mana_lock(&cq->watch_lock);
	note_sole_watch(cq);
	mana_unlock(&cq->watch_lock);
}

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
		note_sole_watch(cq);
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
	note_sole_watch(cq);
	mana_unlock(&cq->watch_lock);
	free(watch);
}

/*
 * It takes no lock and reads nothing that the ring's poller often writes, so it does not slow that
 * one down. Each CQE is looked at once.
 */
MANA_INLINE bool holds_an_error(struct mana_rdma_ring *ring)
{
	const struct gdma_cq *hw = &ring->base.hw;
	uint32_t passed = load_relaxed(&hw->passed);
	uint32_t start = mana_first_unscreened(ring, passed), index, age;

	for (index = start; (age = gdma_cq_age_at(hw, index)) != GDMA_CQE_AWAITED; index++) {
		if (index - passed > 2 * hw->entries)
			return true;
		udma_from_device_barrier();
		if (age == GDMA_CQE_NEW && rdma_cqe_stops_qp(gdma_cq_at(hw, index)))
			return true;
	}
	if (index != load_relaxed(&ring->screened))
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
