/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* UD QPs. Only the kernel has them; its connection manager speaks through QP 1, the GSI. */
#ifndef RNIC_DATAGRAM_H
#define RNIC_DATAGRAM_H

#include "device/rnic/qp.h"

void datagram_queue_rung(struct model *model, struct wq *wq, uint32_t old_producer,
			 uint8_t wqe_count);
void datagram_send(struct model *model, struct task *task);
/* False if the packet, which was parsed from `frame`, is dropped. */
bool datagram_receive(struct model *model, struct qp *qp, const uint8_t *frame,
		      const struct roce_packet *packet);

#endif
