/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Takes a QP of any type from state to state. mana-selftest, the tests and the benchmark all do so
 * through this header, which therefore needs libibverbs alone, and asserts nothing.
 */
#ifndef QP_STATES_H
#define QP_STATES_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#define RETRY_FOREVER 7 /* as rnr_retry */

/*
 * All that a QP is told on its way to RTS. A raw QP needs only the port, UD also the Q_Key and its
 * send PSN, and UC no timer or READ.
 */
struct qp_path {
	uint8_t port;
	uint8_t gid_index;
	union ibv_gid peer_gid;
	uint32_t peer_qp_num;
	enum ibv_mtu mtu;
	uint32_t send_psn, recv_psn;
	uint32_t qkey;
	unsigned int access;
	uint8_t reads_out, reads_in;
	uint8_t ack_timeout, rnr_timer; /* in the encodings of ibv_modify_qp(3) */
	uint8_t retry_count, rnr_retry;
};

/* What ibv_modify_qp(3) requires for the step up to this state */
static inline int required_qp_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	const int responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const int requester =
		IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	bool is_rc = type == IBV_QPT_RC;

	if (type == IBV_QPT_RAW_PACKET)
		return IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0);
	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	case IBV_QPS_RTR:
		if (type == IBV_QPT_UD)
			return IBV_QP_STATE;
		return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
		       IBV_QP_RQ_PSN | (is_rc ? responder : 0);
	case IBV_QPS_RTS:
		return IBV_QP_STATE | IBV_QP_SQ_PSN | (is_rc ? requester : 0);
	default:
		return IBV_QP_STATE;
	}
}

/* The attributes of every step. The mask picks those of one. */
static inline struct ibv_qp_attr path_attributes(const struct qp_path *path,
						 enum ibv_qp_state state)
{
	return (struct ibv_qp_attr){
		.qp_state = state,
		.port_num = path->port,
		.qkey = path->qkey,
		.qp_access_flags = path->access,
		.ah_attr = { .grh = { .dgid = path->peer_gid,
				      .sgid_index = path->gid_index,
				      .hop_limit = 64 },
			     .is_global = 1,
			     .port_num = path->port },
		.path_mtu = path->mtu,
		.dest_qp_num = path->peer_qp_num,
		.rq_psn = path->recv_psn,
		.max_dest_rd_atomic = path->reads_in,
		.min_rnr_timer = path->rnr_timer,
		.sq_psn = path->send_psn,
		.max_rd_atomic = path->reads_out,
		.timeout = path->ack_timeout,
		.retry_cnt = path->retry_count,
		.rnr_retry = path->rnr_retry,
	};
}

/* One step. Returns an errno. */
static inline int try_move_qp(struct ibv_qp *qp, const struct qp_path *path,
			      enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = path_attributes(path, state);

	return ibv_modify_qp(qp, &attr, required_qp_mask(qp->qp_type, state));
}

/* Every step from RESET to RTS. Returns an errno. */
static inline int try_start_qp(struct ibv_qp *qp, const struct qp_path *path)
{
	int err = 0;

	for (enum ibv_qp_state state = IBV_QPS_INIT; !err && state <= IBV_QPS_RTS; state++)
		err = try_move_qp(qp, path, state);
	return err;
}

#endif
