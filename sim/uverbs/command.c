// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "command.h"

#include "device/bytes.h"
#include "machine.h"

#define EXTENDED(code) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##code)
#define METHOD(object, method) (UVERBS_OBJECT_##object << 16 | UVERBS_METHOD_##method)

struct handler {
	int (*handle)(struct command *command);
	uint32_t code;
	bool has_payload;
};

/* Commands of the older ABI, which libibverbs sends inside an ioctl. */
static const struct handler writes[] = {
	{ query_device, .code = IB_USER_VERBS_CMD_QUERY_DEVICE },
	{ query_device, .code = EXTENDED(QUERY_DEVICE) },
	{ alloc_pd, .code = IB_USER_VERBS_CMD_ALLOC_PD, .has_payload = true },
	{ reg_mr, .code = IB_USER_VERBS_CMD_REG_MR },
	{ alloc_mw, .code = IB_USER_VERBS_CMD_ALLOC_MW },
	{ create_channel, .code = IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL },
	{ modify_qp, .code = IB_USER_VERBS_CMD_MODIFY_QP },
	{ modify_qp, .code = EXTENDED(MODIFY_QP) },
	{ create_table, .code = EXTENDED(CREATE_RWQ_IND_TBL) },
};

static const struct handler methods[] = {
	{ get_context, .code = METHOD(DEVICE, GET_CONTEXT), .has_payload = true },
	{ alloc_async_file, .code = METHOD(ASYNC_EVENT, ASYNC_EVENT_ALLOC) },
	{ query_port, .code = METHOD(DEVICE, QUERY_PORT) },
	{ query_gid_entry, .code = METHOD(DEVICE, QUERY_GID_ENTRY) },
	{ query_gid_table, .code = METHOD(DEVICE, QUERY_GID_TABLE) },
	{ reg_dmabuf_mr, .code = METHOD(MR, REG_DMABUF_MR) },
	{ alloc_dm, .code = METHOD(DM, DM_ALLOC) },
	{ reg_dm_mr, .code = METHOD(MR, DM_MR_REG) },
	{ create_cq, .code = METHOD(CQ, CQ_CREATE), .has_payload = true },
	{ create_qp, .code = METHOD(QP, QP_CREATE), .has_payload = true },
	{ create_wq, .code = METHOD(WQ, WQ_CREATE), .has_payload = true },
};

/* In each of these, attribute 0 is the handle and attribute 1, if any, a count of events. */
static const uint32_t destroy_methods[OBJECT_KINDS] = {
	[OBJECT_QP] = METHOD(QP, QP_DESTROY),
	[OBJECT_TABLE] = METHOD(RWQ_IND_TBL, RWQ_IND_TBL_DESTROY),
	[OBJECT_WQ] = METHOD(WQ, WQ_DESTROY),
	[OBJECT_MW] = METHOD(MW, MW_DESTROY),
	[OBJECT_MR] = METHOD(MR, MR_DESTROY),
	[OBJECT_DM] = METHOD(DM, DM_FREE),
	[OBJECT_CQ] = METHOD(CQ, CQ_DESTROY),
	[OBJECT_PD] = METHOD(PD, PD_DESTROY),
};

static struct ib_uverbs_attr *find_attr(const struct command *command, uint16_t id)
{
	for (uint16_t i = 0; i < command->header->num_attrs; i++)
		if (command->header->attrs[i].attr_id == id)
			return &command->header->attrs[i];
	return NULL;
}

static const uint8_t *input_bytes(const struct ib_uverbs_attr *attr)
{
	return attr->len <= sizeof(attr->data) ? (const uint8_t *)&attr->data
					       : (const uint8_t *)(uintptr_t)attr->data;
}

bool attr_present(const struct command *command, uint16_t id)
{
	return find_attr(command, id);
}

size_t attr_length(const struct command *command, uint16_t id)
{
	const struct ib_uverbs_attr *attr = find_attr(command, id);

	return attr ? attr->len : 0;
}

uint64_t attr_number(const struct command *command, uint16_t id)
{
	const struct ib_uverbs_attr *attr = find_attr(command, id);

	if (!attr)
		return 0;
	return attr->len == sizeof(uint32_t) ? (uint32_t)attr->data : attr->data;
}

void attr_set_number(struct command *command, uint16_t id, uint64_t number)
{
	struct ib_uverbs_attr *attr = find_attr(command, id);

	if (attr)
		attr->data = number;
}

void *attr_object(const struct command *command, uint16_t id, enum object_kind kind)
{
	const struct ib_uverbs_attr *attr = find_attr(command, id);

	return attr ? uobject_find(command->context, kind, attr->data) : NULL;
}

void attr_read(const struct command *command, uint16_t id, void *to, size_t size)
{
	const struct ib_uverbs_attr *attr = find_attr(command, id);

	memset(to, 0, size);
	if (attr)
		memcpy(to, input_bytes(attr), MIN(size, attr->len));
}

static void write_output(struct ib_uverbs_attr *attr, const void *from, size_t size, bool zero_tail)
{
	if (!attr || !attr->len)
		return;
	if (zero_tail)
		memset((void *)(uintptr_t)attr->data, 0, attr->len);
	if (size)
		memcpy((void *)(uintptr_t)attr->data, from, MIN(size, attr->len));
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
}

void attr_write(struct command *command, uint16_t id, const void *from, size_t size)
{
	write_output(find_attr(command, id), from, size, true);
}

/* Linux became strict about the payloads of queues first, and then about all the others. */
static bool is_strict(const struct command *command)
{
	uint16_t object = command->header->object_id;
	bool is_queue = object == UVERBS_OBJECT_CQ || object == UVERBS_OBJECT_QP ||
			object == UVERBS_OBJECT_WQ;

	return kernel_has(HAS_STRICT_REQUESTS) || (is_queue && kernel_has(HAS_STRICT_QUEUES));
}

int payload_read(const struct command *command, void *to, size_t size, size_t least)
{
	const struct ib_uverbs_attr *attr = find_attr(command, UVERBS_ATTR_UHW_IN);
	size_t length = attr ? attr->len : 0;

	if (length < least)
		return EINVAL;
	for (size_t i = size; i < length && is_strict(command); i++)
		if (input_bytes(attr)[i])
			return EOPNOTSUPP;
	if (size)
		attr_read(command, UVERBS_ATTR_UHW_IN, to, size);
	return 0;
}

void payload_write(struct command *command, const void *from, size_t size)
{
	write_output(find_attr(command, UVERBS_ATTR_UHW_OUT), from, size, is_strict(command));
}

void *command_create(struct command *command, enum object_kind kind, size_t size,
		     void (*release)(void *object))
{
	command->created = uobject_create(command->context, kind, size, release);
	return command->created;
}

static int destroy(struct command *command, enum object_kind kind)
{
	struct object *object = attr_object(command, 0, kind);

	if (!object)
		return EINVAL;
	if (object->users)
		return EBUSY;
	uobject_release(object);
	ATTR_WRITE(command, 1, object->events.raised);
	uobject_destroy(object);
	return 0;
}

static const struct handler *find_handler(const struct handler *table, size_t count, uint32_t code)
{
	for (size_t i = 0; i < count; i++)
		if (table[i].code == code)
			return &table[i];
	return NULL;
}

static int run_handler(struct command *command, const struct handler *handler)
{
	int error = 0;

	if (!command->device->exists)
		return EIO;
	if (!command->context->has_doorbell_page && handler->handle != get_context)
		return EINVAL;
	if (!handler->has_payload) {
		error = payload_read(command, NULL, 0, 0);
		payload_write(command, NULL, 0);
	}
	if (!error)
		error = handler->handle(command);
	if (error && command->created)
		uobject_destroy(command->created);
	return error;
}

int command_execute(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	struct command command = { header, context, context->device, context->adapter, NULL };
	uint32_t method = (uint32_t)header->object_id << 16 | header->method_id;
	bool is_write = method == METHOD(DEVICE, INVOKE_WRITE);
	const struct handler *handler;
	int error;

	if (header->driver_id != RDMA_DRIVER_MANA)
		return EINVAL;
	/* This is how libibverbs asks whether it may send writes this way. */
	if (is_write && !attr_present(&command, UVERBS_ATTR_CORE_IN))
		return ENOSPC;
	error = machine_admit_command();
	if (error)
		return error;

	if (is_write) {
		handler = find_handler(writes, COUNT_OF(writes),
				       attr_number(&command, UVERBS_ATTR_WRITE_CMD));
		return handler ? run_handler(&command, handler) : EOPNOTSUPP;
	}
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++)
		if (destroy_methods[kind] == method)
			return destroy(&command, kind);
	handler = find_handler(methods, COUNT_OF(methods), method);
	return handler ? run_handler(&command, handler) : EPROTONOSUPPORT;
}
