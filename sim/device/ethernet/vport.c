/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "device/ethernet/vport.h"

#include <inttypes.h>
#include <net/ethernet.h>
#include <stdlib.h>

#include "device/channel.h"
#include "device/ethernet/ethernet.h"

#define FIRST_VPORT_HANDLE 0x100
#define MAX_VPORT_QUEUES 64
#define LINK_MBPS 200000
#define CAPABILITY_EIGHT_PACKET_CQES (1u << 5)
#define REQUEST_HEADER_BYTES 40
#define UNCHANGED UINT32_MAX

bool ethernet_init(struct model *model)
{
	model->vports = calloc(model->port_count, sizeof(*model->vports));
	if (model->vports)
		ethernet_reset(model);
	return model->vports;
}

void ethernet_reset(struct model *model)
{
	for (unsigned int i = 0; i < model->port_count; i++)
		model->vports[i] = (struct vport){ .index = i };
}

struct vport *vport_find(struct model *model, uint64_t handle)
{
	if (handle - FIRST_VPORT_HANDLE < model->port_count)
		return &model->vports[handle - FIRST_VPORT_HANDLE];
	command_refuse(model, "no vport has handle %#" PRIx64, handle);
	return NULL;
}

static uint32_t query_device(struct model *model, const struct command *command)
{
	put_le64(command->response, CAPABILITY_EIGHT_PACKET_CQES);
	put_le16(command->response + 32, model->port_count);
	put_le32(command->response + 36, MAX_VPORT_QUEUES);
	put_le16(command->response + 40, setting(model, SETTING_MAX_MTU) + ETH_HLEN);
	return MODEL_STATUS_OK;
}

static uint32_t query_vport(struct model *model, const struct command *command)
{
	uint32_t index = get_le32(command->request);

	if (index >= model->port_count)
		return command_refuse(model, "there is no vport %u", index);
	put_le32(command->response, MAX_VPORT_QUEUES);
	put_le32(command->response + 4, MAX_VPORT_QUEUES);
	put_le32(command->response + 8, INDIRECTION_ENTRIES);
	memcpy(command->response + 16, model->mac[index], MODEL_MAC_BYTES);
	put_le64(command->response + 24, FIRST_VPORT_HANDLE + index);
	return MODEL_STATUS_OK;
}

static uint32_t query_link(struct model *model, const struct command *command)
{
	if (!vport_find(model, get_le64(command->request)))
		return MODEL_STATUS_INVALID;
	put_le32(command->response, LINK_MBPS);
	put_le32(command->response + 8, LINK_MBPS);
	return MODEL_STATUS_OK;
}

static uint32_t configure_transmit(struct model *model, const struct command *command)
{
	struct vport *vport = vport_find(model, get_le64(command->request));
	uint32_t pd = get_le32(command->request + 8);
	uint32_t doorbell_page = get_le32(command->request + 12);

	if (!vport)
		return MODEL_STATUS_INVALID;
	if (pd != KERNEL_PD && !id_find(&model->short_pds, pd) && !id_find(&model->long_pds, pd))
		return command_refuse(model, "there is no PD %#x", pd);
	if (!doorbell_page_exists(model, doorbell_page))
		return command_refuse(model, "there is no doorbell page %u", doorbell_page);
	vport->pd = pd;
	put_le16(command->response, vport_offset(model, vport));
	command->response[2] = vport_offset(model, vport) <= UINT8_MAX;
	/* Linux takes a new netdev's link to be up. */
	if (!model->link_up)
		channel_announce_link(model);
	return MODEL_STATUS_OK;
}

static bool is_receive_queue(struct model *model, const struct vport *vport, uint64_t handle)
{
	struct object *object = object_find(model, handle, &ethernet_rq_type);

	if (!object)
		return false;
	if (CONTAINER_OF(object, struct ethernet_queue, object)->vport == vport)
		return true;
	command_refuse(model, "RQ %#x is not of vport %u", object->id, vport->index);
	return false;
}

static bool read_table(struct model *model, const struct vport *vport,
		       const struct command *command, uint64_t *table)
{
	size_t entries = get_le16(command->request + 8);
	size_t offset = get_le16(command->request + 10); /* from the start of the message */

	if (entries != INDIRECTION_ENTRIES || offset < REQUEST_HEADER_BYTES ||
	    offset - REQUEST_HEADER_BYTES + entries * sizeof(*table) > command->request_bytes) {
		command_refuse(model, "the message holds no table of %d entries",
			       INDIRECTION_ENTRIES);
		return false;
	}
	for (size_t i = 0; i < entries; i++) {
		table[i] = get_le64(command->request + (offset - REQUEST_HEADER_BYTES) +
				    i * sizeof(*table));
		if (!is_receive_queue(model, vport, table[i]))
			return false;
	}
	return true;
}

static uint32_t configure_receive(struct model *model, const struct command *command)
{
	const uint8_t *request = command->request;
	struct vport *vport = vport_find(model, get_le64(request));

	if (!vport)
		return MODEL_STATUS_INVALID;

	struct steering steering = vport->steering;
	bool is_version_5 = command->version >= 5;

	if (get_le32(request + 12) != UNCHANGED)
		steering.receiving = get_le32(request + 12);
	if (get_le32(request + 16) != UNCHANGED)
		steering.hashing = get_le32(request + 16);
	if (request[20]) {
		steering.default_queue = get_le64(request + 24);
		if (!is_receive_queue(model, vport, steering.default_queue))
			return MODEL_STATUS_INVALID;
	}
	if (request[21])
		memcpy(steering.key, request + 32, RSS_KEY_BYTES);
	if (request[22] && !read_table(model, vport, command, steering.table))
		return MODEL_STATUS_INVALID;
	steering.packets_per_cqe = request[72] ? 4 : 1;
	if (is_version_5 && request[78])
		steering.packets_per_cqe = 8;
	steering.hash_types = is_version_5 ? get_le16(request + 76) : RSS_ALL_TYPES;
	vport->steering = steering;
	return MODEL_STATUS_OK;
}

const struct command_handler vport_commands[] = {
	{ 0x20001, "query Ethernet device", 0, query_device },
	{ 0x20003, "configure vport TX", 16, configure_transmit },
	{ 0x20007, "configure vport RX", 72, configure_receive },
	{ 0x20008, "query vport", 4, query_vport },
	{ 0x2000a, "query link", 8, query_link },
	{ 0 },
};
