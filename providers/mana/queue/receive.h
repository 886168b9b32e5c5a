/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Posting receives, which is the same for every transport. */
#ifndef MANA_QUEUE_RECEIVE_H
#define MANA_QUEUE_RECEIVE_H

#include "queue/slots.h"

struct mana_rq {
	struct mana_queue queue;
	uint32_t count_unit; /* what a WQE adds to its doorbell: 0 where they are not counted */
};

int mana_rq_post(struct mana_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
/* Makes a paused queue live, and rings for the receives that were posted meanwhile. */
void mana_rq_resume(struct mana_rq *rq);
/* Completes the oldest receive with an error. Needs the CQ's lock. */
void mana_rq_fail_oldest(struct mana_rq *rq, struct ibv_wc *wc, enum ibv_wc_status status,
			 uint32_t vendor_error);

#endif
