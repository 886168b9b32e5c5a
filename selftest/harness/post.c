// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "post.h"

#include <endian.h>

#define MOST_PIECES 64
/* Changes a key's index and its tag, wherever a device keeps them. */
#define KEY_DAMAGE 0x00550055

static uint32_t request_count(const struct request *request)
{
	return request->count ? request->count : 1;
}

static uint32_t sge_count(const struct request *request)
{
	if (!request->length)
		return 0;
	return request->sges ? request->sges : 1;
}

struct ibv_sge sge_at(const struct endpoint *endpoint, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)endpoint->buffer + offset, length, endpoint->mr->lkey };
}

/* One allocation holds the requests and, after them, their SGEs. */
static void *allocate_chain(const struct endpoint *endpoint, const struct request *request,
			    size_t wr_bytes, struct ibv_sge **sges)
{
	size_t count = request_count(request);
	size_t pieces = sge_count(request);
	uint32_t offset = request->offset;
	uint8_t *chain;

	check(count <= UINT16_MAX && pieces <= MOST_PIECES);
	check(offset + (uint64_t)count * request->length <= endpoint->spec.bytes);
	chain = scratch(count * (wr_bytes + pieces * sizeof(**sges)));
	*sges = (struct ibv_sge *)(chain + count * wr_bytes);
	for (size_t i = 0; i < count * pieces; i++) {
		uint32_t length = request->length / pieces;

		if (i % pieces == 0)
			length += request->length % pieces;
		(*sges)[i] = sge_at(endpoint, offset, length);
		if (request->options & BAD_LKEY)
			(*sges)[i].lkey ^= KEY_DAMAGE;
		offset += length;
	}
	return chain;
}

static enum ibv_wr_opcode opcode_of(const struct request *request)
{
	if (!request->immediate)
		return request->opcode;
	return request->opcode == IBV_WR_SEND ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
}

struct ibv_send_wr *build_sends(const struct endpoint *endpoint, struct request request)
{
	struct ibv_sge *sges;
	struct ibv_send_wr *chain = allocate_chain(endpoint, &request, sizeof(*chain), &sges);
	size_t count = request_count(&request);

	for (size_t i = 0; i < count; i++) {
		struct ibv_send_wr *wr = &chain[i];

		wr->wr_id = request.wr_id + i;
		wr->next = i + 1 < count ? wr + 1 : NULL;
		wr->sg_list = sges + i * sge_count(&request);
		wr->num_sge = (int)sge_count(&request);
		wr->opcode = opcode_of(&request);
		wr->send_flags =
			request.flags | (request.options & UNSIGNALED ? 0 : IBV_SEND_SIGNALED);
		wr->imm_data = htobe32(request.immediate);
		wr->wr.rdma.remote_addr =
			endpoint->other.buffer + request.remote_offset + i * request.length;
		wr->wr.rdma.rkey =
			endpoint->other.rkey ^ (request.options & BAD_RKEY ? KEY_DAMAGE : 0);
	}
	return chain;
}

struct ibv_recv_wr *build_receives(const struct endpoint *endpoint, struct request request)
{
	struct ibv_sge *sges;
	struct ibv_recv_wr *chain = allocate_chain(endpoint, &request, sizeof(*chain), &sges);
	size_t count = request_count(&request);

	for (size_t i = 0; i < count; i++)
		chain[i] = (struct ibv_recv_wr){
			.wr_id = request.wr_id + i,
			.next = i + 1 < count ? &chain[i + 1] : NULL,
			.sg_list = sges + i * sge_count(&request),
			.num_sge = (int)sge_count(&request),
		};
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
	if (wr->send_flags & IBV_SEND_INLINE)
		set_inline_data(qp, wr);
	else if (wr->num_sge == 1)
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	else
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
}

int submit(struct endpoint *endpoint, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	if (!endpoint->qp_ex)
		return ibv_post_send(endpoint->qp, wr, bad);
	*bad = wr;
	ibv_wr_start(endpoint->qp_ex);
	for (; wr; wr = wr->next)
		add_to_batch(endpoint->qp_ex, wr);
	return ibv_wr_complete(endpoint->qp_ex);
}

void submit_sends(struct endpoint *endpoint, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	check_errno(submit(endpoint, wr, &bad), 0,
		    endpoint->qp_ex ? "ibv_wr_complete" : "ibv_post_send");
}

void submit_receives(struct endpoint *endpoint, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	check_ok(ibv_post_recv(endpoint->qp, wr, &bad));
}
