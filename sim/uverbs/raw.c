// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Raw Ethernet: send QPs, WQs, indirection tables and RSS QPs. */
#include "command.h"
#include "device/bytes.h"
#include "machine.h"

#define SEND_QUEUE 1
#define RECEIVE_QUEUE 2
#define TABLE_SLOTS 64
#define HASH_KEY_BYTES 40
#define HASH_TOEPLITZ 1
#define REQUEST_HEADER_BYTES 40

struct steering {
	uint64_t port;
	uint16_t slots, table_offset;
	uint32_t receive, hash;
	uint8_t set_default, set_key, set_table, reserved;
	uint64_t default_queue;
	uint8_t key[HASH_KEY_BYTES];
	uint8_t coalesce, reserved_too[7];
	uint64_t table[TABLE_SLOTS];
};

/* Any port of the adapter will do, even one that the verbs device does not have. */
static struct port *find_port(const struct command *command, uint32_t number)
{
	return number && number <= ADAPTER_PORTS ? &command->adapter->ports[number - 1] : NULL;
}

static int claim_port(struct command *command, struct pd *pd, struct port *port)
{
	struct {
		uint64_t port;
		uint32_t pd, doorbell_page;
	} request = { port->handle, pd->number, command->context->doorbell_page };
	int error = EBUSY;

	if (pd->port_users) {
		if (pd->port != port && kernel_has(HAS_PORT_CHECKS))
			return EINVAL;
		pd->port_users++;
		return 0;
	}
	if (!port->owner && !command->adapter->netdev_is_up)
		error = FIRMWARE_ASK(command->adapter, ETHERNET_CONFIG_TX, 1, request,
				     pd->tx_vport_offset);
	if (error)
		return kernel_has(HAS_PORT_CHECKS) ? error : ENODEV;
	port->owner = pd;
	pd->port = port;
	pd->port_users = 1;
	return 0;
}

static void release_port(struct pd *pd)
{
	if (!--pd->port_users)
		pd->port->owner = NULL;
}

static void destroy_queue_pair(struct object *owner, uint32_t type)
{
	struct {
		uint32_t type, reserved;
		uint64_t handle;
	} request = { .type = type, .handle = owner->device_handle };

	if (owner->device_handle)
		FIRMWARE_TELL(owner->context->adapter, ETHERNET_DESTROY_WQ, 1, request);
	owner->device_handle = 0;
}

/* The device makes a work queue and its CQ together, and takes over both regions. */
static int create_queue_pair(struct object *owner, struct port *port, uint32_t type,
			     struct queue *queue, struct cq *cq)
{
	struct adapter *adapter = port->adapter;
	struct {
		uint64_t port;
		uint32_t type, reserved;
		uint64_t queue_region, cq_region;
		uint32_t queue_size, cq_size, moderation, eq_id;
	} request = { .port = port->handle,
		      .type = type,
		      .queue_region = queue->region,
		      .cq_region = cq->queue.region,
		      .queue_size = queue->size,
		      .cq_size = cq->queue.size,
		      .eq_id = adapter->eq_id };
	struct {
		uint32_t queue_id, cq_id;
		uint64_t handle;
	} response;
	int error = FIRMWARE_ASK(adapter, ETHERNET_CREATE_WQ, 1, request, response);

	if (error)
		return error;
	owner->device_handle = response.handle;
	queue->region = cq->queue.region = 0;
	queue->id = response.queue_id;
	cq->queue.id = response.cq_id;
	return event_source_list(&cq->object.events, &adapter->cqs_by_id, response.cq_id);
}

static void release_raw_qp(void *object)
{
	struct qp *qp = object;

	destroy_queue_pair(&qp->object, SEND_QUEUE);
	region_destroy(qp->object.context->adapter, qp->queues[STANDIN_REQUESTER_SQ].region);
	release_port(qp->pd);
}

int create_raw_qp(struct command *command, struct qp *qp, const struct ib_uverbs_qp_cap *cap)
{
	struct queue *queue = &qp->queues[STANDIN_REQUESTER_SQ];
	struct {
		uint64_t address;
		uint32_t size, port;
	} payload;
	struct port *port;
	int error = payload_read(command, &payload, sizeof(payload), sizeof(payload));

	if (error)
		return error;
	port = find_port(command, payload.port);
	if (!port || cap->max_send_wr > command->device->limits.qp_wr ||
	    cap->max_send_sge > ETHERNET_MAX_SEND_SGE)
		return EINVAL;
	error = claim_port(command, qp->pd, port);
	if (error)
		return error;

	qp->object.release = release_raw_qp;
	error = queue_create(&qp->object, queue, payload.address, payload.size);
	if (!error)
		error = create_queue_pair(&qp->object, port, SEND_QUEUE, queue, qp->send_cq);
	if (error)
		return error;
	payload_write(command,
		      (uint32_t[]){ queue->id, qp->send_cq->queue.id, qp->pd->tx_vport_offset, 0 },
		      4 * sizeof(uint32_t));
	return 0;
}

static struct wq *table_entry(const struct qp *qp, size_t slot)
{
	return (struct wq *)qp->table->used[slot & (qp->table->used_count - 1)];
}

static void release_rss_qp(void *object)
{
	struct qp *qp = object;
	struct adapter *adapter = qp->object.context->adapter;
	struct steering stop = { .port = adapter->ports[qp->port - 1].handle,
				 .slots = TABLE_SLOTS,
				 .table_offset =
					 REQUEST_HEADER_BYTES + offsetof(struct steering, table) };

	if (kernel_has(HAS_RSS_STOP))
		FIRMWARE_TELL(adapter, ETHERNET_CONFIG_RX, 2, stop);
	for (size_t i = 0; i < qp->table->used_count; i++)
		destroy_queue_pair(&table_entry(qp, i)->object, RECEIVE_QUEUE);
	if (kernel_has(HAS_PORT_CHECKS)) {
		qp->pd->has_rss_qp = false;
		release_port(qp->pd);
	}
}

static int steer(struct qp *qp, struct port *port, const uint8_t *key, uint32_t key_length)
{
	size_t count = qp->table->used_count;
	struct steering request = {
		.port = port->handle,
		.slots = TABLE_SLOTS,
		.table_offset = REQUEST_HEADER_BYTES + offsetof(struct steering, table),
		.receive = true,
		.hash = count > 1,
		.set_default = true,
		.set_key = true,
		.set_table = true,
		.default_queue = table_entry(qp, count - 1)->object.device_handle,
		.coalesce = true,
	};

	if (key_length > HASH_KEY_BYTES)
		return EINVAL;
	memcpy(request.key, key, key_length);
	for (size_t i = 0; i < HASH_KEY_BYTES && !key_length; i++)
		request.key[i] = 0x9e3779b1u * (i + 1) >> 24; /* the kernel's is random */
	for (size_t i = 0; i < TABLE_SLOTS; i++)
		request.table[i] = table_entry(qp, i)->object.device_handle;
	return FIRMWARE_TELL(port->adapter, ETHERNET_CONFIG_RX, 2, request);
}

int create_rss_qp(struct command *command, struct qp *qp)
{
	struct {
		uint64_t fields;
		uint8_t function, reserved[7];
		uint32_t key_length;
		uint8_t key[HASH_KEY_BYTES];
		uint32_t port;
	} payload;
	struct {
		uint64_t count;
		struct {
			uint32_t cq_id, wq_id;
		} entries[TABLE_SLOTS];
	} response = { .count = qp->table->used_count };
	struct port *port;
	int error = payload_read(command, &payload, sizeof(payload), sizeof(payload));

	if (error)
		return error;
	port = find_port(command, payload.port);
	if (!port || response.count > TABLE_SLOTS || payload.function != HASH_TOEPLITZ)
		return EINVAL;
	if (kernel_has(HAS_PORT_CHECKS)) {
		if (port->owner != qp->pd)
			return EINVAL;
		if (qp->pd->has_rss_qp)
			return EBUSY;
		qp->pd->has_rss_qp = true;
		qp->pd->port_users++;
	}

	qp->port = payload.port;
	qp->object.release = release_rss_qp;
	for (size_t i = 0; i < response.count && !error; i++) {
		struct wq *wq = table_entry(qp, i);

		error = create_queue_pair(&wq->object, port, RECEIVE_QUEUE, &wq->queue, wq->cq);
		response.entries[i].cq_id = wq->cq->queue.id;
		response.entries[i].wq_id = wq->queue.id;
	}
	if (!error)
		error = steer(qp, port, payload.key, payload.key_length);
	if (!error)
		payload_write(command, &response, sizeof(response));
	for (size_t i = 0; i < response.count && error; i++)
		event_source_unlist(&table_entry(qp, i)->cq->object.events);
	return error;
}

static void release_wq(void *object)
{
	struct wq *wq = object;

	region_destroy(wq->object.context->adapter, wq->queue.region);
}

int create_wq(struct command *command)
{
	struct pd *pd = attr_object(command, UVERBS_ATTR_CREATE_WQ_PD_HANDLE, OBJECT_PD);
	struct cq *cq = attr_object(command, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE, OBJECT_CQ);
	uint32_t max_wr = attr_number(command, UVERBS_ATTR_CREATE_WQ_MAX_WR);
	uint32_t max_sge = attr_number(command, UVERBS_ATTR_CREATE_WQ_MAX_SGE);
	uint32_t number = 0;
	struct {
		uint64_t address;
		uint32_t size, reserved;
	} payload;
	struct wq *wq;
	int error;

	if (!pd || !cq || attr_number(command, UVERBS_ATTR_CREATE_WQ_TYPE) != IBV_WQT_RQ)
		return EINVAL;
	error = payload_read(command, &payload, sizeof(payload), sizeof(payload));
	if (error)
		return error;

	wq = command_create(command, OBJECT_WQ, sizeof(*wq), release_wq);
	wq->cq = cq;
	uobject_use(&wq->object, pd);
	uobject_use(&wq->object, cq);
	attr_set_number(command, UVERBS_ATTR_CREATE_WQ_HANDLE, wq->object.handle);
	ATTR_WRITE(command, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, max_wr);
	ATTR_WRITE(command, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, max_sge);
	ATTR_WRITE(command, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, number);
	return queue_create(&wq->object, &wq->queue, payload.address, payload.size);
}

int create_table(struct command *command)
{
	struct {
		uint32_t mask, log_size;
		uint32_t handles[1 << IB_USER_VERBS_MAX_LOG_IND_TBL_SIZE];
	} request;
	struct ib_uverbs_ex_create_rwq_ind_table_resp response = { .response_length =
									   sizeof(response) };
	struct object *table;

	ATTR_READ(command, UVERBS_ATTR_CORE_IN, request);
	if (request.mask)
		return EOPNOTSUPP;
	if (request.log_size > IB_USER_VERBS_MAX_LOG_IND_TBL_SIZE)
		return EINVAL;

	table = command_create(command, OBJECT_TABLE, sizeof(*table), NULL);
	for (uint32_t i = 0; i < 1u << request.log_size; i++) {
		struct wq *wq = uobject_find(command->context, OBJECT_WQ, request.handles[i]);

		if (!wq)
			return EINVAL;
		uobject_use(table, wq);
	}
	response.ind_tbl_handle = table->handle;
	ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, response);
	return 0;
}
