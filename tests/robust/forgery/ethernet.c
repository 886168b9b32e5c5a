// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Forges Ethernet CQEs, and posts frames of any content with offloads. */
#include "polls.h"
#include "script.h"
#include "support/frames.h"

#define DEPTH 8
#define RECEIVE_BYTES 100
#define CQE_RECEIVED 1
#define CQE_COALESCED 2
#define CQE_TRUNCATED 4
#define CQE_SENT 32
#define CQE_SQ_DISABLED 42
#define PACKETS_PER_CQE 4

struct direction {
	struct ibv_cq_ex *cq;
	uint32_t queue_id;
	uint32_t posted, done;
	uint32_t vouched_for; /* at most so many more may succeed */
	bool has_wrong_owner;
};

struct play {
	struct script script;
	const struct raw_port *port;
	struct ibv_qp *qp;
	struct ibv_wq *wq;
	struct direction sends, receives;
	unsigned int successes;
	bool may_be_disabled;
};

struct raw_port *set_ethernet_stage(void)
{
	struct raw_port *port = open_plain_port(0);

	standin_tolerate("all");
	standin_trap_doorbells(port->context, false);
	return port;
}

static void post_frame(struct play *play, uint32_t manner)
{
	struct frame frame = make_frame(.ipv6 = manner & 1, .vlan = manner & 2,
					.protocol = manner & 4 ? IPPROTO_UDP : IPPROTO_TCP);
	uint32_t first = script_take(&play->script, 1) % frame.length;
	uint8_t *data = play->port->buffer;
	struct ibv_sge sges[] = {
		{ (uintptr_t)data, first, play->port->mr->lkey },
		{ (uintptr_t)data + first, frame.length - first, play->port->mr->lkey },
	};
	struct ibv_send_wr *bad, wr = {
		.wr_id = play->sends.posted,
		.sg_list = sges,
		.num_sge = COUNT_OF(sges),
		.opcode = manner & 8 ? IBV_WR_TSO : IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED | (manner & 16 ? IBV_SEND_IP_CSUM : 0) |
			      (manner & 32 ? IBV_SEND_INLINE : 0),
		.tso.hdr = data,
	};
	int error;

	wr.tso.hdr_sz = script_bend(&play->script, frame.payload_offset);
	wr.tso.mss = script_bend(&play->script, 50);
	memcpy(data, frame.bytes, frame.length);
	for (uint32_t changes = manner >> 6; changes; changes--) {
		uint32_t offset = script_take(&play->script, 1) % frame.payload_offset;

		data[offset] = script_take(&play->script, 1);
	}
	error = ibv_post_send(play->qp, &wr, &bad);
	assert_true(!error || ((error == EINVAL || error == ENOMEM) && bad == &wr));
	play->sends.posted += !error;
}

static void post_receive(struct play *play)
{
	struct ibv_sge sge = { (uintptr_t)play->port->buffer, RECEIVE_BYTES, play->port->mr->lkey };
	struct ibv_recv_wr *bad,
		wr = { .wr_id = play->receives.posted, .sg_list = &sge, .num_sge = 1 };

	play->receives.posted += !ibv_post_wq_recv(play->wq, &wr, &bad);
}

static void inject(struct play *play, struct direction *direction, uint32_t id,
		   const uint32_t *words)
{
	uint32_t type = words[0] & 0x3f;
	bool is_send = direction == &play->sends;

	if ((id & 0xffffff) == direction->queue_id) {
		if (type == (is_send ? CQE_SENT : CQE_RECEIVED))
			direction->vouched_for++;
		else if (type == CQE_COALESCED && !is_send)
			direction->vouched_for += PACKETS_PER_CQE;
	}
	play->may_be_disabled |= type == CQE_SQ_DISABLED;
	direction->has_wrong_owner |= id >> 29;
	standin_inject_cqe(ibv_cq_ex_to_cq(direction->cq), id, is_send, words);
}

static void forge(struct play *play, struct direction *direction, uint32_t type)
{
	struct script *script = &play->script;
	uint32_t id = script_bend(script, direction->queue_id) & 0xffffff;
	uint32_t words[STANDIN_CQE_WORDS] = { script_bend(script, type) };

	words[1] = script_take(script, 4);
	for (int packet = 0; packet < PACKETS_PER_CQE; packet++)
		words[2 + 3 * packet] = script_bend(script, script_take(script, 1) % 128);
	if (script_take(script, 1) == UINT8_MAX)
		id |= script_take(script, 1) << 29;
	inject(play, direction, id, words);
}

static int poll_cq(struct play *play, struct direction *direction, uint32_t manner)
{
	int most = 1 + manner / 2 % DEPTH;
	struct ibv_wc wcs[DEPTH];
	int count = manner % 2 ? poll_extended(direction->cq, most, wcs)
			       : ibv_poll_cq(ibv_cq_ex_to_cq(direction->cq), most, wcs);

	assert_true(count <= most &&
		    (count >= 0 || (count == -EOVERFLOW && direction->has_wrong_owner)));
	for (int i = 0; i < count; i++) {
		assert_true(direction->done < direction->posted);
		assert_int_equal(wcs[i].wr_id, direction->done++);
		if (wcs[i].status)
			continue;
		assert_int_not_equal(direction->vouched_for--, 0);
		assert_true(direction == &play->sends || wcs[i].byte_len <= RECEIVE_BYTES);
		play->successes++;
	}
	return count;
}

static void restart_sending(struct play *play)
{
	assert_int_equal(try_move_raw_qp(play->qp, IBV_QPS_RESET), 0);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		assert_true(!try_move_raw_qp(play->qp, state) || play->may_be_disabled);
	play->sends.done = play->sends.posted;
}

static void take_step(struct play *play)
{
	static const uint8_t receive_types[] = { CQE_RECEIVED, CQE_COALESCED, CQE_TRUNCATED };
	uint32_t choice = script_take(&play->script, 1), detail = script_take(&play->script, 1);
	struct direction *either = choice % 2 ? &play->sends : &play->receives;

	if (choice < 50)
		post_frame(play, detail);
	else if (choice < 110)
		post_receive(play);
	else if (choice < 145)
		forge(play, &play->sends, detail < 240 ? CQE_SENT : CQE_SENT + detail % 16);
	else if (choice < 175)
		forge(play, &play->receives, receive_types[detail % COUNT_OF(receive_types)]);
	else if (choice < 240)
		poll_cq(play, either, detail);
	else if (choice < 251)
		assert_int_equal(ibv_req_notify_cq(ibv_cq_ex_to_cq(either->cq), 0), 0);
	else if (choice < 254)
		restart_sending(play);
	else
		assert_int_equal(try_move_raw_qp(play->qp, IBV_QPS_ERR), 0);
}

static void expect_all_back(struct play *play, struct direction *direction)
{
	while (poll_cq(play, direction, DEPTH) > 0)
		;
	if (!direction->has_wrong_owner)
		assert_int_equal(direction->done, direction->posted);
}

unsigned int play_ethernet_script(const struct raw_port *stage, struct script script)
{
	struct play play = { .script = script, .port = stage };
	struct ibv_rwq_ind_table *table;
	struct ibv_qp_init_attr qp_attr;
	struct ibv_wq_init_attr wq;
	struct ibv_qp *rss_qp;

	play.sends.cq = create_extended_cq(stage->context, 2 * MAX_SCRIPT_STEPS, 0);
	play.receives.cq = create_extended_cq(stage->context, 2 * MAX_SCRIPT_STEPS, 0);
	qp_attr = raw_qp_attr(ibv_cq_ex_to_cq(play.sends.cq), DEPTH, 2);
	qp_attr.cap.max_inline_data = 192;
	play.qp = own(ibv_create_qp(stage->domain, &qp_attr));
	wq = wq_attr(stage, ibv_cq_ex_to_cq(play.receives.cq), DEPTH, 1);
	play.wq = own(ibv_create_wq(stage->context, &wq));
	table = own(try_create_table(&play.wq, 0));
	rss_qp = create_rss_qp(stage, table);
	play.sends.queue_id = standin_qp_queue(play.qp, STANDIN_REQUESTER_SQ).id;
	play.receives.queue_id = standin_wq_queue(play.wq).id;
	restart_sending(&play);

	for (int step = 0; step < MAX_SCRIPT_STEPS && play.script.left; step++)
		take_step(&play);

	/* Nothing stops a raw send queue, so the device must finish what it has. */
	for (int i = 0; i < DEPTH; i++)
		inject(&play, &play.sends, play.sends.queue_id,
		       (uint32_t[STANDIN_CQE_WORDS]){ CQE_SENT });
	expect_all_back(&play, &play.sends);
	destroy(rss_qp);
	expect_all_back(&play, &play.receives);

	destroy(table);
	destroy(play.wq);
	destroy(play.qp);
	destroy_with_channel(wq.cq);
	destroy_with_channel(qp_attr.send_cq);
	return play.successes;
}
