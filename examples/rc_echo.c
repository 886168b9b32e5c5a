// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * An RC echo with the ibv_wr_* API. Both ends are in this process, so that no socket is needed:
 * programs on two machines would exchange their GIDs and QP numbers first.
 *
 *   cc rc_echo.c -libverbs -o rc_echo && ./rc_echo mana_0 1 hello
 */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <infiniband/verbs.h>

#define PORT 1
#define MESSAGE_BYTES 256
#define PATIENCE_S 30

/* Verbs report a failure either by NULL and errno, or by returning the errno. */
#define CREATE(call) ((call) ?: (err(1, "%s", #call), NULL))
#define DO(call) ((errno = (call)) ? err(1, "%s", #call) : (void)0)

struct end {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	char inbox[MESSAGE_BYTES];
};

static void open_end(struct end *end, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1,
			 .max_recv_wr = 1,
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = MESSAGE_BYTES },
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	end->mr = CREATE(ibv_reg_mr(pd, end->inbox, sizeof(end->inbox), IBV_ACCESS_LOCAL_WRITE));
	end->cq = CREATE(ibv_create_cq(pd->context, 2, NULL, NULL, 0));
	attr.send_cq = attr.recv_cq = end->cq;
	end->qp = CREATE(ibv_create_qp_ex(pd->context, &attr));
}

static void connect_end(struct end *end, const struct end *other, int gid_index)
{
	struct ibv_sge sge = { (uintptr_t)end->inbox, sizeof(end->inbox), end->mr->lkey };
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad;
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = other->qp->qp_num,
		.ah_attr = { .is_global = 1,
			     .port_num = PORT,
			     .grh = { .sgid_index = gid_index, .hop_limit = 64 } },
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	if (ibv_query_gid(other->qp->context, PORT, gid_index, &attr.ah_attr.grh.dgid))
		errx(1, "there is no GID %d", gid_index);
	attr.qp_state = IBV_QPS_INIT;
	DO(ibv_modify_qp(end->qp, &attr,
			 IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	DO(ibv_post_recv(end->qp, &receive, &bad));
	attr.qp_state = IBV_QPS_RTR;
	DO(ibv_modify_qp(end->qp, &attr,
			 IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				 IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	DO(ibv_modify_qp(end->qp, &attr,
			 IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				 IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));
}

static struct ibv_wc wait_for_completion(const struct end *end)
{
	time_t deadline = time(NULL) + PATIENCE_S;
	struct ibv_wc wc;
	int polled;

	while (!(polled = ibv_poll_cq(end->cq, 1, &wc)))
		if (time(NULL) > deadline)
			errx(1, "no completion came");
	if (polled < 0)
		errx(1, "the CQ failed");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
	return wc;
}

/* Returns how many bytes arrived. Inline data is copied by the post, so it needs no MR. */
static size_t transfer(const struct end *from, const struct end *to, void *message, size_t bytes)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(from->qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, message, bytes);
	DO(ibv_wr_complete(qp));
	wait_for_completion(from);
	return wait_for_completion(to).byte_len;
}

static void close_end(struct end *end)
{
	DO(ibv_destroy_qp(end->qp));
	DO(ibv_destroy_cq(end->cq));
	DO(ibv_dereg_mr(end->mr));
}

int main(int argc, char **argv)
{
	struct ibv_device **devices, **device;
	struct ibv_context *context;
	struct end client, server;
	struct ibv_pd *pd;
	size_t bytes;
	long gid_index;
	char *rest;

	if (argc != 4 || strlen(argv[3]) > MESSAGE_BYTES)
		errx(2, "usage: rc_echo DEVICE GID-INDEX MESSAGE (of up to %d bytes)",
		     MESSAGE_BYTES);
	gid_index = strtol(argv[2], &rest, 10);
	if (rest == argv[2] || *rest || gid_index < 0 || gid_index > UINT8_MAX)
		errx(2, "'%s' is no GID index", argv[2]);
	devices = CREATE(ibv_get_device_list(NULL));
	for (device = devices; *device && strcmp(ibv_get_device_name(*device), argv[1]) != 0;)
		device++;
	if (!*device)
		errx(1, "there is no device '%s'", argv[1]);
	context = CREATE(ibv_open_device(*device));
	ibv_free_device_list(devices);
	pd = CREATE(ibv_alloc_pd(context));

	open_end(&client, pd);
	open_end(&server, pd);
	connect_end(&client, &server, gid_index);
	connect_end(&server, &client, gid_index);
	bytes = transfer(&client, &server, argv[3], strlen(argv[3]));
	bytes = transfer(&server, &client, server.inbox, bytes);
	printf("echo: %.*s\n", (int)bytes, client.inbox);

	close_end(&client);
	close_end(&server);
	DO(ibv_dealloc_pd(pd));
	return ibv_close_device(context);
}
