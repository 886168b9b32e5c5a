// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/cq.h"
#include "eth/poll.h"
#include "queue/events.h"
#include "queue/flush.h"

static void arm(struct mana_cq *base)
{
	struct mana_eth_cq *cq = to_eth_cq(base);

	mana_lock(&base->lock);
	/* An unread CQE may have more packets to give, or say that no later send will get one. */
	mana_cq_arm(base, cq->packets_taken || (cq->queue && cq->queue->sends &&
						!gdma_cq_is_empty(&mana_eth_ring(cq)->hw)));
	mana_unlock(&base->lock);
}

/* The kernel cannot change a ring, so only the promise about the present one can grow. */
static int resize(struct mana_cq *base, uint32_t completions)
{
	uint32_t entries = mana_eth_ring(to_eth_cq(base))->hw.entries;
	struct ibv_cq *cq = &base->verbs.cq;

	if (completions > entries)
		return mana_refuse(
			cq->context, EOPNOTSUPP,
			"the kernel cannot enlarge a ring of %u entries: create an Ethernet CQ at its final size",
			entries);
	mana_lock(&base->lock);
	cq->cqe = max_t(uint32_t, cq->cqe, completions);
	mana_unlock(&base->lock);
	return 0;
}

/* The kernel checks this too, but not once the device is gone. */
static int check_unused(struct mana_cq *base)
{
	bool in_use;

	mana_lock(&base->lock);
	in_use = to_eth_cq(base)->queue;
	mana_unlock(&base->lock);
	return in_use ? mana_refuse(base->verbs.cq.context, EBUSY,
				    "a queue still uses the CQ: destroy its QP or WQ first")
		      : 0;
}

static const struct mana_cq_ops eth_cq_ops = {
	.poll = mana_eth_poll,
	.poll_elsewhere = mana_eth_poll,
	.offer_batches = mana_eth_offer_poll_batches,
	.arm = arm,
	.resize = resize,
	.prepare_destroy = check_unused,
};

bool mana_is_eth_cq(struct ibv_cq *cq)
{
	return to_mana_cq(cq)->ops == &eth_cq_ops;
}

void mana_eth_cq_init(struct mana_cq *cq)
{
	cq->ops = &eth_cq_ops;
}

int mana_eth_cq_claim(struct ibv_cq *ibv_cq, struct mana_queue *queue)
{
	struct mana_eth_cq *cq = to_eth_cq(to_mana_cq(ibv_cq));
	bool taken;

	mana_lock(&cq->base.lock);
	taken = cq->queue || mana_eth_ring(cq)->hw.id != GDMA_NO_QUEUE_ID;
	if (!taken) {
		cq->queue = queue;
		queue->cq_ring = mana_eth_ring(cq);
	}
	mana_unlock(&cq->base.lock);
	if (taken)
		return mana_refuse(
			ibv_cq->context, EINVAL,
			"an Ethernet CQ serves one queue, once: give each raw QP and WQ a new CQ");
	return 0;
}

void mana_eth_cq_unclaim(struct mana_queue *queue)
{
	struct mana_cq *cq;

	if (!queue->cq_ring)
		return;
	cq = queue->cq_ring->cq;
	mana_lock(&cq->lock);
	to_eth_cq(cq)->queue = NULL;
	mana_queue_clear_alert(queue);
	mana_unlock(&cq->lock);
}

void mana_eth_cq_bind(struct mana_queue *queue, uint32_t ring_id)
{
	struct mana_cq *cq = queue->cq_ring->cq;

	mana_lock(&cq->lock);
	mana_cq_attach_ring(queue->cq_ring, ring_id);
	mana_unlock(&cq->lock);
}

void mana_eth_cq_begin_unbind(struct mana_queue *queue, bool owes_flush)
{
	struct mana_cq *cq = queue->cq_ring->cq;

	mana_lock(&cq->lock);
	if (owes_flush && cq->verbs.cq.channel)
		atomic_fetch_or(&cq->attention, MANA_CQ_UNBINDING);
	mana_cq_detach_ring(queue->cq_ring, owes_flush);
	mana_unlock(&cq->lock);
}

void mana_eth_cq_end_unbind(struct mana_queue *queue, bool unbound)
{
	if (!unbound)
		mana_eth_cq_bind(queue, queue->cq_ring->hw.id);
	atomic_fetch_and(&queue->cq_ring->cq->attention, ~MANA_CQ_UNBINDING);
}
