// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Receiving Ethernet frames through plain verbs: on WQs behind an RSS QP, and on a raw QP. */
#include "support/frames.h"
#include "support/raw.h"

#define DEPTH 8
#define SLOT_BYTES 512
#define QUEUES 4

static uint8_t *slot(const struct raw_port *port, uint64_t wr_id)
{
	return port->buffer + wr_id * SLOT_BYTES % RAW_BUFFER_BYTES;
}

/* A receive in two pieces, valid until the next call. */
static struct ibv_recv_wr *into_slot(const struct raw_port *port, uint64_t wr_id)
{
	static struct ibv_sge sges[2];
	static struct ibv_recv_wr wr = { .sg_list = sges, .num_sge = 2 };
	uintptr_t address = (uintptr_t)slot(port, wr_id);

	sges[0] = (struct ibv_sge){ address, 21, port->mr->lkey };
	sges[1] = (struct ibv_sge){ address + 21, SLOT_BYTES - 21, port->mr->lkey };
	wr.wr_id = wr_id;
	return &wr;
}

static struct ibv_recv_wr *refused;

static void post_on_wq(const struct raw_port *port, struct ibv_wq *wq, uint64_t first,
		       unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(ibv_post_wq_recv(wq, into_slot(port, first + i), &refused), 0);
}

static void post_on_qp(const struct raw_port *port, struct ibv_qp *qp, uint64_t first,
		       unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(ibv_post_recv(qp, into_slot(port, first + i), &refused), 0);
}

static struct ibv_wc expect_frame(const struct raw_port *port, struct ibv_cq *cq, uint64_t wr_id,
				  const struct frame *frame)
{
	struct ibv_wc wc = expect_success(cq, wr_id);

	assert_int_equal(wc.opcode, IBV_WC_RECV);
	assert_int_equal(wc.byte_len, frame->length);
	assert_memory_equal(slot(port, wr_id), frame->bytes, frame->length);
	return wc;
}

static void deliver(const struct frame *frame)
{
	standin_send_frame(frame->bytes, frame->length);
}

static struct ibv_qp *start_rss(const struct raw_port *port, struct ibv_wq **wqs, uint32_t log_size)
{
	/* Only a send QP claims the port. */
	create_raw_qp(port, 1, 1);
	return create_rss_qp(port, own(try_create_table(wqs, log_size)));
}

static struct ibv_wq *start_one_wq(const struct raw_port *port)
{
	struct ibv_wq *wq = create_wq(port, DEPTH, 2);

	start_rss(port, &wq, 0);
	return wq;
}

static void each_flow_arrives_on_the_queue_that_its_hash_predicts(void **state)
{
	struct raw_port *port = open_plain_port(0);
	unsigned int arrivals[QUEUES] = { 0 };
	struct ibv_wq *wqs[QUEUES];

	for (int i = 0; i < QUEUES; i++)
		wqs[i] = create_wq(port, DEPTH, 2);
	start_rss(port, wqs, 2);
	for (int i = 0; i < QUEUES; i++)
		post_on_wq(port, wqs[i], i, 1);

	for (uint16_t flow = 0; flow < 32; flow++) {
		struct frame frame = make_frame(.source_port = 1000 + flow, .ipv6 = flow % 2,
						.protocol = IPPROTO_TCP);
		uint32_t queue = frame_hash(&frame, hash_key) % QUEUES;

		deliver(&frame);
		expect_frame(port, wqs[queue]->cq, queue, &frame);
		post_on_wq(port, wqs[queue], queue, 1);
		arrivals[queue]++;
	}
	for (int i = 0; i < QUEUES; i++)
		assert_int_not_equal(arrivals[i], 0);
}

static void posts_and_an_arm_made_before_the_rss_qp_take_effect_with_it(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = create_wq(port, DEPTH, 2);
	struct frame frame = make_frame();

	post_on_wq(port, wq, 0, 2);
	assert_int_equal(ibv_req_notify_cq(wq->cq, 0), 0);
	expect_no_completion(wq->cq);
	start_rss(port, &wq, 0);
	deliver(&frame);
	run_device();
	assert_int_equal(take_cq_events(wq->cq), 1);
	expect_frame(port, wq->cq, 0, &frame);
}

/* Up to four frames share a CQE, and each poll here takes only one. */
static void bursts_that_fill_the_queue_complete_frame_by_frame_lap_after_lap(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = start_one_wq(port);

	for (uint64_t first = 0; first < 12 * DEPTH; first += DEPTH) {
		post_on_wq(port, wq, first, DEPTH);
		assert_int_equal(ibv_post_wq_recv(wq, into_slot(port, 0), &refused), ENOMEM);
		for (size_t i = 0; i < DEPTH; i++) {
			struct frame frame = make_frame(.payload_bytes = 50 + first + i);

			deliver(&frame);
		}
		for (size_t i = 0; i < DEPTH; i++) {
			struct frame frame = make_frame(.payload_bytes = 50 + first + i);

			expect_frame(port, wq->cq, first + i, &frame);
		}
	}
	expect_no_completion(wq->cq);
}

static void only_a_frame_with_right_checksums_is_flagged_so(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = start_one_wq(port);
	struct frame frame = make_frame();

	post_on_wq(port, wq, 0, 2);
	deliver(&frame);
	assert_int_equal(expect_frame(port, wq->cq, 0, &frame).wc_flags, IBV_WC_IP_CSUM_OK);
	spoil_checksums(&frame);
	deliver(&frame);
	assert_int_equal(expect_frame(port, wq->cq, 1, &frame).wc_flags, 0);
}

static void a_frame_too_long_for_its_buffer_fails_alone(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = start_one_wq(port);
	struct frame too_long = make_frame(.payload_bytes = SLOT_BYTES);
	struct frame frame = make_frame();

	post_on_wq(port, wq, 0, 2);
	deliver(&too_long);
	deliver(&frame);
	expect_wc(wq->cq, 0, IBV_WC_LOC_LEN_ERR);
	expect_frame(port, wq->cq, 1, &frame);
}

static void an_extended_cq_tells_the_vlan_that_was_stripped(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_cq_init_attr_ex cq_attr = {
		.cqe = DEPTH, .wc_flags = IBV_WC_EX_WITH_CVLAN | IBV_WC_EX_WITH_BYTE_LEN
	};
	struct ibv_cq *cq = own(ibv_cq_ex_to_cq(ibv_create_cq_ex(port->context, &cq_attr)));
	struct ibv_cq_ex *extended = (struct ibv_cq_ex *)cq;
	struct ibv_wq_init_attr attr = wq_attr(port, cq, DEPTH, 2);
	struct ibv_wq *wq = own(ibv_create_wq(port->context, &attr));
	struct frame tagged = make_frame(.vlan = 0x123);
	struct frame plain = make_frame();
	uint32_t vlan, length;

	start_rss(port, &wq, 0);
	post_on_wq(port, wq, 0, 1);
	deliver(&tagged);
	run_device();
	assert_int_equal(ibv_start_poll(extended, &(struct ibv_poll_cq_attr){ 0 }), 0);
	vlan = ibv_wc_read_cvlan(extended);
	length = ibv_wc_read_byte_len(extended);
	ibv_end_poll(extended);
	assert_int_equal(vlan, 0x123);
	assert_int_equal(length, plain.length);
	assert_memory_equal(slot(port, 0), plain.bytes, plain.length);
}

static void receives_are_flushed_when_the_rss_qp_goes(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *wq = create_wq(port, DEPTH, 2);
	struct ibv_qp *rss = start_rss(port, &wq, 0);
	struct frame frame = make_frame();

	post_on_wq(port, wq, 0, 3);
	deliver(&frame);
	run_device();
	destroy(rss);
	expect_frame(port, wq->cq, 0, &frame);
	expect_run(wq->cq, 1, 2, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(wq->cq);
}

static struct ibv_qp_init_attr two_way_attr(const struct raw_port *port)
{
	struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(port->context, DEPTH), DEPTH, 1);

	attr.recv_cq = create_cq(port->context, DEPTH);
	attr.cap.max_recv_wr = DEPTH;
	attr.cap.max_recv_sge = 2;
	return attr;
}

static struct ibv_qp *start_two_way_qp(const struct raw_port *port)
{
	struct ibv_qp_init_attr attr = two_way_attr(port);
	struct ibv_qp *qp = own(ibv_create_qp(port->pd, &attr));

	start_raw_qp(qp);
	return qp;
}

static void a_raw_qp_receives_what_a_raw_qp_on_the_other_adapter_sends(void **state)
{
	struct raw_port *from = open_plain_port(0), *to = open_plain_port(1);
	struct ibv_qp *sender = start_two_way_qp(from), *receiver = start_two_way_qp(to);
	struct frame frame = make_frame(.to_adapter = 1);
	struct ibv_sge sge = { (uintptr_t)from->buffer, frame.length, from->mr->lkey };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 };
	struct ibv_send_wr *bad;

	post_on_qp(to, receiver, 0, DEPTH);
	assert_int_equal(ibv_post_recv(receiver, into_slot(to, 0), &refused), ENOMEM);
	assert_int_equal(ibv_req_notify_cq(receiver->recv_cq, 0), 0);
	memcpy(from->buffer, frame.bytes, frame.length);
	assert_int_equal(ibv_post_send(sender, &wr, &bad), 0);
	run_device();
	assert_int_equal(take_cq_events(receiver->recv_cq), 1);
	assert_int_equal(expect_frame(to, receiver->recv_cq, 0, &frame).qp_num, receiver->qp_num);
}

static void a_raw_qp_in_err_flushes_its_receives_and_the_device_leaves_their_buffers(void **state)
{
	static const uint8_t zeros[SLOT_BYTES];
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *qp = start_two_way_qp(port);
	struct frame frame = make_frame();

	post_on_qp(port, qp, 0, 2);
	assert_int_equal(
		ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR }, IBV_QP_STATE),
		0);
	post_on_qp(port, qp, 2, 1);
	expect_run(qp->recv_cq, 0, 3, IBV_WC_WR_FLUSH_ERR);
	deliver(&frame);
	expect_no_completion(qp->recv_cq);
	assert_memory_equal(slot(port, 0), zeros, sizeof(zeros));
}

static void a_raw_qp_that_has_received_cannot_start_again(void **state)
{
	struct ibv_qp *qp = start_two_way_qp(open_plain_port(0));

	assert_int_equal(try_move_raw_qp(qp, IBV_QPS_RESET), 0);
	assert_int_equal(try_move_raw_qp(qp, IBV_QPS_INIT), EOPNOTSUPP);
	assert_int_equal(qp->state, IBV_QPS_RESET);
}

static void a_raw_qp_with_one_cq_for_both_directions_cannot_receive(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp_init_attr attr = two_way_attr(port);
	struct ibv_qp *qp;

	attr.recv_cq = attr.send_cq;
	qp = own(ibv_create_qp(port->pd, &attr));
	start_raw_qp(qp);
	assert_int_equal(ibv_post_recv(qp, into_slot(port, 0), &refused), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(each_flow_arrives_on_the_queue_that_its_hash_predicts),
		TEST(posts_and_an_arm_made_before_the_rss_qp_take_effect_with_it),
		TEST(bursts_that_fill_the_queue_complete_frame_by_frame_lap_after_lap),
		TEST(only_a_frame_with_right_checksums_is_flagged_so),
		TEST(a_frame_too_long_for_its_buffer_fails_alone),
		TEST(an_extended_cq_tells_the_vlan_that_was_stripped),
		TEST(receives_are_flushed_when_the_rss_qp_goes),
		TEST(a_raw_qp_receives_what_a_raw_qp_on_the_other_adapter_sends),
		TEST(a_raw_qp_in_err_flushes_its_receives_and_the_device_leaves_their_buffers),
		TEST(a_raw_qp_that_has_received_cannot_start_again),
		TEST(a_raw_qp_with_one_cq_for_both_directions_cannot_receive),
	};

	return RUN_UNDER(CQ_SWITCHES | ETHERNET_SWITCHES, tests, argv);
}
