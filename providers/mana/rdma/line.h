/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A CQ's line: the sides that have completions to give, with no CQE left in a ring to stand for
 * them. Those are sorted receives, acknowledged sends, and the requests of a failed QP.
 *
 * A failed side that has given all may still be in *doubt*: a poster that has not seen the failure
 * may be about to publish more. The CQ looks at those again. All of this needs the CQ's lock.
 */
#ifndef MANA_RDMA_LINE_H
#define MANA_RDMA_LINE_H

#include "rdma/qp.h"

/* It does nothing to a side that is in line already. */
void mana_line_join(struct mana_rdma_cq *cq, struct mana_side *side);
/* Out of the line, or out of doubt */
void mana_line_leave(struct mana_rdma_cq *cq, struct mana_side *side);

/* Joining an empty line and leaving it again, as the sends of one CQE often do, takes less. */
MANA_INLINE void mana_line_begin_draining(struct mana_rdma_cq *cq, struct mana_rdma_sq *sq)
{
	store_relaxed(&cq->base.has_backlog, true);
	list_add(&cq->line, &sq->side.link);
	sq->side.place = MANA_SIDE_IN_LINE;
	cq->draining = sq;
}

MANA_INLINE void mana_line_end_draining(struct mana_rdma_cq *cq)
{
	list_head_init(&cq->line);
	cq->draining->side.place = MANA_SIDE_IDLE;
	cq->draining = NULL;
	store_relaxed(&cq->base.has_backlog, false);
}

/* For a failed side, once all that the adapter wrote for it has been sorted */
void mana_line_join_to_flush(struct mana_rdma_cq *cq, struct mana_side *side);
/* Gives completions until `end` or the line's end, and returns where it stopped. */
struct ibv_wc *mana_line_serve(struct mana_rdma_cq *cq, struct ibv_wc *wc,
			       const struct ibv_wc *end);

void mana_line_review_doubts(struct mana_rdma_cq *cq, uint32_t most);
/* Whether a poster is at work on a side that is in doubt */
bool mana_line_has_busy_doubt(struct mana_rdma_cq *cq);

#endif
