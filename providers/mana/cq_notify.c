// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Completion events. The adapter drops an arm that is ahead of it or repeats the last index rung,
 * and answers one that is behind it with an event at once. `rung` is always that last index.
 */
#include "cq.h"
#include "doorbell.h"
#include "rdma_sends.h"
#include "qp.h"

static void ring(struct mana_cq *cq, uint32_t index, uint32_t arm)
{
	uint32_t period = (cq->mask + 1) * GDMA_CQ_LAPS;

	if (cq->unbound)
		return;
	mana_doorbell_ring(cq->doorbells, GDMA_DOORBELL_CQ, cq->id, (index & (period - 1)) | arm);
	store_relaxed(&cq->rung, index);
}

static bool is_produced(const struct mana_cq *cq, uint32_t index)
{
	return mana_cq_age_at(cq, index) != MANA_CQE_AWAITED;
}

/*
 * For completions that the adapter knows nothing of: arms behind the producer. That hardware then
 * raises an event is inferred, so the caller follows up with an ordinary arm.
 */
static void ring_late(struct mana_cq *cq, uint32_t producer)
{
	ring(cq, producer - (load_relaxed(&cq->rung) == producer - 1 ? 2 : 1), GDMA_DOORBELL_ARM);
}

static uint32_t index_to_arm(const struct mana_cq *cq, uint32_t head)
{
	uint32_t rung = load_relaxed(&cq->rung);

	if (is_before(rung, head))
		return head;
	return rung + is_produced(cq, rung);
}

static bool flush_may_owe(struct mana_cq *cq)
{
	struct mana_queue *queue;

	list_for_each(&cq->flushing, queue, flush_link)
		if (mana_queue_may_owe(queue))
			return true;
	return false;
}

/* Needs the notify lock. */
static void arm(struct mana_cq *cq, bool at_once)
{
	uint32_t index;

	do {
		index = index_to_arm(cq, load_acquire(&cq->head));
		if (at_once && !is_produced(cq, index))
			ring_late(cq, index);
		if (index != load_relaxed(&cq->rung))
			ring(cq, index, GDMA_DOORBELL_ARM);
		/* An arm more than a lap behind is lost, and another thread may be polling. */
	} while (is_before(index + cq->mask / 2, load_acquire(&cq->head)));
}

/*
 * No later send of a QP gives a CQE until its PSN is armed again, so the next poll would be too
 * late for a program that now goes to sleep. Returns whether it saw every unpolled CQE.
 */
static bool arm_psns_ahead(struct mana_cq *cq)
{
	uint32_t head = load_relaxed(&cq->head);
	uint32_t end = mana_cq_producer(cq, MANA_CQ_LOOKAHEAD + 1);

	if (is_before(cq->rearmed, head))
		cq->rearmed = head;
	if (end - head > MANA_CQ_LOOKAHEAD)
		return false;
	for (uint32_t index = cq->rearmed; index != end; index++) {
		const struct gdma_cqe *cqe = mana_cqe_at(cq, index);
		struct mana_qp *qp = mana_cq_find_qp(cq, mana_cqe_trailer(cqe));

		if (mana_cqe_stops_qp(cqe))
			return false;
		if (qp && mana_cqe_type(cqe) == RDMA_CQE_PSN_REACHED &&
		    !(mana_cqe_trailer(cqe) & GDMA_CQE_FROM_SQ) &&
		    mana_takes_psn_cqes(cq, &qp->sq)) {
			mana_sq_read_psn_cqe(&qp->sq, cqe);
			mana_sq_arm_psn(&qp->sq);
		}
		cq->rearmed = index + 1;
	}
	return true;
}

/* A CQE may have more packets to give, or say that no later send will get one. */
static bool raw_event_is_due(const struct mana_cq *cq)
{
	return cq->packets_taken || (cq->raw_queue && cq->raw_queue->is_send &&
				     is_produced(cq, load_relaxed(&cq->head)));
}

/* Whether an event is due now, because the adapter might never raise the one that is owed. */
static bool prepare_to_arm(struct mana_cq *cq)
{
	bool due;

	/* Never wait: the holder may be this thread, inside ibv_start_poll(). */
	if (!mana_trylock(&cq->lock))
		return !mana_cq_is_idle(cq);
	due = cq->ethernet ? raw_event_is_due(cq) : !arm_psns_ahead(cq) || cq->draining;
	mana_unlock(&cq->lock);
	return due;
}

/* The adapter has no solicited-only arm. Arming for everything loses no event. */
int mana_req_notify_cq(struct ibv_cq *ibv_cq, int solicited_only)
{
	struct mana_cq *cq = to_mana_cq(ibv_cq);
	bool due = prepare_to_arm(cq);

	mana_lock(&cq->notify_lock);
	cq->wants_event = true;
	if (cq->id != GDMA_NO_QUEUE_ID)
		arm(cq, due || flush_may_owe(cq));
	mana_unlock(&cq->notify_lock);
	return 0;
}

/* An Ethernet CQ has no id, and so no doorbell, until its queue is bound to a port. */
void mana_cq_bind(struct mana_cq *cq, uint32_t id)
{
	mana_lock(&cq->lock);
	mana_lock(&cq->notify_lock);
	cq->id = id;
	if (cq->wants_event)
		arm(cq, false);
	mana_unlock(&cq->notify_lock);
	mana_unlock(&cq->lock);
}

/*
 * These two go around the kernel call that destroys an Ethernet CQ's queue. No event can be raised
 * after it, so a sleeper is woken before, and its poll waits on the lock for the outcome.
 */
void mana_cq_begin_unbind(struct mana_cq *cq, bool owes_flush)
{
	mana_lock(&cq->lock);
	atomic_fetch_or(&cq->attention, MANA_CQ_UNBINDING);
	mana_lock(&cq->notify_lock);
	if (owes_flush)
		mana_cq_wake(cq);
	cq->unbound = true;
	mana_unlock(&cq->notify_lock);
}

void mana_cq_end_unbind(struct mana_cq *cq, bool unbound)
{
	mana_lock(&cq->notify_lock);
	cq->unbound = unbound;
	/* An arm in between rang nothing. */
	if (cq->wants_event && !unbound)
		arm(cq, false);
	mana_unlock(&cq->notify_lock);
	atomic_fetch_and(&cq->attention, ~MANA_CQ_UNBINDING);
	mana_unlock(&cq->lock);
}

/* Raises the event that an arm is still waiting for. Needs the notify lock. */
void mana_cq_wake(struct mana_cq *cq)
{
	uint32_t rung = load_relaxed(&cq->rung);

	if (!cq->wants_event || cq->id == GDMA_NO_QUEUE_ID || is_produced(cq, rung))
		return;
	cq->wants_event = false;
	ring_late(cq, rung);
	ring(cq, rung, GDMA_DOORBELL_ARM);
}

/* Rings the index before `head`, which leaves `head` itself free for the next arm. */
void mana_cq_keep_alive(struct mana_cq *cq, uint32_t head)
{
	mana_lock(&cq->notify_lock);
	if (mana_cq_needs_keepalive(cq, head)) {
		cq->wants_event = false;
		ring(cq, head - 1, 0);
	}
	mana_unlock(&cq->notify_lock);
}
