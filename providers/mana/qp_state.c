// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <ccan/array_size.h>

#include "hw/gdma.h"
#include "qp_state.h"
#include "queue/path.h"
#include "queue/qp.h"

#define PSN_MASK 0xffffffU

struct masks {
	int required, optional;
};

struct transition {
	enum ibv_qp_state from, to;
	struct masks rc, uc, ud, raw;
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

/* Returns false if there is no such transition. */
static bool find_masks(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
		       struct masks *masks)
{
	*masks = (struct masks){};
	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		return true;

	for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
		const struct transition *step = &transitions[i];

		if (step->from == from && step->to == to) {
			*masks = type == IBV_QPT_RC   ? step->rc
				 : type == IBV_QPT_UC ? step->uc
				 : type == IBV_QPT_UD ? step->ud
						      : step->raw;
			return true;
		}
	}
	return false;
}

static void name_attributes(struct mana_text *text, const char *advice, unsigned int mask)
{
	if (mask)
		mana_text_add(text, "%s%s ", *text->chars ? ", and " : "", advice);
	while (mask) {
		unsigned int bit = mask & -mask;
		const char *name = mana_attribute_name(bit);

		mask &= ~bit;
		if (name)
			mana_text_add(text, "IBV_QP_%s", name);
		else
			mana_text_add(text, "%#x", bit);
		if (mask)
			mana_text_add(text, " | ");
	}
}

static void log_wrong_mask(struct ibv_qp *qp, int mask, struct masks masks, enum ibv_qp_state from,
			   enum ibv_qp_state to)
{
	struct mana_text cure = {};

	name_attributes(&cure, "add", masks.required & ~mask);
	name_attributes(&cure, "leave out",
			mask & ~(masks.required | masks.optional | IBV_QP_STATE));
	mana_log(qp->context, "%s QP %#x cannot go from %s to %s with that mask: %s%s",
		 mana_qp_type_name(qp->qp_type), qp->qp_num, mana_state_name(from),
		 mana_state_name(to), cure.chars,
		 mask & IBV_QP_STATE ? "" : ", or add IBV_QP_STATE to change its state");
}

static int check_transition(struct ibv_qp *qp, int mask, enum ibv_qp_state from,
			    enum ibv_qp_state to)
{
	struct masks masks;

	if (!find_masks(qp->qp_type, from, to, &masks))
		return mana_refuse(
			qp->context, EINVAL, "QP %#x cannot go from %s to %s: %s", qp->qp_num,
			mana_state_name(from), mana_state_name(to),
			!(mask & IBV_QP_STATE) ? "add IBV_QP_STATE to the mask"
			: from == IBV_QPS_ERR
				? "it has failed or was stopped, so move it to RESET first"
			: to == IBV_QPS_ERR ? "in RESET it has nothing to flush, so leave this out"
					    : "the order is RESET, INIT, RTR, RTS");
	if ((mask & ~(masks.optional | IBV_QP_STATE)) == masks.required)
		return 0;
	if (mana_log_is_on())
		log_wrong_mask(qp, mask, masks, from, to);
	return EINVAL;
}

/* The firmware has its own limits. */
static int check_values(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
			enum ibv_qp_state state)
{
	/* A raw QP is on its port from creation, and the device may not list that one. */
	uint32_t ports = qp->qp_type == IBV_QPT_RAW_PACKET
				 ? UINT8_MAX
				 : to_mana_context(qp->context)->limits.ports;
	const struct {
		int bit;
		const char *name;
		uint32_t value, least, most;
	} ranges[] = {
		{ IBV_QP_PORT, "port_num", attr->port_num, 1, ports },
		{ IBV_QP_PKEY_INDEX, "pkey_index", attr->pkey_index, 0, 0 },
		{ IBV_QP_PATH_MTU, "path_mtu, an enum ibv_mtu,", attr->path_mtu, IBV_MTU_256,
		  IBV_MTU_4096 },
		{ IBV_QP_DEST_QPN, "dest_qp_num", attr->dest_qp_num, 0, GDMA_QUEUE_ID },
		{ IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer, 0, 31 },
		{ IBV_QP_TIMEOUT, "timeout", attr->timeout, 0, 31 },
		{ IBV_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 0, 7 },
		{ IBV_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, 0, 7 },
	};

	if ((mask & IBV_QP_CUR_STATE) && attr->cur_qp_state != state)
		return mana_refuse(
			qp->context, EINVAL,
			"QP %#x is in %s, but cur_qp_state is %s: leave out IBV_QP_CUR_STATE",
			qp->qp_num, mana_state_name(state), mana_state_name(attr->cur_qp_state));
	if ((mask & IBV_QP_AV) && !attr->ah_attr.is_global)
		return mana_refuse_path(qp->context, EINVAL, "ibv_modify_qp", &attr->ah_attr);
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if ((mask & ranges[i].bit) &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return mana_refuse(qp->context, EINVAL,
					   "QP %#x: %s must be %u to %u, not %u", qp->qp_num,
					   ranges[i].name, ranges[i].least, ranges[i].most,
					   ranges[i].value);
	return 0;
}

static int check_modify(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
			enum ibv_qp_state from, enum ibv_qp_state to)
{
	int err;

	if (!to_mana_qp(qp)->ops->modify)
		return mana_refuse(qp->context, EOPNOTSUPP,
				   "an RSS QP has no states: it receives from its creation on");
	if (to_mana_qp(qp)->destroyed_in_kernel)
		return mana_refuse(
			qp->context, EINVAL,
			"ibv_destroy_qp failed half way, so QP %#x can only be destroyed again",
			qp->qp_num);
	if (from == IBV_QPS_RTS && to == IBV_QPS_SQD)
		return mana_refuse(qp->context, EOPNOTSUPP,
				   "the adapter has no SQD state: drain the queue by polling");
	if (mask & IBV_QP_RATE_LIMIT)
		return mana_refuse(qp->context, EOPNOTSUPP,
				   "rate limits are not supported: leave out IBV_QP_RATE_LIMIT");
	err = check_transition(qp, mask, from, to);
	return err ? err : check_values(qp, attr, mask, from);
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
	static atomic_uint incarnations;
	enum ibv_qp_state from, to;
	int err;

	pthread_mutex_lock(&qp->control);
	/* RESET and ERR can be reached from any state. */
	if (!(mask & IBV_QP_STATE) ||
	    (attr->qp_state != IBV_QPS_RESET && attr->qp_state != IBV_QPS_ERR))
		look_for_failure(qp);
	mana_fault_log(qp);
	from = mana_qp_state(qp);
	to = mask & IBV_QP_STATE ? attr->qp_state : from;
	err = check_modify(ibv_qp, attr, mask, from, to);
	if (!err)
		err = qp->ops->modify(qp, attr, mask, from, to);
	mana_fault_log(qp);
	if (!err && from == IBV_QPS_RESET)
		qp->incarnation = atomic_fetch_add(&incarnations, 1);
	if (!err && to == IBV_QPS_RESET)
		mana_fault_forget(&qp->fault);
	if (!err) {
		pthread_mutex_lock(&ibv_qp->mutex);
		if (to == IBV_QPS_RESET)
			qp->attributes = (struct ibv_qp_attr){};
		remember(&qp->attributes, attr, mask);
		atomic_store(&qp->state, to);
		pthread_mutex_unlock(&ibv_qp->mutex);
	}
	if (!err && qp->ops->after_modify)
		qp->ops->after_modify(qp);
	pthread_mutex_unlock(&qp->control);
	return mana_result(err);
}

/* Fills every attribute, as verbs allows. The PSNs are those that the connection began with. */
int mana_query_qp(struct ibv_qp *ibv_qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr)
{
	struct mana_qp *qp = to_mana_qp(ibv_qp);

	look_for_failure(qp);
	mana_fault_try_to_log(qp);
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
