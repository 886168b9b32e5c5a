// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "events.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rdma/ib_user_verbs.h>

#include "machine.h"
#include "referee.h"

struct event_file {
	unsigned int references;
	/* Both ends of the pipe, with a non-blocking mode that the program cannot change. */
	int fd;
	/*
	 * Who raised the newest events, oldest first; the unread ones are the last. An event itself
	 * does not tell, as several sources may have one user handle.
	 */
	struct event_source **senders;
	size_t sender_count, sender_capacity;
};

struct event_file *event_file_create(int *fd)
{
	struct event_file *file = calloc(1, sizeof(*file));
	char path[32];
	int ends[2];

	if (!file || pipe2(ends, O_CLOEXEC))
		goto free_file;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
	file->fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	close(ends[1]);
	if (file->fd < 0)
		goto close_read_end;
	*fd = ends[0];
	return event_file_get(file);

close_read_end:
	close(ends[0]);
free_file:
	free(file);
	return NULL;
}

struct event_file *event_file_get(struct event_file *file)
{
	if (file)
		file->references++;
	return file;
}

void event_file_put(struct event_file *file)
{
	if (!file || --file->references)
		return;
	if (file->fd >= 0)
		close(file->fd);
	free(file->senders);
	free(file);
}

static bool append(struct event_file *file, const void *event, size_t size)
{
	while (write(file->fd, event, size) < 0) {
		if (fcntl(file->fd, F_SETPIPE_SZ, 2 * fcntl(file->fd, F_GETPIPE_SZ)) < 0) {
			referee_report("events-unread", "more events are unread than a pipe holds");
			return false;
		}
	}
	return true;
}

void event_file_end_with_device_fatal(struct event_file *file)
{
	struct ib_uverbs_async_event_desc event = { .event_type = IBV_EVENT_DEVICE_FATAL };

	append(file, &event, sizeof(event));
	close(file->fd);
	file->fd = -1;
}

static int compare_ids(const void *a, const void *b)
{
	const struct event_source *left = a, *right = b;

	return (left->id > right->id) - (left->id < right->id);
}

int event_source_list(struct event_source *source, void **tree, uint32_t id)
{
	struct event_source **listed;

	source->id = id;
	listed = tsearch(source, tree, compare_ids);
	if (!listed)
		return ENOMEM;
	if (*listed != source)
		return EINVAL;
	source->tree = tree;
	return 0;
}

void event_source_unlist(struct event_source *source)
{
	if (source->tree)
		tdelete(source, source->tree, compare_ids);
	source->tree = NULL;
}

struct event_source *event_source_find(void **tree, uint32_t id)
{
	struct event_source **listed = tfind(&(struct event_source){ .id = id }, tree, compare_ids);

	return listed ? *listed : NULL;
}

/* Forgets the senders of events that were read, and leaves room for more. */
static void renew_senders(struct event_file *file, size_t event_size)
{
	int unread_bytes = 0;
	size_t unread;

	ioctl(file->fd, FIONREAD, &unread_bytes);
	unread = unread_bytes / event_size;
	if (unread)
		memmove(file->senders, file->senders + file->sender_count - unread,
			unread * sizeof(void *));
	file->sender_count = unread;
	file->sender_capacity = 2 * unread + 64;
	file->senders = reallocarray(file->senders, file->sender_capacity, sizeof(void *));
	if (!file->senders)
		machine_die("out of memory");
}

static void raise_event(struct event_source *source, const void *event, size_t size)
{
	struct event_file *file = source->file;

	if (!file)
		return;
	source->event_size = size;
	if (file->sender_count == file->sender_capacity)
		renew_senders(file, size);
	if (append(file, event, size)) {
		file->senders[file->sender_count++] = source;
		source->raised++;
	}
}

void event_source_raise_completion(struct event_source *source)
{
	struct ib_uverbs_comp_event_desc event = { .cq_handle = source->user_handle };

	raise_event(source, &event, sizeof(event));
}

void event_source_raise_async(struct event_source *source, enum ibv_event_type type)
{
	struct ib_uverbs_async_event_desc event = { .element = source->user_handle,
						    .event_type = type };

	raise_event(source, &event, sizeof(event));
}

/* One read takes all, so a reader sees no half. The events of other sources are then put back. */
static void withdraw_unread(struct event_source *source)
{
	struct event_file *file = source->file;
	size_t capacity = fcntl(file->fd, F_GETPIPE_SZ);
	uint8_t *events = malloc(capacity);
	struct event_source **senders;
	ssize_t length;
	size_t unread;

	if (!events)
		machine_die("out of memory");
	length = read(file->fd, events, capacity);
	unread = length > 0 ? length / source->event_size : 0;
	senders = file->senders + file->sender_count - unread;
	file->sender_count = 0;
	for (size_t i = 0; i < unread; i++) {
		if (senders[i] == source)
			source->raised--;
		else if (append(file, events + i * source->event_size, source->event_size))
			file->senders[file->sender_count++] = senders[i];
	}
	free(events);
}

void event_source_retire(struct event_source *source)
{
	event_source_unlist(source);
	if (source->file && source->raised)
		withdraw_unread(source);
	event_file_put(source->file);
	source->file = NULL;
}
