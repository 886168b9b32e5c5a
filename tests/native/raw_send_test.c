// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Sending Ethernet frames through plain verbs. */
#include "support/frames.h"
#include "support/raw.h"

#define DEPTH 64
#define SGES 4

struct sender {
	struct raw_port *port;
	struct ibv_qp *qp;
	struct ibv_cq *cq;
};

static struct sender start_sender_with(uint32_t further_mask)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_cq *cq = create_cq(port->context, DEPTH);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = DEPTH, .max_send_sge = SGES, .max_inline_data = 256 },
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_MAX_TSO_HEADER | further_mask,
		.pd = port->pd,
		.max_tso_header = 128,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp = own(ibv_create_qp_ex(port->context, &attr));

	start_raw_qp(qp);
	capture_frames();
	return (struct sender){ port, qp, cq };
}

#define start_sender() start_sender_with(0)

/* Posts the frame from byte `from` on, in `wr.num_sge` pieces. A cut falls inside the IP header. */
static int try_post(const struct sender *sender, const struct frame *frame, size_t from,
		    struct ibv_send_wr wr)
{
	struct ibv_sge sges[SGES + 1];
	struct ibv_send_wr *bad = NULL;
	int error;

	memcpy(sender->port->buffer, frame->bytes, frame->length);
	for (int i = 0; i < wr.num_sge; i++, from += 19)
		sges[i] = (struct ibv_sge){ (uintptr_t)sender->port->buffer + from,
					    i + 1 < wr.num_sge ? 19 : frame->length - from,
					    sender->port->mr->lkey };
	wr.sg_list = sges;
	error = ibv_post_send(sender->qp, &wr, &bad);
	assert_ptr_equal(bad, error ? &wr : NULL);
	return error;
}

#define try_send(sender, frame, ...)                                    \
	try_post(sender, frame, 0,                                      \
		 (struct ibv_send_wr){ .opcode = IBV_WR_SEND,           \
				       .send_flags = IBV_SEND_SIGNALED, \
				       .num_sge = 1,                    \
				       __VA_ARGS__ })
#define send_frame(...) assert_int_equal(try_send(__VA_ARGS__), 0)

static void a_frame_goes_out_as_it_is_from_any_number_of_pieces(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1, .payload_bytes = 1000);

	spoil_checksums(&frame);
	for (int sges = 1; sges <= SGES; sges++) {
		struct ibv_wc wc;

		send_frame(&sender, &frame, .wr_id = sges, .num_sge = sges);
		wc = expect_success(sender.cq, sges);
		assert_int_equal(wc.opcode, IBV_WC_SEND);
		assert_int_equal(wc.qp_num, sender.qp->qp_num);
		expect_captured(sges - 1, &frame);
	}
}

static void a_port_whose_offset_needs_the_long_descriptor_sends_too(void **state)
{
	struct frame frame = make_frame(.to_adapter = 1);
	struct sender sender;

	set("vport-offset", "300");
	sender = start_sender();
	for (int i = 0; i < DEPTH; i++)
		send_frame(&sender, &frame, .wr_id = i, .num_sge = SGES);
	expect_run(sender.cq, 0, DEPTH, IBV_WC_SUCCESS);
	expect_captured(3, &frame);
}

static void checksums_are_filled_in_on_the_wire_and_not_in_the_buffer(void **state)
{
	struct sender sender = start_sender();

	for (int kind = 0; kind < 8; kind++) {
		struct frame right = make_frame(.to_adapter = 1, .ipv6 = kind & 1, .vlan = kind & 2,
						.protocol = kind & 4 ? IPPROTO_TCP : IPPROTO_UDP,
						.payload_bytes = 301);
		struct frame spoilt = right;

		spoil_checksums(&spoilt);
		send_frame(&sender, &spoilt, .num_sge = 1 + kind % SGES,
			   .send_flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM);
		expect_success(sender.cq, 0);
		expect_captured(kind, &right);
		assert_memory_equal(sender.port->buffer, spoilt.bytes, spoilt.length);
	}
}

static void the_payload_of_a_fragment_alone_gets_no_checksum(void **state)
{
	const uint8_t flags_at = 6, dont_fragment = 0x40, more_fragments = 0x20;
	struct frame right = make_frame(.to_adapter = 1), spoilt = right;
	size_t from = right.transport_offset;
	struct sender sender = start_sender();

	spoil_checksums(&spoilt);
	for (int fragment = 0; fragment < 2; fragment++) {
		spoilt.bytes[spoilt.ip_offset + flags_at] =
			fragment ? more_fragments : dont_fragment;
		send_frame(&sender, &spoilt, .send_flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM);
		expect_success(sender.cq, 0);
		assert_memory_equal(captured(fragment)->bytes + from,
				    (fragment ? spoilt.bytes : right.bytes) + from,
				    right.length - from);
	}
}

static void tso_cuts_a_payload_into_well_formed_segments(void **state)
{
	const uint16_t mss = 1400;
	struct sender sender = start_sender();

	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct frame frame =
			make_frame(.to_adapter = 1, .ipv6 = ipv6, .protocol = IPPROTO_TCP,
				   .payload_bytes = 2 * mss + 77);
		size_t headers = frame.payload_offset;
		struct ibv_send_wr wr = { .opcode = IBV_WR_TSO,
					  .send_flags = IBV_SEND_SIGNALED,
					  .num_sge = SGES,
					  .tso = { frame.bytes, headers, mss } };

		capture_frames();
		assert_int_equal(try_post(&sender, &frame, headers, wr), 0);
		assert_int_equal(expect_success(sender.cq, 0).opcode, IBV_WC_TSO);
		assert_int_equal(captured_count(), 3);
		for (size_t i = 0; i < 3; i++) {
			const struct frame *segment = captured(i);
			size_t payload = i < 2 ? mss : 77;

			assert_int_equal(segment->length, headers + payload);
			assert_true(is_well_formed(&frame, segment->bytes, segment->length));
			assert_memory_equal(segment->bytes + headers,
					    frame.bytes + headers + i * mss, payload);
		}
	}
}

/* A malformed LSO request would disable the queue. */
static void tso_that_the_device_cannot_do_is_refused_and_the_queue_lives_on(void **state)
{
	struct sender sender = start_sender();
	struct frame tcp = make_frame(.to_adapter = 1, .protocol = IPPROTO_TCP);
	struct frame udp = make_frame(.to_adapter = 1);
	uint16_t headers = tcp.payload_offset;

	assert_int_equal(
		try_send(&sender, &tcp, .opcode = IBV_WR_TSO, .tso = { tcp.bytes, headers, 0 }),
		EINVAL);
	assert_int_equal(
		try_send(&sender, &tcp, .opcode = IBV_WR_TSO, .tso = { tcp.bytes, 20, 1000 }),
		EINVAL);
	assert_int_equal(
		try_send(&sender, &tcp, .opcode = IBV_WR_TSO, .tso = { tcp.bytes, 300, 1000 }),
		EINVAL);
	assert_int_equal(try_send(&sender, &tcp, .opcode = IBV_WR_TSO, .num_sge = 0,
				  .tso = { tcp.bytes, headers, 1000 }),
			 EINVAL);
	assert_int_equal(try_send(&sender, &udp, .opcode = IBV_WR_TSO,
				  .tso = { udp.bytes, udp.payload_offset, 1000 }),
			 EINVAL);
	send_frame(&sender, &udp);
	expect_success(sender.cq, 0);
	assert_int_equal(captured_count(), 1);
}

static void an_inline_frame_is_copied_during_the_post(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1);

	send_frame(&sender, &frame, .num_sge = 2,
		   .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE);
	memset(sender.port->buffer, 0, frame.length);
	expect_success(sender.cq, 0);
	expect_captured(0, &frame);
}

static void the_queue_holds_its_cap_and_hides_unsignaled_sends_lap_after_lap(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1);

	for (int round = 0; round < 5; round++) {
		for (int i = 1; i < DEPTH; i++)
			send_frame(&sender, &frame, .num_sge = 1 + (i + round) % SGES,
				   .send_flags = 0);
		send_frame(&sender, &frame, .wr_id = round);
		assert_int_equal(try_send(&sender, &frame), ENOMEM);
		expect_success(sender.cq, round);
	}
	assert_int_equal(captured_count(), 5 * DEPTH);
}

static void a_dropped_frame_is_reported_even_if_unsignaled_and_the_next_is_sent(void **state)
{
	struct frame small = make_frame(.to_adapter = 1);
	struct frame too_long = make_frame(.to_adapter = 1, .payload_bytes = 2000);
	struct sender sender;
	struct ibv_wc wc;

	set("max-mtu", "1500");
	sender = start_sender();
	send_frame(&sender, &too_long, .wr_id = 1, .send_flags = 0);
	wc = await_completion(sender.cq);
	assert_int_equal(wc.wr_id, 1);
	assert_int_not_equal(wc.status, IBV_WC_SUCCESS);
	send_frame(&sender, &small, .wr_id = 2);
	expect_success(sender.cq, 2);
	expect_captured(0, &small);
}

static void a_bad_request_is_refused(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1, .payload_bytes = 1000);

	assert_int_equal(try_send(&sender, &frame, .num_sge = SGES + 1), EINVAL);
	assert_int_equal(try_send(&sender, &frame, .num_sge = -1), EINVAL);
	assert_int_equal(try_send(&sender, &frame, .opcode = IBV_WR_RDMA_WRITE), EINVAL);
	assert_int_equal(try_send(&sender, &frame, .send_flags = IBV_SEND_INLINE), EINVAL);
	expect_no_completion(sender.cq);
	assert_int_equal(captured_count(), 0);
}

static void set_frame(const struct sender *sender, const struct frame *frame)
{
	memcpy(sender->port->buffer, frame->bytes, frame->length);
	ibv_wr_set_sge(ibv_qp_to_qp_ex(sender->qp), sender->port->mr->lkey,
		       (uintptr_t)sender->port->buffer, frame->length);
}

static void add_frame(const struct sender *sender, const struct frame *frame, uint64_t wr_id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender->qp);

	qp->wr_id = wr_id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_send(qp);
	set_frame(sender, frame);
}

/* The queue takes a batch of its whole depth, and sends that and nothing else. */
static void expect_untouched_queue(const struct sender *sender)
{
	struct frame frame = make_frame(.to_adapter = 1, .payload_bytes = 77);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender->qp);

	capture_frames();
	expect_no_completion(sender->cq);
	ibv_wr_start(qp);
	for (int i = 0; i < DEPTH; i++)
		add_frame(sender, &frame, i);
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect_run(sender->cq, 0, DEPTH, IBV_WC_SUCCESS);
	assert_int_equal(captured_count(), DEPTH);
	expect_captured(0, &frame);
}

static void an_aborted_batch_sends_nothing_and_spares_what_was_posted_before(void **state)
{
	struct sender sender = start_sender_with(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender.qp);
	struct frame frame = make_frame(.to_adapter = 1);

	send_frame(&sender, &frame, .wr_id = 100);
	ibv_wr_start(qp);
	add_frame(&sender, &frame, 101);
	/* Neither this request, which awaits its data, nor the error may reach the next batch. */
	ibv_wr_send(qp);
	ibv_wr_local_inv(qp, 0);
	ibv_wr_abort(qp);
	expect_success(sender.cq, 100);
	assert_int_equal(captured_count(), 1);
	expect_untouched_queue(&sender);
}

/* Between two good sends, and with data of its own. */
#define expect_batch_refused(sender, error, call)                                        \
	do {                                                                             \
		struct frame good = make_frame(.to_adapter = 1);                         \
                                                                                         \
		ibv_wr_start(ibv_qp_to_qp_ex((sender)->qp));                             \
		add_frame(sender, &good, 100);                                           \
		call;                                                                    \
		set_frame(sender, &good);                                                \
		add_frame(sender, &good, 101);                                           \
		assert_int_equal(ibv_wr_complete(ibv_qp_to_qp_ex((sender)->qp)), error); \
		expect_no_completion((sender)->cq);                                      \
	} while (0)

static void a_batch_with_an_operation_that_ethernet_lacks_is_refused_whole(void **state)
{
	struct sender sender = start_sender_with(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(sender.qp);

	expect_batch_refused(&sender, EINVAL, ibv_wr_send_imm(qp, 0));
	expect_batch_refused(&sender, EINVAL, ibv_wr_rdma_write(qp, 0, 0));
	expect_batch_refused(&sender, EINVAL, ibv_wr_rdma_write_imm(qp, 0, 0, 0));
	expect_batch_refused(&sender, EINVAL, ibv_wr_rdma_read(qp, 0, 0));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_atomic_cmp_swp(qp, 0, 0, 0, 0));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_atomic_fetch_add(qp, 0, 0, 0));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_atomic_write(qp, 0, 0, NULL));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_bind_mw(qp, NULL, 0, NULL));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_local_inv(qp, 0));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_send_inv(qp, 0));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_set_ud_addr(qp, NULL, 0, 0));
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_set_xrc_srqn(qp, 0));
#if HAVE_WR_FLUSH
	expect_batch_refused(&sender, EOPNOTSUPP, ibv_wr_flush(qp, 0, 0, 0, 0, 0));
#endif
	assert_int_equal(captured_count(), 0);
	expect_untouched_queue(&sender);
}

static void a_completion_wakes_a_sleeper_each_time(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1);

	for (int round = 0; round < 3; round++) {
		assert_int_equal(ibv_req_notify_cq(sender.cq, 0), 0);
		send_frame(&sender, &frame);
		run_device();
		assert_int_equal(take_cq_events(sender.cq), 1);
		expect_success(sender.cq, 0);
	}
}

static void in_err_each_send_completes_once_and_later_ones_are_flushed(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1);

	send_frame(&sender, &frame, .wr_id = 1);
	assert_int_equal(ibv_modify_qp(sender.qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
				       IBV_QP_STATE),
			 0);
	send_frame(&sender, &frame, .wr_id = 2);
	assert_int_equal(await_completion(sender.cq).wr_id, 1);
	expect_wc(sender.cq, 2, IBV_WC_WR_FLUSH_ERR);
	expect_no_completion(sender.cq);
	assert_in_range(captured_count(), 0, 1);
}

/* The device has no command to reset a raw queue, so its positions carry on. */
static void after_a_reset_an_old_cqe_completes_nothing_and_new_frames_go_out(void **state)
{
	struct sender sender = start_sender();
	struct frame frame = make_frame(.to_adapter = 1);

	send_frame(&sender, &frame, .wr_id = 1);
	assert_int_equal(ibv_modify_qp(sender.qp,
				       &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET },
				       IBV_QP_STATE),
			 0);
	assert_int_equal(try_send(&sender, &frame), EINVAL);
	start_raw_qp(sender.qp);
	send_frame(&sender, &frame, .wr_id = 2);
	expect_success(sender.cq, 2);
	expect_no_completion(sender.cq);
	assert_int_equal(captured_count(), 2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_frame_goes_out_as_it_is_from_any_number_of_pieces),
		TEST(a_port_whose_offset_needs_the_long_descriptor_sends_too),
		TEST(checksums_are_filled_in_on_the_wire_and_not_in_the_buffer),
		TEST(the_payload_of_a_fragment_alone_gets_no_checksum),
		TEST(tso_cuts_a_payload_into_well_formed_segments),
		TEST(tso_that_the_device_cannot_do_is_refused_and_the_queue_lives_on),
		TEST(an_inline_frame_is_copied_during_the_post),
		TEST(the_queue_holds_its_cap_and_hides_unsignaled_sends_lap_after_lap),
		TEST(a_dropped_frame_is_reported_even_if_unsignaled_and_the_next_is_sent),
		TEST(a_bad_request_is_refused),
		TEST(an_aborted_batch_sends_nothing_and_spares_what_was_posted_before),
		TEST(a_batch_with_an_operation_that_ethernet_lacks_is_refused_whole),
		TEST(a_completion_wakes_a_sleeper_each_time),
		TEST(in_err_each_send_completes_once_and_later_ones_are_flushed),
		TEST(after_a_reset_an_old_cqe_completes_nothing_and_new_frames_go_out),
	};

	return RUN_UNDER(CQ_SWITCHES | ETHERNET_SWITCHES, tests, argv);
}
