// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "uverbs_call.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include <rdma/ib_user_ioctl_verbs.h>

void add_number(struct call *call, uint16_t id, uint64_t number, uint16_t bytes)
{
	call->attrs[call->count++] =
		(struct ib_uverbs_attr){ .attr_id = id, .len = bytes, .data = number };
}

void add_handle(struct call *call, uint16_t id, uint32_t handle)
{
	add_number(call, id, handle, 0);
}

void add_input(struct call *call, uint16_t id, const void *input, uint16_t bytes)
{
	uint64_t data = (uintptr_t)input;

	if (bytes <= sizeof(data)) {
		data = 0;
		memcpy(&data, input, bytes);
	}
	add_number(call, id, data, bytes);
}

void add_output(struct call *call, uint16_t id, void *output, uint16_t bytes)
{
	add_number(call, id, (uintptr_t)output, bytes);
}

int make_call(struct ibv_context *context, struct call *call)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		uint8_t bytes[sizeof(struct ib_uverbs_ioctl_hdr) + sizeof(call->attrs)];
	} message = { .header = { .length = sizeof(message.header) +
					    call->count * sizeof(call->attrs[0]),
				  .object_id = call->object,
				  .method_id = call->method,
				  .num_attrs = call->count,
				  .driver_id = RDMA_DRIVER_MANA } };

	memcpy(message.header.attrs, call->attrs, sizeof(call->attrs));
	if (ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &message))
		return errno;
	memcpy(call->attrs, message.header.attrs, sizeof(call->attrs));
	return 0;
}

/* For the parts of a response that no test reads, but that the kernel must have room for. */
static void discard_output(struct call *call, uint16_t id, uint16_t bytes)
{
	static struct ib_uverbs_qp_cap largest;

	add_output(call, id, &largest, bytes);
}

struct call cq_call(uint32_t entries, const void *user_handle)
{
	struct call call = CALL(CQ, CQ_CREATE);

	add_handle(&call, UVERBS_ATTR_CREATE_CQ_HANDLE, 0);
	add_number(&call, UVERBS_ATTR_CREATE_CQ_CQE, entries, sizeof(uint32_t));
	add_number(&call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE, (uintptr_t)user_handle,
		   sizeof(uint64_t));
	add_number(&call, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, 0, sizeof(uint32_t));
	discard_output(&call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, sizeof(uint32_t));
	return call;
}

struct call qp_call(enum ibv_qp_type type, uint32_t pd, uint32_t send_cq, uint32_t recv_cq)
{
	static const struct ib_uverbs_qp_cap cap = { .max_send_wr = 1, .max_send_sge = 1 };
	struct call call = CALL(QP, QP_CREATE);

	add_handle(&call, UVERBS_ATTR_CREATE_QP_HANDLE, 0);
	add_handle(&call, UVERBS_ATTR_CREATE_QP_PD_HANDLE, pd);
	add_handle(&call, UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, send_cq);
	add_handle(&call, UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, recv_cq);
	add_number(&call, UVERBS_ATTR_CREATE_QP_USER_HANDLE, 0, sizeof(uint64_t));
	add_number(&call, UVERBS_ATTR_CREATE_QP_TYPE, type, sizeof(uint64_t));
	add_input(&call, UVERBS_ATTR_CREATE_QP_CAP, &cap, sizeof(cap));
	discard_output(&call, UVERBS_ATTR_CREATE_QP_RESP_CAP, sizeof(cap));
	discard_output(&call, UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, sizeof(uint32_t));
	return call;
}

struct call write_call(uint32_t command, const void *request, uint16_t request_bytes,
		       void *response, uint16_t response_bytes)
{
	struct call call = CALL(DEVICE, INVOKE_WRITE);

	add_number(&call, UVERBS_ATTR_WRITE_CMD, command, sizeof(uint64_t));
	add_input(&call, UVERBS_ATTR_CORE_IN, request, request_bytes);
	add_output(&call, UVERBS_ATTR_CORE_OUT, response, response_bytes);
	return call;
}
