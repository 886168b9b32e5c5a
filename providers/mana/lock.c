// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <sched.h>

#include "lock.h"

#define SPINS_BEFORE_YIELD 4096

MANA_COLD void mana_lock_wait(struct mana_lock *lock)
{
	do {
		for (unsigned int spins = 1; load_relaxed(&lock->held); spins++)
			if (spins % SPINS_BEFORE_YIELD == 0)
				sched_yield();
	} while (!mana_trylock(lock));
}
