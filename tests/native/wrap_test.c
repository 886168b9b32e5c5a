// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Every counter survives its wrap. */
#include "support/datagrams.h"
#include "support/wire_format.h"

#define MIB (1u << 20)
#define WRAP_REQUESTS ((1u << 24) + 2 * BURST)
#define BURST 128u
#define CQE_FROM_SQ (1u << 24)

static void psns_wrap_between_messages_and_inside_them(void **state)
{
	struct endpoint *client = connect_pair();

	for (uint32_t before_wrap = 1; before_wrap <= 13; before_wrap++) {
		client->options.psn = -before_wrap & PSN_MASK;
		reset_and_reconnect(client);
		post_recvs(client->peer, 2, .length = 3000);
		post_sends(client, 2, .length = 3000);
		post_sends(client, 2, .wr_id = 2, .length = 3000, .opcode = IBV_WR_RDMA_READ);
		expect_run(client->send_cq, 0, 4, IBV_WC_SUCCESS);
		expect_run(client->peer->recv_cq, 0, 2, IBV_WC_SUCCESS);
		expect_traffic(client);
	}
}

static void a_queue_with_half_of_all_psns_outstanding_is_full(void **state)
{
	struct endpoint *client = connect_pair(.send_wr = 256, .mtu = IBV_MTU_256);
	struct ibv_wc wc;

	/* The device is never run: it would have 2 GiB to move. */
	standin_tolerate("all");
	post_sends(client, 127, .opcode = IBV_WR_RDMA_WRITE, .length = 16 * MIB);
	assert_int_equal(try_post_send(client, .length = 16 * MIB), ENOMEM);
	post_send(client, .length = 16 * MIB - 256);
	assert_int_equal(try_post_send(client, .length = 0), ENOMEM);

	inject_ack(client, client->options.psn + 16 * MIB / 256 - 1);
	assert_int_equal(ibv_poll_cq(client->send_cq, 1, &wc), 1);
	assert_int_equal(wc.wr_id, 0);
	assert_int_equal(ibv_poll_cq(client->send_cq, 1, &wc), 0);
	post_send(client, .length = 16 * MIB);
}

static void requests_of_every_size_cross_the_end_of_each_ring(void **state)
{
	struct endpoint *client =
		connect_pair(.send_wr = 4, .recv_wr = 4, .send_sge = MAX_SGE, .recv_sge = MAX_SGE);
	uint8_t *landed = client->buffer + 1000;
	uint64_t seed = 1;

	for (uint32_t round = 0; round < 1500; round++) {
		uint32_t length = random_below(&seed, 200);
		int sges = 1 + (int)random_below(&seed, MAX_SGE);
		bool is_write = random_below(&seed, 2);

		fill_randomly(client->buffer, length, round);
		post_recv(client->peer, .length = length, .sges = 1 + random_below(&seed, MAX_SGE));
		post_send(client, .length = length, .sges = sges, .immediate = round, .flags = 0,
			  .opcode = is_write ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM);
		post_send(client, .opcode = IBV_WR_RDMA_READ, .length = length, .sges = sges,
			  .offset = 1000);
		assert_int_equal(be32toh(expect_success(client->peer->recv_cq, 0).imm_data), round);
		expect_success(client->send_cq, 0);
		assert_int_equal(memcmp(landed, client->buffer, length), 0);
	}
}

/*
 * 2^24 requests would keep the model busy for minutes. So the doorbells go to plain memory that
 * nothing reads, and the test plays the device: it writes CQEs straight into the ring.
 */
struct forged_cq {
	struct standin_queue ring;
	uint32_t produced;
};

static struct forged_cq take_over(struct ibv_cq *cq)
{
	standin_tolerate("all");
	standin_trap_doorbells(cq->context, false);
	return (struct forged_cq){ standin_cq_queue(cq), 0 };
}

static void produce(struct forged_cq *cq, uint32_t queue_id, uint32_t type, uint32_t psn,
		    uint32_t position)
{
	uint32_t slots = cq->ring.size / CQE_BYTES;
	uint32_t *cqe = (uint32_t *)(cq->ring.buffer + cq->produced % slots * CQE_BYTES);

	cqe[0] = type;
	cqe[1] = type == CQE_PSN_REACHED ? 0 : GRH_BYTES; /* a length that UD may have too */
	cqe[2] = psn & PSN_MASK;
	cqe[4] = position;
	cqe[15] = queue_id | (cq->produced++ / slots + 1) << 29;
}

static void expect_burst(struct ibv_cq *cq, uint32_t count)
{
	static struct ibv_wc wcs[BURST];

	assert_int_equal(ibv_poll_cq(cq, BURST, wcs), count);
	assert_int_equal(wcs[count - 1].wr_id, BURST - 1);
	assert_int_equal(wcs[count - 1].status, IBV_WC_SUCCESS);
}

static void the_ssn_and_the_position_of_the_send_queue_wrap(void **state)
{
	const uint32_t wqe_bytes = 256;
	struct endpoint *client = connect_pair(.send_wr = BURST, .send_sge = 14);
	struct standin_queue sq = standin_qp_queue(client->qp, STANDIN_REQUESTER_SQ);
	uint32_t arm_queue = standin_qp_queue(client->qp, STANDIN_REQUESTER_RQ).id;
	struct send_wr *chain = build_send_chain(client, BURST, REQUEST(.sges = 14, .flags = 0));
	struct forged_cq cq = take_over(client->send_cq);
	struct standin_doorbell doorbell;
	struct ibv_send_wr *bad;

	chain[BURST - 1].wr.send_flags = IBV_SEND_SIGNALED;
	for (uint32_t posted = BURST; posted <= WRAP_REQUESTS; posted += BURST) {
		uint32_t newest = (posted - 1) * wqe_bytes;

		assert_int_equal(ibv_post_send(client->qp, &chain->wr, &bad), 0);
		assert_int_equal(ring_word(sq, newest + 12), posted & PSN_MASK);
		produce(&cq, arm_queue, CQE_PSN_REACHED, client->options.psn + posted - 1, 0);
		expect_burst(client->send_cq, 1);
	}

	assert_int_equal(read_trailer(client->qp).left, 2 * BURST * wqe_bytes / UNIT_BYTES);
	assert_int_equal(read_trailer(client->qp).right, (2 * BURST - 1) * wqe_bytes / UNIT_BYTES);
	standin_trap_doorbells(client->context, true);
	standin_log_doorbells(true);
	post_send(client, .sges = 14);
	assert_int_equal(take_doorbells_at(STANDIN_DOORBELL_SQ, &doorbell), 1);
	assert_int_equal(DOORBELL_POSITION(doorbell), (2 * BURST + 1) * wqe_bytes);
}

static void the_position_and_the_psn_of_a_ud_send_queue_wrap(void **state)
{
	const uint32_t wqe_bytes = 256, sges = 12;
	struct endpoint *client = datagram_pair(.send_wr = BURST, .send_sge = sges);
	uint32_t sq_id = standin_qp_queue(client->qp, STANDIN_REQUESTER_SQ).id;
	struct send_wr *chain = build_send_chain(client, BURST, REQUEST(.sges = sges, .flags = 0));
	struct forged_cq cq = take_over(client->send_cq);
	struct standin_doorbell doorbell;
	struct ibv_send_wr *bad;

	chain[BURST - 1].wr.send_flags = IBV_SEND_SIGNALED;
	for (uint32_t done = 0; done < WRAP_REQUESTS; done += BURST) {
		assert_int_equal(ibv_post_send(client->qp, &chain->wr, &bad), 0);
		produce(&cq, sq_id | CQE_FROM_SQ, CQE_UC_SENT, 0, 0);
		expect_burst(client->send_cq, 1);
	}

	standin_trap_doorbells(client->context, true);
	standin_log_doorbells(true);
	post_send(client, .sges = sges);
	assert_int_equal(take_doorbells_at(STANDIN_DOORBELL_SQ, &doorbell), 1);
	assert_int_equal(DOORBELL_POSITION(doorbell), (2 * BURST + 1) * wqe_bytes);
}

static void wrap_the_receive_queue(struct endpoint *server, enum cqe_type type)
{
	const uint32_t wqe_bytes = 256;
	struct recv_wr *chain = build_recv_chain(server, BURST, REQUEST(.sges = MAX_SGE));
	struct forged_cq cq = take_over(server->recv_cq);
	struct standin_doorbell doorbell;
	struct ibv_recv_wr *bad;

	for (uint32_t done = 0; done < WRAP_REQUESTS; done += BURST) {
		assert_int_equal(ibv_post_recv(server->qp, &chain->wr, &bad), 0);
		for (uint32_t i = done; i < done + BURST; i++)
			produce(&cq, server->qp->qp_num, type, i, i * wqe_bytes);
		expect_burst(server->recv_cq, BURST);
	}

	standin_trap_doorbells(server->context, true);
	standin_log_doorbells(true);
	post_recv(server, .sges = MAX_SGE);
	assert_int_equal(take_doorbells_at(STANDIN_DOORBELL_RQ, &doorbell), 1);
	assert_int_equal(DOORBELL_POSITION(doorbell), (2 * BURST + 1) * wqe_bytes);
}

static void the_position_of_the_receive_queue_wraps(void **state)
{
	wrap_the_receive_queue(connect_pair(.recv_wr = BURST, .recv_sge = MAX_SGE),
			       CQE_RECEIVED_SEND);
}

static void the_position_of_a_ud_receive_queue_wraps(void **state)
{
	wrap_the_receive_queue(datagram_pair(.recv_wr = BURST, .recv_sge = MAX_SGE), CQE_DATAGRAM);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(psns_wrap_between_messages_and_inside_them),
		TEST(a_queue_with_half_of_all_psns_outstanding_is_full),
		TEST(requests_of_every_size_cross_the_end_of_each_ring),
		TEST(the_ssn_and_the_position_of_the_send_queue_wrap),
		TEST(the_position_of_the_receive_queue_wraps),
	};
	/* These need the patched kernel, and take as long again. */
	const struct CMUnitTest ud_tests[] = {
		TEST(the_position_and_the_psn_of_a_ud_send_queue_wrap),
		TEST(the_position_of_a_ud_receive_queue_wraps),
	};

	return getenv("WRAP_UD") ? RUN(ud_tests, argv) : RUN(tests, argv);
}
