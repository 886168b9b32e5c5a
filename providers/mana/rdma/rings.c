// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "queue/events.h"
#include "rdma/rings.h"

/* For the answers to the arms of last_acks.c. Each of its rounds empties the ring. */
#define SPARE_ENTRIES 4
/* Hidden CQEs take little memory, and every ring costs each empty poll a look. */
#define HIDDEN_GROWTH 3

/* A ring of up to this many entries is cheap enough to double for a rounded-up depth. */
#define SMALL_RING_ENTRIES 128
/* What assured_size() leaves for hidden CQEs, at the least */
#define LEAST_MARGIN 64U

struct mana_room mana_room_sum(struct mana_room a, struct mana_room b)
{
	return (struct mana_room){ a.visible + b.visible, a.asked + b.asked, a.hidden + b.hidden };
}

static uint64_t most_cqes(struct mana_room room, uint32_t completions)
{
	return min_t(uint64_t, room.visible, completions) + room.hidden + SPARE_ENTRIES;
}

/*
 * A ring has room for all that its queues can complete, so that a resize need not enlarge it. Only
 * if they asked for more than the CQ's `cqe` does it rely on the program to stay within that.
 */
static uint64_t entries_needed(const struct mana_cq *cq, struct mana_room room)
{
	uint32_t completions = cq->verbs.cq.cqe;

	return most_cqes(room, room.asked > completions ? completions : UINT32_MAX);
}

static bool holds(const struct mana_cq_ring *ring, struct mana_room room)
{
	return entries_needed(ring->cq, room) <= ring->hw.entries;
}

/*
 * How far a program can count on resizing the CQ, even under QPs that are deeper than it: to all
 * but a fifth of the power of two that holds its `cqe` with that margin.
 */
static uint32_t assured_size(const struct mana_cq *cq)
{
	uint32_t completions = cq->verbs.cq.cqe;
	uint32_t whole = roundup_pow_of_two(completions + max(completions / 4, LEAST_MARGIN));

	/* Rounded so that a CQ of this size has the same power of two. */
	return whole - max((whole + 1) / 5, LEAST_MARGIN);
}

/*
 * A crowd's hidden CQEs may use up the margin: rings enough for both would pin much more memory,
 * for a resize that seldom comes. The firmware's largest ring is as good as any other could be.
 */
static bool leaves_room_to_resize(const struct mana_cq_ring *ring, struct mana_room room)
{
	const struct mana_context *context = to_mana_context(ring->cq->verbs.cq.context);
	uint32_t assured = assured_size(ring->cq), entries = ring->hw.entries;

	return most_cqes(room, assured) <= entries || assured < entries ||
	       entries == load_relaxed(&context->largest_cq_ring);
}

static bool holds_visible(const struct mana_cq_ring *ring, struct mana_room room)
{
	return min_t(uint64_t, room.visible, ring->cq->verbs.cq.cqe) <= ring->hw.entries;
}

bool mana_rings_hold_only_asked(struct mana_rdma_cq *cq, struct mana_room room)
{
	const struct mana_cq_ring *first = load_relaxed(&cq->base.rings);
	struct mana_room asked = { room.asked, room.asked, room.hidden };

	return !cq->has_served && first->hw.entries > SMALL_RING_ENTRIES && holds(first, asked) &&
	       !holds(first, room);
}

/* Every side books some hidden CQEs, even one that has no visible ones. */
static bool is_unused(struct mana_cq_ring *ring)
{
	return !to_rdma_ring(ring)->booked.hidden;
}

static void set_booked(struct mana_rdma_ring *ring, struct mana_room room)
{
	ring->booked = room;
	store_relaxed(&ring->overbooked, most_cqes(room, UINT32_MAX) > ring->base.hw.entries);
}

static struct mana_cq_ring *find_ring(struct mana_rdma_cq *cq, struct mana_room room, bool thrifty)
{
	struct mana_cq_ring *ring;

	mana_for_each_ring(&cq->base, ring) {
		struct mana_room sum = mana_room_sum(to_rdma_ring(ring)->booked, room);

		if (holds(ring, sum) && (thrifty || leaves_room_to_resize(ring, sum)))
			break;
	}
	return ring;
}

static bool lacks_only_room_to_resize(struct mana_rdma_cq *cq, struct mana_room room)
{
	return !find_ring(cq, room, false) && find_ring(cq, room, true);
}

/*
 * Sizes a new ring for later QPs too: for what is left of the program's `cqe`, or, once all of that
 * is booked, for as many completions as the other rings have together.
 */
static struct mana_ring_order order_for(struct mana_rdma_cq *cq, struct mana_room room)
{
	struct ibv_cq *ibv_cq = &cq->base.verbs.cq;
	uint64_t needed = entries_needed(&cq->base, room);
	uint32_t completions = ibv_cq->cqe, assured = assured_size(&cq->base);
	struct mana_room booked = {}, planned = room;
	struct mana_cq_ring *ring;

	mana_for_each_ring(&cq->base, ring)
		booked = mana_room_sum(booked, to_rdma_ring(ring)->booked);
	if (booked.visible + room.visible > completions)
		planned.visible = max(booked.visible, room.visible);
	else if (booked.visible || room.visible)
		planned.visible = completions - booked.visible;
	planned.hidden += HIDDEN_GROWTH * booked.hidden;
	/* A smaller ring would then be no better than one that is there. */
	if (lacks_only_room_to_resize(cq, room))
		needed = max(needed, most_cqes(room, assured));
	return (struct mana_ring_order){
		.entries = mana_cq_entries_for(max(most_cqes(planned, assured), needed)),
		.needed = mana_cq_entries_for(needed),
		.for_rdma = true,
		.channel = ibv_cq->channel,
		.vector = cq->vector,
	};
}

bool mana_rings_could_pin_less(struct mana_rdma_cq *cq, struct mana_room room)
{
	struct mana_ring_order order = order_for(cq, room);

	if (find_ring(cq, room, true))
		return !find_ring(cq, room, false);
	return order.entries > order.needed;
}

/* If the kernel will not let go, the pages stay pinned until the context closes. */
static void drop_unlinked(struct mana_cq_ring *ring)
{
	mana_cq_ring_destroy(ring);
	mana_cq_ring_release(ring);
}

/* Where the firmware makes no ring that is large enough, the side gets its largest to itself. */
static struct mana_cq_ring *make_do(struct mana_cq_ring *fresh)
{
	struct mana_cq_ring *ring;

	mana_for_each_ring(fresh->cq, ring) {
		if (is_unused(ring) && ring->hw.entries >= fresh->hw.entries) {
			drop_unlinked(fresh);
			return ring;
		}
	}
	return fresh;
}

/*
 * For when the adapter has no CQ left to make a ring of. The QP then gets what it would with stock:
 * room for its completions, and for as many hidden CQEs as happen to fit.
 */
static struct mana_cq_ring *roomiest_ring(struct mana_rdma_cq *cq, struct mana_room room)
{
	struct mana_cq_ring *ring, *roomiest = NULL;
	int64_t most_spare = INT64_MIN;

	mana_for_each_ring(&cq->base, ring) {
		struct mana_room sum = mana_room_sum(to_rdma_ring(ring)->booked, room);
		int64_t spare = ring->hw.entries - most_cqes(sum, cq->base.verbs.cq.cqe);

		if (holds_visible(ring, sum) && spare > most_spare) {
			roomiest = ring;
			most_spare = spare;
		}
	}
	return roomiest;
}

static int add_ring(struct mana_rdma_cq *cq, struct mana_room room, bool thrifty,
		    struct mana_cq_ring **ring)
{
	struct mana_ring_order order = order_for(cq, room);
	struct mana_rdma_ring *fresh = mana_alloc_object(sizeof(*fresh));
	int err;

	if (!fresh)
		return ENOMEM;
	if (thrifty)
		order.entries = order.needed;
	err = mana_cq_ring_create(&cq->base, &fresh->base, &order);
	if (!err) {
		*ring = holds(&fresh->base, room) ? &fresh->base : make_do(&fresh->base);
		return 0;
	}
	free(fresh);
	/* Any other error has been logged. */
	if (err != EPROTO)
		return err;
	*ring = roomiest_ring(cq, room);
	return *ring ? 0
		     : mana_kernel_result(cq->base.verbs.cq.context, MANA_CREATE_FURTHER_RING, err);
}

int mana_rings_book(struct mana_rdma_cq *cq, struct mana_room room, bool thrifty,
		    struct mana_cq_ring **booked)
{
	struct mana_cq_ring *ring = find_ring(cq, room, thrifty);
	int err = ring ? 0 : add_ring(cq, room, thrifty, &ring);

	if (err)
		return err;
	set_booked(to_rdma_ring(ring), mana_room_sum(to_rdma_ring(ring)->booked, room));
	*booked = ring;
	return 0;
}

void mana_rings_unbook(struct mana_cq_ring *base, struct mana_room room)
{
	struct mana_rdma_ring *ring = to_rdma_ring(base);
	struct mana_room booked = ring->booked;

	set_booked(ring,
		   (struct mana_room){ booked.visible - room.visible, booked.asked - room.asked,
				       booked.hidden - room.hidden });
	if (!ring->linked && is_unused(base))
		drop_unlinked(base);
}

int mana_rings_book_pair(struct mana_rdma_cq *cq, bool thrifty, struct mana_room first,
			 struct mana_cq_ring **first_ring, struct mana_room second,
			 struct mana_cq_ring **second_ring)
{
	int err = mana_rings_book(cq, mana_room_sum(first, second), thrifty, first_ring);

	*second_ring = *first_ring;
	if (err || holds(*first_ring, mana_room_sum(first, second)))
		return err;
	mana_rings_unbook(*first_ring, second);
	err = mana_rings_book(cq, second, thrifty, second_ring);
	if (err)
		mana_rings_unbook(*first_ring, first);
	return err;
}

/*
 * A first ring that proves too small for the first QP is given up, so that it pins nothing. An
 * empty poll in another thread may be reading it, so its addresses stay until the CQ goes.
 */
static bool give_up_first(struct mana_rdma_cq *cq, struct mana_cq_ring *first)
{
	if (cq->has_served || !is_unused(first) || first->buf.direct.alloc ||
	    atomic_load(&cq->base.shown_to_program))
		return false;
	mana_lock(&cq->base.lock);
	mana_cq_detach_ring(first, false);
	mana_unlock(&cq->base.lock);
	if (!mana_cq_ring_destroy(first)) {
		mana_buf_discard(&first->buf);
		cq->outgrown = first;
		return true;
	}
	mana_lock(&cq->base.lock);
	mana_cq_attach_ring(first, first->hw.id);
	mana_unlock(&cq->base.lock);
	return false;
}

static void link_ring(struct mana_rdma_cq *cq, struct mana_cq_ring *ring)
{
	struct mana_cq_ring *first = load_relaxed(&cq->base.rings);
	bool replaces = give_up_first(cq, first);

	mana_lock(&cq->base.lock);
	if (replaces) {
		cq->base.verbs.cq.handle = ring->handle;
		mana_cq_link_ring(ring, &cq->base.rings);
		store_release(&cq->base.polled_ring, ring);
	} else {
		/* The newest comes second, since the next QP is likeliest to fit there. */
		store_relaxed(&ring->next, load_relaxed(&first->next));
		mana_cq_link_ring(ring, &first->next);
	}
	mana_unlock(&cq->base.lock);
	to_rdma_ring(ring)->linked = true;
}

int mana_rings_check(const struct mana_cq_ring *ring, struct mana_room room)
{
	if (holds_visible(ring, room))
		return 0;
	return mana_refuse(
		ring->cq->verbs.cq.context, EINVAL,
		"a queue can have at most %u completions due, which is the adapter's largest CQ ring: make the queue or its CQ no larger",
		ring->hw.entries);
}

static void warn_if_short_of_room(struct mana_cq_ring *ring)
{
	if (most_cqes(to_rdma_ring(ring)->booked, ring->cq->verbs.cq.cqe) > ring->hw.entries)
		mana_log(
			ring->cq->verbs.cq.context,
			"the CQ has no more room than a ring of %u entries: if a QP fails while that is full, the CQ overruns, so poll it before it fills",
			ring->hw.entries);
}

void mana_rings_confirm(struct mana_cq_ring *ring)
{
	struct mana_rdma_cq *cq = to_rdma_cq(ring->cq);

	if (!to_rdma_ring(ring)->linked)
		link_ring(cq, ring);
	cq->has_served = true;
	warn_if_short_of_room(ring);
}

static bool allows_resize(struct mana_cq_ring *ring, uint32_t completions)
{
	struct mana_room booked = to_rdma_ring(ring)->booked;
	uint64_t needed = most_cqes(booked, completions);
	uint32_t assured = assured_size(ring->cq);

	return needed <= ring->hw.entries || needed <= most_cqes(booked, ring->cq->verbs.cq.cqe) ||
	       (completions <= assured && assured < ring->hw.entries);
}

/* Later QPs get their room when they come. Those that are there cannot move to another ring. */
int mana_rings_resize(struct mana_cq *cq, uint32_t completions)
{
	struct ibv_cq *ibv_cq = &cq->verbs.cq;
	struct mana_cq_ring *ring;
	bool allowed = true;

	pthread_mutex_lock(&to_rdma_cq(cq)->mutex);
	mana_for_each_ring(cq, ring)
		allowed &= allows_resize(ring, completions);
	if (allowed && completions > (uint32_t)ibv_cq->cqe) {
		ibv_cq->cqe = completions;
		mana_for_each_ring(cq, ring)
			warn_if_short_of_room(ring);
	}
	pthread_mutex_unlock(&to_rdma_cq(cq)->mutex);
	if (!allowed)
		return mana_refuse(
			ibv_cq->context, EOPNOTSUPP,
			"the CQ's QPs are deeper than it, and their ring cannot grow: resize before creating them");
	return 0;
}

int mana_rings_destroy_further(struct mana_cq *base)
{
	struct mana_rdma_cq *cq = to_rdma_cq(base);
	struct mana_cq_ring *first, *ring;
	int err = 0;

	pthread_mutex_lock(&cq->mutex);
	first = load_relaxed(&base->rings);
	/* The kernel checks this too, but not once the device is gone. */
	if (cq->members)
		err = mana_refuse(base->verbs.cq.context, EBUSY,
				  "a QP still uses the CQ: destroy that first");
	while (!err && (ring = mana_later_ring(first))) {
		err = mana_cq_ring_destroy(ring);
		if (!err) {
			store_relaxed(&base->polled_ring, first);
			store_relaxed(&first->next, load_relaxed(&ring->next));
			mana_cq_ring_release(ring);
		}
	}
	pthread_mutex_unlock(&cq->mutex);
	return err;
}
