// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "queue/lock.h"

#define SPINS_PER_ROUND 4096
#define NAP_NANOSECONDS 50000

void mana_nap(void)
{
	int cancellation;

	/* The caller may hold a lock, which a cancelled thread would never release. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
	clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){ .tv_nsec = NAP_NANOSECONDS }, NULL);
	pthread_setcancelstate(cancellation, &cancellation);
}

/* A yield never lets a holder of lower real-time priority run, so a waiter soon sleeps instead. */
MANA_COLD void mana_lock_wait(struct mana_lock *lock)
{
	for (bool yielded = false;; yielded = true) {
		for (unsigned int spins = 0; spins < SPINS_PER_ROUND; spins++)
			if (!load_relaxed(&lock->held) && mana_trylock(lock))
				return;
		if (yielded)
			mana_nap();
		else
			sched_yield();
	}
}
