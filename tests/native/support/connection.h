/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* RDMA QPs, and requests on them. Macros take designated initialisers over their defaults. */
#ifndef CONNECTION_H
#define CONNECTION_H

#include "common/qp_states.h"
#include "fixture.h"

#define MAX_SGE 15
#define PSN_MASK 0xffffffu
#define IPV6_GID 0
#define IPV4_GID 1
#define GRH_BYTES 40
#define QKEY 0x11223344
#define OWN_QKEY 0x80000000 /* in a request, stands for the Q_Key of its QP */
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

struct qp_options {
	enum ibv_qp_type type;
	uint32_t send_wr, recv_wr, send_sge, recv_sge, inline_bytes;
	uint32_t srq_wr; /* if not 0, the endpoint has an SRQ of that size, with recv_sge SGEs */
	bool signal_all;
	bool batches;	/* the QP also takes SENDs through ibv_wr_*() */
	bool one_cq;	/* for both directions */
	int cq_entries; /* 0 is as many as the queue has requests */
	size_t buffer_bytes;
	uint32_t psn, qkey;
	enum ibv_mtu mtu;
	uint8_t gid_index, retry_count, rnr_retry;
};

#define QP_OPTIONS(...)                                   \
	((struct qp_options){ .type = IBV_QPT_RC,         \
			      .send_wr = 16,              \
			      .recv_wr = 16,              \
			      .send_sge = 1,              \
			      .recv_sge = 1,              \
			      .buffer_bytes = 16384,      \
			      .psn = 0x1234,              \
			      .qkey = QKEY,               \
			      .mtu = IBV_MTU_1024,        \
			      .gid_index = IPV4_GID,      \
			      .retry_count = 7,           \
			      .rnr_retry = RETRY_FOREVER, \
			      __VA_ARGS__ })

struct endpoint {
	struct qp_options options;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *send_cq, *recv_cq;
	uint8_t *buffer; /* random at first, and different in each endpoint */
	struct ibv_mr *mr;
	struct ibv_srq *srq; /* if there is one, it serves the QP and takes its receives */
	struct ibv_qp *qp;
	struct ibv_qp_cap cap; /* as written back */
	struct endpoint *peer;
	struct ibv_ah *ah; /* on UD, to the peer */
};

/* What a receive holds before its message. */
static inline uint32_t grh_bytes(const struct endpoint *endpoint)
{
	return endpoint->options.type == IBV_QPT_UD ? GRH_BYTES : 0;
}

/* Everything but the QP, on an open context. */
struct endpoint *prepare_endpoint(struct ibv_context *context, struct qp_options options);
struct ibv_qp_init_attr qp_init_attr(const struct endpoint *endpoint);
void add_qp(struct endpoint *endpoint);
/* With a context of its own, and its QP in RESET. Skips the test if the kernel lacks the type. */
#define create_endpoint(adapter, ...) create_endpoint_with(adapter, QP_OPTIONS(__VA_ARGS__))
struct endpoint *create_endpoint_with(unsigned int adapter, struct qp_options options);
/* Another QP on the same PD, buffer and CQs. */
struct endpoint *create_sibling(const struct endpoint *endpoint);

/*
 * With the attributes that the step up to that state needs. Returns an errno, and asserts nothing.
 */
int try_move_to_state(struct endpoint *endpoint, enum ibv_qp_state state);
#define move_to_state(endpoint, state) assert_int_equal(try_move_to_state(endpoint, state), 0)
/* Both adapters use their GID of that index. */
struct ibv_ah_attr address_of_peer(const struct endpoint *peer, uint8_t gid_index);
struct ibv_ah *create_ah(const struct endpoint *from, const struct endpoint *to, uint8_t gid_index);
/* From RESET to RTS. A UD endpoint that has no AH gets one. */
void connect_endpoints(struct endpoint *client, struct endpoint *server);
void reset_and_reconnect(struct endpoint *client);
/* Returns the client, on adapter 0. Its peer is on adapter 1. */
#define connect_pair(...) connect_pair_with(QP_OPTIONS(__VA_ARGS__))
struct endpoint *connect_pair_with(struct qp_options options);
struct endpoint *connect_siblings(const struct endpoint *client);

struct request {
	uint64_t wr_id;
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	uint32_t length; /* cut into `sges` pieces, which follow each other from `offset` */
	int sges;
	size_t offset, remote_offset;
	uint32_t immediate; /* in host order */
	bool bad_lkey, bad_rkey;
};

#define REQUEST(...)                                   \
	((struct request){ .opcode = IBV_WR_SEND,      \
			   .flags = IBV_SEND_SIGNALED, \
			   .length = 64,               \
			   .sges = 1,                  \
			   __VA_ARGS__ })

struct send_wr {
	struct ibv_send_wr wr;
	struct ibv_sge sges[MAX_SGE + 1];
};

struct recv_wr {
	struct ibv_recv_wr wr;
	struct ibv_sge sges[MAX_SGE + 1];
};

void build_send(struct send_wr *send, const struct endpoint *endpoint, struct request request);
void build_recv(struct recv_wr *recv, const struct endpoint *endpoint, struct request request);
/* `count` such requests, linked, with wr_id counting up. The test owns them. */
struct send_wr *build_send_chain(const struct endpoint *endpoint, size_t count,
				 struct request request);
struct recv_wr *build_recv_chain(const struct endpoint *endpoint, size_t count,
				 struct request request);

/* These return an errno, and assert nothing. */
int try_post_send_with(const struct endpoint *endpoint, struct request request);
int try_post_recv_with(const struct endpoint *endpoint, struct request request);
#define try_post_send(endpoint, ...) try_post_send_with(endpoint, REQUEST(__VA_ARGS__))
#define try_post_recv(endpoint, ...) try_post_recv_with(endpoint, REQUEST(__VA_ARGS__))
#define post_send(...) assert_int_equal(try_post_send(__VA_ARGS__), 0)
#define post_recv(...) assert_int_equal(try_post_recv(__VA_ARGS__), 0)

/* One chain, numbered from the request's wr_id. */
void post_sends_with(const struct endpoint *endpoint, size_t count, struct request request);
void post_recvs_with(const struct endpoint *endpoint, size_t count, struct request request);
#define post_sends(endpoint, count, ...) post_sends_with(endpoint, count, REQUEST(__VA_ARGS__))
#define post_recvs(endpoint, count, ...) post_recvs_with(endpoint, count, REQUEST(__VA_ARGS__))

/*
 * A new message goes from the endpoint to its peer, and both complete. Their queues must be idle.
 */
void expect_traffic(const struct endpoint *endpoint);

#endif
