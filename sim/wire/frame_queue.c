// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "frame_queue.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "wire.h"

static bool precedes(const struct queued_frame *a, const struct queued_frame *b)
{
	return a->due != b->due ? a->due < b->due : a->serial < b->serial;
}

static bool make_room(struct frame_queue *queue)
{
	if (queue->count < queue->capacity)
		return true;

	size_t capacity = queue->capacity ? 2 * queue->capacity : 64;
	struct queued_frame **heap = realloc(queue->heap, capacity * sizeof(struct queued_frame *));

	if (!heap)
		return false;
	queue->heap = heap;
	queue->capacity = capacity;
	return true;
}

struct queued_frame *frame_queue_push(struct frame_queue *queue, uint64_t due, int source,
				      const uint8_t *data, size_t length)
{
	size_t bytes = sizeof(struct queued_frame) + length;

	if (queue->bytes + bytes > WIRE_MAX_QUEUED_BYTES || !make_room(queue))
		return NULL;

	struct queued_frame *frame = malloc(bytes);

	if (!frame)
		return NULL;
	frame->due = due;
	frame->serial = queue->next_serial++;
	frame->source = source;
	frame->length = length;
	memcpy(frame->data, data, length);
	queue->bytes += bytes;

	size_t slot = queue->count++;

	for (; slot && precedes(frame, queue->heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
		queue->heap[slot] = queue->heap[(slot - 1) / 2];
	queue->heap[slot] = frame;
	return frame;
}

const struct queued_frame *frame_queue_first(const struct frame_queue *queue)
{
	return queue->count ? queue->heap[0] : NULL;
}

struct queued_frame *frame_queue_pop(struct frame_queue *queue)
{
	struct queued_frame **heap = queue->heap;
	struct queued_frame *first = heap[0];
	struct queued_frame *last = heap[--queue->count];
	size_t slot = 0;

	for (size_t child = 1; child < queue->count; child = 2 * slot + 1) {
		if (child + 1 < queue->count && precedes(heap[child + 1], heap[child]))
			child++;
		if (precedes(last, heap[child]))
			break;
		heap[slot] = heap[child];
		slot = child;
	}
	heap[slot] = last;
	queue->bytes -= sizeof(*first) + first->length;
	return first;
}

void frame_queue_release(struct frame_queue *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		free(queue->heap[i]);
	free(queue->heap);
}
