// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Completion channels and queues. */
#include "command.h"
#include "machine.h"

#define PAYLOAD_RNIC_CQ 1u

int create_channel(struct command *command)
{
	int fd;
	int error = open_event_file(&fd);

	if (!error)
		ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, fd);
	return error;
}

static void release_cq(void *object)
{
	struct cq *cq = object;
	struct adapter *adapter = cq->object.context->adapter;
	uint64_t destroy[] = { adapter->rnic_handle, cq->object.device_handle };

	if (cq->object.device_handle)
		FIRMWARE_TELL(adapter, RNIC_DESTROY_CQ, 1, destroy);
	region_destroy(adapter, cq->queue.region);
}

static int create_rnic_cq(struct command *command, struct cq *cq)
{
	struct adapter *adapter = command->adapter;
	struct {
		uint64_t rnic, region;
		uint32_t eq_id, doorbell_page;
	} request = { adapter->rnic_handle, cq->queue.region, adapter->eq_id,
		      command->context->doorbell_page };
	struct {
		uint64_t handle;
		uint32_t id, reserved;
	} response;
	int error;

	if (!command->device->is_rnic)
		return EINVAL;
	error = FIRMWARE_ASK(adapter, RNIC_CREATE_CQ, 1, request, response);
	if (error)
		return error;
	cq->object.device_handle = response.handle;
	cq->queue.region = 0;
	cq->queue.id = response.id;
	return event_source_list(&cq->object.events, &adapter->cqs_by_id, response.id);
}

int create_cq(struct command *command)
{
	uint32_t entries = attr_number(command, UVERBS_ATTR_CREATE_CQ_CQE);
	uint32_t entries_reported = 0; /* mana_ib never fills it in */
	struct event_file *channel = NULL;
	struct {
		uint64_t address;
		uint16_t flags, reserved[3];
	} payload;
	bool is_rnic;
	struct cq *cq;
	int error;

	if (attr_present(command, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL)) {
		channel =
			file_events((int)attr_number(command, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL));
		if (!channel)
			return EBADF;
	}
	if (attr_number(command, UVERBS_ATTR_CREATE_CQ_COMP_VECTOR) >= ADAPTER_COMP_VECTORS)
		return EINVAL;
	error = payload_read(command, &payload, sizeof(payload), sizeof(payload.address));
	if (error)
		return error;
	if (kernel_has(HAS_STRICT_REQUESTS) && payload.flags & ~PAYLOAD_RNIC_CQ)
		return EOPNOTSUPP;

	is_rnic = kernel_has(HAS_CQ_KIND_BY_DEVICE) ? command->device->is_rnic
						    : payload.flags & PAYLOAD_RNIC_CQ;
	if ((!is_rnic && entries > command->device->limits.qp_wr) ||
	    (kernel_has(HAS_CQ_SIZE_CHECK) && entries > UINT32_MAX / MODEL_CQE_BYTES))
		return EINVAL;

	cq = command_create(command, OBJECT_CQ, sizeof(*cq), release_cq);
	cq->object.events.user_handle = attr_number(command, UVERBS_ATTR_CREATE_CQ_USER_HANDLE);
	cq->object.events.file = event_file_get(channel);
	error = queue_create(&cq->object, &cq->queue, payload.address, entries * MODEL_CQE_BYTES);
	if (!error && is_rnic)
		error = create_rnic_cq(command, cq);
	if (error)
		return error;

	attr_set_number(command, UVERBS_ATTR_CREATE_CQ_HANDLE, cq->object.handle);
	ATTR_WRITE(command, UVERBS_ATTR_CREATE_CQ_RESP_CQE, entries_reported);
	payload_write(command, (uint32_t[]){ cq->queue.id, 0 }, 2 * sizeof(uint32_t));
	return 0;
}
