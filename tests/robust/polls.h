/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef POLLS_H
#define POLLS_H

#include <infiniband/verbs.h>

/* Does through the extended API what ibv_poll_cq() does. Asserts nothing. */
int poll_extended(struct ibv_cq_ex *cq, int most, struct ibv_wc *wcs);
/* With the fields that poll_extended() reads, and a non-blocking channel. The test owns both. */
struct ibv_cq_ex *create_extended_cq(struct ibv_context *context, uint32_t entries, uint32_t flags);
void destroy_with_channel(struct ibv_cq *cq);

#endif
