/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Open files: verbs contexts, and the descriptors of event files. */
#ifndef STANDIN_CONTEXT_H
#define STANDIN_CONTEXT_H

#include "adapter.h"
#include "events.h"

struct object;

struct context {
	struct device *device;
	struct adapter *adapter;
	unsigned int references; /* the descriptor, and each mapping of the doorbell page */
	bool has_doorbell_page;
	uint32_t doorbell_page;
	bool is_untrapped;
	struct event_file *async_events;
	struct object **objects; /* by handle */
	uint32_t handles, lowest_free_handle;
	struct context *next;
};

/* Whether a descriptor is the stand-in's. Needs no lock, as every close() in the process asks. */
bool file_is_ours(int fd);
/* These return NULL for any other kind of descriptor. */
struct context *file_context(int fd);
struct event_file *file_events(int fd);
void file_close(int fd);

/* These return an errno. */
int context_open(unsigned int minor, int flags, int *fd);
int context_start(struct context *context);
int open_event_file(int *fd);

/* For the control interface: ends the program if the context is not the stand-in's. */
struct context *context_of(const struct ibv_context *verbs);
void context_put(struct context *context);
void contexts_disassociate(struct adapter *adapter);

#endif
