/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs objects of a context: their handles, and what keeps each of them busy. */
#ifndef STANDIN_OBJECT_H
#define STANDIN_OBJECT_H

#include "context.h"
#include "firmware.h"
#include "standin.h"

/* An object uses only objects of later kinds. */
enum object_kind {
	OBJECT_QP,
	OBJECT_TABLE,
	OBJECT_WQ,
	OBJECT_MW,
	OBJECT_MR,
	OBJECT_DM,
	OBJECT_CQ,
	OBJECT_PD,
	OBJECT_KINDS,
};

/* The first member of each structure below. */
struct object {
	enum object_kind kind;
	uint32_t handle;
	struct context *context;
	uint64_t device_handle; /* the firmware's; 0 if it has none */
	/* Gives back what the device holds, which may be only a part. Runs at most once. */
	void (*release)(void *object);
	uint64_t pinned_bytes;
	struct event_source events;
	unsigned int users;
	struct object **used;
	size_t used_count;
};

struct pd {
	struct object object;
	uint32_t number;
	struct port *port;
	unsigned int port_users;
	uint16_t tx_vport_offset;
	bool has_rss_qp;
};

struct cq {
	struct object object;
	struct queue queue;
};

struct wq {
	struct object object;
	struct cq *cq;
	struct queue queue;
};

struct qp {
	struct object object;
	enum ibv_qp_type type;
	uint32_t number;
	uint8_t port;
	struct pd *pd;
	struct cq *send_cq, *recv_cq;
	struct object *table; /* which uses its WQs, in order */
	struct queue queues[STANDIN_QUEUE_KINDS];
};

/* Returns `size` zeroed bytes that start with the object. */
void *uobject_create(struct context *context, enum object_kind kind, size_t size,
		     void (*release)(void *object));
/* NULL if the handle names nothing of that kind. */
void *uobject_find(const struct context *context, enum object_kind kind, uint64_t handle);
/* `used` may be NULL. */
void uobject_use(struct object *object, void *used);
void uobject_release(struct object *object);
void uobject_destroy(struct object *object);

void uobjects_release(struct context *context);
/* Returns how many there were. */
unsigned int uobjects_free(struct context *context);

#endif
