/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
#include "rc_link.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/qp_states.h"

#define FIRST_PSN 0xffff00 /* wraps early */
#define READS 4
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

void exit_unless(bool holds, const char *text, int line)
{
	if (!holds)
		errx(EXIT_FAILURE, "line %d: it is not true that %s", line, text);
}

struct ibv_context *open_device(const char *name)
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

static void exchange_addresses(struct rc_link *link, struct qp_path *path)
{
	char text[INET6_ADDRSTRLEN], line[128], *rest;
	union ibv_gid gid;

	REQUIRE(!ibv_query_gid(link->context, 1, path->gid_index, &gid));
	printf("address %x %x %p %s\n", link->qp->qp_num, link->mr->rkey, (void *)link->buffer,
	       inet_ntop(AF_INET6, &gid, text, sizeof(text)));

	REQUIRE(fgets(line, sizeof(line), stdin));
	line[strcspn(line, "\n")] = '\0';
	path->peer_qp_num = strtoul(line, &rest, 16);
	link->peer_key = strtoul(rest, &rest, 16);
	link->peer_address = strtoull(rest, &rest, 16);
	REQUIRE(*rest && inet_pton(AF_INET6, rest + 1, &path->peer_gid) == 1);
}

void link_open(struct rc_link *link, const char *device, const char *gid_index, uint8_t timeout)
{
	struct qp_path path = {
		.port = 1,
		.gid_index = strtoul(gid_index, NULL, 10),
		.mtu = IBV_MTU_1024,
		.send_psn = FIRST_PSN,
		.recv_psn = FIRST_PSN,
		.access = REMOTE_ACCESS,
		.reads_out = READS,
		.reads_in = READS,
		.ack_timeout = timeout,
		.rnr_timer = 18,
		.retry_count = 7,
		.rnr_retry = RETRY_FOREVER,
	};

	setlinebuf(stdout);
	link->context = open_device(device);
	create_qp(link);
	exchange_addresses(link, &path);
	REQUIRE(!try_start_qp(link->qp, &path));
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

struct ibv_wc link_await(struct ibv_cq *cq)
{
	struct ibv_wc completion;

	while (!link_poll(cq, &completion))
		continue;
	return completion;
}
