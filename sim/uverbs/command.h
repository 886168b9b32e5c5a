/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The uverbs ioctl: its attributes, and a handler for each command. Handlers return an errno. */
#ifndef STANDIN_COMMAND_H
#define STANDIN_COMMAND_H

#include <errno.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "object.h"

struct command {
	struct ib_uverbs_ioctl_hdr *header;
	struct context *context;
	struct device *device;
	struct adapter *adapter;
	struct object *created; /* destroyed again if the command fails */
};

int command_execute(struct context *context, struct ib_uverbs_ioctl_hdr *header);

bool attr_present(const struct command *command, uint16_t id);
size_t attr_length(const struct command *command, uint16_t id);
/* A number, a handle or a descriptor; 0 if absent. */
uint64_t attr_number(const struct command *command, uint16_t id);
void attr_set_number(struct command *command, uint16_t id, uint64_t number);
void *attr_object(const struct command *command, uint16_t id, enum object_kind kind);
/* Whichever side is the longer is filled up with zeros. */
void attr_read(const struct command *command, uint16_t id, void *to, size_t size);
void attr_write(struct command *command, uint16_t id, const void *from, size_t size);
#define ATTR_READ(command, id, variable) attr_read(command, id, &(variable), sizeof(variable))
#define ATTR_WRITE(command, id, variable) attr_write(command, id, &(variable), sizeof(variable))

/* mana_ib's own part of a request and of a response, under each kernel's rules for sizes. */
int payload_read(const struct command *command, void *to, size_t size, size_t least);
void payload_write(struct command *command, const void *from, size_t size);

void *command_create(struct command *command, enum object_kind kind, size_t size,
		     void (*release)(void *object));

/* query.c */
int get_context(struct command *command);
int alloc_async_file(struct command *command);
int query_device(struct command *command);
int query_port(struct command *command);
int query_gid_entry(struct command *command);
int query_gid_table(struct command *command);

/* memory.c */
int alloc_pd(struct command *command);
int reg_mr(struct command *command);
int reg_dmabuf_mr(struct command *command);
int alloc_mw(struct command *command);
int alloc_dm(struct command *command);
int reg_dm_mr(struct command *command);

/* cq.c */
int create_channel(struct command *command);
int create_cq(struct command *command);

/* qp.c */
int create_qp(struct command *command);

/* rnic_qp.c */
int create_rnic_qp(struct command *command, struct qp *qp, const struct ib_uverbs_qp_cap *cap);
int create_ud_qp(struct command *command, struct qp *qp, const struct ib_uverbs_qp_cap *cap);
int modify_qp(struct command *command);

/* raw.c */
int create_raw_qp(struct command *command, struct qp *qp, const struct ib_uverbs_qp_cap *cap);
int create_rss_qp(struct command *command, struct qp *qp);
int create_wq(struct command *command);
int create_table(struct command *command);

#endif
