// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Protection domains, memory regions, windows and device memory. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "command.h"
#include "device/bytes.h"
#include "machine.h"
#include "pinning.h"

#define PAYLOAD_SHORT_PD_NUMBER 1u
#define FIRMWARE_SHORT_PD_NUMBER 4u

#define ACCESS_WRITES                                                                  \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | \
	 IBV_ACCESS_MW_BIND)

enum key_type {
	KEY_VIRTUAL = 2,
	KEY_ZERO_BASED = 4,
	KEY_DEVICE_MEMORY = 5,
	KEY_WINDOW_1 = 6,
	KEY_WINDOW_2 = 7,
};

struct key_request {
	uint64_t pd;
	uint32_t type, reserved;
	uint64_t memory; /* a region, or device memory */
	uint64_t start;	 /* a zero-based key has its rights here */
	uint32_t rights, reserved_too;
	uint64_t device_memory_length;
};

/* An MR or a window. */
struct key {
	struct object object;
	uint32_t lkey, rkey;
	void *dmabuf;
	size_t dmabuf_size;
};

static void destroy_in_firmware(struct object *object, enum firmware_code code)
{
	if (object->device_handle)
		FIRMWARE_TELL(object->context->adapter, code, 1, object->device_handle);
}

static void release_pd(void *pd)
{
	destroy_in_firmware(pd, DESTROY_PD);
}

int alloc_pd(struct command *command)
{
	struct {
		uint32_t flags, reserved;
	} payload = { 0 }, request = { 0 };
	struct {
		uint64_t handle;
		uint32_t number, reserved;
	} response;
	struct pd *pd;
	int error;

	if (kernel_has(HAS_PD_NUMBERS) && attr_length(command, UVERBS_ATTR_UHW_IN)) {
		error = payload_read(command, &payload, sizeof(payload), sizeof(payload));
		if (error)
			return error;
		if (payload.flags & ~PAYLOAD_SHORT_PD_NUMBER)
			return EOPNOTSUPP;
		request.flags = payload.flags ? FIRMWARE_SHORT_PD_NUMBER : 0;
	}
	error = FIRMWARE_ASK(command->adapter, CREATE_PD, 1, request, response);
	if (error)
		return error;

	pd = command_create(command, OBJECT_PD, sizeof(*pd), release_pd);
	pd->object.device_handle = response.handle;
	pd->number = response.number;
	ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, pd->object.handle);
	if (kernel_has(HAS_PD_NUMBERS))
		payload_write(command, &pd->number, sizeof(pd->number));
	return 0;
}

static uint32_t known_access(void)
{
	return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
	       (kernel_has(HAS_ATOMIC_MRS) ? IBV_ACCESS_REMOTE_ATOMIC : 0) |
	       (kernel_has(HAS_ZERO_BASED_MRS) ? IBV_ACCESS_ZERO_BASED : 0) |
	       (kernel_has(HAS_WINDOWS) ? IBV_ACCESS_MW_BIND : 0);
}

static int check_access(uint32_t access, int if_unknown_to_mana)
{
	if (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return EINVAL;
	if (access & IBV_ACCESS_ON_DEMAND)
		return EOPNOTSUPP;
	access &= ~IB_UVERBS_ACCESS_OPTIONAL_RANGE;
	return access & ~known_access() ? if_unknown_to_mana : 0;
}

static uint32_t firmware_rights(uint32_t access)
{
	static const uint32_t after_local_read[] = { IBV_ACCESS_LOCAL_WRITE, IBV_ACCESS_REMOTE_READ,
						     IBV_ACCESS_REMOTE_WRITE,
						     IBV_ACCESS_REMOTE_ATOMIC, IBV_ACCESS_MW_BIND };
	uint32_t rights = 1;

	for (size_t i = 0; i < COUNT_OF(after_local_read); i++)
		if (access & after_local_read[i])
			rights |= 2u << i;
	return rights;
}

static void release_key(void *object)
{
	struct key *key = object;

	destroy_in_firmware(&key->object, DESTROY_MR);
	if (key->dmabuf)
		munmap(key->dmabuf, key->dmabuf_size);
}

static struct key *new_key(struct command *command, enum object_kind kind, struct pd *pd)
{
	struct key *key = command_create(command, kind, sizeof(*key), release_key);

	uobject_use(&key->object, pd);
	return key;
}

static int create_key(struct key *key, struct key_request request)
{
	struct {
		uint64_t handle;
		uint32_t lkey, rkey;
	} response;
	int error;

	request.pd = key->object.used[0]->device_handle;
	error = FIRMWARE_ASK(key->object.context->adapter, CREATE_MR, 2, request, response);
	if (error)
		return error;
	key->object.device_handle = response.handle;
	key->lkey = response.lkey;
	key->rkey = response.rkey;
	return 0;
}

static int register_memory(struct key *key, uint64_t address, uint64_t length, uint64_t iova,
			   uint32_t access)
{
	struct adapter *adapter = key->object.context->adapter;
	struct key_request request = { .type = KEY_VIRTUAL,
				       .start = iova,
				       .rights = firmware_rights(access) };
	int error;

	if (access & IBV_ACCESS_ZERO_BASED)
		request = (struct key_request){ .type = KEY_ZERO_BASED, .start = request.rights };
	error = region_create(adapter, address, length, iova, &request.memory);
	if (!error)
		error = create_key(key, request);
	if (error)
		region_destroy(adapter, request.memory);
	return error;
}

int reg_mr(struct command *command)
{
	struct ib_uverbs_reg_mr request;
	struct ib_uverbs_reg_mr_resp response;
	struct key *key;
	struct pd *pd;
	int error;

	ATTR_READ(command, UVERBS_ATTR_CORE_IN, request);
	pd = uobject_find(command->context, OBJECT_PD, request.pd_handle);
	error = pd ? check_access(request.access_flags, EINVAL) : EINVAL;
	if (error)
		return error;

	key = new_key(command, OBJECT_MR, pd);
	error = pin_buffer(&key->object, request.start, request.length,
			   request.access_flags & ACCESS_WRITES);
	if (!error)
		error = register_memory(key, request.start, request.length, request.hca_va,
					request.access_flags);
	response = (struct ib_uverbs_reg_mr_resp){ key->object.handle, key->lkey, key->rkey };
	ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, response);
	return error;
}

static int map_dmabuf(struct key *key, int fd, uint64_t offset, uint64_t length)
{
	struct stat file;
	void *mapping;

	if (fstat(fd, &file))
		return EBADF;
	if (!length || offset > (uint64_t)file.st_size || length > file.st_size - offset)
		return EINVAL;
	mapping = file_is_ours(fd)
			  ? MAP_FAILED
			  : mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return EINVAL;
	key->dmabuf = mapping;
	key->dmabuf_size = file.st_size;
	return 0;
}

int reg_dmabuf_mr(struct command *command)
{
	struct pd *pd = attr_object(command, UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, OBJECT_PD);
	uint64_t offset = attr_number(command, UVERBS_ATTR_REG_DMABUF_MR_OFFSET);
	uint64_t length = attr_number(command, UVERBS_ATTR_REG_DMABUF_MR_LENGTH);
	uint32_t access = attr_number(command, UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS);
	struct key *key;
	int error;

	if (!kernel_has(HAS_DMABUF_MRS))
		return EOPNOTSUPP;
	if (!pd || access & (IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED))
		return EINVAL;
	error = check_access(access, EOPNOTSUPP);
	if (error)
		return error;

	key = new_key(command, OBJECT_MR, pd);
	error = map_dmabuf(key, (int)attr_number(command, UVERBS_ATTR_REG_DMABUF_MR_FD), offset,
			   length);
	if (error)
		return error;
	error = register_memory(key, (uintptr_t)key->dmabuf + offset, length,
				attr_number(command, UVERBS_ATTR_REG_DMABUF_MR_IOVA), access);
	attr_set_number(command, UVERBS_ATTR_REG_DMABUF_MR_HANDLE, key->object.handle);
	ATTR_WRITE(command, UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, key->lkey);
	ATTR_WRITE(command, UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, key->rkey);
	return error;
}

int alloc_mw(struct command *command)
{
	struct ib_uverbs_alloc_mw request;
	struct ib_uverbs_alloc_mw_resp response;
	struct key *key;
	struct pd *pd;
	int error;

	if (!kernel_has(HAS_WINDOWS))
		return EOPNOTSUPP;
	ATTR_READ(command, UVERBS_ATTR_CORE_IN, request);
	pd = uobject_find(command->context, OBJECT_PD, request.pd_handle);
	if (!pd || (request.mw_type != IBV_MW_TYPE_1 && request.mw_type != IBV_MW_TYPE_2))
		return EINVAL;

	key = new_key(command, OBJECT_MW, pd);
	error = create_key(key, (struct key_request){ .type = request.mw_type == IBV_MW_TYPE_1
								      ? KEY_WINDOW_1
								      : KEY_WINDOW_2 });
	response = (struct ib_uverbs_alloc_mw_resp){ key->object.handle, key->rkey };
	ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, response);
	return error;
}

struct dm {
	struct object object;
	uint64_t length;
};

static void release_dm(void *dm)
{
	destroy_in_firmware(dm, DESTROY_DM);
}

static bool has_device_memory(const struct command *command)
{
	return command->device->is_rnic && kernel_has(HAS_DEVICE_MEMORY);
}

int alloc_dm(struct command *command)
{
	struct {
		uint64_t length;
		uint32_t alignment, flags;
	} request = { attr_number(command, UVERBS_ATTR_ALLOC_DM_LENGTH),
		      attr_number(command, UVERBS_ATTR_ALLOC_DM_ALIGNMENT), 0 };
	uint64_t handle;
	struct dm *dm;
	int error;

	if (!has_device_memory(command))
		return EPROTONOSUPPORT;
	error = FIRMWARE_ASK(command->adapter, ALLOCATE_DM, 1, request, handle);
	if (error)
		return error;
	dm = command_create(command, OBJECT_DM, sizeof(*dm), release_dm);
	dm->object.device_handle = handle;
	dm->length = request.length;
	attr_set_number(command, UVERBS_ATTR_ALLOC_DM_HANDLE, dm->object.handle);
	return 0;
}

int reg_dm_mr(struct command *command)
{
	struct pd *pd = attr_object(command, UVERBS_ATTR_REG_DM_MR_PD_HANDLE, OBJECT_PD);
	struct dm *dm = attr_object(command, UVERBS_ATTR_REG_DM_MR_DM_HANDLE, OBJECT_DM);
	uint64_t offset = attr_number(command, UVERBS_ATTR_REG_DM_MR_OFFSET);
	uint64_t length = attr_number(command, UVERBS_ATTR_REG_DM_MR_LENGTH);
	uint32_t access = attr_number(command, UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS);
	struct key *key;
	int error;

	if (!has_device_memory(command))
		return EPROTONOSUPPORT;
	if (!pd || !dm || !(access & IBV_ACCESS_ZERO_BASED) || offset > dm->length ||
	    length > dm->length - offset)
		return EINVAL;
	error = check_access(access, EOPNOTSUPP);
	if (error)
		return error;

	key = new_key(command, OBJECT_MR, pd);
	uobject_use(&key->object, dm);
	error = create_key(key, (struct key_request){ .type = KEY_DEVICE_MEMORY,
						      .memory = dm->object.device_handle,
						      .start = offset,
						      .rights = firmware_rights(access),
						      .device_memory_length = length });
	attr_set_number(command, UVERBS_ATTR_REG_DM_MR_HANDLE, key->object.handle);
	ATTR_WRITE(command, UVERBS_ATTR_REG_DM_MR_RESP_LKEY, key->lkey);
	ATTR_WRITE(command, UVERBS_ATTR_REG_DM_MR_RESP_RKEY, key->rkey);
	return error;
}
