/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The requests that a QP has accepted, and the rules that their completions must obey. */
#ifndef LEDGER_H
#define LEDGER_H

#include "support/datagrams.h"

#define MAX_DEPTH 32
/* More than a full queue, and as many unsignaled requests that it has retired in silence */
#define LEDGER_SLOTS_FOR(depth) (3 * (depth) + 8)
#define LEDGER_SLOTS LEDGER_SLOTS_FOR(MAX_DEPTH)
#define MESSAGE_SLOTS 256
#define SLOT_BYTES 1200

struct entry {
	uint64_t wr_id;
	enum ibv_wr_opcode opcode;
	bool signaled;
	bool astray;	      /* a datagram with the wrong Q_Key, which is sent and then dropped */
	bool posted_in_error; /* the device had stopped the QP, whether or not the provider knew */
	enum ibv_wc_status doom; /* what its flaw must cause; success if it has none */
	const uint8_t *source;
	uint32_t length;
	uint32_t immediate;
	uint64_t message; /* counted from 1, if it takes a receive */
};

struct ledger {
	struct entry entries[LEDGER_SLOTS];
	uint64_t posted, completed;
	uint64_t promised; /* so many sends must succeed, although a modify has stopped the QP */
	uint32_t signaled_sends; /* among those not completed */
	bool failed;
	uint8_t *slots; /* where the data of each entry lands */
	uint32_t slot_count;
	uint32_t depth; /* a power of two, as the provider may round up what is asked */
	struct watched_cq *watched;
};

/* The messages that are on their way to an end's receives */
struct inbox {
	struct entry messages[MESSAGE_SLOTS];
	uint64_t sent, received;
	uint64_t confirmed; /* to their sender, over RC */
};

/* An SRQ. Its requests may complete in any order, on any of its QPs. */
struct shared_queue {
	struct ibv_srq *srq;
	uint32_t depth, max_sges;
	uint32_t qps;
	uint32_t outstanding;
	uint64_t *wr_ids; /* of the outstanding request that has each slot, or 0 */
	uint8_t *slots;
};

struct end {
	struct endpoint endpoint;
	enum ibv_qp_state state; /* as last set */
	unsigned int number;
	bool failed_unannounced; /* a poll of one CQ found the failure on the other */
	struct side *side;
	struct link *link;
	struct end *peer;
	struct ledger sends, receives;
	struct shared_queue *shared; /* if it has one, `receives` stays empty */
	struct inbox inbox;
};

struct link {
	struct end ends[2];
	/* With none, all must succeed. With one, its culprit must be named. */
	unsigned int disturbances;
	const struct end *culprit;
};

#define WR_ID(serial, end, is_receive) ((serial) << 16 | (end)->number << 1 | (is_receive))
#define WR_ID_SERIAL(wr_id) ((wr_id) >> 16)
#define WR_ID_END(wr_id) (((wr_id)&0xffff) >> 1)
#define WR_ID_IS_RECEIVE(wr_id) ((wr_id)&1)
/* A request of an SRQ names its slot in place of an end. */
#define WR_ID_IS_SHARED(wr_id) ((wr_id)&0x8000)
#define SHARED_WR_ID(serial, slot) ((serial) << 16 | 0x8000 | (slot) << 1 | 1)
#define WR_ID_SLOT(wr_id) (((wr_id)&0x7fff) >> 1)

static inline uint8_t *shared_slot(const struct shared_queue *shared, uint64_t wr_id)
{
	return shared->slots + WR_ID_SLOT(wr_id) * SLOT_BYTES;
}

static inline uint8_t *ledger_slot(const struct ledger *ledger, uint64_t index)
{
	return ledger->slots + index % ledger->slot_count * SLOT_BYTES;
}

static inline bool is_rc(const struct end *end)
{
	return end->endpoint.options.type == IBV_QPT_RC;
}

static inline bool is_ud(const struct end *end)
{
	return end->endpoint.options.type == IBV_QPT_UD;
}

static inline bool is_stopped(const struct end *end)
{
	return standin_qp_progress(end->endpoint.qp).stopped;
}

static inline bool takes_receive(enum ibv_wr_opcode opcode)
{
	return opcode != IBV_WR_RDMA_WRITE && opcode != IBV_WR_RDMA_READ;
}

void ledger_forget(struct end *end);
void ledger_add_send(struct end *end, struct entry entry);
void ledger_add_receive(struct end *end, struct entry entry);
/* Just before a modify to ERR: what the device has finished by now must not be flushed. */
void ledger_note_disconnect(struct end *end, bool second_arms_count);
/* How many requests the queue still holds for certain: unsignaled ones may be gone unseen. */
uint64_t ledger_least_held(const struct ledger *ledger);
/* Strikes the request off, and returns where its data landed. */
const uint8_t *ledger_take_shared(struct shared_queue *shared, const struct ibv_wc *wc);
void ledger_complete(struct end *end, const struct ibv_wc *wc);
/* Whether a completion must still come without any further post. */
bool ledger_is_owed(const struct end *end);
/* Whether a completion of this queue must come from polling alone, with no time passing. */
bool ledger_is_owed_now(const struct end *end, const struct ledger *ledger, bool has_error_cqes);
/* Used sparingly: a query can show the provider a failure that its polls would have missed. */
enum ibv_qp_state reported_state(const struct end *end);

#endif
