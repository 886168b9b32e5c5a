/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/region.h"

#include <inttypes.h>
#include <stdlib.h>

#include "device/adapter.h"

#define PAGE_SHIFT 12

/* Exactly one of `to` and `from` is set. */
static bool dma_copy(struct model *model, uint64_t address, uint8_t *to, const uint8_t *from,
		     size_t bytes)
{
	const struct model_host *host = &model->host;

	for (size_t done = 0, piece; done < bytes; done += piece) {
		uint64_t at = address + done;

		piece = MIN(bytes - done, PAGE_BYTES - at % PAGE_BYTES);
		if (to ? host->dma_read(host->context, at, to + done, piece)
		       : host->dma_write(host->context, at, from + done, piece))
			continue;
		violation(model, "dma-fault", "%zu bytes at bus address %#" PRIx64 " cannot be %s",
			  piece, at, to ? "read" : "written");
		return false;
	}
	return true;
}

bool dma_read(struct model *model, uint64_t address, void *to, size_t bytes)
{
	return dma_copy(model, address, to, NULL, bytes);
}

bool dma_write(struct model *model, uint64_t address, const void *from, size_t bytes)
{
	return dma_copy(model, address, NULL, from, bytes);
}

static bool region_copy(struct model *model, const struct region *region, uint64_t offset,
			uint8_t *to, const uint8_t *from, size_t bytes)
{
	uint64_t page_bytes = 1ull << region->page_shift;

	if (offset > region->bytes || bytes > region->bytes - offset) {
		violation(model, "dma-fault",
			  "%zu bytes at %#" PRIx64 " lie outside a region of %#" PRIx64 " bytes",
			  bytes, offset, region->bytes);
		return false;
	}
	for (size_t done = 0, piece; done < bytes; done += piece) {
		uint64_t at = region->first_offset + offset + done;
		uint64_t in_page = at & (page_bytes - 1);

		piece = MIN(bytes - done, page_bytes - in_page);
		if (!dma_copy(model, region->pages[at >> region->page_shift] + in_page,
			      to ? to + done : NULL, to ? NULL : from + done, piece))
			return false;
	}
	return true;
}

bool region_read(struct model *model, const struct region *region, uint64_t offset, void *to,
		 size_t bytes)
{
	return region_copy(model, region, offset, to, NULL, bytes);
}

bool region_write(struct model *model, const struct region *region, uint64_t offset,
		  const void *from, size_t bytes)
{
	return region_copy(model, region, offset, NULL, from, bytes);
}

void region_publish(struct model *model, const struct region *region, uint64_t offset,
		    uint32_t word)
{
	uint32_t stored = htole32(word);

	dma_fence();
	region_write(model, region, offset, &stored, sizeof(stored));
}

static struct region *region_alloc(struct model *model, uint32_t page_count)
{
	if (model->pages_held + page_count > setting(model, SETTING_MAX_PAGES))
		return NULL;

	struct region *region = malloc(sizeof(*region) + page_count * sizeof(uint64_t));

	if (!region)
		return NULL;
	*region = (struct region){ .page_count = page_count, .pages = (uint64_t *)(region + 1) };
	model->pages_held += page_count;
	return region;
}

void region_free(struct model *model, struct region *region)
{
	if (region)
		model->pages_held -= region->page_count;
	free(region);
}

struct region *region_of_page(struct model *model, uint64_t address)
{
	struct region *region = region_alloc(model, 1);

	if (region) {
		region->bytes = PAGE_BYTES;
		region->page_shift = PAGE_SHIFT;
		region->pages[region->pages_known++] = address;
	}
	return region;
}

static void destroy_region_object(struct model *model, struct object *object)
{
	region_free(model, CONTAINER_OF(object, struct region, object));
}

static const struct object_type region_type = { "DMA region", destroy_region_object };

struct region *region_find(struct model *model, uint64_t handle)
{
	struct object *object = object_find(model, handle, &region_type);

	if (!object)
		return NULL;

	struct region *region = CONTAINER_OF(object, struct region, object);

	if (region->pages_known == region->page_count)
		return region;
	command_refuse(model, "DMA region %#x has only %u of its %u pages", object->id,
		       region->pages_known, region->page_count);
	return NULL;
}

void region_consume(struct model *model, struct region *region)
{
	object_remove(model, &region->object);
}

/* Both commands end with a list of pages. A refused list adds none. */
static uint32_t add_page_list(struct model *model, struct region *region,
			      const struct command *command, size_t list_offset, uint32_t listed)
{
	if (listed > (command->request_bytes - list_offset) / sizeof(uint64_t))
		return command_refuse(model, "the message is too short for %u pages", listed);
	if (listed > region->page_count - region->pages_known)
		return command_refuse(model, "%u pages are listed where %u are missing", listed,
				      region->page_count - region->pages_known);
	for (size_t i = 0; i < listed; i++) {
		uint64_t address = get_le64(command->request + list_offset + i * sizeof(uint64_t));

		if (address & ((1ull << region->page_shift) - 1))
			return command_refuse(model, "page %#" PRIx64 " is not aligned to its size",
					      address);
		region->pages[region->pages_known + i] = address;
	}
	region->pages_known += listed;
	return region->pages_known < region->page_count ? MODEL_STATUS_MORE_PAGES : MODEL_STATUS_OK;
}

/* A page has 4 KiB << type bytes. */
static bool is_page_type(const struct model *model, uint32_t type)
{
	return type <= 9 ||
	       (setting(model, SETTING_HUGE_PAGES) && (type == 10 || type == 18 || type == 19));
}

static uint32_t create_region(struct model *model, const struct command *command)
{
	uint64_t bytes = get_le64(command->request);
	uint32_t first_offset = get_le32(command->request + 8);
	uint32_t page_type = get_le32(command->request + 12);
	uint32_t page_count = get_le32(command->request + 16);

	if (!is_page_type(model, page_type))
		return command_refuse(model, "there is no page type %u", page_type);

	unsigned int shift = PAGE_SHIFT + page_type;

	if (!bytes || !page_count || (uint64_t)first_offset >> shift ||
	    bytes > ((uint64_t)page_count << shift) - first_offset)
		return command_refuse(
			model, "%" PRIu64 " bytes from offset %u do not fit %u pages of type %u",
			bytes, first_offset, page_count, page_type);

	struct region *region = region_alloc(model, page_count);

	if (!region || !object_add(model, &region->object, &region_type)) {
		region_free(model, region);
		return MODEL_STATUS_NO_RESOURCES;
	}
	region->object.id = (uint32_t)region->object.handle;
	region->bytes = bytes;
	region->first_offset = first_offset;
	region->page_shift = shift;

	uint32_t status =
		add_page_list(model, region, command, 24, get_le32(command->request + 20));

	if (status == MODEL_STATUS_INVALID)
		object_destroy(model, &region->object);
	else
		put_le64(command->response, region->object.handle);
	return status;
}

static uint32_t extend_region(struct model *model, const struct command *command)
{
	struct object *object = object_find(model, get_le64(command->request), &region_type);

	if (!object)
		return MODEL_STATUS_INVALID;
	return add_page_list(model, CONTAINER_OF(object, struct region, object), command, 16,
			     get_le32(command->request + 8));
}

static uint32_t destroy_region(struct model *model, const struct command *command)
{
	return object_destroy_by_handle(model, get_le64(command->request), &region_type);
}

const struct command_handler region_commands[] = {
	{ 0x19, "create DMA region", 24, create_region },
	{ 0x1a, "add pages to DMA region", 16, extend_region },
	{ 0x1b, "destroy DMA region", 8, destroy_region },
	{ 0 },
};
