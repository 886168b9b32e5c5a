// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "endpoint.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_PSN 0x1234
#define DEFAULT_READS 4
#define RETRY_FOREVER 7
#define RNR_TIMER_1_MS 14
#define TIMEOUT_4_MS 10
#define TIMEOUT_1_S 18
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

static bool has(const struct endpoint *endpoint, enum feature feature)
{
	return endpoint->spec.features & feature;
}

static uint32_t or_default(uint32_t value, uint32_t fallback)
{
	return value ? value : fallback;
}

static uint32_t smaller(uint32_t a, uint32_t b)
{
	return a < b ? a : b;
}

static struct spec with_defaults(struct spec spec)
{
	spec.sends = spec.features & NO_SENDS ? 0 : or_default(spec.sends, DEFAULT_DEPTH);
	spec.receives = spec.features & NO_RECEIVES ? 0 : or_default(spec.receives, DEFAULT_DEPTH);
	spec.sges = or_default(spec.sges, 1);
	/* Twice the queues, as a provider may grant more than was asked. */
	spec.cqe = or_default(spec.cqe,
			      smaller(2 * (spec.sends + spec.receives), adapter.device.max_cqe));
	spec.bytes = or_default(spec.bytes, DEFAULT_BYTES);
	spec.psn = or_default(spec.psn, DEFAULT_PSN);
	spec.mtu = or_default(spec.mtu, adapter.port.active_mtu);
	spec.reads =
		smaller(or_default(spec.reads, DEFAULT_READS),
			smaller(adapter.device.max_qp_rd_atom, adapter.device.max_qp_init_rd_atom));
	return spec;
}

static int release_td(void *td)
{
	return ibv_dealloc_td(td);
}

static struct ibv_pd *create_thread_domain(void)
{
	struct ibv_td_init_attr td_attr = {};
	struct ibv_parent_domain_init_attr attr = { .pd = adapter.pd };
	struct ibv_pd *parent;

	attr.td = offered(ibv_alloc_td, adapter.context, &td_attr);
	defer(release_td, attr.td);
	parent = offered(ibv_alloc_parent_domain, adapter.context, &attr);
	defer(release_pd, parent);
	return parent;
}

static void create_cq(struct endpoint *endpoint, enum side side)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = endpoint->spec.cqe,
		.cq_context = &endpoint->events[side],
		.channel = endpoint->channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM,
	};

	if (has(endpoint, USE_THREAD_DOMAIN)) {
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD;
		attr.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
		attr.parent_domain = endpoint->pd;
	}
	if (has(endpoint, USE_CQ_EX)) {
		endpoint->cq_ex[side] = offered(ibv_create_cq_ex, adapter.context, &attr);
		endpoint->cq[side] = ibv_cq_ex_to_cq(endpoint->cq_ex[side]);
	} else {
		endpoint->cq[side] = created(ibv_create_cq(adapter.context, (int)attr.cqe,
							   attr.cq_context, attr.channel, 0));
	}
	defer(release_cq, endpoint->cq[side]);
}

static void create_cqs(struct endpoint *endpoint)
{
	endpoint->channel = created(ibv_create_comp_channel(adapter.context));
	defer(release_channel, endpoint->channel);
	create_cq(endpoint, SEND_SIDE);
	if (has(endpoint, ONE_CQ)) {
		endpoint->cq[RECV_SIDE] = endpoint->cq[SEND_SIDE];
		endpoint->cq_ex[RECV_SIDE] = endpoint->cq_ex[SEND_SIDE];
	} else {
		create_cq(endpoint, RECV_SIDE);
	}
}

struct ibv_qp_init_attr_ex qp_init_attr(const struct endpoint *endpoint)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = endpoint->cq[SEND_SIDE],
		.recv_cq = endpoint->cq[RECV_SIDE],
		.cap = { .max_send_wr = endpoint->spec.sends,
			 .max_recv_wr = endpoint->spec.receives,
			 .max_send_sge = endpoint->spec.sges,
			 .max_recv_sge = endpoint->spec.sges,
			 .max_inline_data = endpoint->spec.inline_bytes },
		.qp_type = has(endpoint, USE_UC) ? IBV_QPT_UC : IBV_QPT_RC,
		.sq_sig_all = has(endpoint, SIGNAL_ALL),
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = endpoint->pd,
	};

	if (has(endpoint, USE_WR_API)) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |
				      IBV_QP_EX_WITH_RDMA_WRITE |
				      IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
		if (!has(endpoint, USE_UC))
			attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	}
	return attr;
}

static int release_endpoint_qp(void *object)
{
	struct endpoint *endpoint = object;
	struct ibv_qp *qp = endpoint->qp;

	endpoint->qp = NULL;
	return qp ? ibv_destroy_qp(qp) : 0;
}

void destroy_endpoint_qp(struct endpoint *endpoint)
{
	check_ok(release_endpoint_qp(endpoint));
}

static void create_qp(struct endpoint *endpoint)
{
	struct ibv_qp_init_attr_ex attr = qp_init_attr(endpoint);
	/* With a PD and nothing else in the mask, libibverbs makes this an ibv_create_qp. */
	struct ibv_qp *qp = ibv_create_qp_ex(adapter.context, &attr);

	if (!qp && has(endpoint, USE_UC) && (errno == EOPNOTSUPP || kernel_is_early_mana()))
		skip("UC QPs are not supported");
	if (!qp && has(endpoint, USE_WR_API) && (errno == EOPNOTSUPP || errno == EINVAL))
		skip("ibv_wr_* is not supported");
	endpoint->qp = check_created(qp, "ibv_create_qp");
	defer(release_endpoint_qp, endpoint);
	endpoint->cap = attr.cap;
	if (has(endpoint, USE_WR_API))
		endpoint->qp_ex = offered(ibv_qp_to_qp_ex, qp);
}

struct endpoint *create_endpoint(struct spec spec, struct borrowed borrowed)
{
	struct endpoint *endpoint = scratch(sizeof(*endpoint));

	endpoint->spec = with_defaults(spec);
	endpoint->pd = borrowed.pd ? borrowed.pd : adapter.pd;
	if (has(endpoint, USE_THREAD_DOMAIN))
		endpoint->pd = create_thread_domain();
	endpoint->buffer = scratch(endpoint->spec.bytes);
	endpoint->mr = created(ibv_reg_mr(endpoint->pd, endpoint->buffer, endpoint->spec.bytes,
					  IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS));
	defer(release_mr, endpoint->mr);
	if (borrowed.cqs_of) {
		memcpy(endpoint->cq, borrowed.cqs_of->cq, sizeof(endpoint->cq));
		memcpy(endpoint->cq_ex, borrowed.cqs_of->cq_ex, sizeof(endpoint->cq_ex));
	} else {
		create_cqs(endpoint);
	}
	create_qp(endpoint);

	endpoint->self = (struct address){
		.buffer = (uintptr_t)endpoint->buffer,
		.rkey = endpoint->mr->rkey,
		.qp_num = endpoint->qp->qp_num,
		.mtu = endpoint->spec.mtu,
		.reads = endpoint->spec.reads,
	};
	memcpy(endpoint->self.gid, adapter.gid.raw, sizeof(endpoint->self.gid));
	return endpoint;
}

static int to_init(const struct endpoint *endpoint, struct ibv_qp_attr *attr)
{
	attr->port_num = adapter.port_number;
	attr->qp_access_flags = has(endpoint, NO_REMOTE_ACCESS) ? 0 : REMOTE_ACCESS;
	return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
}

static int to_rtr(const struct endpoint *endpoint, struct ibv_qp_attr *attr)
{
	int mask = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

	attr->ah_attr = (struct ibv_ah_attr){
		.grh = { .sgid_index = adapter.gid_index, .hop_limit = 64 },
		.is_global = 1,
		.port_num = adapter.port_number,
	};
	memcpy(attr->ah_attr.grh.dgid.raw, endpoint->other.gid, sizeof(endpoint->other.gid));
	attr->path_mtu = smaller(endpoint->self.mtu, endpoint->other.mtu);
	attr->dest_qp_num = endpoint->other.qp_num;
	attr->rq_psn = endpoint->spec.psn;
	if (has(endpoint, USE_UC))
		return mask;
	attr->max_dest_rd_atomic = endpoint->self.reads;
	attr->min_rnr_timer = RNR_TIMER_1_MS;
	return mask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static int to_rts(const struct endpoint *endpoint, struct ibv_qp_attr *attr)
{
	attr->sq_psn = endpoint->spec.psn;
	if (has(endpoint, USE_UC))
		return IBV_QP_SQ_PSN;
	attr->timeout = has(endpoint, QUICK_TIMEOUT) ? TIMEOUT_4_MS : TIMEOUT_1_S;
	attr->retry_cnt = has(endpoint, QUICK_TIMEOUT) ? 1 : 7;
	attr->rnr_retry = has(endpoint, NO_RNR_RETRY) ? 0 : RETRY_FOREVER;
	attr->max_rd_atomic = smaller(endpoint->self.reads, endpoint->other.reads);
	return IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
	       IBV_QP_MAX_QP_RD_ATOMIC;
}

int transition(const struct endpoint *endpoint, enum ibv_qp_state state, struct ibv_qp_attr *attr)
{
	*attr = (struct ibv_qp_attr){ .qp_state = state };
	switch (state) {
	case IBV_QPS_INIT:
		return IBV_QP_STATE | to_init(endpoint, attr);
	case IBV_QPS_RTR:
		return IBV_QP_STATE | to_rtr(endpoint, attr);
	case IBV_QPS_RTS:
		return IBV_QP_STATE | to_rts(endpoint, attr);
	default:
		return IBV_QP_STATE;
	}
}

void modify_to(struct endpoint *endpoint, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask = transition(endpoint, state, &attr);

	check_ok(ibv_modify_qp(endpoint->qp, &attr, mask));
}
