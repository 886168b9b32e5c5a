// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Each round arms the oldest request that is not known to be acknowledged. An adapter that answers
 * with its newest PSN tells all in one round; one that answers with the armed PSN takes a round for
 * each request.
 *
 * If that request has not finished, no answer comes, and waiting for none would be slow. So a round
 * then arms a PSN that is long acknowledged. Its answer, a repeated ACK, shows that the first arm
 * was seen. That a second arm replaces the first is not known, so there is a time limit too.
 */
#include "rdma/last_acks.h"
#include "rdma/acks.h"
#include "rdma/sort.h"

/* An arm from before the search can give a repeated ACK too, so one proves nothing. */
#define FRUITLESS_ROUNDS 2
#define LOOKS_BEFORE_NAPS 256
/* About 20 ms. It halves for each wait in a row that ends unanswered, as many QPs may follow. */
#define MOST_NAPS_LOG 8

static bool has_open_question(const struct mana_rdma_sq *sq, uint32_t announced)
{
	return mana_queue_mode(&sq->queue) == MANA_QUEUE_PAUSED && is_before(sq->acked, announced);
}

/* Called with the CQ's lock, which it releases while it waits. */
static bool await_answer(struct mana_rdma_qp *qp, uint32_t announced)
{
	atomic_uint *unanswered = &to_mana_context(qp->base.qp.pd->context)->unanswered_psn_arms;
	uint32_t halvings = min_t(uint32_t, load_relaxed(unanswered), MOST_NAPS_LOG);
	uint32_t looks = LOOKS_BEFORE_NAPS + (1U << (MOST_NAPS_LOG - halvings));
	struct mana_rdma_sq *sq = &qp->sq;
	struct mana_cq_ring *ring = sq->queue.cq_ring;
	uint32_t psn = sq->acked_psn, repeated = sq->repeated_acks;

	for (uint32_t look = 0; look < looks; look++) {
		mana_unlock(&ring->cq->lock);
		if (look >= LOOKS_BEFORE_NAPS)
			mana_nap();
		mana_lock(&ring->cq->lock);
		mana_sort_ring(ring);
		if (sq->acked_psn != psn || sq->repeated_acks != repeated) {
			store_relaxed(unanswered, 0);
			return true;
		}
		if (!has_open_question(sq, announced))
			return true;
	}
	store_relaxed(unanswered, halvings + 1);
	return false;
}

void mana_collect_last_acks(struct mana_rdma_qp *qp, uint32_t announced)
{
	struct mana_rdma_sq *sq = &qp->sq;
	struct mana_cq_ring *ring = sq->queue.cq_ring;
	unsigned int fruitless = 0;

	mana_lock(&ring->cq->lock);
	mana_sort_ring(ring);
	while (has_open_question(sq, announced)) {
		uint32_t oldest = sq->acked;

		mana_arm_psn_before(sq, mana_end_psn(sq, oldest));
		if (oldest + 1 == announced || fruitless == FRUITLESS_ROUNDS)
			break;
		mana_arm_psn_before(sq, sq->acked_psn);
		if (!await_answer(qp, announced))
			fruitless = FRUITLESS_ROUNDS;
		else
			fruitless = sq->acked == oldest ? fruitless + 1 : 0;
	}
	mana_unlock(&ring->cq->lock);
}
