// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posts random chains through either API, and enters what was accepted in the ledger. */
#include "world.h"

#include <endian.h>

#define LARGEST_MTU 4096

struct planned_send {
	struct send_wr send;
	struct entry entry;
	uint8_t inline_data[SLOT_BYTES];
};

struct plan {
	struct planned_send sends[MAX_CHAIN];
	unsigned int count;
	unsigned int refused; /* the first that is invalid, or `count` */
};

void cut_into_sges(struct world *world, struct ibv_sge *sges, int count, const uint8_t *data,
		   uint32_t length, uint32_t lkey)
{
	for (int i = 0; i < count; i++) {
		uint32_t piece = i + 1 == count ? length : below(world, length + 1);

		sges[i] = (struct ibv_sge){ (uintptr_t)data, piece, lkey };
		data += piece;
		length -= piece;
	}
}

/* A full SRQ promises each of its QPs one receive. */
static uint64_t receives_promised(const struct end *end)
{
	if (!end->shared)
		return end->receives.posted;
	return end->inbox.received + (end->shared->outstanding == end->shared->depth);
}

/* UC drops a message that finds no receive, and the reference follows no drops. */
static enum ibv_wr_opcode choose_opcode(struct world *world, const struct end *end,
					uint64_t *messages)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };
	enum ibv_wr_opcode opcode = opcodes[below(world, COUNT_OF(opcodes) - !is_rc(end))];

	if (world->options.sizing == CQS_SMALL && takes_receive(opcode))
		return IBV_WR_RDMA_WRITE;
	if (!is_rc(end) && takes_receive(opcode) && ++*messages > receives_promised(end->peer))
		return IBV_WR_RDMA_WRITE;
	return opcode;
}

/* Nor does it follow those of UD, which has no WRITE to send instead. */
static void choose_datagram(struct world *world, const struct end *end, struct entry *entry,
			    uint64_t *messages)
{
	entry->opcode = one_in(world, 2) ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM;
	entry->astray = *messages >= receives_promised(end->peer) || one_in(world, 8);
	*messages += !entry->astray;
}

/* Both ends of a link have one Q_Key, so the sender's own will do. */
static void address_datagram(struct world *world, const struct endpoint *endpoint,
			     struct ibv_send_wr *wr, bool astray)
{
	wr->wr.ud.ah = endpoint->ah;
	wr->wr.ud.remote_qpn = endpoint->peer->qp->qp_num;
	wr->wr.ud.remote_qkey = endpoint->peer->options.qkey ^ astray;
	if (!astray && one_in(world, 4))
		wr->wr.ud.remote_qkey = OWN_QKEY | below(world, OWN_QKEY);
}

static void plan_send(struct world *world, const struct end *end, struct planned_send *planned,
		      uint64_t index, struct entry entry)
{
	const struct endpoint *endpoint = &end->endpoint;
	bool is_read = entry.opcode == IBV_WR_RDMA_READ;
	const uint8_t *slot = ledger_slot(&end->sends, index);
	const uint8_t *local = is_read ? slot : entry.source;
	struct ibv_send_wr *wr = &planned->send.wr;
	uint32_t lkey = endpoint->mr->lkey;

	*wr = (struct ibv_send_wr){
		.wr_id = entry.wr_id,
		.sg_list = planned->send.sges,
		.num_sge = one_in(world, 2) ? 1 : 1 + below(world, endpoint->cap.max_send_sge),
		.opcode = entry.opcode,
		.imm_data = htobe32(entry.immediate),
		.wr.rdma = { (uintptr_t)(is_read ? entry.source : slot), endpoint->peer->mr->rkey },
	};
	if (is_ud(end))
		address_datagram(world, endpoint, wr, entry.astray);
	wr->send_flags = entry.signaled ? IBV_SEND_SIGNALED : 0;
	wr->send_flags |= is_rc(end) && one_in(world, 8) ? IBV_SEND_FENCE : 0;
	wr->send_flags |= one_in(world, 8) ? IBV_SEND_SOLICITED : 0;
	if (!entry.length && one_in(world, 2))
		wr->num_sge = 0;

	if (entry.doom == IBV_WC_REM_ACCESS_ERR) {
		wr->wr.rdma.rkey = ~wr->wr.rdma.rkey;
	} else if (entry.doom == IBV_WC_LOC_PROT_ERR) {
		lkey = ~lkey;
	} else if (!is_read && entry.length <= endpoint->cap.max_inline_data && one_in(world, 2)) {
		wr->send_flags |= IBV_SEND_INLINE;
		local = memcpy(planned->inline_data, entry.source, entry.length);
		lkey = 0;
	}
	cut_into_sges(world, wr->sg_list, wr->num_sge, local, entry.length, lkey);
	entry.signaled |= endpoint->options.signal_all;
	planned->entry = entry;
}

/* The reference asks the device which QPs have failed. tests/native has the device that goes on. */
static bool stops_at_a_failure(const struct end *end)
{
	return !is_ud(end) || !setting_is("ud-send-error", "survived");
}

static void doom(struct entry *entry, const struct end *end, bool locally)
{
	entry->length += !entry->length;
	if (!is_rc(end) || (locally && entry->opcode != IBV_WR_RDMA_READ)) {
		entry->doom = IBV_WC_LOC_PROT_ERR;
	} else if (entry->opcode == IBV_WR_SEND || entry->opcode == IBV_WR_SEND_WITH_IMM) {
		entry->length += SLOT_BYTES;
		entry->doom = IBV_WC_REM_INV_REQ_ERR;
	} else {
		entry->doom = IBV_WC_REM_ACCESS_ERR;
	}
}

static void make_invalid(struct world *world, const struct end *end, struct ibv_send_wr *wr)
{
	wr->num_sge = 1;
	if (is_ud(end) && one_in(world, 3)) {
		wr->wr.ud.ah = NULL;
	} else if (is_ud(end) && one_in(world, 2)) {
		/* A QP that stopped before RTS has not learnt the MTU of its port. */
		wr->sg_list->length = (is_stopped(end) ? LARGEST_MTU : UD_MTU) + 1;
	} else if (one_in(world, 2)) {
		wr->send_flags |= IBV_SEND_INLINE;
		wr->sg_list->length = end->endpoint.cap.max_inline_data + 1;
		/* With a good key, the bytes could be sent from where they are. */
		wr->sg_list->lkey = ~end->endpoint.mr->lkey;
	} else {
		wr->send_flags &= ~IBV_SEND_INLINE;
		wr->num_sge += end->endpoint.cap.max_send_sge;
	}
}

static uint32_t trailing_unsignaled(const struct ledger *ledger)
{
	uint32_t count = 0;

	while (count < ledger->posted - ledger->completed &&
	       !ledger->entries[(ledger->posted - count - 1) % LEDGER_SLOTS].signaled)
		count++;
	return count;
}

/* How many more requests may be signaled without overrunning the CQ */
static uint32_t room_for_signals(const struct world *world, const struct watched_cq *watched)
{
	uint32_t room = watched->asked_entries;

	if (world->options.sizing != CQS_SMALL)
		return MAX_CHAIN;
	for (unsigned int number = 0; number < count_ends(world); number++)
		if (end_at(world, number)->sends.watched == watched)
			room -= end_at(world, number)->sends.signaled_sends;
	return room;
}

/* The plan may come out empty, if the CQ has no room. */
static void make_plan(struct world *world, const struct end *end, struct plan *plan, enum flaw flaw)
{
	uint32_t unsignaled = trailing_unsignaled(&end->sends);
	uint64_t messages = end->peer->inbox.sent;
	uint32_t room = room_for_signals(world, end->sends.watched);
	uint32_t signal_odds = world->options.sizing == CQS_SMALL ? 16 : 2;
	uint32_t longest = is_ud(end) ? UD_MTU : SLOT_BYTES;
	bool in_error = is_stopped(end);
	unsigned int flawed;

	plan->count = one_in(world, 2) ? 1 : 1 + below(world, MAX_CHAIN);
	flawed = below(world, plan->count);
	for (unsigned int i = 0; i < plan->count; i++) {
		struct entry entry = { .wr_id = WR_ID(++world->serial, end, false),
				       .posted_in_error = in_error };

		if (is_ud(end))
			choose_datagram(world, end, &entry, &messages);
		else
			entry.opcode = choose_opcode(world, end, &messages);
		entry.source = world->pool + below(world, POOL_OFFSETS);
		entry.length = one_in(world, 8) ? 0 : below(world, longest + 1);
		entry.immediate = below(world, 1ull << 32);
		/* A queue full of unsignaled requests would never move again. */
		entry.signaled =
			++unsignaled >= end->endpoint.cap.max_send_wr || one_in(world, signal_odds);
		if ((entry.signaled || end->endpoint.options.signal_all) && !room--) {
			plan->count = i;
			break;
		}
		if (entry.signaled)
			unsignaled = 0;
		if (flaw == FLAW_FAILS && i == flawed && stops_at_a_failure(end))
			doom(&entry, end, one_in(world, 3));
		plan_send(world, end, &plan->sends[i], end->sends.posted + i, entry);
		if (i)
			plan->sends[i - 1].send.wr.next = &plan->sends[i].send.wr;
	}
	plan->refused = plan->count;
	if (flaw == FLAW_REFUSED && flawed < plan->count) {
		make_invalid(world, end, &plan->sends[flawed].send.wr);
		plan->refused = flawed;
	}
	if (end->state < IBV_QPS_RTS && reported_state(end) != IBV_QPS_ERR)
		plan->refused = 0;
}

static void set_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sges = wr->sg_list;
	struct ibv_data_buf pieces[MAX_SGE];

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		if (wr->num_sge == 1)
			ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length);
		else
			ibv_wr_set_sge_list(qp, wr->num_sge, sges);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] =
			(struct ibv_data_buf){ (void *)(uintptr_t)sges[i].addr, sges[i].length };
	if (wr->num_sge == 1)
		ibv_wr_set_inline_data(qp, pieces->addr, pieces->length);
	else
		ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
}

static void set_address(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	bool is_datagram = qp->qp_base.qp_type == IBV_QPT_UD;
	bool address_first = WR_ID_SERIAL(wr->wr_id) % 2;

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, wr->imm_data);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else if (wr->opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	else
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
	if (is_datagram && address_first)
		set_address(qp, wr);
	set_data(qp, wr);
	if (is_datagram && !address_first)
		set_address(qp, wr);
}

static struct ibv_qp_ex *start_batch(const struct end *end, const struct plan *plan)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->endpoint.qp);

	ibv_wr_start(qp);
	for (unsigned int i = 0; i < plan->count; i++)
		build(qp, &plan->sends[i].send.wr);
	return qp;
}

static void check_refusal(const struct end *end, const struct plan *plan, unsigned int tried,
			  int error)
{
	if (error == ENOMEM) {
		assert_true(end->sends.posted - end->sends.completed + tried >
			    end->endpoint.cap.max_send_wr);
	} else if (error) {
		assert_int_equal(error, EINVAL);
		assert_true(plan->refused < tried);
	}
}

/* Returns how many were accepted. */
static unsigned int submit(struct world *world, const struct end *end, struct plan *plan)
{
	struct ibv_send_wr *bad = NULL;
	unsigned int accepted = 0;
	int error;

	if (one_in(world, 2)) {
		error = ibv_wr_complete(start_batch(end, plan));
		check_refusal(end, plan, plan->count, error);
		return error ? 0 : plan->count;
	}
	error = ibv_post_send(end->endpoint.qp, &plan->sends->send.wr, &bad);
	while (accepted < plan->count && bad != &plan->sends[accepted].send.wr)
		accepted++;
	assert_int_equal(error != 0, accepted < plan->count);
	check_refusal(end, plan, accepted + 1, error);
	return accepted;
}

/* A time-out can hide the cause. */
static bool names_culprits(const struct world *world)
{
	return world->has_error_cqes && !world->options.lossy;
}

void post_some_sends(struct world *world, struct end *end, enum flaw flaw)
{
	static struct plan plan;
	unsigned int accepted = 0;

	make_plan(world, end, &plan, flaw);
	if (!plan.count)
		return;
	if (flaw == FLAW_ABORTED)
		ibv_wr_abort(start_batch(end, &plan));
	else
		accepted = submit(world, end, &plan);
	assert_true(accepted <= plan.refused);

	for (unsigned int i = 0; i < accepted; i++) {
		struct planned_send *planned = &plan.sends[i];

		if (planned->send.wr.send_flags & IBV_SEND_INLINE)
			memset(planned->inline_data, 0, planned->entry.length);
		if (planned->entry.doom) {
			end->link->disturbances++;
			if (names_culprits(world))
				end->link->culprit = end;
		}
		ledger_add_send(end, planned->entry);
	}
	world->accepted_sends += accepted;
	assert_true(ledger_least_held(&end->sends) <= end->endpoint.cap.max_send_wr);
}

static void post_own_receives(struct world *world, struct end *end)
{
	const struct endpoint *endpoint = &end->endpoint;
	struct ledger *ledger = &end->receives;
	uint64_t room = endpoint->cap.max_recv_wr - (ledger->posted - ledger->completed);
	unsigned int count = 1 + below(world, MAX_CHAIN);
	struct entry entry = { .posted_in_error = is_stopped(end) };
	struct recv_wr chain[MAX_CHAIN];
	struct ibv_recv_wr *bad = NULL;
	int error = count > room ? ENOMEM : 0;

	if (end->state == IBV_QPS_RESET) {
		room = 0;
		error = EINVAL;
	}
	for (unsigned int i = 0; i < count; i++) {
		struct ibv_recv_wr *wr = &chain[i].wr;

		*wr = (struct ibv_recv_wr){ .wr_id = WR_ID(++world->serial, end, true),
					    .next = i + 1 < count ? &chain[i + 1].wr : NULL,
					    .sg_list = chain[i].sges };
		wr->num_sge = one_in(world, 2) ? 1 : 1 + below(world, endpoint->cap.max_recv_sge);
		cut_into_sges(world, wr->sg_list, wr->num_sge,
			      ledger_slot(ledger, ledger->posted + i), SLOT_BYTES,
			      endpoint->mr->lkey);
	}
	assert_int_equal(ibv_post_recv(endpoint->qp, &chain->wr, &bad), error);
	assert_ptr_equal(bad, error ? &chain[room].wr : NULL);
	for (unsigned int i = 0; i < count && i < room; i++) {
		entry.wr_id = chain[i].wr.wr_id;
		ledger_add_receive(end, entry);
	}
}

void post_some_receives(struct world *world, struct end *end)
{
	if (end->shared)
		post_shared_receives(world, end->side);
	else
		post_own_receives(world, end);
}
