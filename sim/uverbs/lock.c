// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "lock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Present only under ThreadSanitizer. */
#define TSAN_HOOK(name) \
	__attribute__((weak, visibility("default"))) void name(const char *file, int line)
TSAN_HOOK(AnnotateIgnoreSyncBegin);
TSAN_HOOK(AnnotateIgnoreSyncEnd);
TSAN_HOOK(AnnotateIgnoreWritesBegin);
TSAN_HOOK(AnnotateIgnoreWritesEnd);

/*
 * ThreadSanitizer sees neither a real kernel nor a real device. If it saw this lock, each doorbell
 * would order its thread after every other, and hide the provider's races.
 */
void lock_take(void)
{
	if (AnnotateIgnoreSyncBegin) {
		AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
		AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
	}
	pthread_mutex_lock(&lock);
}

void lock_drop(void)
{
	pthread_mutex_unlock(&lock);
	if (AnnotateIgnoreSyncBegin) {
		AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
		AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
	}
}

void lock_wait(pthread_cond_t *condition, const struct timespec *until)
{
	if (until)
		pthread_cond_timedwait(condition, &lock, until);
	else
		pthread_cond_wait(condition, &lock);
}
