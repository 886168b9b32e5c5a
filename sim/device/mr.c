/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/mr.h"

#include <inttypes.h>
#include <stdlib.h>

#include "device/adapter.h"
#include "device/device_memory.h"
#include "device/region.h"

/* A key is a slot above a tag, which changes when the slot is reused. */
#define KEY_TAG_BITS 8
#define ACCESS_LOCAL (ACCESS_LOCAL_READ | ACCESS_LOCAL_WRITE)

enum mr_kind {
	MR_PHYSICAL = 1,
	MR_VIRTUAL = 2,
	MR_ZERO_BASED = 4,
	MR_DEVICE_MEMORY = 5,
	MR_WINDOW_1 = 6,
	MR_WINDOW_2 = 7,
};

struct mr {
	struct object object; /* its id is the key, local and remote */
	struct pd *pd;
	uint32_t access;
	uint64_t start;
	uint64_t bytes; /* 0 for a window, as no way to bind one is known */
	/* With neither of these, addresses are bus addresses. */
	struct region *region;
	struct device_memory *memory;
	uint64_t memory_offset;
};

static void destroy_mr_object(struct model *model, struct object *object)
{
	struct mr *mr = CONTAINER_OF(object, struct mr, object);

	id_release(&model->keys, object->id >> KEY_TAG_BITS);
	mr->pd->object.users--;
	if (mr->memory)
		mr->memory->object.users--;
	region_free(model, mr->region);
	free(mr);
}

static const struct object_type mr_type = { "MR", destroy_mr_object };

static uint32_t describe_host_mr(struct model *model, struct mr *mr, uint64_t region_handle)
{
	mr->region = region_find(model, region_handle);
	if (!mr->region)
		return MODEL_STATUS_INVALID;
	mr->bytes = mr->region->bytes;
	return mr->bytes - 1 > UINT64_MAX - mr->start ? MODEL_STATUS_INVALID : MODEL_STATUS_OK;
}

static uint32_t describe_device_mr(struct model *model, struct mr *mr, const uint8_t *request)
{
	struct object *object = object_find(model, get_le64(request + 16), &device_memory_type);

	if (!object)
		return MODEL_STATUS_INVALID;
	mr->memory = CONTAINER_OF(object, struct device_memory, object);
	mr->memory_offset = get_le64(request + 24);
	mr->access = get_le32(request + 32);
	mr->bytes = get_le64(request + 40);
	if (!mr->bytes || mr->memory_offset > mr->memory->bytes ||
	    mr->bytes > mr->memory->bytes - mr->memory_offset)
		return MODEL_STATUS_INVALID;
	return MODEL_STATUS_OK;
}

/* Fills `mr` from gdma_create_mr_request of Linux, and takes hold of nothing yet. */
static uint32_t describe_mr(struct model *model, struct mr *mr, const uint8_t *request)
{
	uint32_t kind = get_le32(request + 8);

	mr->pd = pd_find(model, get_le64(request));
	if (!mr->pd)
		return MODEL_STATUS_INVALID;
	switch (kind) {
	case MR_PHYSICAL:
		if (!mr->pd->allows_physical)
			return command_refuse(model, "PD %#x allows no physical MR",
					      mr->pd->object.id);
		mr->access = ACCESS_LOCAL;
		mr->bytes = UINT64_MAX;
		return MODEL_STATUS_OK;
	case MR_VIRTUAL:
		mr->start = get_le64(request + 24);
		mr->access = get_le32(request + 32);
		return describe_host_mr(model, mr, get_le64(request + 16));
	case MR_ZERO_BASED:
		mr->access = get_le32(request + 24);
		return describe_host_mr(model, mr, get_le64(request + 16));
	case MR_DEVICE_MEMORY:
		return describe_device_mr(model, mr, request);
	case MR_WINDOW_1:
	case MR_WINDOW_2:
		return MODEL_STATUS_OK;
	default:
		return command_refuse(model, "there is no MR type %u", kind);
	}
}

static uint32_t create_mr(struct model *model, const struct command *command)
{
	struct mr described = { 0 };
	uint32_t status = describe_mr(model, &described, command->request);
	uint32_t slot;

	if (status != MODEL_STATUS_OK)
		return status;

	struct mr *mr = malloc(sizeof(*mr));

	if (!mr || !id_alloc(&model->keys, mr, &slot))
		goto free_mr;
	*mr = described;
	if (!object_add(model, &mr->object, &mr_type))
		goto release_key;
	mr->object.id = slot << KEY_TAG_BITS | model->key_serial++;
	mr->pd->object.users++;
	if (mr->memory)
		mr->memory->object.users++;
	if (mr->region)
		region_consume(model, mr->region);
	put_le64(command->response, mr->object.handle);
	put_le32(command->response + 8, mr->object.id);
	put_le32(command->response + 12, mr->object.id);
	return MODEL_STATUS_OK;

release_key:
	id_release(&model->keys, slot);
free_mr:
	free(mr);
	return MODEL_STATUS_NO_RESOURCES;
}

static uint32_t destroy_mr(struct model *model, const struct command *command)
{
	return object_destroy_by_handle(model, get_le64(command->request), &mr_type);
}

const struct command_handler mr_commands[] = {
	{ 0x1f, "create MR", 16, create_mr },
	{ 0x20, "destroy MR", 8, destroy_mr },
	{ 0 },
};

static const struct mr *find_key(const struct model *model, uint32_t key)
{
	static struct pd kernel_pd = { .object.id = KERNEL_PD };
	static const struct mr kernel_mr = {
		.object.id = KERNEL_KEY,
		.pd = &kernel_pd,
		.access = ACCESS_LOCAL,
		.bytes = UINT64_MAX,
	};
	const struct mr *mr =
		key == KERNEL_KEY ? &kernel_mr : id_find(&model->keys, key >> KEY_TAG_BITS);

	return mr && mr->object.id == key && mr->bytes ? mr : NULL;
}

bool key_is_physical(const struct model *model, uint32_t key)
{
	const struct mr *mr = find_key(model, key);

	return mr && !mr->region && !mr->memory;
}

static enum mr_fault judge(const struct mr *mr, struct accessor who, const struct sge *sge)
{
	if (!mr)
		return MR_BAD_KEY;
	if (mr->pd->object.id != who.pd)
		return MR_WRONG_PD;
	if (!(mr->access & who.access))
		return MR_NO_RIGHTS;
	if (sge->address < mr->start || sge->bytes > mr->bytes ||
	    sge->address - mr->start > mr->bytes - sge->bytes)
		return MR_OUT_OF_RANGE;
	return MR_OK;
}

static enum mr_fault check(struct model *model, const struct mr *mr, struct accessor who,
			   const struct sge *sge)
{
	static const char *const reasons[] = {
		[MR_BAD_KEY] = "no MR has that key",
		[MR_WRONG_PD] = "the MR is of another PD than the queue",
		[MR_NO_RIGHTS] = "the MR does not allow it",
		[MR_OUT_OF_RANGE] = "that lies outside the MR",
	};
	enum mr_fault fault = judge(mr, who, sge);

	if (fault != MR_OK && (who.access & ACCESS_LOCAL))
		violation(model, "memory-key", "%s %u bytes at %#" PRIx64 " with lkey %#x: %s",
			  who.access == ACCESS_LOCAL_READ ? "reading" : "writing", sge->bytes,
			  sge->address, sge->key, reasons[fault]);
	return fault;
}

enum mr_fault sgl_check(struct model *model, struct accessor who, const struct sge *list,
			unsigned int count)
{
	enum mr_fault fault = MR_OK;

	for (unsigned int i = 0; i < count && fault == MR_OK; i++)
		if (list[i].bytes)
			fault = check(model, find_key(model, list[i].key), who, &list[i]);
	return fault;
}

/* Exactly one of `to` and `from` is set. */
static bool mr_copy(struct model *model, const struct mr *mr, const struct sge *sge, uint8_t *to,
		    const uint8_t *from)
{
	uint64_t offset = sge->address - mr->start;

	if (mr->memory) {
		uint8_t *data = mr->memory->data + mr->memory_offset + offset;

		memcpy(to ? to : data, to ? data : from, sge->bytes);
		return true;
	}
	if (mr->region)
		return to ? region_read(model, mr->region, offset, to, sge->bytes)
			  : region_write(model, mr->region, offset, from, sge->bytes);
	return to ? dma_read(model, offset, to, sge->bytes)
		  : dma_write(model, offset, from, sge->bytes);
}

static enum mr_fault sgl_copy(struct model *model, struct accessor who, const struct sge *list,
			      unsigned int count, uint64_t offset, uint8_t *to, const uint8_t *from,
			      size_t bytes)
{
	size_t done = 0;

	for (const struct sge *sge = list; sge < list + count && done < bytes; sge++) {
		if (offset >= sge->bytes) {
			offset -= sge->bytes;
			continue;
		}

		const struct sge piece = { sge->address + offset, sge->key,
					   MIN(sge->bytes - offset, bytes - done) };
		const struct mr *mr = find_key(model, piece.key);
		enum mr_fault fault = check(model, mr, who, &piece);

		if (fault != MR_OK)
			return fault;
		if (!mr_copy(model, mr, &piece, to ? to + done : NULL, to ? NULL : from + done))
			return MR_DMA_FAULT;
		done += piece.bytes;
		offset = 0;
	}
	return done == bytes ? MR_OK : MR_OUT_OF_RANGE;
}

enum mr_fault sgl_read(struct model *model, struct accessor who, const struct sge *list,
		       unsigned int count, uint64_t offset, void *to, size_t bytes)
{
	return sgl_copy(model, who, list, count, offset, to, NULL, bytes);
}

enum mr_fault sgl_write(struct model *model, struct accessor who, const struct sge *list,
			unsigned int count, uint64_t offset, const void *from, size_t bytes)
{
	return sgl_copy(model, who, list, count, offset, NULL, from, bytes);
}

uint64_t sgl_bytes(const struct sge *list, unsigned int count)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < count; i++)
		bytes += list[i].bytes;
	return bytes;
}
