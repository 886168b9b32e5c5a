/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Ethernet ports and their queues. Layouts: Linux's net/mana/mana.h. */
#ifndef DEVICE_ETHERNET_VPORT_H
#define DEVICE_ETHERNET_VPORT_H

#include "device/adapter.h"
#include "device/cq.h"
#include "device/ethernet/rss.h"

#define INDIRECTION_ENTRIES 64
#define CQE_CLIENT_ETHERNET (1u << 6)

/* Queues are named by handle, as Linux 6.12 destroys them while the port still steers to them. */
struct steering {
	bool receiving;
	bool hashing;
	unsigned int packets_per_cqe; /* 1, 4 or 8 */
	uint16_t hash_types;
	uint8_t key[RSS_KEY_BYTES];
	uint64_t default_queue;
	uint64_t table[INDIRECTION_ENTRIES];
};

struct vport {
	unsigned int index;
	uint32_t pd; /* 0 until the port is configured */
	struct steering steering;
};

struct received_packet {
	uint16_t bytes;
	uint32_t hash;
};

/* Received packets that wait to share a CQE. */
struct receive_batch {
	unsigned int count;
	uint32_t flags;
	uint32_t position;
	struct received_packet packets[8];
};

/* A work queue and the CQ that serves it alone. */
struct ethernet_queue {
	struct object object;
	struct vport *vport;
	struct wq wq;
	struct cq cq;
	struct task task;
	bool disabled;
	uint32_t segmented_bytes; /* of the payload of an LSO send that is under way */
	struct receive_batch batch;
};

extern const struct object_type ethernet_sq_type, ethernet_rq_type;

/* Reports a violation and returns NULL for a bad handle. */
struct vport *vport_find(struct model *model, uint64_t handle);

static inline uint32_t vport_offset(const struct model *model, const struct vport *vport)
{
	return setting(model, SETTING_VPORT_OFFSET) + vport->index;
}

/* The task of an SQ, and that of an RQ. */
void transmit_pending(struct model *model, struct task *task);
void receive_flush(struct model *model, struct task *task);
void receive_fence(struct model *model, struct ethernet_queue *queue);

/* `unicast_packets` is the first of a direction's six counters. */
void count_frame(struct model *model, enum core_counter unicast_packets, const uint8_t *frame,
		 size_t bytes);

#endif
