/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The rig's driver for RC and UC QPs. */
#include "rig.h"

#define SQ_BYTES 16384
#define TRAILER_BYTES 16
#define CHECK_SEQUENCE (1u << 30)

/* Which attributes a modify to each state passes, as the verbs' mask. */
#define MASK_INIT 0x000039
#define MASK_RTR 0x129181
#define MASK_RTS 0x012e01

static uint64_t ring_region(struct host *host, struct ring *ring, uint32_t bytes, uint32_t extra)
{
	if (!ring->bytes)
		*ring = (struct ring){ .address = allocate(host, bytes + extra), .bytes = bytes };
	return create_region(host, ring->address, ring->bytes + extra);
}

void create_qp(struct qp *qp, struct adapter *adapter, bool is_uc)
{
	struct host *host = adapter->host;
	uint64_t sq = ring_region(host, &qp->sq, SQ_BYTES, is_uc ? 0 : TRAILER_BYTES);
	uint64_t spare_sq = ring_region(host, &qp->spare_sq, PAGE, 0);
	uint64_t rq = ring_region(host, &qp->rq, PAGE, 0);
	uint64_t read_rq = is_uc ? 0 : ring_region(host, &qp->read_rq, PAGE, 0);
	const uint8_t *ids = host->response + 8;

	qp->adapter = adapter;
	qp->is_uc = is_uc;
	qp->attributes = (struct attributes){ .timeout = 14,
					      .retries = 7,
					      .rnr_retries = 7,
					      .rnr_timer = 12,
					      .reads_out = 16,
					      .reads_in = 16,
					      .access = 6 };
	if (is_uc) {
		RUN(host, CREATE_UC_QP, WIDE(adapter->rnic), WIDE(adapter->pd.handle),
		    WIDE(adapter->send_cq_handle), WIDE(adapter->receive_cq_handle), WIDE(sq),
		    WIDE(rq), WIDE(spare_sq), 0, 0, 0, 128, 128, 2, 2, 0);
	} else {
		RUN(host, CREATE_RC_QP, WIDE(adapter->rnic), WIDE(adapter->pd.handle),
		    WIDE(adapter->send_cq_handle), WIDE(adapter->receive_cq_handle), WIDE(sq),
		    WIDE(spare_sq), 0, 0, WIDE(read_rq), WIDE(rq), 0, 0, 0, 0, 2, 0, 0, 128, 128, 2,
		    2, 0);
		qp->read_rq.id = get_le32(ids + 12);
	}
	qp->handle = created(host).handle;
	qp->sq.id = get_le32(ids);
	qp->spare_sq.id = get_le32(ids + (is_uc ? 8 : 4));
	qp->rq.id = get_le32(ids + (is_uc ? 4 : 16));
}

static void write_path(uint8_t *path, const struct qp *qp)
{
	bool ipv6 = qp->attributes.ipv6;

	reverse(path, qp->adapter->gids[ipv6], 16);
	reverse(path + 16, qp->peer->adapter->gids[ipv6], 16);
	reverse(path + 32, qp->adapter->host->mac[0], MODEL_MAC_BYTES);
	reverse(path + 38, qp->peer->adapter->host->mac[0], MODEL_MAC_BYTES);
	PUT_WORDS(path + 44, 64 << 16 | (ipv6 ? 0x202 : 0x101), 4791 << 16 | 0xc000);
}

uint32_t modify(struct qp *qp, enum state state)
{
	static const uint32_t masks[ERR + 1] = {
		[INIT] = MASK_INIT, [RTR] = MASK_RTR, [RTS] = MASK_RTS
	};
	const struct attributes *with = &qp->attributes;
	uint8_t request[144] = { 0 };

	PUT_WORDS(request, WIDE(qp->adapter->rnic), WIDE(qp->handle), masks[state] | 1, 0, state, 3,
		  FIRST_PSN, FIRST_PSN, qp->peer->rq.id, with->reads_in, with->retries,
		  with->rnr_retries, with->rnr_timer);
	write_path(request + 64, qp);
	PUT_WORDS(request + 132, with->access, with->reads_out << 8 | with->timeout);
	return execute(qp->adapter->host, MODIFY_QP, with->linux_6_12 ? 1 : 3, request,
		       with->linux_6_12 ? 120 : sizeof(request));
}

static void connect_to(struct qp *qp, struct qp *peer)
{
	qp->peer = peer;
	for (enum state state = RESET; state <= RTS; state++)
		assert_int_equal(modify(qp, state), MODEL_STATUS_OK);
	qp->sq.position = qp->rq.position = qp->read_rq.position = 0;
	qp->psn = FIRST_PSN;
	qp->ssn = 1;
	if (!qp->is_uc)
		PUT_WORDS(trailer(qp), 0x4b424c52, TRAILER_BYTES, 0, 0);
}

void connect_qps(struct qp *one, struct qp *other)
{
	connect_to(one, other);
	connect_to(other, one);
}

void switch_to_uc(struct rig *rig)
{
	create_qp(&rig->client, &rig->adapters[0], true);
	create_qp(&rig->server, &rig->adapters[1], true);
	connect_qps(&rig->client, &rig->server);
}

uint8_t *data(const struct qp *qp, uint32_t offset)
{
	return at(qp->adapter->host, qp->adapter->buffer.address + offset);
}

uint32_t *trailer(const struct qp *qp)
{
	return (uint32_t *)at(qp->adapter->host, qp->sq.address + qp->sq.bytes);
}

static struct buffer part(const struct qp *qp, uint32_t offset, uint32_t bytes)
{
	const struct buffer *whole = &qp->adapter->buffer;

	return bytes ? (struct buffer){ whole->address + offset, whole->key, bytes }
		     : (struct buffer){ .address = 1 };
}

struct request send_request(const struct qp *qp, struct work work)
{
	const struct buffer *remote = &qp->peer->adapter->buffer;
	uint64_t address = remote->address + work.offset;
	bool padded = work.operation != WRITE_IMMEDIATE;
	bool one_sided = work.operation == WRITE || work.operation == READ;
	struct request request = {
		.header = { padded, MTU << 16 | (one_sided ? 0 : CHECK_SEQUENCE) },
		.oob = { qp->psn << 8 | work.flags | work.operation, qp->ssn, work.immediate },
		.oob_bytes = padded ? 24 : 32,
		.sges = { part(qp, work.offset, work.operation == READ ? 0 : work.bytes) },
		.sge_count = 1 + padded,
	};

	if (work.operation >= WRITE)
		PUT_WORDS(request.oob + 2, address >> 32, (uint32_t)address, remote->key,
			  work.bytes, work.immediate);
	return request;
}

struct request read_destination(const struct qp *qp, struct work work)
{
	return (struct request){ .header = { 0, CHECK_SEQUENCE },
				 .oob = { qp->psn },
				 .sges = { part(qp, work.offset, work.bytes) },
				 .sge_count = 1 };
}

void write_send(struct qp *qp, const struct request *request, uint32_t bytes)
{
	if (!qp->is_uc)
		trailer(qp)[RIGHT] = qp->sq.position / 32;
	post(qp->adapter->host, &qp->sq, request);
	qp->psn = (qp->psn + MAX(howmany(bytes, MTU), 1)) & 0xffffff;
	qp->ssn++;
}

void ring_sq(struct qp *qp)
{
	ring_doorbell(qp->adapter->host, SQ_DOORBELL, qp->sq.id, qp->sq.position);
}

void ring_rq(struct qp *qp, const struct ring *rq, uint8_t wqes)
{
	ring_doorbell(qp->adapter->host, RQ_DOORBELL, (uint32_t)wqes << 24 | rq->id, rq->position);
}

void arm(struct qp *qp, uint32_t psn)
{
	ring_doorbell(qp->adapter->host, PSN_DOORBELL, 1 << 24 | qp->read_rq.id, psn);
}

void submit(struct qp *qp, const struct request *request, uint32_t bytes)
{
	write_send(qp, request, bytes);
	ring_sq(qp);
}

void post_work(struct qp *qp, struct work work)
{
	struct request request = read_destination(qp, work);

	if (work.operation == READ) {
		post(qp->adapter->host, &qp->read_rq, &request);
		ring_rq(qp, &qp->read_rq, 1);
	}
	request = send_request(qp, work);
	submit(qp, &request, work.bytes);
}

void post_receive(struct qp *qp, uint32_t offset, uint32_t bytes)
{
	struct request request = { .sges = { part(qp, offset, bytes) }, .sge_count = 1 };

	post(qp->adapter->host, &qp->rq, &request);
	ring_rq(qp, &qp->rq, 1);
}

const uint8_t *expect_cqe(struct qp *qp, const struct ring *queue, uint8_t type)
{
	struct adapter *adapter = qp->adapter;
	bool is_sq = queue == &qp->sq || queue == &qp->spare_sq;
	bool receive_side = queue == &qp->rq || (queue == &qp->spare_sq && !qp->is_uc);
	const uint8_t *cqe =
		poll_cq(adapter->host, receive_side ? &adapter->receive_cq : &adapter->send_cq);

	assert_non_null(cqe);
	assert_int_equal(cqe[0], type);
	assert_int_equal(bits(get_le32(cqe + 60), 24, 0), is_sq << 24 | queue->id);
	return cqe;
}

uint8_t expect_psn(struct qp *qp, uint32_t psn)
{
	const uint8_t *cqe = expect_cqe(qp, &qp->read_rq, 7);

	assert_int_equal(get_le32(cqe + 8), psn);
	return cqe[7];
}

void expect_error(struct qp *qp, const struct ring *queue, uint16_t code, uint32_t psn)
{
	const uint8_t *cqe = expect_cqe(qp, queue, 34);

	assert_int_equal(get_le32(cqe) >> 8, code);
	assert_int_equal(bits(get_le32(cqe + 8), 23, 0), psn);
}

void expect_no_cqe(struct qp *qp)
{
	assert_null(poll_cq(qp->adapter->host, &qp->adapter->send_cq));
	assert_null(poll_cq(qp->adapter->host, &qp->adapter->receive_cq));
}

void expect_all_acknowledged(struct qp *qp)
{
	uint32_t last = (qp->psn - 1) & 0xffffff;

	arm(qp, last);
	assert_int_equal(expect_psn(qp, last) >> 5, 0);
	trailer(qp)[LEFT] = qp->sq.position / 32;
}
