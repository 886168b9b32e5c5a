/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the QPs of every transport have. */
#ifndef MANA_QUEUE_QP_H
#define MANA_QUEUE_QP_H

#include "queue/domain.h"
#include "queue/fault.h"

struct mana_qp;

struct mana_qp_ops {
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
	/* Carries out a legal transition, under the control mutex. NULL if the QP has no states. */
	int (*modify)(struct mana_qp *qp, struct ibv_qp_attr *attr, int mask,
		      enum ibv_qp_state from, enum ibv_qp_state to);
	/* Destroys what the kernel has of the QP. After a failure it can be called again. */
	int (*destroy)(struct mana_qp *qp);
	void (*free)(struct mana_qp *qp);

	/* The rest may be NULL. */

	/* Follows a modify, still under the control mutex, once the QP has its new state. */
	void (*after_modify)(struct mana_qp *qp);
	/* Fills in the functions of ibv_wr_*(). */
	void (*offer_batches)(struct mana_qp *qp);
	/* Sets `failed` if the adapter has reported a failure that nobody has polled yet. */
	void (*look_for_failure)(struct mana_qp *qp);
	void (*take_fatal_event)(struct mana_qp *qp);
	/* For a QP that the adapter has lost. It waits for no poster and no modify. */
	void (*fail)(struct mana_qp *qp);
};

struct mana_qp {
	/* In front, to share a cache line with what libibverbs reads on its way here */
	const struct mana_qp_ops *ops;
	struct verbs_qp verbs;

	pthread_mutex_t control;	  /* held across a change of state */
	_Atomic(enum ibv_qp_state) state; /* as last set: see mana_qp_state() */
	atomic_bool failed;		  /* since it last left RESET */
	bool destroyed_in_kernel;	  /* by a destroy that then failed at something else */
	bool signals_all;
	struct ibv_qp_attr attributes; /* under the ibv_qp's mutex */
	struct ibv_qp_cap cap;	       /* as granted */
	struct ibv_pd *pd;
	struct list_node context_link;
	struct mana_fault fault;
	/* New each time it leaves RESET. mana-inspect tells two connections apart by it. */
	uint32_t incarnation;
};

static inline struct mana_qp *to_mana_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct mana_qp, verbs.qp);
}

static inline struct mana_qp *ex_to_mana_qp(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct mana_qp, verbs.qp_ex);
}

static inline enum ibv_qp_state mana_qp_state(const struct mana_qp *qp)
{
	enum ibv_qp_state state = atomic_load(&qp->state);

	return state != IBV_QPS_RESET && atomic_load(&qp->failed) ? IBV_QPS_ERR : state;
}

/* `bytes` is the size of the transport's structure, which begins with a struct mana_qp. */
void *mana_qp_alloc(size_t bytes, const struct mana_qp_ops *ops,
		    const struct ibv_qp_init_attr_ex *attr);
void mana_qp_free(struct mana_qp *qp);
/* A copy without what the provider does by itself */
struct ibv_qp_init_attr_ex mana_qp_attr_for_kernel(const struct ibv_qp_init_attr_ex *attr);
/* It does nothing if that is done already. */
int mana_qp_destroy_in_kernel(struct mana_qp *qp);

#endif
