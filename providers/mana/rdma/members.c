// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/members.h"
#include "queue/flush.h"
#include "rdma/cqe.h"
#include "rdma/failure.h"
#include "rdma/line.h"
#include "rdma/origin.h"
#include "rdma/rings.h"
#include "rdma/sort.h"
#include "rdma/watch.h"

/*
 * The CQEs that give no completion. A side has two queues in the adapter, which may each report a
 * failure, and then one may report the modify to ERR. A PSN arm may be answered twice.
 */
#define HIDDEN_RECEIVE_CQES 3
#define HIDDEN_SEND_CQES 5

static void lock_mutexes(struct mana_rdma_cq *a, struct mana_rdma_cq *b)
{
	bool a_first = (uintptr_t)a < (uintptr_t)b;

	pthread_mutex_lock(a_first ? &a->mutex : &b->mutex);
	if (a != b)
		pthread_mutex_lock(a_first ? &b->mutex : &a->mutex);
}

static void unlock_mutexes(struct mana_rdma_cq *a, struct mana_rdma_cq *b)
{
	if (a != b)
		pthread_mutex_unlock(&b->mutex);
	pthread_mutex_unlock(&a->mutex);
}

static int reserve_ids(struct mana_rdma_cq *cq)
{
	int err = mana_id_map_reserve(&cq->qps_by_rq, &cq->base.lock);

	return err ? err : mana_id_map_reserve(&cq->qps_by_sq, &cq->base.lock);
}

/* A depth is not rounded up at the price of pinning twice the CQ. */
static void trim_grant(struct mana_side *side, struct mana_rdma_cq *cq, struct mana_room room,
		       uint32_t *granted)
{
	if (side->room.visible > side->room.asked && mana_rings_hold_only_asked(cq, room))
		*granted = mana_side_queue(side)->depth = side->room.visible = side->room.asked;
}

static void trim_grants(struct mana_rdma_qp *qp, struct mana_rdma_cq *send_cq,
			struct mana_rdma_cq *recv_cq)
{
	struct mana_room sends = qp->sq.side.room, receives = qp->rq.side.room;

	if (send_cq == recv_cq)
		sends = receives = mana_room_sum(sends, receives);
	trim_grant(&qp->sq.side, send_cq, sends, &qp->base.qp.cap.max_send_wr);
	trim_grant(&qp->rq.side, recv_cq, receives, &qp->base.qp.cap.max_recv_wr);
}

/* On one CQ the sides share a ring if they can, which keeps a send in front of its reply. */
static int book_rings(struct mana_rdma_qp *qp, struct mana_rdma_cq *send_cq,
		      struct mana_rdma_cq *recv_cq, bool thrifty)
{
	struct mana_cq_ring **send_ring = &qp->sq.queue.cq_ring;
	struct mana_cq_ring **recv_ring = &qp->rq.base.queue.cq_ring;
	struct mana_room sends = qp->sq.side.room, receives = qp->rq.side.room;
	int err;

	if (send_cq == recv_cq)
		return mana_rings_book_pair(send_cq, thrifty, receives, recv_ring, sends,
					    send_ring);
	err = mana_rings_book(recv_cq, receives, thrifty, recv_ring);
	if (err)
		return err;
	err = mana_rings_book(send_cq, sends, thrifty, send_ring);
	if (err)
		mana_rings_unbook(*recv_ring, receives);
	return err;
}

static bool can_be_thriftier(const struct mana_rdma_qp *qp, struct mana_rdma_cq *send_cq,
			     struct mana_rdma_cq *recv_cq)
{
	struct mana_room sends = qp->sq.side.room, receives = qp->rq.side.room;

	if (send_cq == recv_cq)
		sends = receives = mana_room_sum(sends, receives);
	return mana_rings_could_pin_less(send_cq, sends) ||
	       mana_rings_could_pin_less(recv_cq, receives);
}

static void unbook_rings(struct mana_rdma_qp *qp)
{
	mana_rings_unbook(qp->sq.queue.cq_ring, qp->sq.side.room);
	mana_rings_unbook(qp->rq.base.queue.cq_ring, qp->rq.side.room);
}

static int watch_each_other(struct mana_rdma_qp *qp)
{
	struct mana_rdma_cq *send_cq = mana_side_cq(&qp->sq.side);
	int err = mana_watch_ring(send_cq, qp->rq.base.queue.cq_ring);

	if (err)
		return err;
	err = mana_watch_ring(mana_side_cq(&qp->rq.side), qp->sq.queue.cq_ring);
	if (err)
		mana_unwatch_ring(send_cq, qp->rq.base.queue.cq_ring);
	return err;
}

static void unwatch_each_other(struct mana_rdma_qp *qp)
{
	mana_unwatch_ring(mana_side_cq(&qp->sq.side), qp->rq.base.queue.cq_ring);
	mana_unwatch_ring(mana_side_cq(&qp->rq.side), qp->sq.queue.cq_ring);
}

/* libibverbs reads nothing of a CQ but its handle, and leaves the pointer in the QP. */
static int create_on_rings(struct mana_rdma_qp *qp, const struct ibv_qp_init_attr_ex *attr,
			   int (*create)(struct mana_rdma_qp *, struct ibv_qp_init_attr_ex *))
{
	struct ibv_qp_init_attr_ex for_kernel = mana_qp_attr_for_kernel(attr);
	struct ibv_cq send_ring = { .handle = qp->sq.queue.cq_ring->handle };
	struct ibv_cq recv_ring = { .handle = qp->rq.base.queue.cq_ring->handle };
	int err;

	for_kernel.send_cq = &send_ring;
	for_kernel.recv_cq = &recv_ring;
	err = create(qp, &for_kernel);
	qp->base.qp.verbs.qp.send_cq = attr->send_cq;
	qp->base.qp.verbs.qp.recv_cq = attr->recv_cq;
	qp->base.qp.verbs.qp.srq = attr->srq;
	return err;
}

static uint32_t sq_key(const struct mana_rdma_qp *qp)
{
	return rdma_qp_key(qp->sq.queue.id | GDMA_CQE_FROM_SQ);
}

static uint32_t rq_key(const struct mana_rdma_qp *qp)
{
	return rdma_qp_key(qp->rq.base.queue.id) | (qp->sq.is_datagram ? MANA_DATAGRAM_KEY : 0);
}

/* An RC or UC QP that is still being destroyed may have had the id, and would be found first. */
static void forget_predecessor(struct mana_rdma_cq *cq, const struct mana_rdma_qp *qp)
{
	uint32_t key = rdma_qp_key(qp->rq.base.queue.id);
	const void *predecessor = mana_id_map_find(&cq->qps_by_rq, key);

	if (predecessor && predecessor != qp)
		mana_id_map_remove(&cq->qps_by_rq, key, predecessor);
}

static void enter(struct mana_side *side)
{
	struct mana_rdma_qp *qp = mana_side_qp(side);
	struct mana_rdma_cq *cq = mana_side_cq(side);

	mana_rings_confirm(mana_side_queue(side)->cq_ring);
	cq->members++;
	mana_lock(&cq->base.lock);
	forget_predecessor(cq, qp);
	mana_id_map_put(&cq->qps_by_rq, rq_key(qp), qp);
	mana_id_map_put(&cq->qps_by_sq, sq_key(qp), qp);
	mana_unlock(&cq->base.lock);
}

static int join(struct mana_rdma_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		int (*create)(struct mana_rdma_qp *, struct ibv_qp_init_attr_ex *))
{
	int err = mana_rings_check(qp->sq.queue.cq_ring, qp->sq.side.room);

	if (!err)
		err = mana_rings_check(qp->rq.base.queue.cq_ring, qp->rq.side.room);
	if (!err)
		err = watch_each_other(qp);
	if (err)
		goto unbook;
	err = create_on_rings(qp, attr, create);
	if (err)
		goto unwatch;
	enter(&qp->rq.side);
	enter(&qp->sq.side);
	mana_confirm_watch(mana_side_cq(&qp->sq.side), qp->rq.base.queue.cq_ring);
	mana_confirm_watch(mana_side_cq(&qp->rq.side), qp->sq.queue.cq_ring);
	return 0;
unwatch:
	unwatch_each_other(qp);
unbook:
	unbook_rings(qp);
	return err;
}

/* The QP matters more than spare room in its CQs, so it does without that if memory is short. */
static int book_and_join(struct mana_rdma_qp *qp, const struct ibv_qp_init_attr_ex *attr,
			 int (*create)(struct mana_rdma_qp *, struct ibv_qp_init_attr_ex *))
{
	struct mana_rdma_cq *send_cq = to_rdma_cq(to_mana_cq(attr->send_cq));
	struct mana_rdma_cq *recv_cq = to_rdma_cq(to_mana_cq(attr->recv_cq));

	for (bool thrifty = false;; thrifty = true) {
		int err = book_rings(qp, send_cq, recv_cq, thrifty);

		if (!err)
			err = join(qp, attr, create);
		if (err != ENOMEM || thrifty || !can_be_thriftier(qp, send_cq, recv_cq))
			return err;
		mana_buf_free(&qp->rings);
		mana_log(attr->pd->context, "trying again, with no spare room in the QP's CQs");
	}
}

int mana_join_cqs(struct mana_rdma_qp *qp, const struct ibv_qp_init_attr_ex *attr,
		  int (*create)(struct mana_rdma_qp *qp, struct ibv_qp_init_attr_ex *attr))
{
	struct mana_rdma_cq *send_cq = to_rdma_cq(to_mana_cq(attr->send_cq));
	struct mana_rdma_cq *recv_cq = to_rdma_cq(to_mana_cq(attr->recv_cq));
	/* The adapter holds only a window of a metered queue, and can complete no more. */
	uint32_t receives = qp->rq.base.window ? qp->rq.base.window : qp->rq.base.queue.depth;
	int err;

	qp->rq.side.room = (struct mana_room){ receives, min(receives, attr->cap.max_recv_wr),
					       HIDDEN_RECEIVE_CQES };
	qp->sq.side.room =
		(struct mana_room){ qp->sq.queue.depth, attr->cap.max_send_wr, HIDDEN_SEND_CQES };
	if (qp->sq.is_reliable)
		qp->sq.side.room.visible = qp->sq.side.room.asked = 0;

	lock_mutexes(send_cq, recv_cq);
	trim_grants(qp, send_cq, recv_cq);
	err = reserve_ids(send_cq);
	if (!err)
		err = reserve_ids(recv_cq);
	if (!err)
		err = book_and_join(qp, attr, create);
	unlock_mutexes(send_cq, recv_cq);
	return err;
}

/*
 * The side's unread CQEs stay in the ring, in the room that was booked for them, and are dropped
 * when their turn comes. A ring that relies on the program's `cqe` has no such room: the program
 * may count on having that many completions again.
 */
void mana_withdraw_side(struct mana_side *side)
{
	struct mana_queue *queue = mana_side_queue(side);

	store_relaxed(&queue->accepts_from, NULL);
	if (side->room.visible && !mana_queue_is_empty(queue) &&
	    load_relaxed(&to_rdma_ring(queue->cq_ring)->overbooked))
		mana_sort_ring(queue->cq_ring);
	mana_queue_clear_alert(queue);
	mana_line_leave(mana_side_cq(side), side);
	mana_forget_to_tell(side);
	if (!side->sends)
		mana_share_give_back(&mana_side_qp(side)->rq.share, 0);
	side->flushing = side->has_culprit = false;
	atomic_store(&side->failure, (struct mana_failure){});
}

static void forget_ids(struct mana_rdma_cq *cq, struct mana_rdma_qp *qp)
{
	mana_lock(&cq->base.lock);
	mana_id_map_remove(&cq->qps_by_rq, rq_key(qp), qp);
	mana_id_map_remove(&cq->qps_by_sq, sq_key(qp), qp);
	mana_unlock(&cq->base.lock);
}

static void leave(struct mana_side *side)
{
	struct mana_rdma_cq *cq = mana_side_cq(side);

	mana_lock(&cq->base.lock);
	mana_withdraw_side(side);
	mana_unlock(&cq->base.lock);
	cq->members--;
}

void mana_leave_cqs(struct mana_rdma_qp *qp)
{
	struct mana_rdma_cq *send_cq = mana_side_cq(&qp->sq.side);
	struct mana_rdma_cq *recv_cq = mana_side_cq(&qp->rq.side);

	lock_mutexes(send_cq, recv_cq);
	/* Both first, since the poller of either CQ can fail both sides. */
	forget_ids(send_cq, qp);
	forget_ids(recv_cq, qp);
	leave(&qp->sq.side);
	leave(&qp->rq.side);
	unwatch_each_other(qp);
	unbook_rings(qp);
	unlock_mutexes(send_cq, recv_cq);
}
