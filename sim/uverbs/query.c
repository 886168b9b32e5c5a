// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Starting a context, and what it can ask about its device. */
#include <limits.h>

#include "command.h"
#include "device/bytes.h"
#include "machine.h"

#define MICROSOFT 0x1414
#define PART_ETHERNET 2
#define PART_RNIC 3
#define PAGES_4_KIB_TO_2_MIB 0x3ff000
#define CONTEXT_REPORTS_PD_NUMBERS 1
#define CONTEXT_OFFERS_UD (1u << 30)
#define GID_TABLE_LENGTH 16
#define LINK_UP 5
#define WIDTH_4X 2
#define SPEED_25_GBPS 32

int get_context(struct command *command)
{
	uint32_t vectors = ADAPTER_COMP_VECTORS;
	uint64_t core_support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
	uint64_t features = kernel_has(HAS_PD_NUMBERS) ? CONTEXT_REPORTS_PD_NUMBERS : 0;
	int error = payload_read(command, NULL, 0, 0);

	if (!error)
		error = context_start(command->context);
	if (error)
		return error;
	ATTR_WRITE(command, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, vectors);
	ATTR_WRITE(command, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, core_support);
	if (kernel_has(HAS_UD) && command->device->is_rnic)
		features |= CONTEXT_OFFERS_UD;
	if (features)
		payload_write(command, &features, sizeof(features));
	return 0;
}

int alloc_async_file(struct command *command)
{
	int fd;
	int error = open_event_file(&fd);

	if (error)
		return error;
	if (!command->context->async_events)
		command->context->async_events = event_file_get(file_events(fd));
	attr_set_number(command, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, fd);
	return 0;
}

int query_device(struct command *command)
{
	const struct device *device = command->device;
	const struct limits *limits = &device->limits;
	uint32_t flags = IBV_DEVICE_RC_RNR_NAK_GEN |
			 (kernel_has(HAS_MEM_MGT_EXTENSIONS) ? IBV_DEVICE_MEM_MGT_EXTENSIONS : 0);
	struct ib_uverbs_ex_query_device_resp response = {
		.base = {
			.node_guid = device_guid(device),
			.max_mr_size = UINT64_MAX,
			.page_size_cap = PAGES_4_KIB_TO_2_MIB,
			.max_qp = limits->qps,
			.max_qp_wr = limits->qp_wr,
			.device_cap_flags = flags,
			.max_sge = MIN(limits->send_sge, limits->recv_sge),
			.max_sge_rd = limits->recv_sge,
			.max_cq = limits->cqs,
			.max_cqe = limits->qp_wr,
			.max_mr = limits->mrs,
			.max_pd = limits->pds,
			.max_qp_rd_atom = limits->inbound_reads,
			.max_res_rd_atom = limits->inbound_reads * limits->qps,
			.max_qp_init_rd_atom = limits->outbound_reads,
			.max_ah = INT_MAX,
			.max_pkeys = 1,
			.local_ca_ack_delay = 16,
			.phys_port_cnt = device->ports,
		},
		.response_length = sizeof(response),
		.device_cap_flags_ex = flags,
		.raw_packet_caps = device->is_rnic ? 0 : IBV_RAW_PACKET_CAP_IP_CSUM,
	};

	if (kernel_has(HAS_PART_IDS)) {
		response.base.vendor_id = MICROSOFT;
		response.base.vendor_part_id = device->is_rnic ? PART_RNIC : PART_ETHERNET;
	}
	ATTR_WRITE(command, UVERBS_ATTR_CORE_OUT, response);
	return 0;
}

static uint32_t gid_table_length(const struct device *device, uint64_t port)
{
	return device->is_rnic && (port == 1 || kernel_has(HAS_ETHERNET_DEVICE)) ? GID_TABLE_LENGTH
										 : 0;
}

int query_port(struct command *command)
{
	uint64_t port = attr_number(command, UVERBS_ATTR_QUERY_PORT_PORT_NUM);
	struct ib_uverbs_query_port_resp response = {
		.gid_tbl_len = gid_table_length(command->device, port),
		.pkey_tbl_len = 1,
		.state = IBV_PORT_ACTIVE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_1024,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_25_GBPS,
		.phys_state = LINK_UP,
		.link_layer = IBV_LINK_LAYER_ETHERNET,
	};

	if (!port || port > command->device->ports)
		return EINVAL;
	if (response.gid_tbl_len)
		response.flags = IB_UVERBS_QPF_GRH_REQUIRED;
	if (command->device->is_rnic && kernel_has(HAS_MAX_MSG_SZ))
		response.max_msg_sz = 16 << 20;
	if (command->device->is_rnic && kernel_has(HAS_CM_PORT))
		response.port_cap_flags =
			IBV_PORT_IP_BASED_GIDS | (port == 1 ? IBV_PORT_CM_SUP : 0);
	ATTR_WRITE(command, UVERBS_ATTR_QUERY_PORT_RESP, response);
	return 0;
}

static struct ib_uverbs_gid_entry gid_entry(const struct adapter *adapter, uint32_t index)
{
	struct ib_uverbs_gid_entry entry = { .gid_index = index,
					     .port_num = 1,
					     .gid_type = IB_UVERBS_GID_TYPE_ROCE_V2 };

	memcpy(entry.gid, &adapter->gids[index], sizeof(entry.gid));
	return entry;
}

int query_gid_entry(struct command *command)
{
	uint64_t port = attr_number(command, UVERBS_ATTR_QUERY_GID_ENTRY_PORT);
	uint64_t index = attr_number(command, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
	struct ib_uverbs_gid_entry entry;

	if (attr_number(command, UVERBS_ATTR_QUERY_GID_ENTRY_FLAGS) || !port ||
	    port > command->device->ports || index >= gid_table_length(command->device, port))
		return EINVAL;
	if (port != 1 || index >= ADAPTER_GIDS)
		return ENODATA;
	entry = gid_entry(command->adapter, index);
	ATTR_WRITE(command, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, entry);
	return 0;
}

int query_gid_table(struct command *command)
{
	struct ib_uverbs_gid_entry entries[ADAPTER_GIDS];
	uint64_t count = command->device->is_rnic ? ADAPTER_GIDS : 0;

	if (attr_number(command, UVERBS_ATTR_QUERY_GID_TABLE_FLAGS) ||
	    attr_number(command, UVERBS_ATTR_QUERY_GID_TABLE_ENTRY_SIZE) != sizeof(entries[0]) ||
	    attr_length(command, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES) <
		    count * sizeof(entries[0]))
		return EINVAL;
	for (uint32_t i = 0; i < count; i++)
		entries[i] = gid_entry(command->adapter, i);
	attr_write(command, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, entries,
		   count * sizeof(entries[0]));
	ATTR_WRITE(command, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, count);
	return 0;
}
