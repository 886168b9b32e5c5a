// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <stdlib.h>
#include <string.h>

#include "bare.h"

enum side {
	SENDS,
	RECEIVES,
	SIDES
};

enum {
	SEND_WORDS = 8,
	RECEIVE_WORDS = 4,
};

/* All that a verb reads of it is in one line, with the start of the ibv_qp. */
struct bare_qp {
	uint64_t (*rings)[PAGE_BYTES / sizeof(uint64_t)];
	uint64_t (*wr_ids)[COLD_DEPTH];
	uint32_t posted[SIDES], polled[SIDES];
	uint32_t number;
	struct ibv_qp verbs;
} __attribute__((aligned(LINE_BYTES)));

struct bare_cqe {
	struct bare_qp *qp; /* NULL once it is polled */
} __attribute__((aligned(LINE_BYTES)));

struct bare_cq {
	struct ibv_cq verbs;
	enum side side;
	struct bare_cqe *ring;
	uint32_t mask, written, polled;
};

static volatile uint64_t doorbell;

static struct bare_qp *to_bare_qp(struct ibv_qp *qp)
{
	return (struct bare_qp *)((char *)qp - offsetof(struct bare_qp, verbs));
}

/* Records a request, writes the SGE that ends its WQE, and returns the WQE. */
static inline uint64_t *add_request(struct bare_qp *qp, enum side side, size_t words,
				    uint64_t wr_id, const struct ibv_sge *sge)
{
	uint32_t index = qp->posted[side]++ % COLD_DEPTH;
	uint64_t *wqe = &qp->rings[side][index * words];

	qp->wr_ids[side][index] = wr_id;
	wqe[0] = index;
	wqe[words - 2] = sge->addr;
	wqe[words - 1] = (uint64_t)sge->length << 32 | sge->lkey;
	return wqe;
}

static int post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct bare_qp *qp = to_bare_qp(verbs);
	uint64_t *wqe = add_request(qp, SENDS, SEND_WORDS, wr->wr_id, wr->sg_list);

	wqe[1] = wr->opcode;
	wqe[2] = wr->wr.rdma.remote_addr;
	wqe[3] = wr->wr.rdma.rkey;
	doorbell = qp->posted[SENDS];
	return 0;
}

static int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct bare_qp *qp = to_bare_qp(verbs);

	add_request(qp, RECEIVES, RECEIVE_WORDS, wr->wr_id, wr->sg_list);
	doorbell = qp->posted[RECEIVES];
	return 0;
}

static int poll_cq(struct ibv_cq *verbs, int most, struct ibv_wc *wc)
{
	struct bare_cq *cq = (struct bare_cq *)verbs;
	enum side side = cq->side;
	int count;

	for (count = 0; count < most; count++) {
		struct bare_cqe *cqe = &cq->ring[(cq->polled + count) & cq->mask];
		struct bare_qp *qp = cqe->qp;

		if (!qp)
			break;
		cqe->qp = NULL;
		wc[count].wr_id = qp->wr_ids[side][qp->polled[side]++ % COLD_DEPTH];
		wc[count].status = IBV_WC_SUCCESS;
		wc[count].qp_num = qp->number;
	}
	cq->polled += count;
	return count;
}

static struct ibv_context context = {
	.ops = { .post_send = post_send, .post_recv = post_recv, .poll_cq = poll_cq },
};

static void *allocate(size_t alignment, size_t bytes)
{
	void *block = aligned_alloc(alignment, bytes);

	stop_unless(block, "allocating the floor's queues");
	explicit_bzero(block, bytes);
	return block;
}

/* `entries` is a power of two. */
static struct ibv_cq *create_cq(enum side side, uint32_t entries)
{
	struct bare_cq *cq = allocate(_Alignof(struct bare_cq), sizeof(*cq));

	cq->verbs.context = &context;
	cq->side = side;
	cq->ring = allocate(PAGE_BYTES, entries * sizeof(*cq->ring));
	cq->mask = entries - 1;
	return &cq->verbs;
}

static void destroy_cq(struct ibv_cq *cq)
{
	free(((struct bare_cq *)cq)->ring);
	free(cq);
}

void bare_open(struct rig *rig)
{
	static struct ibv_mr no_keys;

	rig->mr = &no_keys;
	rig->cq = create_cq(SENDS, rig->shape.completions);
	rig->recv_cq = create_cq(RECEIVES, rig->shape.completions);
	for (int i = 0; i < rig->shape.qps; i++) {
		struct bare_qp *qp = allocate(LINE_BYTES, sizeof(*qp));

		qp->rings = allocate(PAGE_BYTES, SIDES * sizeof(*qp->rings));
		qp->wr_ids = allocate(LINE_BYTES, SIDES * sizeof(*qp->wr_ids));
		qp->number = qp->verbs.qp_num = i + 1;
		qp->verbs.context = &context;
		qp->verbs.send_cq = rig->cq;
		qp->verbs.recv_cq = rig->recv_cq;
		rig->endpoints[i].qp = &qp->verbs;
	}
}

void bare_close(struct rig *rig)
{
	for (int i = 0; i < rig->shape.qps; i++) {
		struct bare_qp *qp = to_bare_qp(rig->endpoints[i].qp);

		free(qp->rings);
		free(qp->wr_ids);
		free(qp);
	}
	destroy_cq(rig->cq);
	destroy_cq(rig->recv_cq);
}

void bare_complete(struct ibv_qp *qp, bool send)
{
	struct bare_cq *cq = (struct bare_cq *)(send ? qp->send_cq : qp->recv_cq);

	cq->ring[cq->written++ & cq->mask].qp = to_bare_qp(qp);
}
