// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <unistd.h>
#include <mana_stamp.h> /* generated */

#include "queue/registry.h"

/* `used`, because no code here reads the label. */
static __attribute__((used)) struct mana_registry registry = {
	.label = { .mark = MANA_REGISTRY_MARK,
		   .self = &registry,
		   .version = MANA_VERSION,
		   .header_digest = MANA_HEADER_DIGEST,
		   .verbs_layout = MANA_VERBS_LAYOUT },
	.contexts = LIST_HEAD_INIT(registry.contexts),
};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

/* A child may open the device, whatever its parent's other threads were doing at the fork. */
static __attribute__((constructor)) void hold_across_forks(void)
{
	pthread_atfork(lock, unlock, unlock);
}

void mana_registry_add(struct mana_context *context)
{
	context->owner = getpid();
	lock();
	list_add_tail(&registry.contexts, &context->registry_link);
	unlock();
}

void mana_registry_remove(struct mana_context *context)
{
	lock();
	list_del(&context->registry_link);
	unlock();
}
