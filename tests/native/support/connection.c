// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "connection.h"

#include <endian.h>

#define ACK_TIMEOUT_4_MS 10
#define RNR_TIMER_10_US 1
#define READS_IN_FLIGHT 16

static struct ibv_cq *create_cq_for(struct endpoint *endpoint, uint32_t requests)
{
	int asked = endpoint->options.cq_entries;

	return create_cq(endpoint->context, asked ? asked : (int)(requests ? requests : 1));
}

struct endpoint *prepare_endpoint(struct ibv_context *context, struct qp_options options)
{
	static uint64_t seed;
	struct endpoint *endpoint = allocate(sizeof(*endpoint));

	endpoint->options = options;
	endpoint->context = context;
	endpoint->pd = own(ibv_alloc_pd(context));
	if (options.one_cq) {
		endpoint->send_cq = create_cq_for(endpoint, options.send_wr + options.recv_wr);
		endpoint->recv_cq = endpoint->send_cq;
	} else {
		endpoint->send_cq = create_cq_for(endpoint, options.send_wr);
		endpoint->recv_cq = create_cq_for(endpoint, options.recv_wr);
	}
	endpoint->buffer = allocate(options.buffer_bytes);
	fill_randomly(endpoint->buffer, options.buffer_bytes, ++seed);
	endpoint->mr =
		own(ibv_reg_mr(endpoint->pd, endpoint->buffer, options.buffer_bytes, ALL_ACCESS));
	if (options.srq_wr) {
		struct ibv_srq_init_attr srq = { .attr = { .max_wr = options.srq_wr,
							   .max_sge = options.recv_sge } };

		endpoint->srq = own(ibv_create_srq(endpoint->pd, &srq));
	}
	return endpoint;
}

struct ibv_qp_init_attr qp_init_attr(const struct endpoint *endpoint)
{
	const struct qp_options *options = &endpoint->options;

	return (struct ibv_qp_init_attr){
		.send_cq = endpoint->send_cq,
		.recv_cq = endpoint->recv_cq,
		.srq = endpoint->srq,
		.cap = { options->send_wr, options->recv_wr, options->send_sge, options->recv_sge,
			 options->inline_bytes },
		.qp_type = options->type,
		.sq_sig_all = options->signal_all,
	};
}

static struct ibv_qp *try_create_batching_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	struct ibv_qp *qp;

	memcpy(&extended, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp = ibv_create_qp_ex(pd->context, &extended);
	attr->cap = extended.cap;
	return qp;
}

void add_qp(struct endpoint *endpoint)
{
	struct ibv_qp_init_attr attr = qp_init_attr(endpoint);

	if (endpoint->options.batches)
		endpoint->qp = own(try_create_batching_qp(endpoint->pd, &attr));
	else
		endpoint->qp = own(ibv_create_qp(endpoint->pd, &attr));
	endpoint->cap = attr.cap;
}

struct endpoint *create_endpoint_with(unsigned int adapter, struct qp_options options)
{
	struct endpoint *endpoint;

	skip_if(options.type == IBV_QPT_UC && !kernel_has("uc"), "the kernel has no UC");
	skip_if(options.type == IBV_QPT_UD && !kernel_has("ud"), "the kernel has no UD");
	endpoint = prepare_endpoint(open_rnic(adapter), options);
	add_qp(endpoint);
	return endpoint;
}

struct endpoint *create_sibling(const struct endpoint *endpoint)
{
	struct endpoint *sibling = allocate(sizeof(*sibling));

	*sibling = *endpoint;
	add_qp(sibling);
	return sibling;
}

int try_move_to_state(struct endpoint *endpoint, enum ibv_qp_state state)
{
	const struct qp_options *options = &endpoint->options;
	struct qp_path path = {
		.port = 1,
		.gid_index = options->gid_index,
		.mtu = options->mtu,
		.send_psn = options->psn,
		.qkey = options->qkey,
		.access = options->type == IBV_QPT_RC ? ALL_ACCESS : IBV_ACCESS_REMOTE_WRITE,
		.reads_out = READS_IN_FLIGHT,
		.reads_in = READS_IN_FLIGHT,
		.ack_timeout = ACK_TIMEOUT_4_MS,
		.rnr_timer = RNR_TIMER_10_US,
		.retry_count = options->retry_count,
		.rnr_retry = options->rnr_retry,
	};

	if (state == IBV_QPS_RTR && options->type != IBV_QPT_UD) {
		path.peer_qp_num = endpoint->peer->qp->qp_num;
		path.recv_psn = endpoint->peer->options.psn;
		if (ibv_query_gid(endpoint->peer->context, 1, options->gid_index, &path.peer_gid))
			return errno;
	}
	return try_move_qp(endpoint->qp, &path, state);
}

struct ibv_ah_attr address_of_peer(const struct endpoint *peer, uint8_t gid_index)
{
	struct qp_path path = { .port = 1, .gid_index = gid_index };

	assert_int_equal(ibv_query_gid(peer->context, 1, gid_index, &path.peer_gid), 0);
	return path_attributes(&path, IBV_QPS_RTR).ah_attr;
}

struct ibv_ah *create_ah(const struct endpoint *from, const struct endpoint *to, uint8_t gid_index)
{
	struct ibv_ah_attr attr = address_of_peer(to, gid_index);

	return own(ibv_create_ah(from->pd, &attr));
}

static void set_peer(struct endpoint *endpoint, struct endpoint *peer)
{
	endpoint->peer = peer;
	if (endpoint->options.type == IBV_QPT_UD && !endpoint->ah)
		endpoint->ah = create_ah(endpoint, peer, endpoint->options.gid_index);
}

void connect_endpoints(struct endpoint *client, struct endpoint *server)
{
	set_peer(client, server);
	set_peer(server, client);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
		move_to_state(client, state);
		if (server != client)
			move_to_state(server, state);
	}
}

void reset_and_reconnect(struct endpoint *client)
{
	move_to_state(client, IBV_QPS_RESET);
	move_to_state(client->peer, IBV_QPS_RESET);
	connect_endpoints(client, client->peer);
}

struct endpoint *connect_pair_with(struct qp_options options)
{
	struct endpoint *client = create_endpoint_with(0, options);

	connect_endpoints(client, create_endpoint_with(1, options));
	return client;
}

struct endpoint *connect_siblings(const struct endpoint *client)
{
	struct endpoint *sibling = create_sibling(client);

	connect_endpoints(sibling, create_sibling(client->peer));
	return sibling;
}

static void cut_into_sges(struct ibv_sge *sges, const struct endpoint *endpoint,
			  const struct request *request)
{
	uint32_t lkey = request->bad_lkey ? ~endpoint->mr->lkey : endpoint->mr->lkey;

	for (int i = 0; i < request->sges && i <= MAX_SGE; i++) {
		uint64_t start = (uint64_t)request->length * i / request->sges;
		uint64_t end = (uint64_t)request->length * (i + 1) / request->sges;

		sges[i] = (struct ibv_sge){ (uintptr_t)endpoint->buffer + request->offset + start,
					    end - start, lkey };
	}
}

void build_send(struct send_wr *send, const struct endpoint *endpoint, struct request request)
{
	const struct endpoint *peer = endpoint->peer ? endpoint->peer : endpoint;

	cut_into_sges(send->sges, endpoint, &request);
	send->wr = (struct ibv_send_wr){
		.wr_id = request.wr_id,
		.sg_list = request.sges ? send->sges : NULL,
		.num_sge = request.sges,
		.opcode = request.opcode,
		.send_flags = request.flags,
		.imm_data = htobe32(request.immediate),
		.wr.rdma = { (uintptr_t)peer->buffer + request.remote_offset,
			     request.bad_rkey ? ~peer->mr->rkey : peer->mr->rkey },
	};
	if (endpoint->options.type == IBV_QPT_UD) {
		send->wr.wr.ud.ah = endpoint->ah;
		send->wr.wr.ud.remote_qpn = peer->qp->qp_num;
		send->wr.wr.ud.remote_qkey = peer->options.qkey;
	}
}

void build_recv(struct recv_wr *recv, const struct endpoint *endpoint, struct request request)
{
	cut_into_sges(recv->sges, endpoint, &request);
	recv->wr = (struct ibv_recv_wr){ .wr_id = request.wr_id,
					 .sg_list = request.sges ? recv->sges : NULL,
					 .num_sge = request.sges };
}

struct send_wr *build_send_chain(const struct endpoint *endpoint, size_t count,
				 struct request request)
{
	struct send_wr *chain = allocate(count * sizeof(*chain));

	for (size_t i = 0; i < count; i++, request.wr_id++) {
		build_send(&chain[i], endpoint, request);
		chain[i].wr.next = i + 1 < count ? &chain[i + 1].wr : NULL;
	}
	return chain;
}

struct recv_wr *build_recv_chain(const struct endpoint *endpoint, size_t count,
				 struct request request)
{
	struct recv_wr *chain = allocate(count * sizeof(*chain));

	for (size_t i = 0; i < count; i++, request.wr_id++) {
		build_recv(&chain[i], endpoint, request);
		chain[i].wr.next = i + 1 < count ? &chain[i + 1].wr : NULL;
	}
	return chain;
}

int try_post_send_with(const struct endpoint *endpoint, struct request request)
{
	struct ibv_send_wr *bad;
	struct send_wr send;

	build_send(&send, endpoint, request);
	return ibv_post_send(endpoint->qp, &send.wr, &bad);
}

static int post_chain(const struct endpoint *endpoint, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	return endpoint->srq ? ibv_post_srq_recv(endpoint->srq, wr, &bad)
			     : ibv_post_recv(endpoint->qp, wr, &bad);
}

int try_post_recv_with(const struct endpoint *endpoint, struct request request)
{
	struct recv_wr recv;

	build_recv(&recv, endpoint, request);
	return post_chain(endpoint, &recv.wr);
}

void post_sends_with(const struct endpoint *endpoint, size_t count, struct request request)
{
	struct send_wr *chain = build_send_chain(endpoint, count, request);
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(endpoint->qp, &chain->wr, &bad), 0);
	destroy(chain);
}

void post_recvs_with(const struct endpoint *endpoint, size_t count, struct request request)
{
	struct recv_wr *chain = build_recv_chain(endpoint, count, request);

	assert_int_equal(post_chain(endpoint, &chain->wr), 0);
	destroy(chain);
}

void expect_traffic(const struct endpoint *endpoint)
{
	static uint64_t id = 1000000;
	const struct endpoint *peer = endpoint->peer;
	uint32_t grh = grh_bytes(peer);

	fill_randomly(endpoint->buffer, 100, ++id);
	post_recv(peer, .wr_id = id, .length = grh + 100, .offset = 100);
	post_send(endpoint, .wr_id = id, .length = 100);
	assert_int_equal(expect_success(peer->recv_cq, id).byte_len, grh + 100);
	expect_success(endpoint->send_cq, id);
	assert_memory_equal(peer->buffer + 100 + grh, endpoint->buffer, 100);
}
