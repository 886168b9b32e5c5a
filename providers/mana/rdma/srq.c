// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A QP that goes idle keeps its share for good, so shares are kept as small as they can be. Every
 * QP gets one request. It gets more as its bursts call for them, and only while such *extras* stay
 * under a ceiling. That rises by a step each time the QP's streak of messages doubles, so those
 * that went idle leave room for any that stays busy for longer than they did.
 */
#include <stdlib.h>

#include <ccan/ilog.h>

#include "queue/sge.h"
#include "rdma/srq.h"

#define MAX_SHARE 256U
/* What a QP gets before it has shown a need, while the SRQ has plenty */
#define HEAD_START 32U
/* The streak that earns the ceiling's first step, and the one that earns its last */
#define SHORT_STREAK 16U
#define STEPS 12U
#define LONG_STREAK (SHORT_STREAK << (STEPS - 1))
/* A need shrinks by one in this many messages, so that a single stall is not paid for for ever. */
#define MESSAGES_PER_DECAY 64U

struct mana_srq_request {
	uint64_t wr_id;
	uint32_t sge_count;
	uint32_t capacity;
	struct ibv_sge sges[];
};

static struct mana_srq_request *request_of(const struct mana_srq *srq, uint32_t number)
{
	return srq->requests + number * srq->request_bytes;
}

static void free_srq(struct mana_srq *srq)
{
	free(srq->requests);
	free(srq->unused);
	free(srq->pool);
	free(srq);
}

int mana_srq_create(struct ibv_pd *pd, uint32_t requests, uint32_t sges, struct mana_srq **created)
{
	struct mana_context *context = to_mana_context(pd->context);
	struct mana_srq *srq = mana_alloc_object(sizeof(*srq));

	if (!srq)
		return ENOMEM;
	srq->max_requests = requests;
	srq->max_sges = sges;
	srq->pool_mask = roundup_pow_of_two(requests) - 1;
	srq->request_bytes = sizeof(struct mana_srq_request) + sges * sizeof(struct ibv_sge);
	srq->requests = calloc(requests, srq->request_bytes);
	srq->unused = calloc(requests, sizeof(*srq->unused));
	srq->pool = calloc(srq->pool_mask + 1, sizeof(*srq->pool));
	if (!srq->requests || !srq->unused || !srq->pool) {
		free_srq(srq);
		return ENOMEM;
	}
	for (uint32_t i = 0; i < requests; i++)
		srq->unused[i] = i;
	list_head_init(&srq->starving);
	list_head_init(&srq->wanting);
	mana_pd_hold(pd);
	mana_context_list(context, &context->srqs, &srq->context_link);
	*created = srq;
	return 0;
}

int mana_srq_destroy(struct mana_srq *srq)
{
	bool in_use;

	mana_lock(&srq->lock);
	in_use = srq->qps;
	mana_unlock(&srq->lock);
	if (in_use)
		return mana_refuse(srq->ibv.context, EBUSY,
				   "a QP still uses the SRQ: destroy that first");
	mana_context_unlist(to_mana_context(srq->ibv.context), &srq->context_link);
	mana_pd_release(srq->ibv.pd);
	free_srq(srq);
	return 0;
}

/* No share passes a quarter of the requests: see allowance(). */
uint32_t mana_srq_share_depth(const struct mana_srq *srq)
{
	return min_t(uint32_t, MAX_SHARE, roundup_pow_of_two(srq->max_requests / 4 + 1));
}

static void set_held(struct mana_share *share, uint32_t held)
{
	share->srq->extras += (held - !!held) - (share->held - !!share->held);
	share->held = held;
}

static void set_list(struct mana_share *share, struct list_head *list)
{
	if (share->list)
		list_del(&share->link);
	share->list = list;
	if (list)
		list_add_tail(list, &share->link);
}

static bool is_busy(const struct mana_share *share)
{
	return share->srq->completions - share->last_message <= share->srq->max_requests / 4;
}

static uint32_t target(const struct mana_share *share)
{
	const struct mana_srq *srq = share->srq;
	uint32_t least = srq->extras < srq->max_requests / 8 ? HEAD_START : 1;
	uint32_t wanted = is_busy(share) ? max(share->need, least) : least;

	return min(wanted, share->rq->queue.depth);
}

/* How many the share may grow to. It leaves at least as many extras to others as it has itself. */
static uint32_t allowance(const struct mana_share *share)
{
	const struct mana_srq *srq = share->srq;
	uint32_t quarter = srq->outstanding / 4;
	uint32_t steps = share->streak < SHORT_STREAK ? 0 : ilog32_nz(share->streak / SHORT_STREAK);
	uint32_t ceiling = quarter + quarter * steps / STEPS;
	uint32_t others = srq->extras - (share->held - !!share->held);

	return 1 + (ceiling > others ? (ceiling - others) / 2 : 0);
}

static void deal(struct mana_share *share, uint32_t count)
{
	struct mana_srq *srq = share->srq;
	struct mana_queue *queue = &share->rq->queue;
	uint32_t index = load_relaxed(&queue->posted), end = index + count;
	/* Copies, which the compiler need not read again after each store to the ring */
	struct mana_recv_slot *slots = queue->slots;
	uint32_t *numbers = share->numbers, slot_mask = queue->slot_mask, head = srq->pool_head;
	struct gdma_ring ring = queue->ring;

	for (; index != end; index++) {
		uint32_t number = srq->pool[head++ & srq->pool_mask];
		const struct mana_srq_request *request = request_of(srq, number);

		numbers[index & slot_mask] = number;
		slots[index & slot_mask] =
			(struct mana_recv_slot){ request->wr_id, ring.position | MANA_SLOT_DEALT,
						 request->capacity };
		if (likely(request->sge_count == 1))
			mana_push_scatter_wqe(&ring, 0, 0, request->sges, 1);
		else
			mana_push_scatter_wqe(&ring, 0, 0, request->sges, request->sge_count);
	}
	srq->pool_head = head;
	set_held(share, share->held + count);
	queue->ring.position = ring.position;
	store_release(&queue->posted, end);
	mana_rq_ring(share->rq, count, ring.position);
}

/* Deals what it can, up to `wanted`, and lists the share if that is too few. */
static void fill(struct mana_share *share, uint32_t wanted)
{
	struct mana_srq *srq = share->srq;
	uint32_t pooled = srq->pool_tail - srq->pool_head;
	uint32_t most = min(wanted, allowance(share));

	if (mana_queue_mode(&share->rq->queue) != MANA_QUEUE_LIVE) {
		set_list(share, NULL);
		return;
	}
	if (most > share->held && pooled) {
		uint32_t count = min(most - share->held, pooled);

		deal(share, min(count, GDMA_DOORBELL_MAX_COUNT));
	}
	wanted = target(share);
	/* Several at a time share a doorbell. */
	share->low = wanted - wanted / 4;
	set_list(share, !share->held	       ? &srq->starving
			: share->held < wanted ? &srq->wanting
					       : NULL);
}

/* For when the pool has gained `count` requests. Every QP gets its first before any gets more. */
static void serve_lists(struct mana_srq *srq, uint32_t count)
{
	struct mana_share *share;

	while (srq->pool_head != srq->pool_tail &&
	       (share = list_top(&srq->starving, struct mana_share, link)))
		fill(share, 1);
	while (count-- && srq->pool_head != srq->pool_tail &&
	       (share = list_top(&srq->wanting, struct mana_share, link)))
		fill(share, target(share));
}

/* `number` is on top of the unused ones. The caller takes it off, and moves the pool's tail. */
MANA_INLINE void put_in_pool(struct mana_srq *srq, uint32_t tail, uint32_t number,
			     const struct ibv_recv_wr *wr, uint32_t sge_count)
{
	struct mana_srq_request *request = request_of(srq, number);

	*request = (struct mana_srq_request){
		.wr_id = wr->wr_id,
		.sge_count = sge_count,
		.capacity = mana_receive_capacity(wr->sg_list, sge_count),
	};
	for (uint32_t i = 0; i < sge_count; i++)
		request->sges[i] = wr->sg_list[i];
	srq->pool[tail & srq->pool_mask] = number;
}

static MANA_COLD int refuse(struct mana_srq *srq, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr)
{
	if (bad_wr)
		*bad_wr = wr;
	if ((uint32_t)wr->num_sge > srq->max_sges)
		return mana_refuse(srq->ibv.context, EINVAL,
				   "a receive has more SGEs than the SRQ's max_sge");
	return mana_result(ENOMEM);
}

MANA_INLINE bool has_listed_shares(const struct mana_srq *srq)
{
	return !list_empty(&srq->starving) || !list_empty(&srq->wanting);
}

static MANA_OUTLINE int post_and_unlock(struct mana_srq *srq, struct ibv_recv_wr *wr,
					struct ibv_recv_wr **bad_wr)
{
	const uint32_t *top = &srq->unused[srq->max_requests - srq->outstanding];
	uint32_t tail = srq->pool_tail, count;

	for (; wr && likely(top != srq->unused); wr = wr->next) {
		if (likely(wr->num_sge == 1))
			put_in_pool(srq, tail++, *--top, wr, 1);
		else if ((uint32_t)wr->num_sge <= srq->max_sges)
			put_in_pool(srq, tail++, *--top, wr, wr->num_sge);
		else
			break;
	}
	count = tail - srq->pool_tail;
	srq->pool_tail = tail;
	srq->outstanding += count;
	if (has_listed_shares(srq))
		serve_lists(srq, count);
	mana_unlock(&srq->lock);
	return unlikely(wr) ? refuse(srq, wr, bad_wr) : 0;
}

static MANA_COLD int wait_and_post(struct mana_srq *srq, struct ibv_recv_wr *wr,
				   struct ibv_recv_wr **bad_wr)
{
	mana_lock_wait(&srq->lock);
	return post_and_unlock(srq, wr, bad_wr);
}

/* A lone request that no QP waits for needs no call, and so no saving of registers. */
int mana_srq_post(struct mana_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (!mana_trylock(&srq->lock))
		return wait_and_post(srq, wr, bad_wr);
	if (!wr || wr->next || wr->num_sge != 1 || srq->outstanding == srq->max_requests ||
	    has_listed_shares(srq))
		return post_and_unlock(srq, wr, bad_wr);
	put_in_pool(srq, srq->pool_tail++, srq->unused[srq->max_requests - ++srq->outstanding], wr,
		    1);
	mana_unlock(&srq->lock);
	return 0;
}

int mana_share_init(struct mana_share *share, struct mana_srq *srq, struct mana_rq *rq)
{
	bool fits;

	share->numbers = calloc(rq->queue.slot_mask + 1, sizeof(*share->numbers));
	if (!share->numbers)
		return ENOMEM;
	mana_lock(&srq->lock);
	fits = srq->qps < mana_srq_max_qps(srq);
	srq->qps += fits;
	mana_unlock(&srq->lock);
	if (!fits) {
		free(share->numbers);
		return mana_refuse(srq->ibv.context, ENOMEM,
				   "an SRQ of %u requests serves at most %u QPs: make it larger",
				   srq->max_requests, mana_srq_max_qps(srq));
	}
	share->srq = srq;
	share->rq = rq;
	return 0;
}

void mana_share_uninit(struct mana_share *share)
{
	if (!share->srq)
		return;
	free(share->numbers);
	mana_lock(&share->srq->lock);
	share->srq->qps--;
	mana_unlock(&share->srq->lock);
}

void mana_share_fill(struct mana_share *share)
{
	if (!share->srq)
		return;
	mana_lock(&share->srq->lock);
	fill(share, target(share));
	mana_unlock(&share->srq->lock);
}

void mana_share_await_dealer(struct mana_share *share)
{
	if (share->srq)
		mana_await_holder(&share->srq->lock);
}

/* They go to the pool's front, in their order, as they are older than any that are there. */
void mana_share_give_back(struct mana_share *share, uint32_t kept)
{
	struct mana_srq *srq = share->srq;
	struct mana_queue *queue;
	uint32_t posted, count;

	if (!srq)
		return;
	queue = &share->rq->queue;
	mana_lock(&srq->lock);
	posted = load_relaxed(&queue->posted);
	count = share->held - kept;
	for (uint32_t i = 0; i < count; i++)
		srq->pool[--srq->pool_head & srq->pool_mask] =
			share->numbers[--posted & queue->slot_mask];
	store_relaxed(&queue->posted, posted);
	set_held(share, kept);
	set_list(share, NULL);
	share->need = share->streak = 0;
	serve_lists(srq, count);
	mana_unlock(&srq->lock);
}

static MANA_OUTLINE void refill_and_unlock(struct mana_share *share)
{
	fill(share, target(share));
	mana_unlock(&share->srq->lock);
}

/* The share itself may have cut a burst short, so the need is twice the burst. */
MANA_INLINE void note_traffic(struct mana_share *share, uint32_t count, uint32_t burst,
			      uint32_t retired)
{
	share->streak = min((is_busy(share) ? share->streak : 0) + count, LONG_STREAK);
	share->last_message = share->srq->completions += count;
	if (share->need < 2 * burst) {
		share->need = 2 * burst;
		share->low = max(share->low, burst + 1);
	} else if (retired % MESSAGES_PER_DECAY < count && share->need) {
		share->need--;
	}
}

void mana_share_complete(struct mana_share *share, uint32_t count, uint32_t burst)
{
	struct mana_srq *srq = share->srq;
	const struct mana_queue *queue = &share->rq->queue;
	uint32_t end = load_relaxed(&queue->retired), index = end - count, *unused;

	mana_lock(&srq->lock);
	unused = &srq->unused[srq->max_requests - srq->outstanding];
	do
		*unused++ = share->numbers[index & queue->slot_mask];
	while (++index != end);
	srq->outstanding -= count;
	share->held -= count;
	srq->extras -= count - !share->held;
	note_traffic(share, count, burst, end);
	if (share->held < share->low)
		refill_and_unlock(share);
	else
		mana_unlock(&srq->lock);
}
