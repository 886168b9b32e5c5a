// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "progress.h"

#include "eth/formats.h"
#include "memory.h"
#include "queue/words.h"
#include "rdma/cqe.h"
#include "rdma/status.h"

#define MOST_RINGS 4096
#define MOST_SLOTS (1U << 22)
#define WINDOW_SLOTS 64U

void note_failure(struct qp_reading *qp, struct mana_failure failure, bool of_a_send)
{
	const struct mana_vendor_error *words = mana_vendor_error(failure.vendor_error);

	if (of_a_send && IS_SET(failure.names_psn)) {
		qp->sends.has_psn = true;
		qp->sends.psn = failure.psn;
	}
	qp->sends.flushing = qp->receives.flushing = true;
	if (qp->row->failure.has_code || failure.vendor_error == RDMA_VENDOR_STOPPED)
		return;
	qp->row->failure = (struct failure){
		.happened = true,
		.has_code = true,
		.of_a_send = of_a_send,
		.vendor_error = failure.vendor_error,
		.status = words->status,
		.cause = words->cause,
		.cure = words->cure,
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

static uint32_t packets_in(const struct gdma_cqe *cqe)
{
	uint32_t packets = 0;

	if (FIELD_GET(ETH_CQE_TYPE, gdma_cqe_word(cqe, ETH_CQE_HEADER)) != ETH_CQE_RECEIVED_SEVERAL)
		return 1;
	while (packets < ETH_CQE_MAX_PACKETS &&
	       FIELD_GET(ETH_CQE_LENGTH,
			 gdma_cqe_word(cqe,
				       ETH_CQE_FIRST_LENGTH + packets * ETH_CQE_WORDS_PER_PACKET)))
		packets++;
	return packets;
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
			sole->cqes += packets_in(cqe);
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

/* Some of a queue's slots, by the same device as struct cqe_window */
struct slot_window {
	struct process *process;
	struct queue_reading *queue;
	struct mana_queue view;
	bool filled;
	uint32_t first;
	union {
		struct mana_send_slot sends[WINDOW_SLOTS];
		struct mana_recv_slot receives[WINDOW_SLOTS];
	} slots;
};

static bool has_plausible_slots(const struct mana_queue *queue)
{
	return queue->slot_mask < MOST_SLOTS && !(queue->slot_mask & (queue->slot_mask + 1)) &&
	       queue->slots && (uintptr_t)queue->slots < UINTPTR_MAX / 2;
}

static bool sends(const struct queue_reading *queue)
{
	return IS_SET(queue->copy.sends);
}

static void move_to_slot(struct slot_window *window, uint32_t index)
{
	const struct mana_queue *copy = &window->queue->copy;
	uint32_t mask = min(copy->slot_mask, WINDOW_SLOTS - 1), first = index & ~mask;
	bool of_sends = sends(window->queue);
	const void *from;
	size_t bytes;

	if (window->filled && window->first == first)
		return;
	window->view.slots = &window->slots;
	window->view.slot_mask = mask;
	window->filled = true;
	window->first = first;
	from = of_sends ? (void *)mana_send_slot(copy, first) : (void *)mana_recv_slot(copy, first);
	bytes = of_sends ? sizeof(struct mana_send_slot) : sizeof(struct mana_recv_slot);
	if (!memory_read(window->process, (uintptr_t)from, &window->slots, (mask + 1) * bytes)) {
		memset(&window->slots, 0, sizeof(window->slots));
		window->queue->row->changed = true;
	}
}

static const struct mana_send_slot *send_slot(struct slot_window *window, uint32_t index)
{
	move_to_slot(window, index);
	return mana_send_slot(&window->view, index);
}

static bool is_signaled(struct slot_window *window, uint32_t index)
{
	return send_slot(window, index)->note & window->queue->copy.signaled_bit;
}

static struct request_row read_request(struct slot_window *window, uint32_t index)
{
	const struct queue *row = window->queue->row;
	uint32_t age = index - row->retired;
	struct request_row request = {
		.stage = age < row->finished	  ? REQUEST_FINISHED
			 : age < row->outstanding ? REQUEST_PENDING
						  : REQUEST_RETIRED,
	};

	move_to_slot(window, index);
	if (sends(window->queue)) {
		const struct mana_send_slot *slot = mana_send_slot(&window->view, index);

		request.wr_id = slot->wr_id;
		request.opcode = mana_wc_opcode_name(slot->opcode);
		request.bytes = slot->bytes;
		request.signaled = is_signaled(window, index);
	} else {
		const struct mana_recv_slot *slot = mana_recv_slot(&window->view, index);

		request.wr_id = slot->wr_id;
		request.opcode = mana_wc_opcode_name(IBV_WC_RECV);
		request.bytes = slot->capacity;
		request.signaled = true;
	}
	return request;
}

static uint32_t count_finished(struct slot_window *window)
{
	const struct queue_reading *queue = window->queue;
	const struct queue *row = queue->row;
	uint32_t count = min(queue->noted, row->outstanding);

	if (!sends(queue) || queue->is_ethernet)
		return count + min(queue->cqes, row->outstanding - count);
	/* A CQE of UC or UD stands for a signaled send, and for the unsignaled ones before it. */
	for (uint32_t next = count, cqes = queue->cqes; cqes && next < row->outstanding; next++) {
		if (is_signaled(window, row->retired + next)) {
			count = next + 1;
			cqes--;
		}
	}
	while (queue->has_psn && count < row->outstanding &&
	       !is_before(queue->psn,
			  rdma_request_psn(send_slot(window, row->retired + count)->note)))
		count++;
	return count;
}

static uint32_t count_completions(struct slot_window *window)
{
	const struct queue_reading *queue = window->queue;
	const struct queue *row = queue->row;
	uint32_t count =
		queue->flushing && !queue->is_shared ? row->outstanding - row->finished : 0;

	for (uint32_t i = queue->dropped; i < row->finished; i++)
		count += !sends(queue) || is_signaled(window, row->retired + i);
	return count;
}

static bool has_signaled(struct slot_window *window)
{
	const struct queue *row = window->queue->row;

	for (uint32_t index = row->retired; index != row->posted; index++)
		if (is_signaled(window, index))
			return true;
	return false;
}

/* A batch that was taken back has overwritten the oldest slots. Their WQEs are out of order. */
static uint32_t count_held(struct slot_window *window, uint32_t most)
{
	const struct queue_reading *queue = window->queue;
	const struct queue *row = queue->row;
	uint32_t count = min(row->outstanding, most);

	/* Receives that went back to their SRQ have done the same. */
	if (queue->is_shared && queue->flushing)
		return count;
	most = min(most, min(row->posted, queue->copy.slot_mask + 1));
	if (!sends(queue))
		return max(count, most);
	for (; count < most; count++) {
		uint32_t index = row->posted - count - 1;
		uint32_t next = count ? send_slot(window, index + 1)->end_position
				      : queue->copy.ring.position + 1;

		if (!is_before(send_slot(window, index)->end_position, next))
			break;
	}
	return count;
}

bool newest_send_is_one_sided(struct process *process, struct queue_reading *queue)
{
	struct slot_window window;
	enum ibv_wc_opcode opcode;

	if (!queue->row->posted || !has_plausible_slots(&queue->copy))
		return false;
	window = (struct slot_window){ .process = process, .queue = queue };
	opcode = send_slot(&window, queue->row->posted - 1)->opcode;
	return opcode == IBV_WC_RDMA_WRITE || opcode == IBV_WC_RDMA_READ;
}

void read_requests(struct process *process, struct queue_reading *queue, uint32_t latest)
{
	const struct mana_queue *copy = &queue->copy;
	struct queue *row = queue->row;
	struct slot_window window;
	struct mana_queue again;

	row->posted = load_relaxed(&copy->posted);
	row->retired = load_relaxed(&copy->retired);
	row->outstanding = row->posted - row->retired;
	row->live = mana_queue_mode(copy) == MANA_QUEUE_LIVE && !queue->flushing;
	if (!has_plausible_slots(copy) || row->outstanding > min(row->depth, copy->slot_mask + 1)) {
		row->outstanding = 0;
		row->changed = true;
		return;
	}
	if (!row->outstanding && !latest)
		return;

	window = (struct slot_window){ .process = process, .queue = queue };
	row->finished = count_finished(&window);
	row->completions = count_completions(&window);
	row->oldest = read_request(&window, row->retired);
	row->awaited = read_request(&window, row->retired + row->finished);
	row->full_of_unsignaled = sends(queue) && row->outstanding &&
				  row->outstanding == row->depth && !has_signaled(&window);
	row->latest_count = count_held(&window, latest);
	if (row->latest_count)
		NEW_ARRAY(row->latest, row->latest_count);
	for (uint32_t i = 0; i < row->latest_count; i++)
		row->latest[i] = read_request(&window, row->posted - row->latest_count + i);

	row->changed |= !READ(process, queue->address, &again) ||
			load_relaxed(&again.posted) != row->posted ||
			load_relaxed(&again.retired) != row->retired;
}
