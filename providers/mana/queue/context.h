/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The context, as every object needs it: its limits, its lifetime, and how a call is refused. */
#ifndef MANA_QUEUE_CONTEXT_H
#define MANA_QUEUE_CONTEXT_H

#include <errno.h>
#include <pthread.h>
#include <ccan/container_of.h>
#include <ccan/list.h>
#include <ccan/minmax.h>
#include <infiniband/driver.h>
#include <rdma/mana-abi.h>
#include <kernel-abi/mana-abi.h>

#include "manadv.h"
#include "queue/id_map.h"
#include "queue/log.h"
#include "queue/refusal.h"

/* As the kernel reports them */
struct mana_limits {
	uint32_t requests;
	uint32_t completions;
	uint32_t sges;
	uint32_t message_bytes;
	uint32_t ports;
};

struct mana_context {
	struct verbs_context verbs;
	void *doorbells;
	size_t page_bytes;
	struct mana_limits limits;
	bool has_rdma; /* if not, the device is for raw Ethernet alone */
	bool has_datagrams;
	bool reports_pdn;
	atomic_bool offers_srqs;
	atomic_bool device_gone;
	atomic_bool closed;
	atomic_uint users; /* the program until it closes the context, and each of its objects */

	/* Learnt from the adapter, so that the next object need not find out again */
	atomic_uint largest_cq_ring;	 /* 0 until the firmware has refused one */
	atomic_uint unanswered_psn_arms; /* in a row */

	/* For mana-inspect */
	struct list_node registry_link;
	pid_t owner; /* the last to make a queue here; a forked child has only a copy until then */
	atomic_size_t pinned_for_queues;
	atomic_size_t pinned_for_mrs;

	pthread_mutex_t mutex; /* guards the rest */
	struct manadv_ctx_allocators allocators;
	struct list_head qps;
	struct list_head wqs;
	struct list_head cqs;
	struct list_head srqs;
	struct mana_id_map keys; /* see keys.h */
	struct mana_lock keys_lock;
	atomic_uint opaque_registrations;
};

static inline struct mana_context *to_mana_context(struct ibv_context *context)
{
	return container_of(context, struct mana_context, verbs.context);
}

/* Says why a call is refused, and yields the errno. */
#define mana_refuse(ibv_context, err, ...)          \
	({                                          \
		mana_log(ibv_context, __VA_ARGS__); \
		mana_result(err);                   \
	})

/* How a verb that returns a number ends. Programs read a failure's reason from errno too. */
static inline int mana_result(int err)
{
	if (err)
		errno = err;
	return err;
}

/* How a verb that returns an object fails */
static inline void *mana_fail(int err)
{
	errno = err;
	return NULL;
}

/* Whether `err` only says that the kernel's object went with its device, or with its context */
bool mana_object_is_gone(struct ibv_context *context, int err);
/* As mana_kernel_result(), but an object that is gone counts as destroyed. */
int mana_destroy_result(struct ibv_context *context, enum mana_command command, int err);

void mana_context_init(struct mana_context *context);
/* The program may still have objects. They can then be destroyed, and nothing else. */
void mana_context_close(struct mana_context *context);
/* For each object that does not hang from another */
void mana_context_hold(struct ibv_context *context);
void mana_context_release(struct ibv_context *context);
/* Both take the context's mutex. `list` is one of its own. */
void mana_context_list(struct mana_context *context, struct list_head *list,
		       struct list_node *link);
void mana_context_unlist(struct mana_context *context, struct list_node *link);

#endif
