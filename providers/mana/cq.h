/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The verbs of CQs. A CQ's transport is chosen here, by the kernel's answer to its first ring. */
#ifndef MANA_CQ_H
#define MANA_CQ_H

#include "queue/context.h"

struct ibv_cq *mana_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int comp_vector);
struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int mana_resize_cq(struct ibv_cq *cq, int cqe);
int mana_destroy_cq(struct ibv_cq *cq);
int mana_poll_cq(struct ibv_cq *cq, int max, struct ibv_wc *wc);
int mana_req_notify_cq(struct ibv_cq *cq, int solicited_only);

/* Refuses a CQ that cannot serve a raw queue, and says what could. */
int mana_check_ethernet_cq(struct ibv_cq *cq);

#endif
