// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cqes.h"

#include "eth/formats.h"
#include "memory.h"
#include "queue/words.h"
#include "rdma/cqe.h"
#include "rdma/status.h"

#define MOST_RINGS 4096

void note_failure(struct qp_reading *qp, struct mana_failure failure, bool of_a_send)
{
	if (of_a_send && IS_SET(failure.names_psn)) {
		qp->sends.has_psn = true;
		qp->sends.psn = failure.psn;
	}
	qp->sends.flushing = qp->receives.flushing = true;
	if (qp->row->failure.words || failure.vendor_error == RDMA_VENDOR_STOPPED)
		return;
	qp->row->failure = (struct failure){
		.happened = true,
		.of_a_send = of_a_send,
		.vendor_error = failure.vendor_error,
		.words = mana_vendor_error(failure.vendor_error),
	};
}

/* A raw QP, whose adapter has disabled its send queue */
void note_stopped_sender(struct qp_reading *qp)
{
	const struct mana_vendor_error *words = mana_ethernet_error(ETH_CQE_SQ_DISABLED);

	qp->sends.flushing = true;
	qp->row->failure = (struct failure){
		.happened = true, .of_a_send = true, .vendor_error = words->code, .words = words
	};
}

static bool accepts_from(const struct queue_reading *queue, uintptr_t ring)
{
	return (uintptr_t)load_relaxed(&queue->copy.accepts_from) == ring;
}

static void note_error_cqe(struct qp_reading *qp, const struct gdma_cqe *cqe)
{
	uint32_t trailer = gdma_cqe_trailer(cqe);
	uint32_t responder =
		trailer & GDMA_CQE_FROM_SQ ? qp->responder_sq_id : qp->receives.copy.id;
	struct mana_failure failure = {
		.vendor_error = rdma_cqe_vendor_error(cqe),
		.psn = rdma_psn(gdma_cqe_word(cqe, RDMA_CQE_PSN)),
		.names_psn = rdma_cqe_type(cqe) == RDMA_CQE_ERROR,
	};

	if (rdma_cqe_is_uc_send(cqe))
		failure.vendor_error = mana_widen_send_error(failure.vendor_error);
	note_failure(qp, failure,
		     rdma_cqe_is_uc_send(cqe) || (trailer & GDMA_QUEUE_ID) != responder);
}

static void note_rdma_cqe(struct qp_reading *qp, uintptr_t ring, const struct gdma_cqe *cqe)
{
	struct queue_reading *sends = &qp->sends, *receives = &qp->receives;

	if (rdma_cqe_stops_qp(cqe)) {
		if (accepts_from(sends, ring) || accepts_from(receives, ring))
			note_error_cqe(qp, cqe);
	} else if (gdma_cqe_trailer(cqe) & GDMA_CQE_FROM_SQ) {
		sends->cqes += accepts_from(sends, ring) && rdma_cqe_is_uc_send(cqe);
	} else if (rdma_cqe_type(cqe) != RDMA_CQE_PSN_REACHED) {
		receives->cqes += accepts_from(receives, ring);
	} else if (accepts_from(sends, ring)) {
		sends->row->awaits_poll = true;
		sends->row->was_refused = gdma_cqe_word(cqe, RDMA_CQE_ACK) & RDMA_CQE_NOT_AN_ACK;
		if (sends->row->was_refused)
			return;
		sends->has_psn = true;
		sends->psn = rdma_psn(gdma_cqe_word(cqe, RDMA_CQE_PSN) + 1);
	}
}

static void note_ethernet_cqe(struct queue_reading *queue, const struct gdma_cqe *cqe)
{
	uint32_t type = FIELD_GET(ETH_CQE_TYPE, gdma_cqe_word(cqe, ETH_CQE_HEADER));
	uint32_t packets = type != ETH_CQE_RECEIVED_SEVERAL;

	if (type == ETH_CQE_SQ_DISABLED && queue == &queue->qp->sends)
		note_stopped_sender(queue->qp);
	while (type == ETH_CQE_RECEIVED_SEVERAL && packets < ETH_CQE_MAX_PACKETS &&
	       FIELD_GET(ETH_CQE_LENGTH,
			 gdma_cqe_word(cqe,
				       ETH_CQE_FIRST_LENGTH + packets * ETH_CQE_WORDS_PER_PACKET)))
		packets++;
	queue->cqes += packets;
}

/* A page of a ring's CQEs. `view` is that ring, but for having no more entries than these. */
struct cqe_window {
	struct process *process;
	const struct gdma_cq *ring;
	struct gdma_cq view;
	bool filled;
	uint32_t first;
	struct gdma_cqe cqes[GDMA_CQ_MIN_ENTRIES];
};

static bool move_to_cqe(struct cqe_window *window, uint32_t index)
{
	uint32_t first = index & ~(GDMA_CQ_MIN_ENTRIES - 1);

	window->view.cqes = window->cqes;
	window->view.entries = GDMA_CQ_MIN_ENTRIES;
	window->view.entries_log = window->ring->entries_log;
	if (!window->filled || window->first != first)
		window->filled =
			READ(window->process, gdma_cq_at(window->ring, first), &window->cqes);
	window->first = first;
	return window->filled;
}

static bool is_plausible_ring(const struct gdma_cq *ring)
{
	return ring->entries_log < 32 && ring->entries == 1U << ring->entries_log &&
	       ring->entries >= GDMA_CQ_MIN_ENTRIES && ring->cqes &&
	       (uintptr_t)ring->cqes < UINTPTR_MAX / 2;
}

/* Returns whether the ring could be read. */
static bool read_ring(struct process *process, struct cq *row, uintptr_t address,
		      const struct gdma_cq *ring, bool is_ethernet, const struct cqe_owners *owners)
{
	struct queue_reading *sole = lookup_find(&owners->queues_by_ring, address);
	struct cqe_window window = { .process = process, .ring = ring };
	uint32_t head = gdma_cq_head(ring);

	row->progress += head;
	/* An arm has had its event once the CQE that it named is written. */
	if (row->armed && ring->doorbells && move_to_cqe(&window, ring->rung))
		row->armed = gdma_cq_age_at(&window.view, ring->rung) == GDMA_CQE_AWAITED;

	for (uint32_t index = head; index - head < ring->entries; index++) {
		const struct gdma_cqe *cqe;
		struct qp_reading *qp;

		if (!move_to_cqe(&window, index))
			return false;
		if (gdma_cq_age_at(&window.view, index) != GDMA_CQE_NEW) {
			row->overrun |= index == head && !row->direct &&
					gdma_cq_age_at(&window.view, index) != GDMA_CQE_AWAITED;
			break;
		}
		cqe = gdma_cq_at(&window.view, index);
		qp = lookup_find(&owners->qps_by_key, rdma_qp_key(gdma_cqe_trailer(cqe)));
		if (!is_ethernet && qp)
			note_rdma_cqe(qp, address, cqe);
		else if (is_ethernet && sole && accepts_from(sole, address))
			note_ethernet_cqe(sole, cqe);
	}
	return true;
}

void read_cqes(struct process *process, struct cq *row, const struct mana_cq *copy,
	       uint32_t packets_taken, const struct cqe_owners *owners)
{
	uintptr_t first = (uintptr_t)load_relaxed(&copy->rings), address = first;
	struct queue_reading *sole = lookup_find(&owners->queues_by_ring, first);
	struct mana_cq_ring ring, again;
	unsigned int rings = 0;

	do {
		if (++rings > MOST_RINGS || !READ(process, address, &ring) ||
		    (uintptr_t)ring.cq != row->address || !is_plausible_ring(&ring.hw) ||
		    !read_ring(process, row, address, &ring.hw, IS_SET(copy->is_ethernet),
			       owners) ||
		    !READ(process, address, &again)) {
			row->changed = true;
			return;
		}
		row->changed |= gdma_cq_head(&again.hw) != gdma_cq_head(&ring.hw);
		address = (uintptr_t)load_relaxed(&ring.next);
	} while (address != first);
	if (sole)
		sole->cqes -= min(sole->cqes, packets_taken);
}
