// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "query.h"
#include "eth/formats.h"
#include "rdma/srq.h"

/* What later kernels report for the same adapter where Linux 6.12 reports 0 */
#define DEFAULT_MESSAGE_BYTES (16U << 20)

/* A later kernel may report these, but this provider would refuse what they promise. */
#define REFUSED_CAPS                                                                             \
	(IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A | \
	 IBV_DEVICE_MEM_WINDOW_TYPE_2B | IBV_DEVICE_XRC | IBV_DEVICE_SRQ_RESIZE |                \
	 IBV_DEVICE_RESIZE_MAX_WR | IBV_DEVICE_MANAGED_FLOW_STEERING | IBV_DEVICE_UD_IP_CSUM |   \
	 IBV_DEVICE_RC_IP_CSUM)

static void hide_what_is_refused(struct ibv_device_attr *attr)
{
	attr->device_cap_flags &= ~REFUSED_CAPS;
	attr->atomic_cap = IBV_ATOMIC_NONE;
	attr->max_srq = attr->max_srq_wr = attr->max_srq_sge = 0;
	attr->max_mcast_grp = attr->max_mcast_qp_attach = attr->max_total_mcast_qp_attach = 0;
}

static void correct_device(const struct mana_context *context, struct ibv_device_attr *attr)
{
	hide_what_is_refused(attr);
	if (!attr->sys_image_guid)
		attr->sys_image_guid = attr->node_guid;
	if (attr->sys_image_guid)
		attr->device_cap_flags |= IBV_DEVICE_SYS_IMAGE_GUID;
	attr->max_sge = min_t(int, attr->max_sge, GDMA_MAX_RECV_SGES);
	attr->max_sge_rd = min(attr->max_sge_rd, attr->max_sge);
	if (context->has_rdma && atomic_load(&context->offers_srqs)) {
		attr->max_srq = attr->max_qp;
		attr->max_srq_wr = MANA_MAX_SRQ_REQUESTS;
		attr->max_srq_sge = attr->max_sge;
	}
	if (!context->has_rdma) {
		attr->max_ah = 0;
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
		return mana_kernel_result(ibv_context, MANA_QUERY_DEVICE, err);
	correct_device(context, &attr->orig_attr);
	if (attr_size >= offsetofend(struct ibv_device_attr_ex, device_cap_flags_ex))
		attr->device_cap_flags_ex &= ~(uint64_t)REFUSED_CAPS;
	if (!context->has_rdma &&
	    attr_size >= offsetofend(struct ibv_device_attr_ex, raw_packet_caps))
		add_ethernet_caps(attr);
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd = {};
	int err = ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));

	if (!err && !attr->max_msg_sz && attr->gid_tbl_len)
		attr->max_msg_sz = DEFAULT_MESSAGE_BYTES;
	return err;
}

int mana_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	return mana_kernel_result(context, MANA_QUERY_PORT, query_port(context, port, attr));
}

int mana_read_limits(struct mana_context *context)
{
	struct ibv_context *ibv_context = &context->verbs.context;
	struct ibv_device_attr_ex attr;
	struct ibv_device_attr *device = &attr.orig_attr;
	struct ibv_port_attr port = {};
	int err;

	err = ibv_cmd_query_device_any(ibv_context, NULL, &attr, sizeof(attr), NULL, NULL);
	if (err)
		return mana_kernel_result(ibv_context, MANA_QUERY_DEVICE, err);
	/*
	 * RoCE needs GIDs. A port whose netdev is away answers no query, but the device must still
	 * open: the devices that are for Ethernet alone are also those that report its offloads.
	 */
	if (query_port(ibv_context, 1, &port))
		context->has_rdma = !attr.raw_packet_caps;
	else
		context->has_rdma = port.gid_tbl_len;
	correct_device(context, device);

	context->limits = (struct mana_limits){
		.requests = device->max_qp_wr,
		.completions = device->max_cqe,
		.sges = device->max_sge,
		.message_bytes = port.max_msg_sz ? port.max_msg_sz : DEFAULT_MESSAGE_BYTES,
		.ports = device->phys_port_cnt,
	};
	return 0;
}
