/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "rc_link.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_PSN 0xffff00 /* wraps early */
#define READS 4
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

void require(bool holds, const char *text, int line)
{
	if (!holds)
		errx(EXIT_FAILURE, "line %d: it is not true that %s", line, text);
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (struct ibv_device **device = devices; device && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	if (!context)
		errx(EXIT_FAILURE, "cannot open %s", name);
	ibv_free_device_list(devices);
	return context;
}

static void create_qp(struct rc_link *link)
{
	struct ibv_qp_init_attr wanted = {
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.cap = { LINK_DEPTH, LINK_DEPTH, 1, 1 },
	};

	link->pd = ibv_alloc_pd(link->context);
	link->buffer = calloc(1, LINK_BUFFER_BYTES);
	wanted.send_cq = link->send_cq = ibv_create_cq(link->context, LINK_DEPTH, NULL, NULL, 0);
	wanted.recv_cq = link->receive_cq = ibv_create_cq(link->context, LINK_DEPTH, NULL, NULL, 0);
	REQUIRE(link->pd && link->buffer && link->send_cq && link->receive_cq);
	link->mr = ibv_reg_mr(link->pd, link->buffer, LINK_BUFFER_BYTES,
			      IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	link->qp = ibv_create_qp(link->pd, &wanted);
	REQUIRE(link->mr && link->qp);
}

static void exchange_addresses(struct rc_link *link, struct ibv_qp_attr *attributes)
{
	struct ibv_global_route *route = &attributes->ah_attr.grh;
	char text[INET6_ADDRSTRLEN], line[128], *rest;
	union ibv_gid gid;

	REQUIRE(!ibv_query_gid(link->context, 1, route->sgid_index, &gid));
	printf("address %x %x %p %s\n", link->qp->qp_num, link->mr->rkey, (void *)link->buffer,
	       inet_ntop(AF_INET6, &gid, text, sizeof(text)));

	REQUIRE(fgets(line, sizeof(line), stdin));
	line[strcspn(line, "\n")] = '\0';
	attributes->dest_qp_num = strtoul(line, &rest, 16);
	link->peer_key = strtoul(rest, &rest, 16);
	link->peer_address = strtoull(rest, &rest, 16);
	REQUIRE(*rest && inet_pton(AF_INET6, rest + 1, &route->dgid) == 1);
}

static void move_to(struct rc_link *link, struct ibv_qp_attr *attributes, enum ibv_qp_state state,
		    int mask)
{
	attributes->qp_state = state;
	REQUIRE(!ibv_modify_qp(link->qp, attributes, IBV_QP_STATE | mask));
}

void link_open(struct rc_link *link, const char *device, const char *gid_index, uint8_t timeout)
{
	struct ibv_qp_attr attributes = {
		.port_num = 1,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_rd_atomic = READS,
		.max_dest_rd_atomic = READS,
		.min_rnr_timer = 18,
		.timeout = timeout,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .sgid_index = strtoul(gid_index, NULL, 10),
				      .hop_limit = 64 } },
	};

	setlinebuf(stdout);
	link->context = open_device(device);
	create_qp(link);
	exchange_addresses(link, &attributes);
	move_to(link, &attributes, IBV_QPS_INIT,
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move_to(link, &attributes, IBV_QPS_RTR,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	move_to(link, &attributes, IBV_QPS_RTS,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC);
	puts("connected");
	REQUIRE(getchar() == '\n');
}

void link_close(struct rc_link *link)
{
	REQUIRE(!ibv_destroy_qp(link->qp));
	REQUIRE(!ibv_dereg_mr(link->mr));
	REQUIRE(!ibv_destroy_cq(link->receive_cq));
	REQUIRE(!ibv_destroy_cq(link->send_cq));
	REQUIRE(!ibv_dealloc_pd(link->pd));
	REQUIRE(!ibv_close_device(link->context));
	free(link->buffer);
}

void link_send(struct rc_link *link, uint32_t id, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	struct ibv_sge sge = { (uintptr_t)link->buffer, bytes, link->mr->lkey };
	struct ibv_send_wr *bad, request = {
		.wr_id = id,
		.opcode = opcode,
		.sg_list = &sge,
		.num_sge = bytes > 0,
		.imm_data = htonl(id),
		.wr.rdma = { link->peer_address, link->peer_key },
	};

	REQUIRE(!ibv_post_send(link->qp, &request, &bad));
}

void link_receive(struct rc_link *link, uint32_t id, uint32_t bytes)
{
	struct ibv_sge sge = { (uintptr_t)link->buffer, bytes, link->mr->lkey };
	struct ibv_recv_wr *bad, request = { .wr_id = id, .sg_list = &sge, .num_sge = bytes > 0 };

	REQUIRE(!ibv_post_recv(link->qp, &request, &bad));
}

bool link_poll(struct ibv_cq *cq, struct ibv_wc *completion)
{
	int polled = ibv_poll_cq(cq, 1, completion);

	REQUIRE(polled >= 0);
	if (!polled)
		usleep(200);
	return polled;
}
