// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* RC, UC and UD QPs. */
#include <assert.h>

#include "command.h"
#include "device/bytes.h"
#include "machine.h"
#include "neighbour.h"

#define RC_HAS_NO_MM_QUEUE 2
#define RING_UNIT_BYTES 4096
#define ROCE_UDP_PORT 4791
#define DEFAULT_HOP_LIMIT 64
#define PSN_MASK 0xffffff

/* The queues in the order of the uverbs payload, and in that of the firmware's command. */
struct layout {
	enum firmware_code code;
	uint64_t flags;
	unsigned int user_queues, firmware_queues, spare_words;
	enum standin_queue_kind user[4], firmware[STANDIN_QUEUE_KINDS];
	size_t payload_size;
};

static const struct layout rc_layout = {
	.code = RNIC_CREATE_RC_QP,
	.flags = RC_HAS_NO_MM_QUEUE,
	.user_queues = 4,
	.firmware_queues = 5,
	.spare_words = 2,
	.user = { STANDIN_REQUESTER_SQ, STANDIN_RESPONDER_SQ, STANDIN_REQUESTER_RQ,
		  STANDIN_RESPONDER_RQ },
	.firmware = { STANDIN_REQUESTER_SQ, STANDIN_RESPONDER_SQ, STANDIN_MM_QUEUE,
		      STANDIN_REQUESTER_RQ, STANDIN_RESPONDER_RQ },
	.payload_size = 48,
};

static const struct layout uc_layout = {
	.code = RNIC_CREATE_UC_QP,
	.user_queues = 3,
	.firmware_queues = 3,
	.user = { STANDIN_REQUESTER_SQ, STANDIN_RESPONDER_RQ, STANDIN_MM_QUEUE },
	.firmware = { STANDIN_REQUESTER_SQ, STANDIN_RESPONDER_RQ, STANDIN_MM_QUEUE },
	.payload_size = 40,
};

static const struct layout ud_layout = {
	.code = RNIC_CREATE_UD_QP,
	.user_queues = 2,
	.firmware_queues = 2,
	.user = { STANDIN_REQUESTER_SQ, STANDIN_RESPONDER_RQ },
	.firmware = { STANDIN_REQUESTER_SQ, STANDIN_RESPONDER_RQ },
	.payload_size = 32,
};

static void release_rnic_qp(void *object)
{
	struct qp *qp = object;
	struct adapter *adapter = qp->object.context->adapter;
	uint64_t destroy[] = { adapter->rnic_handle, qp->object.device_handle };

	if (qp->object.device_handle)
		FIRMWARE_TELL(adapter,
			      qp->type == IBV_QPT_UD ? RNIC_DESTROY_UD_QP : RNIC_DESTROY_QP, 1,
			      destroy);
	for (int i = 0; i < STANDIN_QUEUE_KINDS; i++)
		region_destroy(adapter, qp->queues[i].region);
}

/* The payload is the addresses, then the sizes, and for UC a mask that must be 0. */
static int create_queues(struct command *command, struct qp *qp, const struct layout *layout)
{
	uint8_t payload[48] = { 0 };
	const uint8_t *sizes = payload + 8 * layout->user_queues;
	int error = payload_read(command, payload, layout->payload_size, layout->payload_size);

	if (!error && qp->type == IBV_QPT_UC && get_le32(sizes + 4 * layout->user_queues))
		return EOPNOTSUPP;
	for (unsigned int i = 0; i < layout->user_queues && !error; i++)
		error = queue_create(&qp->object, &qp->queues[layout->user[i]],
				     get_le64(payload + 8 * i), get_le32(sizes + 4 * i));
	return error;
}

/* The kernel passes an Ethernet CQ on, with all ones for the handle that it lacks. */
static uint64_t cq_handle(const struct cq *cq)
{
	return cq->object.device_handle ?: UINT64_MAX;
}

static int create_in_firmware(struct command *command, struct qp *qp, const struct layout *layout,
			      const struct ib_uverbs_qp_cap *cap)
{
	uint64_t request[15] = { command->adapter->rnic_handle, qp->pd->object.device_handle,
				 cq_handle(qp->send_cq), cq_handle(qp->recv_cq) };
	const uint32_t limits[] = { command->context->doorbell_page, cap->max_send_wr,
				    cap->max_recv_wr, cap->max_send_sge, cap->max_recv_sge };
	uint32_t tail[6] = { 0 };
	struct {
		uint64_t handle;
		uint32_t ids[STANDIN_QUEUE_KINDS + 1];
	} response;
	size_t words = 4;
	int error;

	for (unsigned int i = 0; i < layout->firmware_queues; i++)
		request[words++] = qp->queues[layout->firmware[i]].region;
	words += layout->spare_words;
	if (qp->type == IBV_QPT_UD) {
		tail[0] = IBV_QPT_UD;
		memcpy(tail + 1, limits, sizeof(limits));
	} else {
		request[words++] = layout->flags;
		memcpy(tail, limits, sizeof(limits));
	}
	memcpy(request + words, tail, sizeof(tail));
	error = firmware_call(command->adapter, layout->code, 1, request,
			      words * sizeof(request[0]) + sizeof(tail), &response,
			      sizeof(response));
	if (error)
		return error;

	qp->object.device_handle = response.handle;
	for (unsigned int i = 0; i < layout->firmware_queues; i++) {
		qp->queues[layout->firmware[i]].id = response.ids[i];
		qp->queues[layout->firmware[i]].region = 0;
	}
	return 0;
}

static int create_as(struct command *command, struct qp *qp, const struct layout *layout,
		     const struct ib_uverbs_qp_cap *cap)
{
	uint32_t ids[4] = { 0 };
	int error;

	qp->object.release = release_rnic_qp;
	error = create_queues(command, qp, layout);
	if (!error)
		error = create_in_firmware(command, qp, layout, cap);
	if (error)
		return error;

	qp->number = qp->queues[STANDIN_RESPONDER_RQ].id;
	for (unsigned int i = 0; i < layout->user_queues; i++)
		ids[i] = qp->queues[layout->user[i]].id;
	payload_write(command, ids, sizeof(ids));
	return event_source_list(&qp->object.events, &command->adapter->qps_by_number, qp->number);
}

int create_rnic_qp(struct command *command, struct qp *qp, const struct ib_uverbs_qp_cap *cap)
{
	return create_as(command, qp, qp->type == IBV_QPT_RC ? &rc_layout : &uc_layout, cap);
}

static bool is_rnic_cq(const struct cq *cq)
{
	return cq && cq->object.device_handle;
}

static bool is_ring(uint64_t address, uint32_t size)
{
	return size >= RING_UNIT_BYTES && !(size & (size - 1)) && !(address % RING_UNIT_BYTES);
}

/* The checks of the patch in kernel/, in its order. */
int create_ud_qp(struct command *command, struct qp *qp, const struct ib_uverbs_qp_cap *cap)
{
	uint64_t flags = attr_number(command, UVERBS_ATTR_CREATE_QP_FLAGS);
	struct {
		uint64_t addresses[2];
		uint32_t sizes[2], mask, reserved;
	} payload;
	int error;

	if (!command->device->is_rnic || flags & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL ||
	    attr_present(command, UVERBS_ATTR_CREATE_QP_SOURCE_QPN))
		return EOPNOTSUPP;
	if (!is_rnic_cq(qp->send_cq) || !is_rnic_cq(qp->recv_cq))
		return EINVAL;
	error = payload_read(command, &payload, sizeof(payload), sizeof(payload));
	if (error)
		return error;
	if (payload.mask || payload.reserved)
		return EOPNOTSUPP;
	for (size_t i = 0; i < COUNT_OF(payload.sizes); i++)
		if (!is_ring(payload.addresses[i], payload.sizes[i]))
			return EINVAL;
	return create_as(command, qp, &ud_layout, cap);
}

struct path {
	uint8_t source[16], destination[16];
	uint8_t source_mac[MODEL_MAC_BYTES], destination_mac[MODEL_MAC_BYTES];
	uint8_t source_family, destination_family, hop_limit, dscp;
	uint16_t source_port, destination_port;
	uint32_t flow_label;
};

struct state_request {
	uint64_t rnic, qp, mask;
	uint32_t state, path_mtu, rq_psn, sq_psn, destination_qp, max_dest_rd_atomic;
	uint32_t retry_count, rnr_retry, min_rnr_timer, rate_limit;
	struct path path;
	/* The short form ends here. */
	uint64_t reserved;
	uint32_t qkey, access;
	uint8_t timeout, max_rd_atomic, reserved_too[6];
};
static_assert(sizeof(struct state_request) == 144, "as mana_rnic_set_qp_state_req in Linux");

static int resolve_path(const struct qp *qp, const struct ib_uverbs_modify_qp *attr,
			struct path *path)
{
	const struct adapter *adapter = qp->object.context->adapter;
	const struct ib_uverbs_qp_dest *route = &attr->dest;
	const union ibv_gid *source;
	union ibv_gid destination;
	const uint8_t *mac;

	memcpy(&destination, route->dgid, sizeof(destination));
	if (!route->is_global || route->port_num != 1 || qp->port != route->port_num)
		return EINVAL;
	if (route->sgid_index >= ADAPTER_GIDS)
		return ENODATA;
	source = &adapter->gids[route->sgid_index];
	if (gid_is_ipv4(source) != gid_is_ipv4(&destination))
		return EINVAL;
	mac = neighbour_mac(&destination);
	if (!mac)
		return ETIMEDOUT;

	copy_reversed(path->source, source->raw, sizeof(path->source));
	copy_reversed(path->destination, destination.raw, sizeof(path->destination));
	copy_reversed(path->source_mac, adapter->ports[0].mac, MODEL_MAC_BYTES);
	copy_reversed(path->destination_mac, mac, MODEL_MAC_BYTES);
	path->source_family = path->destination_family = firmware_address_family(source);
	path->hop_limit = DEFAULT_HOP_LIMIT;
	path->dscp = route->traffic_class >> 2;
	path->source_port = 0xc000 | ((qp->number ^ attr->dest_qp_num) & 0x3fff);
	path->destination_port = ROCE_UDP_PORT;
	path->flow_label = kernel_has(HAS_LONG_MODIFY) ? route->flow_label : 0;
	return 0;
}

/* The core passes on only the attributes that the mask names. */
#define IF_MASKED(flag, value) (attr->attr_mask & IBV_QP_##flag ? (value) : 0)

int modify_qp(struct command *command)
{
	struct ib_uverbs_ex_modify_qp extended;
	const struct ib_uverbs_modify_qp *attr = &extended.base;
	struct ib_uverbs_ex_modify_qp_resp response = { .response_length = sizeof(response) };
	bool is_long = kernel_has(HAS_LONG_MODIFY);
	struct state_request request;
	struct qp *qp;
	int error;

	ATTR_READ(command, UVERBS_ATTR_CORE_IN, extended);
	qp = uobject_find(command->context, OBJECT_QP, attr->qp_handle);
	if (!qp || attr->attr_mask & IBV_QP_ALT_PATH ||
	    IF_MASKED(STATE, attr->qp_state > IBV_QPS_ERR) ||
	    IF_MASKED(CUR_STATE, attr->cur_qp_state > IBV_QPS_ERR) ||
	    IF_MASKED(PORT, !attr->port_num || attr->port_num > command->device->ports))
		return EINVAL;
	if (qp->type == IBV_QPT_RAW_PACKET)
		return EOPNOTSUPP;

	request = (struct state_request){
		.rnic = command->adapter->rnic_handle,
		.qp = qp->object.device_handle,
		.mask = attr->attr_mask,
		.state = IF_MASKED(STATE, attr->qp_state),
		.path_mtu = IF_MASKED(PATH_MTU, attr->path_mtu),
		.rq_psn = IF_MASKED(RQ_PSN, attr->rq_psn & PSN_MASK),
		.sq_psn = IF_MASKED(SQ_PSN, attr->sq_psn & PSN_MASK),
		.destination_qp = IF_MASKED(DEST_QPN, attr->dest_qp_num),
		.max_dest_rd_atomic = IF_MASKED(MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic),
		.retry_count = IF_MASKED(RETRY_CNT, attr->retry_cnt),
		.rnr_retry = IF_MASKED(RNR_RETRY, attr->rnr_retry),
		.min_rnr_timer = IF_MASKED(MIN_RNR_TIMER, attr->min_rnr_timer),
		.rate_limit = is_long ? IF_MASKED(RATE_LIMIT, extended.rate_limit) : 0,
		.qkey = IF_MASKED(QKEY, attr->qkey),
		.access = IF_MASKED(ACCESS_FLAGS, attr->qp_access_flags),
		.timeout = IF_MASKED(TIMEOUT, attr->timeout),
		.max_rd_atomic = IF_MASKED(MAX_QP_RD_ATOMIC, attr->max_rd_atomic),
	};
	error = IF_MASKED(AV, resolve_path(qp, attr, &request.path));
	if (error)
		return error;

	error = firmware_call(command->adapter, RNIC_SET_QP_STATE, is_long ? 3 : 1, &request,
			      is_long ? sizeof(request) : offsetof(struct state_request, reserved),
			      NULL, 0);
	if (error)
		return error;
	if (attr->attr_mask & IBV_QP_PORT)
		qp->port = attr->port_num;
	ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, response);
	return 0;
}
