// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Decodes Ethernet CQEs. A dropped or truncated packet fails its own request and no other. */
#include "cq_cursor.h"
#include "qp.h"

static enum ibv_wc_status send_status(uint32_t type)
{
	if (type == ETH_CQE_SENT)
		return IBV_WC_SUCCESS;
	return type == ETH_CQE_DROPPED_MTU ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_QP_OP_ERR;
}

/* Like take_received(), returns false if the CQE has more to give than there is room for. */
static bool take_sent(struct mana_sq *sq, uint32_t type, struct ibv_wc **wc,
		      const struct ibv_wc *end)
{
	struct mana_queue *queue = &sq->queue;
	uint32_t index = load_relaxed(&queue->retired);
	const struct mana_send_slot *slot = mana_sq_slot(sq, index);

	if (type < ETH_CQE_SENT || type > ETH_CQE_SQ_DISABLED ||
	    index == load_acquire(&queue->posted))
		return true;
	if (!mana_sq_forgets_oldest(sq) && (mana_slot_is_signaled(slot) || type != ETH_CQE_SENT)) {
		if (*wc == end)
			return false;
		mana_complete_send(*wc, sq->queue.qp_num, slot);
		(*wc)->status = send_status(type);
		(*wc)->vendor_err = type == ETH_CQE_SENT ? 0 : type;
		++*wc;
	}
	store_release(&queue->retired, index + 1);

	if (unlikely(type == ETH_CQE_SQ_DISABLED)) {
		store_relaxed(&container_of(sq, struct mana_qp, sq)->sq_disabled, true);
		mana_queue_fail(queue);
	}
	return true;
}

static bool take_received(struct mana_cq *cq, struct mana_rq *rq, const struct gdma_cqe *cqe,
			  uint32_t type, struct ibv_wc **wc, const struct ibv_wc *end)
{
	uint32_t packets = type == ETH_CQE_RECEIVED_SEVERAL ? ETH_CQE_MAX_PACKETS : 1;
	uint32_t flags = mana_cqe_word(cqe, ETH_CQE_RECV_FLAGS);
	bool checked = (flags & ETH_CQE_TRANSPORT_GOOD) && !(flags & ETH_CQE_ANY_CHECKSUM_BAD);

	if (type != ETH_CQE_RECEIVED && type != ETH_CQE_RECEIVED_SEVERAL &&
	    type != ETH_CQE_TRUNCATED)
		return true;
	for (; cq->packets_taken < packets; cq->packets_taken++) {
		uint32_t word = ETH_CQE_FIRST_LENGTH + cq->packets_taken * ETH_CQE_WORDS_PER_PACKET;
		uint32_t bytes = FIELD_GET(ETH_CQE_LENGTH, mana_cqe_word(cqe, word));
		uint32_t index = load_relaxed(&rq->queue.retired);
		const struct mana_recv_slot *slot = mana_rq_slot(rq, index);

		if ((packets > 1 && !bytes) || index == load_acquire(&rq->queue.posted))
			break;
		if (*wc == end)
			return false;
		if (unlikely(type == ETH_CQE_TRUNCATED || bytes > slot->capacity)) {
			mana_complete_recv(*wc, rq->queue.qp_num, slot, 0);
			(*wc)->status = IBV_WC_LOC_LEN_ERR;
			(*wc)->vendor_err = ETH_CQE_TRUNCATED;
		} else {
			mana_complete_recv(*wc, rq->queue.qp_num, slot, bytes);
			(*wc)->wc_flags = checked ? IBV_WC_IP_CSUM_OK : 0;
		}
		++*wc;
		cq->vlan = flags & ETH_CQE_HAS_VLAN ? FIELD_GET(ETH_CQE_VLAN_ID, flags) : 0;
		store_release(&rq->queue.retired, index + 1);
	}
	return true;
}

static bool take_cqe(struct mana_cq *cq, const struct gdma_cqe *cqe, struct ibv_wc **wc,
		     const struct ibv_wc *end)
{
	uint32_t type = FIELD_GET(ETH_CQE_TYPE, mana_cqe_word(cqe, ETH_CQE_HEADER));
	struct mana_queue *queue = cq->raw_queue;

	if (!queue || !load_acquire(&queue->accepts_from) ||
	    (mana_cqe_trailer(cqe) & GDMA_CQE_QUEUE_ID) != queue->id)
		return true;
	if (queue->is_send)
		return take_sent(to_mana_sq(queue), type, wc, end);
	return take_received(cq, to_mana_rq(queue), cqe, type, wc, end);
}

/* With no room, it still passes the CQEs that give no completion. */
struct ibv_wc *mana_cq_take_raw(struct mana_cq *cq, struct ibv_wc *wc, const struct ibv_wc *end)
{
	uint32_t index = load_relaxed(&cq->head);
	uint32_t stop = index + cq->mask + 1;

	for (; index != stop && mana_cq_peek(cq, index); index++) {
		if (!take_cqe(cq, mana_cqe_at(cq, index), &wc, end))
			break;
		cq->packets_taken = 0;
	}
	store_release(&cq->head, index);
	return wc;
}
