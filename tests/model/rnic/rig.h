/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Two adapters on a switch, and a driver for their RNICs that a test can make misbehave. */
#ifndef TESTS_MODEL_RNIC_RIG_H
#define TESTS_MODEL_RNIC_RIG_H

#include "driver.h"

#define BUFFER_BYTES (17u << 20)
#define MTU 1024
#define FIRST_PSN 0xfffffe /* so that every test crosses the wrap */
#define PSN(offset) ((FIRST_PSN + (offset)) & 0xffffff)
#define TIMEOUT_NS (4096ull << 14)

enum rnic_command_code {
	QUERY_LIMITS = 0x30001,
	CREATE_RNIC = 0x30002,
	DESTROY_RNIC = 0x30003,
	CONFIGURE_GID = 0x30004,
	CONFIGURE_MAC = 0x30005,
	CREATE_UD_QP = 0x30006,
	CREATE_CQ = 0x30008,
	DESTROY_CQ = 0x30009,
	CREATE_RC_QP = 0x3000a,
	DESTROY_QP = 0x3000b,
	MODIFY_QP = 0x3000d,
	CREATE_UC_QP = 0x30020,
	QUERY_COUNTERS = 0x30022,
};

enum state {
	RESET,
	INIT,
	RTR,
	RTS,
	SQD,
	SQE,
	ERR
};
enum operation {
	SEND = 2,
	SEND_IMMEDIATE,
	SEND_INVALIDATE,
	WRITE,
	WRITE_IMMEDIATE,
	READ
};
enum flag {
	FENCE = 1 << 5,
	SIGNALED = 1 << 6
};
enum trailer_word {
	SIGNATURE,
	SIZE,
	LEFT,
	RIGHT
};

struct adapter {
	struct host *host;
	int port;
	uint64_t rnic;
	uint8_t gids[2][16]; /* IPv4, IPv6 */
	struct named pd;
	struct ring send_cq, receive_cq;
	uint64_t send_cq_handle, receive_cq_handle;
	struct buffer buffer; /* with every right */
};

struct attributes {
	bool ipv6;
	bool linux_6_12;
	uint8_t timeout, retries, rnr_retries, rnr_timer, reads_out, reads_in, access;
};

struct qp {
	struct adapter *adapter;
	struct qp *peer;
	bool is_uc;
	uint64_t handle;
	struct ring sq, spare_sq, read_rq, rq;
	struct attributes attributes;
	uint32_t psn, ssn;
};

struct rig {
	struct wire *wire;
	struct adapter adapters[2];
	struct qp client, server;
	/* Of the client's and of the server's next frames, bit n loses the nth. */
	uint64_t losses[2];
};

struct work {
	enum operation operation;
	uint32_t offset; /* the same in both buffers */
	uint32_t bytes;
	uint32_t flags;
	uint32_t immediate;
};

/* For cmocka: the state is a rig with connected RC QPs, under the settings that are named. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST_WITH(test, settings) \
	((struct CMUnitTest){ #test " " settings, test, rig_setup, rig_teardown, settings })
#define RIG_TEST(test) RIG_TEST_WITH(test, "")

/* Carries frames until nothing more happens without time passing. */
void exchange(struct rig *rig);
/* Goes on to the next timer, and exchanges. False if there is none. */
bool wait_for_timer(struct rig *rig);
void run_out_timers(struct rig *rig);

uint32_t configure_gid(struct adapter *adapter, const uint8_t gid[16], bool add);
void reverse(uint8_t *to, const uint8_t *from, size_t bytes);
uint8_t *data(const struct qp *qp, uint32_t offset);
/* Bytes that differ with the seed and do not repeat with any MTU. */
void fill(uint8_t *to, size_t bytes, uint32_t seed);

/* Uses the rings that `qp` has, and allocates the rest. */
void create_qp(struct qp *qp, struct adapter *adapter, bool is_uc);
/* Passes all the attributes of that state. Returns the status. */
uint32_t modify(struct qp *qp, enum state state);
/* From any state to RTS, with the attributes that each now has. */
void connect_qps(struct qp *one, struct qp *other);
void switch_to_uc(struct rig *rig);

uint32_t *trailer(const struct qp *qp);
struct request send_request(const struct qp *qp, struct work work);
struct request read_destination(const struct qp *qp, struct work work);
/* Writes the WQE and the trailer, and takes the next numbers, but rings nothing. */
void write_send(struct qp *qp, const struct request *request, uint32_t bytes);
void ring_sq(struct qp *qp);
void ring_rq(struct qp *qp, const struct ring *rq, uint8_t wqes);
void arm(struct qp *qp, uint32_t psn);
void submit(struct qp *qp, const struct request *request, uint32_t bytes);
#define WORK(...) ((struct work){ .operation = __VA_ARGS__ })
#define POST(qp, ...) post_work(qp, WORK(__VA_ARGS__))
void post_work(struct qp *qp, struct work work);
void post_receive(struct qp *qp, uint32_t offset, uint32_t bytes);

/* Each takes the next CQE, which must be from that queue of the QP. */
const uint8_t *expect_cqe(struct qp *qp, const struct ring *queue, uint8_t type);
/* Returns the syndrome. */
uint8_t expect_psn(struct qp *qp, uint32_t psn);
void expect_error(struct qp *qp, const struct ring *queue, uint16_t code, uint32_t psn);
void expect_no_cqe(struct qp *qp);
/* Arms the last PSN that was posted, expects it, and moves Left. */
void expect_all_acknowledged(struct qp *qp);

#endif
