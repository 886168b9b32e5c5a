// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* One round of a random program: the client posts requests, and every byte is checked. */
#include "program.h"

#define MAX_MESSAGE_BYTES 3000
#define SMALLEST_MTU 256
#define IDLE_POLLS 12
#define STOCKS_READS 128 /* of one SGE, whatever the depth */
#define MAX_POLL 8192
#define UNKNOWN_SEND_FLAGS (~0u << 8)

/* A request, and the receive that it needs if any. Each has a slot of its own in both buffers. */
struct message {
	struct send_wr send;
	struct recv_wr recv;
	uint32_t offset, length;
};

struct traffic {
	struct program *program;
	struct ibv_qp *sender, *receiver;
	struct message *messages;
	uint32_t count, slot_bytes;
	uint32_t next_send, next_recv; /* the messages whose completions are due */
	uint64_t data_seed;
	/* For choices whose number depends on the provider, which must not shift the others */
	uint64_t timing_seed;
};

static bool needs_a_receive(const struct message *message)
{
	return message->send.wr.opcode != IBV_WR_RDMA_WRITE &&
	       message->send.wr.opcode != IBV_WR_RDMA_READ;
}

static int cut(struct program *program, struct ibv_sge *sges, uint32_t asked,
	       const struct side *side, uint32_t offset, uint32_t length)
{
	uint32_t most = asked + (has(posts_more_sges_than_granted) ? 3 : 0);
	uint32_t count = between(1, most < MAX_SGE ? most : MAX_SGE);

	if (has(posts_small_requests_past_its_grant))
		count = 1;
	if (count > length && !has(posts_empty_sges))
		count = length;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t start = length * i / count, end = length * (i + 1) / count;

		sges[i] = (struct ibv_sge){ side->iova + offset + start, end - start,
					    side->mr->lkey };
		if (start == end && one_in(2))
			sges[i] = (struct ibv_sge){ 0 };
	}
	return (int)count;
}

static enum ibv_wr_opcode choose_opcode(struct program *program, bool sends_only)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ };

	return opcodes[between(0, sends_only ? 1 : program->type == IBV_QPT_UC ? 3 : 4)];
}

static unsigned int choose_flags(struct program *program, bool is_read, bool must_signal)
{
	unsigned int flags = between(0, 7); /* fence, signaled and solicited */

	if (must_signal && !program->signals_all)
		flags |= IBV_SEND_SIGNALED;
	if (has(never_signals))
		flags &= ~IBV_SEND_SIGNALED;
	if (has(flags_inline_without_a_grant))
		flags |= IBV_SEND_INLINE;
	if (is_read ? has(flags_a_read_inline_with_a_grant)
		    : has(sends_inline_past_its_grant) || has(sends_inline_from_an_iova))
		flags |= IBV_SEND_INLINE;
	if (has(flags_checksum_offload))
		flags |= IBV_SEND_IP_CSUM;
	if (has(flags_unknown_bits))
		flags |= between(0, UINT32_MAX) & UNKNOWN_SEND_FLAGS;
	return flags;
}

static void plan_message(struct traffic *traffic, uint32_t index, bool sends_only)
{
	struct program *program = traffic->program;
	struct message *message = &traffic->messages[index];
	struct side *client = &program->client, *server = &program->server;
	struct ibv_send_wr *send = &message->send.wr;
	struct ibv_recv_wr *recv = &message->recv.wr;
	uint32_t offset = index * traffic->slot_bytes;
	uint32_t length = between(1, one_in(8) ? traffic->slot_bytes : 8);

	if (has(posts_empty_messages) && one_in(2))
		length = 0;
	if (has(leaves_rubbish_in_unused_fields))
		fill_randomly(message, sizeof(*message), index);
	message->offset = offset;
	message->length = length;
	send->wr_id = recv->wr_id = index;
	send->opcode = choose_opcode(program, sends_only);
	send->send_flags = choose_flags(program, send->opcode == IBV_WR_RDMA_READ,
					index + 1 == traffic->count || has(posts_until_refused));
	send->imm_data = between(0, UINT32_MAX);
	send->wr.rdma.remote_addr = server->iova + offset;
	send->wr.rdma.rkey = server->mr->rkey;
	send->sg_list = message->send.sges;
	send->num_sge = cut(program, send->sg_list, program->send_sges, client, offset, length);
	recv->sg_list = message->recv.sges;
	recv->num_sge = cut(program, recv->sg_list, program->recv_sges, server, offset,
			    between(length, traffic->slot_bytes));
	if (has(posts_a_receive_above_max_msg_sz)) {
		recv->num_sge = 1;
		recv->sg_list[0] = (struct ibv_sge){ server->iova + offset,
						     HUGE_BUFFER_BYTES - offset, server->mr->lkey };
	}
}

/* The bytes that the message is to move are in one buffer, and others are in their place. */
static void fill_slots(const struct traffic *traffic, const struct message *message)
{
	uint8_t *local = traffic->program->client.buffer + message->offset;
	uint8_t *remote = traffic->program->server.buffer + message->offset;

	fill_randomly(local, message->length, traffic->data_seed + message->offset);
	for (uint32_t i = 0; i < message->length; i++)
		remote[i] = ~local[i];
}

static void plan(struct traffic *traffic)
{
	struct program *program = traffic->program;
	uint32_t room = power_of_two_from(program->depth);
	uint32_t most_bytes = has(gives_each_side_its_own_mtu) ? SMALLEST_MTU : MAX_MESSAGE_BYTES;
	bool sends_only = one_in(3) || has(posts_until_refused) || has(never_signals) ||
			  room > STOCKS_READS ||
			  (has(gives_no_qp_access) && kernel_has("long-modify"));

	traffic->count = one_in(3) ? program->depth : between(1, program->depth);
	if (has(posts_more_sges_than_granted))
		traffic->count = (traffic->count + 1) / 2;
	if (has(posts_up_to_a_power_of_two) || has(posts_small_requests_past_its_grant))
		traffic->count = room;
	if (has(posts_until_refused))
		traffic->count = 2 * room + 1;
	traffic->slot_bytes = BUFFER_BYTES / traffic->count;
	if (traffic->slot_bytes > most_bytes)
		traffic->slot_bytes = most_bytes;
	traffic->timing_seed = traffic->data_seed = between(0, UINT32_MAX);
	traffic->messages = allocate(traffic->count * sizeof(*traffic->messages));
	for (uint32_t i = 0; i < traffic->count; i++) {
		plan_message(traffic, i, sends_only);
		fill_slots(traffic, &traffic->messages[i]);
	}
}

/* A program that posts until it is refused cuts its round short there. */
static uint32_t post_receives(struct traffic *traffic)
{
	struct program *program = traffic->program;
	struct ibv_recv_wr *bad, **bad_wr = has(passes_no_bad_wr) ? NULL : &bad;
	uint32_t posted = 0;

	if (has(posts_an_empty_chain))
		STEP("posting no receive", ibv_post_recv(traffic->receiver, NULL, bad_wr));
	begin_step(program, "ibv_post_recv");
	for (uint32_t i = 0; i < traffic->count; i++) {
		struct message *message = &traffic->messages[i];
		int error;

		if (!needs_a_receive(message))
			continue;
		message->recv.wr.next = NULL;
		error = ibv_post_recv(traffic->receiver, &message->recv.wr, bad_wr);
		if (error && i && has(posts_until_refused)) {
			traffic->count = i;
			break;
		}
		end_step(program, error);
		posted++;
	}
	return posted;
}

/* Returns the index of the first message that was not posted. */
static uint32_t post_requests(struct traffic *traffic, uint32_t first)
{
	struct program *program = traffic->program;
	struct ibv_send_wr *bad, **bad_wr = has(passes_no_bad_wr) ? NULL : &bad;
	uint32_t chain = first;

	if (has(posts_an_empty_chain))
		STEP("posting no send", ibv_post_send(traffic->sender, NULL, bad_wr));
	begin_step(program, "ibv_post_send");
	for (uint32_t i = first; i < traffic->count; i++) {
		bool goes_on = i + 1 < traffic->count && !has(posts_until_refused) &&
			       random_below(&traffic->timing_seed, 4);
		int error;

		traffic->messages[i].send.wr.next =
			goes_on ? &traffic->messages[i + 1].send.wr : NULL;
		if (goes_on)
			continue;
		error = ibv_post_send(traffic->sender, &traffic->messages[chain].send.wr, bad_wr);
		if (error && i > first && has(posts_until_refused))
			return i;
		end_step(program, error);
		chain = i + 1;
		if (!random_below(&traffic->timing_seed, 8))
			standin_step();
	}
	return traffic->count;
}

static void skip_what_is_silent(struct traffic *traffic, uint32_t end)
{
	while (traffic->next_send < end && !traffic->program->signals_all &&
	       !(traffic->messages[traffic->next_send].send.wr.send_flags & IBV_SEND_SIGNALED))
		traffic->next_send++;
	while (traffic->next_recv < end && !needs_a_receive(&traffic->messages[traffic->next_recv]))
		traffic->next_recv++;
}

static bool describes_the_receive(const struct ibv_wc *wc, const struct message *message)
{
	const struct ibv_send_wr *send = &message->send.wr;

	if (send->opcode == IBV_WR_SEND)
		return wc->byte_len == message->length && !(wc->wc_flags & IBV_WC_WITH_IMM);
	return wc->byte_len == message->length && wc->wc_flags & IBV_WC_WITH_IMM &&
	       wc->imm_data == send->imm_data;
}

static int poll_once(struct traffic *traffic, struct ibv_qp *qp, uint32_t end)
{
	struct program *program = traffic->program;
	bool receives = qp == traffic->receiver;
	struct ibv_cq *cq = receives ? qp->recv_cq : qp->send_cq;
	uint32_t *next = receives ? &traffic->next_recv : &traffic->next_send;
	static struct ibv_wc wcs[MAX_POLL];
	int polled;

	if (has(polls_for_nothing))
		STEP("polling for nothing", ibv_poll_cq(cq, 0, NULL));
	if (has(arms_without_a_channel))
		STEP("ibv_req_notify_cq", ibv_req_notify_cq(cq, 0));
	begin_step(program, receives ? "polling receives" : "polling sends");
	polled = ibv_poll_cq(cq, has(polls_one_at_a_time) ? 1 : MAX_POLL, wcs);
	end_step(program, polled < 0 ? -polled : 0);
	for (const struct ibv_wc *wc = wcs; wc < wcs + polled; wc++) {
		skip_what_is_silent(traffic, end);
		STEP("checking a completion's status", (int)wc->status);
		STEP("checking a completion",
		     *next == end || wc->wr_id != *next || wc->qp_num != qp->qp_num ||
			     (receives && !describes_the_receive(wc, &traffic->messages[*next])));
		++*next;
	}
	return polled;
}

static void await_completions(struct traffic *traffic, uint32_t end)
{
	struct program *program = traffic->program;

	for (int idle = 0; idle < IDLE_POLLS; idle++) {
		standin_step();
		if (poll_once(traffic, traffic->sender, end) +
		    poll_once(traffic, traffic->receiver, end))
			idle = 0;
		skip_what_is_silent(traffic, end);
		/* Stock retires unsignaled requests in polls that give nothing. */
		if (traffic->next_send == end && traffic->next_recv == end && idle >= 2)
			return;
		standin_advance(MICROSECONDS(1) << 2 * idle);
	}
	STEP("awaiting completions", ETIMEDOUT);
}

static bool moved_its_bytes(const struct traffic *traffic, const struct message *message)
{
	uint8_t flip = message->send.wr.opcode == IBV_WR_RDMA_READ ? 0xff : 0;
	uint8_t wanted[MAX_MESSAGE_BYTES];

	fill_randomly(wanted, message->length, traffic->data_seed + message->offset);
	for (uint32_t i = 0; i < message->length; i++)
		wanted[i] ^= flip;
	return !memcmp(traffic->program->client.buffer + message->offset, wanted,
		       message->length) &&
	       !memcmp(traffic->program->server.buffer + message->offset, wanted, message->length);
}

struct round run_round(struct program *program, uint32_t index)
{
	struct traffic traffic = { .program = program,
				   .sender = program->client.qps[index],
				   .receiver = program->server.qps[index] };
	struct round round;
	uint32_t posted;

	plan(&traffic);
	round.receives = post_receives(&traffic);
	round.sends = posted = post_requests(&traffic, 0);
	await_completions(&traffic, posted);
	while (posted < traffic.count) {
		posted = post_requests(&traffic, posted);
		await_completions(&traffic, posted);
	}
	for (uint32_t i = 0; i < traffic.count; i++)
		STEP("checking the bytes", !moved_its_bytes(&traffic, &traffic.messages[i]));
	return round;
}

void start_a_write(struct program *program, uint32_t index)
{
	struct ibv_sge sge = { program->client.iova, 1, program->client.mr->lkey };
	struct ibv_send_wr *bad, write = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { program->server.iova, program->server.mr->rkey },
	};

	STEP("starting a write", ibv_post_send(program->client.qps[index], &write, &bad));
}
