// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The adapter drops an arm whose index is ahead of it or repeats the last one rung, and answers
 * one that is behind it with an event at once.
 */
#include <ccan/ilog.h>

#include "hw/cq_ring.h"

#define MILESTONE_SPACING 1024U
/* A ring that will be armed must be rung every four laps. This is checked at least once a lap. */
#define KEEP_ALIVE_LAPS 3

void gdma_cq_init(struct gdma_cq *cq, void *cqes, uint32_t entries)
{
	*cq = (struct gdma_cq){
		.cqes = cqes,
		.entries = entries,
		.entries_log = ilog32(entries - 1),
		.id = GDMA_NO_QUEUE_ID,
		.rung = entries - 1,
	};
	/* As if lap 0 had just been read */
	cq->milestone = cq->cqes + entries;
	gdma_cq_pass_milestone(cq);
}

void gdma_cq_pass_milestone(struct gdma_cq *cq)
{
	bool ends_lap = cq->milestone == cq->cqes + cq->entries;
	const struct gdma_cqe *next = ends_lap ? cq->cqes : cq->milestone;

	cq->fenced = next;
	cq->milestone = next + (cq->entries < MILESTONE_SPACING ? cq->entries : MILESTONE_SPACING);
	gdma_cq_move_to(cq, next);
	if (ends_lap) {
		cq->lap_start += cq->entries;
		store_release(&cq->old_owner, cq->new_owner);
		cq->new_owner = (cq->new_owner + 1) % GDMA_CQ_LAPS;
	}
	store_relaxed(&cq->passed, gdma_cq_head(cq));
}

uint32_t gdma_cq_unread(const struct gdma_cq *cq)
{
	uint32_t head = gdma_cq_head(cq), least = 0, most = cq->entries;

	while (least < most) {
		uint32_t middle = (least + most) / 2;

		if (gdma_cq_age_at(cq, head + middle) == GDMA_CQE_NEW)
			least = middle + 1;
		else
			most = middle;
	}
	return least;
}

static void ring(struct gdma_cq *cq, uint32_t index, uint32_t arm)
{
	if (!cq->doorbells)
		return;
	gdma_doorbell_ring(cq->doorbells, GDMA_DOORBELL_CQ, cq->id,
			   (index & (cq->entries * GDMA_CQ_LAPS - 1)) | arm);
	cq->rung = index;
}

static bool is_written(const struct gdma_cq *cq, uint32_t index)
{
	return gdma_cq_age_at(cq, index) != GDMA_CQE_AWAITED;
}

/*
 * For completions that the adapter knows nothing of: arms behind the next CQE to be written. That
 * hardware then raises an event is inferred, so the caller follows up with an ordinary arm.
 */
static void ring_late(struct gdma_cq *cq, uint32_t unwritten)
{
	ring(cq, unwritten - (cq->rung == unwritten - 1 ? 2 : 1), GDMA_DOORBELL_ARM);
}

/* If this is the last index rung, that arm still stands. */
static uint32_t index_to_arm(const struct gdma_cq *cq)
{
	uint32_t head = gdma_cq_head(cq);

	return is_before(cq->rung, head) ? head : cq->rung + is_written(cq, cq->rung);
}

bool gdma_cq_arm_would_fire(const struct gdma_cq *cq)
{
	return is_written(cq, index_to_arm(cq));
}

void gdma_cq_arm(struct gdma_cq *cq, bool at_once)
{
	uint32_t index = index_to_arm(cq);

	if (at_once && !is_written(cq, index))
		ring_late(cq, index);
	if (index != cq->rung)
		ring(cq, index, GDMA_DOORBELL_ARM);
}

bool gdma_cq_fire_arm(struct gdma_cq *cq)
{
	uint32_t armed = cq->rung;

	if (!cq->doorbells || is_written(cq, armed))
		return false;
	ring_late(cq, armed);
	ring(cq, armed, GDMA_DOORBELL_ARM);
	return true;
}

/* Rings the index before the head, which leaves the head itself free for the next arm. */
bool gdma_cq_keep_alive(struct gdma_cq *cq)
{
	uint32_t head = gdma_cq_head(cq);

	if (is_before(head, cq->rung + KEEP_ALIVE_LAPS * cq->entries))
		return false;
	ring(cq, head - 1, 0);
	return true;
}
