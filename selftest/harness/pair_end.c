// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pair_end.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_PSN 0x1234
#define DEFAULT_READS 4
#define RNR_TIMER_1_MS 14
#define TIMEOUT_4_MS 10
#define TIMEOUT_1_S 18
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
#define EVERY_ATTRIBUTE                                                                           \
	(IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_AV |       \
	 IBV_QP_PATH_MTU | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_RQ_PSN | \
	 IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_SQ_PSN |                         \
	 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_CAP | IBV_QP_DEST_QPN)

static bool has(const struct pair_end *end, enum feature feature)
{
	return end->spec.features & feature;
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

static void create_cq(struct pair_end *end, enum side side)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = end->spec.cqe,
		.cq_context = &end->events[side],
		.channel = end->channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM,
	};

	if (is_ud(end))
		attr.wc_flags |= IBV_WC_EX_WITH_SRC_QP;
	if (has(end, USE_THREAD_DOMAIN)) {
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD;
		attr.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
		attr.parent_domain = end->pd;
	}
	if (has(end, USE_CQ_EX)) {
		end->cq_ex[side] = offered(ibv_create_cq_ex, adapter.context, &attr);
		end->cq[side] = ibv_cq_ex_to_cq(end->cq_ex[side]);
	} else {
		end->cq[side] = created(ibv_create_cq(adapter.context, (int)attr.cqe,
						      attr.cq_context, attr.channel, 0));
	}
	defer(release_cq, end->cq[side]);
}

static void create_cqs(struct pair_end *end)
{
	end->channel = created(ibv_create_comp_channel(adapter.context));
	defer(release_channel, end->channel);
	create_cq(end, SEND_SIDE);
	if (has(end, ONE_CQ)) {
		end->cq[RECV_SIDE] = end->cq[SEND_SIDE];
		end->cq_ex[RECV_SIDE] = end->cq_ex[SEND_SIDE];
	} else {
		create_cq(end, RECV_SIDE);
	}
}

static enum ibv_qp_type type_of(const struct pair_end *end)
{
	if (is_ud(end))
		return IBV_QPT_UD;
	return has(end, USE_UC) ? IBV_QPT_UC : IBV_QPT_RC;
}

struct ibv_qp_init_attr_ex end_init_attr(const struct pair_end *end)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = end->cq[SEND_SIDE],
		.recv_cq = end->cq[RECV_SIDE],
		.srq = end->srq,
		.cap = { .max_send_wr = end->spec.sends,
			 .max_recv_wr = end->spec.receives,
			 .max_send_sge = end->spec.sges,
			 .max_recv_sge = end->spec.sges + is_ud(end),
			 .max_inline_data = end->spec.inline_bytes },
		.qp_type = type_of(end),
		.sq_sig_all = has(end, SIGNAL_ALL),
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = end->pd,
	};

	if (has(end, USE_WR_API)) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
		if (attr.qp_type != IBV_QPT_UD)
			attr.send_ops_flags |=
				IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
		if (attr.qp_type == IBV_QPT_RC)
			attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	}
	return attr;
}

static int release_end_qp(void *object)
{
	struct pair_end *end = object;
	struct ibv_qp *qp = end->qp;

	end->qp = NULL;
	return qp ? ibv_destroy_qp(qp) : 0;
}

void destroy_end_qp(struct pair_end *end)
{
	check_ok(release_end_qp(end));
}

static void create_qp(struct pair_end *end)
{
	struct ibv_qp_init_attr_ex attr = end_init_attr(end);
	/* With a PD and nothing else in the mask, libibverbs makes this an ibv_create_qp. */
	struct ibv_qp *qp = ibv_create_qp_ex(adapter.context, &attr);

	/* A mana_ib without UC answers EINVAL, which stock passes on. */
	if (!qp && has(end, USE_UC) &&
	    (errno == EOPNOTSUPP ||
	     (errno == EINVAL && adapter_is_mana() && !provider_is_libmana())))
		skip("UC QPs are not supported");
	if (!qp && is_ud(end) && errno == EOPNOTSUPP)
		skip("UD QPs are not supported");
	if (!qp && has(end, USE_WR_API) && (errno == EOPNOTSUPP || errno == EINVAL))
		skip("ibv_wr_* is not supported");
	end->qp = check_created(qp, "ibv_create_qp");
	defer(release_end_qp, end);
	end->cap = attr.cap;
	if (has(end, USE_WR_API))
		end->qp_ex = offered(ibv_qp_to_qp_ex, qp);
}

static void add_buffer(struct pair_end *end, const struct pair_end *lender)
{
	if (lender) {
		end->spec.bytes = lender->spec.bytes;
		end->buffer = lender->buffer;
		end->mr = lender->mr;
		return;
	}
	end->buffer = scratch(end->spec.bytes);
	end->mr = created(ibv_reg_mr(end->pd, end->buffer, end->spec.bytes,
				     IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS));
	defer(release_mr, end->mr);
}

static int release_end_ah(void *object)
{
	struct pair_end *end = object;

	return end->ah ? ibv_destroy_ah(end->ah) : 0;
}

void replace_ah(struct pair_end *end, struct ibv_ah *ah)
{
	check_ok(release_end_ah(end));
	end->ah = ah;
}

static void prepare_for_datagrams(struct pair_end *end)
{
	end->grh_mr = created(ibv_reg_mr(end->pd, scratch(sizeof(struct ibv_grh)),
					 sizeof(struct ibv_grh), IBV_ACCESS_LOCAL_WRITE));
	defer(release_mr, end->grh_mr);
	defer(release_end_ah, end);
}

struct pair_end *create_end(struct spec spec, struct borrowed borrowed)
{
	struct pair_end *end = scratch(sizeof(*end));

	end->spec = with_defaults(spec);
	end->pd = borrowed.pd ? borrowed.pd : adapter.pd;
	if (has(end, USE_THREAD_DOMAIN))
		end->pd = create_thread_domain();
	add_buffer(end, borrowed.buffer_of);
	if (borrowed.cqs_of) {
		memcpy(end->cq, borrowed.cqs_of->cq, sizeof(end->cq));
		memcpy(end->cq_ex, borrowed.cqs_of->cq_ex, sizeof(end->cq_ex));
	} else {
		create_cqs(end);
	}
	if (is_ud(end))
		prepare_for_datagrams(end);
	end->srq = borrowed.srq;
	create_qp(end);

	end->self = (struct address){
		.buffer = (uintptr_t)end->buffer,
		.rkey = end->mr->rkey,
		.qp_num = end->qp->qp_num,
		.mtu = end->spec.mtu,
		.reads = end->spec.reads,
	};
	memcpy(end->self.gid, adapter.gid.raw, sizeof(end->self.gid));
	return end;
}

static struct qp_path path_of(const struct pair_end *end)
{
	struct qp_path path = {
		.port = adapter.port_number,
		.gid_index = adapter.gid_index,
		.peer_qp_num = end->other.qp_num,
		.mtu = smaller(end->self.mtu, end->other.mtu),
		.send_psn = end->spec.psn,
		.recv_psn = end->spec.psn,
		.qkey = QKEY,
		.access = has(end, NO_REMOTE_ACCESS) ? 0 : REMOTE_ACCESS,
		.reads_out = smaller(end->self.reads, end->other.reads),
		.reads_in = end->self.reads,
		.ack_timeout = has(end, QUICK_TIMEOUT) ? TIMEOUT_4_MS : TIMEOUT_1_S,
		.rnr_timer = RNR_TIMER_1_MS,
		.retry_count = has(end, QUICK_TIMEOUT) ? 1 : 7,
		.rnr_retry = has(end, NO_RNR_RETRY) ? 0 : RETRY_FOREVER,
	};

	memcpy(path.peer_gid.raw, end->other.gid, sizeof(end->other.gid));
	return path;
}

struct ibv_qp_attr attributes_for(const struct pair_end *end, enum ibv_qp_state state)
{
	struct qp_path path = path_of(end);

	return path_attributes(&path, state);
}

void modify_to(struct pair_end *end, enum ibv_qp_state state)
{
	struct qp_path path = path_of(end);

	check_errno(try_move_qp(end->qp, &path, state), 0, "ibv_modify_qp");
	if (is_ud(end) && state == IBV_QPS_RTR && !end->ah) {
		struct ibv_qp_attr attr = path_attributes(&path, state);

		end->ah = created(ibv_create_ah(end->pd, &attr.ah_attr));
	}
}

struct ibv_qp_attr query_qp(const struct pair_end *end, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attr = {};
	int err = ibv_query_qp(end->qp, &attr, EVERY_ATTRIBUTE, init ? init : &unused);

	if (err == EOPNOTSUPP)
		skip("ibv_query_qp is not supported");
	check_errno(err, 0, "ibv_query_qp");
	return attr;
}

void resize_cq(struct ibv_cq *cq, int cqe)
{
	/* A provider that has the verb takes at least the size that the CQ already has. */
	if (ibv_resize_cq(cq, cq->cqe) == EOPNOTSUPP)
		skip("ibv_resize_cq is not supported");
	check_ok(ibv_resize_cq(cq, cqe));
	check(cq->cqe >= cqe);
}
