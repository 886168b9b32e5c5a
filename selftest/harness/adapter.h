/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The device under test, as one step's process has it open. */
#ifndef SELFTEST_ADAPTER_H
#define SELFTEST_ADAPTER_H

#include <infiniband/verbs.h>

#include "step.h"

#define ANY_GID (-1)

struct adapter_choice {
	const char *name; /* NULL for the first MANA that offers RDMA */
	uint8_t port;
	int gid_index;
};

struct adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr device;
	struct ibv_port_attr port;
	uint8_t port_number;
	uint8_t gid_index;
	union ibv_gid gid;
	char library[64]; /* the file name of the provider that answered */
};

extern struct adapter adapter;

/* Fills `adapter`, or fails the step with advice. All is closed when the step ends. */
void open_adapter(const struct adapter_choice *choice);
struct ibv_context *open_named_device(const char *name);
/* Fills in only the context, the device's attributes and the library. */
void describe_adapter(struct ibv_context *context);

bool adapter_is_mana(void);
bool provider_is_libmana(void);

bool is_readable(int fd);
/* Reads and acknowledges the events that are waiting; true if one of them was of this type. */
bool read_async_events(enum ibv_event_type wanted);

/* For defer(). */
int release_pd(void *pd);
int release_mr(void *mr);
int release_cq(void *cq);
int release_qp(void *qp);
int release_channel(void *channel);

#endif
