/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#ifndef MANA_QP_H
#define MANA_QP_H

#include "queue.h"

/* The receive side of a raw QP: a WQ behind an RSS QP of one entry, which the caller never sees. */
struct mana_hidden_receiver {
	struct ibv_wq *wq;
	struct ibv_rwq_ind_table *table;
	struct ibv_qp *rss_qp;
};

/* An ibv_wr_*() batch, under the send queue's lock */
struct mana_batch {
	struct ibv_send_wr request;
	bool awaits_data; /* a builder has filled `request`, and no setter has followed */
	int error;
	uint32_t first_position;
	uint32_t first_psn;
};

enum mana_qp_kind {
	MANA_QP_RDMA,
	MANA_QP_RAW,
	MANA_QP_RSS, /* has no queues of its own */
};

struct mana_qp {
	struct verbs_qp verbs;
	enum mana_qp_kind kind;
	struct mana_sq sq;
	struct mana_rq rq; /* RC and UC only */
	struct mana_batch batch;

	pthread_mutex_t control;	  /* held across a change of state */
	_Atomic(enum ibv_qp_state) state; /* as last set; see mana_qp_state() */
	bool adapter_stopped; /* the kernel was told of the error, or must not be told */
	bool fatal_event_read;
	unsigned int stale_fatal_events; /* unread, and about connections before a RESET */
	struct ibv_qp_attr attributes;	 /* under the ibv_qp's mutex */
	struct ibv_qp_cap cap;

	struct ibv_pd *pd;
	struct mana_buf buf;
	struct list_node context_link;
	uint32_t responder_sq_id;

	/* Raw and RSS only */
	uint8_t port;
	atomic_bool sq_disabled; /* by the adapter, for good */
	uint32_t vport_offset;
	uint64_t ethernet_oob;
	struct mana_hidden_receiver receiver;
	struct ibv_rwq_ind_table *table;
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
	if (atomic_load(&qp->sq.queue.mode) == MANA_QUEUE_FLUSHING)
		return IBV_QPS_ERR;
	return atomic_load(&qp->state);
}

static inline int mana_qp_destroy_in_kernel(struct mana_qp *qp)
{
	return mana_destroy_result(qp->pd->context, ibv_cmd_destroy_qp(&qp->verbs.qp));
}

/* qp.c */
struct ibv_qp *mana_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
struct ibv_qp *mana_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int mana_destroy_qp(struct ibv_qp *qp);
int mana_qp_init_sq(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr);

/* qp_state.c */
int mana_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int mana_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr);

/* rdma_qp.c */
int mana_rdma_qp_create(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr);
int mana_rdma_qp_destroy(struct mana_qp *qp);
void mana_rdma_qp_leave_cqs(struct mana_qp *qp);

/* rdma_qp_state.c. mana_rdma_qp_modify() and mana_rdma_qp_fail() need the control mutex. */
int mana_rdma_qp_modify(struct mana_qp *qp, struct ibv_qp_attr *attr, int mask,
			enum ibv_qp_state from, enum ibv_qp_state to);
void mana_rdma_qp_fail(struct mana_qp *qp);
void mana_qp_fail_from_poll(struct mana_qp *qp);
void mana_qp_lock_cqs(struct mana_qp *qp);
void mana_qp_unlock_cqs(struct mana_qp *qp);
void mana_qp_stop_arming(struct mana_qp *qp);
void mana_qp_resume_arming(struct mana_qp *qp);

/* raw_qp.c */
int mana_raw_qp_create(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr);
int mana_raw_qp_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask,
		       enum ibv_qp_state from, enum ibv_qp_state to);
int mana_raw_qp_destroy(struct mana_qp *qp);
int mana_raw_qp_free_receiver(struct mana_qp *qp);

/* rss.c */
int mana_rss_qp_create(struct mana_qp *qp, struct ibv_qp_init_attr_ex *attr);
int mana_rss_qp_destroy(struct mana_qp *qp);

/* The data path */
int mana_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mana_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
void mana_qp_set_wr_ops(struct ibv_qp_ex *qp);

/* Room at the start of a raw QP's bounce slot for a packet's headers; inline data follows. */
#define MANA_RAW_HEADER_ROOM 256

#endif
