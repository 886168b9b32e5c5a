// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "eth/poll.h"
#include "eth/formats.h"
#include "eth/qp.h"
#include "queue/flush.h"
#include "queue/poll_ex.h"
#include "queue/receive.h"

/* Where completions go. The functions that take a CQE return false if there was too little room. */
struct output {
	struct ibv_wc *wc;
	const struct ibv_wc *end;
};

static struct mana_qp *qp_of(struct mana_queue *sends)
{
	return &container_of(to_eth_sq(sends), struct mana_eth_qp, sq)->base.qp;
}

/* For the queue's oldest send */
static MANA_COLD void mark_dropped(struct mana_queue *queue, uint32_t type, struct ibv_wc *wc)
{
	const struct mana_vendor_error *error = mana_ethernet_error(type);

	wc->status = error->status;
	wc->vendor_err = type;
	if (!mana_log_is_on())
		return;
	mana_fault_note(qp_of(queue), type, error, queue, load_relaxed(&queue->retired));
	atomic_fetch_or(&queue->cq_ring->cq->attention, MANA_CQ_FAULT_NOTED);
}

/* Counts the oldest send off, if it is one that a RESET dropped. */
static bool forgets_oldest(struct mana_eth_sq *sq)
{
	if (likely(!sq->forgotten))
		return false;
	sq->forgotten--;
	return true;
}

MANA_INLINE bool take_sent(struct mana_eth_sq *sq, uint32_t type, struct output *out)
{
	struct mana_queue *queue = &sq->queue;
	uint32_t index = load_relaxed(&queue->retired);
	const struct mana_send_slot *slot = mana_send_slot(queue, index);

	if (type < ETH_CQE_SENT || type > ETH_CQE_SQ_DISABLED ||
	    index == load_acquire(&queue->posted))
		return true;
	if (!forgets_oldest(sq) && ((slot->note & IBV_SEND_SIGNALED) || type != ETH_CQE_SENT)) {
		if (out->wc == out->end)
			return false;
		mana_complete_send(out->wc, queue->qp_num, slot);
		if (unlikely(type != ETH_CQE_SENT))
			mark_dropped(queue, type, out->wc);
		out->wc++;
	}
	store_release(&sq->retired_position, slot->end_position);
	store_release(&queue->retired, index + 1);
	if (unlikely(type == ETH_CQE_SQ_DISABLED))
		mana_eth_sq_stop(sq);
	return true;
}

MANA_INLINE bool take_received(struct mana_eth_cq *cq, struct mana_queue *queue,
			       const struct gdma_cqe *cqe, uint32_t type, struct output *out)
{
	uint32_t packets = type == ETH_CQE_RECEIVED_SEVERAL ? ETH_CQE_MAX_PACKETS : 1;
	uint32_t flags = gdma_cqe_word(cqe, ETH_CQE_RECV_FLAGS);
	bool checked = (flags & ETH_CQE_TRANSPORT_GOOD) && !(flags & ETH_CQE_ANY_CHECKSUM_BAD);

	if (type != ETH_CQE_RECEIVED && type != ETH_CQE_RECEIVED_SEVERAL &&
	    type != ETH_CQE_TRUNCATED)
		return true;
	for (; cq->packets_taken < packets; cq->packets_taken++) {
		uint32_t word = ETH_CQE_FIRST_LENGTH + cq->packets_taken * ETH_CQE_WORDS_PER_PACKET;
		uint32_t bytes = FIELD_GET(ETH_CQE_LENGTH, gdma_cqe_word(cqe, word));
		uint32_t index = load_relaxed(&queue->retired);
		const struct mana_recv_slot *slot = mana_recv_slot(queue, index);

		if ((packets > 1 && !bytes) || index == load_acquire(&queue->posted))
			break;
		if (out->wc == out->end)
			return false;
		mana_complete_recv(out->wc, queue->qp_num, slot, bytes);
		if (unlikely(type == ETH_CQE_TRUNCATED || bytes > slot->capacity))
			mana_wc_fail(out->wc, IBV_WC_LOC_LEN_ERR, ETH_CQE_TRUNCATED);
		else
			out->wc->wc_flags = checked ? IBV_WC_IP_CSUM_OK : 0;
		if (out->wc++ == &cq->base.shown)
			cq->shown_vlan =
				flags & ETH_CQE_HAS_VLAN ? FIELD_GET(ETH_CQE_VLAN_ID, flags) : 0;
		store_release(&queue->retired, index + 1);
	}
	return true;
}

MANA_INLINE bool take_cqe(struct mana_eth_cq *cq, const struct gdma_cqe *cqe, struct output *out)
{
	uint32_t type = FIELD_GET(ETH_CQE_TYPE, gdma_cqe_word(cqe, ETH_CQE_HEADER));
	struct mana_queue *queue = cq->queue;

	if (!queue || !load_acquire(&queue->accepts_from) ||
	    (gdma_cqe_trailer(cqe) & GDMA_QUEUE_ID) != queue->id)
		return true;
	if (queue->sends)
		return take_sent(to_eth_sq(queue), type, out);
	return take_received(cq, queue, cqe, type, out);
}

/* With no room, it still passes the CQEs that give no completion. It reads at most a lap. */
static struct ibv_wc *take_cqes(struct mana_eth_cq *cq, struct output out)
{
	struct mana_cq_ring *ring = mana_eth_ring(cq);
	const struct gdma_cqe *cqe;

	for (uint32_t left = ring->hw.entries; left && (cqe = mana_cq_peek(ring)); left--) {
		if (!take_cqe(cq, cqe, &out))
			break;
		cq->packets_taken = 0;
		if (gdma_cq_consume(&ring->hw, cqe + 1))
			mana_cq_pass_milestone(ring);
	}
	return out.wc;
}

void mana_eth_skip_silent_cqes(struct mana_eth_cq *cq)
{
	take_cqes(cq, (struct output){});
}

static struct ibv_wc *flush_sends(struct mana_eth_sq *sq, struct output out)
{
	struct mana_queue *queue = &sq->queue;

	while (out.wc != out.end && !mana_queue_is_empty(queue)) {
		uint32_t index = load_relaxed(&queue->retired);

		if (!forgets_oldest(sq)) {
			mana_complete_send(out.wc, queue->qp_num, mana_send_slot(queue, index));
			mana_wc_fail(out.wc++, IBV_WC_WR_FLUSH_ERR, MANA_VENDOR_FLUSHED);
		}
		store_release(&queue->retired, index + 1);
	}
	return out.wc;
}

/* The CQEs that the adapter wrote before the queue failed come first. */
static MANA_COLD struct ibv_wc *flush(struct mana_eth_cq *cq, struct output out)
{
	struct mana_queue *queue = cq->queue;

	if (!queue || mana_queue_mode(queue) != MANA_QUEUE_FLUSHING)
		return out.wc;
	out.wc = take_cqes(cq, out);
	if (out.wc == out.end || mana_cq_has_overrun(&cq->base) ||
	    (queue->sends && mana_eth_sq_is_finishing(to_eth_sq(queue))))
		return out.wc;

	store_relaxed(&queue->accepts_from, NULL);
	if (queue->sends)
		return flush_sends(to_eth_sq(queue), out);
	while (out.wc != out.end && !mana_queue_is_empty(queue))
		mana_rq_fail_oldest(container_of(queue, struct mana_rq, queue), out.wc++,
				    IBV_WC_WR_FLUSH_ERR, MANA_VENDOR_FLUSHED);
	return out.wc;
}

/* The control mutex keeps a QP from being freed while its fault is logged. */
static MANA_COLD void log_noted_fault(struct mana_eth_cq *cq)
{
	struct mana_qp *qp = NULL;

	if (!(load_relaxed(&cq->base.attention) & MANA_CQ_FAULT_NOTED))
		return;
	mana_lock(&cq->base.lock);
	atomic_fetch_and(&cq->base.attention, ~MANA_CQ_FAULT_NOTED);
	if (cq->queue && cq->queue->sends && mana_fault_awaits_log(&qp_of(cq->queue)->fault) &&
	    !pthread_mutex_trylock(&qp_of(cq->queue)->control))
		qp = qp_of(cq->queue);
	mana_unlock(&cq->base.lock);
	if (qp) {
		mana_fault_log(qp);
		pthread_mutex_unlock(&qp->control);
	}
}

/* Releases the lock. */
static MANA_COLD int end_poll_with_chores(struct mana_eth_cq *cq, const struct ibv_wc *first,
					  struct output out)
{
	struct mana_cq *base = &cq->base;

	if ((load_relaxed(&base->attention) & MANA_CQ_ALERTED) && !mana_cq_has_overrun(base))
		out.wc = flush(cq, out);
	mana_unlock(&base->lock);
	/* A step of the extended API holds the batch lock, and leaves this to the batch's end. */
	if (first != &base->shown)
		log_noted_fault(cq);
	return out.wc - first;
}

static int lock_and_take(struct mana_eth_cq *cq, int max, struct ibv_wc *first)
{
	struct output out = { first, first + max };

	mana_lock(&cq->base.lock);
	if (!mana_cq_has_overrun(&cq->base))
		out.wc = take_cqes(cq, out);
	if (unlikely(load_relaxed(&cq->base.attention) & (MANA_CQ_ALERTED | MANA_CQ_FAULT_NOTED)))
		return end_poll_with_chores(cq, first, out);
	mana_unlock(&cq->base.lock);
	return out.wc - first;
}

int mana_eth_poll(struct ibv_cq *ibv_cq, int max, struct ibv_wc *wc)
{
	struct mana_eth_cq *cq = to_eth_cq(to_mana_cq(ibv_cq));

	if (unlikely(max <= 0))
		return max ? -EINVAL : 0;
	for (;;) {
		bool unbinding = load_acquire(&cq->base.attention) & MANA_CQ_UNBINDING;
		int polled = lock_and_take(cq, max, wc);

		if (likely(polled))
			return polled;
		if (!unbinding)
			return mana_cq_poll_nothing(&cq->base);
		mana_nap();
	}
}

static int next_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_cq *cq = ex_to_mana_cq(cq_ex);

	return mana_cq_show(cq, mana_eth_poll(&cq->verbs.cq, 1, &cq->shown));
}

static void end_poll(struct ibv_cq_ex *cq_ex)
{
	struct mana_cq *cq = ex_to_mana_cq(cq_ex);

	mana_cq_end_batch(cq);
	if (unlikely(load_relaxed(&cq->attention) & (MANA_CQ_FAULT_NOTED | MANA_CQ_OVERRUN))) {
		log_noted_fault(to_eth_cq(cq));
		mana_cq_log_overrun(cq);
	}
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (unlikely(attr && attr->comp_mask))
		return EINVAL;
	if (mana_cq_is_idle(ex_to_mana_cq(cq)))
		return ENOENT;
	mana_cq_begin_batch(ex_to_mana_cq(cq));
	err = next_poll(cq);
	/* No end follows a start that finds nothing. */
	if (err)
		end_poll(cq);
	return err;
}

static uint16_t read_cvlan(struct ibv_cq_ex *cq)
{
	return to_eth_cq(ex_to_mana_cq(cq))->shown_vlan;
}

void mana_eth_offer_poll_batches(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_cvlan = read_cvlan;
}
