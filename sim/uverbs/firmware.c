// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "firmware.h"

#include <errno.h>

#include "device/bytes.h"
#include "machine.h"
#include "object.h"
#include "pinning.h"

#define SMALL_PAGE_SHIFT 12
#define HUGE_PAGE_SHIFT 21
#define PAGES_PER_COMMAND 500

static uint32_t execute(struct adapter *adapter, struct model_command command)
{
	/* The upper half of a code is the device that it is for. */
	command.device = command.code >> 16;
	return model_execute(adapter->model, &command);
}

int firmware_call(struct adapter *adapter, enum firmware_code code, uint16_t version,
		  const void *request, size_t request_bytes, void *response, size_t response_bytes)
{
	uint32_t status =
		execute(adapter, (struct model_command){ .code = code,
							 .version = version,
							 .request = request,
							 .request_bytes = request_bytes,
							 .response = response,
							 .response_bytes = response_bytes });

	if (status == MODEL_STATUS_OK || status == MODEL_STATUS_MORE_PAGES)
		return 0;
	return status == MODEL_STATUS_UNSUPPORTED && kernel_has(HAS_UNSUPPORTED_ERRNO) ? EOPNOTSUPP
										       : EPROTO;
}

void copy_reversed(uint8_t *to, const uint8_t *from, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++)
		to[i] = from[bytes - 1 - i];
}

uint32_t firmware_address_family(const union ibv_gid *gid)
{
	return gid_is_ipv4(gid) ? 1 : 2;
}

struct page_walk {
	uint64_t next, left;
	unsigned int shift;
};

static uint32_t take_pages(struct page_walk *walk, uint64_t pages[PAGES_PER_COMMAND])
{
	uint32_t count = MIN(walk->left, PAGES_PER_COMMAND);

	for (uint32_t i = 0; i < count; i++, walk->next += 1ull << walk->shift)
		pages[i] = walk->next;
	walk->left -= count;
	return count;
}

static int add_pages(struct adapter *adapter, uint64_t region, struct page_walk *walk)
{
	struct {
		uint64_t region;
		uint32_t count, reserved;
		uint64_t pages[PAGES_PER_COMMAND];
	} add = { .region = region };

	add.count = take_pages(walk, add.pages);
	return firmware_call(adapter, ADD_REGION_PAGES, 1, &add,
			     offsetof(typeof(add), pages) + add.count * sizeof(uint64_t), NULL, 0);
}

int region_create(struct adapter *adapter, uint64_t address, uint64_t length, uint64_t iova,
		  uint64_t *region)
{
	bool huge = length >> HUGE_PAGE_SHIFT && !bits(address ^ iova, HUGE_PAGE_SHIFT - 1, 0);
	struct page_walk walk = { .shift = huge ? HUGE_PAGE_SHIFT : SMALL_PAGE_SHIFT };
	struct {
		uint64_t length;
		uint32_t offset, page_type, total, count;
		uint64_t pages[PAGES_PER_COMMAND];
	} create = { .length = length, .page_type = walk.shift - SMALL_PAGE_SHIFT };
	int error;

	if (bits(address ^ iova, SMALL_PAGE_SHIFT - 1, 0))
		return EINVAL;

	create.offset = bits(address, walk.shift - 1, 0);
	walk.next = address - create.offset;
	walk.left = ((create.offset + length - 1) >> walk.shift) + 1;
	create.total = walk.left;
	create.count = take_pages(&walk, create.pages);
	error = firmware_call(adapter, CREATE_REGION, 1, &create,
			      offsetof(typeof(create), pages) + create.count * sizeof(uint64_t),
			      region, sizeof(*region));
	while (!error && walk.left) {
		error = add_pages(adapter, *region, &walk);
		if (error)
			region_destroy(adapter, *region);
	}
	if (error)
		*region = 0;
	return error;
}

void region_destroy(struct adapter *adapter, uint64_t region)
{
	if (region)
		FIRMWARE_TELL(adapter, DESTROY_REGION, 1, region);
}

int queue_create(struct object *owner, struct queue *queue, uint64_t address, uint32_t size)
{
	int error = pin_buffer(owner, address, size, true);

	*queue = (struct queue){ .address = address, .size = size, .id = NO_QUEUE_ID };
	return error ?: region_create(owner->context->adapter, address, size, 0, &queue->region);
}
