// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "post.h"

#include <endian.h>
#include <string.h>

#define MOST_PIECES 64

static uint32_t request_count(const struct posting *posting)
{
	return posting->count ? posting->count : 1;
}

static uint32_t sge_count(const struct posting *posting)
{
	if (!posting->length)
		return 0;
	return posting->sges ? posting->sges : 1;
}

struct ibv_sge sge_at(const struct pair_end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + offset, length, end->mr->lkey };
}

/* One allocation holds the requests and, after them, their SGEs. */
static void *allocate_chain(const struct pair_end *end, const struct posting *posting,
			    size_t wr_bytes, struct ibv_sge **sges)
{
	size_t count = request_count(posting);
	size_t pieces = sge_count(posting);
	uint32_t offset = posting->offset;
	uint8_t *chain;

	check(count <= UINT16_MAX && pieces <= MOST_PIECES);
	check(offset + (uint64_t)count * posting->length <= end->spec.bytes);
	chain = scratch(count * (wr_bytes + pieces * sizeof(**sges)));
	*sges = (struct ibv_sge *)(chain + count * wr_bytes);
	for (size_t i = 0; i < count * pieces; i++) {
		uint32_t length = posting->length / pieces;

		if (i % pieces == 0)
			length += posting->length % pieces;
		(*sges)[i] = sge_at(end, offset, length);
		if (posting->options & BAD_LKEY)
			(*sges)[i].lkey ^= KEY_DAMAGE;
		offset += length;
	}
	return chain;
}

static enum ibv_wr_opcode opcode_of(const struct posting *posting)
{
	if (!posting->immediate)
		return posting->opcode;
	return posting->opcode == IBV_WR_SEND ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
}

struct ibv_send_wr *build_sends(const struct pair_end *end, struct posting posting)
{
	struct ibv_sge *sges;
	struct ibv_send_wr *chain = allocate_chain(end, &posting, sizeof(*chain), &sges);
	size_t count = request_count(&posting);

	for (size_t i = 0; i < count; i++) {
		struct ibv_send_wr *wr = &chain[i];

		wr->wr_id = posting.wr_id + i;
		wr->next = i + 1 < count ? wr + 1 : NULL;
		wr->sg_list = sges + i * sge_count(&posting);
		wr->num_sge = (int)sge_count(&posting);
		wr->opcode = opcode_of(&posting);
		wr->send_flags =
			posting.flags | (posting.options & UNSIGNALED ? 0 : IBV_SEND_SIGNALED);
		wr->imm_data = htobe32(posting.immediate);
		wr->wr.rdma.remote_addr =
			end->other.buffer + posting.remote_offset + i * posting.length;
		wr->wr.rdma.rkey = end->other.rkey ^ (posting.options & BAD_RKEY ? KEY_DAMAGE : 0);
		if (is_ud(end)) {
			wr->wr.ud.ah = end->ah;
			wr->wr.ud.remote_qpn = end->other.qp_num;
			wr->wr.ud.remote_qkey =
				QKEY ^ (posting.options & BAD_QKEY ? KEY_DAMAGE : 0);
		}
	}
	return chain;
}

static void add_room_for_grhs(const struct pair_end *end, struct ibv_recv_wr *chain, size_t count)
{
	const struct ibv_mr *mr = end->grh_mr;
	struct ibv_sge *sges = scratch(count * (chain->num_sge + 1) * sizeof(*sges));

	for (struct ibv_recv_wr *wr = chain; wr; wr = wr->next) {
		sges[0] = (struct ibv_sge){ (uintptr_t)mr->addr, mr->length, mr->lkey };
		memcpy(sges + 1, wr->sg_list, wr->num_sge * sizeof(*sges));
		wr->sg_list = sges;
		sges += ++wr->num_sge;
	}
}

struct ibv_recv_wr *build_receives(const struct pair_end *end, struct posting posting)
{
	struct ibv_sge *sges;
	struct ibv_recv_wr *chain = allocate_chain(end, &posting, sizeof(*chain), &sges);
	size_t count = request_count(&posting);

	for (size_t i = 0; i < count; i++)
		chain[i] = (struct ibv_recv_wr){
			.wr_id = posting.wr_id + i,
			.next = i + 1 < count ? &chain[i + 1] : NULL,
			.sg_list = sges + i * sge_count(&posting),
			.num_sge = (int)sge_count(&posting),
		};
	if (is_ud(end))
		add_room_for_grhs(end, chain, count);
	return chain;
}

static void set_inline_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[MOST_PIECES];

	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){ (void *)(uintptr_t)wr->sg_list[i].addr,
						   wr->sg_list[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, pieces[0].addr, pieces[0].length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
}

void add_to_batch(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags;
	switch (wr->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	default:
		fail("the QP was not created for opcode %d", wr->opcode);
	}
	if (qp->qp_base.qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (wr->send_flags & IBV_SEND_INLINE)
		set_inline_data(qp, wr);
	else if (wr->num_sge == 1)
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
}

int submit(struct pair_end *end, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (!end->qp_ex)
		return ibv_post_send(end->qp, wr, bad);
	*bad = wr;
	ibv_wr_start(end->qp_ex);
	for (; wr; wr = wr->next)
		add_to_batch(end->qp_ex, wr);
	return ibv_wr_complete(end->qp_ex);
}

void submit_sends(struct pair_end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	check_errno(submit(end, wr, &bad), 0, end->qp_ex ? "ibv_wr_complete" : "ibv_post_send");
}

void submit_receives(struct pair_end *end, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	if (end->srq)
		check_ok(ibv_post_srq_recv(end->srq, wr, &bad));
	else
		check_ok(ibv_post_recv(end->qp, wr, &bad));
}
