// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A QP's states, and the command that changes them and its attributes. */
#include "device/rnic/completion.h"
#include "device/rnic/requester.h"
#include "device/rnic/responder.h"

/* The mask is that of the verbs. */
enum attribute {
	SET_STATE = 1 << 0,
	SET_ACCESS = 1 << 3,
	SET_QKEY = 1 << 6,
	SET_PATH = 1 << 7,
	SET_MTU = 1 << 8,
	SET_TIMEOUT = 1 << 9,
	SET_RETRIES = 1 << 10,
	SET_RNR_RETRIES = 1 << 11,
	SET_RECEIVE_PSN = 1 << 12,
	SET_READS_OUT = 1 << 13,
	SET_RNR_TIMER = 1 << 15,
	SET_SEND_PSN = 1 << 16,
	SET_READS_IN = 1 << 17,
	SET_DESTINATION = 1 << 20,
};

enum request_offset {
	MASK_AT = 16,
	STATE_AT = 24,
	MTU_AT = 28,
	RECEIVE_PSN_AT = 32,
	SEND_PSN_AT = 36,
	DESTINATION_AT = 40,
	READS_IN_AT = 44,
	RETRIES_AT = 48,
	RNR_RETRIES_AT = 52,
	RNR_TIMER_AT = 56,
	PATH_AT = 64,
	QKEY_AT = 128,
	ACCESS_AT = 132,
	TIMEOUT_AT = 136,
	READS_OUT_AT = 137,
};

/* Linux 6.12 and 6.17 send the whole mask, but none of the fields from the Q_Key on. */
#define FULL_REQUEST_VERSION 3
#define LATER_ATTRIBUTES (SET_QKEY | SET_ACCESS | SET_TIMEOUT | SET_READS_OUT)

#define VERBS_REMOTE_WRITE 1
#define VERBS_REMOTE_READ 2
#define ADDRESS_IPV6 2
#define GSI_QKEY 0x80010000

/*
 * What holds until the driver says otherwise, which Linux 6.12 and 6.17 never do for the last four.
 * rdma_cm works on 6.17 all the same, so the GSI QP must have the Q_Key that InfiniBand gives it.
 */
static const struct qp_attributes initial_attributes = {
	.mtu = 256,
	.qkey = GSI_QKEY,
	.remote_access = ACCESS_REMOTE_READ | ACCESS_REMOTE_WRITE,
	.timeout = 16,
	.max_reads_out = 1,
};

void qp_stop(struct model *model, struct qp *qp)
{
	task_cancel(model, &qp->send_task);
	task_cancel(model, &qp->reply_task);
	timer_stop(model, &qp->retry_timer);
}

void qp_reset(struct model *model, struct qp *qp)
{
	qp_stop(model, qp);
	qp->state = QP_RESET;
	qp->driver_stopped = false;
	qp->attributes = initial_attributes;
	qp->requester = (struct requester){ 0 };
	qp->responder = (struct responder){ 0 };
	requester_start(qp, 0);
	for (enum queue_role role = 0; role < QUEUE_ROLES; role++) {
		qp->queues[role].wq.producer = 0;
		qp->queues[role].wq.released = 0;
		qp->queues[role].wqes = 0;
	}
}

static const char *state_name(enum qp_state state)
{
	static const char *const names[] = { [QP_RESET] = "RESET",
					     [QP_INIT] = "INIT",
					     [QP_RTR] = "RTR",
					     [QP_RTS] = "RTS",
					     [QP_ERROR] = "ERR" };

	return names[state];
}

bool qp_takes_doorbell(struct model *model, const struct qp *qp, const struct wq *wq)
{
	enum qp_state earliest = wq == &qp->queues[RESPONDER_RQ].wq ? QP_INIT : QP_RTS;

	/* A driver cannot know at once that the device has stopped a QP. */
	if (qp->state < earliest || qp->driver_stopped)
		violation(model, "doorbell-state", "QP %u: %s %u was rung in state %s",
			  qp->object.id, wq_kind(wq), wq->id, state_name(qp->state));
	return qp->state >= earliest && qp->state != QP_ERROR;
}

static bool is_legal(const struct qp *qp, enum qp_state next, uint32_t mask)
{
	uint32_t needed = 0;

	if (next == QP_RESET || next == QP_ERROR || (next == qp->state && next != QP_RTR))
		return true;
	if (next == QP_RTR && qp->transport != ROCE_UD)
		needed = SET_PATH | SET_MTU | SET_DESTINATION | SET_RECEIVE_PSN;
	else if (next == QP_RTS)
		needed = SET_SEND_PSN;
	return next == qp->state + 1 && (mask & needed) == needed;
}

static bool is_in_range(const struct model *model, const uint8_t *request, uint32_t mask)
{
	uint32_t reads = setting(model, SETTING_MAX_READS);
	const struct {
		enum attribute attribute;
		uint32_t value;
		uint32_t most;
	} fields[] = {
		{ SET_MTU, get_le32(request + MTU_AT) - 1, 4 },
		{ SET_READS_IN, get_le32(request + READS_IN_AT), reads },
		{ SET_READS_OUT, request[READS_OUT_AT], reads },
		{ SET_RETRIES, get_le32(request + RETRIES_AT), 7 },
		{ SET_RNR_RETRIES, get_le32(request + RNR_RETRIES_AT), 7 },
		{ SET_RNR_TIMER, get_le32(request + RNR_TIMER_AT), 31 },
		{ SET_TIMEOUT, request[TIMEOUT_AT], 31 },
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if ((mask & fields[i].attribute) && fields[i].value > fields[i].most)
			return false;
	return true;
}

static void read_path(struct roce_path *path, const uint8_t *from)
{
	copy_reversed(path->source_gid, from, ROCE_GID_BYTES);
	copy_reversed(path->destination_gid, from + 16, ROCE_GID_BYTES);
	copy_reversed(path->source_mac, from + 32, ROCE_MAC_BYTES);
	copy_reversed(path->destination_mac, from + 38, ROCE_MAC_BYTES);
	path->ipv6 = from[44] == ADDRESS_IPV6;
	path->hop_limit = from[46];
	path->dscp = from[47];
	path->source_port = get_le16(from + 48);
	path->flow_label = get_le32(from + 52);
}

static void set_attributes(struct qp_attributes *attributes, const uint8_t *request, uint32_t mask)
{
	uint32_t access = get_le32(request + ACCESS_AT);

	if (mask & SET_ACCESS)
		attributes->remote_access =
			(bit(access, VERBS_REMOTE_READ) ? ACCESS_REMOTE_READ : 0) |
			(bit(access, VERBS_REMOTE_WRITE) ? ACCESS_REMOTE_WRITE : 0);
	if (mask & SET_QKEY)
		attributes->qkey = get_le32(request + QKEY_AT);
	if (mask & SET_PATH)
		read_path(&attributes->path, request + PATH_AT);
	if (mask & SET_MTU)
		attributes->mtu = 128U << request[MTU_AT];
	if (mask & SET_TIMEOUT)
		attributes->timeout = request[TIMEOUT_AT];
	if (mask & SET_RETRIES)
		attributes->retries = request[RETRIES_AT];
	if (mask & SET_RNR_RETRIES)
		attributes->rnr_retries = request[RNR_RETRIES_AT];
	if (mask & SET_READS_OUT)
		attributes->max_reads_out = MAX(request[READS_OUT_AT], 1);
	if (mask & SET_RNR_TIMER)
		attributes->rnr_timer = request[RNR_TIMER_AT];
	if (mask & SET_READS_IN)
		attributes->max_reads_in = request[READS_IN_AT];
	if (mask & SET_DESTINATION)
		attributes->destination_qp = get_le32(request + DESTINATION_AT) & PSN_MASK;
}

/* Whatever the firmware lets through, the model cannot renumber requests that it has taken. */
static bool can_follow(const struct qp *qp, uint32_t next, uint32_t mask)
{
	const struct requester *requester = &qp->requester;

	if (next == QP_RESET || next == QP_ERROR)
		return true;
	return next <= QP_RTS && (requester->oldest.position == requester->posted.position ||
				  !(mask & (SET_SEND_PSN | SET_MTU)));
}

uint32_t qp_modify(struct model *model, const struct command *command)
{
	const uint8_t *request = command->request;
	uint32_t mask = get_le32(request + MASK_AT);
	struct qp *qp = qp_named_by(model, command);
	uint32_t next;

	if (!qp)
		return MODEL_STATUS_INVALID;
	next = mask & SET_STATE ? get_le32(request + STATE_AT) : qp->state;
	if (command->version < FULL_REQUEST_VERSION)
		mask &= ~LATER_ATTRIBUTES;

	/* These come from the application unchecked, so they are no fault of the driver's. */
	if (!can_follow(qp, next, mask) || !is_in_range(model, request, mask) ||
	    (setting(model, SETTING_ILLEGAL_MODIFY) == MODIFY_REFUSED && !is_legal(qp, next, mask)))
		return MODEL_STATUS_INVALID;

	if (next != QP_RTR && next != QP_RTS)
		reply_last_ack(model, qp);
	if (next == QP_RESET) {
		qp_reset(model, qp);
	} else if (next == QP_ERROR) {
		if (mask & SET_STATE)
			fail_by_driver(model, qp);
	} else {
		set_attributes(&qp->attributes, request, mask);
		if (mask & SET_RECEIVE_PSN)
			responder_start(qp, get_le32(request + RECEIVE_PSN_AT) & PSN_MASK);
		if (mask & SET_SEND_PSN)
			requester_start(qp, get_le32(request + SEND_PSN_AT) & PSN_MASK);
		if (next < qp->state)
			qp_stop(model, qp);
		qp->state = next;
		qp->driver_stopped = false;
	}
	return MODEL_STATUS_OK;
}
