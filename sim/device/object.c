/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/object.h"

#include <inttypes.h>
#include <stdio.h>

#include "device/adapter.h"
#include "device/command.h"

/* A handle is a serial number above a slot, so that a stale one never names a newer object. */
bool object_add(struct model *model, struct object *object, const struct object_type *type)
{
	uint32_t slot;

	if (!id_alloc(&model->handles, object, &slot))
		return false;
	object->type = type;
	object->handle = (uint64_t)++model->handle_serial << 32 | slot;
	TAILQ_INSERT_TAIL(&model->objects, object, link);
	return true;
}

struct object *object_lookup(const struct model *model, uint64_t handle,
			     const struct object_type *type)
{
	struct object *object = id_find(&model->handles, (uint32_t)handle);

	return object && object->handle == handle && object->type == type ? object : NULL;
}

struct object *object_find(struct model *model, uint64_t handle, const struct object_type *type)
{
	struct object *object = object_lookup(model, handle, type);

	if (!object)
		command_refuse(model, "no %s has handle %#" PRIx64, type->name, handle);
	return object;
}

void object_remove(struct model *model, struct object *object)
{
	id_release(&model->handles, (uint32_t)object->handle);
	TAILQ_REMOVE(&model->objects, object, link);
}

void object_destroy(struct model *model, struct object *object)
{
	object_remove(model, object);
	object->type->destroy(model, object);
}

uint32_t object_destroy_by_handle(struct model *model, uint64_t handle,
				  const struct object_type *type)
{
	struct object *object = object_find(model, handle, type);

	if (!object)
		return MODEL_STATUS_INVALID;
	if (object->users)
		return command_refuse(model, "%s %#x is still in use", type->name, object->id);
	object_destroy(model, object);
	return MODEL_STATUS_OK;
}

size_t model_live_objects(const struct model *model, void (*each)(void *context, const char *text),
			  void *context)
{
	const struct object *object;
	size_t live = 0;

	TAILQ_FOREACH(object, &model->objects, link)
	{
		char text[80];

		live++;
		if (!each)
			continue;
		snprintf(text, sizeof(text), "%s %#x", object->type->name, object->id);
		each(context, text);
	}
	return live;
}

static void report_leak(void *model, const char *text)
{
	violation(model, "leak", "%s was never destroyed", text);
}

void objects_report_leaks(struct model *model)
{
	model_live_objects(model, report_leak, model);
}

void objects_destroy_all(struct model *model)
{
	while (!TAILQ_EMPTY(&model->objects))
		object_destroy(model, TAILQ_LAST(&model->objects, object_list));
}
