/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The provider is written for rdma-core 65. This header stands in front of libibverbs' own, and
 * gives an older release the same calls. Each argument that is dropped must be NULL.
 */
#ifndef LIBMANA_DRIVER_H
#define LIBMANA_DRIVER_H

#include_next <infiniband/driver.h>

#include <private_abi.h>

/* Compiles to CALL, but only if the argument that CALL leaves out is a plain NULL. */
#define DROPPING(argument, call) _Generic((argument), void * : (call))

#if !GET_CONTEXT_TAKES_FDS
#define ibv_cmd_get_context(context, cmd, cmd_size, fds, ...) \
	DROPPING(fds, ibv_cmd_get_context(context, cmd, cmd_size, __VA_ARGS__))
#endif

#if !CREATE_CQ_TAKES_PROVIDER_ATTR
#define ibv_cmd_create_cq_ex(context, attr, provider_attr, ...) \
	DROPPING(provider_attr, ibv_cmd_create_cq_ex(context, attr, __VA_ARGS__))
#endif

#if !CREATE_QP_TAKES_DRIVER_ATTRS
#define ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp, resp_size, driver) \
	DROPPING(driver, ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp, resp_size))
#endif

#if !REG_DMABUF_TAKES_DRIVER_ATTRS
#define ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr, driver) \
	DROPPING(driver, ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr))
#endif

#endif
