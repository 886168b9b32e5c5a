// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "slots.h"

#include "memory.h"
#include "queue/words.h"

#define MOST_SLOTS (1U << 22)
#define WINDOW_SLOTS 64U

/* Some of a queue's slots. `view` is that queue, but for having no more slots than these. */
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

/* The first signaled send from `index` on, or `posted` if there is none */
static uint32_t next_signaled(struct slot_window *window, uint32_t index)
{
	while (index != window->queue->row->posted && !is_signaled(window, index))
		index++;
	return index;
}

static void read_signaling(struct slot_window *window)
{
	const struct queue_reading *queue = window->queue;
	struct queue *row = queue->row;
	uint32_t awaited = next_signaled(window, row->retired + row->finished);

	row->full_of_unsignaled = row->outstanding == row->depth &&
				  next_signaled(window, row->retired) == row->posted;
	row->awaits_signaled = awaited != row->posted;
	/* With no signaled send, the provider asks to hear of any progress. */
	row->awaited_packets = 1;
	if (row->awaits_signaled)
		row->awaited_packets = rdma_psn_number(
			rdma_request_psn(send_slot(window, awaited)->note) - queue->acked_psn);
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
	if (sends(queue) && row->outstanding)
		read_signaling(&window);
	row->latest_count = count_held(&window, latest);
	if (row->latest_count)
		NEW_ARRAY(row->latest, row->latest_count);
	for (uint32_t i = 0; i < row->latest_count; i++)
		row->latest[i] = read_request(&window, row->posted - row->latest_count + i);

	row->changed |= !READ(process, queue->address, &again) ||
			load_relaxed(&again.posted) != row->posted ||
			load_relaxed(&again.retired) != row->retired;
}
