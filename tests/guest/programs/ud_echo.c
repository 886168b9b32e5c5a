// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Checks every byte of datagrams, which ibv_ud_pingpong -c does not.
 *   ud_echo DEVICE GID_INDEX                  prints its address, and returns what it receives
 *   ud_echo DEVICE GID_INDEX GID QP_NUMBER    sends to that address, and checks what comes back
 * The server knows its client only from each completion and its GRH.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/qp_states.h"
#include "rc_link.h"

#define QKEY 0x1badcafe
#define FIRST_PSN 0xfffff8 /* wraps early */
#define MTU 1024
#define GRH_BYTES sizeof(struct ibv_grh)
#define SGES 4
#define INLINE_BYTES 64

static const uint32_t sizes[] = { 0, 1, 2, 3, 4, 63, 64, 65, 255, 256, 257, MTU - 1, MTU };
/* Each size goes plainly, with an immediate, in several SGEs, and with both. */
#define DATAGRAMS (4 * sizeof(sizes) / sizeof(sizes[0]))

static struct {
	struct ibv_grh grh;
	uint8_t received[MTU];
	uint8_t sent[MTU];
} buffer;

static struct ibv_qp *qp;
static struct ibv_mr *mr;

static void create_qp(struct ibv_context *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_qp_init_attr wanted = { .qp_type = IBV_QPT_UD,
					   .sq_sig_all = 1,
					   .send_cq = ibv_create_cq(context, 1, NULL, NULL, 0),
					   .recv_cq = ibv_create_cq(context, 2, NULL, NULL, 0),
					   .cap = { 1, 2, SGES, 1, INLINE_BYTES } };

	REQUIRE(pd && wanted.send_cq && wanted.recv_cq);
	mr = ibv_reg_mr(pd, &buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
	qp = ibv_create_qp(pd, &wanted);
	REQUIRE(mr && qp);
	REQUIRE(!try_start_qp(qp,
			      &(struct qp_path){ .port = 1, .qkey = QKEY, .send_psn = FIRST_PSN }));
}

static struct ibv_wc await_success(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int polled;

	do
		polled = ibv_poll_cq(cq, 1, &wc);
	while (!polled);
	REQUIRE(polled == 1 && wc.status == IBV_WC_SUCCESS);
	return wc;
}

static void post_receive(void)
{
	struct ibv_sge sge = { (uintptr_t)&buffer, GRH_BYTES + MTU, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	memset(&buffer, 0, sge.length);
	REQUIRE(!ibv_post_recv(qp, &wr, &bad));
}

/* An immediate of 0 is none. */
static void send_to(struct ibv_ah *ah, uint32_t qp_number, uint32_t bytes, int pieces,
		    __be32 immediate)
{
	struct ibv_sge sges[SGES];
	struct ibv_send_wr *bad, wr = {
		.sg_list = sges,
		.num_sge = bytes < SGES ? !!bytes : pieces,
		.opcode = immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND,
		.send_flags = bytes <= INLINE_BYTES ? IBV_SEND_INLINE : 0,
		.imm_data = immediate,
		.wr.ud = { ah, qp_number, QKEY },
	};

	for (int i = 0; i < wr.num_sge; i++) {
		uint32_t start = bytes * i / wr.num_sge, end = bytes * (i + 1) / wr.num_sge;

		sges[i] = (struct ibv_sge){ (uintptr_t)buffer.sent + start, end - start, mr->lkey };
	}
	REQUIRE(!ibv_post_send(qp, &wr, &bad));
	await_success(qp->send_cq);
}

static __be32 immediate_of(const struct ibv_wc *wc)
{
	return wc->wc_flags & IBV_WC_WITH_IMM ? wc->imm_data : 0;
}

/* What goes back is inverted, so that the client cannot mistake its own datagram for it. */
static void serve(int gid_index)
{
	char text[INET6_ADDRSTRLEN];
	union ibv_gid gid;

	REQUIRE(!ibv_query_gid(qp->context, 1, gid_index, &gid));
	post_receive();
	printf("address %s %u\n", inet_ntop(AF_INET6, gid.raw, text, sizeof(text)), qp->qp_num);
	fflush(stdout);
	for (size_t n = 0; n < DATAGRAMS; n++) {
		struct ibv_wc wc = await_success(qp->recv_cq);
		struct ibv_ah *ah = ibv_create_ah_from_wc(qp->pd, &wc, &buffer.grh, 1);

		REQUIRE(ah && wc.wc_flags & IBV_WC_GRH);
		for (size_t i = 0; i < MTU; i++)
			buffer.sent[i] = ~buffer.received[i];
		post_receive();
		send_to(ah, wc.src_qp, wc.byte_len - GRH_BYTES, 1, immediate_of(&wc));
		REQUIRE(!ibv_destroy_ah(ah));
	}
}

static void ask(int gid_index, const char *gid, uint32_t server)
{
	struct qp_path path = { .port = 1, .gid_index = gid_index };
	struct ibv_qp_attr route;
	struct ibv_ah *ah;
	size_t moved = 0;

	REQUIRE(inet_pton(AF_INET6, gid, path.peer_gid.raw) == 1);
	route = path_attributes(&path, IBV_QPS_RTS);
	ah = ibv_create_ah(qp->pd, &route.ah_attr);
	REQUIRE(ah);
	for (size_t n = 0; n < DATAGRAMS; n++) {
		__be32 immediate = n & 1 ? htonl(0x01020300 + n) : 0;
		uint32_t bytes = sizes[n / 4];
		struct ibv_wc wc;

		for (size_t i = 0; i < bytes; i++)
			buffer.sent[i] = (n + i) % 251;
		post_receive();
		send_to(ah, server, bytes, n & 2 ? SGES : 1, immediate);
		wc = await_success(qp->recv_cq);
		REQUIRE(wc.byte_len == GRH_BYTES + bytes && wc.src_qp == server);
		REQUIRE(immediate_of(&wc) == immediate);
		for (size_t i = 0; i < MTU; i++)
			REQUIRE(buffer.received[i] == (i < bytes ? 0xff - buffer.sent[i] : 0));
		moved += bytes;
	}
	printf("moved %zu bytes\n", moved);
}

int main(int argc, char **argv)
{
	int gid_index;

	REQUIRE(argc == 3 || argc == 5);
	create_qp(open_device(argv[1]));
	gid_index = (int)strtol(argv[2], NULL, 10);
	if (argc == 3)
		serve(gid_index);
	else
		ask(gid_index, argv[3], strtoul(argv[4], NULL, 10));
	return 0;
}
