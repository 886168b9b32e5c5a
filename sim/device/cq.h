/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Completion queues, and the rules for arming them. */
#ifndef DEVICE_CQ_H
#define DEVICE_CQ_H

#include "device/wq.h"

#define CQE_PAYLOAD_BYTES 60

/* The owner embeds it, fills the first group, and calls cq_open(). */
struct cq {
	struct region *region;
	uint32_t bytes; /* of the ring; see is_ring() */
	uint32_t eq_id; /* one that eq_find() knows, or NO_EQ */
	uint32_t doorbell_page;
	bool is_rnic;

	uint32_t id;	   /* 0 unless open */
	uint64_t produced; /* starts at the number of entries */
	uint64_t produced_when_rung;
	uint32_t last_index;
	bool was_rung;
	bool armed;
};

/* False when ids have run out. */
bool cq_open(struct model *model, struct cq *cq);
/* Frees the id, if it has one. The region stays the owner's to free. */
void cq_close(struct model *model, struct cq *cq);
void cq_post(struct model *model, struct cq *cq, const struct wq *source,
	     const uint8_t payload[CQE_PAYLOAD_BYTES]);

/* For the doorbell page. */
void cq_ring(struct model *model, struct cq *cq, uint32_t index, bool arm);
void cq_ring_short(struct model *model, struct cq *cq, uint32_t increment, bool arm);

#endif
