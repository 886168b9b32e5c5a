// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "queue/receive.h"
#include "queue/flush.h"
#include "queue/sge.h"

/* Shows pollers and the adapter the receives before `head`. */
MANA_INLINE void announce(struct mana_rq *rq, uint32_t head)
{
	struct mana_queue *queue = &rq->queue;
	uint32_t count = head - load_relaxed(&queue->posted);

	if (unlikely(!count))
		return;
	store_release(&queue->posted, head);
	if (likely(mana_queue_mode(queue) == MANA_QUEUE_LIVE && !rq->window))
		mana_rq_ring(rq, count, queue->ring.position);
	else
		mana_queue_withhold(queue, count);
}

MANA_INLINE void stage(struct mana_rq *rq, struct gdma_ring *ring, uint32_t head,
		       const struct ibv_recv_wr *wr, uint32_t sges)
{
	*mana_recv_slot(&rq->queue, head) = (struct mana_recv_slot){
		.wr_id = wr->wr_id,
		.position = ring->position,
		.capacity = mana_receive_capacity(wr->sg_list, sges),
	};
	mana_push_scatter_wqe(ring, 0, 0, wr->sg_list, sges);
}

static int check(struct mana_queue *queue, const struct ibv_recv_wr *wr, uint32_t head)
{
	if (mana_queue_mode(queue) == MANA_QUEUE_CLOSED)
		return mana_queue_refuse(queue, EINVAL, "receives need at least INIT");
	if ((uint32_t)wr->num_sge > queue->max_sges)
		return mana_queue_refuse(queue, EINVAL,
					 "a receive has more SGEs than max_recv_sge");
	return mana_queue_room(queue, head) ? 0 : ENOMEM;
}

/* Posts any chain, or says why not. It releases the lock. */
static MANA_OUTLINE int post_rest(struct mana_rq *rq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr, uint32_t head)
{
	struct mana_queue *queue = &rq->queue;
	int err = 0;

	for (; wr && !(err = check(queue, wr, head)); wr = wr->next) {
		if (head - load_relaxed(&queue->posted) == GDMA_DOORBELL_MAX_COUNT &&
		    rq->queue.count_unit)
			announce(rq, head);
		stage(rq, &queue->ring, head++, wr, wr->num_sge);
	}
	announce(rq, head);
	if (!err) {
		mana_queue_unlock(queue);
		return 0;
	}
	if (bad_wr)
		*bad_wr = wr;
	return mana_queue_unlock_refusing(queue, err);
}

/* Takes requests of one SGE, up to what one doorbell can count, with all in registers. */
static MANA_OUTLINE int post_chain(struct mana_rq *rq, struct ibv_recv_wr *wr,
				   struct ibv_recv_wr **bad_wr)
{
	struct mana_queue *queue = &rq->queue;
	uint32_t head = load_relaxed(&queue->posted);
	uint32_t stop = head + min(mana_queue_room(queue, head), GDMA_DOORBELL_MAX_COUNT);
	struct gdma_ring ring = queue->ring;

	if (likely(mana_queue_mode(queue) != MANA_QUEUE_CLOSED))
		for (; wr && likely(head != stop && wr->num_sge == 1); wr = wr->next)
			stage(rq, &ring, head++, wr, 1);
	queue->ring.position = ring.position;
	return post_rest(rq, wr, bad_wr, head);
}

static MANA_COLD int wait_and_post(struct mana_rq *rq, struct ibv_recv_wr *wr,
				   struct ibv_recv_wr **bad_wr)
{
	mana_lock_wait(&rq->queue.lock);
	return post_chain(rq, wr, bad_wr);
}

/*
 * A lone receive of one SGE on a live queue makes no call. If the queue fails after its mode was
 * read here, the failing thread sees the lock held, and the poller looks at the queue again.
 */
int mana_rq_post(struct mana_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_queue *queue = &rq->queue;
	struct gdma_ring ring;
	uint32_t head;

	if (!mana_queue_trylock(queue))
		return wait_and_post(rq, wr, bad_wr);
	head = load_relaxed(&queue->posted);
	if (!wr || wr->next ||
	    unlikely(wr->num_sge != 1 || !mana_queue_room(queue, head) ||
		     mana_queue_mode(queue) != MANA_QUEUE_LIVE))
		return post_chain(rq, wr, bad_wr);

	ring = queue->ring;
	mana_prefetch_next_request(gdma_ring_at(&ring, ring.position), mana_recv_slot(queue, head));
	stage(rq, &ring, head, wr, 1);
	queue->ring.position = ring.position;
	store_release(&queue->posted, head + 1);
	mana_rq_ring(rq, 1, ring.position);
	mana_queue_unlock(queue);
	return 0;
}

static void ring_window(struct mana_rq *rq, uint32_t retired)
{
	struct mana_queue *queue = &rq->queue;
	uint32_t posted = load_relaxed(&queue->posted);
	uint32_t beyond = posted - retired - min(posted - retired, rq->window);

	if (beyond >= queue->withheld || mana_queue_mode(queue) != MANA_QUEUE_LIVE)
		return;
	queue->withheld = beyond;
	mana_rq_ring(rq, 0,
		     beyond ? mana_recv_slot(queue, posted - beyond)->position
			    : queue->ring.position);
}

/* A poller that finds the lock taken leaves this to its holder, who looks again once it is free. */
void mana_rq_move_window(struct mana_rq *rq)
{
	struct mana_queue *queue = &rq->queue;

	while (mana_trylock(&queue->lock)) {
		uint32_t retired = load_acquire(&queue->retired);

		ring_window(rq, retired);
		atomic_store(&queue->lock.held, 0);
		if (atomic_load(&queue->retired) == retired)
			break;
	}
}

int mana_rq_post_metered(struct mana_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int err;

	mana_lock(&rq->queue.lock);
	err = post_chain(rq, wr, bad_wr);
	mana_rq_move_window(rq);
	return err;
}

static void ring_withheld(struct mana_rq *rq)
{
	struct mana_queue *queue = &rq->queue;
	uint32_t posted = load_relaxed(&queue->posted);

	while (rq->queue.count_unit && queue->withheld > GDMA_DOORBELL_MAX_COUNT) {
		queue->withheld -= GDMA_DOORBELL_MAX_COUNT;
		mana_rq_ring(rq, GDMA_DOORBELL_MAX_COUNT,
			     mana_recv_slot(queue, posted - queue->withheld)->position);
	}
	mana_rq_ring(rq, queue->withheld, queue->ring.position);
	queue->withheld = 0;
}

void mana_rq_resume(struct mana_rq *rq)
{
	struct mana_queue *queue = &rq->queue;

	mana_queue_lock(queue);
	if (mana_queue_change_mode(queue, MANA_QUEUE_PAUSED, MANA_QUEUE_LIVE) && queue->withheld &&
	    !rq->window)
		ring_withheld(rq);
	mana_queue_unlock(queue);
	if (rq->window)
		mana_rq_move_window(rq);
}

void mana_rq_fail_oldest(struct mana_rq *rq, struct ibv_wc *wc, enum ibv_wc_status status,
			 uint32_t vendor_error)
{
	uint32_t index = load_relaxed(&rq->queue.retired);

	mana_complete_recv(wc, rq->queue.qp_num, mana_recv_slot(&rq->queue, index), 0);
	mana_wc_fail(wc, status, vendor_error);
	store_release(&rq->queue.retired, index + 1);
}
