/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A software MANA. It does no I/O: memory, interrupts, the clock and the wire are its host's.
 *
 * An adapter is single-threaded, so its host locks. A callback may call model_receive() on any
 * adapter, and nothing else. Registers, doorbells and frames only record work: model_run() does it.
 */
#ifndef DEVICE_MODEL_H
#define DEVICE_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "device/settings.h"

#define MODEL_MAX_PORTS 8
#define MODEL_MAC_BYTES 6
#define MODEL_MAX_FRAME_BYTES 9216 /* no FCS; tags included */
#define MODEL_MSIX_VECTORS 16
#define MODEL_NEVER UINT64_MAX

/* BAR0. The model leaves 0x2000 to 0x3fff to its host, for the MSI-X table and pending bits. */
#define MODEL_BAR0_BYTES 0x400000
#define MODEL_DOORBELL_BASE 0x10000
#define MODEL_DOORBELL_PAGE_BYTES 4096

struct model;

struct model_host {
	void *context;
	/*
	 * False if any byte is unmapped. No access crosses a 4 KiB boundary. An aligned one of 4
	 * bytes (owner bits, the rollback trailer) must be one load or store; the model fences.
	 */
	bool (*dma_read)(void *context, uint64_t address, void *to, size_t bytes);
	bool (*dma_write)(void *context, uint64_t address, const void *from, size_t bytes);
	void (*interrupt)(void *context, unsigned int vector);
	uint64_t (*now_ns)(void *context); /* monotonic */
	/* Each port, counted from 0, has a wire of its own. */
	void (*transmit)(void *context, unsigned int port, const uint8_t *frame, size_t bytes);
	/*
	 * The referee. `rule` is a short, stable name such as "ring-overfilled", for a test that
	 * provokes it; `text` is one line. An application's bad lkey is rule "memory-key".
	 */
	void (*violation)(void *context, const char *rule, const char *text);
};

struct model_config {
	struct model_host host;
	const struct model_settings *settings; /* copied; NULL for the defaults */
	unsigned int ports;
	uint8_t mac[MODEL_MAX_PORTS][MODEL_MAC_BYTES];
};

/* NULL with errno set on failure. Links start up. */
struct model *model_create(const struct model_config *config);
void model_destroy(struct model *model);
/* A function-level reset: drops every object without a report. Links and counters stay. */
void model_reset(struct model *model);

/* `bytes` is 1, 2, 4 or 8. */
uint64_t model_bar_read(struct model *model, uint64_t offset, unsigned int bytes);
void model_bar_write(struct model *model, uint64_t offset, uint64_t value, unsigned int bytes);
/* The same as a write to that place in BAR0. `bytes` is 8, or 4 for a short doorbell. */
void model_doorbell(struct model *model, uint32_t page, uint32_t offset, uint64_t value,
		    unsigned int bytes);

/* Copies a frame into a bounded queue; when that is full it is dropped and counted. */
void model_receive(struct model *model, unsigned int port, const uint8_t *frame, size_t bytes);
/* The kernel learns of one link for the whole adapter. */
void model_set_link(struct model *model, bool up);

/* Does a bounded amount of work: received frames, due timers, rung queues. */
void model_run(struct model *model);
/*
 * When model_run() is next needed, on the host's clock: 0 for at once, or MODEL_NEVER. Running one
 * adapter can give another work, so ask after all have run.
 */
uint64_t model_deadline(const struct model *model);

/*
 * Calls `each`, unless it is NULL, with a line such as "MR 0x1200", oldest object first, and
 * returns how many there are. What is live when the driver closes the hardware channel is also
 * reported by the referee, as rule "leak".
 */
size_t model_live_objects(const struct model *model, void (*each)(void *context, const char *text),
			  void *context);

/* Counters are numbered from 0; the name is NULL past the last. */
const char *model_counter_name(size_t index);
uint64_t model_counter(const struct model *model, size_t index);
bool model_counter_by_name(const struct model *model, const char *name, uint64_t *value);

struct model_qp_progress {
	bool stopped;		 /* in ERR, by a failure or by a modify */
	uint32_t finished_sends; /* since RTS, modulo 2^24: acknowledged on RC, sent on UC */
};

/* For tests that judge what a driver reports. Changes nothing. False if there is no such QP. */
bool model_qp_progress(const struct model *model, uint32_t number,
		       struct model_qp_progress *progress);

/* For a host that stands in for the kernel, and needs no hardware channel. */

#define MODEL_STATUS_OK 0
#define MODEL_STATUS_MORE_PAGES 0x105
#define MODEL_STATUS_UNSUPPORTED 0xffffffffu
/* The firmware's codes for a refusal are not public, so these two are our own. */
#define MODEL_STATUS_INVALID 0x1
#define MODEL_STATUS_NO_RESOURCES 0x2

/* Bodies: what follows the 40-byte request header and the 32-byte response header. */
#define MODEL_MAX_REQUEST_BYTES (4096 - 40)
#define MODEL_MAX_RESPONSE_BYTES (4096 - 32)

struct model_command {
	uint32_t code;
	uint16_t version; /* of the request */
	uint32_t device;  /* 0 none, 2 Ethernet, 3 RNIC */
	const void *request;
	size_t request_bytes;
	void *response; /* cut or zero-filled to response_bytes */
	size_t response_bytes;
};

/* Executes one command at once and returns its status. No device need be registered first. */
uint32_t model_execute(struct model *model, const struct model_command *command);

#define MODEL_EVENT_COMPLETION 3 /* data[0] is the CQ's id */
#define MODEL_EVENT_QP_FATAL 176 /* data[0] is the QP's number */

struct model_event {
	uint8_t type;
	uint32_t data[3];
};

typedef void model_event_fn(void *context, const struct model_event *event);

/*
 * An EQ with no ring, always armed: each entry is a call of `deliver`, from within any call into
 * the model. Returns its id, or -1. It is no live object, and lasts until a reset.
 */
int model_open_eq(struct model *model, model_event_fn *deliver, void *context);

#define MODEL_CQE_BYTES 64

/*
 * For tests that play a faulty device. Produces one CQE, with an event if the CQ is armed. Its
 * owner bits are the right ones plus, modulo 8, those in `cqe`: leave them 0 for a valid entry.
 * False if there is no such CQ.
 */
bool model_inject_cqe(struct model *model, uint32_t cq_id, const uint8_t cqe[MODEL_CQE_BYTES]);

#endif
