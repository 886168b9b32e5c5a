// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "object.h"

#include <stdlib.h>

#include "device/bytes.h"
#include "machine.h"
#include "pinning.h"

static void *or_die(void *memory)
{
	if (!memory)
		machine_die("out of memory");
	return memory;
}

static uint32_t free_handle(struct context *context)
{
	uint32_t handle = context->lowest_free_handle;

	while (handle < context->handles && context->objects[handle])
		handle++;
	if (handle == context->handles) {
		context->handles = 2 * handle + 16;
		context->objects =
			or_die(reallocarray(context->objects, context->handles, sizeof(void *)));
		memset(context->objects + handle, 0, (context->handles - handle) * sizeof(void *));
	}
	context->lowest_free_handle = handle + 1;
	return handle;
}

void *uobject_create(struct context *context, enum object_kind kind, size_t size,
		     void (*release)(void *object))
{
	struct object *object = or_die(calloc(1, size));

	object->kind = kind;
	object->handle = free_handle(context);
	object->context = context;
	object->release = release;
	context->objects[object->handle] = object;
	machine.objects++;
	return object;
}

void *uobject_find(const struct context *context, enum object_kind kind, uint64_t handle)
{
	struct object *object = handle < context->handles ? context->objects[handle] : NULL;

	return object && object->kind == kind ? object : NULL;
}

void uobject_use(struct object *object, void *used)
{
	if (!used)
		return;
	object->used = or_die(reallocarray(object->used, object->used_count + 1, sizeof(void *)));
	object->used[object->used_count] = used;
	object->used[object->used_count++]->users++;
}

void uobject_release(struct object *object)
{
	event_source_retire(&object->events);
	if (object->release)
		object->release(object);
	object->release = NULL;
	unpin_buffers(object);
	while (object->used_count)
		object->used[--object->used_count]->users--;
}

void uobject_destroy(struct object *object)
{
	struct context *context = object->context;

	uobject_release(object);
	context->objects[object->handle] = NULL;
	context->lowest_free_handle = MIN(context->lowest_free_handle, object->handle);
	machine.objects--;
	free(object->used);
	free(object);
}

void uobjects_release(struct context *context)
{
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++)
		for (uint32_t handle = 0; handle < context->handles; handle++)
			if (uobject_find(context, kind, handle))
				uobject_release(context->objects[handle]);
}

unsigned int uobjects_free(struct context *context)
{
	unsigned int count = 0;

	for (uint32_t handle = 0; handle < context->handles; handle++) {
		if (context->objects[handle]) {
			uobject_destroy(context->objects[handle]);
			count++;
		}
	}
	free(context->objects);
	return count;
}
