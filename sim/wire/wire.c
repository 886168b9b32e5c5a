// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "wire.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "frame_queue.h"
#include "impairments.h"

#define MAC_BYTES 6
#define STATION_BITS 10
#define MAX_REORDER_NS 1000000

struct port {
	wire_frame_fn *deliver;
	void *opaque;
};

/* A collision evicts the older station, which costs only a flood. */
struct station {
	uint64_t mac;
	int port;
	bool known;
};

struct wire {
	struct wire_hooks hooks;
	struct impairments impairments;
	struct wire_counters counters;
	struct frame_queue queue;
	struct port ports[WIRE_MAX_PORTS];
	struct station stations[1 << STATION_BITS];
};

static uint64_t load_mac(const uint8_t *address)
{
	uint64_t mac = 0;

	memcpy(&mac, address, MAC_BYTES);
	return mac;
}

static struct station *station_slot(struct wire *wire, uint64_t mac)
{
	return &wire->stations[mac * 0x9e3779b97f4a7c15 >> (64 - STATION_BITS)];
}

static void learn(struct wire *wire, int port, const uint8_t *source)
{
	bool is_group = source[0] & 1;
	uint64_t mac = load_mac(source);

	if (!is_group)
		*station_slot(wire, mac) = (struct station){ mac, port, true };
}

struct wire *wire_create(const struct wire_hooks *hooks)
{
	struct wire *wire = calloc(1, sizeof(*wire));

	if (!wire)
		return NULL;
	wire->hooks = *hooks;
	wire->impairments.random_state = 1;
	return wire;
}

void wire_destroy(struct wire *wire)
{
	if (wire)
		frame_queue_release(&wire->queue);
	free(wire);
}

int wire_attach(struct wire *wire, wire_frame_fn *deliver, void *opaque)
{
	for (int port = 0; port < WIRE_MAX_PORTS; port++) {
		if (!wire->ports[port].deliver) {
			wire->ports[port] = (struct port){ deliver, opaque };
			return port;
		}
	}
	return -1;
}

void wire_detach(struct wire *wire, int port)
{
	wire->ports[port].deliver = NULL;
	for (size_t i = 0; i < 1 << STATION_BITS; i++)
		if (wire->stations[i].port == port)
			wire->stations[i].known = false;
}

static void enqueue(struct wire *wire, int port, const uint8_t *data, size_t length)
{
	struct impairments *impairments = &wire->impairments;
	uint64_t due = wire->hooks.now(wire->hooks.opaque) + impairments->delay_ns;

	if (impairments_strike(impairments, impairments->reorder)) {
		due += 1 + impairments_random(impairments, MAX_REORDER_NS);
		wire->counters.reordered++;
	}

	struct queued_frame *frame = frame_queue_push(&wire->queue, due, port, data, length);

	if (!frame) {
		wire->counters.overflowed++;
		return;
	}
	/* The header is spared: a frame with a damaged address would only be one more loss. */
	if (length > WIRE_MIN_FRAME && impairments_strike(impairments, impairments->corrupt)) {
		uint64_t bit = impairments_random(impairments, 8 * (length - WIRE_MIN_FRAME));

		frame->data[WIRE_MIN_FRAME + bit / 8] ^= 1 << bit % 8;
		wire->counters.corrupted++;
	}
}

void wire_send(struct wire *wire, int port, const uint8_t *frame, size_t length)
{
	struct impairments *impairments = &wire->impairments;

	if (length < WIRE_MIN_FRAME || length > WIRE_MAX_FRAME) {
		wire->counters.malformed++;
		return;
	}
	wire->counters.sent++;
	if (wire->hooks.capture)
		wire->hooks.capture(wire->hooks.opaque, frame, length);
	learn(wire, port, frame + MAC_BYTES);

	if (impairments_strike(impairments, impairments->loss)) {
		wire->counters.lost++;
		return;
	}
	enqueue(wire, port, frame, length);
	if (impairments_strike(impairments, impairments->duplicate)) {
		wire->counters.duplicated++;
		enqueue(wire, port, frame, length);
	}
}

static void deliver_to(struct wire *wire, int port, const struct queued_frame *frame)
{
	const struct port *to = &wire->ports[port];
	uint64_t far_side = wire->impairments.partition;

	if (!to->deliver || port == frame->source)
		return;
	if ((far_side >> port ^ far_side >> frame->source) & 1) {
		wire->counters.partitioned++;
		return;
	}
	wire->counters.delivered++;
	to->deliver(to->opaque, frame->data, frame->length);
}

static void forward(struct wire *wire, const struct queued_frame *frame)
{
	uint64_t mac = load_mac(frame->data);
	const struct station *station = station_slot(wire, mac);

	if (station->known && station->mac == mac) {
		deliver_to(wire, station->port, frame);
		return;
	}
	for (int port = 0; port < WIRE_MAX_PORTS; port++)
		deliver_to(wire, port, frame);
}

size_t wire_run(struct wire *wire)
{
	uint64_t now = wire->hooks.now(wire->hooks.opaque);
	uint64_t first_new_serial = wire->queue.next_serial;

	for (size_t count = 0;; count++) {
		const struct queued_frame *first = frame_queue_first(&wire->queue);

		if (!first || first->due > now || first->serial >= first_new_serial)
			return count;

		struct queued_frame *frame = frame_queue_pop(&wire->queue);

		forward(wire, frame);
		free(frame);
	}
}

uint64_t wire_next_due(const struct wire *wire)
{
	const struct queued_frame *first = frame_queue_first(&wire->queue);

	return first ? first->due : WIRE_NEVER;
}

const char *wire_set(struct wire *wire, const char *name, const char *value)
{
	return impairments_set(&wire->impairments, name, value);
}

const struct wire_counters *wire_counters(const struct wire *wire)
{
	return &wire->counters;
}
