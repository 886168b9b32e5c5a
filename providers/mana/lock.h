/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The lock of a queue. Inline, it costs less than half of pthread_spin_lock(), which would be most
 * of a post; and its waiters yield, since a holder may be preempted or in a system call.
 */
#ifndef MANA_LOCK_H
#define MANA_LOCK_H

#include "fastpath.h"

struct mana_lock {
	atomic_uint held;
	bool elided; /* the application promised to use the queue from one thread at a time */
};

void mana_lock_wait(struct mana_lock *lock);

/* Sequentially consistent, because mana_queue_may_owe() reasons from seeing the lock free. */
MANA_INLINE bool mana_trylock(struct mana_lock *lock)
{
	return unlikely(lock->elided) || likely(!atomic_exchange(&lock->held, 1));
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

#endif
