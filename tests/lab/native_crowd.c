// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * A user's verbs program: native_crowd QPS [bad-key|masked|crash|describe|two-adapters]. It
 * connects that many RC QPs in pairs, and sends each pair's number across it. All are on mana_0,
 * unless the receivers are asked to be on mana_1.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../selftest/common/qp_states.h"

#define MAX_QPS 10000
#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

struct adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	union ibv_gid gid;
};

static struct adapter ends[2]; /* of the senders, and of the receivers */
static struct ibv_qp *qps[MAX_QPS];
static struct {
	int sent, arrived;
} numbers;

static void send_across(int first, uint32_t send_key)
{
	struct ibv_sge from = { (uintptr_t)&numbers.sent, sizeof(int), send_key };
	struct ibv_sge to = { (uintptr_t)&numbers.arrived, sizeof(int), ends[1].mr->lkey };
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
	if (send_key != ends[0].mr->lkey)
		return;
	for (int end = 0; end < 2; end++) {
		while (!ibv_poll_cq(ends[end].cq, 1, &wc))
			continue;
		if (wc.status)
			errx(1, "%s", ibv_wc_status_str(wc.status));
	}
	MUST(numbers.arrived == first + 1);
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
	struct ibv_context *context;

	MUST(devices);
	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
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

static struct adapter open_adapter(const char *name)
{
	struct adapter adapter = { .context = open_device(name) };

	adapter.pd = ibv_alloc_pd(adapter.context);
	adapter.mr = ibv_reg_mr(adapter.pd, &numbers, sizeof(numbers), IBV_ACCESS_LOCAL_WRITE);
	adapter.cq = ibv_create_cq(adapter.context, 2 * MAX_QPS, NULL, NULL, 0);
	MUST(adapter.mr && adapter.cq && !ibv_query_gid(adapter.context, 1, 1, &adapter.gid));
	return adapter;
}

static void close_adapter(struct adapter *adapter)
{
	MUST(!ibv_destroy_cq(adapter->cq) && !ibv_dereg_mr(adapter->mr));
	MUST(!ibv_dealloc_pd(adapter->pd) && !ibv_close_device(adapter->context));
}

int main(int argc, char **argv)
{
	struct qp_path path = {
		.port = 1, .gid_index = 1, .mtu = IBV_MTU_1024, .ack_timeout = 14, .retry_count = 7
	};
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1 } };
	const char *twist = argc > 2 ? argv[2] : "";
	bool two_adapters = !strcmp(twist, "two-adapters");
	long count = strtol(argv[1], NULL, 10);
	uint32_t send_key;
	sigset_t all;

	MUST(count <= MAX_QPS);
	ends[0] = open_adapter("mana_0");
	ends[1] = two_adapters ? open_adapter("mana_1") : ends[0];
	send_key = strcmp(twist, "bad-key") ? ends[0].mr->lkey : ~ends[0].mr->lkey;
	if (!strcmp(twist, "describe"))
		describe(ends[0].context);
	sigfillset(&all);
	if (!strcmp(twist, "masked"))
		sigprocmask(SIG_BLOCK, &all, NULL);
	for (int i = 0; i < count; i++) {
		attr.send_cq = attr.recv_cq = ends[i % 2].cq;
		qps[i] = ibv_create_qp(ends[i % 2].pd, &attr);
		MUST(qps[i]);
	}
	for (int i = 0; i < count; i++) {
		path.peer_gid = ends[(i ^ 1) % 2].gid;
		path.peer_qp_num = qps[i ^ 1]->qp_num;
		MUST(!try_start_qp(qps[i], &path));
	}
	for (int i = 0; i < count; i += 2)
		send_across(i, send_key);
	if (!strcmp(twist, "crash"))
		raise(SIGSEGV);
	for (int i = 0; i < count; i++)
		MUST(!ibv_destroy_qp(qps[i]));
	close_adapter(&ends[0]);
	if (two_adapters)
		close_adapter(&ends[1]);
	printf("%ld QPs\n", count);
	return 0;
}
