/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A QP's first fault, for the log. It is found under a CQ's lock, where nothing can be logged, so
 * it is noted in the QP. The poll logs it as it ends, or else the next verb that controls the QP.
 */
#ifndef MANA_QUEUE_FAULT_H
#define MANA_QUEUE_FAULT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "queue/words.h"

struct mana_qp;
struct mana_queue;

enum mana_fault_stage {
	MANA_FAULT_NONE,
	MANA_FAULT_BEING_NOTED,
	MANA_FAULT_NOTED,
	MANA_FAULT_LOGGED,
};

struct mana_fault {
	_Atomic(enum mana_fault_stage) stage;
	uint32_t code;
	const struct mana_vendor_error *error;
	const char *operation; /* of the request at fault; NULL if there is none */
	uint64_t wr_id;
	uint32_t bytes;
};

/*
 * For when the log is on. It does nothing if the QP has had a fault since its last RESET. The
 * request at fault is at `index` of `culprits`, whose CQ's lock is needed, unless that is NULL.
 */
void mana_fault_note(struct mana_qp *qp, uint32_t code, const struct mana_vendor_error *error,
		     const struct mana_queue *culprits, uint32_t index);
/* Logs what was noted, once. Needs the control mutex, and no spin lock. */
void mana_fault_log(struct mana_qp *qp);
/* The same without that mutex. It waits for no thread that has it. */
void mana_fault_try_to_log(struct mana_qp *qp);

static inline bool mana_fault_awaits_log(const struct mana_fault *fault)
{
	return atomic_load(&fault->stage) == MANA_FAULT_NOTED;
}

/* For a QP that enters RESET, after mana_fault_log() */
static inline void mana_fault_forget(struct mana_fault *fault)
{
	atomic_store(&fault->stage, MANA_FAULT_NONE);
}

#endif
