// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What Linux never asks of UD. These need the kernel patch, and send only to their own adapter. */
#include <endian.h>

#include "probes.h"
#include "rnic.h"

#define DEPTH 4
#define MANY_SGES 3
#define CQ_ENTRIES 64
#define GRH_BYTES 40
#define MESSAGE_BYTES 24
#define SHORT_BYTES 8
#define ROOM (GRH_BYTES + MESSAGE_BYTES)
#define BUFFER_BYTES 4096
#define RECEIVE_AT 2048
#define IMMEDIATE 0x01020304
#define CQE_DATAGRAM_SENT 1
#define CQE_DATAGRAM_IMMEDIATE 2
#define FIRST_SEND_KEY_ERROR 0x206
#define LAST_SEND_KEY_ERROR 0x208

/* A QP that sends to itself. The provider never polls its CQs. */
struct loop {
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	struct raw_cq cq[SIDE_COUNT];
};

static int release_ah(void *ah)
{
	return ibv_destroy_ah(ah);
}

/* Its QP is NULL if the firmware refuses one. */
static struct loop try_loop(void)
{
	struct qp_path path = { .port = adapter.port_number,
				.gid_index = adapter.gid_index,
				.peer_gid = adapter.gid,
				.send_psn = FIRST_PSN,
				.qkey = QKEY };
	struct ibv_qp_attr route = path_attributes(&path, IBV_QPS_RTS);
	struct ibv_qp_init_attr attr = { .cap = { DEPTH, DEPTH, MANY_SGES, MANY_SGES },
					 .qp_type = IBV_QPT_UD,
					 .sq_sig_all = 1 };
	struct loop loop = {};

	/* An earlier loop's failure must not pass for this one's. */
	read_async_events(IBV_EVENT_QP_FATAL);
	loop.mr = created(ibv_reg_mr(adapter.pd, scratch(BUFFER_BYTES), BUFFER_BYTES,
				     IBV_ACCESS_LOCAL_WRITE));
	defer(release_mr, loop.mr);
	attr.send_cq = created(ibv_create_cq(adapter.context, CQ_ENTRIES, NULL, NULL, 0));
	defer(release_cq, attr.send_cq);
	attr.recv_cq = created(ibv_create_cq(adapter.context, CQ_ENTRIES, NULL, NULL, 0));
	defer(release_cq, attr.recv_cq);

	loop.qp = ibv_create_qp(adapter.pd, &attr);
	if (!loop.qp && errno == EPROTO)
		return loop;
	if (!loop.qp && (errno == EOPNOTSUPP || errno == EINVAL))
		skip("UD QPs are not supported");
	defer(release_qp, check_created(loop.qp, "ibv_create_qp"));
	check_ok(try_start_qp(loop.qp, &path));
	loop.ah = created(ibv_create_ah(adapter.pd, &route.ah_attr));
	defer(release_ah, loop.ah);
	loop.cq[SEND_SIDE] = view_cq(attr.send_cq);
	loop.cq[RECV_SIDE] = view_cq(attr.recv_cq);
	return loop;
}

static struct loop open_loop(void)
{
	struct loop loop = try_loop();

	if (!loop.qp)
		skip("the firmware refuses UD QPs: see ud-user-doorbell");
	return loop;
}

static void cut(const struct loop *loop, uint32_t offset, uint32_t bytes, struct ibv_sge *sges,
		uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		uint32_t start = bytes * i / count, end = bytes * (i + 1) / count;

		sges[i] = (struct ibv_sge){ (uintptr_t)loop->mr->addr + offset + start, end - start,
					    loop->mr->lkey };
	}
}

/* With room for a message of MESSAGE_BYTES, and no more. */
static void offer_receive(const struct loop *loop, int sge_count)
{
	struct ibv_sge sges[MANY_SGES];
	struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = sge_count }, *bad;

	cut(loop, RECEIVE_AT, ROOM, sges, sge_count);
	check_ok(ibv_post_recv(loop->qp, &wr, &bad));
}

struct datagram {
	uint32_t bytes; /* 0 for MESSAGE_BYTES */
	int sges;	/* 0 for 1 */
	uint32_t key_damage;
	bool has_immediate;
};

static void post_datagram(const struct loop *loop, struct datagram datagram)
{
	struct ibv_sge sges[MANY_SGES];
	struct ibv_send_wr *bad, wr = {
		.sg_list = sges,
		.num_sge = datagram.sges ?: 1,
		.opcode = datagram.has_immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND,
		.imm_data = htobe32(IMMEDIATE),
		.wr.ud = { loop->ah, loop->qp->qp_num, QKEY },
	};

	cut(loop, 0, datagram.bytes ?: MESSAGE_BYTES, sges, wr.num_sge);
	sges[0].lkey ^= datagram.key_damage;
	check_ok(ibv_post_send(loop->qp, &wr, &bad));
}

#define send_datagram(loop, ...) (HERE(), post_datagram(loop, (struct datagram){ __VA_ARGS__ }))

/* The side's next CQE. Without error CQEs a failure gives only an event, and then this is zeros. */
static struct cqe await_outcome(struct loop *loop, enum side side)
{
	struct wait wait = start_wait();
	struct cqe cqe = {};

	for (;;) {
		/* Asked first, as a CQE is written before its event. */
		bool has_failed = is_readable(adapter.context->async_fd);

		if (read_cqe(&loop->cq[side], &cqe) || has_failed)
			return cqe;
		if (!keep_waiting(&wait))
			fail("a datagram gave its %s neither a CQE nor an event",
			     side == SEND_SIDE ? "sender" : "receiver");
	}
}

static uint32_t vendor_code(const struct cqe *cqe)
{
	return field(cqe->word[0], cqe_type(cqe) == CQE_ERROR ? 17 : 16, 8);
}

static bool is_success(struct cqe cqe)
{
	return cqe_type(&cqe) && cqe_type(&cqe) != CQE_ERROR &&
	       !(cqe_is_from_sq(&cqe) && vendor_code(&cqe));
}

/* One that has carried a plain datagram, so that a later failure is due to what is probed. */
static struct loop open_working_loop(void)
{
	struct loop loop = open_loop();

	offer_receive(&loop, 1);
	send_datagram(&loop);
	if (!is_success(await_outcome(&loop, SEND_SIDE)))
		skip("a plain UD send fails: see ud-address-key");
	check(is_success(await_outcome(&loop, RECV_SIDE)));
	return loop;
}

void probe_ud_user_doorbell(void)
{
	struct loop loop = try_loop();

	/* Even a send that fails shows that the doorbell was heard. */
	if (loop.qp) {
		send_datagram(&loop);
		await_outcome(&loop, SEND_SIDE);
	}
	observe(loop.qp ? "accepted" : "refused");
}

void probe_ud_address_key(void)
{
	struct loop loop = open_loop();
	struct cqe cqe;
	uint32_t code;

	offer_receive(&loop, 1);
	send_datagram(&loop);
	cqe = await_outcome(&loop, SEND_SIDE);
	code = vendor_code(&cqe);
	if (is_success(cqe)) {
		/* Only an address that was read from the right place brings it back. */
		check(is_success(await_outcome(&loop, RECV_SIDE)));
		observe("any");
	} else if (!code) {
		observe("other: a plain send fails, and no CQE says why");
	} else if (code >= FIRST_SEND_KEY_ERROR && code <= LAST_SEND_KEY_ERROR) {
		observe("physical");
	} else {
		observe("other: a plain send gives the vendor error %#x", code);
	}
}

void probe_ud_immediate(void)
{
	struct loop loop = open_working_loop();
	struct cqe cqe;

	offer_receive(&loop, 1);
	send_datagram(&loop, .has_immediate = true);
	if (!is_success(await_outcome(&loop, SEND_SIDE))) {
		observe("refused");
		return;
	}
	cqe = await_outcome(&loop, RECV_SIDE);
	if (cqe_type(&cqe) == CQE_DATAGRAM_IMMEDIATE && cqe.word[3] == IMMEDIATE)
		observe("carried");
	else
		observe("other: %#x arrives as %#x, in a CQE that starts with %#x", IMMEDIATE,
			cqe.word[3], cqe.word[0]);
}

static bool carries(int send_sges, int receive_sges)
{
	struct loop loop = open_working_loop();
	struct cqe cqe;

	offer_receive(&loop, receive_sges);
	send_datagram(&loop, .sges = send_sges);
	if (!is_success(await_outcome(&loop, SEND_SIDE)))
		return false;
	cqe = await_outcome(&loop, RECV_SIDE);
	return is_success(cqe) && cqe.word[1] == ROOM;
}

void probe_ud_sges(void)
{
	bool gathers = carries(MANY_SGES, 1);
	bool scatters = carries(1, MANY_SGES);

	if (gathers == scatters)
		observe(gathers ? "many" : "two");
	else
		observe("other: three SGEs work only in a %s", gathers ? "send" : "receive");
}

void probe_ud_long_datagram(void)
{
	struct loop loop = open_working_loop();
	struct cqe cqe;

	offer_receive(&loop, 1);
	send_datagram(&loop, .bytes = MESSAGE_BYTES + 1);
	send_datagram(&loop, .bytes = SHORT_BYTES);
	cqe = await_outcome(&loop, RECV_SIDE);
	if (!is_success(cqe))
		observe("fatal");
	else if (cqe.word[1] == GRH_BYTES + SHORT_BYTES)
		observe("dropped");
	else
		observe("other: a buffer of %d bytes received %u", ROOM, cqe.word[1]);
}

void probe_ud_send_error(void)
{
	struct loop loop = open_working_loop();
	struct cqe cqe;

	send_datagram(&loop, .key_damage = KEY_DAMAGE);
	send_datagram(&loop);
	cqe = await_outcome(&loop, SEND_SIDE);
	if (!cqe_type(&cqe))
		skip("ud-send-error cannot be observed without error CQEs");
	if (cqe_type(&cqe) == CQE_ERROR)
		observe("error-cqe");
	else if (cqe_type(&cqe) != CQE_DATAGRAM_SENT || !vendor_code(&cqe))
		observe("other: a CQE that starts with %#x", cqe.word[0]);
	else if (find_type(&loop.cq[SEND_SIDE], CQE_DATAGRAM_SENT, &cqe) && is_success(cqe))
		observe("survived");
	else
		observe("send-cqe");
}
