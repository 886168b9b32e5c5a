/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Frames in flight, ordered by when they are due and then by when they were sent. */
#ifndef WIRE_FRAME_QUEUE_H
#define WIRE_FRAME_QUEUE_H

#include <stddef.h>
#include <stdint.h>

struct queued_frame {
	uint64_t due;
	uint64_t serial;
	int source;
	size_t length;
	uint8_t data[];
};

/* All zeros is an empty queue. */
struct frame_queue {
	struct queued_frame **heap;
	size_t count;
	size_t capacity;
	size_t bytes;
	uint64_t next_serial;
};

/* Returns the queue's copy, or NULL when there is no room. */
struct queued_frame *frame_queue_push(struct frame_queue *queue, uint64_t due, int source,
				      const uint8_t *data, size_t length);
const struct queued_frame *frame_queue_first(const struct frame_queue *queue);
/* The caller frees the frame. */
struct queued_frame *frame_queue_pop(struct frame_queue *queue);
void frame_queue_release(struct frame_queue *queue);

#endif
