/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Whatever a driver creates and must destroy: found by handle, listed when it leaks. */
#ifndef DEVICE_OBJECT_H
#define DEVICE_OBJECT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct model;
struct object;

struct object_type {
	const char *name;
	/* Lets go of all that the object holds, and frees it. A reset goes newest first. */
	void (*destroy)(struct model *model, struct object *object);
};

struct object {
	const struct object_type *type;
	uint64_t handle; /* never 0, and never reused */
	uint32_t id;	 /* the number by which the driver knows it, for reports */
	uint32_t users;	 /* younger objects that point at this one */
	TAILQ_ENTRY(object) link;
};

/* False if there is no room. */
bool object_add(struct model *model, struct object *object, const struct object_type *type);
/* NULL if the handle is not that of a live object of this type. */
struct object *object_lookup(const struct model *model, uint64_t handle,
			     const struct object_type *type);
/* The same, and NULL is a violation. */
struct object *object_find(struct model *model, uint64_t handle, const struct object_type *type);
/* Ends the handle, but leaves the memory to the caller. */
void object_remove(struct model *model, struct object *object);
void object_destroy(struct model *model, struct object *object);
/* A whole destroy command: returns its status, and refuses an object that has users. */
uint32_t object_destroy_by_handle(struct model *model, uint64_t handle,
				  const struct object_type *type);

void objects_report_leaks(struct model *model);
void objects_destroy_all(struct model *model);

#endif
