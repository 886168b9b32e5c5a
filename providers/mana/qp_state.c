// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ccan/array_size.h>

#include "hw/gdma.h"
#include "qp_state.h"
#include "queue/qp.h"

#define PSN_MASK 0xffffffU

struct transition {
	enum ibv_qp_state from, to;
	struct {
		int required, optional;
	} rc, uc, ud, raw;
};

#define PORT_SETUP (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define PATH_SETUP (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define PATH_OPTIONS (IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX)
#define UD_KEYS (IBV_QP_PKEY_INDEX | IBV_QP_QKEY)
#define UD_SEND_OPTIONS (IBV_QP_CUR_STATE | IBV_QP_QKEY)
#define RC_RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RC_REQUESTER \
	(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define SEND_OPTIONS \
	(IBV_QP_CUR_STATE | IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE)

/* From the IB specification, apart from the ways into RESET and ERR, which take no attribute */
static const struct transition transitions[] = {
	{ IBV_QPS_RESET,
	  IBV_QPS_INIT,
	  { PORT_SETUP, 0 },
	  { PORT_SETUP, 0 },
	  { UD_KEYS | IBV_QP_PORT, 0 },
	  { IBV_QP_PORT, 0 } },
	{ IBV_QPS_INIT,
	  IBV_QPS_INIT,
	  { 0, PORT_SETUP },
	  { 0, PORT_SETUP },
	  { 0, UD_KEYS | IBV_QP_PORT },
	  {} },
	{ IBV_QPS_INIT,
	  IBV_QPS_RTR,
	  { PATH_SETUP | RC_RESPONDER, PATH_OPTIONS },
	  { PATH_SETUP, PATH_OPTIONS },
	  { 0, UD_KEYS },
	  {} },
	{ IBV_QPS_RTR,
	  IBV_QPS_RTS,
	  { IBV_QP_SQ_PSN | RC_REQUESTER, SEND_OPTIONS | IBV_QP_MIN_RNR_TIMER },
	  { IBV_QP_SQ_PSN, SEND_OPTIONS },
	  { IBV_QP_SQ_PSN, UD_SEND_OPTIONS },
	  {} },
	{ IBV_QPS_RTS,
	  IBV_QPS_RTS,
	  { 0, SEND_OPTIONS | IBV_QP_MIN_RNR_TIMER },
	  { 0, SEND_OPTIONS },
	  { 0, UD_SEND_OPTIONS },
	  {} },
};

static bool is_legal(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to, int mask)
{
	mask &= ~IBV_QP_STATE;
	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		return !mask;

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
		const struct transition *step = &transitions[i];
		const typeof(step->rc) *masks = type == IBV_QPT_RC   ? &step->rc
						: type == IBV_QPT_UC ? &step->uc
						: type == IBV_QPT_UD ? &step->ud
								     : &step->raw;

		if (step->from == from && step->to == to)
			return (mask & ~masks->optional) == masks->required;
	}
	return false;
}

/* Returns the name of the first attribute that is out of range. The firmware has its own limits. */
static const char *find_bad_value(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
				  enum ibv_qp_state state)
{
	/* A raw QP is on its port from creation, and that may be one that the device does not list.
	 */
	uint32_t ports = qp->qp_type == IBV_QPT_RAW_PACKET
				 ? UINT8_MAX
				 : to_mana_context(qp->context)->limits.ports;
	const struct {
		int bit;
		bool bad;
		const char *name;
	} checks[] = {
		{ IBV_QP_CUR_STATE, attr->cur_qp_state != state, "cur_qp_state" },
		{ IBV_QP_PORT, !attr->port_num || attr->port_num > ports, "port_num" },
		{ IBV_QP_PKEY_INDEX, attr->pkey_index != 0, "pkey_index" },
		{ IBV_QP_AV, !attr->ah_attr.is_global, "ah_attr: RoCE needs a GID, not a LID" },
		{ IBV_QP_PATH_MTU, attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096,
		  "path_mtu" },
		{ IBV_QP_DEST_QPN, attr->dest_qp_num > GDMA_QUEUE_ID, "dest_qp_num" },
		{ IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer > 31, "min_rnr_timer" },
		{ IBV_QP_TIMEOUT, attr->timeout > 31, "timeout" },
		{ IBV_QP_RETRY_CNT, attr->retry_cnt > 7, "retry_cnt" },
		{ IBV_QP_RNR_RETRY, attr->rnr_retry > 7, "rnr_retry" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if ((mask & checks[i].bit) && checks[i].bad)
			return checks[i].name;
	return NULL;
}

static int check_modify(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
			enum ibv_qp_state from, enum ibv_qp_state to)
{
	const char *bad_value;

	if (!to_mana_qp(qp)->ops->modify)
		return mana_refuse(qp->context, EOPNOTSUPP, "an RSS QP has no states");
	if (to_mana_qp(qp)->destroyed_in_kernel)
		return mana_refuse(qp->context, EINVAL, "the QP can only be destroyed again");
	if ((from == IBV_QPS_RTS && to == IBV_QPS_SQD) || (mask & IBV_QP_RATE_LIMIT))
		return mana_refuse(qp->context, EOPNOTSUPP,
				   "SQD and rate limits are not supported");
	if (!is_legal(qp->qp_type, from, to, mask))
		return mana_refuse(qp->context, EINVAL,
				   "QP %#x cannot go from state %d to %d with mask %#x", qp->qp_num,
				   from, to, mask);
	bad_value = find_bad_value(qp, attr, mask, from);
	if (bad_value)
		return mana_refuse(qp->context, EINVAL, "QP %#x: bad %s", qp->qp_num, bad_value);
	return 0;
}

static void remember(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask)
{
#define KEEP(bit, field) (kept->field = mask & (bit) ? attr->field : kept->field)
	KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	KEEP(IBV_QP_PORT, port_num);
	KEEP(IBV_QP_QKEY, qkey);
	KEEP(IBV_QP_AV, ah_attr);
	KEEP(IBV_QP_PATH_MTU, path_mtu);
	KEEP(IBV_QP_PATH_MIG_STATE, path_mig_state);
	KEEP(IBV_QP_DEST_QPN, dest_qp_num);
	KEEP(IBV_QP_RQ_PSN, rq_psn);
	KEEP(IBV_QP_SQ_PSN, sq_psn);
	KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	KEEP(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	KEEP(IBV_QP_TIMEOUT, timeout);
	KEEP(IBV_QP_RETRY_CNT, retry_cnt);
	KEEP(IBV_QP_RNR_RETRY, rnr_retry);
#undef KEEP
	kept->rq_psn &= PSN_MASK;
	kept->sq_psn &= PSN_MASK;
}

static void look_for_failure(struct mana_qp *qp)
{
	if (qp->ops->look_for_failure)
		qp->ops->look_for_failure(qp);
}

int mana_modify_qp(struct ibv_qp *ibv_qp, struct ibv_qp_attr *attr, int mask)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);
	enum ibv_qp_state from, to;
	int err;

	pthread_mutex_lock(&qp->control);
	/* RESET and ERR can be reached from any state. */
	if (!(mask & IBV_QP_STATE) ||
	    (attr->qp_state != IBV_QPS_RESET && attr->qp_state != IBV_QPS_ERR))
		look_for_failure(qp);
	from = mana_qp_state(qp);
	to = mask & IBV_QP_STATE ? attr->qp_state : from;
	err = check_modify(ibv_qp, attr, mask, from, to);
	if (!err)
		err = qp->ops->modify(qp, attr, mask, from, to);
	if (!err) {
		pthread_mutex_lock(&ibv_qp->mutex);
		if (to == IBV_QPS_RESET)
			qp->attributes = (struct ibv_qp_attr){};
		remember(&qp->attributes, attr, mask);
		atomic_store(&qp->state, to);
		pthread_mutex_unlock(&ibv_qp->mutex);
	}
	/* If the device went meanwhile, that passed over a QP which was still in RESET. */
	if (!err && qp->ops->fail && ibv_qp->qp_type != IBV_QPT_RAW_PACKET &&
	    atomic_load(&to_mana_context(ibv_qp->context)->device_gone))
		qp->ops->fail(qp);
	pthread_mutex_unlock(&qp->control);
	return mana_result(err);
}

/* Fills every attribute, as verbs allows. The PSNs are those that the connection began with. */
int mana_query_qp(struct ibv_qp *ibv_qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);

	look_for_failure(qp);
	pthread_mutex_lock(&ibv_qp->mutex);
	*attr = qp->attributes;
	attr->qp_state = attr->cur_qp_state = mana_qp_state(qp);
	pthread_mutex_unlock(&ibv_qp->mutex);
	attr->cap = qp->cap;

	if (init_attr)
		*init_attr = (struct ibv_qp_init_attr){
			.qp_context = ibv_qp->qp_context,
			.send_cq = ibv_qp->send_cq,
			.recv_cq = ibv_qp->recv_cq,
			.srq = ibv_qp->srq,
			.cap = qp->cap,
			.qp_type = ibv_qp->qp_type,
			.sq_sig_all = qp->signals_all,
		};
	return 0;
}
