/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Commands to the kernel's uverbs, with no provider in between to check or to correct them. */
#ifndef UVERBS_CALL_H
#define UVERBS_CALL_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#define MOST_ATTRIBUTES 16

struct call {
	uint16_t object, method, count;
	struct ib_uverbs_attr attrs[MOST_ATTRIBUTES];
};

#define CALL(object_, method_) \
	((struct call){ .object = UVERBS_OBJECT_##object_, .method = UVERBS_METHOD_##method_ })

/* The handle of a new object is in its attribute's data after the call. */
void add_handle(struct call *call, uint16_t id, uint32_t handle);
void add_number(struct call *call, uint16_t id, uint64_t number, uint16_t bytes);
void add_input(struct call *call, uint16_t id, const void *input, uint16_t bytes);
void add_output(struct call *call, uint16_t id, void *output, uint16_t bytes);

/* Returns an errno. */
int make_call(struct ibv_context *context, struct call *call);
/* A command of the older ABI, to which more attributes can be added. */
struct call write_call(uint32_t command, const void *request, uint16_t request_bytes,
		       void *response, uint16_t response_bytes);

/* These two create an object whose handle is attribute 0. Add the driver's payloads to them. */
struct call cq_call(uint32_t entries, const void *user_handle);
struct call qp_call(enum ibv_qp_type type, uint32_t pd, uint32_t send_cq, uint32_t recv_cq);

#endif
