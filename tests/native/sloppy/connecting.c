// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* How a random program takes a pair of QPs to RTS. */
#include "program.h"

static int optional_mask(struct program *program, enum ibv_qp_state state)
{
	if (state == IBV_QPS_RTR)
		return IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX;
	if (state == IBV_QPS_RTS)
		return IBV_QP_ACCESS_FLAGS | IBV_QP_CUR_STATE |
		       (program->type == IBV_QPT_RC ? IBV_QP_MIN_RNR_TIMER : 0);
	return 0;
}

static void soil_unmasked(struct program *program, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_qp_attr rubbish;

	fill_randomly(&rubbish, sizeof(rubbish), between(0, 1000000));
#define SOIL(bit, field) (attr->field = mask & (bit) ? attr->field : rubbish.field)
	SOIL(IBV_QP_CUR_STATE, cur_qp_state);
	SOIL(IBV_QP_PATH_MTU, path_mtu);
	SOIL(IBV_QP_RQ_PSN, rq_psn);
	SOIL(IBV_QP_SQ_PSN, sq_psn);
	SOIL(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	SOIL(IBV_QP_CAP, cap);
	SOIL(IBV_QP_AV, ah_attr);
	SOIL(IBV_QP_ALT_PATH, alt_ah_attr);
	SOIL(IBV_QP_PKEY_INDEX, pkey_index);
	SOIL(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	SOIL(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	SOIL(IBV_QP_PORT, port_num);
	SOIL(IBV_QP_TIMEOUT, timeout);
	SOIL(IBV_QP_RETRY_CNT, retry_cnt);
	SOIL(IBV_QP_RATE_LIMIT, rate_limit);
#undef SOIL
}

static void move(struct program *program, struct ibv_qp *qp, const struct qp_path *path,
		 enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = path_attributes(path, state);
	int mask = required_qp_mask(program->type, state);

	attr.cur_qp_state = qp->state;
	if (has(gives_optional_attributes))
		mask |= optional_mask(program, state);
	if (has(gives_infiniband_addressing)) {
		attr.ah_attr.dlid = between(0, 0xffff);
		attr.ah_attr.sl = between(0, 15);
		attr.ah_attr.static_rate = between(0, 20);
		attr.ah_attr.grh.hop_limit = between(0, 1);
		attr.ah_attr.grh.flow_label = between(0, 0xfffff);
	}
	if (has(omits_a_required_attribute) && state == IBV_QPS_INIT)
		mask &= ~IBV_QP_PKEY_INDEX;
	if (has(gives_a_forbidden_attribute) && state == IBV_QPS_RTS)
		mask |= IBV_QP_PATH_MTU;
	if (has(leaves_rubbish_in_unmasked_attributes))
		soil_unmasked(program, &attr, mask);
	STEP("ibv_modify_qp", ibv_modify_qp(qp, &attr, mask));

	if (has(makes_an_illegal_transition) && state == IBV_QPS_RTR)
		STEP("moving from RTR to RTR", ibv_modify_qp(qp, &attr, mask));
	if (has(repeats_a_state) && (state == IBV_QPS_INIT || state == IBV_QPS_RTS)) {
		mask = (one_in(2) ? IBV_QP_STATE : 0) | (one_in(2) ? IBV_QP_ACCESS_FLAGS : 0);
		attr = path_attributes(path, state);
		STEP("repeating a state", ibv_modify_qp(qp, &attr, mask));
	}
}

static struct qp_path choose_path(struct program *program)
{
	struct qp_path path = {
		.port = 1,
		.gid_index = one_in(2) ? IPV4_GID : IPV6_GID,
		.mtu = between(IBV_MTU_256, IBV_MTU_1024),
		.send_psn = one_in(4) ? PSN_MASK - between(0, 50) : between(0, PSN_MASK),
		.access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.reads_out = between(1, 16),
		.reads_in = 16,
		.ack_timeout = 14,
		.rnr_timer = 12,
		.retry_count = 7,
		.rnr_retry = RETRY_FOREVER,
	};

	if (has(gives_mr_flags_as_qp_access))
		path.access |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC |
			       (one_in(2) ? IBV_ACCESS_MW_BIND | IBV_ACCESS_RELAXED_ORDERING : 0);
	if (has(gives_no_qp_access))
		path.access = 0;
	if (has(gives_a_psn_of_32_bits))
		path.send_psn |= between(1, 255) << 24;
	if (has(gives_any_read_limits))
		path.reads_out = path.reads_in = one_in(2) ? 0 : between(17, 255);
	if (has(gives_timers_out_of_range)) {
		uint8_t *fields[] = { &path.ack_timeout, &path.rnr_timer, &path.retry_count,
				      &path.rnr_retry };

		*fields[between(0, COUNT_OF(fields) - 1)] = between(32, 255);
	}
	path.recv_psn = path.send_psn;
	return path;
}

static void start(struct program *program, struct ibv_qp *qp, struct ibv_qp *peer,
		  struct qp_path path, enum ibv_qp_state goal)
{
	path.peer_qp_num = peer->qp_num;
	STEP("ibv_query_gid", ibv_query_gid(peer->context, 1, path.gid_index, &path.peer_gid));
	if (qp->state != IBV_QPS_RESET) {
		if (one_in(2))
			move(program, qp, &path, IBV_QPS_ERR);
		move(program, qp, &path, IBV_QPS_RESET);
	}
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= goal; state++)
		move(program, qp, &path, state);
}

void connect_qps(struct program *program, uint32_t index)
{
	struct ibv_qp *client = program->client.qps[index], *server = program->server.qps[index];
	struct qp_path path = choose_path(program);

	start(program, client, server, path, IBV_QPS_RTS);
	if (has(gives_each_side_its_own_mtu))
		path.mtu = between(IBV_MTU_256, IBV_MTU_4096);
	start(program, server, client, path,
	      has(leaves_the_receiver_in_rtr) ? IBV_QPS_RTR : IBV_QPS_RTS);
}
