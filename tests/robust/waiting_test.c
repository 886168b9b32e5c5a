// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The extended APIs hold a lock while the program runs, from the start of a batch to its end. No
 * other verb may get stuck behind that, and whoever has to wait must let the holder run.
 */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "intruder.h"
#include "polls.h"
#include "support/connection.h"

#define MESSAGES 3
#define DEADLINE_SECONDS 60

/* A QP that is connected to itself. Its receives complete on `cq`, its sends on the other's. */
struct party {
	struct ibv_cq_ex *cq;
	struct endpoint *end;
	struct endpoint *target; /* another such QP, for the verb under test */
};

static struct party parties[2];

static struct endpoint *connect_extended(const struct endpoint *like, struct ibv_cq_ex *recv_cq,
					 struct ibv_cq_ex *send_cq)
{
	struct endpoint *end = allocate(sizeof(*end));
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = ibv_cq_ex_to_cq(send_cq),
		.recv_cq = ibv_cq_ex_to_cq(recv_cq),
		.cap = { 16, 16, 1, 1 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = like->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	*end = *like;
	end->send_cq = attr.send_cq;
	end->recv_cq = attr.recv_cq;
	end->qp = own(ibv_create_qp_ex(end->context, &attr));
	connect_endpoints(end, end);
	return end;
}

static void prepare_parties(void)
{
	struct endpoint *base = prepare_endpoint(open_rnic(0), QP_OPTIONS());

	for (int i = 0; i < 2; i++)
		parties[i].cq = create_extended_cq(base->context, 16, 0);
	for (int i = 0; i < 2; i++) {
		parties[i].end = connect_extended(base, parties[i].cq, parties[!i].cq);
		parties[i].target = connect_extended(base, parties[i].cq, parties[!i].cq);
	}
	for (int i = 0; i < 2; i++) {
		post_recvs(parties[i].end, MESSAGES);
		post_sends(parties[i].end, MESSAGES, .flags = 0, .length = 10);
	}
	standin_step();
}

static void expect_shown(const struct party *party, uint64_t wr_id)
{
	assert_int_equal(party->cq->wr_id, wr_id);
	assert_int_equal(party->cq->status, IBV_WC_SUCCESS);
	assert_int_equal(ibv_wc_read_byte_len(party->cq), 10);
	assert_int_equal(ibv_wc_read_qp_num(party->cq), party->end->qp->qp_num);
}

static void begin_batch(const struct party *party)
{
	assert_int_equal(ibv_start_poll(party->cq, &(struct ibv_poll_cq_attr){ 0 }), 0);
}

static void finish_batch(const struct party *party)
{
	expect_shown(party, 0);
	for (int i = 1; i < MESSAGES; i++) {
		assert_int_equal(ibv_next_poll(party->cq), 0);
		expect_shown(party, i);
	}
	assert_int_equal(ibv_next_poll(party->cq), ENOENT);
	ibv_end_poll(party->cq);
}

/* Enough are created for each CQ to need another ring. */
static void call_every_verb(struct endpoint *target)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	for (int i = 0; i < 16; i++)
		create_sibling(target);
	assert_int_equal(ibv_req_notify_cq(target->send_cq, 0), 0);
	assert_int_equal(ibv_req_notify_cq(target->recv_cq, 0), 0);
	assert_int_equal(ibv_resize_cq(target->send_cq, 1), 0);
	post_recv(target);
	move_to_state(target, IBV_QPS_ERR);
	assert_int_equal(ibv_query_qp(target->qp, &attr, IBV_QP_STATE, &init_attr), 0);
	assert_int_equal(attr.qp_state, IBV_QPS_ERR);
	move_to_state(target, IBV_QPS_RESET);
	connect_endpoints(target, target);
	post_recv(target);
	destroy(target->qp);
}

static void poll_around_every_verb(void *argument)
{
	const struct party *party = argument;

	begin_batch(party);
	call_every_verb(party->target);
	finish_batch(party);
}

static void every_verb_works_inside_a_batch_of_its_own_thread(void **state)
{
	prepare_parties();
	intrude(poll_around_every_verb, &parties[0]);
}

static pthread_barrier_t turn;

static void poll_crosswise(void *unused)
{
	begin_batch(&parties[1]);
	call_every_verb(parties[1].target);
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
	finish_batch(&parties[1]);
}

/* Each calls the verbs while both are in a batch, on a QP that has a side on the other's CQ. */
static void every_verb_works_inside_the_batches_of_two_threads_crosswise(void **state)
{
	prepare_parties();
	assert_int_equal(pthread_barrier_init(&turn, NULL, 2), 0);
	begin_batch(&parties[0]);
	start_intruder(poll_crosswise, NULL);
	pthread_barrier_wait(&turn);
	call_every_verb(parties[0].target);
	pthread_barrier_wait(&turn);
	join_intruder();
	finish_batch(&parties[0]);
}

static void the_completion_that_is_shown_outlives_its_qp(void **state)
{
	const struct party *party = &parties[0];
	uint32_t qp_num;

	prepare_parties();
	qp_num = party->end->qp->qp_num;
	begin_batch(party);
	destroy(party->end->qp);
	assert_int_equal(ibv_wc_read_qp_num(party->cq), qp_num);
	assert_int_equal(ibv_wc_read_byte_len(party->cq), 10);
	assert_int_equal(ibv_next_poll(party->cq), ENOENT);
	ibv_end_poll(party->cq);
}

static struct ibv_qp_ex *begin_a_write(const struct endpoint *end)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_id = 0;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, end->mr->rkey, (uintptr_t)end->buffer);
	ibv_wr_set_sge(qp, end->mr->lkey, (uintptr_t)end->buffer, 8);
	return qp;
}

static struct endpoint *connect_alone(void)
{
	struct endpoint *base = prepare_endpoint(open_rnic(0), QP_OPTIONS());
	struct ibv_cq_ex *cq = create_extended_cq(base->context, 16, 0);

	return connect_extended(base, cq, cq);
}

static void learn_that_the_device_is_gone(void *context)
{
	assert_int_equal(take_async_events(context, IBV_EVENT_DEVICE_FATAL), 1);
}

static void the_loss_of_the_device_waits_for_no_batch_of_sends(void **state)
{
	struct endpoint *end = connect_alone();
	struct ibv_mr *mr = own(ibv_reg_mr_iova(end->pd, end->buffer, 64, 0, 0));
	struct ibv_qp_ex *qp = begin_a_write(end);

	standin_unbind(0);
	intrude(learn_that_the_device_is_gone, end->context);
	destroy(mr);
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect_wc(end->send_cq, 0, IBV_WC_WR_FLUSH_ERR);
}

static void poll_the_failed_send(void *cq)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
}

/* The poster's doorbell could still follow, so the kernel hears of the failure only later. */
static void a_poll_that_meets_a_failure_waits_for_no_batch_of_sends(void **state)
{
	struct endpoint *end = connect_alone();
	uint64_t commands = standin_commands();
	struct ibv_qp_ex *qp;

	standin_tolerate("memory-key");
	post_send(end, .opcode = IBV_WR_RDMA_WRITE, .offset = end->options.buffer_bytes);
	standin_step();
	qp = begin_a_write(end);
	intrude(poll_the_failed_send, end->send_cq);
	assert_int_equal(standin_commands(), commands);
	assert_int_equal(ibv_wr_complete(qp), 0);
	expect_wc(end->send_cq, 0, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(standin_commands(), commands + 1);
}

static bool set_priority(int priority)
{
	return !pthread_setschedparam(pthread_self(), priority ? SCHED_FIFO : SCHED_OTHER,
				      &(struct sched_param){ priority });
}

static cpu_set_t usual_processors;

/* An intruder inherits both. Once this thread has lowered its own priority, that one comes first.
 */
static void share_one_processor_in_real_time(void)
{
	cpu_set_t one = {};

	skip_if(!set_priority(2), "SCHED_FIFO is not permitted");
	assert_int_equal(sched_getaffinity(0, sizeof(usual_processors), &usual_processors), 0);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
}

static void be_preempted_by(intrusion_fn *work, void *argument)
{
	start_intruder(work, argument);
	assert_true(set_priority(1));
}

static void leave_real_time(void)
{
	join_intruder();
	assert_true(set_priority(0));
	assert_int_equal(sched_setaffinity(0, sizeof(usual_processors), &usual_processors), 0);
}

static void post_a_write(void *end)
{
	post_send(end, .wr_id = 1, .opcode = IBV_WR_RDMA_WRITE);
}

static void a_poster_lets_a_holder_of_lower_real_time_priority_run(void **state)
{
	struct endpoint *end = connect_alone();
	struct ibv_qp_ex *qp;

	share_one_processor_in_real_time();
	qp = begin_a_write(end);
	be_preempted_by(post_a_write, end);
	assert_int_equal(ibv_wr_complete(qp), 0);
	leave_real_time();
	expect_run(end->send_cq, 0, 2, IBV_WC_SUCCESS);
}

static void poll_the_rest(void *cq)
{
	struct ibv_wc wcs[MESSAGES];

	assert_int_equal(poll_extended(cq, MESSAGES, wcs), MESSAGES - 1);
}

static void a_poller_lets_a_holder_of_lower_real_time_priority_run(void **state)
{
	prepare_parties();
	share_one_processor_in_real_time();
	begin_batch(&parties[0]);
	be_preempted_by(poll_the_rest, parties[0].cq);
	expect_shown(&parties[0], 0);
	ibv_end_poll(parties[0].cq);
	leave_real_time();
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(every_verb_works_inside_a_batch_of_its_own_thread),
		TEST(every_verb_works_inside_the_batches_of_two_threads_crosswise),
		TEST(the_completion_that_is_shown_outlives_its_qp),
		TEST(the_loss_of_the_device_waits_for_no_batch_of_sends),
		TEST(a_poll_that_meets_a_failure_waits_for_no_batch_of_sends),
		TEST(a_poster_lets_a_holder_of_lower_real_time_priority_run),
		TEST(a_poller_lets_a_holder_of_lower_real_time_priority_run),
	};

	/* The main thread can get stuck too. */
	alarm(DEADLINE_SECONDS);
	return RUN_WITH_INTRUDERS(tests, argv);
}
