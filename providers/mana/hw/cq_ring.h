/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A ring of CQEs: reading it in order, and arming it. The adapter marks each CQE with the number of
 * its lap, modulo 8, in the "owner bits". Indices count from the number of entries, so that the
 * first lap is 1 and a zeroed ring is empty.
 *
 * The caller serialises readers, and separately those who ring. What needs neither lock says so.
 */
#ifndef MANA_HW_CQ_RING_H
#define MANA_HW_CQ_RING_H

#include <stdalign.h>

#include "hw/doorbell.h"

#define GDMA_CQ_MIN_ENTRIES ((uint32_t)(GDMA_PAGE_BYTES / sizeof(struct gdma_cqe)))
#define GDMA_CQ_LAPS 8U
/* One load fence serves this many CQEs at most. */
#define GDMA_CQ_FENCE_SPAN 64

struct gdma_cq {
	alignas(MANA_CACHE_LINE) _Atomic(const struct gdma_cqe *) next;
	const struct gdma_cqe *fenced; /* CQEs before this were seen ahead of a load fence */
	/* The ring's end, or sooner in a large ring: where the reader pauses for upkeep */
	const struct gdma_cqe *milestone;
	uint32_t new_owner; /* the owner bits of this lap */
	_Atomic(uint32_t) old_owner;
	uint32_t lap_start; /* the index of the first entry on this lap */

	/* Apart from the reader's, since other threads read these often */
	alignas(MANA_CACHE_LINE) struct gdma_cqe *cqes;
	uint32_t entries;
	uint32_t entries_log;
	_Atomic(uint32_t) passed; /* the index of the reader's last milestone */

	uint32_t id;
	uint32_t rung;	 /* the index in the last doorbell */
	void *doorbells; /* NULL while the adapter does not have this ring */
};

/* How many laps a CQE is ahead of the one that is expected. Any other value means an overrun. */
enum gdma_cqe_age {
	GDMA_CQE_NEW = 0,
	GDMA_CQE_AWAITED = GDMA_CQ_LAPS - 1,
};

void gdma_cq_init(struct gdma_cq *cq, void *cqes, uint32_t entries);
/* Consumes the CQEs before the milestone. */
void gdma_cq_pass_milestone(struct gdma_cq *cq);

/* How many CQEs are written and not consumed. It looks at only a few of them. */
uint32_t gdma_cq_unread(const struct gdma_cq *cq);

/* Asks for an event at the next CQE; with `at_once`, also for one now. It reads the ring too. */
void gdma_cq_arm(struct gdma_cq *cq, bool at_once);
/* Whether the unread CQEs would make the adapter answer an arm with an event at once */
bool gdma_cq_arm_would_fire(const struct gdma_cq *cq);
/* Raises the event that an arm still waits for, and returns whether one did. */
bool gdma_cq_fire_arm(struct gdma_cq *cq);
/* Rings, and so disarms, if the last doorbell is laps ago. Returns whether it was. */
bool gdma_cq_keep_alive(struct gdma_cq *cq);

MANA_INLINE uint32_t gdma_cqe_owner(const struct gdma_cqe *cqe)
{
	return gdma_cqe_trailer(cqe) >> GDMA_CQE_OWNER_SHIFT;
}

/* Needs no lock. */
static inline const struct gdma_cqe *gdma_cq_at(const struct gdma_cq *cq, uint32_t index)
{
	return &cq->cqes[index & (cq->entries - 1)];
}

/* Needs no lock. */
static inline uint32_t gdma_cq_age_at(const struct gdma_cq *cq, uint32_t index)
{
	return (gdma_cqe_owner(gdma_cq_at(cq, index)) - (index >> cq->entries_log)) % GDMA_CQ_LAPS;
}

MANA_INLINE const struct gdma_cqe *gdma_cq_next(const struct gdma_cq *cq)
{
	return load_relaxed(&cq->next);
}

/*
 * Needs no lock. A lap's end moves `next` first and this reads it last, so values from either side
 * of that can only make an empty ring seem to have a CQE.
 */
MANA_INLINE bool gdma_cq_is_empty(const struct gdma_cq *cq)
{
	uint32_t old_owner = load_acquire(&cq->old_owner);

	return gdma_cqe_owner(load_acquire(&cq->next)) == old_owner;
}

/* The index of the next CQE to read */
static inline uint32_t gdma_cq_head(const struct gdma_cq *cq)
{
	return cq->lap_start + (gdma_cq_next(cq) - cq->cqes);
}

MANA_INLINE bool gdma_cq_has_overrun(const struct gdma_cq *cq)
{
	uint32_t owner = gdma_cqe_owner(gdma_cq_next(cq));

	return owner != load_relaxed(&cq->old_owner) && owner != cq->new_owner;
}

/* Whether the next CQE, which has this trailer, is written */
MANA_INLINE bool gdma_cq_is_new(const struct gdma_cq *cq, uint32_t trailer)
{
	return trailer >> GDMA_CQE_OWNER_SHIFT == cq->new_owner;
}

/* For when there is a CQE at `next`. Afterwards it and those up to `fenced` may be read. */
MANA_INLINE void gdma_cq_fence(struct gdma_cq *cq, const struct gdma_cqe *next)
{
	const struct gdma_cqe *cqe = next, *limit = cq->milestone;
	uint32_t owner = cq->new_owner;

	if (cqe != cq->fenced)
		return;
	if (limit - cqe > GDMA_CQ_FENCE_SPAN)
		limit = cqe + GDMA_CQ_FENCE_SPAN;
	while (++cqe != limit && gdma_cqe_owner(cqe) == owner)
		;
	cq->fenced = cqe;
	/* The adapter wrote each payload before its owner bits: read them in that order. */
	udma_from_device_barrier();
}

/*
 * Returns the next CQE, which is then fenced, or NULL. An overrun strikes the oldest CQE first,
 * so checking that one again vouches for those seen before.
 */
MANA_INLINE const struct gdma_cqe *gdma_cq_peek(struct gdma_cq *cq)
{
	const struct gdma_cqe *next = gdma_cq_next(cq);

	if (!gdma_cq_is_new(cq, gdma_cqe_trailer(next)))
		return NULL;
	gdma_cq_fence(cq, next);
	return next;
}

/* Consumes the CQEs before `cqe`, which is not the milestone. */
MANA_INLINE void gdma_cq_move_to(struct gdma_cq *cq, const struct gdma_cqe *cqe)
{
	store_release(&cq->next, cqe);
}

/* The same for any that is fenced. Returns true at a milestone, which the caller must then pass. */
MANA_INLINE bool gdma_cq_consume(struct gdma_cq *cq, const struct gdma_cqe *cqe)
{
	if (unlikely(cqe == cq->milestone))
		return true;
	gdma_cq_move_to(cq, cqe);
	return false;
}

#endif
