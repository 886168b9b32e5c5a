// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bare.h"
#include "common/qp_states.h"
#include "rig.h"
#include "uverbs/standin.h"

enum {
	CQE_DATAGRAM = 1, /* sent or received */
	CQE_RECEIVED = 3,
	CQE_PSN_REACHED = 7,
	CQE_ETHERNET_RECEIVED = 0x40 | 1,
	CQE_ETHERNET_SENT = 0x40 | 32,
	RECEIVE_WQE_BYTES = 32,
	DATAGRAM_WQE_BYTES = 64,
	CQE_BYTES = 64,
};

static char message[MESSAGE_BYTES];

void stop_unless(bool ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "mana-bench: %s failed (%s)\n", what, strerror(errno));
	exit(1);
}

struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	stop_unless(devices, "listing devices");
	for (struct ibv_device **device = devices; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	stop_unless(context, "opening the device");
	return context;
}

/* Every QP sends to itself. */
static struct qp_path path_to(struct ibv_qp *qp)
{
	struct qp_path path = {
		.port = 1,
		.gid_index = 1,
		.peer_qp_num = qp->qp_num,
		.mtu = IBV_MTU_1024,
		.reads_out = 1,
		.reads_in = 1,
	};

	if (qp->qp_type != IBV_QPT_RAW_PACKET)
		stop_unless(!ibv_query_gid(qp->context, 1, 1, &path.peer_gid), "reading a GID");
	return path;
}

static enum ibv_qp_type type_of(const struct shape *shape)
{
	if (shape->raw)
		return IBV_QPT_RAW_PACKET;
	return shape->datagrams ? IBV_QPT_UD : IBV_QPT_RC;
}

struct ibv_qp *rig_create_qp(struct rig *rig, uint32_t depth)
{
	const struct shape *shape = &rig->shape;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = rig->cq,
		.recv_cq = rig->recv_cq,
		.srq = rig->srq,
		.cap = { .max_send_wr = depth,
			 .max_recv_wr = shape->raw ? 0 : depth,
			 .max_send_sge = 1,
			 .max_recv_sge = 1,
			 .max_inline_data = shape->inline_data ? MESSAGE_BYTES : 0 },
		.qp_type = type_of(shape),
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (shape->extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = rig->domain,
		.send_ops_flags =
			IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ,
	};

	return ibv_create_qp_ex(rig->context, &attr);
}

void rig_start_qp(struct rig *rig, struct rig_qp *end)
{
	struct qp_path path = path_to(end->qp);

	stop_unless(!try_start_qp(end->qp, &path), "connecting");
	end->ex = rig->shape.extended ? ibv_qp_to_qp_ex(end->qp) : NULL;
}

/* A kernel faults a ring in as it pins it. The stand-in would leave that to a measured verb. */
static void fault_in(struct standin_queue ring)
{
	volatile uint8_t *bytes = ring.buffer;

	for (uint32_t at = 0; at < ring.size; at += PAGE_BYTES)
		bytes[at] = bytes[at];
}

static void fault_in_rings(struct rig *rig)
{
	const uint8_t *last_cq_ring[2] = {};

	for (int i = 0; i < rig->shape.qps; i++) {
		struct ibv_qp *qp = rig->endpoints[i].qp;

		fault_in(standin_qp_queue(qp, STANDIN_REQUESTER_SQ));
		fault_in(standin_qp_queue(qp, STANDIN_RESPONDER_RQ));
		for (int send_side = 0; send_side < 2; send_side++) {
			struct standin_queue ring = standin_qp_cq_queue(qp, send_side);

			if (ring.buffer != last_cq_ring[send_side])
				fault_in(ring);
			last_cq_ring[send_side] = ring.buffer;
		}
	}
}

static bool open_qp(struct rig *rig, struct rig_qp *end)
{
	uint32_t depth = rig->shape.qps > ROUND ? CROWD_DEPTH : DEPTH;

	end->qp = rig_create_qp(rig, rig->shape.cold ? COLD_DEPTH : depth);
	if (end->qp)
		rig_start_qp(rig, end);
	return end->qp;
}

static void open_raw_receiver(struct rig *rig)
{
	struct ibv_wq_init_attr wq = { .max_wr = DEPTH, .max_sge = 1, .pd = rig->pd };
	struct ibv_rwq_ind_table_init_attr table = { .ind_tbl = &rig->wq };
	struct ibv_qp_init_attr_ex rss = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask =
			IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
		.pd = rig->pd,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
	};

	wq.cq = rig->recv_cq = ibv_create_cq(rig->context, DEPTH, NULL, NULL, 0);
	rig->wq = ibv_create_wq(rig->context, &wq);
	stop_unless(rig->wq, "creating a WQ");
	rss.rwq_ind_tbl = rig->table = ibv_create_rwq_ind_table(rig->context, &table);
	rig->rss = ibv_create_qp_ex(rig->context, &rss);
	stop_unless(rig->rss, "creating an RSS QP");
}

static void open_ah(struct rig *rig)
{
	struct qp_path path = path_to(rig->endpoints->qp);
	struct ibv_qp_attr attr = path_attributes(&path, IBV_QPS_RTR);

	rig->ah = ibv_create_ah(rig->pd, &attr.ah_attr);
	stop_unless(rig->ah, "creating an AH");
}

static bool open_cq(struct rig *rig)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = rig->shape.completions ?: DEPTH,
					    .wc_flags = IBV_WC_EX_WITH_BYTE_LEN };

	if (rig->shape.thread_domain) {
		rig->td = ibv_alloc_td(rig->context, &(struct ibv_td_init_attr){});
		if (!rig->td)
			return false;
		rig->domain = ibv_alloc_parent_domain(
			rig->context,
			&(struct ibv_parent_domain_init_attr){ .pd = rig->pd, .td = rig->td });
		attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD;
		attr.parent_domain = rig->domain;
	}
	if (rig->shape.extended || rig->td) {
		rig->cq_ex = ibv_create_cq_ex(rig->context, &attr);
		rig->cq = rig->cq_ex ? ibv_cq_ex_to_cq(rig->cq_ex) : NULL;
	} else {
		rig->cq = ibv_create_cq(rig->context, attr.cqe, NULL, NULL, 0);
	}
	rig->recv_cq = rig->shape.separate_cqs
			       ? ibv_create_cq(rig->context, attr.cqe, NULL, NULL, 0)
			       : rig->cq;
	return rig->cq && rig->recv_cq;
}

static bool open_srq(struct rig *rig)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = SRQ_DEPTH, .max_sge = 1 } };

	rig->srq = ibv_create_srq(rig->pd, &attr);
	return rig->srq;
}

bool rig_open(struct rig *rig, struct shape shape)
{
	shape.qps += !shape.qps;
	*rig = (struct rig){ .shape = shape, .context = shape.context };
	rig->endpoints = calloc(shape.qps, sizeof(*rig->endpoints));
	stop_unless(rig->endpoints, "allocating the QPs");
	if (shape.bare) {
		bare_open(rig);
		return true;
	}
	if (shape.datagrams)
		stop_unless(!standin_set("kernel-ud", "yes"), "patching the kernel");
	if (!rig->context)
		rig->context = open_device(shape.raw ? "manae_0" : "mana_0");
	standin_trap_doorbells(rig->context, false);
	rig->domain = rig->pd = ibv_alloc_pd(rig->context);
	stop_unless(rig->pd, "allocating a PD");
	rig->mr = ibv_reg_mr(rig->pd, message, sizeof(message), IBV_ACCESS_LOCAL_WRITE);
	stop_unless(rig->mr, "registering memory");
	rig->sge = (struct ibv_sge){ (uintptr_t)message, sizeof(message), rig->mr->lkey };

	if (!open_cq(rig) || (shape.srq && !open_srq(rig)))
		return false;
	for (int i = 0; i < shape.qps; i++)
		if (!open_qp(rig, &rig->endpoints[i]))
			return false;
	if (shape.raw)
		open_raw_receiver(rig);
	if (shape.datagrams)
		open_ah(rig);
	if (shape.cold)
		fault_in_rings(rig);
	return true;
}

static void destroy_objects(struct rig *rig)
{
	int err = 0;

	if (rig->rss)
		err = ibv_destroy_qp(rig->rss) || ibv_destroy_rwq_ind_table(rig->table) ||
		      ibv_destroy_wq(rig->wq);
	for (int i = 0; i < rig->shape.qps && rig->endpoints[i].qp; i++)
		err |= ibv_destroy_qp(rig->endpoints[i].qp);
	if (rig->ah)
		err |= ibv_destroy_ah(rig->ah);
	if (rig->srq)
		err |= ibv_destroy_srq(rig->srq);
	if (rig->recv_cq && rig->recv_cq != rig->cq)
		err |= ibv_destroy_cq(rig->recv_cq);
	if (rig->cq)
		err |= ibv_destroy_cq(rig->cq);
	if (rig->td)
		err |= ibv_dealloc_pd(rig->domain) || ibv_dealloc_td(rig->td);
	err |= ibv_dereg_mr(rig->mr) || ibv_dealloc_pd(rig->pd);
	if (!rig->shape.context)
		err |= ibv_close_device(rig->context);
	stop_unless(!err, "closing");
	if (rig->shape.datagrams)
		stop_unless(!standin_set("kernel-ud", "no"), "restoring the kernel");
}

void rig_close(struct rig *rig)
{
	(rig->shape.bare ? bare_close : destroy_objects)(rig);
	free(rig->endpoints);
}

void rig_deal(struct rig *rig, enum ibv_wr_opcode opcode, int chain)
{
	for (int i = 0; i < ROUND; i++) {
		rig->turn[i] = &rig->endpoints[rig->next_turn];
		rig->targets[i] = rig->turn[i]->qp;
		if ((i + 1) % chain == 0)
			rig->next_turn = (rig->next_turn + 1) % rig->shape.qps;
	}
	for (int i = 0; i < chain; i++) {
		bool last = i + 1 == chain;

		rig->sends[i] = (struct ibv_send_wr){
			.wr_id = rig->first_wr_id + i,
			.next = last ? NULL : &rig->sends[i + 1],
			.sg_list = &rig->sge,
			.num_sge = 1,
			.opcode = opcode,
			.send_flags =
				IBV_SEND_SIGNALED | (rig->shape.inline_data ? IBV_SEND_INLINE : 0),
			.wr.rdma = { rig->sge.addr, rig->mr->rkey },
		};
		if (rig->ah) {
			rig->sends[i].wr.ud.ah = rig->ah;
			rig->sends[i].wr.ud.remote_qpn = rig->endpoints->qp->qp_num;
			rig->sends[i].wr.ud.remote_qkey = 0;
		}
		rig->receives[i] = (struct ibv_recv_wr){
			.wr_id = rig->first_wr_id + i,
			.next = last ? NULL : &rig->receives[i + 1],
			.sg_list = &rig->sge,
			.num_sge = 1,
		};
	}
}

/* Each send takes one PSN, counted from 0. */
void rig_acknowledge(struct rig *rig, int count, int sends_per_cqe)
{
	for (int i = 0; i < count; i++) {
		struct rig_qp *end = rig->turn[i];
		uint32_t psn = end->sends_done++;
		uint32_t sent[STANDIN_CQE_WORDS] = { CQE_ETHERNET_SENT };
		uint32_t datagram[STANDIN_CQE_WORDS] = { CQE_DATAGRAM, psn * DATAGRAM_WQE_BYTES };
		uint32_t acked[STANDIN_CQE_WORDS] = { CQE_PSN_REACHED, 0, psn & 0xffffff };

		if (rig->shape.bare)
			bare_complete(end->qp, true);
		else if (rig->shape.raw)
			standin_inject_qp_cqe(end->qp, STANDIN_REQUESTER_SQ, sent);
		else if (rig->shape.datagrams)
			standin_inject_qp_cqe(end->qp, STANDIN_REQUESTER_SQ, datagram);
		else if ((i + 1) % sends_per_cqe == 0 || i + 1 == count || rig->turn[i + 1] != end)
			standin_inject_qp_cqe(end->qp, STANDIN_REQUESTER_RQ, acked);
	}
}

void rig_deliver(struct rig *rig, int count)
{
	for (int i = 0; i < count; i++) {
		struct rig_qp *end = rig->turn[i];
		uint32_t position = end->receives_done++ * RECEIVE_WQE_BYTES;
		uint32_t type = rig->shape.datagrams ? CQE_DATAGRAM : CQE_RECEIVED;
		uint32_t rdma[STANDIN_CQE_WORDS] = { type, MESSAGE_BYTES, 0, 0, position };
		uint32_t raw[STANDIN_CQE_WORDS] = { CQE_ETHERNET_RECEIVED, 0, MESSAGE_BYTES };

		if (rig->shape.bare)
			bare_complete(end->qp, false);
		else if (rig->shape.raw)
			standin_inject_cqe(rig->recv_cq, standin_wq_queue(rig->wq).id, false, raw);
		else
			standin_inject_qp_cqe(end->qp, STANDIN_RESPONDER_RQ, rdma);
	}
}

/* The model writes each CQE, and its last word is then put back to what it was. */
void rig_withhold_replies(struct rig *rig)
{
	const struct rig_qp *end = rig->endpoints;
	struct standin_queue ring = standin_qp_cq_queue(end->qp, true);

	for (int i = 0; i < 2 * ROUND; i++) {
		uint32_t start = (end->sends_done + end->receives_done) * CQE_BYTES % ring.size;
		uint32_t *place = (uint32_t *)(ring.buffer + start) + STANDIN_CQE_WORDS;
		uint32_t before = *place;

		if (i % 2)
			rig_deliver(rig, 1);
		else
			rig_acknowledge(rig, 1, 1);
		rig->withheld[i] = (struct withheld_cqe){ place, *place };
		*place = before;
	}
}

void rig_spoil_completions(struct rig *rig, int count)
{
	memset(rig->completions, 0xff, count * sizeof(*rig->completions));
}

void rig_check_completions(const struct rig *rig, int count, int chain)
{
	for (int i = 0; i < count; i++)
		stop_unless(rig->completions[i].wr_id == rig->first_wr_id + i % chain &&
				    !rig->completions[i].status,
			    "a request");
}
