// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Requests that are odd or wrong are carried out or refused, and the queue goes on working. */
#include "support/connection.h"
#include "support/frames.h"
#include "support/raw.h"

#define MAX_RAW_SGES 30

static struct ibv_qp *create_qp_with(struct ibv_pd *pd, struct ibv_qp_init_attr plain,
				     uint64_t operations)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = plain.send_cq,
		.recv_cq = plain.recv_cq,
		.cap = plain.cap,
		.qp_type = plain.qp_type,
		.sq_sig_all = true,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = operations,
	};

	return own(ibv_create_qp_ex(pd->context, &attr));
}

static struct endpoint *connect_for_batches(void)
{
	struct endpoint *self = prepare_endpoint(open_rnic(0), QP_OPTIONS());

	self->qp = create_qp_with(self->pd, qp_init_attr(self), IBV_QP_EX_WITH_SEND);
	connect_endpoints(self, self);
	return self;
}

static void a_request_that_is_given_no_data_is_an_empty_message(void **state)
{
	struct endpoint *self = connect_for_batches();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(self->qp);

	post_recvs(self, 2);
	ibv_wr_start(qp);
	for (qp->wr_id = 0; qp->wr_id < 2; qp->wr_id++)
		ibv_wr_send(qp);
	assert_int_equal(ibv_wr_complete(qp), 0);
	for (uint64_t id = 0; id < 2; id++) {
		expect_success(self->send_cq, id);
		assert_int_equal(expect_success(self->recv_cq, id).byte_len, 0);
	}
}

static void data_without_a_request_or_an_absent_operation_takes_the_batch_back(void **state)
{
	struct endpoint *self = connect_for_batches();
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(self->qp);

	for (int atomic = 0; atomic < 2; atomic++) {
		ibv_wr_start(qp);
		qp->wr_id = 99;
		ibv_wr_send(qp);
		ibv_wr_set_sge(qp, self->mr->lkey, (uintptr_t)self->buffer, 8);
		if (atomic)
			ibv_wr_atomic_fetch_add(qp, self->mr->rkey, (uintptr_t)self->buffer, 1);
		ibv_wr_set_sge(qp, self->mr->lkey, (uintptr_t)self->buffer, 8);
		assert_int_equal(ibv_wr_complete(qp), atomic ? EOPNOTSUPP : EINVAL);
		expect_traffic(self);
	}
}

static void an_attribute_out_of_range_leaves_the_connection_as_it_was(void **state)
{
	struct endpoint *client = connect_pair();
	struct ibv_qp_attr attr = { .cur_qp_state = IBV_QPS_RTR, .min_rnr_timer = 32 };

	assert_int_equal(ibv_modify_qp(client->qp, &attr, IBV_QP_CUR_STATE), EINVAL);
	assert_int_equal(ibv_modify_qp(client->qp, &attr, IBV_QP_MIN_RNR_TIMER), EINVAL);
	expect_traffic(client);
}

static struct ibv_qp *start_sender(const struct raw_port *port, uint32_t depth, uint32_t sges)
{
	struct ibv_qp_init_attr attr = raw_qp_attr(create_cq(port->context, depth), depth, sges);
	struct ibv_qp *qp =
		create_qp_with(port->domain, attr, IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_TSO);

	start_raw_qp(qp);
	capture_frames();
	return qp;
}

static int try_checksummed(struct ibv_qp *plain, const struct ibv_sge *sges, size_t count)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(plain);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_IP_CSUM;
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, count, sges);
	return ibv_wr_complete(qp);
}

static struct ibv_sge place(const struct raw_port *port, const struct frame *frame)
{
	memcpy(port->buffer, frame->bytes, frame->length);
	return (struct ibv_sge){ (uintptr_t)port->buffer, frame->length, port->mr->lkey };
}

static void an_offload_never_reads_through_an_address_that_only_the_device_knows(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *qp = start_sender(port, 4, 1);
	struct frame frame = make_frame(.to_adapter = 1);
	struct ibv_sge sge = place(port, &frame), unmapped = { 0, frame.length, 0 };

	unmapped.lkey = own(ibv_reg_mr_iova(port->pd, port->buffer, frame.length, 0, 0))->lkey;
	assert_int_equal(try_checksummed(qp, &unmapped, 1), EINVAL);
	assert_int_equal(try_checksummed(qp, &sge, 1), 0);
	expect_success(qp->send_cq, 0);
	expect_captured(0, &frame);
}

static void a_frame_that_is_too_long_or_in_too_many_pieces_is_refused(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp *qp = start_sender(port, 4, MAX_RAW_SGES);
	struct frame frame = make_frame(.to_adapter = 1);
	struct ibv_sge sges[MAX_RAW_SGES];

	for (size_t i = 0; i < MAX_RAW_SGES; i++)
		sges[i] = place(port, &frame);
	assert_int_equal(try_checksummed(qp, sges, MAX_RAW_SGES), EINVAL);
	sges[1].length = RAW_BUFFER_BYTES - frame.length + 1;
	assert_int_equal(try_checksummed(qp, sges, 2), EINVAL);
	assert_int_equal(try_checksummed(qp, sges, 1), 0);
	expect_success(qp->send_cq, 0);
	assert_int_equal(captured_count(), 1);
}

/* manadv fixes the ring's size, and an offload's WQEs are larger than that allows for. */
static void a_ring_that_fills_before_its_count_refuses_more_until_it_is_polled(void **state)
{
	const uint32_t depth = 128;
	struct raw_port *port = open_port_like_dpdk(0, 1);
	struct ibv_qp *qp = start_sender(port, depth, 1);
	struct frame frame = make_frame(.to_adapter = 1);
	struct ibv_sge sge = place(port, &frame);
	uint32_t accepted = 0;

	while (!try_checksummed(qp, &sge, 1))
		assert_true(++accepted < depth);
	assert_int_equal(try_checksummed(qp, &sge, 1), ENOMEM);
	for (uint32_t i = 0; i < accepted; i++)
		expect_success(qp->send_cq, 0);
	assert_int_equal(captured_count(), accepted);
	assert_int_equal(try_checksummed(qp, &sge, 1), 0);
}

static void a_batch_segments_by_tso_after_one_that_was_refused(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(start_sender(port, 4, 1));
	struct frame frame = make_frame(.to_adapter = 1, .protocol = IPPROTO_TCP);
	struct ibv_sge sge = place(port, &frame);
	size_t headers = frame.payload_offset, payload = frame.length - headers;

	for (size_t mss = 0; mss < payload; mss += payload / 2) {
		ibv_wr_start(qp);
		ibv_wr_send_tso(qp, frame.bytes, headers, mss);
		ibv_wr_set_sge(qp, sge.lkey, sge.addr + headers, payload);
		assert_int_equal(ibv_wr_complete(qp), mss ? 0 : EINVAL);
	}
	assert_int_equal(expect_success(qp->qp_base.send_cq, 0).opcode, IBV_WC_TSO);
	assert_int_equal(captured_count(), 2);
	assert_true(is_well_formed(&frame, captured(1)->bytes, headers + payload / 2));
}

static void a_table_may_repeat_its_wqs_only_as_a_whole(void **state)
{
	struct raw_port *port = open_plain_port(0);
	struct ibv_wq *first = create_wq(port, 1, 1), *second = create_wq(port, 1, 1);
	struct ibv_wq *uneven[] = { first, first, first, second };
	struct ibv_wq *repeated[] = { first, second, first, second };
	struct ibv_qp_init_attr_ex attr = rss_qp_attr(port, own(try_create_table(uneven, 2)));

	create_raw_qp(port, 1, 1);
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
	attr.rwq_ind_tbl = own(try_create_table(repeated, 2));
	destroy(create_rss_qp(port, attr.rwq_ind_tbl));
	expect_refusal(ibv_create_qp_ex(port->context, &attr), EINVAL);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(a_request_that_is_given_no_data_is_an_empty_message),
		TEST(data_without_a_request_or_an_absent_operation_takes_the_batch_back),
		TEST(an_attribute_out_of_range_leaves_the_connection_as_it_was),
		TEST(an_offload_never_reads_through_an_address_that_only_the_device_knows),
		TEST(a_frame_that_is_too_long_or_in_too_many_pieces_is_refused),
		TEST(a_ring_that_fills_before_its_count_refuses_more_until_it_is_polled),
		TEST(a_batch_segments_by_tso_after_one_that_was_refused),
		TEST(a_table_may_repeat_its_wqs_only_as_a_whole),
	};

	return RUN(tests, argv);
}
