// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <errno.h>
#include <pthread.h>

#include "work.h"

static inline void post_chains(struct rig *rig, int batch, long requests)
{
	struct ibv_send_wr *bad;
	int err = 0;

	for (long i = 0; i < requests; i += batch)
		err |= ibv_post_send(rig->targets[i], rig->sends, &bad);
	stop_unless(!err, "posting sends");
}

void post_sends(struct rig *rig, int batch)
{
	post_chains(rig, batch, ROUND);
}

void post_sends_ex(struct rig *rig, int batch)
{
	void (*const *build)(struct ibv_qp_ex *, uint32_t, uint64_t);
	struct ibv_qp_ex *qp = rig->endpoints->ex;
	const struct ibv_sge sge = rig->sge;
	int err = 0;

	build = rig->sends->opcode == IBV_WR_RDMA_READ ? &qp->wr_rdma_read : &qp->wr_rdma_write;
	qp->wr_flags = IBV_SEND_SIGNALED;
	for (long i = 0; i < ROUND; i += batch) {
		ibv_wr_start(qp);
		for (long place = 0; place < batch; place++) {
			qp->wr_id = place;
			(*build)(qp, sge.lkey, sge.addr);
			ibv_wr_set_sge(qp, sge.lkey, sge.addr, sge.length);
		}
		err |= ibv_wr_complete(qp);
	}
	stop_unless(!err, "posting sends");
}

void post_receives(struct rig *rig, int batch)
{
	struct ibv_recv_wr *bad;
	int err = 0;

	if (rig->wq)
		for (long i = 0; i < ROUND; i += batch)
			err |= ibv_post_wq_recv(rig->wq, rig->receives, &bad);
	else
		for (long i = 0; i < ROUND; i += batch)
			err |= ibv_post_recv(rig->targets[i], rig->receives, &bad);
	stop_unless(!err, "posting receives");
}

static void poll_all(struct ibv_cq *cq, struct ibv_wc *completions, int batch)
{
	int taken = 0;

	for (long i = 0; i < ROUND; i += batch)
		taken += ibv_poll_cq(cq, batch, &completions[i]);
	stop_unless(taken == ROUND, "polling");
}

void poll_sends(struct rig *rig, int batch)
{
	poll_all(rig->cq, rig->completions, batch);
}

void poll_receives(struct rig *rig, int batch)
{
	poll_all(rig->recv_cq, rig->completions, batch);
}

static inline int post_chain_of_receives(struct rig *rig)
{
	struct ibv_recv_wr *bad;

	return rig->srq ? ibv_post_srq_recv(rig->srq, rig->receives, &bad)
			: ibv_post_recv(rig->endpoints->qp, rig->receives, &bad);
}

void poll_and_repost(struct rig *rig, int batch)
{
	int taken = 0, err = 0;

	for (long i = 0; i < BURST; i += batch) {
		taken += ibv_poll_cq(rig->recv_cq, batch, &rig->completions[i]);
		err |= post_chain_of_receives(rig);
	}
	stop_unless(taken == BURST && !err, "polling and posting receives");
}

void fill_receive_queue(struct rig *rig, int batch)
{
	rig_deal(rig, IBV_WR_SEND, batch);
	for (int i = 0; i < (rig->srq ? SRQ_DEPTH : DEPTH); i += batch)
		stop_unless(!post_chain_of_receives(rig), "filling the receive queue");
}

void post_burst(struct rig *rig, int batch)
{
	post_chains(rig, batch, BURST);
}

void poll_burst(struct rig *rig, int batch)
{
	stop_unless(ibv_poll_cq(rig->cq, batch, rig->completions) == BURST, "polling");
}

void request_and_reply(struct rig *rig, int batch)
{
	struct ibv_qp *qp = rig->endpoints->qp;
	struct ibv_send_wr *bad_send;
	struct ibv_recv_wr *bad_recv;
	int err = 0;

	for (long i = 0; i < 2 * ROUND; i += 2) {
		const struct withheld_cqe *ack = &rig->withheld[i], *reply = ack + 1;

		err |= ibv_post_recv(qp, rig->receives, &bad_recv);
		err |= ibv_post_send(qp, rig->sends, &bad_send);
		*ack->place = ack->last_word;
		*reply->place = reply->last_word;
		err |= ibv_poll_cq(rig->cq, batch, &rig->completions[i]) ^ 2;
	}
	stop_unless(!err, "a request and its reply");
}

void poll_all_ex(struct rig *rig, int batch)
{
	struct ibv_poll_cq_attr attr = {};
	struct ibv_cq_ex *cq = rig->cq_ex;
	int err = 0;

	for (struct ibv_wc *wc = rig->completions; wc != rig->completions + ROUND;) {
		const struct ibv_wc *end = wc + batch;

		err |= ibv_start_poll(cq, &attr);
		for (;;) {
			wc->wr_id = cq->wr_id;
			wc->status = cq->status;
			if (++wc == end)
				break;
			err |= ibv_next_poll(cq);
		}
		ibv_end_poll(cq);
	}
	stop_unless(!err, "polling");
}

void poll_nothing(struct rig *rig, int batch)
{
	int taken = 0;

	for (int i = 0; i < ROUND; i++)
		taken |= ibv_poll_cq(rig->cq, batch, rig->completions);
	stop_unless(!taken, "polling an empty CQ");
}

void poll_nothing_ex(struct rig *rig, int batch)
{
	struct ibv_poll_cq_attr attr = {};
	int other = 0;

	for (int i = 0; i < ROUND; i++)
		other |= ibv_start_poll(rig->cq_ex, &attr) ^ ENOENT;
	stop_unless(!other, "polling an empty CQ");
}

/* The least that a post could be: the eight words of a WQE and a doorbell, with no check. */
static inline void write_wqe_and_doorbell(const struct ibv_send_wr *wr, uint64_t index)
{
	static volatile uint64_t ring[DEPTH][8] __attribute__((aligned(64)));
	static volatile uint64_t doorbell;
	volatile uint64_t *wqe = ring[index % DEPTH];

	wqe[0] = wr->opcode;
	wqe[1] = index;
	wqe[2] = wr->wr.rdma.remote_addr;
	wqe[3] = wr->wr.rdma.rkey;
	wqe[4] = wr->sg_list->addr;
	wqe[5] = (uint64_t)wr->sg_list->length << 32 | wr->sg_list->lkey;
	wqe[6] = 0;
	wqe[7] = 0;
	doorbell = index;
	(void)&doorbell;
}

void floor_lock_free(struct rig *rig, int batch)
{
	for (long i = 0; i < ROUND; i++)
		write_wqe_and_doorbell(rig->sends, i);
}

void floor_locked(struct rig *rig, int batch)
{
	pthread_spinlock_t lock;

	pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
	for (long i = 0; i < ROUND; i++) {
		pthread_spin_lock(&lock);
		write_wqe_and_doorbell(rig->sends, i);
		pthread_spin_unlock(&lock);
	}
	pthread_spin_destroy(&lock);
}

static void do_nothing(void *object)
{
}

static void (*volatile empty_call)(void *object) = do_nothing;

/* The calls through pointers of ibv_wr_*(), with no work in them: two a request, and two a batch.
 */
void floor_of_post_calls(struct rig *rig, int batch)
{
	for (long i = 0; i < ROUND; i += batch) {
		empty_call(NULL);
		for (long place = 0; place < batch; place++) {
			empty_call(NULL);
			empty_call(NULL);
		}
		empty_call(NULL);
	}
}

/* The same for the extended polling API: one a completion, and one a batch. */
void floor_of_poll_calls(struct rig *rig, int batch)
{
	for (long i = 0; i < ROUND; i += batch) {
		empty_call(NULL);
		for (long place = 1; place < batch; place++)
			empty_call(NULL);
		empty_call(NULL);
	}
}
