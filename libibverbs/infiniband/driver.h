/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The provider is written for rdma-core 65. This header stands in front of libibverbs' own, and
 * gives an older release the same calls. Each argument that is dropped must be NULL.
 */
#ifndef LIBMANA_DRIVER_H
#define LIBMANA_DRIVER_H

#include_next <infiniband/driver.h>

#include <private_abi.h>

/* Fails with ELIBBAD, and logs why, in a libibverbs that this build of the provider does not fit.
 */
void *mana_alloc_context_if_compatible(struct ibv_device *device, int cmd_fd, size_t bytes,
				       struct verbs_context *offset, uint32_t driver_id);
#define _verbs_init_and_alloc_context(...) mana_alloc_context_if_compatible(__VA_ARGS__)

/* Release 45 lacks these, so a library that called one would not load there. */
#pragma GCC poison ibv_cmd_create_cq_ex2 ibv_wr_opcode_str

/* Compiles to CALL, but only if the argument that CALL leaves out is a plain NULL. */
#define DROPPING(argument, call) _Generic((argument), void * : (call))

#if !GET_CONTEXT_TAKES_FDS
#define ibv_cmd_get_context(context, cmd, cmd_size, fds, ...) \
	DROPPING(fds, ibv_cmd_get_context(context, cmd, cmd_size, __VA_ARGS__))
#endif

#if !CREATE_QP_TAKES_DRIVER_ATTRS
#define ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp, resp_size, driver) \
	DROPPING(driver, ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp, resp_size))
#endif

/* A build that passes the last argument also runs on older releases, which do not read it. */
#if !REG_DMABUF_TAKES_DRIVER_ATTRS
#define ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr, driver) \
	DROPPING(driver, ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr))
#endif

/* Release 44 has no FLUSH operation for the provider to refuse. */
#if !HAVE_WR_FLUSH
#define IBV_WR_FLUSH 14
#pragma GCC diagnostic ignored "-Wswitch" /* That number is no member of the enum. */

/* `qp->wr_flush = function;` then leaves the QP as it is, and assigns to a temporary. */
typedef void (*wr_flush_fn)(struct ibv_qp_ex *, uint32_t, uint64_t, size_t, uint8_t, uint8_t);
/* clang-format off */
#define wr_flush wr_id += 0, (wr_flush_fn){ NULL }
/* clang-format on */
#endif

#endif
