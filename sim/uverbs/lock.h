/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The one lock around the whole stand-in. */
#ifndef STANDIN_LOCK_H
#define STANDIN_LOCK_H

#include <pthread.h>

void lock_take(void);
void lock_drop(void);

/* Sleeps without the lock. With no time, only the condition ends the sleep. */
void lock_wait(pthread_cond_t *condition, const struct timespec *until);

#endif
