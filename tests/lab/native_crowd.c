// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A user's verbs program: native_crowd QPS [bad-key|masked|crash|describe]. It connects that many
 * RC QPs in pairs on mana_0, and sends each pair's number across it.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../selftest/common/qp_states.h"

#define MAX_QPS 10000
#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static struct ibv_qp *qps[MAX_QPS];
static struct {
	int sent, arrived;
} numbers;

static void send_across(int first, struct ibv_cq *cq, uint32_t key, uint32_t send_key)
{
	struct ibv_sge from = { (uintptr_t)&numbers.sent, sizeof(int), send_key };
	struct ibv_sge to = { (uintptr_t)&numbers.arrived, sizeof(int), key };
	struct ibv_send_wr send = { .sg_list = &from,
				    .num_sge = 1,
				    .opcode = IBV_WR_SEND,
				    .send_flags = IBV_SEND_SIGNALED },
			   *bad;
	struct ibv_recv_wr receive = { .sg_list = &to, .num_sge = 1 }, *bad_receive;
	struct ibv_wc wc;

	numbers.sent = first + 1;
	MUST(!ibv_post_recv(qps[first + 1], &receive, &bad_receive));
	MUST(!ibv_post_send(qps[first], &send, &bad));
	if (send_key != key)
		return;
	for (int polled = 0; polled < 2; polled++) {
		while (!ibv_poll_cq(cq, 1, &wc))
			continue;
		MUST(wc.status == IBV_WC_SUCCESS);
	}
	MUST(numbers.arrived == first + 1);
}

static struct ibv_context *open_mana_0(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
	struct ibv_context *context;

	MUST(devices);
	while (*device && strcmp(ibv_get_device_name(*device), "mana_0") != 0)
		device++;
	MUST(*device);
	context = ibv_open_device(*device);
	MUST(context);
	ibv_free_device_list(devices);
	return context;
}

static void describe(struct ibv_context *context)
{
	struct ibv_device_attr device;
	struct ibv_port_attr port;

	MUST(!ibv_query_device(context, &device) && !ibv_query_port(context, 1, &port));
	printf("vendor %#x, messages of %u bytes\n", device.vendor_id, port.max_msg_sz);
}

int main(int argc, char **argv)
{
	struct qp_path path = { .port = 1, .gid_index = 1, .mtu = IBV_MTU_1024, .ack_timeout = 14 };
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1 } };
	const char *twist = argc > 2 ? argv[2] : "";
	long count = strtol(argv[1], NULL, 10);
	struct ibv_context *context = open_mana_0();
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_mr *mr = ibv_reg_mr(pd, &numbers, sizeof(numbers), IBV_ACCESS_LOCAL_WRITE);
	struct ibv_cq *cq = ibv_create_cq(context, 2 * MAX_QPS, NULL, NULL, 0);
	sigset_t all;

	MUST(count <= MAX_QPS && mr && cq && !ibv_query_gid(context, 1, 1, &path.peer_gid));
	if (!strcmp(twist, "describe"))
		describe(context);
	sigfillset(&all);
	if (!strcmp(twist, "masked"))
		sigprocmask(SIG_BLOCK, &all, NULL);
	attr.send_cq = attr.recv_cq = cq;
	for (int i = 0; i < count; i++) {
		qps[i] = ibv_create_qp(pd, &attr);
		MUST(qps[i]);
	}
	for (int i = 0; i < count; i++) {
		path.peer_qp_num = qps[i ^ 1]->qp_num;
		MUST(!try_start_qp(qps[i], &path));
	}
	for (int i = 0; i < count; i += 2)
		send_across(i, cq, mr->lkey, strcmp(twist, "bad-key") ? mr->lkey : ~mr->lkey);
	if (!strcmp(twist, "crash"))
		raise(SIGSEGV);
	for (int i = 0; i < count; i++)
		MUST(!ibv_destroy_qp(qps[i]));
	MUST(!ibv_destroy_cq(cq) && !ibv_dereg_mr(mr) && !ibv_dealloc_pd(pd));
	printf("%ld QPs\n", count);
	return ibv_close_device(context);
}
