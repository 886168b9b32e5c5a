/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* One look at a process's queues, in terms that do not depend on the provider's structures. */
#ifndef INSPECT_SNAPSHOT_H
#define INSPECT_SNAPSHOT_H

#include <netinet/in.h>
#include <infiniband/verbs.h>

#include "counters.h"
#include "locate.h"
#include "queue/words.h"

enum request_stage {
	REQUEST_RETIRED,  /* polled, or unsignaled and known to have ended */
	REQUEST_FINISHED, /* acknowledged, sent or filled, but not polled */
	REQUEST_PENDING,
};

struct request_row {
	uint64_t wr_id;
	const char *opcode;
	uint32_t bytes; /* of a receive, its capacity or else the length of its message */
	bool signaled;
	enum request_stage stage;
};

struct cq {
	uintptr_t address;
	unsigned int number; /* counts the process's CQs from 1, and so can change */
	uint32_t size;
	uint32_t unpolled; /* the sum of its queues' `completions` */
	bool armed;
	bool overrun;
	bool direct; /* the program has asked manadv for the ring, and may read it by itself */
	bool changed;
	uint32_t progress; /* it differs once anything has been taken from the CQ */
};

struct srq {
	uintptr_t address;
	unsigned int number;
	uint32_t size;
	uint32_t pooled;
	uint32_t held; /* by its QPs */
	uint32_t qps;
	bool changed;
};

struct queue {
	bool exists;
	bool live;    /* the adapter works on it */
	bool changed; /* while it was read, so its figures may not fit together */
	struct cq *cq;
	uint32_t depth;
	uint32_t posted, retired;   /* counters that wrap */
	uint32_t outstanding;	    /* posted, and not yet polled */
	uint32_t finished;	    /* how many of those the adapter is known to be done with */
	uint32_t completions;	    /* what a poll would now give */
	struct request_row oldest;  /* if any is outstanding */
	struct request_row awaited; /* the oldest that has not finished, if there is one */

	/* For a send queue */
	bool full_of_unsignaled;
	/* RC: more may have finished, as the adapter tells of no more until the CQ is polled. */
	bool awaits_poll;
	bool was_refused;	  /* and the last that it told of was a NAK */
	bool awaits_signaled;	  /* one of those that have not finished is signaled */
	uint32_t awaited_packets; /* RC: at most so many must arrive before the adapter reports */

	struct request_row *latest; /* only if asked for; the oldest first */
	size_t latest_count;
};

/* Whether more may be done than `finished` says */
static inline bool finished_is_least(const struct queue *queue)
{
	return queue->awaits_poll && queue->finished < queue->outstanding;
}

struct failure {
	bool happened; /* which a move to ERR is not */
	bool of_a_send;
	uint32_t vendor_error;
	const struct mana_vendor_error *words; /* NULL if the adapter gave no code */
};

/* A WQ is shown as a QP that only receives. */
struct qp {
	uintptr_t address;
	uint32_t number;
	uint32_t incarnation; /* tells it from an earlier connection of that address and number */
	const char *type;
	const char *state;
	bool reliable;
	bool is_detailed; /* its latest requests were asked for */
	bool can_receive; /* its state lets messages in */
	bool moved_to_error;
	bool is_one_sided; /* it has never had a receive, and its latest send is a WRITE or READ */
	char peer[INET6_ADDRSTRLEN]; /* empty if it has none */
	uint32_t peer_qp;
	const struct port *port; /* of a connected RC QP; else NULL */
	struct failure failure;
	struct queue sends, receives;
	const struct srq *srq;
};

struct context {
	uintptr_t address;
	char device[IBV_SYSFS_NAME_MAX];
	pid_t inherited_from; /* or 0. The queues of such a copy are not read. */
	bool closed;
	bool device_gone;
	bool incomplete; /* objects came or went while it was read */
	uint64_t pinned_for_queues, pinned_for_mrs;
	struct qp *qps;
	struct cq *cqs;
	struct srq *srqs;
	size_t qp_count, cq_count, srq_count;
};

struct snapshot {
	pid_t pid;
	char name[16];
	bool stopped;
	const char *version;   /* of libmana */
	double time, duration; /* when its reading began, by clock_now(), and how long that took */
	bool incomplete;
	struct context *contexts;
	size_t context_count;
	struct ports ports;
};

#define NO_QP (-1)

struct snapshot_options {
	int32_t detailed_qp; /* the number of the QPs whose latest requests are wanted */
	uint32_t most_requests;
};

struct snapshot *snapshot_take(struct process *process, const struct providers *providers,
			       const struct snapshot_options *options);
void snapshot_free(struct snapshot *snapshot);

#define FOR_EACH(item, array, count) \
	for (__auto_type(item) = &(array)[0]; (item) != (array) + (count); (item)++)
#define FOR_EACH_CONTEXT(context, snapshot) \
	FOR_EACH(context, (snapshot)->contexts, (snapshot)->context_count)
#define FOR_EACH_QP(qp, context) FOR_EACH(qp, (context)->qps, (context)->qp_count)
#define FOR_EACH_CQ(cq, context) FOR_EACH(cq, (context)->cqs, (context)->cq_count)
#define FOR_EACH_SRQ(srq, context) FOR_EACH(srq, (context)->srqs, (context)->srq_count)

#endif
