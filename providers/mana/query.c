// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The kernel's account of the device, corrected to what works through this provider. */
#include "gdma.h"
#include "mana.h"

/* What later kernels report for the same adapter where Linux 6.12 reports 0 */
#define DEFAULT_MESSAGE_BYTES (16U << 20)

static void correct_device(const struct mana_context *context, struct ibv_device_attr *attr)
{
	if (!attr->sys_image_guid)
		attr->sys_image_guid = attr->node_guid;
	if (attr->sys_image_guid)
		attr->device_cap_flags |= IBV_DEVICE_SYS_IMAGE_GUID;
	attr->max_sge = min_t(int, attr->max_sge, GDMA_MAX_RECV_SGES);
	attr->max_sge_rd = min(attr->max_sge_rd, attr->max_sge);
	attr->max_ah = 0; /* only kernel clients may create one */
	if (context->kind == MANA_DEVICE_ETHERNET) {
		attr->device_cap_flags &= ~IBV_DEVICE_RC_RNR_NAK_GEN;
		attr->device_cap_flags |= IBV_DEVICE_RAW_IP_CSUM;
	}
}

static void add_ethernet_caps(struct ibv_device_attr_ex *attr)
{
	attr->raw_packet_caps |= IBV_RAW_PACKET_CAP_CVLAN_STRIPPING;
	attr->max_wq_type_rq = attr->orig_attr.max_qp;
	attr->tso_caps = (struct ibv_tso_caps){
		.max_tso = MANA_MAX_TSO_BYTES,
		.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
	};
	attr->rss_caps = (struct ibv_rss_caps){
		.supported_qpts = 1 << IBV_QPT_RAW_PACKET,
		.max_rwq_indirection_tables = attr->orig_attr.phys_port_cnt,
		.max_rwq_indirection_table_size = 1 << MANA_MAX_RSS_TABLE_LOG,
		.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_fields_mask = IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 |
				       IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6 |
				       IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP |
				       IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP,
	};
}

int mana_query_device_ex(struct ibv_context *ibv_context,
			 const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct mana_context *context = to_mana_context(ibv_context);
	int err = ibv_cmd_query_device_any(ibv_context, input, attr, attr_size, NULL, NULL);

	if (err)
		return err;
	correct_device(context, &attr->orig_attr);
	if (context->kind == MANA_DEVICE_ETHERNET &&
	    attr_size >= offsetofend(struct ibv_device_attr_ex, raw_packet_caps))
		add_ethernet_caps(attr);
	return 0;
}

int mana_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd = {};
	int err = ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));

	if (!err && !attr->max_msg_sz && attr->gid_tbl_len)
		attr->max_msg_sz = DEFAULT_MESSAGE_BYTES;
	return err;
}

int mana_read_limits(struct mana_context *context)
{
	struct ibv_context *ibv_context = &context->verbs.context;
	struct ibv_device_attr_ex attr;
	struct ibv_device_attr *device = &attr.orig_attr;
	struct ibv_port_attr port = {};
	int err;

	err = mana_query_device_ex(ibv_context, NULL, &attr, sizeof(*device));
	if (err)
		return err;
	if (device->vendor_part_id == MANA_DEVICE_ETHERNET ||
	    device->vendor_part_id == MANA_DEVICE_RNIC)
		context->kind = device->vendor_part_id;

	/* A port whose netdev is away answers no query, but the device must still open. */
	if (mana_query_port(ibv_context, 1, &port) || !port.max_msg_sz)
		port.max_msg_sz = DEFAULT_MESSAGE_BYTES;

	context->limits = (struct mana_limits){
		.requests = device->max_qp_wr,
		.sges = device->max_sge,
		.message_bytes = port.max_msg_sz,
		.reads_out = device->max_qp_init_rd_atom,
		.reads_in = device->max_qp_rd_atom,
		.ports = device->phys_port_cnt,
	};
	return 0;
}
