/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A learning Ethernet switch that can be told to misbehave. It does no I/O and takes no lock: the
 * caller supplies the clock, and serialises its calls.
 */
#ifndef WIRE_H
#define WIRE_H

#include <stddef.h>
#include <stdint.h>

#define WIRE_MAX_PORTS 64
/* Frames carry no FCS. One outside these bounds is dropped, and counted as malformed. */
#define WIRE_MIN_FRAME 14
#define WIRE_MAX_FRAME 65535
/* A frame that would take the queue past this many bytes is dropped, and counted as overflowed. */
#define WIRE_MAX_QUEUED_BYTES (256u << 20)
#define WIRE_NEVER UINT64_MAX

struct wire;

/* The frame is valid only during the call, which may use wire_send() but not wire_run(). */
typedef void wire_frame_fn(void *opaque, const uint8_t *frame, size_t length);

struct wire_hooks {
	/* Monotonic nanoseconds, real or simulated. */
	uint64_t (*now)(void *opaque);
	/* Optional. Sees each frame once, as it was sent: before any impairment. */
	wire_frame_fn *capture;
	void *opaque;
};

struct wire_counters {
	uint64_t sent;
	uint64_t delivered; /* a flooded frame counts once for each port that it reaches */
	uint64_t malformed;
	uint64_t overflowed;
	uint64_t lost;
	uint64_t duplicated;
	uint64_t reordered;
	uint64_t corrupted;
	uint64_t partitioned; /* counted like delivered */
};

struct wire_setting {
	const char *name;
	const char *value; /* what to call the value in a usage message */
	const char *help;
};

/*
 * What wire_set() accepts; a NULL name ends the list. All are off at first.
 *   loss, duplicate, reorder, corrupt  a percentage of frames: "5", "0.1" or "5%"
 *   delay                              microseconds, added to every frame
 *   partition                          ports cut off from the rest: "1", "0,2" or "none"
 *   seed                               restarts the random sequence; 1 at first
 */
extern const struct wire_setting wire_settings[];

/* Returns NULL when out of memory. */
struct wire *wire_create(const struct wire_hooks *hooks);
void wire_destroy(struct wire *wire);

/* Returns the lowest free port number, or -1 when all are taken. */
int wire_attach(struct wire *wire, wire_frame_fn *deliver, void *opaque);
/* Frees the port and forgets its addresses. Frames that it has sent still arrive. */
void wire_detach(struct wire *wire, int port);

/*
 * Copies a frame into the queue; only wire_run() delivers. As on any switch, a frame never returns
 * to the port that sent it.
 */
void wire_send(struct wire *wire, int port, const uint8_t *frame, size_t length);

/*
 * Delivers the frames that are due, and returns how many. Frames sent meanwhile wait for the next
 * call, so two ports that answer each other for ever cannot hold the caller.
 */
size_t wire_run(struct wire *wire);

/* When wire_run() next has work, on the hooks' clock (perhaps in the past), or WIRE_NEVER. */
uint64_t wire_next_due(const struct wire *wire);

/* At any time. Returns NULL, or a constant phrase that says what is wrong; nothing changes then. */
const char *wire_set(struct wire *wire, const char *name, const char *value);

const struct wire_counters *wire_counters(const struct wire *wire);

#endif
