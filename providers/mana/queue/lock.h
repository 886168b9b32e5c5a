/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A spin lock. Inline, it costs less than half of pthread_spin_lock(), which would be most of a
 * post. The provider holds none across a system call, except that a batch of the extended API keeps
 * its lock while the program runs, and while a poll waits for an unbind (eth/cq.h).
 *
 * Locks nest in this order, and no thread holds two of one kind:
 *   1. mutexes: the context's, a QP's, and those of CQs (the one exception: two, by address)
 *   2. a CQ's lock for a batch of the extended API; then its lock on the rings that it watches
 *   3. a queue's lock, which posters hold
 *   4. a CQ's lock, which pollers hold
 *   5. an SRQ's lock
 *   6. a CQ's event lock; the lock of the context's keys
 */
#ifndef MANA_QUEUE_LOCK_H
#define MANA_QUEUE_LOCK_H

#include "hw/fastpath.h"

struct mana_lock {
	atomic_uint held;
};

void mana_lock_wait(struct mana_lock *lock);
/* Sleeps for some tens of microseconds, in which any other thread can run. */
void mana_nap(void);

/* Sequentially consistent, because mana_queue_may_owe() reasons from seeing a lock free. */
MANA_INLINE bool mana_trylock(struct mana_lock *lock)
{
	return likely(!atomic_exchange(&lock->held, 1));
}

MANA_INLINE void mana_lock(struct mana_lock *lock)
{
	if (!mana_trylock(lock))
		mana_lock_wait(lock);
}

MANA_INLINE void mana_unlock(struct mana_lock *lock)
{
	store_release(&lock->held, 0);
}

/* Whoever takes the lock after this sees all that the caller did before. */
static inline void mana_await_holder(struct mana_lock *lock)
{
	mana_lock(lock);
	mana_unlock(lock);
}

#endif
