// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Copies the provider's objects, and describes them. See readings.h for the steps. */
#include "snapshot.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "cqes.h"
#include "eth/cq.h"
#include "eth/qp.h"
#include "mana_stamp.h"
#include "memory.h"
#include "queue/registry.h"
#include "queue/words.h"
#include "rdma/cqe.h"
#include "slots.h"

/* One context, while it is read */
struct reading {
	struct process *process;
	const struct snapshot_options *options;
	struct snapshot *snapshot;
	unsigned int cqs_before, srqs_before; /* in earlier contexts */

	struct context *row;
	uintptr_t ibv_context; /* by which its objects name it */
	struct ibv_device device;
	struct qp_reading *qps;
	struct lookup cqs, srqs, wq_owners;
	struct cqe_owners owners;
};

/* The address in the process of a member of an object that was copied from `address` */
#define ADDRESS_OF(address, copy, member) ((address) + offsetof(typeof(*(copy)), member))

#define WALK(reading, list, type) \
	walk(reading, offsetof(struct mana_context, list), offsetof(type, context_link))

static struct addresses walk(struct reading *reading, size_t head_offset, size_t link_offset)
{
	struct addresses found = memory_walk_list(reading->process,
						  reading->row->address + head_offset, link_offset);

	reading->row->incomplete |= !found.complete;
	return found;
}

/* An object may have been freed since its list was walked. `owner` lies in the copy. */
static bool copy_object(struct reading *reading, uintptr_t address, void *copy, size_t bytes,
			struct ibv_context *const *owner)
{
	if (memory_read(reading->process, address, copy, bytes) &&
	    (uintptr_t)*owner == reading->ibv_context)
		return true;
	reading->row->incomplete = true;
	return false;
}

#define COPY(reading, address, copy, ibv) \
	copy_object(reading, address, copy, sizeof(*(copy)), &(copy)->ibv.context)

static void read_srqs(struct reading *reading)
{
	struct addresses found = WALK(reading, srqs, struct mana_srq);
	struct context *context = reading->row;

	NEW_ARRAY(context->srqs, found.count);
	for (size_t i = 0; i < found.count; i++) {
		struct srq *row = &context->srqs[context->srq_count];
		struct mana_srq srq, again;

		if (!COPY(reading, found.of[i], &srq, ibv))
			continue;
		row->address = found.of[i];
		row->number = reading->srqs_before + ++context->srq_count;
		row->size = srq.max_requests;
		row->pooled = min(srq.pool_tail - srq.pool_head, srq.outstanding);
		row->held = srq.outstanding - row->pooled;
		row->qps = srq.qps;
		row->changed = !READ(reading->process, row->address, &again) ||
			       again.pool_head != srq.pool_head ||
			       again.pool_tail != srq.pool_tail ||
			       again.outstanding != srq.outstanding;
		lookup_add(&reading->srqs, ADDRESS_OF(row->address, &srq, ibv), row);
	}
	lookup_sort(&reading->srqs);
	free(found.of);
}

/* Only their addresses: their rings are read once it is known whose CQEs they may hold. */
static void list_cqs(struct reading *reading)
{
	struct addresses found = WALK(reading, cqs, struct mana_cq);
	struct context *context = reading->row;

	NEW_ARRAY(context->cqs, found.count);
	context->cq_count = found.count;
	for (size_t i = 0; i < found.count; i++) {
		context->cqs[i].address = found.of[i];
		context->cqs[i].number = reading->cqs_before + i + 1;
		lookup_add(&reading->cqs, found.of[i] + offsetof(struct mana_cq, verbs.cq),
			   &context->cqs[i]);
	}
	lookup_sort(&reading->cqs);
	free(found.of);
}

static void read_cq(struct reading *reading, struct cq *row)
{
	struct mana_eth_cq ethernet = {};
	struct mana_cq cq;

	if (!COPY(reading, row->address, &cq, verbs.cq) ||
	    (IS_SET(cq.is_ethernet) && !COPY(reading, row->address, &ethernet, base.verbs.cq))) {
		row->changed = true;
		return;
	}
	row->size = cq.verbs.cq.cqe;
	row->armed = IS_SET(cq.wants_event);
	row->direct = IS_SET(cq.shown_to_program);
	row->overrun = mana_cq_has_overrun(&cq);
	read_cqes(reading->process, row, &cq, ethernet.packets_taken, &reading->owners);
}

static void adopt_queue(struct reading *reading, struct queue_reading *queue, uintptr_t address,
			const struct mana_queue *copy, const struct ibv_cq *cq)
{
	queue->address = address;
	queue->copy = *copy;
	queue->flushing = mana_queue_mode(copy) == MANA_QUEUE_FLUSHING;
	queue->row->exists = true;
	queue->row->depth = copy->depth;
	queue->row->cq = lookup_find(&reading->cqs, (uintptr_t)cq);
	queue->row->changed = !queue->row->cq;
	if (queue->is_ethernet)
		lookup_add(&reading->owners.queues_by_ring, (uintptr_t)copy->cq_ring, queue);
}

static struct qp_reading *add_row(struct reading *reading, uintptr_t address, uint32_t number)
{
	struct qp_reading *qp = &reading->qps[reading->row->qp_count];

	qp->row = &reading->row->qps[reading->row->qp_count++];
	qp->row->address = address;
	qp->row->number = number;
	qp->row->is_detailed = (int64_t)number == reading->options->detailed_qp;
	qp->sends.qp = qp->receives.qp = qp;
	qp->sends.row = &qp->row->sends;
	qp->receives.row = &qp->row->receives;
	return qp;
}

static struct qp_reading *add_qp(struct reading *reading, uintptr_t address,
				 const struct mana_qp *copy)
{
	struct qp_reading *qp = add_row(reading, address, copy->verbs.qp.qp_num);
	enum ibv_qp_state state = mana_qp_state(copy);

	qp->row->incarnation = copy->incarnation;
	qp->row->type = mana_qp_type_name(copy->verbs.qp.qp_type);
	qp->row->state = mana_state_name(state);
	qp->row->can_receive = state == IBV_QPS_RTR || state == IBV_QPS_RTS;
	qp->row->moved_to_error = load_relaxed(&copy->state) == IBV_QPS_ERR;
	qp->row->failure.happened = state == IBV_QPS_ERR && !qp->row->moved_to_error;
	return qp;
}

static void describe_peer(struct reading *reading, struct qp *row, const struct ibv_qp_attr *attr)
{
	struct in6_addr gid;

	if (!attr->ah_attr.is_global)
		return;
	memcpy(&gid, attr->ah_attr.grh.dgid.raw, sizeof(gid));
	if (IN6_IS_ADDR_V4MAPPED(&gid))
		inet_ntop(AF_INET, &gid.s6_addr[12], row->peer, sizeof(row->peer));
	else
		inet_ntop(AF_INET6, &gid, row->peer, sizeof(row->peer));
	row->peer_qp = attr->dest_qp_num;
	if (row->reliable)
		row->port = ports_add(&reading->snapshot->ports, reading->process, &reading->device,
				      attr->port_num);
}

static void add_rdma_qp(struct reading *reading, uintptr_t address, const struct mana_rdma_qp *copy)
{
	struct qp_reading *qp = add_qp(reading, address, &copy->base.qp);
	const struct ibv_qp *ibv = &copy->base.qp.verbs.qp;
	struct mana_failure failure;

	qp->row->reliable = ibv->qp_type == IBV_QPT_RC;
	describe_peer(reading, qp->row, &copy->base.qp.attributes);

	adopt_queue(reading, &qp->sends, ADDRESS_OF(address, copy, sq.queue), &copy->sq.queue,
		    ibv->send_cq);
	qp->sends.noted = copy->sq.acked - load_relaxed(&copy->sq.queue.retired);
	qp->sends.acked_psn = copy->sq.acked_psn;

	adopt_queue(reading, &qp->receives, ADDRESS_OF(address, copy, rq.base.queue),
		    &copy->rq.base.queue, ibv->recv_cq);
	qp->receives.noted = copy->rq.sorted;
	qp->receives.is_shared = copy->rq.share.srq;
	qp->row->srq = lookup_find(&reading->srqs, (uintptr_t)ibv->srq);

	failure = load_relaxed(&copy->sq.side.failure);
	if (failure.status)
		note_failure(qp, failure, true);
	failure = load_relaxed(&copy->rq.side.failure);
	if (failure.status)
		note_failure(qp, failure, false);

	qp->responder_sq_id = copy->responder_sq_id;
	lookup_add(&reading->owners.qps_by_key, rdma_qp_key(copy->sq.queue.id | GDMA_CQE_FROM_SQ),
		   qp);
	lookup_add(&reading->owners.qps_by_key, rdma_qp_key(copy->rq.base.queue.id), qp);
}

static void read_raw_qp(struct reading *reading, uintptr_t address)
{
	struct mana_eth_qp copy;
	struct qp_reading *qp;

	if (!COPY(reading, address, &copy, base.qp.verbs.qp))
		return;
	qp = add_qp(reading, address, &copy.base.qp);
	qp->sends.is_ethernet = true;
	adopt_queue(reading, &qp->sends, ADDRESS_OF(address, &copy, sq.queue), &copy.sq.queue,
		    copy.base.qp.verbs.qp.send_cq);
	if (IS_SET(copy.sq.stopped) && !reading->row->device_gone)
		note_stopped_sender(qp);
	qp->sends.dropped = copy.sq.forgotten;
	qp->row->sends.depth = copy.sq.max_unread;
	lookup_add(&reading->wq_owners, (uintptr_t)copy.receiver.wq, qp);
}

static void read_qp(struct reading *reading, uintptr_t address)
{
	struct mana_rdma_qp copy;
	const struct ibv_qp *ibv = &copy.base.qp.verbs.qp;
	/* One read serves the usual kind. Another kind may be shorter, and end with its mapping. */
	bool whole = READ(reading->process, address, &copy) &&
		     (uintptr_t)ibv->context == reading->ibv_context;
	struct qp *rss;

	if (!whole && !COPY(reading, address, &copy.base.qp, verbs.qp))
		return;
	if (ibv->qp_type != IBV_QPT_RAW_PACKET) {
		if (whole)
			add_rdma_qp(reading, address, &copy);
		reading->row->incomplete |= !whole;
	} else if (ibv->recv_cq) {
		read_raw_qp(reading, address);
	} else {
		rss = add_row(reading, address, ibv->qp_num)->row;
		rss->type = "RSS";
		rss->state = "RDY";
	}
}

/* The WQ through which a raw QP receives is shown as that QP's queue. */
static void read_wq(struct reading *reading, uintptr_t address)
{
	struct qp_reading *qp = lookup_find(&reading->wq_owners, address);
	enum mana_queue_mode mode;
	struct mana_wq copy;

	if (!COPY(reading, address, &copy, ibv))
		return;
	mode = mana_queue_mode(&copy.rq.queue);
	if (!qp) {
		qp = add_row(reading, address, copy.rq.queue.id);
		qp->row->type = "WQ";
		qp->row->state = mode == MANA_QUEUE_FLUSHING ? "ERR"
				 : mode == MANA_QUEUE_LIVE   ? "RDY"
							     : "RESET";
		qp->row->can_receive = mode == MANA_QUEUE_LIVE;
		qp->row->moved_to_error = mode == MANA_QUEUE_FLUSHING;
	}
	qp->receives.is_ethernet = true;
	adopt_queue(reading, &qp->receives, ADDRESS_OF(address, &copy, rq.queue), &copy.rq.queue,
		    copy.ibv.cq);
}

static void read_qps(struct reading *reading)
{
	struct addresses qps = WALK(reading, qps, struct mana_qp);
	struct addresses wqs = WALK(reading, wqs, struct mana_wq);

	NEW_ARRAY(reading->row->qps, qps.count + wqs.count);
	NEW_ARRAY(reading->qps, qps.count + wqs.count);
	for (size_t i = 0; i < qps.count; i++)
		read_qp(reading, qps.of[i]);
	lookup_sort(&reading->wq_owners);
	for (size_t i = 0; i < wqs.count; i++)
		read_wq(reading, wqs.of[i]);
	lookup_sort(&reading->owners.qps_by_key);
	lookup_sort(&reading->owners.queues_by_ring);
	free(qps.of);
	free(wqs.of);
}

static void finish_queue(struct reading *reading, struct queue_reading *queue, uint32_t latest)
{
	struct queue *row = queue->row;

	if (!row->exists)
		return;
	read_requests(reading->process, queue, latest);
	if (!row->cq)
		return;
	row->cq->unpolled += row->completions;
	row->cq->progress += row->retired;
}

static void finish_qp(struct reading *reading, struct qp_reading *qp)
{
	uint32_t latest = qp->row->is_detailed ? reading->options->most_requests : 0;

	finish_queue(reading, &qp->sends, latest);
	finish_queue(reading, &qp->receives, latest);
	if (!qp->sends.is_ethernet && !qp->row->receives.posted && !qp->row->srq)
		qp->row->is_one_sided = newest_send_is_one_sided(reading->process, &qp->sends);
	if (!qp->row->failure.happened)
		return;
	/* The provider may not have read the CQE yet. */
	qp->row->state = mana_state_name(IBV_QPS_ERR);
	qp->row->can_receive = false;
}

static void read_objects(struct reading *reading)
{
	struct context *context = reading->row;

	read_srqs(reading);
	list_cqs(reading);
	/* The queues come before the rings, so that a CQE that is polled meanwhile counts once. */
	read_qps(reading);
	FOR_EACH_CQ(cq, context)
		read_cq(reading, cq);
	FOR_EACH(qp, reading->qps, context->qp_count)
		finish_qp(reading, qp);

	reading->cqs_before += context->cq_count;
	reading->srqs_before += context->srq_count;
	free(reading->qps);
	lookup_free(&reading->cqs);
	lookup_free(&reading->srqs);
	lookup_free(&reading->wq_owners);
	lookup_free(&reading->owners.qps_by_key);
	lookup_free(&reading->owners.queues_by_ring);
}

static void read_context(struct reading *reading, uintptr_t address)
{
	struct snapshot *snapshot = reading->snapshot;
	struct context *row = &snapshot->contexts[snapshot->context_count];
	struct mana_context copy;

	if (!READ(reading->process, address, &copy) ||
	    !READ(reading->process, copy.verbs.context.device, &reading->device)) {
		snapshot->incomplete = true;
		return;
	}
	snapshot->context_count++;
	reading->row = row;
	reading->ibv_context = ADDRESS_OF(address, &copy, verbs.context);
	row->address = address;
	COPY_PRINTABLE(row->device, reading->device.name);
	row->closed = IS_SET(copy.closed);
	/* The provider hears of it only if the program reads asynchronous events. */
	row->device_gone = IS_SET(copy.device_gone) ||
			   process_lost_device(reading->process, copy.verbs.context.cmd_fd);
	if (copy.owner != reading->process->own_pid)
		row->inherited_from = copy.owner;
	if (row->inherited_from || row->closed) {
		NEW_ARRAY(row->qps, 0);
		NEW_ARRAY(row->cqs, 0);
		NEW_ARRAY(row->srqs, 0);
		return;
	}
	row->pinned_for_queues = load_relaxed(&copy.pinned_for_queues);
	row->pinned_for_mrs = load_relaxed(&copy.pinned_for_mrs);
	read_objects(reading);
}

struct snapshot *snapshot_take(struct process *process, const struct providers *providers,
			       const struct snapshot_options *options)
{
	struct reading reading = { .process = process, .options = options };
	struct snapshot *snapshot = NEW_ARRAY(reading.snapshot, 1);
	struct addresses found[MOST_PROVIDERS];
	size_t contexts = 0;

	snapshot->time = snapshot->ports.time = clock_now();
	process_refresh(process);
	memory_renew_allowance(process);
	for (size_t i = 0; i < providers->count; i++) {
		found[i] = memory_walk_list(process,
					    providers->registries[i] +
						    offsetof(struct mana_registry, contexts),
					    offsetof(struct mana_context, registry_link));
		contexts += found[i].count;
		snapshot->incomplete |= !found[i].complete;
	}
	NEW_ARRAY(snapshot->contexts, contexts);
	for (size_t i = 0; i < providers->count; i++) {
		for (size_t j = 0; j < found[i].count; j++)
			read_context(&reading, found[i].of[j]);
		free(found[i].of);
	}
	/* Last, so that they vouch for all that was read */
	process_refresh(process);
	check_providers_remain(process, providers);

	snapshot->pid = process->pid;
	memcpy(snapshot->name, process->name, sizeof(snapshot->name));
	snapshot->stopped = process->stopped;
	snapshot->version = MANA_VERSION;
	snapshot->duration = clock_now() - snapshot->time;
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	FOR_EACH_CONTEXT(context, snapshot) {
		FOR_EACH_QP(qp, context) {
			free(qp->sends.latest);
			free(qp->receives.latest);
		}
		free(context->qps);
		free(context->cqs);
		free(context->srqs);
	}
	free(snapshot->contexts);
	free(snapshot);
}
