// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Forges an RNIC's CQEs. A request may succeed only if one of them says that it did. */
#include "polls.h"
#include "script.h"
#include "support/wire_format.h"

#define DEPTH 8
#define CQ_ENTRIES 64
#define SEND_WQE_BYTES 64
#define RECEIVE_BYTES 100
#define CQE_RECEIVED_DATAGRAM 1
#define CQE_RECEIVED_WRITE 6
#define UC_POSITION_BITS 0x1fffffe0

struct forged_cqe {
	bool from_sq;
	uint32_t id;
	uint32_t words[STANDIN_CQE_WORDS];
};

struct subject {
	struct endpoint endpoint;
	uint32_t ids[STANDIN_QUEUE_KINDS];
	uint32_t sends, receives; /* posted; also the next wr_id */
	uint32_t sends_done, receives_done;
	bool unsignaled[MAX_SCRIPT_STEPS];
	unsigned int said_by; /* CQEs before this one came before its RESET */
};

struct play {
	struct script script;
	struct ibv_cq_ex *cqs[2];
	struct subject subjects[4];
	struct forged_cqe said[MAX_SCRIPT_STEPS];
	unsigned int said_count, successes;
	bool may_overrun;
};

struct endpoint *set_rdma_stage(void)
{
	struct ibv_context *context;

	set("kernel", "7.3-ud");
	context = open_rnic(0);
	standin_tolerate("all");
	standin_trap_doorbells(context, false);
	return prepare_endpoint(
		context, QP_OPTIONS(.send_wr = DEPTH, .recv_wr = DEPTH, .psn = PSN_MASK - 9));
}

static bool is_of_type(const struct subject *subject, enum ibv_qp_type type)
{
	return subject->endpoint.options.type == type;
}

static uint32_t packets_per_send(const struct subject *subject)
{
	return is_of_type(subject, IBV_QPT_UD) ? 1 : 3;
}

static bool is_about(const struct forged_cqe *cqe, const struct subject *subject)
{
	uint32_t id = subject->ids[cqe->from_sq ? STANDIN_REQUESTER_SQ : STANDIN_RESPONDER_RQ];

	return (cqe->id & 0xfffffc) == (id & 0xfffffc);
}

/* A UD send has the CQE of a UC one. */
static bool is_uc_success(const struct forged_cqe *cqe, const struct subject *subject)
{
	return !is_of_type(subject, IBV_QPT_RC) && cqe->from_sq &&
	       (cqe->words[0] & 0x1ffff) == CQE_UC_SENT;
}

static bool vouches_for_send(const struct forged_cqe *cqe, const struct subject *subject,
			     const struct ibv_wc *wc)
{
	uint32_t packets = (cqe->words[2] - subject->endpoint.options.psn) & PSN_MASK;
	bool is_rc = is_of_type(subject, IBV_QPT_RC);
	uint8_t type = cqe->words[0];

	/* The successes of UC are counted instead: see check_success(). */
	if (type == CQE_UC_SENT && !is_rc && cqe->from_sq) {
		uint32_t named = (cqe->words[1] & UC_POSITION_BITS) / SEND_WQE_BYTES;

		return !is_uc_success(cqe, subject) && named < subject->sends && named > wc->wr_id;
	}
	if (type == CQE_PSN_REACHED && is_rc && !cqe->from_sq && !(cqe->words[1] >> 29))
		packets++;
	else if (type != CQE_ERROR)
		return false;
	return packets >= (wc->wr_id + 1) * packets_per_send(subject) &&
	       packets <= subject->sends * packets_per_send(subject);
}

static bool vouches_for_receive(const struct forged_cqe *cqe, const struct subject *subject,
				const struct ibv_wc *wc)
{
	uint8_t type = cqe->words[0];
	bool is_receive = (type >= CQE_RECEIVED_SEND && type <= CQE_RECEIVED_WRITE) ||
			  (cqe->id == subject->ids[STANDIN_RESPONDER_RQ] &&
			   type != CQE_PSN_REACHED && type != CQE_ERROR);
	bool is_write = type == CQE_RECEIVED_WRITE && wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM;
	bool has_source = !(wc->wc_flags & IBV_WC_GRH) || wc->src_qp == (cqe->words[2] & 0xffffff);

	return !cqe->from_sq && is_receive && has_source &&
	       cqe->words[4] / UNIT_BYTES == wc->wr_id && cqe->words[1] == wc->byte_len &&
	       (is_write || wc->byte_len <= RECEIVE_BYTES);
}

/* Each signaled UC send needs a CQE of its own. */
static void check_success(const struct play *play, const struct subject *subject,
			  const struct ibv_wc *wc)
{
	unsigned int uc_cqes_missing = 0;

	for (uint64_t send = 0; send <= wc->wr_id; send++)
		uc_cqes_missing += !subject->unsignaled[send];
	for (unsigned int i = subject->said_by; i < play->said_count; i++) {
		const struct forged_cqe *cqe = &play->said[i];

		if (!is_about(cqe, subject))
			continue;
		if (wc->opcode & IBV_WC_RECV
			    ? vouches_for_receive(cqe, subject, wc)
			    : vouches_for_send(cqe, subject, wc) ||
				      (is_uc_success(cqe, subject) && !--uc_cqes_missing))
			return;
	}
	fail_msg("request %u succeeded, though no CQE says so", (unsigned int)wc->wr_id);
}

static void skip_unsignaled(struct subject *subject, uint64_t until)
{
	while (subject->sends_done < until && subject->unsignaled[subject->sends_done])
		subject->sends_done++;
}

static void check_completion(struct play *play, const struct ibv_wc *wc)
{
	struct subject *subject = play->subjects;

	while (subject->endpoint.qp->qp_num != wc->qp_num)
		assert_true(++subject < play->subjects + COUNT_OF(play->subjects));
	if (wc->opcode & IBV_WC_RECV) {
		assert_true(wc->wr_id < subject->receives);
		assert_int_equal(wc->wr_id, subject->receives_done++);
	} else {
		assert_true(wc->wr_id < subject->sends);
		skip_unsignaled(subject, wc->wr_id);
		assert_int_equal(wc->wr_id, subject->sends_done++);
	}
	/* A program subtracts the GRH's length without a look. */
	if (!wc->status && wc->wc_flags & IBV_WC_GRH)
		assert_true(is_of_type(subject, IBV_QPT_UD) && wc->byte_len >= GRH_BYTES);
	if (!wc->status) {
		check_success(play, subject, wc);
		play->successes++;
	}
}

static int poll_cq(struct play *play, struct ibv_cq_ex *cq, uint32_t manner)
{
	int most = 1 + manner / 2 % DEPTH;
	struct ibv_wc wcs[DEPTH];
	int count = manner % 2 ? poll_extended(cq, most, wcs)
			       : ibv_poll_cq(ibv_cq_ex_to_cq(cq), most, wcs);

	assert_true(count <= most && (count >= 0 || (count == -EOVERFLOW && play->may_overrun)));
	for (int i = 0; i < count; i++)
		check_completion(play, &wcs[i]);
	return count;
}

/* Starts from a CQE that the device could write, and lets the script bend each field. */
static void forge(struct play *play, const struct subject *subject)
{
	static const uint8_t types[] = { 3, 4, 5, 6, 3, 3, 3, 7, 7, 7, 7, 7, 7, 7, 7, CQE_ERROR };
	struct forged_cqe *cqe = &play->said[play->said_count++];
	struct script *script = &play->script;
	uint32_t type = types[script_take(script, 1) % COUNT_OF(types)];
	uint32_t send = subject->sends_done + script_take(script, 1) % 3;
	uint32_t queue = STANDIN_RESPONDER_RQ, second = RECEIVE_BYTES;
	struct ibv_cq *cq = subject->endpoint.send_cq;

	if (type == CQE_PSN_REACHED && !is_of_type(subject, IBV_QPT_RC)) {
		type = CQE_UC_SENT;
		queue = STANDIN_REQUESTER_SQ;
		second = send * SEND_WQE_BYTES;
	} else if (type == CQE_PSN_REACHED) {
		queue = STANDIN_REQUESTER_RQ;
	} else if (type == CQE_ERROR) {
		queue = script_take(script, 1) % STANDIN_QUEUE_KINDS;
		type |= script_take(script, 2) << 8;
	} else if (is_of_type(subject, IBV_QPT_UD)) {
		type = CQE_RECEIVED_DATAGRAM + type % 2;
	}
	if (script_bend(script, queue == STANDIN_RESPONDER_RQ) % 2)
		cq = subject->endpoint.recv_cq;
	cqe->from_sq = script_bend(script,
				   queue != STANDIN_RESPONDER_RQ && queue != STANDIN_REQUESTER_RQ) %
		       2;
	cqe->id = script_bend(script, subject->ids[queue]) & 0xffffff;
	cqe->words[0] = script_bend(script, type);
	cqe->words[1] = script_bend(script, second);
	cqe->words[2] = script_bend(script, subject->endpoint.options.psn +
						    (send + 1) * packets_per_send(subject) - 1);
	cqe->words[3] = script_bend(script, 0);
	cqe->words[4] = script_bend(script, subject->receives_done * UNIT_BYTES);

	if (script_take(script, 1) == UINT8_MAX) {
		cqe->id |= script_take(script, 1) << 29;
		play->may_overrun = true;
	}
	play->may_overrun |= play->said_count > CQ_ENTRIES;
	standin_inject_cqe(cq, cqe->id, cqe->from_sq, cqe->words);
}

static void connect_anew(struct play *play, struct subject *subject)
{
	move_to_state(&subject->endpoint, IBV_QPS_RESET);
	connect_endpoints(&subject->endpoint, &subject->endpoint);
	subject->sends = subject->sends_done = subject->receives = subject->receives_done = 0;
	/* Behind a CQE with wrong owner bits, the provider cannot find those that it should drop.
	 */
	if (!play->may_overrun)
		subject->said_by = play->said_count;
}

static void take_step(struct play *play)
{
	uint32_t choice = script_take(&play->script, 1), detail = script_take(&play->script, 1);
	struct subject *subject = &play->subjects[detail % COUNT_OF(play->subjects)];
	struct endpoint *endpoint = &subject->endpoint;

	if (choice < 50) {
		subject->unsignaled[subject->sends] = choice < 10;
		subject->sends += !try_post_send(endpoint, .wr_id = subject->sends,
						 .length = packets_per_send(subject) * 1024,
						 .flags = choice < 10 ? 0 : IBV_SEND_SIGNALED);
	} else if (choice < 90) {
		subject->receives += !try_post_recv(endpoint, .wr_id = subject->receives,
						    .length = RECEIVE_BYTES);
	} else if (choice < 170) {
		forge(play, subject);
	} else if (choice < 235) {
		poll_cq(play, play->cqs[choice % 2], detail);
	} else if (choice < 250) {
		assert_int_equal(ibv_req_notify_cq(ibv_cq_ex_to_cq(play->cqs[choice % 2]), 0), 0);
	} else if (choice < 255) {
		connect_anew(play, subject);
	} else {
		move_to_state(endpoint, IBV_QPS_ERR);
	}
}

static void add_subject(struct play *play, unsigned int index, const struct endpoint *stage)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct subject *subject = &play->subjects[index];
	struct endpoint *endpoint = &subject->endpoint;

	*endpoint = *stage;
	endpoint->options.type = types[index];
	endpoint->send_cq = ibv_cq_ex_to_cq(play->cqs[index == 2]);
	endpoint->recv_cq = ibv_cq_ex_to_cq(play->cqs[index % 2 == 0]);
	add_qp(endpoint);
	connect_endpoints(endpoint, endpoint);
	for (int kind = 0; kind < STANDIN_QUEUE_KINDS; kind++)
		subject->ids[kind] = standin_qp_queue(endpoint->qp, kind).id;
}

/* Whatever was forged, ERR brings every request back, unless a CQ reports that it has overrun. */
static void expect_full_flush(struct play *play)
{
	int count;

	for (size_t i = 0; i < COUNT_OF(play->subjects); i++)
		move_to_state(&play->subjects[i].endpoint, IBV_QPS_ERR);
	for (size_t i = 0; i < COUNT_OF(play->cqs); i++) {
		while ((count = poll_cq(play, play->cqs[i], DEPTH)) > 0)
			;
		if (count)
			return;
	}
	for (size_t i = 0; i < COUNT_OF(play->subjects); i++) {
		struct subject *subject = &play->subjects[i];

		skip_unsignaled(subject, subject->sends);
		assert_int_equal(subject->sends_done, subject->sends);
		assert_int_equal(subject->receives_done, subject->receives);
	}
}

unsigned int play_rdma_script(const struct endpoint *stage, struct script script)
{
	struct play play = { .script = script };

	for (size_t i = 0; i < COUNT_OF(play.cqs); i++)
		play.cqs[i] = create_extended_cq(stage->context, CQ_ENTRIES, 0);
	for (size_t i = 0; i < COUNT_OF(play.subjects); i++)
		add_subject(&play, i, stage);
	for (int step = 0; step < MAX_SCRIPT_STEPS && play.script.left; step++)
		take_step(&play);
	expect_full_flush(&play);

	for (size_t i = 0; i < COUNT_OF(play.subjects); i++) {
		destroy(play.subjects[i].endpoint.qp);
		if (play.subjects[i].endpoint.ah)
			destroy(play.subjects[i].endpoint.ah);
	}
	for (size_t i = 0; i < COUNT_OF(play.cqs); i++)
		destroy_with_channel(ibv_cq_ex_to_cq(play.cqs[i]));
	return play.successes;
}
