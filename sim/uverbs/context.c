// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "context.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "firmware.h"
#include "machine.h"
#include "object.h"

#define MAX_FDS 65536
#define RESOURCE_DOORBELL_PAGE 27

static struct {
	atomic_bool is_ours;
	struct context *context;
	struct event_file *events;
} files[MAX_FDS];

static struct context *contexts;

bool file_is_ours(int fd)
{
	return fd >= 0 && fd < MAX_FDS &&
	       atomic_load_explicit(&files[fd].is_ours, memory_order_relaxed);
}

struct context *file_context(int fd)
{
	return file_is_ours(fd) ? files[fd].context : NULL;
}

struct event_file *file_events(int fd)
{
	return file_is_ours(fd) ? files[fd].events : NULL;
}

struct context *context_of(const struct ibv_context *verbs)
{
	struct context *context = file_context(verbs->cmd_fd);

	if (!context)
		machine_die("that context is not open on the stand-in");
	return context;
}

static bool file_adopt(int fd, struct context *context, struct event_file *events)
{
	if (fd >= MAX_FDS) {
		close(fd);
		return false;
	}
	files[fd].context = context;
	files[fd].events = events;
	atomic_store_explicit(&files[fd].is_ours, true, memory_order_relaxed);
	machine.objects++;
	return true;
}

void file_close(int fd)
{
	if (!file_is_ours(fd))
		return;
	atomic_store_explicit(&files[fd].is_ours, false, memory_order_relaxed);
	machine.objects--;
	if (files[fd].context)
		context_put(files[fd].context);
	event_file_put(files[fd].events);
}

int open_event_file(int *fd)
{
	struct event_file *events = event_file_create(fd);

	if (!events)
		return errno;
	if (file_adopt(*fd, NULL, events))
		return 0;
	event_file_put(events);
	return EMFILE;
}

int context_open(unsigned int minor, int flags, int *fd)
{
	struct device *device = device_by_minor(minor);
	struct context *context;

	if (!device)
		return ENOENT;
	context = calloc(1, sizeof(*context));
	if (!context)
		return ENOMEM;
	/* libibverbs insists on a character device. */
	*fd = open("/dev/null", flags & (O_ACCMODE | O_CLOEXEC));
	if (*fd < 0 || !file_adopt(*fd, context, NULL)) {
		free(context);
		return EMFILE;
	}
	*context = (struct context){
		.device = device, .adapter = device->adapter, .references = 1, .next = contexts
	};
	contexts = context;
	return 0;
}

int context_start(struct context *context)
{
	struct {
		uint32_t type, count, alignment, search_from;
	} allocate = { RESOURCE_DOORBELL_PAGE, 1, sysconf(_SC_PAGESIZE) / MODEL_DOORBELL_PAGE_BYTES,
		       0 };
	int error;

	if (context->has_doorbell_page)
		return EINVAL;
	error = FIRMWARE_ASK(context->adapter, ALLOCATE_RESOURCE, 1, allocate,
			     context->doorbell_page);
	context->has_doorbell_page = !error;
	return error;
}

static void leave_the_device(struct context *context)
{
	struct {
		uint32_t type, count, first;
	} destroy = { RESOURCE_DOORBELL_PAGE, 1, context->doorbell_page };

	uobjects_release(context);
	if (context->has_doorbell_page)
		FIRMWARE_TELL(context->adapter, DESTROY_RESOURCE, 1, destroy);
	context->has_doorbell_page = false;
}

void context_put(struct context *context)
{
	struct context **link = &contexts;

	if (--context->references)
		return;
	while (*link != context)
		link = &(*link)->next;
	*link = context->next;

	leave_the_device(context);
	machine.abandoned_objects += uobjects_free(context);
	event_file_put(context->async_events);
	free(context);
}

void contexts_disassociate(struct adapter *adapter)
{
	for (struct context *context = contexts; context; context = context->next) {
		if (context->adapter != adapter || !context->device->exists)
			continue;
		leave_the_device(context);
		if (context->async_events)
			event_file_end_with_device_fatal(context->async_events);
	}
}
