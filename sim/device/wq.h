/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Work queues: their ids, their doorbells, and the frame that all WQEs share. */
#ifndef DEVICE_WQ_H
#define DEVICE_WQ_H

#include "device/mr.h"
#include "device/region.h"

#define WQE_UNIT_BYTES 32
#define WQE_MAX_SEND_BYTES 512
#define WQE_MAX_RECEIVE_BYTES 256
#define WQE_MAX_SGES 31
#define ANY_DOORBELL_PAGE UINT32_MAX

/* The owner embeds it, fills the first group, zeroes the rest, and calls wq_open(). */
struct wq {
	bool is_send;
	struct region *region; /* the ring starts at its first byte */
	uint32_t bytes;	       /* of the ring; see is_ring() */
	uint32_t doorbell_page;
	/*
	 * After a legal doorbell has set `producer`; `old_producer` may equal it. `wqe_count` is
	 * the doorbell's. Check and schedule here, and work in a task. May be NULL.
	 */
	void (*rung)(struct model *model, struct wq *wq, uint32_t old_producer, uint8_t wqe_count);
	/* The doorbell at 0x408. NULL on a queue where that is a violation. */
	void (*psn_armed)(struct model *model, struct wq *wq, uint32_t value, uint8_t count);

	uint32_t id; /* 0 unless open */
	/* Positions in bytes, free-running. The owner zeroes both to reset the queue. */
	uint32_t producer;
	/* The owner advances it. A doorbell more than a ring ahead of it is a violation. */
	uint32_t released;
};

struct wqe {
	uint32_t position;
	uint32_t bytes; /* whole units: the next WQE is at position + bytes */
	uint32_t header[2];
	uint32_t oob_bytes;	/* 8, 24 or 32 */
	unsigned int sge_count; /* padding included */
	struct sge sges[WQE_MAX_SGES];
	uint8_t raw[WQE_MAX_SEND_BYTES]; /* from the header on, unwrapped */
};

/* True if the region starts on a page, and holds `bytes`, a power of two from 4 KiB to 1 GiB. */
bool is_ring(const struct region *region, uint64_t bytes);

/*
 * Gives the queue an id whose low two bits are `subtype`. The other bits are those of `sibling`, an
 * open queue of the same direction, or new if that is NULL. False when ids have run out.
 */
bool wq_open(struct model *model, struct wq *wq, const struct wq *sibling, unsigned int subtype);
/* Gives an RQ the id 1, by which Linux knows the GSI QP. False if that is taken. */
bool wq_open_gsi(struct model *model, struct wq *rq);
/* Frees the id, if it has one. The region stays the owner's to free. */
void wq_close(struct model *model, struct wq *wq);
struct wq *wq_find(const struct model *model, bool is_send, uint32_t id);

/*
 * Fetches the WQE at `position`, which lies before the producer. False, with a report of rule
 * "bad-wqe", if its frame is malformed or it runs past the producer.
 */
bool wq_fetch(struct model *model, const struct wq *wq, uint32_t position, struct wqe *wqe);

/* Reports a WQE count in the doorbell of a queue that takes none. */
void wq_expect_no_count(struct model *model, const struct wq *wq, uint8_t wqe_count);

/* For the doorbell page. */
void wq_ring(struct model *model, struct wq *wq, uint32_t producer, uint8_t wqe_count);

static inline const char *wq_kind(const struct wq *wq)
{
	return wq->is_send ? "SQ" : "RQ";
}

#endif
