// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>

#include "lives.h"
#include "uverbs/standin.h"

static struct rig_qp *crowd;

void create_crowd(struct rig *rig, int qps)
{
	crowd = calloc(qps, sizeof(*crowd));
	stop_unless(crowd, "allocating the crowd");
	for (int i = 0; i < qps; i++) {
		crowd[i].qp = rig_create_qp(rig, CROWD_DEPTH);
		stop_unless(crowd[i].qp, "creating a QP");
	}
}

/* The model carries these messages, since a modify to ERR asks it which sends have finished. */
void burden_crowd(struct rig *rig, int qps)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;

	rig_deal(rig, IBV_WR_SEND, 2);
	for (int i = 0; i < qps; i++) {
		rig_start_qp(rig, &crowd[i]);
		stop_unless(!ibv_post_recv(crowd[i].qp, rig->receives, &bad_recv) &&
				    !ibv_post_send(crowd[i].qp, &send, &bad_send),
			    "posting");
		standin_hand_over(rig->context);
	}
	standin_step();
	for (int i = 0; i < qps; i++)
		stop_unless(standin_qp_progress(crowd[i].qp).finished_sends == 1, "sending");
}

void fail_crowd(struct rig *rig, int qps)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	for (int i = 0; i < qps; i++)
		stop_unless(!ibv_modify_qp(crowd[i].qp, &attr, IBV_QP_STATE), "moving a QP to ERR");
}

void destroy_crowd(struct rig *rig, int qps)
{
	for (int i = 0; i < qps; i++)
		stop_unless(!ibv_destroy_qp(crowd[i].qp), "destroying a QP");
	free(crowd);
}
