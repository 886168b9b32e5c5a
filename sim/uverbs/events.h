/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Completion channels and async event files. Each is a pipe, which the program reads and polls. */
#ifndef STANDIN_EVENTS_H
#define STANDIN_EVENTS_H

#include <stdint.h>

#include <infiniband/verbs.h>

struct event_file;

/* Returns NULL with errno set, or a file with one reference, which belongs to the descriptor. */
struct event_file *event_file_create(int *fd);
struct event_file *event_file_get(struct event_file *file);
void event_file_put(struct event_file *file);
/* Sends DEVICE_FATAL, as the last event of the file. */
void event_file_end_with_device_fatal(struct event_file *file);

/* A CQ or a QP. */
struct event_source {
	uint32_t id;
	void **tree; /* where it is listed by id, if it is */
	uint64_t user_handle;
	struct event_file *file; /* may be NULL; a reference */
	size_t event_size;
	uint32_t raised;
};

/* EINVAL if the id is taken. */
int event_source_list(struct event_source *source, void **tree, uint32_t id);
void event_source_unlist(struct event_source *source);
struct event_source *event_source_find(void **tree, uint32_t id);
void event_source_raise_completion(struct event_source *source);
void event_source_raise_async(struct event_source *source, enum ibv_event_type type);
/* Unlists the source and withdraws its unread events, so that `raised` counts those read. */
void event_source_retire(struct event_source *source);

#endif
